#include "api/door.h"

#include "api/create.h"
#include "api/forward.h"
#include "api/lookup.h"
#include "api/memberships.h"
#include "api/privacy.h"
#include "api/queries.h"
#include "api/reports.h"
#include "api/rights.h"
#include "api/state.h"
#include "api/validate.h"
#include "api/weight.h"
#include "base/hash.h"
#include "nodes/cloud.h"
#include "owner/amend.h"
#include "owner/change.h"
#include "owner/history.h"
#include "partition/self_service.h"
#include "plan/record.h"
#include "runtime/barrier.h"
#include "runtime/clock.h"
#include "runtime/intake.h"
#include "runtime/outbox.h"
#include "runtime/reply.h"
#include "runtime/shell_call.h"

/* A create, alter, patch or delete that is going through the checks. */
struct incoming {
    struct task task;
    struct origin origin;
    Request *request;      /* a patch is replaced by the equivalent alter */
    const Patch *patch;    /* NULL unless the request was a patch */
    const Record *current; /* NULL for a create */
    uint32_t attempts;
};

static void on_found(void *task, struct lookup_result result);

/* If `reply` is not NULL, sends it, ends the task and returns true. */
static bool answer(struct incoming *incoming, const Reply *reply)
{
    if (reply) {
        reply_send(incoming->task.core, incoming->origin, reply);
        task_end(incoming);
    }
    return reply != NULL;
}

/* Like `answer`. But a repeated create may be refused just because its first attempt was booked,
 * and must then get that reservation. */
static bool refuse(struct incoming *incoming, const Reply *refusal)
{
    if (!refusal || incoming->current)
        return answer(incoming, refusal);
    create_start(incoming->task.core, incoming->origin, incoming->request, refusal);
    task_end(incoming);
    return true;
}

static void on_forwarded(void *task, const Reply *reply)
{
    struct incoming *incoming = task;
    Request *request = incoming->request;
    if (!incoming->patch || !text_equal(reply->failure->code, RECORD_OUTDATED) ||
        ++incoming->attempts == PATCH_ATTEMPTS_MAX) {
        answer(incoming, reply);
        return;
    }
    path_note(incoming->task.core, PATH_PATCHED_AGAIN);
    /* The owner remembers the token that it refused, so the retry needs a new one. */
    request->caller->token = random_draw(incoming->task.core) | 1;
    lookup_start(&incoming->task, request, on_found);
}

static void carry_out(struct incoming *incoming)
{
    struct core *core = incoming->task.core;
    if (incoming->current && !incoming->request->dry_run) {
        forward_start(&incoming->task, incoming->request, incoming->current, on_forwarded);
        return;
    }
    if (incoming->current)
        change_dry_run(core, incoming->origin, incoming->request, incoming->current);
    else
        create_start(core, incoming->origin, incoming->request, NULL);
    task_end(incoming);
}

static void on_admitted(void *task, const struct event *event)
{
    struct incoming *incoming = task;
    if (event->text)
        refuse(incoming,
               reply_failure(incoming->task.core, FAILURE__STATUS__REFUSED, "not_admitted",
                             "the site's admit hook refuses it: %s", event->text));
    else
        carry_out(incoming);
}

static void ask_admit_hook(struct incoming *incoming)
{
    struct core *core = incoming->task.core;
    const Request *request = incoming->request;
    const Spec *spec = incoming->current ? request->alter->spec : request->create->spec;
    /* For a job in this partition the hook runs later, at the hold, when the job's nodes are
     * known. For a request it runs at the approval. */
    if (!core->config->has_admit_hook || request->caller->only_reads ||
        (!incoming->current && request->create->is_request) ||
        (!incoming->current && spec->kind == KIND__JOB &&
         need_share(spec->need, core->self->name))) {
        carry_out(incoming);
        return;
    }
    AdmitCall *call = PB_NEW(core->arena, admit_call);
    call->caller = request->caller;
    call->dry_run = request->dry_run;
    call->creates = !incoming->current || request->alter->answer;
    call->result->creator =
        incoming->current ? incoming->current->creator : request->create->for_user;
    call->result->id = call->creates ? "" : request->id;
    call->result->spec = (Spec *)spec;
    call->result->slots = !incoming->current ? request->create->slots : request->alter->slots;
    call->result->n_slots = !incoming->current ? request->create->n_slots : request->alter->n_slots;
    shell_call_start(&incoming->task,
                     (struct effect){EFFECT_ADMIT, .bytes = pb_pack(core->arena, call)},
                     on_admitted);
}

