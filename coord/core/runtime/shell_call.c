#include "runtime/shell_call.h"

#include "runtime/outbox.h"
#include "runtime/state.h"

struct shell_call {
    struct task task;
    UT_hash_handle hh;
    uint64_t ticket;
    void (*done)(void *parent, const struct event *answer);
};

static void unlink_call(void *task)
{
    struct shell_call *call = task;
    HASH_DEL(call->task.core->runtime->shell_calls, call);
}

void shell_call_start(struct task *parent, struct effect effect,
                      void (*done)(void *parent, const struct event *answer))
{
    struct core *core = parent->core;
    struct shell_call *call = task_start(core, parent, sizeof *call);
    call->task.unlink = unlink_call;
    call->ticket = effect.ticket = ++core->runtime->last_ticket;
    call->done = done;
    HASH_ADD(hh, core->runtime->shell_calls, ticket, sizeof call->ticket, call);
    outbox_add_now(core, effect);
}

void shell_call_on_answer(struct core *core, const struct event *event)
{
    struct shell_call *call;
    HASH_FIND(hh, core->runtime->shell_calls, &event->ticket, sizeof event->ticket, call);
    if (!call)
        return;
    task_end(call);
    call->done(call->task.parent, event);
}
