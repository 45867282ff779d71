#include "paxos/election.h"

#include "paxos/proposer.h"
#include "paxos/state.h"
#include "runtime/peers.h"

#define RETRY_MS 1000

static void start(struct core *core, struct entry *entry, const Record *record, int64_t not_before,
                  struct wake *wake)
{
    not_before = MAX(not_before, entry->paxos->election_at);
    if (entry->paxos->proposer)
        return;
    if (core->clock->now_ms < not_before)
        wake_at(wake, not_before);
    else if (juries_are_reachable(core, JURIES_OF(record)))
        proposer_settle(core, entry, (struct stamp){0});
    else
        wake_at(wake, core->clock->now_ms + RETRY_MS);
}

void election_for_owner(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake)
{
    start(core, entry, record, 0, wake);
}

bool election_is_candidate(struct core *core, const Record *record)
{
    return juries_have_seat(JURIES_OF(record), core->self) ||
           juries_are_extinct(core, JURIES_OF(record));
}

void election_for_successor(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake)
{
    const struct peer *owner = peers_find(core, record->owner);
    struct words members = juries_members(core, JURIES_OF(record));
    int64_t not_before = owner ? owner->lost_at : 0;
    for (size_t i = 0; i < members.count && !text_equal(members.items[i], core->self->name); i++)
        if (peer_is_up(peers_find(core, members.items[i])) && i < JURY_MAX)
            not_before += ELECTION_RANK_MS;
    start(core, entry, record, not_before, wake);
}
