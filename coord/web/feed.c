#include "web/feed.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "client/follower.h"
#include "process/accounts.h"

#define EVENTS_KEPT 4096
#define EVENTS_AT_ONCE_MAX 64
#define JOIN_SECONDS 20

/* It polls for this long after the last listener has left, who may only be reconnecting. */
#define LINGER_SECONDS 60

struct kept_event {
    struct arena *arena;
    struct feed_event event;
};

struct feed {
    struct client client;
    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t changed;
    struct link listeners;
    int64_t left_at;
    int64_t read_at;      /* 0 until the poller has read the site once */
    uint64_t first, last; /* it has the events after `first`, up to `last` */
    struct kept_event kept[EVENTS_KEPT];
};

/* What only the polling thread knows. */
struct poller {
    struct feed *feed;
    struct follower *follower;
    const char *own_user;
    bool is_private;
};

static struct feed_event copy_event(struct arena *arena, struct feed_event event)
{
    event.json = event.json ? arena_strdup(arena, event.json) : NULL;
    event.id = event.id ? arena_strdup(arena, event.id) : NULL;
    event.entry = pb_copy_bytes(arena, event.entry);
    return event;
}

static void publish(struct feed *feed, struct arena *scratch, struct site_event event,
                    bool is_private)
{
    struct feed_event published = {0};
    if (is_private && event.record)
        published = (struct feed_event){
            .id = event.record->id, pb_pack(scratch, event.entry), event.is_new_state};
    else
        published.json = json_finish(scratch, render_event(scratch, event), false);
    published.number = ++feed->last;
    feed->first = MAX(feed->first, feed->last - EVENTS_KEPT);
    struct kept_event *kept = &feed->kept[feed->last % EVENTS_KEPT];
    arena_destroy(kept->arena);
    kept->arena = arena_create();
    kept->event = copy_event(kept->arena, published);
}

/* A peer that is down may be the one that makes it so. */
static bool is_private(const Reply *status, bool was_private)
{
    PB_EACH (PeerStatus, peer, status, peers)
        if (peer->is_private || (was_private && !peer->up && !peer->retired))
            return true;
    return false;
}

static bool has_hidden(struct records records)
{
    for (size_t i = 0; i < records.count; i++)
        if (records.items[i]->is_hidden)
            return true;
    return false;
}

/* It reads as a visitor, so what it finds is for everyone. At a private site it reads as the
 * daemon's user, and each stream then has to read the reservation for itself. */
static void poll_site(struct poller *poller, struct arena *arena)
{
    struct feed *feed = poller->feed;
    struct client client = feed->client;
    int64_t now = time(NULL);
    Reply *status = client_status(&client, arena);
    const struct site_event *events = NULL;
    size_t count = 0;
    if (status->failure->status)
        return;
    if (follower_has_news(poller->follower, status, now)) {
        poller->is_private = is_private(status, poller->is_private);
        client.user = poller->is_private ? poller->own_user : NULL;
        struct site_list list = follower_read(poller->follower, &client, arena, status, now);
        poller->is_private |= has_hidden(list.records);
        if (list.reply->failure->status || has_hidden(list.records))
            return;
        events = follower_take(poller->follower, arena, status, &list, now, &count);
    }
    pthread_mutex_lock(&feed->mutex);
    for (size_t i = 0; i < count; i++)
        publish(feed, arena, events[i], client.user != NULL);
    if (count || !feed->read_at)
        pthread_cond_broadcast(&feed->changed);
    feed->read_at = now;
    pthread_mutex_unlock(&feed->mutex);
}

static bool is_wanted(struct feed *feed)
{
    pthread_mutex_lock(&feed->mutex);
    bool is_wanted =
        !list_is_empty(&feed->listeners) || time(NULL) - feed->left_at < LINGER_SECONDS;
    feed->read_at = is_wanted ? feed->read_at : 0;
    pthread_mutex_unlock(&feed->mutex);
    return is_wanted;
}

/* Numbers start anew at random, so that one from another peer, or from before a pause, is found
 * to be unknown. */
static void await_listener(struct feed *feed)
{
    pthread_mutex_lock(&feed->mutex);
    while (list_is_empty(&feed->listeners))
        pthread_cond_wait(&feed->changed, &feed->mutex);
    feed->first = feed->last = ((uint64_t)arc4random() + 1) << 20;
    pthread_mutex_unlock(&feed->mutex);
}

