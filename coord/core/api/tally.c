#include "api/tally.h"

#include "api/indexes.h"
#include "api/state.h"
#include "paxos/register.h"
#include "plan/record.h"

void tally_update(struct core *core, struct entry *entry, const Record *chosen)
{
    struct api *api = core->api;
    struct api_entry *counted = entry->api;
    api->tallies[counted->counted_as] -= counted->is_counted;
    counted->is_counted =
        chosen && record_is_open(chosen) && text_equal(chosen->owner, core->config->partition);
    if (!counted->is_counted)
        return;
    counted->counted_as = record_standing(core->arena, chosen, core->clock->now);
    api->tallies[counted->counted_as]++;
    api->tallied_from = MIN(api->tallied_from, core->clock->now);
    api->tallied_until = MAX(api->tallied_until, core->clock->now);
}

static void count_again(struct core *core, struct entry *entry)
{
    if (entry->api->is_counted)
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
    tally->confirmed = api->tallies[STANDING_CONFIRMED];
    tally->running = api->tallies[STANDING_RUNNING];
    tally->degraded = api->tallies[STANDING_DEGRADED];
    tally->requested = api->tallies[STANDING_REQUESTED];
    return tally;
}
