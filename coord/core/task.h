/* Work that outlasts a step, and rounds of questions to peers.
 *
 * A task is the first member of a larger struct and lives in its own arena. It has one timer and at
 * most one child. Ending a task ends its child, and its memory stays valid until the step is over,
 * so a child can end and then hand its results to its parent. */
#pragma once

#include "core/state.h"

struct task {
    struct core *core;
    struct arena *arena;
    struct task *parent, *child;
    struct link link;
    struct timer timer;
    void (*wake)(void *task);
    void (*unlink)(void *task); /* lets go of whatever points at it; may be NULL */
};

/* Zeroed. `parent` may be NULL; its earlier child is ended. */
void *task_start(struct core *core, struct task *parent, size_t size);
void task_end(void *pointer);
void task_end_child(struct task *task);
void task_wake_in(struct task *task, int64_t delay_ms, void (*wake)(void *task));

struct question {
    struct peer *peer; /* NULL if the name is unknown here */
    const char *name;
    Message *message;
    const Message *answer; /* NULL if none came */
    uint64_t incarnation;  /* that answered */
};

/* Puts its questions, and repeats them until each peer has answered or is down, or time is up. */
struct round {
    struct task task;
    UT_hash_handle hh;
    uint64_t ticket;
    struct question *questions;
    size_t count;
    Message__BodyCase expected;
    int64_t deadline_ms, patient_until_ms;
    bool keeps_alive; /* also repeat the questions that were answered */
    bool (*enough)(void *parent, const struct round *round); /* may be NULL */
    void (*done)(void *parent, const struct round *round);
};

struct round *round_new(struct task *parent, Message__BodyCase expected, int64_t timeout_ms,
                        void (*done)(void *parent, const struct round *round));

/* Copies the message. */
void round_add(struct round *round, const char *peer, const Message *message);
void round_add_all(struct round *round, struct words peers, const Message *message);

/* `done` is never called from within this. */
void round_start(struct round *round);

void round_on_answer(struct core *core, struct peer *from, const Message *message);

/* A message that cannot be answered yet. */
struct parked {
    struct parked *next;
    struct peer *from;
    uint64_t ticket;
    uint64_t mark; /* for whoever parks it */
    Bytes bytes;
};

/* Keeps one copy of each question, and not without bound: its sender repeats it anyway. */
void park(struct core *core, struct parked **list, struct peer *from, const Message *message,
          uint64_t mark);

bool is_parked(const struct parked *list, const struct peer *from, const Message *message);

/* Takes out those with a mark up to `mark` and hands them over, which may park them again.
 * A NULL handler discards them. */
typedef void handler_fn(struct core *core, struct peer *from, const Message *message);
void unpark(struct core *core, struct parked **list, uint64_t mark, handler_fn *handle);
