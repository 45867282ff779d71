/* Keys, named so that they load in the order needed:
 *   0identity            Identity
 *   1nodes               a host list
 *   2peer/NAME           StoredPeer
 *   3final/ISSUER/PAGE   a page of bits, one for each id that is final
 *   4entry/ID            StoredEntry
 *   5boots/POOL          StoredBoots
 *   5cloud/POOL/NODE     StoredInstance
 *   6health/CHECK/NODE   StoredHealth
 *   7usage/DAY/ACCOUNTS  StoredUsage */
#include "core/persist.h"

#include "core/adoption.h"
#include "core/claims.h"
#include "core/cloud.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/finals.h"
#include "core/health.h"
#include "core/names.h"
#include "core/peers.h"
#include "core/usage.h"

#define NODES_KEY "1nodes"
#define PEER_PREFIX "2peer/"
#define FINAL_PREFIX "3final/"

static Batch__Item *add_item(struct arena *arena, Batch *batch, const char *prefix,
                             const char *name, Bytes value)
{
    Batch__Item *item = PB_NEW(arena, batch__item);
    item->key = arena_printf(arena, "%s%s", prefix, name);
    item->value = value;
    PB_ADD(arena, batch, items, item);
    return item;
}

static Batch *open_batch(struct core *core)
{
    if (!core->unsaved.batch)
        core->unsaved.batch = PB_NEW(core->unsaved.arena, batch);
    return core->unsaved.batch;
}

void persist_entry(struct core *core, struct entry *entry, enum urgency urgency)
{
    if (!link_is_listed(&entry->unsaved))
        list_append(&core->unsaved.entries, &entry->unsaved);
    outbox_note_write(core, urgency);
}

void persist_entry_removal(struct core *core, struct entry *entry)
{
    link_remove(&entry->unsaved);
    add_item(core->unsaved.arena, open_batch(core), CORE_ENTRY_PREFIX, entry->id, (Bytes){0})
        ->remove = true;
    outbox_note_write(core, LAZY);
}

void persist_item(struct core *core, const char *prefix, const char *name, const void *message,
                  enum urgency urgency)
{
    struct arena *arena = core->unsaved.arena;
    Bytes value = pb_pack(arena, message);
    add_item(arena, open_batch(core), prefix, name, value)->remove = !value.len;
    outbox_note_write(core, urgency);
}

void persist_identity(struct core *core)
{
    core->unsaved.identity = true;
    outbox_note_write(core, URGENT);
}

void persist_peer(struct core *core, struct peer *peer)
{
    peer->unsaved = core->unsaved.peers = true;
    outbox_note_write(core, LAZY);
}

void persist_nodes(struct core *core)
{
    char *list = machine_fold(core->unsaved.arena, core->machine, machine_present(core->machine));
    add_item(core->unsaved.arena, open_batch(core), NODES_KEY, "",
             (Bytes){strlen(list), (uint8_t *)list});
    outbox_note_write(core, LAZY);
}

static Bytes pack_entry(struct core *core, const struct entry *entry)
{
    struct arena *arena = core->arena;
    StoredEntry stored = STORED_ENTRY__INIT;
    stored.promise = stamp_message(arena, entry->promise);
    if (entry->accepted)
        stored.accepted = entry->accepted->bytes;
    if (entry->chosen)
        stored.chosen = entry->chosen->bytes;
    for (const struct claim *claim = entry->claims; claim; claim = claim->next)
        PB_ADD(arena, &stored, claims, claims_to_stored(core, claim));
    stored.pointer = entry_pointer(core, entry);
    if (entry->retry_key) {
        stored.retry_key = entry->retry_key->key;
        stored.fingerprint = entry->retry_key->fingerprint;
    }
    stored.has_natives = entry->has_natives;
    stored.is_final = entry->is_final;
    stored.adopted = entry->adoption ? entry->adoption->name : "";
    names_store(core, entry, &stored);
    drift_store(core, entry, &stored);
    return pb_pack(arena, &stored);
}

static void add_peers(struct core *core, Batch *batch)
{
    for (struct peer *peer = core->peers; peer; peer = peer->hh.next) {
        if (!peer->unsaved)
            continue;
        StoredPeer stored = STORED_PEER__INIT;
        stored.incarnation = peer->incarnation;
        stored.former_incarnation = peer->former_incarnation;
        add_item(core->arena, batch, PEER_PREFIX, peer->name, pb_pack(core->arena, &stored));
        peer->unsaved = false;
    }
}

Bytes persist_cut_batch(struct core *core)
{
    struct arena *arena = core->arena;
    struct unsaved *unsaved = &core->unsaved;
    Batch *batch = open_batch(core);
    if (unsaved->identity)
        add_item(arena, batch, CORE_IDENTITY_KEY, "", pb_pack(arena, &core->identity));
    if (unsaved->peers)
        add_peers(core, batch);
    LIST_EACH (struct final_page, page, &unsaved->final_pages, unsaved) {
        add_item(arena, batch, FINAL_PREFIX, page->name, (Bytes){sizeof page->bits, page->bits});
        link_remove(&page->unsaved);
    }
    LIST_EACH (struct entry, entry, &unsaved->entries, unsaved) {
        add_item(arena, batch, CORE_ENTRY_PREFIX, entry->id, pack_entry(core, entry));
        link_remove(&entry->unsaved);
    }
    Bytes bytes = pb_pack(arena, batch);
    arena_reset(unsaved->arena);
    unsaved->batch = NULL;
    unsaved->identity = unsaved->peers = false;
    return bytes;
}

