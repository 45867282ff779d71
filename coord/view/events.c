#include "view/events.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "plan/record.h"
#include "proto/stamp.h"

/* A reservation or a peer, as it was last read. On the heap. */
struct seen {
    UT_hash_handle hh;
    const char *state;   /* a constant */
    uint64_t last_entry; /* a hash of the last entry of its history */
    struct stamp stamp;
    uint64_t reading; /* the last that had it */
    char name[];
};

struct event_tracker {
    struct seen *table;
    uint64_t readings;
};

struct comparison {
    struct arena *arena;
    struct event_tracker *tracker;
    int64_t now;
    struct site_event *events;
    size_t count;
};

static void forget_before(struct event_tracker *tracker, uint64_t reading)
{
    struct seen *seen, *next;
    HASH_ITER (hh, tracker->table, seen, next) {
        if (seen->reading >= reading)
            continue;
        HASH_DEL(tracker->table, seen);
        free(seen);
    }
}

static void forget_all(void *tracker)
{
    forget_before(tracker, UINT64_MAX);
}

struct event_tracker *event_tracker_create(struct arena *arena)
{
    struct event_tracker *tracker = ARENA_NEW(arena, struct event_tracker);
    arena_defer(arena, forget_all, tracker);
    return tracker;
}

/* A new one has no state. */
static struct seen *see(struct event_tracker *tracker, const char *name)
{
    struct seen *seen;
    HASH_FIND_STR(tracker->table, name, seen);
    if (!seen) {
        seen = must_alloc(sizeof *seen + strlen(name) + 1);
        memcpy(seen->name, name, strlen(name));
        HASH_ADD_STR(tracker->table, name, seen);
    }
    seen->reading = tracker->readings;
    return seen;
}

static void add_event(struct comparison *comparison, const Record *record,
                      const HistoryEntry *entry, bool is_new_state)
{
    if (comparison->tracker->readings > 1)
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

static void compare_record(struct comparison *comparison, const Record *record, bool is_whole)
{
    const char *state = record_state(comparison->arena, record, comparison->now);
    struct seen *seen = see(comparison->tracker, record->id);
    size_t known = record->n_history;
    /* A peer that learns late lists as changed what others have long gone past. */
    if (!is_whole && stamp_before(stamp_from(record->stamp), seen->stamp))
        return;
    while (known && !(seen->state && hash_entry(record->history[known - 1]) == seen->last_entry))
        known--;
    for (size_t i = known; i < record->n_history; i++)
        add_event(comparison, record, record->history[i], false);
    if (!text_equal(seen->state ? seen->state : "confirmed", state) &&
        record->phase != PHASE__DELETED)
        add_new_state(comparison, record, record->owner, state);
    seen->state = state;
    seen->stamp = stamp_from(record->stamp);
    seen->last_entry = record->n_history ? hash_entry(record->history[record->n_history - 1]) : 0;
}

struct site_event *event_tracker_update(struct event_tracker *tracker, struct arena *arena,
                                        const Reply *status, struct records records, bool is_whole,
                                        int64_t now, size_t *count)
{
    struct comparison comparison = {arena, tracker, now};
    bool is_any_down = false;
    tracker->readings++;
    PB_EACH (PeerStatus, peer, status, peers) {
        const char *state = peer->retired ? "peer-retired" : peer->up ? "peer-up" : "peer-down";
        struct seen *seen = see(tracker, peer->name);
        is_any_down |= !peer->up && !peer->retired;
        if (!seen->state || !text_equal(seen->state, state))
            add_new_state(&comparison, NULL, peer->name, state);
        seen->state = state;
    }
    for (size_t i = 0; i < records.count; i++)
        compare_record(&comparison, records.items[i], is_whole);
    /* Reservations that only a peer that is down has must not count as new when it returns. */
    if (is_whole && !is_any_down)
        forget_before(tracker, tracker->readings);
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
