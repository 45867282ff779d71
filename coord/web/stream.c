#include "web/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "view/events.h"

#define HEARTBEAT_SECONDS 5
#define RECONNECT_MS 2000

struct stream {
    struct arena *arena;
    struct feed *feed;
    struct feed_listener listener;
    struct client client;
    sem_t *free_reads;
    int64_t ends_at, heartbeat_at;
    struct text pending; /* its arena is emptied when all of it has been sent */
    size_t sent;
};

struct stream *stream_open(struct arena *arena, struct stream_options options, Failure *failure)
{
    struct arena *own = arena_create();
    struct stream *stream = ARENA_NEW(own, struct stream);
    *stream = (struct stream){own,
                              options.feed,
                              {.caller = arena_strdup(own, options.caller)},
                              *options.client,
                              options.free_reads,
                              options.ends_at,
                              time(NULL),
                              {arena_create()}};
    arena_adopt(own, stream->pending.arena);
    stream->client.user = options.client->user ? arena_strdup(own, options.client->user) : NULL;
    uint64_t *position = &stream->listener.position;
    if (options.last_event_id &&
        (!text_to_number(options.last_event_id, INT64_MAX, position) || !*position))
        *position = UINT64_MAX;
    if (!feed_join(options.feed, arena, &stream->listener, failure)) {
        arena_destroy(own);
        return NULL;
    }
    text_addf(&stream->pending, "retry: %d\nid: %" PRIu64 "\n\n", RECONNECT_MS, *position);
    return stream;
}

void stream_close(struct stream *stream)
{
    feed_leave(stream->feed, &stream->listener);
    arena_destroy(stream->arena);
}

/* An event that says only what kind it is. `record` may be NULL. */
static char *render_bare(struct arena *arena, const char *kind, const Record *record, int64_t at)
{
    HistoryEntry *entry = PB_NEW(arena, history_entry);
    entry->at = at;
    entry->action = pb_text(kind);
    return json_finish(arena, render_event(arena, (struct site_event){record, entry}), false);
}

/* One about the stream itself. It has a name, so that a browser's onmessage does not get it. */
static void add_notice(struct stream *stream, const char *kind, int64_t at)
{
    text_addf(&stream->pending, "event: %s\nid: %" PRIu64 "\ndata: %s\n", kind,
              stream->listener.position, render_bare(stream->pending.arena, kind, NULL, at));
}

static Reply *read_as_caller(struct stream *stream, const char *id)
{
    while (sem_wait(stream->free_reads) != 0)
        INVARIANT(errno == EINTR);
    Reply *reply = client_show(&stream->client, stream->pending.arena, id);
    sem_post(stream->free_reads);
    return reply;
}

/* `record` is as the caller has read it. They get an entry only if that shows it too. */
static char *render_for_caller(struct arena *arena, struct feed_event event, const Record *record)
{
    const HistoryEntry *entry = PB_UNPACK(arena, history_entry, event.entry);
    bool is_shown = event.is_new_state;
    PB_EACH (HistoryEntry, own, record, history)
        is_shown |= own->at == entry->at && pb_equal(arena, own, entry);
    return is_shown && !record->is_hidden
               ? json_finish(arena, render_event(arena, (struct site_event){record, entry}), false)
               : render_bare(arena, "change", record, time(NULL));
}

/* False if it could not be told what the caller may see of one. */
static bool add_events(struct stream *stream, struct feed_news news)
{
    struct arena *arena = stream->pending.arena;
    const char *read_id = "";
    Reply *reply = NULL;
    for (size_t i = 0; i < news.count; i++) {
        struct feed_event event = news.events[i];
        if (!event.json && (!reply || !text_equal(event.id, read_id))) {
            read_id = event.id;
            reply = read_as_caller(stream, event.id);
        }
        const Record *record = event.json ? NULL : client_record_in(arena, reply);
        if (event.json || record)
            text_addf(&stream->pending, "id: %" PRIu64 "\ndata: %s\n", event.number,
                      event.json ? event.json : render_for_caller(arena, event, record));
        else if (reply->failure->status == FAILURE__STATUS__UNKNOWN)
            return false;
    }
    return true;
}

/* False at the stream's end. */
static bool await_more(struct stream *stream)
{
    int64_t left = stream->ends_at - time(NULL),
            since_heartbeat = MAX(time(NULL) - stream->heartbeat_at, 0);
    if (left <= 0)
        return false;
    struct feed_news news = feed_await(stream->feed, stream->pending.arena, &stream->listener,
                                       (int)MIN(left, MAX(HEARTBEAT_SECONDS - since_heartbeat, 0)));
    int64_t now = time(NULL);
    if (now >= stream->ends_at)
        return false;
    if (news.has_gap || !add_events(stream, news))
        add_notice(stream, "reset", now);
    if (!stream->pending.length || now - stream->heartbeat_at >= HEARTBEAT_SECONDS) {
        add_notice(stream, "heartbeat", news.read_at);
        stream->heartbeat_at = now;
    }
    return true;
}

size_t stream_read(struct stream *stream, char *buffer, size_t room)
{
    if (stream->sent == stream->pending.length) {
        arena_reset(stream->pending.arena);
        stream->pending = (struct text){stream->pending.arena};
        stream->sent = 0;
        if (!await_more(stream))
            return 0;
    }
    size_t count = MIN(room, stream->pending.length - stream->sent);
    memcpy(buffer, stream->pending.bytes + stream->sent, count);
    stream->sent += count;
    return count;
}
