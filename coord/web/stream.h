/* One caller's stream of server-sent events. Its calls block. */
#pragma once

#include <semaphore.h>

#include "web/feed.h"

struct stream;

struct stream_options {
    struct feed *feed;
    const struct client *client; /* the caller's */
    const char *caller;          /* for the limit on streams */
    const char *last_event_id;   /* NULL for a new stream */
    int64_t ends_at;
    sem_t *free_reads; /* limits how many streams ask resvd at once */
};

/* It copies the client and the texts. NULL comes with the reason in `failure`, in the arena. */
struct stream *stream_open(struct arena *arena, struct stream_options options, Failure *failure);
void stream_close(struct stream *stream);

/* Waits a few seconds at most for more bytes. Returns how many there are, or 0 at the end. */
size_t stream_read(struct stream *stream, char *buffer, size_t room);
