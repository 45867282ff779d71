#include "api/door.h"

#include "api/create.h"
#include "api/forward.h"
#include "api/lookup.h"
#include "api/queries.h"
#include "api/reports.h"
#include "api/rights.h"
#include "api/state.h"
#include "api/validate.h"
#include "base/hash.h"
#include "nodes/cloud.h"
#include "owner/amend.h"
#include "owner/change.h"
#include "owner/history.h"
#include "paxos/register.h"
#include "plan/record.h"
#include "runtime/barrier.h"
#include "runtime/outbox.h"
#include "runtime/reply.h"
#include "runtime/shell_call.h"

/* How often a patch is applied anew while others keep changing the record. */
#define PATCH_ATTEMPTS_MAX 20

/* A create, alter, patch or delete on its way through. */
struct passage {
    struct task task;
    struct origin origin;
    Request *request;      /* a patch becomes the alter that it amounts to */
    const Patch *patch;    /* NULL unless it came as one */
    const Record *current; /* NULL for a create */
    uint32_t attempts;
};

static void on_found(void *task, struct lookup_result result);

/* Returns whether there is a reply, which then ends the passage. */
static bool answer(struct passage *passage, const Reply *reply)
{
    if (reply) {
        reply_send(passage->task.core, passage->origin, reply);
        task_end(passage);
    }
    return reply != NULL;
}

static void on_forwarded(void *task, const Reply *reply)
{
    struct passage *passage = task;
    Request *request = passage->request;
    if (!passage->patch || !text_equal(reply->failure->code, AMEND_OUTDATED) ||
        ++passage->attempts == PATCH_ATTEMPTS_MAX) {
        answer(passage, reply);
        return;
    }
    path_note(passage->task.core, PATH_PATCHED_AGAIN);
    /* The owner remembers the token that it has refused. */
    request->caller->token = random_draw(passage->task.core) | 1;
    lookup_start(&passage->task, request->id, request->caller, on_found);
}

static void let_in(struct passage *passage)
{
    struct core *core = passage->task.core;
    if (passage->current && !passage->request->dry_run) {
        forward_start(&passage->task, passage->request, passage->current, on_forwarded);
        return;
    }
    if (passage->current)
        change_dry_run(core, passage->origin, passage->request, passage->current);
    else
        create_start(core, passage->origin, passage->request);
    task_end(passage);
}

static void on_admitted(void *task, const struct event *event)
{
    struct passage *passage = task;
    if (event->text)
        answer(passage, reply_failure(passage->task.core, FAILURE__STATUS__REFUSED, "not_admitted",
                                      "the site's admit hook refuses it: %s", event->text));
    else
        let_in(passage);
}

static void ask_admit_hook(struct passage *passage)
{
    struct core *core = passage->task.core;
    const Request *request = passage->request;
    const Spec *spec = passage->current ? request->alter->spec : request->create->spec;
    /* The nodes of a job here are known only when the partition holds them, and it asks then. */
    if (!core->config->has_admit_hook || (!passage->current && spec->kind == KIND__JOB &&
                                          need_share(spec->need, core->self->name))) {
        let_in(passage);
        return;
    }
    AdmitCall *call = PB_NEW(core->arena, admit_call);
    call->caller = request->caller;
    call->dry_run = request->dry_run;
    call->creates = !passage->current;
    call->result->id = call->creates ? "" : request->id;
    call->result->spec = (Spec *)spec;
    call->result->slots = call->creates ? request->create->slots : request->alter->slots;
    call->result->n_slots = call->creates ? request->create->n_slots : request->alter->n_slots;
    shell_call_start(&passage->task,
                     (struct effect){EFFECT_ADMIT, .bytes = pb_pack(core->arena, call)},
                     on_admitted);
}

