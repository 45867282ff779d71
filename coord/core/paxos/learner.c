#include "paxos/learner.h"

#include "paxos/register.h"
#include "paxos/state.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/review.h"
#include "runtime/tombstones.h"

/* An issuer that has no part in a value keeps only a pointer to its jury (DESIGN.md, promise 6). */
static void keep_pointer(struct core *core, struct entry *entry, const Record *record)
{
    Pointer *pointer = register_pointer(core, entry);
    if (pointer && pointer->decided &&
        !stamp_before(stamp_from(pointer->stamp), stamp_from(record->stamp)))
        return;
    pointer = PB_NEW(core->arena, pointer);
    struct juries juries = JURIES_OF(record);
    JURIES_SET(pointer, juries);
    pointer->stamp = record->stamp;
    pointer->decided = true;
    pointer->end = core->paxos->hooks->expires_at(record);
    register_set_pointer(core, entry, pointer);
    persist_entry(core, entry, LAZY);
}

static void keep_value(struct core *core, struct entry *entry, const Record *record, Bytes bytes)
{
    const Record *before = register_chosen(core, entry);
    if (before && !text_equal(before->owner, record->owner))
        outbox_log(core, LOG_LEVEL_INFO, "%s is now owned by %s", entry->id, record->owner);
    register_set_chosen(core, entry, record, bytes);
    const Pointer *pointer = register_pointer(core, entry);
    if (pointer && !stamp_before(entry->paxos->chosen->stamp, stamp_from(pointer->stamp)))
        register_set_pointer(core, entry, NULL);
    entry->paxos->asks = 0;
    persist_entry(core, entry, LAZY);
    peers_watch(core, peers_find(core, record->owner));
    core->paxos->hooks->on_chosen(core, entry, before, record);
}

struct entry *learner_keep(struct core *core, const Record *record, Bytes bytes)
{
    struct entry *entry = entry_find(core, record->id);
    bool keeps = juries_have_seat(JURIES_OF(record), core->self) ||
                 core->paxos->hooks->keeps(core, entry, record);
    if ((!entry && !keeps) || tombstones_have(core, record->id))
        return NULL;
    entry = entry_get(core, record->id);
    if (entry->paxos->chosen &&
        !stamp_before(entry->paxos->chosen->stamp, stamp_from(record->stamp)))
        return NULL;
    if (keeps || register_highest(entry))
        keep_value(core, entry, record, bytes);
    else
        keep_pointer(core, entry, record);
    review_soon(core, entry);
    return entry;
}

void learner_end_first_write(struct entry *entry, const Record *record)
{
    struct first_write *first = entry->paxos->first_write;
    if (first)
        first->on_decided(first, record);
}

void learner_finalize(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    if (tombstones_have(core, id))
        return;
    tombstones_add(core, id);
    if (!entry)
        return;
    struct first_write *first = entry->paxos->first_write;
    entry->paxos->first_write = NULL;
    core->paxos->hooks->on_final(core, entry);
    if (first)
        first->on_decided(first, NULL);
}

bool learner_answer_if_final(struct core *core, const struct peer *from, const char *id)
{
    if (!tombstones_have(core, id))
        return false;
    path_note(core, PATH_ANSWERED_FINAL);
    outbox_send_empty(core, from, message_new(core, id, MESSAGE__BODY_FINAL));
    return true;
}

void learner_send_chosen(struct core *core, const char *id, Bytes bytes, const struct peer *to)
{
    Message *message = message_new(core, id, MESSAGE__BODY_CHOSEN);
    message->chosen = bytes;
    outbox_send(core, to, message);
}

void learner_send_newest(struct core *core, const struct entry *entry, const struct peer *to)
{
    if (to != core->self)
        learner_send_chosen(core, entry->id, entry->paxos->chosen->bytes, to);
}

void learner_on_final(struct core *core, const struct peer *from, const Message *message)
{
    (void)from;
    if (entry_find(core, message->id))
        learner_finalize(core, message->id);
}
