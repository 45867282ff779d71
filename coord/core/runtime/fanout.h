/* A fanout sends one question to each of several peers, and collects their answers. */
#pragma once

#include <uthash.h>

#include "runtime/peers.h"
#include "runtime/task.h"

struct question {
    const struct peer *peer; /* NULL if the name is unknown here */
    const char *name;
    Message *message;
    const Message *answer; /* NULL if none came */
    uint64_t incarnation;  /* of the peer that answered */
};

/* Repeats its questions until each peer has answered or is down, or time is up. It is its parent's
 * child task, and the answers are valid until the step in which `done` is called ends. */
struct fanout {
    struct task task;
    UT_hash_handle hh;
    uint64_t ticket;
    struct question *questions;
    size_t count;
    Message__BodyCase expected;
    int64_t deadline_ms, waits_for_down_until_ms;
    size_t bytes, ticks; /* of all its questions; how often its timer has fired */
    bool keeps_alive;    /* also repeat the questions that were answered */
    bool (*enough)(void *parent, const struct fanout *fanout); /* lets it end early; may be NULL */
    void (*done)(void *parent, const struct fanout *fanout);
};

struct fanout *fanout_new(struct task *parent, Message__BodyCase expected, int64_t timeout_ms,
                          void (*done)(void *parent, const struct fanout *fanout));

/* Copies the message. */
void fanout_add(struct fanout *fanout, const char *peer, const Message *message);
void fanout_add_all(struct fanout *fanout, struct words peers, const Message *message);

/* `done` is never called from within this. */
void fanout_start(struct fanout *fanout);

void fanout_on_answer(struct core *core, const struct peer *from, const Message *message);