static bool load_identity(struct core *core, Bytes value, struct error *error)
{
    const Identity *identity = PB_UNPACK(core->arena, identity, value);
    if (!identity)
        return error_set(error, "it is damaged: its identity does not decode");
    if (!text_equal(identity->partition, core->self->name))
        return error_set(error, "it belongs to peer %s, and this is %s", identity->partition,
                         core->self->name);
    core->identity = *identity;
    core->identity.partition = core->self->name;
    core->identity.base.n_unknown_fields = 0;
    return true;
}

static bool load_peer(struct core *core, const char *name, Bytes value)
{
    const StoredPeer *stored = PB_UNPACK(core->arena, stored_peer, value);
    if (!stored || !id_is_peer_name(name))
        return false;
    struct peer *peer = peers_find(core, name);
    if (peer && peer != core->self) {
        peer->incarnation = stored->incarnation;
        peer->former_incarnation = stored->former_incarnation;
    }
    return true;
}

static bool load_record(struct core *core, struct entry *entry, Bytes bytes,
                        void (*keep)(struct core *, struct entry *, const Record *, Bytes))
{
    const Record *record = bytes.len ? record_unpack(core->arena, bytes) : NULL;
    if (record && text_equal(record->id, entry->id))
        keep(core, entry, record, bytes);
    return !bytes.len || (record && text_equal(record->id, entry->id));
}

static bool load_entry(struct core *core, const char *id, Bytes value)
{
    const StoredEntry *stored = PB_UNPACK(core->arena, stored_entry, value);
    if (!stored || !id_parse(id, NULL) || entry_find(core, id))
        return false;
    struct entry *entry = entry_get(core, id);
    entry->promise = stamp_from(stored->promise);
    entry->has_natives = stored->has_natives;
    entry->is_final = stored->is_final;
    names_load(core, entry, stored);
    drift_load(core, entry, stored);
    if (stored->adopted[0])
        adoption_begin(core, entry, stored->adopted);
    if (stored->pointer->n_jury)
        entry_set_pointer(core, entry, stored->pointer);
    if (stored->retry_key[0])
        entry_set_retry_key(core, entry, stored->retry_key, stored->fingerprint);
    if (!load_record(core, entry, stored->chosen, entry_set_chosen) ||
        !load_record(core, entry, stored->accepted, entry_set_accepted))
        return false;
    PB_EACH (StoredClaim, claim, stored, claims)
        if (!claims_load(core, entry, claim))
            return false;
    return true;
}

bool core_load(struct core *core, const char *key, Bytes value, struct error *error)
{
    arena_reset(core->arena);
    core->step++;
    bool good = true;
    if (text_equal(key, CORE_IDENTITY_KEY))
        return load_identity(core, value, error);
    if (!core->identity.incarnation && !core->identity.restored)
        return error_set(error, "it is damaged: it has data but no identity");
    if (text_equal(key, NODES_KEY))
        machine_enrol(core->arena, core->machine,
                      value.len ? arena_strndup(core->arena, (char *)value.data, value.len) : "");
    else if (text_starts(key, PEER_PREFIX))
        good = load_peer(core, key + strlen(PEER_PREFIX), value);
    else if (text_starts(key, FINAL_PREFIX))
        good = finals_load(core, key + strlen(FINAL_PREFIX), value);
    else if (text_starts(key, BOOTS_PREFIX))
        good = cloud_load_boots(core, key + strlen(BOOTS_PREFIX), value);
    else if (text_starts(key, CLOUD_PREFIX))
        good = cloud_load_node(core, key + strlen(CLOUD_PREFIX), value);
    else if (text_starts(key, HEALTH_PREFIX))
        good = health_load(core, key + strlen(HEALTH_PREFIX), value);
    else if (text_starts(key, USAGE_PREFIX))
        good = usage_load(core, key + strlen(USAGE_PREFIX), value);
    else
        good = text_starts(key, CORE_ENTRY_PREFIX) &&
               load_entry(core, key + strlen(CORE_ENTRY_PREFIX), value);
    return good || error_set(error, "it is damaged: the item '%s' is not valid", key);
}

Batch *core_mark_restored(struct arena *arena, const char *partition, Bytes identity)
{
    Identity *marked = PB_UNPACK(arena, identity, identity);
    if (!marked || !marked->partition[0]) {
        marked = PB_NEW(arena, identity);
        marked->partition = pb_text(partition);
    }
    marked->restored = true;
    Batch *batch = PB_NEW(arena, batch);
    add_item(arena, batch, CORE_IDENTITY_KEY, "", pb_pack(arena, marked));
    return batch;
}
