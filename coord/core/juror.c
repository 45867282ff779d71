#include "core/juror.h"

#include "core/create.h"
#include "core/decode.h"
#include "core/entry.h"
#include "core/finals.h"
#include "core/lead.h"
#include "core/learn.h"
#include "core/persist.h"
#include "core/review.h"

/* A juror leaves a candidate or a writer this long to finish before it competes. */
#define COURTESY_MS 600

static bool answer_if_final(struct core *core, struct peer *from, const char *id)
{
    if (!finals_have(core, id))
        return false;
    core->paths[PATH_ANSWERED_FINAL]++;
    outbox_send_empty(core, from, message_new(core, id, MESSAGE__BODY_FINAL));
    return true;
}

void juror_note_juries(struct core *core, struct entry *entry, struct juries juries,
                       struct stamp stamp)
{
    Pointer *pointer = entry_pointer(core, entry);
    if ((pointer && !stamp_before(stamp_from(pointer->stamp), stamp)) ||
        (entry->chosen && !stamp_before(entry->chosen->stamp, stamp)))
        return;
    pointer = pointer ? pointer : PB_NEW(core->arena, pointer);
    JURIES_SET(pointer, juries);
    pointer->stamp = stamp_message(core->arena, stamp);
    entry_set_pointer(core, entry, pointer);
}

struct juries juror_known_juries(struct core *core, struct entry *entry)
{
    if (!entry)
        return (struct juries){0};
    const Record *record =
        entry->accepted ? decode_record(core, entry->accepted->bytes) : entry_record(core, entry);
    const Pointer *pointer = entry_pointer(core, entry);
    if (pointer && (!record || stamp_before(stamp_from(record->stamp), stamp_from(pointer->stamp))))
        return JURIES_OF(pointer);
    return record ? JURIES_OF(record) : (struct juries){0};
}

static void reject(struct core *core, struct peer *from, const struct entry *entry, Stamp *stamp)
{
    const struct copy *highest = entry_highest(entry);
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_REJECTED);
    answer->rejected = PB_NEW(core->arena, rejected);
    answer->rejected->stamp = stamp;
    answer->rejected->round = MAX(entry->promise.round, highest ? highest->stamp.round : 0);
    outbox_send(core, from, answer);
}

static void make_way(struct core *core, struct peer *from, struct entry *entry)
{
    if (from != core->self)
        entry->stand_at = MAX(entry->stand_at, core->now_ms + COURTESY_MS);
    review_doubt_later(core, entry);
}

void juror_on_prepare(struct core *core, struct peer *from, const Message *message)
{
    const Prepare *prepare = message->prepare;
    struct stamp ballot = stamp_from(prepare->ballot);
    if (!text_equal(ballot.peer, from->name) || ballot.version || !ballot.round ||
        !juries_are_valid(JURIES_OF(prepare)) || answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    const struct copy *highest = entry_highest(entry);
    if (stamp_before(ballot, entry->promise) || (highest && stamp_before(ballot, highest->stamp))) {
        reject(core, from, entry, prepare->ballot);
        return;
    }
    if (stamp_before(entry->promise, ballot)) {
        entry->promise = ballot;
        juror_note_juries(core, entry, JURIES_OF(prepare), (struct stamp){0});
        persist_entry(core, entry, URGENT);
        make_way(core, from, entry);
    }
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_PROMISE);
    answer->promise = PB_NEW(core->arena, promise);
    answer->promise->ballot = prepare->ballot;
    if (highest)
        answer->promise->record = highest->bytes;
    outbox_send(core, from, answer);
}

void juror_on_write(struct core *core, struct peer *from, const Message *message)
{
    const Record *record = decode_record(core, message->write);
    if (!record || !text_equal(record->id, message->id) ||
        !text_equal(record->stamp->peer, from->name) || answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    struct stamp stamp = stamp_from(record->stamp);
    const struct copy *highest = entry_highest(entry);
    if (!highest || !stamp_equal(highest->stamp, stamp)) {
        bool promised_higher = stamp_before(stamp_ballot(stamp), entry->promise);
        if (promised_higher || (highest && stamp_before(stamp, highest->stamp))) {
            reject(core, from, entry, record->stamp);
            return;
        }
        entry_set_accepted(core, entry, record, message->write);
        persist_entry(core, entry, URGENT);
        make_way(core, from, entry);
    }
    Message *answer = message_new(core, entry->id, MESSAGE__BODY_ACCEPTED);
    answer->accepted = record->stamp;
    outbox_send(core, from, answer);
}

void juror_on_ask(struct core *core, struct peer *from, const Message *message)
{
    const Ask *ask = message->ask;
    if (!juries_are_valid(JURIES_OF(ask)) || answer_if_final(core, from, message->id))
        return;
    struct entry *entry = entry_get(core, message->id);
    struct stamp stamp = stamp_from(ask->stamp);
    if (entry->chosen && !stamp_before(entry->chosen->stamp, stamp)) {
        learn_pass_on(core, entry, from);
        return;
    }
    juror_note_juries(core, entry, JURIES_OF(ask), (struct stamp){0});
    review_soon(core, entry);
    /* The scheduler may yet show that this was a reservation of the lost store. */
    bool blind = core->identity.takes_back && !core->scheduler.seen;
    if (!create_is_holding(entry) && !blind && core->now_ms >= entry->stand_at)
        lead_settle(core, entry, stamp);
}

void juror_on_query(struct core *core, struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    Message *answer = message_answer(core, message, MESSAGE__BODY_REPORT);
    Report *report = answer->report = PB_NEW(core->arena, report);
    report->final = finals_have(core, message->id);
    if (entry && !report->final) {
        struct juries juries = juror_known_juries(core, entry);
        JURIES_SET(report, juries);
        report->known = stamp_message(core->arena, entry_known(entry));
        if (entry_highest(entry))
            report->accepted = stamp_message(core->arena, entry_highest(entry)->stamp);
        if (entry->chosen && stamp_before(stamp_from(message->query), entry->chosen->stamp))
            report->chosen = entry->chosen->bytes;
    }
    outbox_send(core, from, answer);
}
