#include "api/tally.h"

#include "api/indexes.h"
#include "api/state.h"
#include "paxos/register.h"
#include "plan/record.h"

static enum counted_state state_of(struct core *core, const Record *record)
{
    static const char *const names[] = {[COUNTED_CONFIRMED] = "confirmed",
                                        [COUNTED_RUNNING] = "running",
                                        [COUNTED_DEGRADED] = "degraded",
                                        [COUNTED_REQUESTED] = "requested"};
    if (!record || !record_is_open(record) || !text_equal(record->owner, core->config->partition))
        return COUNTED_NOT;
    const char *name = record_state(core->arena, record, core->clock->now);
    enum counted_state state = COUNTED_CONFIRMED;
    while (state < COUNTED_OVER && !text_equal(names[state], name))
        state++;
    return state;
}

void tally_update(struct core *core, struct entry *entry, const Record *chosen)
{
    struct api *api = core->api;
    api->tallies[entry->api->counted_as] -= entry->api->counted_as != COUNTED_NOT;
    entry->api->counted_as = state_of(core, chosen);
    if (entry->api->counted_as == COUNTED_NOT)
        return;
    api->tallies[entry->api->counted_as]++;
    api->tallied_from = MIN(api->tallied_from, core->clock->now);
    api->tallied_until = MAX(api->tallied_until, core->clock->now);
}

static void count_again(struct core *core, struct entry *entry)
{
    if (entry->api->counted_as != COUNTED_NOT)
        tally_update(core, entry, register_chosen(core, entry));
}

/* With the time alone, a state changes where a window begins or ends. A request that lapses at
 * another time counts until its owner has written that. */
Tally *tally_read(struct core *core)
{
    struct api *api = core->api;
    int64_t now = core->clock->now;
    struct entries near;
    if (indexes_by_time(core, MIN(api->tallied_from, now), MAX(api->tallied_until, now),
                        entry_count(core), &near))
        for (size_t i = 0; i < near.count; i++)
            count_again(core, near.items[i]);
    else
        for (struct entry *entry = entry_first(core); entry; entry = entry_next(entry))
            count_again(core, entry);
    api->tallied_from = api->tallied_until = now;
    Tally *tally = PB_NEW(core->arena, tally);
    tally->confirmed = api->tallies[COUNTED_CONFIRMED];
    tally->running = api->tallies[COUNTED_RUNNING];
    tally->degraded = api->tallies[COUNTED_DEGRADED];
    tally->requested = api->tallies[COUNTED_REQUESTED];
    return tally;
}
