/* Work that outlasts a step.
 *
 * A task is the first member of a larger struct and lives in its own arena. It has one timer and at
 * most one child. Ending a task ends its child, and its memory stays valid until the step is over,
 * so a child can end and then hand its results to its parent. */
#pragma once

#include "runtime/context.h"

struct task {
    struct core *core;
    struct arena *arena;
    struct task *parent, *child;
    struct link link;
    struct timer timer;
    void (*wake)(void *task);
    void (*unlink)(void *task); /* clears the pointers to it when it ends; may be NULL */
};

/* Returns `size` zeroed bytes that begin with a task. `parent` may be NULL. An earlier child of the
 * parent is ended. */
void *task_start(struct core *core, struct task *parent, size_t size);
void task_end(void *pointer);
void task_end_child(struct task *task);
void task_end_all(struct core *core);
void task_wake_in(struct task *task, int64_t delay_ms, void (*wake)(void *task));
