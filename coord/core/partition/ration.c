#include "partition/ration.h"

#include "partition/state.h"

/* A poll uses its ration up for `factor` times as long as it took. */
static const struct {
    int64_t factor, burst_ms;
} RATIONS[RATION_COUNT] = {
    [RATION_READS] = {5, 10000},
    [RATION_CHANGES] = {10, 100000},
    [RATION_CHECKS] = {25, 100000},
};

int64_t ration_wait_ms(const struct core *core, enum ration_kind kind)
{
    return MAX(core->partition->scheduler.rations_used_until[kind] - RATIONS[kind].burst_ms -
                   core->clock->now_ms,
               0);
}

void ration_charge(struct core *core, enum ration_kind kind, int64_t took_ms)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    scheduler->rations_used_until[kind] =
        MAX(scheduler->rations_used_until[kind], scheduler->poll_started_at) +
        RATIONS[kind].factor * took_ms;
}
