#include "runtime/persist.h"

#include "runtime/state.h"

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
    if (!core->runtime->unsaved.batch)
        core->runtime->unsaved.batch = PB_NEW(core->runtime->unsaved.arena, batch);
    return core->runtime->unsaved.batch;
}

void persist_entry(struct core *core, struct entry *entry, enum urgency urgency)
{
    if (!link_is_listed(&entry_state_of(entry)->unsaved))
        list_append(&core->runtime->unsaved.entries, &entry_state_of(entry)->unsaved);
    barrier_note_write(core, urgency);
}

void persist_entry_removal(struct core *core, const char *id)
{
    add_item(core->runtime->unsaved.arena, open_batch(core), CORE_ENTRY_PREFIX, id, (Bytes){0})
        ->remove = true;
    barrier_note_write(core, LAZY);
}

void persist_item(struct core *core, const char *prefix, const char *name, const void *message,
                  enum urgency urgency)
{
    struct arena *arena = core->runtime->unsaved.arena;
    Bytes value = pb_pack(arena, message);
    add_item(arena, open_batch(core), prefix, name, value)->remove = !value.len;
    barrier_note_write(core, urgency);
}

void persist_identity(struct core *core)
{
    barrier_note_write(core, URGENT);
}

void persist_time(struct core *core)
{
    barrier_note_write(core, LAZY);
}

void persist_peer(struct core *core, const struct peer *peer)
{
    list_append(&core->runtime->unsaved.peers, &peer_state_of(peer)->unsaved);
    barrier_note_write(core, LAZY);
}

void persist_text(struct core *core, const char *key, const char *text)
{
    struct arena *arena = core->runtime->unsaved.arena;
    add_item(arena, open_batch(core), key, "",
             (Bytes){strlen(text), (uint8_t *)arena_strdup(arena, text)});
    barrier_note_write(core, LAZY);
}

void persist_await_entry(struct core *core, struct entry *entry)
{
    if (link_is_listed(&entry_state_of(entry)->unsaved))
        barrier_note_write(core, URGENT);
    barrier_await_batch(core);
}

static Bytes pack_entry(struct core *core, const struct entry *entry)
{
    StoredEntry stored = STORED_ENTRY__INIT;
    core->runtime->hooks->store_entry(core, entry, &stored);
    return pb_pack(core->arena, &stored);
}

static void add_peers(struct core *core, Batch *batch)
{
    LIST_EACH (struct peer_state, state, &core->runtime->unsaved.peers, unsaved) {
        StoredPeer stored = STORED_PEER__INIT;
        stored.incarnation = state->peer.incarnation;
        stored.is_private = state->peer.is_private;
        stored.former_incarnation = state->former_incarnation;
        stored.seen = progress_message(core->arena, state->seen);
        add_item(core->arena, batch, PEER_PREFIX, state->peer.name, pb_pack(core->arena, &stored));
        link_remove(&state->unsaved);
    }
}

/* What is seen of other peers is no progress. If it were, two idle peers would write for ever. */
static Bytes pack_identity(struct core *core, const Batch *batch)
{
    const struct unsaved *unsaved = &core->runtime->unsaved;
    const struct timekeeper *keeper = &core->runtime->timekeeper;
    Identity *identity = &core->runtime->identity;
    identity->writes += batch->n_items || !list_is_empty(&unsaved->entries) ||
                        !list_is_empty(&unsaved->tombstone_pages);
    core->runtime->progress.begun = progress_of(identity);
    identity->time_ms = keeper->basis == TIME_GUESSED ? 0 : (uint64_t)core->clock->wall_ms;
    identity->boot = keeper->basis == TIME_KEPT ? core->config->boot : 0;
    identity->uptime_ms = (uint64_t)core->clock->now_ms;
    return pb_pack(core->arena, identity);
}

Bytes persist_take_batch(struct core *core)
{
    struct arena *arena = core->arena;
    struct unsaved *unsaved = &core->runtime->unsaved;
    Batch *batch = open_batch(core);
    add_item(arena, batch, CORE_IDENTITY_KEY, "", pack_identity(core, batch));
    add_peers(core, batch);
    LIST_EACH (struct tombstone_page, page, &unsaved->tombstone_pages, unsaved) {
        add_item(arena, batch, TOMBSTONE_PREFIX, page->name,
                 (Bytes){sizeof page->bits, page->bits});
        link_remove(&page->unsaved);
    }
    LIST_EACH (struct entry_state, state, &unsaved->entries, unsaved) {
        add_item(arena, batch, CORE_ENTRY_PREFIX, state->id, pack_entry(core, &state->entry));
        link_remove(&state->unsaved);
    }
    Bytes bytes = pb_pack(arena, batch);
    arena_reset(unsaved->arena);
    unsaved->batch = NULL;
    return bytes;
}
