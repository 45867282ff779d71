#include "runtime/task.h"

#include "runtime/state.h"

void *task_start(struct core *core, struct task *parent, size_t size)
{
    struct arena *arena = arena_create();
    struct task *task = arena_alloc(arena, size);
    *task = (struct task){.core = core, .arena = arena, .parent = parent};
    list_append(&core->runtime->tasks, &task->link);
    if (parent) {
        task_end_child(parent);
        parent->child = task;
    }
    return task;
}

void task_end_child(struct task *task)
{
    if (task->child)
        task_end(task->child);
}

void task_end(void *pointer)
{
    struct task *task = pointer;
    INVARIANT(link_is_listed(&task->link));
    link_remove(&task->link);
    task_end_child(task);
    timer_cancel(task->core, &task->timer);
    if (task->parent)
        task->parent->child = NULL;
    if (task->unlink)
        task->unlink(task);
    arena_adopt(task->core->arena, task->arena);
}

static void fire(struct core *core, struct timer *timer)
{
    (void)core;
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    task->wake(task);
}

void task_wake_in(struct task *task, int64_t delay_ms, void (*wake)(void *task))
{
    task->wake = wake;
    timer_set(task->core, &task->timer, delay_ms, fire);
}

void task_end_all(struct core *core)
{
    for (struct task *task; (task = LIST_FIRST(struct task, &core->runtime->tasks, link));)
        task_end(task);
}
