#include "owner/recovered_record.h"

#include "base/hostset.h"
#include "base/quantity.h"
#include "owner/history.h"
#include "partition/inventory.h"
#include "partition/partition.h"
#include "partition/partition_entry.h"
#include "plan/native.h"
#include "plan/record.h"

static Slot *slot_from(struct core *core, const Native *native, uint32_t number)
{
    struct arena *arena = core->arena;
    Slot *slot = PB_NEW(arena, slot);
    slot->number = number;
    slot->start = native_floats(native) ? core->clock->now : native->start;
    slot->end = native_floats(native) ? slot->start + OPEN_LENGTH : native->end;
    slot->begun = slot->start <= core->clock->now;
    Shard *shard = PB_NEW(arena, shard);
    shard->partition = pb_text(core->self->name);
    shard->nodes = native->nodes;
    shard->node_count = (uint32_t)hostset_count(hostset_parse(arena, native->nodes));
    shard->native = native->name;
    shard->licenses = slot->own_need->licenses = native->licenses;
    shard->amount = slot->own_need->filter->amount = native->amount;
    shard->claim->version = 1; /* with incarnation 0 it counts as lost, and is held again */
    PB_ADD(arena, slot, shards, shard);
    Share *share = PB_NEW(arena, share);
    share->partition = shard->partition;
    share->hosts = shard->nodes;
    if (native->nodes[0])
        PB_ADD(arena, slot->own_need, shares, share);
    else
        PB_ADD(arena, slot->own_need, partitions, shard->partition);
    slot->has_own_need = true;
    return slot;
}

/* Whether the native's users can be trusted. A scheduler may list a group as its members, and lists
 * only root for a hold. */
static bool shows_users(const Access *booked, const Access *shown)
{
    PB_EACH (char, user, booked, users)
        if (user[0] == '@')
            return false;
    return shown->n_accounts || shown->n_users > 1 ||
           (shown->n_users && !text_equal(shown->users[0], "root"));
}

static void follow_native(struct core *core, Record *draft, Slot *slot, const Native *native)
{
    Shard *shard = slot->shards[0];
    const Slot *seen = slot_from(core, native, slot->number);
    if (!native_floats(native) &&
        !native_starts_as(native, &(Native){.start = slot->start}, core->clock->now))
        slot->start = native->start;
    if (!native_floats(native) &&
        !native_ends_as(native, &(Native){.end = slot->end, .maintenance = native->maintenance}))
        slot->end = native->end;
    if (shows_users(draft->spec->access, native->access))
        draft->spec->access = native->access;
    if (roaring_bitmap_equals(machine_parse(core->arena, partition_machine(core), shard->nodes),
                              machine_parse(core->arena, partition_machine(core), native->nodes)))
        return;
    bool keeps_need =
        seen->shards[0]->node_count == shard->node_count && !need_is_named(slot_need(draft, slot));
    shard->nodes = native->nodes;
    shard->node_count = seen->shards[0]->node_count;
    if (keeps_need || slot_need(draft, slot)->whole)
        return;
    *(slot->number ? &slot->own_need : &draft->spec->need) = seen->own_need;
    slot->has_own_need = slot->number > 0;
}

void recovered_record_follow(struct core *core, struct entry *entry, Record *draft)
{
    const Inventory *seen =
        partition_entry_has_natives(entry) ? inventory_natives_of(core, entry->id) : NULL;
    if (!seen || draft->phase != PHASE__LIVE || draft->n_jury != 1 ||
        !text_equal(draft->jury[0]->peer, core->self->name))
        return;
    const Record *before = pb_copy(core->arena, draft);
    PB_EACH (Native, native, seen, natives) {
        Slot *slot = record_slot(draft, record_slot_of_tag(native->tag, draft->id));
        if (slot && !slot->ended && slot->n_shards == 1 && native->nodes[0] &&
            text_equal(slot->shards[0]->partition, core->self->name) &&
            native ==
                native_with_tag(seen, record_native_tag(core->arena, draft->id, slot->number)) &&
            native->end > MAX(slot->start, native->start) && native->end <= TIME_MAX)
            follow_native(core, draft, slot, native);
    }
    slots_sort(draft->slots, draft->n_slots);
    if (pb_equal(core->arena, before, draft))
        return;
    draft->revision++;
    history_add(core, draft, NULL, "recover",
                arena_printf(core->arena, "the scheduler is newer than the backup: %s",
                             history_difference(core, before, draft)));
}

/* Halfway through a change of name, a placeholder far ahead has the same tag. */
static bool has_earlier_twin(const Inventory *seen, const Native *native)
{
    PB_EACH (Native, other, seen, natives)
        if (other->start < native->start && text_equal(other->tag, native->tag))
            return true;
    return false;
}

/* The poll is a few seconds old, so how far ahead it floats is rounded up to a minute. */
static void follow_floating(struct core *core, Spec *spec, const Native *native)
{
    spec->until_released = true;
    spec->expected_length = native->end - native->start;
    spec->floats_ahead = (MAX(native->start - core->clock->host, 1) + MINUTE - 1) / MINUTE * MINUTE;
}

Record *recovered_record_draft(struct core *core, struct entry *entry, struct juries juries)
{
    const Inventory *seen = inventory_natives_of(core, entry->id);
    if (!partition_entry_is_recovering(entry) || !seen || !juries_are_extinct(core, juries))
        return NULL;
    Record *record = PB_NEW(core->arena, record);
    char id[ID_LENGTH_MAX + 1];
    record->id = entry->id;
    record->owner = pb_text(core->self->name);
    record->spec->kind = kind_of_bare_id(entry->id);
    JURIES_SET(record, juries);
    PB_EACH (Native, native, seen, natives) {
        const char *suffix = native->tag + strlen(entry->id);
        uint64_t number = 0;
        if ((*suffix && !text_to_number(suffix + 1, UINT32_MAX, &number)) ||
            (!native->nodes[0] && !native->licenses[0]) || native->start >= native->end ||
            native->end > TIME_MAX || record->n_slots == SLOTS_MAX ||
            has_earlier_twin(seen, native))
            continue;
        PB_ADD(core->arena, record, slots, slot_from(core, native, (uint32_t)number));
        record->last_slot_number = MAX(record->last_slot_number, (uint32_t)number);
        record->spec->access = native->access;
        /* What it has gone over stays under it, but no job is ended on a guess. */
        bool is_urgent =
            record->spec->kind == KIND__ADVANCE && (native->overlaps || native->maintenance);
        record->spec->over_jobs = record->spec->over_reservations = is_urgent;
        if (native_floats(native) && record->spec->kind == KIND__MAINTENANCE)
            follow_floating(core, record->spec, native);
        if (!core->config->capabilities.chooses_names && !id_of_native(native->name, id))
            record->spec->name = native->name;
    }
    if (!record->n_slots)
        return NULL;
    slots_sort(record->slots, record->n_slots);
    record->spec->need = record->slots[0]->own_need;
    record->slots[0]->has_own_need = false;
    history_add(core, record, NULL, "recover",
                record->spec->over_jobs ? "taken back from the scheduler after a lost disk, as "
                                          "urgent since it may overlap others there"
                                        : "taken back from the scheduler after a lost disk");
    path_note(core, PATH_TAKEN_BACK);
    return record;
}
