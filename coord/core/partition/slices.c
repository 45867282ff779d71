#include "partition/slices.h"

#include "partition/state.h"
#include "runtime/task.h"

#define WANTS_PER_SLICE 64

struct sliced_task {
    struct task task;
    struct link link;
    struct slices slices;
    slice_fn *run;
};

static void unlink_task(void *task)
{
    link_remove(&((struct sliced_task *)task)->link);
}

static void run_next(void *task)
{
    struct sliced_task *sliced = task;
    struct core *core = sliced->task.core;
    link_remove(&sliced->link);
    if (sliced->run(core, &sliced->slices)) {
        task_end(sliced);
        return;
    }
    list_append(&core->partition->sliced, &sliced->link);
    task_wake_in(&sliced->task, 0, run_next);
    step_spend(core);
}

void slices_start(struct core *core, struct slices slices, slice_fn *run)
{
    slices.arena = core->arena;
    if (run(core, &slices))
        return;
    struct sliced_task *sliced = task_start(core, NULL, sizeof *sliced);
    struct arena *arena = slices.arena = sliced->task.arena;
    slices.question = pb_copy(arena, slices.question);
    slices.admission = slices.admission ? pb_copy(arena, slices.admission) : NULL;
    slices.answer = pb_copy(arena, slices.answer);
    sliced->task.unlink = unlink_task;
    sliced->slices = slices;
    sliced->run = run;
    list_append(&core->partition->sliced, &sliced->link);
    task_wake_in(&sliced->task, 0, run_next);
    path_note(core, PATH_SLICED);
    step_spend(core);
}

bool slices_has_room(const struct core *core, size_t first, size_t next, size_t count)
{
    return next < count &&
           (next == first || (next - first < WANTS_PER_SLICE && !step_is_spent(core)));
}

void *slices_keep(const struct core *core, const struct slices *slices, void *message)
{
    return slices->arena == core->arena ? message : pb_copy(slices->arena, message);
}

bool slices_are_running(struct core *core, const struct peer *from, const Message *question)
{
    LIST_EACH (struct sliced_task, sliced, &core->partition->sliced, link)
        if (sliced->slices.from == from && sliced->slices.question->ticket == question->ticket)
            return true;
    return false;
}