static void on_rule_expanded(void *task, const struct event *event)
{
    struct incoming *incoming = task;
    struct core *core = incoming->task.core;
    const Reply *refusal =
        event->text
            ? reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input", "%s", event->text)
            : validate_against_rule(
                  core, validate_starts_on_rule(core, incoming->request, incoming->current),
                  event->expansion);
    if (!refuse(incoming, refusal))
        ask_admit_hook(incoming);
}

/* The create or alter must be well-formed. A patch's occurrences come from the rule, so they need
 * no check. */
static void check_content(struct incoming *incoming)
{
    struct core *core = incoming->task.core;
    const Request *request = incoming->request;
    if (refuse(incoming, rights_check_limits(core, request, incoming->current)))
        return;
    struct starts starts = incoming->patch
                               ? (struct starts){0}
                               : validate_starts_on_rule(core, request, incoming->current);
    if (!starts.count) {
        ask_admit_hook(incoming);
        return;
    }
    Expansion *expansion = PB_NEW(core->arena, expansion);
    expansion->series = pb_copy(
        core->arena, (incoming->current ? request->alter->spec : request->create->spec)->series);
    expansion->series->booked_until = starts.items[0];
    expansion->until = starts.items[starts.count - 1] + 1;
    expansion->limit = SLOTS_MAX;
    shell_call_start(&incoming->task,
                     (struct effect){EFFECT_EXPAND_RULE, request->caller->user,
                                     .bytes = pb_pack(core->arena, expansion)},
                     on_rule_expanded);
}

/* The owner repeats these checks on the newest record. */
static Reply *check_change(struct core *core, const Request *request, const Record *current)
{
    Reply *refusal = rights_check(core, request);
    refusal = refusal ? refusal : rights_check_record(core, request->caller, current);
    if (refusal || request->body_case == REQUEST__BODY_DELETE)
        return refusal;
    refusal = amend_refuse_outdated(core, request->alter, current);
    refusal = refusal ? refusal : validate_alter(core, request, current);
    return refusal ? refusal : rights_check_alter(core, request, current);
}

static void take_alter(struct incoming *incoming)
{
    if (answer(incoming, check_change(incoming->task.core, incoming->request, incoming->current)))
        return;
    if (incoming->request->alter->answer == ANSWER__REJECT)
        carry_out(incoming);
    else
        check_content(incoming);
}

static void set_alter(struct incoming *incoming, Alter *alter)
{
    incoming->request->body_case = REQUEST__BODY_ALTER;
    incoming->request->alter = alter;
    alter->fingerprint = incoming->patch->retry_key[0] ? incoming->patch->fingerprint : 0;
}

static void on_patched(void *task, const struct event *event)
{
    struct incoming *incoming = task;
    if (event->alter) {
        set_alter(incoming, pb_copy(incoming->task.arena, event->alter));
        take_alter(incoming);
        return;
    }
    Reply *refusal = reply_new(incoming->task.core);
    refusal->failure = (Failure *)event->failure;
    answer(incoming, refusal);
}

