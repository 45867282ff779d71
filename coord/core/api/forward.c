#include "api/forward.h"

#include "api/lookup.h"
#include "owner/amend.h"
#include "owner/change.h"
#include "paxos/jury.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

#define FORWARD_MS 75000
#define FIND_OWNER_MS 8000
#define FIND_OWNER_AGAIN_MS 50

struct forward {
    struct task task;
    Request *request;
    const Record *record;
    int64_t started_at;
    bool may_be_written; /* an owner got the change and gave no answer */
    void (*done)(void *parent, const Reply *reply);
};

static void read_record(void *task);

static void finish(struct forward *forward, const Reply *reply)
{
    task_end(forward);
    forward->done(forward->task.parent, reply);
}

static Reply *unknown_outcome(struct forward *forward)
{
    const char *id = forward->request->id;
    return reply_failure(forward->task.core, FAILURE__STATUS__UNKNOWN,
                         forward->may_be_written ? "outcome_unknown" : "no_quorum",
                         "%s; %s. See 'resv status', and 'resv show %s'",
                         forward->may_be_written ? "the owner stopped answering"
                                                 : "too few of the peers that keep it answer",
                         forward->may_be_written ? "the change may or may not have been made"
                                                 : "nothing was changed",
                         id);
}

static void find_owner_again(struct forward *forward)
{
    if (forward->task.core->clock->now_ms - forward->started_at < FIND_OWNER_MS)
        task_wake_in(&forward->task, FIND_OWNER_AGAIN_MS, read_record);
    else
        finish(forward, unknown_outcome(forward));
}

static void on_forwarded(void *task, const struct fanout *fanout)
{
    struct forward *forward = task;
    const struct question *question = fanout->questions;
    const Reply *reply = question->answer ? question->answer->reply : NULL;
    const char *code = reply ? reply->failure->code : "";
    if (!reply || text_equal(code, CHANGE_RESTARTED) || text_equal(code, CHANGE_NOT_HERE)) {
        if (!forward->may_be_written)
            forward->started_at = forward->task.core->clock->now_ms;
        forward->may_be_written |= question->message->forward->run != 0;
        find_owner_again(forward);
    } else if (forward->may_be_written && reply->failure->status) {
        /* This owner refused, but the previous owner's write may still be chosen. */
        finish(forward,
               reply_failure(forward->task.core, FAILURE__STATUS__UNKNOWN, "outcome_unknown",
                             "the owner changed during the request, so check with 'resv "
                             "show %s'. The new owner said: %s",
                             forward->request->id, reply->failure->message));
    } else {
        finish(forward, reply);
    }
}

/* If the owner is down, the first juror that is up takes over on getting the change. */
static const struct peer *acting_owner(struct core *core, const Record *record)
{
    struct juries juries = JURIES_OF(record);
    const struct peer *owner = juries_live_owner(core, record);
    struct words members = juries_members(core, juries);
    if (!juries_are_reachable(core, juries))
        return NULL;
    for (size_t i = 0; !owner && i < members.count; i++) {
        const struct peer *peer = peers_find(core, members.items[i]);
        owner = peer_is_up(peer) && juries_have_seat(juries, peer) ? peer : NULL;
    }
    return owner;
}

static void send_to_owner(void *task)
{
    struct forward *forward = task;
    struct core *core = forward->task.core;
    const Request *request = forward->request;
    const struct peer *owner = acting_owner(core, forward->record);
    if (!owner) {
        find_owner_again(forward);
    } else if (request->body_case == REQUEST__BODY_ALTER && request->alter->refuses_harm &&
               owner->protocol < PROTOCOL_WITH_QUEUES) {
        finish(
            forward,
            reply_failure(core, FAILURE__STATUS__REFUSED, "too_old",
                          "the resvd of %s, which owns %s, is too old to say what a change does to "
                          "jobs; upgrade it, or check with --dry-run and leave out --jobs refuse",
                          owner->name, request->id));
    } else if (request->body_case == REQUEST__BODY_ALTER &&
               amend_new_extensions(request->alter, forward->record) &&
               owner->protocol < PROTOCOL_WITH_QUEUES) {
        finish(forward,
               reply_failure(core, FAILURE__STATUS__REFUSED, "too_old",
                             "the resvd of %s, which owns %s, is too old for %s; upgrade it",
                             owner->name, request->id,
                             amend_new_extensions(request->alter, forward->record)));
    } else {
        Message *message = message_new(core, request->id, MESSAGE__BODY_FORWARD);
        message->forward = PB_NEW(core->arena, forward);
        message->forward->request = forward->request;
        message->forward->run = owner->run;
        struct fanout *fanout =
            fanout_new(&forward->task, MESSAGE__BODY_REPLY, FORWARD_MS, on_forwarded);
        fanout_add(fanout, owner->name, message);
        fanout_start(fanout);
    }
}

static void on_read(void *task, struct lookup_result result)
{
    struct forward *forward = task;
    if (!result.record) {
        finish(forward, forward->may_be_written ? unknown_outcome(forward) : result.failure);
        return;
    }
    forward->record = pb_copy(forward->task.arena, result.record);
    send_to_owner(forward);
}

static void read_record(void *task)
{
    struct forward *forward = task;
    lookup_start(&forward->task, forward->request, on_read);
}

void forward_start(struct task *parent, const Request *request, const Record *record,
                   void (*done)(void *parent, const Reply *reply))
{
    struct forward *forward = task_start(parent->core, parent, sizeof *forward);
    forward->request = pb_copy(forward->task.arena, request);
    forward->record = pb_copy(forward->task.arena, record);
    forward->started_at = parent->core->clock->now_ms;
    forward->done = done;
    task_wake_in(&forward->task, 0, send_to_owner);
}