static void on_rule_expanded(void *task, const struct event *event)
{
    struct passage *passage = task;
    struct core *core = passage->task.core;
    const Reply *refusal =
        event->text
            ? reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input", "%s", event->text)
            : validate_against_rule(
                  core, validate_starts_on_rule(core, passage->request, passage->current),
                  event->expansion);
    if (!answer(passage, refusal))
        ask_admit_hook(passage);
}

/* For a create or an alter that is well formed. A patch's occurrences come from the rule. */
static void check_content(struct passage *passage)
{
    struct core *core = passage->task.core;
    const Request *request = passage->request;
    if (answer(passage, rights_check_limits(core, request, passage->current)))
        return;
    struct starts starts = passage->patch
                               ? (struct starts){0}
                               : validate_starts_on_rule(core, request, passage->current);
    if (!starts.count) {
        ask_admit_hook(passage);
        return;
    }
    Expansion *expansion = PB_NEW(core->arena, expansion);
    expansion->series = pb_copy(
        core->arena, (passage->current ? request->alter->spec : request->create->spec)->series);
    expansion->series->booked_until = starts.items[0];
    expansion->until = starts.items[starts.count - 1] + 1;
    expansion->limit = SLOTS_MAX;
    shell_call_start(&passage->task,
                     (struct effect){EFFECT_EXPAND_RULE, .bytes = pb_pack(core->arena, expansion)},
                     on_rule_expanded);
}

/* The owner does this again, on the record that it then has. */
static Reply *check_alter(struct core *core, const Request *request, const Record *current)
{
    Reply *refusal = validate_alter(core, request, current);
    return refusal ? refusal : rights_check_alter(core, request, current);
}

static void take_alter(struct passage *passage)
{
    struct core *core = passage->task.core;
    if (!answer(passage, amend_refuse_outdated(core, passage->request->alter, passage->current)) &&
        !answer(passage, check_alter(core, passage->request, passage->current)))
        check_content(passage);
}

static void set_alter(struct passage *passage, Alter *alter)
{
    passage->request->body_case = REQUEST__BODY_ALTER;
    passage->request->alter = alter;
    alter->fingerprint = passage->patch->retry_key[0] ? passage->patch->fingerprint : 0;
}

static void on_patched(void *task, const struct event *event)
{
    struct passage *passage = task;
    if (event->alter) {
        set_alter(passage, pb_copy(passage->task.arena, event->alter));
        take_alter(passage);
        return;
    }
    Reply *refusal = reply_new(passage->task.core);
    refusal->failure = (Failure *)event->failure;
    answer(passage, refusal);
}

static void apply_patch(struct passage *passage)
{
    struct core *core = passage->task.core;
    if (answer(passage, amend_refuse_outdated(core, NULL, passage->current)))
        return;
    PatchCall *call = PB_NEW(core->arena, patch_call);
    call->patch = (Patch *)passage->patch;
    call->current = (Record *)passage->current;
    shell_call_start(&passage->task,
                     (struct effect){EFFECT_PATCH, .bytes = pb_pack(core->arena, call)},
                     on_patched);
}

/* It has been carried out under its retry key. The owner sees that too, and answers once the
 * schedulers have followed. No record has revision 0, so nothing can come of it a second time. */
static void take_repeat(struct passage *passage)
{
    Request *request = passage->request;
    if (passage->patch)
        set_alter(passage, PB_NEW(passage->task.arena, alter));
    request->alter->revision = 0;
    if (!answer(passage, history_refuse_key(passage->task.core, passage->current, request->caller,
                                            request->alter->fingerprint)))
        let_in(passage);
}

static void on_found(void *task, struct lookup_result result)
{
    struct passage *passage = task;
    Request *request = passage->request;
    if (answer(passage, result.failure) ||
        answer(passage, rights_check_record(passage->task.core, request->caller, result.record)))
        return;
    passage->current = pb_copy(passage->task.arena, result.record);
    request->id = passage->current->id;
    if (request->body_case == REQUEST__BODY_DELETE)
        let_in(passage);
    else if (!request->dry_run &&
             record_has_token(passage->current, request->caller->history_token))
        take_repeat(passage);
    else if (passage->patch)
        apply_patch(passage);
    else
        take_alter(passage);
}

