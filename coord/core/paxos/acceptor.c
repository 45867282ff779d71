#include "paxos/acceptor.h"

#include "paxos/learner.h"
#include "paxos/register.h"
#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/clock.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/tombstones.h"

/* An acceptor gives another proposer this long to finish before it starts an election itself. */
#define YIELD_MS 600

static void reject(struct core *core, const struct peer *from, const struct entry *entry,
                   Stamp *stamp)
{
    const struct packed_value *highest = register_highest(entry);
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_REJECTED);
    answer->rejected = PB_NEW(core->arena, rejected);
    answer->rejected->stamp = stamp;
    answer->rejected->round = MAX(entry->paxos->promise.round, highest ? highest->stamp.round : 0);
    outbox_send(core, from, answer);
}

static void yield_to(struct core *core, const struct peer *from, struct entry *entry)
{
    if (from != core->self)
        entry->paxos->election_at = MAX(entry->paxos->election_at, core->clock->now_ms + YIELD_MS);
    register_ask_later(core, entry);
}

/* It is the ballot that is refused, and not the write. A write that some juror has accepted must be
 * written again by every later ballot, so refusing it would block the record. */
static bool contradicts_clock(struct core *core, const struct packed_value *highest,
                              int64_t their_now)
{
    return highest && clock_is_behind(core, their_now) &&
           core->paxos->hooks->is_due_between(value_decode(core, highest->bytes), core->clock->now,
                                              their_now);
}

void acceptor_on_prepare(struct core *core, const struct peer *from, const Message *message)
{
    const Prepare *prepare = message->prepare;
    struct stamp ballot = stamp_from(prepare->ballot);
    if (!text_equal(ballot.peer, from->name) || ballot.version || !ballot.round ||
        !juries_are_valid(JURIES_OF(prepare)) || learner_answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    const struct packed_value *highest = register_highest(entry);
    if (stamp_before(ballot, entry->paxos->promise) ||
        (highest && stamp_before(ballot, highest->stamp))) {
        reject(core, from, entry, prepare->ballot);
        /* A former juror hears of no change. While the record keeps changing, each of its ballots
         * would come too late to tell it so. */
        if (entry->paxos->chosen && stamp_before(ballot, entry->paxos->chosen->stamp) &&
            !juries_have_seat(register_juries(core, entry), from))
            learner_send_newest(core, entry, from);
        return;
    }
    if (contradicts_clock(core, highest, prepare->now)) {
        clock_note_contradiction(core, from, prepare->now);
        return;
    }
    if (stamp_before(entry->paxos->promise, ballot)) {
        entry->paxos->promise = ballot;
        register_note_juries(core, entry, JURIES_OF(prepare), (struct stamp){0});
        persist_entry(core, entry, URGENT);
        yield_to(core, from, entry);
    }
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_PROMISE);
    answer->promise = PB_NEW(core->arena, promise);
    answer->promise->ballot = prepare->ballot;
    if (highest)
        answer->promise->record = highest->bytes;
    outbox_send(core, from, answer);
}

void acceptor_on_write(struct core *core, const struct peer *from, const Message *message)
{
    const Record *record = value_decode(core, message->write);
    if (!record || !text_equal(record->id, message->id) ||
        !text_equal(record->stamp->peer, from->name) ||
        learner_answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    struct stamp stamp = stamp_from(record->stamp);
    const struct packed_value *highest = register_highest(entry);
    if (!highest || !stamp_equal(highest->stamp, stamp)) {
        bool promised_higher = stamp_before(stamp_ballot(stamp), entry->paxos->promise);
        if (promised_higher || (highest && stamp_before(stamp, highest->stamp))) {
            reject(core, from, entry, record->stamp);
            return;
        }
        register_set_accepted(core, entry, record, message->write);
        persist_entry(core, entry, URGENT);
        yield_to(core, from, entry);
    }
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_ACCEPTED);
    answer->accepted = record->stamp;
    outbox_send(core, from, answer);
}

void acceptor_on_query(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    Message *answer = message_answer(core, message, MESSAGE__BODY_REPORT);
    Report *report = answer->report = PB_NEW(core->arena, report);
    report->final = tombstones_have(core, message->id);
    if (entry && !report->final) {
        struct juries juries = register_juries(core, entry);
        JURIES_SET(report, juries);
        report->known = stamp_message(core->arena, register_chosen_stamp(entry));
        if (register_highest(entry))
            report->accepted = stamp_message(core->arena, register_highest(entry)->stamp);
        if (entry->paxos->chosen &&
            stamp_before(stamp_from(message->query), entry->paxos->chosen->stamp) &&
            (from->protocol >= PROTOCOL_VERSION ||
             core->paxos->hooks->may_show(register_chosen(core, entry), from->protocol)))
            report->chosen = entry->paxos->chosen->bytes;
    }
    outbox_send(core, from, answer);
}

void acceptor_raise_promise(struct entry *entry, uint64_t round)
{
    struct stamp floor = stamp_make(round, "", 0, 0);
    if (stamp_before(entry->paxos->promise, floor))
        entry->paxos->promise = floor;
}
