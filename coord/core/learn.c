#include "core/learn.h"

#include "core/adoption.h"
#include "core/claims.h"
#include "core/create.h"
#include "core/decode.h"
#include "core/drift.h"
#include "core/duties.h"
#include "core/entry.h"
#include "core/finals.h"
#include "core/holds.h"
#include "core/jury.h"
#include "core/lead.h"
#include "core/names.h"
#include "core/peers.h"
#include "core/persist.h"
#include "core/reconcile.h"
#include "core/review.h"

#define TELL_FIRST_MS 300
#define TELL_MS_MAX 30000

struct telling {
    struct task task;
    struct entry *entry;
    struct stamp stamp;
    Bytes bytes;
    struct words unaware;
    int64_t delay_ms;
};

static bool has_shard_here(struct core *core, const Record *record)
{
    PB_EACH (Slot, slot, record, slots)
        if (slot_is_booked(record, slot) && slot_shard(slot, core->self->name))
            return true;
    return false;
}

/* Promise 6: an issuer that has no part in a reservation keeps only a pointer to its jury. */
static void keep_pointer(struct core *core, struct entry *entry, const Record *record)
{
    Pointer *pointer = entry_pointer(core, entry);
    if (pointer && pointer->decided &&
        !stamp_before(stamp_from(pointer->stamp), stamp_from(record->stamp)))
        return;
    pointer = PB_NEW(core->arena, pointer);
    struct juries juries = JURIES_OF(record);
    JURIES_SET(pointer, juries);
    pointer->stamp = record->stamp;
    pointer->decided = true;
    pointer->end = record_end(record);
    entry_set_pointer(core, entry, pointer);
    persist_entry(core, entry, LAZY);
}

static void keep_record(struct core *core, struct entry *entry, const Record *record, Bytes bytes)
{
    const Record *before = entry_record(core, entry);
    if (before && !text_equal(before->owner, record->owner))
        outbox_log(core, LOG_LEVEL_INFO, "%s is now owned by %s", entry->id, record->owner);
    const Spec *spec = record->spec;
    if (before && entry->claims && !text_equal(before->spec->name, spec->name))
        text_keep(&entry->native_name, names_choose(core, entry->id, spec->name, spec->exact_name,
                                                    record->last_slot_number > 0));
    entry_set_chosen(core, entry, record, bytes);
    const Pointer *pointer = entry_pointer(core, entry);
    if (pointer && !stamp_before(entry->chosen->stamp, stamp_from(pointer->stamp)))
        entry_set_pointer(core, entry, NULL);
    entry->has_natives |= entry->takes_back && !has_shard_here(core, record);
    entry->takes_back = false;
    entry->asks = 0;
    entry->report_at = 0;
    persist_entry(core, entry, LAZY);
    claims_learn(core, entry, record);
    peers_watch(core, peers_find(core, record->owner));
    reconcile(core, entry);
}

void learn_chosen(struct core *core, const Record *record, Bytes bytes)
{
    struct entry *entry = entry_find(core, record->id);
    bool involved = juries_seat(JURIES_OF(record), core->self) || has_shard_here(core, record);
    if ((!entry && !involved) || finals_have(core, record->id))
        return;
    entry = entry_get(core, record->id);
    if (entry->chosen && !stamp_before(entry->chosen->stamp, stamp_from(record->stamp)))
        return;
    if (involved || entry_highest(entry) || entry->claims || entry->takes_back ||
        record->phase != PHASE__LIVE)
        keep_record(core, entry, record, bytes);
    else
        keep_pointer(core, entry, record);
    review_soon(core, entry);
    if (entry->lead)
        lead_on_chosen(entry->lead, record);
    if (entry->create)
        create_on_decided(entry->create, record);
}

static void end_work(struct core *core, struct entry *entry)
{
    if (entry->lead)
        lead_abandon(entry->lead);
    if (entry->telling)
        task_end(entry->telling);
    duties_end(entry);
    claims_drop_all(core, entry);
    unpark(core, &entry->parked, UINT64_MAX, NULL);
}

void learn_discard_entry(struct core *core, struct entry *entry, bool from_store)
{
    end_work(core, entry);
    reconcile_discard(core, entry);
    names_discard(core, entry);
    drift_discard(entry);
    adoption_end(entry);
    if (from_store)
        persist_entry_removal(core, entry);
    entry_destroy(core, entry);
}

