#include "runtime/barrier.h"

#include "runtime/state.h"

#define LAZY_WRITE_MS 25

/* A disk that takes longer than this for one write counts as broken, and not as slow. */
#define SYNC_MS_MAX 10000

void barrier_note_write(struct core *core, enum urgency urgency)
{
    struct barrier *barrier = &core->runtime->barrier;
    if (!barrier->flush_at)
        barrier->flush_at = core->clock->now_ms + LAZY_WRITE_MS;
    if (urgency == URGENT)
        barrier->needed = barrier->begun + 1;
}

void barrier_await_batch(struct core *core)
{
    struct barrier *barrier = &core->runtime->barrier;
    barrier->needed = MAX(barrier->needed, barrier->begun);
}

bool barrier_begin_batch(struct core *core)
{
    struct barrier *barrier = &core->runtime->barrier;
    bool is_due = barrier->needed > barrier->begun ||
                  (barrier->flush_at && barrier->flush_at <= core->clock->now_ms);
    if (!is_due || barrier->synced != barrier->begun)
        return false;
    barrier->begun++;
    barrier->begun_at = core->clock->now_ms;
    barrier->flush_at = 0;
    return true;
}

int64_t barrier_wake_at(const struct core *core)
{
    const struct barrier *barrier = &core->runtime->barrier;
    return barrier->flush_at && barrier->synced == barrier->begun ? barrier->flush_at : NEVER;
}

bool barrier_lets_heartbeats_pass(const struct core *core)
{
    const struct barrier *barrier = &core->runtime->barrier;
    return barrier->synced >= barrier->announces && !barrier->error.text[0] &&
           (barrier->synced == barrier->begun ||
            core->clock->now_ms - barrier->begun_at < SYNC_MS_MAX);
}

char *barrier_error(const struct core *core)
{
    return core->runtime->barrier.error.text;
}

uint64_t barrier_sync_count(const struct core *core)
{
    return core->runtime->barrier.synced;
}
