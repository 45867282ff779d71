/* What all layers of the core share. Each layer keeps its own state behind its own pointer, and
 * only that layer's files know what is there. */
#pragma once

#include "base/error.h"
#include "base/heap.h"
#include "base/id.h"
#include "base/list.h"
#include "interface/events.h"
#include "interface/paths.h"

/* A step is the handling of one event. The clock does not advance during it. */
struct clock {
    uint64_t step;
    int64_t now_ms;  /* monotonic */
    int64_t wall_ms; /* this peer's time, which does not follow a wrong clock: see clock.h */
    int64_t now;     /* wall_ms in seconds */
    int64_t passed;  /* `now`, or less while that may be too late. Nothing ends after this moment */
    int64_t host_ms; /* the host's clock, by which the scheduler lives */
    int64_t host;    /* host_ms in seconds */
};

struct core {
    struct arena *arena; /* "the step's arena": it is emptied before each step */
    const struct clock *clock;
    const struct core_config *config;
    const Identity *identity;
    const struct peer *self;

    struct runtime *runtime;
    struct paxos *paxos;
    struct partition *partition;
    struct nodes *nodes;
    struct owner *owner;
    struct api *api;
};

/* How soon an unanswered question is sent again. */
#define RESEND_MS 200

typedef void handler_fn(struct core *core, const struct peer *from, const Message *message);

/* Embed a timer in the state that it serves. A zeroed timer is not set. */
struct timer {
    struct heap_node node;
    void (*fire)(struct core *core, struct timer *timer);
};

void timer_set(struct core *core, struct timer *timer, int64_t delay_ms,
               void (*fire)(struct core *, struct timer *));
void timer_cancel(struct core *core, struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->node.place != 0;
}

/* Whether this step has done its share of work. Long work then goes on in a later step. */
bool step_is_spent(const struct core *core);

/* Counts the share as done, after work that takes more time than memory. */
void step_spend(struct core *core);

/* These follow from the core's seed, so that a simulated run can be repeated. */
uint64_t random_draw(struct core *core);
int64_t random_draw_between(struct core *core, int64_t low, int64_t high);

/* Counts that a rare path was taken. */
void path_note(struct core *core, enum path path);
void path_note_if(struct core *core, enum path path, bool was_taken);