void learn_final(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    if (finals_have(core, id))
        return;
    finals_add(core, id);
    if (!entry)
        return;
    struct create *create = entry->create;
    entry->create = NULL;
    entry->has_natives |= entry->takes_back;
    if (entry->has_natives) {
        /* A scheduler that crashes may bring a native back, and it must still be known as ours. */
        end_work(core, entry);
        entry_set_accepted(core, entry, NULL, (Bytes){0});
        entry_set_chosen(core, entry, NULL, (Bytes){0});
        entry_set_pointer(core, entry, NULL);
        entry_set_retry_key(core, entry, NULL, 0);
        entry->takes_back = false;
        entry->is_final = true;
        persist_entry(core, entry, LAZY);
        reconcile(core, entry);
        review_soon(core, entry);
    } else {
        learn_discard_entry(core, entry, true);
    }
    if (create)
        create_on_decided(create, NULL);
}

static void send_chosen(struct core *core, const char *id, Bytes bytes, struct peer *to)
{
    Message *message = message_new(core, id, MESSAGE__BODY_CHOSEN);
    message->chosen = bytes;
    outbox_send(core, to, message);
}

void learn_pass_on(struct core *core, const struct entry *entry, struct peer *to)
{
    if (to != core->self)
        send_chosen(core, entry->id, entry->chosen->bytes, to);
}

static void unlink_telling(void *task)
{
    ((struct telling *)task)->entry->telling = NULL;
}

static void repeat(void *task)
{
    struct telling *telling = task;
    struct core *core = telling->task.core;
    size_t waiting = 0;
    for (size_t i = 0; i < telling->unaware.count; i++) {
        struct peer *peer = peers_find(core, telling->unaware.items[i]);
        if (!peer || peer->retired)
            continue;
        waiting++;
        if (!peer->down || !telling->delay_ms)
            send_chosen(core, telling->entry->id, telling->bytes, peer);
        if (telling->delay_ms)
            peers_expect(core, peer);
    }
    telling->delay_ms = MIN(MAX(telling->delay_ms * 2, TELL_FIRST_MS), TELL_MS_MAX);
    if (waiting)
        task_wake_in(&telling->task, telling->delay_ms, repeat);
    else
        task_end(telling);
}

void learn_tell(struct core *core, struct entry *entry, const Record *record, Bytes bytes,
                struct words others)
{
    struct words names = record_partitions(core->arena, record);
    struct id id;
    INVARIANT(id_parse(record->id, &id));
    words_add(core->arena, &names, id.issuer);
    words_add_copies(core->arena, &names, juries_members(core, JURIES_OF(record)));
    words_add_copies(core->arena, &names, others);
    if (entry->telling) {
        words_add_copies(core->arena, &names, entry->telling->unaware);
        task_end(entry->telling);
    }
    words_sort(&names);
    if (names.count == 1 && text_equal(names.items[0], core->self->name))
        return;

    struct telling *telling = entry->telling = task_start(core, NULL, sizeof *telling);
    struct arena *arena = telling->task.arena;
    telling->task.unlink = unlink_telling;
    telling->entry = entry;
    telling->stamp = stamp_from(record->stamp);
    telling->bytes = pb_copy_bytes(arena, bytes);
    for (size_t i = 0; i < names.count; i++)
        if (!text_equal(names.items[i], core->self->name))
            words_add(arena, &telling->unaware, arena_strdup(arena, names.items[i]));
    repeat(telling);
}

void learn_on_chosen(struct core *core, struct peer *from, const Message *message)
{
    const Record *record = decode_record(core, message->chosen);
    if (!record || !text_equal(record->id, message->id))
        return;
    learn_chosen(core, record, message->chosen);
    Message *answer = message_new(core, record->id, MESSAGE__BODY_LEARNED);
    answer->learned = record->stamp;
    outbox_send_when_saved(core, from, answer);
}

void learn_on_learned(struct core *core, struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    struct telling *telling = entry ? entry->telling : NULL;
    if (!telling || stamp_before(stamp_from(message->learned), telling->stamp))
        return;
    struct words *unaware = &telling->unaware;
    for (size_t i = 0; i < unaware->count; i++)
        if (text_equal(unaware->items[i], from->name))
            unaware->items[i] = unaware->items[--unaware->count];
    if (!unaware->count)
        task_end(telling);
}

void learn_on_final(struct core *core, struct peer *from, const Message *message)
{
    (void)from;
    if (entry_find(core, message->id))
        learn_final(core, message->id);
}
