#include "view/events.h"

#include <uthash.h>

#include "base/hash.h"
#include "plan/record.h"

/* A reservation or a peer, as one reading showed it. */
struct seen {
    UT_hash_handle hh;
    char *name;
    const char *state;   /* a constant */
    uint64_t last_entry; /* a hash of the last entry of its history */
};

struct event_tracker {
    struct arena *arena; /* of `table`; NULL before the first reading */
    struct seen *table;
};

struct comparison {
    struct arena *arena;
    struct event_tracker before, after;
    int64_t now;
    struct site_event *events;
    size_t count;
};

static void forget(void *context)
{
    struct event_tracker *tracker = context;
    HASH_CLEAR(hh, tracker->table);
    arena_destroy(tracker->arena);
}

struct event_tracker *event_tracker_create(struct arena *arena)
{
    struct event_tracker *tracker = ARENA_NEW(arena, struct event_tracker);
    arena_defer(arena, forget, tracker);
    return tracker;
}

static const struct seen *find(const struct event_tracker *tracker, const char *name)
{
    struct seen *seen;
    HASH_FIND_STR(tracker->table, name, seen);
    return seen;
}

static void remember(struct event_tracker *tracker, const char *name, const char *state,
                     uint64_t last_entry)
{
    struct seen *seen = ARENA_NEW(tracker->arena, struct seen);
    *seen = (struct seen){.name = arena_strdup(tracker->arena, name), state, last_entry};
    HASH_ADD_KEYPTR(hh, tracker->table, seen->name, strlen(name), seen);
}

static void add_event(struct comparison *comparison, const Record *record,
                      const HistoryEntry *entry, bool is_new_state)
{
    if (comparison->before.arena)
        ARENA_PUSH(comparison->arena, comparison->events, comparison->count,
                   ((struct site_event){record, entry, is_new_state}));
}

static void add_new_state(struct comparison *comparison, const Record *record, char *peer,
                          const char *state)
{
    HistoryEntry *entry = PB_NEW(comparison->arena, history_entry);
    entry->at = comparison->now;
    entry->peer = peer;
    entry->action = pb_text(state);
    add_event(comparison, record, entry, true);
}

static uint64_t hash_entry(const HistoryEntry *entry)
{
    return hash_text(hash_text((uint64_t)entry->at + entry->token, entry->action), entry->detail);
}

static void compare_record(struct comparison *comparison, const Record *record)
{
    const char *state = record_state(comparison->arena, record, comparison->now);
    const struct seen *old = find(&comparison->before, record->id);
    size_t known = record->n_history;
    remember(&comparison->after, record->id, state,
             known ? hash_entry(record->history[known - 1]) : 0);
    while (known && !(old && hash_entry(record->history[known - 1]) == old->last_entry))
        known--;
    for (size_t i = known; i < record->n_history; i++)
        add_event(comparison, record, record->history[i], false);
    if (!text_equal(old ? old->state : "confirmed", state) && record->phase != PHASE__DELETED)
        add_new_state(comparison, record, record->owner, state);
}

struct site_event *event_tracker_update(struct event_tracker *tracker, struct arena *arena,
                                        const Reply *status, struct records records, int64_t now,
                                        size_t *count)
{
    struct comparison comparison = {arena, *tracker, {arena_create()}, now};
    bool is_any_down = false;
    PB_EACH (PeerStatus, peer, status, peers) {
        const char *state = peer->retired ? "peer-retired" : peer->up ? "peer-up" : "peer-down";
        const struct seen *old = find(tracker, peer->name);
        remember(&comparison.after, peer->name, state, 0);
        is_any_down |= !peer->up && !peer->retired;
        if (!old || !text_equal(old->state, state))
            add_new_state(&comparison, NULL, peer->name, state);
    }
    for (size_t i = 0; i < records.count; i++)
        compare_record(&comparison, records.items[i]);
    /* Reservations that only a peer that is down has must not count as new when it returns. */
    for (const struct seen *old = tracker->table; is_any_down && old; old = old->hh.next)
        if (!find(&comparison.after, old->name))
            remember(&comparison.after, old->name, old->state, old->last_entry);
    forget(tracker);
    *tracker = comparison.after;
    *count = comparison.count;
    return comparison.events;
}

json_object *render_event(struct arena *arena, struct site_event event)
{
    json_object *json = json_object_new_object();
    json_put_time(arena, json, "time", event.entry->at);
    json_put_text(json, "event", event.entry->action);
    json_put_text(json, "id", event.record ? event.record->id : NULL);
    json_put_text(json, "name", event.record ? event.record->spec->name : NULL);
    json_put_text(json, "user", event.entry->user[0] ? event.entry->user : NULL);
    json_put_text(json, "peer", event.entry->peer);
    json_put_text(json, "detail", event.entry->detail);
    return json;
}

uint64_t event_digest_status(const Reply *status)
{
    uint64_t digest = 0;
    PB_EACH (PeerStatus, peer, status, peers)
        digest = hash_numbers(digest, (int64_t[]){(int64_t)peer->syncs, peer->up}, 2);
    return digest;
}
