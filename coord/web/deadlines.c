#include "web/deadlines.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/list.h"

struct deadlines {
    pthread_mutex_t mutex;
    struct link all;
    size_t count, crowd;
};

struct deadline {
    struct link link;
    struct deadlines *deadlines;
    int socket;
    int seconds_left; /* 0 for no deadline */
};

/* The connection's own thread then finds it closed, and cleans up. */
static void disconnect(struct deadline *deadline)
{
    shutdown(deadline->socket, SHUT_RDWR);
    deadline->seconds_left = 0;
}

static void *count_down(void *context)
{
    struct deadlines *deadlines = context;
    for (;;) {
        sleep(1);
        pthread_mutex_lock(&deadlines->mutex);
        LIST_EACH (struct deadline, deadline, &deadlines->all, link)
            if (deadline->seconds_left && --deadline->seconds_left == 0)
                disconnect(deadline);
        pthread_mutex_unlock(&deadlines->mutex);
    }
    return NULL;
}

struct deadlines *deadlines_create(size_t crowd)
{
    struct deadlines *deadlines = must_alloc(sizeof *deadlines);
    *deadlines = (struct deadlines){PTHREAD_MUTEX_INITIALIZER, .crowd = crowd};
    pthread_t thread;
    INVARIANT(pthread_create(&thread, NULL, count_down, deadlines) == 0 &&
              pthread_detach(thread) == 0);
    return deadlines;
}

static void make_room(struct deadlines *deadlines)
{
    struct deadline *nearest = NULL;
    LIST_EACH (struct deadline, deadline, &deadlines->all, link)
        if (deadline->seconds_left && (!nearest || deadline->seconds_left < nearest->seconds_left))
            nearest = deadline;
    if (nearest)
        disconnect(nearest);
}

struct deadline *deadline_add(struct deadlines *deadlines, int socket, int seconds)
{
    struct deadline *deadline = must_alloc(sizeof *deadline);
    *deadline = (struct deadline){.deadlines = deadlines, socket, seconds};
    pthread_mutex_lock(&deadlines->mutex);
    if (++deadlines->count > deadlines->crowd)
        make_room(deadlines);
    list_append(&deadlines->all, &deadline->link);
    pthread_mutex_unlock(&deadlines->mutex);
    return deadline;
}

void deadline_remove(struct deadline *deadline)
{
    struct deadlines *deadlines = deadline->deadlines;
    pthread_mutex_lock(&deadlines->mutex);
    deadlines->count--;
    link_remove(&deadline->link);
    pthread_mutex_unlock(&deadlines->mutex);
    free(deadline);
}

void deadline_set(struct deadline *deadline, int seconds)
{
    pthread_mutex_lock(&deadline->deadlines->mutex);
    deadline->seconds_left = seconds;
    pthread_mutex_unlock(&deadline->deadlines->mutex);
}