static void *run_poller(void *context)
{
    for (struct feed *feed = context;;) {
        await_listener(feed);
        struct arena *lasting = arena_create();
        struct poller poller = {feed, follower_create(lasting),
                                accounts_user_name(lasting, geteuid())};
        while (is_wanted(feed)) {
            struct arena *arena = arena_create();
            uint64_t began_ns = uv_hrtime();
            poll_site(&poller, arena);
            arena_destroy(arena);
            /* A long list takes at most half of the time. */
            uint64_t took_ms = (uv_hrtime() - began_ns) / 1000000;
            uv_sleep((unsigned)MAX(FOLLOWER_PAUSE_MS, MIN(took_ms, 5000)));
        }
        arena_destroy(lasting);
    }
    return NULL;
}

struct feed *feed_create(const struct client *client)
{
    struct feed *feed = must_alloc(sizeof *feed);
    *feed = (struct feed){*client, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pthread_t thread;
    INVARIANT(pthread_create(&thread, NULL, run_poller, feed) == 0 && pthread_detach(thread) == 0);
    return feed;
}

static struct timespec in_seconds(int seconds)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    moment.tv_sec += seconds;
    return moment;
}

static bool wait_until(struct feed *feed, const struct timespec *deadline)
{
    return pthread_cond_clockwait(&feed->changed, &feed->mutex, CLOCK_MONOTONIC, deadline) == 0;
}

static bool has_room(const struct feed *feed, const char *caller)
{
    size_t all = 0, own = 0, visitors = 0;
    LIST_EACH (struct feed_listener, other, &feed->listeners, link) {
        all++;
        own += text_equal(other->caller, caller);
        visitors += text_starts(caller, FEED_VISITOR) && text_starts(other->caller, FEED_VISITOR);
    }
    return all < FEED_LISTENERS_MAX && own < FEED_LISTENERS_PER_CALLER_MAX &&
           visitors < FEED_VISITORS_MAX;
}

static bool join(struct feed *feed, struct arena *arena, struct feed_listener *listener,
                 Failure *failure)
{
    if (!has_room(feed, listener->caller))
        return failure_refuse(
            arena, failure, "too_many",
            "this peer serves %d event streams, and %d to one user or to all visitors; close some",
            FEED_LISTENERS_MAX, FEED_LISTENERS_PER_CALLER_MAX);
    list_append(&feed->listeners, &listener->link);
    if (!feed->read_at)
        pthread_cond_broadcast(&feed->changed);
    struct timespec deadline = in_seconds(JOIN_SECONDS);
    while (!feed->read_at && wait_until(feed, &deadline))
        continue;
    listener->position = listener->position ? listener->position : feed->last;
    if (feed->read_at)
        return true;
    link_remove(&listener->link);
    return failure_set(arena, failure, FAILURE__STATUS__UNKNOWN, "unreachable",
                       "this peer cannot read the site; try again, or ask another peer");
}

bool feed_join(struct feed *feed, struct arena *arena, struct feed_listener *listener,
               Failure *failure)
{
    pthread_mutex_lock(&feed->mutex);
    bool has_joined = join(feed, arena, listener, failure);
    pthread_mutex_unlock(&feed->mutex);
    return has_joined;
}

void feed_leave(struct feed *feed, struct feed_listener *listener)
{
    pthread_mutex_lock(&feed->mutex);
    link_remove(&listener->link);
    feed->left_at = time(NULL);
    pthread_mutex_unlock(&feed->mutex);
}

struct feed_news feed_await(struct feed *feed, struct arena *arena, struct feed_listener *listener,
                            int seconds)
{
    struct timespec deadline = in_seconds(seconds);
    pthread_mutex_lock(&feed->mutex);
    while (listener->position == feed->last && wait_until(feed, &deadline))
        continue;
    struct feed_news news = {.has_gap = listener->position < feed->first ||
                                        listener->position > feed->last,
                             .read_at = feed->read_at};
    if (news.has_gap)
        listener->position = feed->last;
    while (listener->position < feed->last && news.count < EVENTS_AT_ONCE_MAX)
        ARENA_PUSH(arena, news.events, news.count,
                   copy_event(arena, feed->kept[++listener->position % EVENTS_KEPT].event));
    pthread_mutex_unlock(&feed->mutex);
    return news;
}
