#include "paxos/undecided.h"

#include "paxos/learner.h"
#include "paxos/proposer.h"
#include "paxos/register.h"
#include "paxos/state.h"
#include "runtime/outbox.h"

#define ASK_MS 500
#define ASKS_PER_JUROR 3

static struct undecided find_undecided(struct core *core, struct entry *entry,
                                       struct undecided above)
{
    const struct paxos_entry *paxos = entry->paxos;
    const Pointer *pointer = register_pointer(core, entry);
    above.waits |= paxos->accepted || (!paxos->chosen && pointer && !pointer->decided);
    if (paxos->accepted && stamp_before(above.stamp, paxos->accepted->stamp))
        above.stamp = paxos->accepted->stamp;
    return above;
}

/* The owner is asked first, and then the jurors by rank, so that all peers ask the same one. */
static const struct peer *whom_to_ask(struct core *core, struct entry *entry, struct juries juries)
{
    const Record *record = register_chosen(core, entry);
    const struct peer *owner = record ? juries_live_owner(core, record) : NULL;
    struct words members = juries_members(core, juries), up = {0};
    if (juries_are_extinct(core, juries)) {
        /* Only the lost juror's new incarnation may be able to recover the value. */
        const struct peer *successor = peers_find(core, juries.jury[0]->peer);
        return successor && !successor->retired ? successor : core->self;
    }
    if (owner)
        words_add(core->arena, &up, owner->name);
    for (size_t i = 0; i < members.count; i++) {
        const struct peer *peer = peers_find(core, members.items[i]);
        peers_expect(core, peer);
        if (peer_is_up(peer) && peer != owner)
            words_add(core->arena, &up, peer->name);
    }
    return up.count ? peers_find(core, up.items[entry->paxos->asks / ASKS_PER_JUROR % up.count])
                    : NULL;
}

bool undecided_review(struct core *core, struct entry *entry, struct undecided above,
                      struct wake *wake)
{
    struct paxos_entry *paxos = entry->paxos;
    struct undecided undecided = find_undecided(core, entry, above);
    if (!undecided.waits || register_is_preparing(entry))
        return false;
    struct juries juries = register_juries(core, entry);
    bool is_due = core->clock->now_ms >= paxos->ask_at,
         asks = is_due && juries.n_jury && !paxos->proposer;
    if (asks) {
        Message *message = message_new(core, entry->id, MESSAGE__BODY_ASK);
        message->ask = PB_NEW(core->arena, ask);
        message->ask->stamp = stamp_message(core->arena, undecided.stamp);
        JURIES_SET(message->ask, juries);
        outbox_send(core, whom_to_ask(core, entry, juries), message);
        paxos->asks++;
    }
    if (is_due)
        paxos->ask_at = core->clock->now_ms + random_draw_between(core, ASK_MS, ASK_MS * 3 / 2);
    wake_at(wake, paxos->ask_at);
    return asks;
}

void undecided_on_ask(struct core *core, const struct peer *from, const Message *message)
{
    const Ask *ask = message->ask;
    if (!juries_are_valid(JURIES_OF(ask)) || learner_answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    struct stamp stamp = stamp_from(ask->stamp);
    if (entry->paxos->chosen && !stamp_before(entry->paxos->chosen->stamp, stamp)) {
        learner_send_newest(core, entry, from);
        return;
    }
    register_note_juries(core, entry, JURIES_OF(ask), (struct stamp){0});
    review_soon(core, entry);
    if (!register_is_preparing(entry) && !core->paxos->hooks->is_busy(core) &&
        core->clock->now_ms >= entry->paxos->election_at)
        proposer_settle(core, entry, stamp);
}