/* The tokens tell a copy of this request, and a repeat under the same key, from a new one. */
static void sign(struct core *core, Request *request)
{
    Caller *caller = request->caller;
    const char *key = request->body_case == REQUEST__BODY_ALTER   ? request->alter->retry_key
                      : request->body_case == REQUEST__BODY_PATCH ? request->patch->retry_key
                                                                  : "";
    caller->peer = pb_text(core->self->name);
    caller->token = random_draw(core) | 1;
    caller->history_token = key[0] ? hash_text(hash_text(0, caller->user), key) | 1 : caller->token;
}

static void start_passage(struct core *core, struct origin origin, const Request *given)
{
    struct passage *passage = task_start(core, NULL, sizeof *passage);
    Request *request = passage->request = pb_copy(passage->task.arena, given);
    passage->origin = origin;
    passage->patch = request->body_case == REQUEST__BODY_PATCH ? request->patch : NULL;
    sign(core, request);
    if (request->body_case == REQUEST__BODY_CREATE)
        check_content(passage);
    else
        lookup_start(&passage->task, request->id, request->caller, on_found);
}

static Reply *check_request(struct core *core, const Request *request)
{
    Reply *refusal = rights_check(core, request);
    bool needs_store =
        request->body_case != REQUEST__BODY_STATUS && request->body_case != REQUEST__BODY_RELOAD;
    if (!refusal && needs_store && barrier_error(core)[0])
        return reply_failure(
            core, FAILURE__STATUS__UNKNOWN, "store_failed",
            "%s cannot write its store (%s), so it did nothing. Mend that, or use another peer",
            core->self->name, barrier_error(core));
    return refusal ? refusal : validate_request(core, request);
}

void door_on_request(struct core *core, uint64_t ticket, const Request *request)
{
    struct origin origin = {.ticket = ticket};
    const Reply *refusal = check_request(core, request);
    if (refusal) {
        reply_send(core, origin, refusal);
        return;
    }
    switch (request->body_case) {
    case REQUEST__BODY_CREATE:
    case REQUEST__BODY_ALTER:
    case REQUEST__BODY_PATCH:
    case REQUEST__BODY_DELETE:
        start_passage(core, origin, request);
        break;
    case REQUEST__BODY_POWER:
        reply_send(core, origin, cloud_on_power(core, request));
        break;
    case REQUEST__BODY_RELOAD:
        outbox_add_now(core, (struct effect){EFFECT_RELOAD, .ticket = ticket});
        break;
    default:
        queries_start(core, origin, request);
    }
}

void door_on_forward(struct core *core, const struct peer *from, const Message *message)
{
    const Request *request = message->forward->request;
    const Caller *caller = request->caller;
    if (!caller->token || !caller->history_token || request->dry_run ||
        !text_equal(caller->peer, from->name) ||
        (request->body_case != REQUEST__BODY_ALTER && request->body_case != REQUEST__BODY_DELETE))
        return;
    /* Who booked it never changes, so every copy of the request gets the same answer. */
    const struct entry *entry = entry_find(core, message->id);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    const Reply *refusal = record ? rights_check_record(core, caller, record) : NULL;
    if (refusal)
        reply_send(core, (struct origin){from, message->ticket}, refusal);
    else
        change_on_forward(core, from, message, check_alter);
}

void door_on_local(struct core *core, const struct peer *from, const Message *message)
{
    const Request *request = message->local;
    const Reply *refusal =
        request->body_case == REQUEST__BODY_LIST ? validate_request(core, request) : NULL;
    if (refusal)
        reply_send(core, (struct origin){from, message->ticket}, refusal);
    else
        reports_on_local(core, from, message);
}
