#include "api/privacy.h"

#include "api/state.h"
#include "plan/redaction.h"
#include "runtime/peers.h"

/* A request whose answer has yet to be sent. */
struct watched {
    struct task task;
    UT_hash_handle hh;
    uint64_t ticket;
    const Caller *caller;
    Request__BodyCase asked;
};

void privacy_classify(struct core *core, Caller *caller)
{
    caller->sees_only_own = !caller->is_operator && peers_are_private(core);
}

static struct watched *find(struct core *core, uint64_t ticket)
{
    struct watched *watched;
    HASH_FIND(hh, core->api->watched, &ticket, sizeof ticket, watched);
    return watched;
}

static void unlink_watched(void *task)
{
    struct watched *watched = task;
    HASH_DEL(watched->task.core->api->watched, watched);
}

void privacy_watch(struct core *core, uint64_t ticket, const Request *request)
{
    struct watched *watched = find(core, ticket);
    if (!watched) {
        watched = task_start(core, NULL, sizeof *watched);
        watched->task.unlink = unlink_watched;
        watched->ticket = ticket;
        HASH_ADD(hh, core->api->watched, ticket, sizeof ticket, watched);
    }
    watched->caller = pb_copy(watched->task.arena, request->caller);
    watched->asked = request->body_case;
}

Memberships *privacy_viewer(struct core *core, const Caller *caller)
{
    Memberships *viewer = PB_NEW(core->arena, memberships);
    viewer->user = caller->user;
    PB_SHARE(viewer, caller, groups);
    PB_SHARE(viewer, caller, accounts);
    return viewer;
}

const Reply *privacy_on_answer(struct core *core, uint64_t ticket, const Reply *reply)
{
    struct watched *watched = find(core, ticket);
    if (!watched)
        return reply;
    reply = redaction_of_reply(core->arena, reply, watched->asked,
                               privacy_viewer(core, watched->caller));
    task_end(watched);
    return reply;
}