static void apply_patch(struct incoming *incoming)
{
    struct core *core = incoming->task.core;
    PatchCall *call = PB_NEW(core->arena, patch_call);
    call->patch = (Patch *)incoming->patch;
    call->current = (Record *)incoming->current;
    call->horizon = core->config->horizon;
    call->now = core->clock->now;
    shell_call_start(&incoming->task,
                     (struct effect){EFFECT_PATCH, incoming->request->caller->user,
                                     .bytes = pb_pack(core->arena, call)},
                     on_patched);
}

/* The change has already been made under its retry key. It is still forwarded, so that the owner
 * replies once the schedulers have applied it. No record has revision 0, so it cannot be made
 * twice. */
static void take_repeat(struct incoming *incoming)
{
    Request *request = incoming->request;
    if (incoming->patch)
        set_alter(incoming, PB_NEW(incoming->task.arena, alter));
    request->alter->revision = 0;
    if (!answer(incoming, history_refuse_key(incoming->task.core, incoming->current,
                                             request->caller, request->alter->fingerprint)))
        carry_out(incoming);
}

static void on_found(void *task, struct lookup_result result)
{
    struct incoming *incoming = task;
    Request *request = incoming->request;
    if (answer(incoming, result.failure) ||
        answer(incoming, rights_check_record(incoming->task.core, request->caller, result.record)))
        return;
    incoming->current = pb_copy(incoming->task.arena, result.record);
    request->id = incoming->current->id;
    if (request->body_case == REQUEST__BODY_DELETE)
        carry_out(incoming);
    else if (!request->dry_run &&
             record_has_token(incoming->current, request->caller->history_token))
        take_repeat(incoming);
    else if (incoming->patch)
        apply_patch(incoming);
    else
        take_alter(incoming);
}

/* `token` identifies copies of this request. `history_token` also identifies retries under the same
 * key. */
static void set_tokens(struct core *core, Request *request)
{
    Caller *caller = request->caller;
    const char *key = request->body_case == REQUEST__BODY_ALTER    ? request->alter->retry_key
                      : request->body_case == REQUEST__BODY_PATCH  ? request->patch->retry_key
                      : request->body_case == REQUEST__BODY_DELETE ? request->delete_->retry_key
                                                                   : "";
    caller->peer = pb_text(core->self->name);
    caller->token = random_draw(core) | 1;
    /* A deletion must not pass for the repeat of a change that had the same key. */
    uint64_t seed = request->body_case == REQUEST__BODY_DELETE;
    caller->history_token =
        key[0] ? hash_text(hash_text(seed, caller->user), key) | 1 : caller->token;
}

static void start_checks(struct core *core, struct origin origin, const Request *given)
{
    struct incoming *incoming = task_start(core, NULL, sizeof *incoming);
    Request *request = incoming->request = pb_copy(incoming->task.arena, given);
    incoming->origin = origin;
    incoming->patch = request->body_case == REQUEST__BODY_PATCH ? request->patch : NULL;
    set_tokens(core, request);
    if (request->body_case == REQUEST__BODY_CREATE)
        check_content(incoming);
    else
        lookup_start(&incoming->task, request, on_found);
}

/* Clients work out "now", and which reservations are over, by their own clock. */
static bool depends_on_client_clock(const Request *request)
{
    Request__BodyCase body = request->body_case;
    return body != REQUEST__BODY_STATUS && body != REQUEST__BODY_RELOAD &&
           body != REQUEST__BODY_POWER && body != REQUEST__BODY_CLOUD &&
           body != REQUEST__BODY_NODES;
}

/* NULL if this peer can serve the request. */
static Reply *check_peer(struct core *core, const Request *request)
{
    bool needs_store =
        request->body_case != REQUEST__BODY_STATUS && request->body_case != REQUEST__BODY_RELOAD;
    Reply *refusal = NULL;
    if (needs_store && barrier_error(core)[0])
        refusal = reply_failure(
            core, FAILURE__STATUS__UNKNOWN, "store_failed",
            "%s cannot write its store (%s), so it did nothing. Fix that, or use another peer",
            core->self->name, barrier_error(core));
    else if (depends_on_client_clock(request) && clock_has_misled(core, request->now))
        refusal =
            reply_failure(core, FAILURE__STATUS__UNKNOWN, CLOCK_WRONG,
                          "%s did nothing, since %s. Set that clock right, or use another server",
                          core->self->name, clock_trouble(core));
    if (refusal)
        refusal->failure->is_of_peer = true;
    return refusal;
}

