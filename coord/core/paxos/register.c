#include "paxos/register.h"

#include <stdlib.h>

#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/review.h"

#define ASK_LATER_MS 1000

const Record *register_chosen(struct core *core, const struct entry *entry)
{
    struct paxos_entry *paxos = entry->paxos;
    if (paxos->decoded_in != core->clock->step) {
        paxos->decoded = paxos->chosen ? value_decode(core, paxos->chosen->bytes) : NULL;
        paxos->decoded_in = core->clock->step;
    }
    return paxos->decoded;
}

Bytes register_chosen_bytes(const struct entry *entry)
{
    return entry->paxos->chosen ? entry->paxos->chosen->bytes : (Bytes){0};
}

struct stamp register_chosen_stamp(const struct entry *entry)
{
    return entry && entry->paxos->chosen ? entry->paxos->chosen->stamp : (struct stamp){0};
}

bool register_has_accepted(const struct entry *entry)
{
    return entry->paxos->accepted != NULL;
}

const struct packed_value *register_highest(const struct entry *entry)
{
    return entry->paxos->accepted ? entry->paxos->accepted : entry->paxos->chosen;
}

static void replace(struct packed_value **place, const Record *value, Bytes bytes)
{
    struct packed_value *copy = NULL;
    if (value) {
        copy = must_realloc(NULL, sizeof *copy + bytes.len);
        *copy = (struct packed_value){stamp_from(value->stamp), {bytes.len, (uint8_t *)(copy + 1)}};
        memcpy(copy->bytes.data, bytes.data, bytes.len);
    }
    free(*place);
    *place = copy;
}

void register_set_chosen(struct core *core, struct entry *entry, const Record *value, Bytes bytes)
{
    struct paxos_entry *paxos = entry->paxos;
    replace(&paxos->chosen, value, bytes);
    paxos->decoded_in = 0;
    if (value && paxos->accepted && !stamp_before(paxos->chosen->stamp, paxos->accepted->stamp))
        replace(&paxos->accepted, NULL, bytes);
    core->paxos->hooks->on_value(core, entry, value, true);
}

void register_set_accepted(struct core *core, struct entry *entry, const Record *value, Bytes bytes)
{
    replace(&entry->paxos->accepted, value, bytes);
    if (!entry->paxos->chosen)
        core->paxos->hooks->on_value(core, entry, value, false);
}

Pointer *register_pointer(struct core *core, const struct entry *entry)
{
    return entry->paxos->pointer.len ? PB_UNPACK(core->arena, pointer, entry->paxos->pointer)
                                     : NULL;
}

void register_set_pointer(struct core *core, struct entry *entry, const Pointer *pointer)
{
    Bytes bytes = pointer ? pb_pack(core->arena, pointer) : (Bytes){0};
    free(entry->paxos->pointer.data);
    entry->paxos->pointer =
        (Bytes){bytes.len, bytes.len ? must_memdup(bytes.data, bytes.len) : NULL};
}

void register_note_juries(struct core *core, struct entry *entry, struct juries juries,
                          struct stamp stamp)
{
    Pointer *pointer = register_pointer(core, entry);
    if ((pointer && !stamp_before(stamp_from(pointer->stamp), stamp)) ||
        (entry->paxos->chosen && !stamp_before(entry->paxos->chosen->stamp, stamp)))
        return;
    pointer = pointer ? pointer : PB_NEW(core->arena, pointer);
    JURIES_SET(pointer, juries);
    pointer->stamp = stamp_message(core->arena, stamp);
    register_set_pointer(core, entry, pointer);
}

struct juries register_juries(struct core *core, struct entry *entry)
{
    if (!entry)
        return (struct juries){0};
    const Record *record = entry->paxos->accepted
                               ? value_decode(core, entry->paxos->accepted->bytes)
                               : register_chosen(core, entry);
    const Pointer *pointer = register_pointer(core, entry);
    if (pointer && (!record || stamp_before(stamp_from(record->stamp), stamp_from(pointer->stamp))))
        return JURIES_OF(pointer);
    return record ? JURIES_OF(record) : (struct juries){0};
}

void register_ask_later(struct core *core, struct entry *entry)
{
    entry->paxos->ask_at = core->clock->now_ms + ASK_LATER_MS;
    review_soon(core, entry);
}

void register_set_first_write(struct entry *entry, struct first_write *first)
{
    entry->paxos->first_write = first;
}

bool register_has_first_write(const struct entry *entry)
{
    return entry->paxos->first_write != NULL;
}

bool register_is_preparing(const struct entry *entry)
{
    return entry->paxos->first_write && entry->paxos->first_write->is_preparing;
}
