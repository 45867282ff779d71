#include "core/entry.h"

#include "core/decode.h"
#include "core/peers.h"

struct entry *entry_find(struct core *core, const char *id)
{
    struct entry *entry;
    HASH_FIND_STR(core->entries, id, entry);
    return entry;
}

struct entry *entry_get(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    if (!entry) {
        INVARIANT(id_parse(id, NULL));
        entry = must_alloc(sizeof *entry + strlen(id) + 1);
        memcpy(entry->id, id, strlen(id));
        entry->position = ++core->last_position;
        HASH_ADD_STR(core->entries, id, entry);
    }
    return entry;
}

void entry_destroy(struct core *core, struct entry *entry)
{
    INVARIANT(!entry->claims && !entry->lead && !entry->create && !entry->telling &&
              !entry->duties && !entry->backing && !entry->parked);
    entry_set_accepted(core, entry, NULL, (Bytes){0});
    entry_set_chosen(core, entry, NULL, (Bytes){0});
    entry_set_pointer(core, entry, NULL);
    entry_set_retry_key(core, entry, NULL, 0);
    heap_remove(&core->entry_timers, &entry->timer);
    heap_remove(&core->entry_alarms, &entry->alarm);
    heap_remove(&core->turns, &entry->turn);
    link_remove(&entry->unsaved);
    link_remove(&entry->to_review);
    link_remove(&entry->lacking);
    HASH_DEL(core->entries, entry);
    free(entry);
}

const Record *entry_record(struct core *core, struct entry *entry)
{
    if (entry->decoded_in != core->step) {
        entry->decoded = entry->chosen ? decode_record(core, entry->chosen->bytes) : NULL;
        entry->decoded_in = core->step;
    }
    return entry->decoded;
}

const struct copy *entry_highest(const struct entry *entry)
{
    return entry->accepted ? entry->accepted : entry->chosen;
}

struct stamp entry_known(const struct entry *entry)
{
    return entry && entry->chosen ? entry->chosen->stamp : (struct stamp){0};
}

struct shelf *entry_find_shelf(struct shelf *index, const char *label)
{
    struct shelf *shelf;
    HASH_FIND_STR(index, label, shelf);
    return shelf;
}

/* An empty label takes the tab off its shelf. */
static void shelve(struct shelf **index, struct tab *tab, const char *label)
{
    struct shelf *old = tab->shelf;
    if (old && text_equal(old->label, label))
        return;
    link_remove(&tab->link);
    if (old && list_is_empty(&old->tabs)) {
        HASH_DEL(*index, old);
        free(old);
    }
    tab->shelf = label[0] ? entry_find_shelf(*index, label) : NULL;
    if (label[0] && !tab->shelf) {
        tab->shelf = must_alloc(sizeof *tab->shelf + strlen(label) + 1);
        memcpy(tab->shelf->label, label, strlen(label));
        HASH_ADD_STR(*index, label, tab->shelf);
    }
    if (tab->shelf)
        list_append(&tab->shelf->tabs, &tab->link);
}

static void replace(struct copy **place, const Record *record, Bytes bytes)
{
    struct copy *copy = NULL;
    if (record) {
        copy = must_realloc(NULL, sizeof *copy + bytes.len);
        *copy = (struct copy){stamp_from(record->stamp), {bytes.len, (uint8_t *)(copy + 1)}};
        memcpy(copy->bytes.data, bytes.data, bytes.len);
    }
    free(*place);
    *place = copy;
}

void entry_set_chosen(struct core *core, struct entry *entry, const Record *record, Bytes bytes)
{
    replace(&entry->chosen, record, bytes);
    entry->decoded_in = 0;
    if (record && entry->accepted && !stamp_before(entry->chosen->stamp, entry->accepted->stamp))
        replace(&entry->accepted, NULL, bytes);

    shelve(&core->by_name, &entry->by_name, record ? record->spec->name : "");
    shelve(&core->by_creator, &entry->by_creator,
           record && record->phase == PHASE__LIVE ? record->creator : "");
    struct peer *owner = record && record_is_open(record) ? peers_find(core, record->owner) : NULL;
    link_remove(&entry->of_owner);
    if (owner)
        list_append(&owner->owned, &entry->of_owner);
    const Slot *slot = record ? record_current_slot(record, core->now) : NULL;
    entry->next_start = slot ? slot->start : 0;
}

void entry_set_accepted(struct core *core, struct entry *entry, const Record *record, Bytes bytes)
{
    replace(&entry->accepted, record, bytes);
    if (entry->chosen)
        return;
    shelve(&core->by_name, &entry->by_name, record ? record->spec->name : "");
    shelve(&core->by_creator, &entry->by_creator, record ? record->creator : "");
}

Pointer *entry_pointer(struct core *core, const struct entry *entry)
{
    return entry->pointer.len ? PB_UNPACK(core->arena, pointer, entry->pointer) : NULL;
}

void entry_set_pointer(struct core *core, struct entry *entry, const Pointer *pointer)
{
    Bytes bytes = pointer ? pb_pack(core->arena, pointer) : (Bytes){0};
    free(entry->pointer.data);
    entry->pointer = (Bytes){bytes.len, bytes.len ? must_memdup(bytes.data, bytes.len) : NULL};
}

struct retry_key *entry_find_retry_key(struct core *core, const char *key)
{
    struct retry_key *found;
    HASH_FIND_STR(core->retry_keys, key, found);
    return found;
}

static void remove_retry_key(struct core *core, struct retry_key *key)
{
    if (!key)
        return;
    key->entry->retry_key = NULL;
    HASH_DEL(core->retry_keys, key);
    free(key);
}

void entry_set_retry_key(struct core *core, struct entry *entry, const char *key,
                         uint64_t fingerprint)
{
    remove_retry_key(core, entry->retry_key);
    if (!key)
        return;
    remove_retry_key(core, entry_find_retry_key(core, key));
    entry->retry_key = must_alloc(sizeof *entry->retry_key + strlen(key) + 1);
    memcpy(entry->retry_key->key, key, strlen(key));
    entry->retry_key->entry = entry;
    entry->retry_key->fingerprint = fingerprint;
    HASH_ADD_STR(core->retry_keys, key, entry->retry_key);
}