static Reply *check_request(struct core *core, const Request *request)
{
    Reply *refusal = rights_check(core, request);
    refusal = refusal ? refusal : check_peer(core, request);
    return refusal ? refusal : validate_request(core, request);
}

static void issue_token(struct core *core, uint64_t ticket, const Request *request)
{
    TokenRequest token = *request->token;
    token.user = token.user[0] ? token.user : request->caller->user;
    outbox_add_now(core, (struct effect){EFFECT_TOKEN, .ticket = ticket,
                                         .bytes = pb_pack(core->arena, &token)});
}

static void start(struct core *core, uint64_t ticket, const Request *request, bool waited_too_long)
{
    struct origin origin = {.ticket = ticket};
    if (waited_too_long) {
        reply_send(core, origin,
                   reply_failure(core, FAILURE__STATUS__REFUSED, "too_many",
                                 "%s is busy with large requests, and did nothing; try again later",
                                 core->self->name));
        return;
    }
    /* The shell answers these two itself. */
    if (request->caller->sees_only_own && request->body_case != REQUEST__BODY_TOKEN &&
        request->body_case != REQUEST__BODY_RELOAD)
        privacy_watch(core, ticket, request);
    switch (request->body_case) {
    case REQUEST__BODY_CREATE:
    case REQUEST__BODY_ALTER:
    case REQUEST__BODY_PATCH:
    case REQUEST__BODY_DELETE:
        start_checks(core, origin, request);
        break;
    case REQUEST__BODY_POWER:
        reply_send(core, origin, cloud_on_power(core, request));
        break;
    case REQUEST__BODY_TOKEN:
        issue_token(core, ticket, request);
        break;
    case REQUEST__BODY_RELOAD:
        outbox_add_now(core, (struct effect){EFFECT_RELOAD, .ticket = ticket});
        break;
    default:
        queries_start(core, origin, request);
    }
}

void door_on_request(struct core *core, uint64_t ticket, const Request *given)
{
    Request request = *given;
    Caller caller = *given->caller;
    request.caller = &caller;
    caller.budget = self_service_budget(core);
    privacy_classify(core, &caller);
    if (request.body_case == REQUEST__BODY_NEW_CREATE)
        request.body_case = REQUEST__BODY_CREATE;
    const Reply *refusal = check_request(core, &request);
    if (refusal)
        reply_send(core, (struct origin){.ticket = ticket},
                   rights_offer_request(core, &request, refusal));
    else
        intake_admit(core, ticket, &request, weight_of_request(core, &request),
                     rights_is_change(&request), start);
}

void door_on_forward(struct core *core, const struct peer *from, const Message *message)
{
    const Request *request = message->forward->request;
    const Caller *caller = request->caller;
    if (!caller->token || !caller->history_token || request->dry_run ||
        !text_equal(caller->peer, from->name) ||
        (request->body_case != REQUEST__BODY_ALTER && request->body_case != REQUEST__BODY_DELETE))
        return;
    change_on_forward(core, from, message, check_change);
}

void door_on_local(struct core *core, const struct peer *from, const Message *message)
{
    const Request *request = message->local;
    const Reply *refusal =
        request->body_case == REQUEST__BODY_LIST ? validate_request(core, request) : NULL;
    if (refusal)
        reply_send(core, (struct origin){from, message->ticket}, refusal);
    else if (request->body_case == REQUEST__BODY_MEMBERSHIPS)
        memberships_on_local(core, from, message);
    else
        reports_on_local(core, from, message);
}
