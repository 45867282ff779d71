/* The site's latest events, for all event streams. One thread polls the site, and only while
 * someone listens. Threads may share it. */
#pragma once

#include "base/list.h"
#include "client/client.h"

#define FEED_LISTENERS_MAX 512
#define FEED_LISTENERS_PER_CALLER_MAX 256
/* Callers that begin with this have not signed in, and leave the other streams to those who have.
 */
#define FEED_VISITOR "@"
#define FEED_VISITORS_MAX 256

struct feed;

struct feed_event {
    uint64_t number;
    const char *json; /* NULL if not everyone may see it. Only then are the other fields set */
    const char *id;   /* of the reservation */
    Bytes entry;      /* a HistoryEntry */
    bool is_new_state;
};

struct feed_listener {
    struct link link;
    const char *caller; /* borrowed */
    uint64_t position;  /* the number of the last event that it has had */
};

struct feed_news {
    struct feed_event *events; /* in the arena */
    size_t count;
    bool has_gap;    /* events were missed, and the listener goes on from the newest */
    int64_t read_at; /* when the site last answered */
};

/* It borrows the client's texts, and lives as long as the process. */
struct feed *feed_create(const struct client *client);

/* Returns once every later event is sure to be noticed. A position of 0 becomes the newest. */
bool feed_join(struct feed *feed, struct arena *arena, struct feed_listener *listener,
               Failure *failure);
void feed_leave(struct feed *feed, struct feed_listener *listener);

/* Waits up to that long for events after the listener's position, and moves that on. */
struct feed_news feed_await(struct feed *feed, struct arena *arena, struct feed_listener *listener,
                            int seconds);
