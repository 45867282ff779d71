#include "api/queries.h"

#include "api/lookup.h"
#include "api/memberships.h"
#include "api/privacy.h"
#include "owner/gather.h"
#include "plan/membership.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/fanout.h"

#define STATUS_MS 2000

struct query {
    struct task task;
    struct origin origin;
    Request *request;
    Record *record; /* the reservation that it is about, or NULL */
    bool confirmed;
};

static void finish(struct query *query, const Reply *reply)
{
    reply_send(query->task.core, query->origin, reply);
    task_end(query);
}

static void add_status(struct core *core, Reply *reply, const struct question *question)
{
    const Reply *theirs = question->answer ? question->answer->reply : NULL;
    PeerStatus *status =
        theirs && theirs->n_peers ? theirs->peers[0] : PB_NEW(core->arena, peer_status);
    status->name = pb_text(question->name);
    status->up = theirs != NULL;
    status->protocol = question->peer->protocol;
    status->retired = question->peer->retired;
    PB_ADD(core->arena, reply, peers, status);
}

static void merge(struct core *core, Reply *reply, const struct question *question,
                  const Caller *caller)
{
    const Reply *theirs = question->answer->reply;
    if (theirs->failure->status)
        reply->failure = theirs->failure;
    for (size_t i = 0; i < theirs->n_records; i++)
        PB_ADD(core->arena, reply, records, theirs->records[i]);
    PB_EACH (char, id, theirs, undecided)
        PB_ADD(core->arena, reply, undecided, id);
    /* A peer speaks only for itself. */
    if (theirs->n_cursors) {
        theirs->cursors[0]->peer = pb_text(question->name);
        PB_ADD(core->arena, reply, cursors, theirs->cursors[0]);
    }
    if (theirs->n_marks) {
        theirs->marks[0]->peer = pb_text(question->name);
        PB_ADD(core->arena, reply, marks, theirs->marks[0]);
    }
    if (theirs->n_tallies)
        PB_ADD(core->arena, reply, tallies, theirs->tallies[0]);
    if (theirs->n_partitions) {
        theirs->partitions[0]->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, partitions, theirs->partitions[0]);
    }
    PB_EACH (PoolReport, pool, theirs, pools) {
        pool->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, pools, pool);
    }
    /* A peer of an earlier release reports everyone's usage to anyone. */
    if (caller->sees_only_own && theirs->n_usage &&
        question->peer->protocol < PROTOCOL_WITH_QUEUES) {
        PB_ADD(core->arena, reply, silent, pb_text(question->name));
        return;
    }
    PB_EACH (UsageRow, row, theirs, usage) {
        row->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, usage, row);
    }
    if (theirs->n_job_reports)
        PB_ADD(core->arena, reply, job_reports, gather_job_report_of(question));
}

static void on_gathered(void *task, const struct fanout *fanout)
{
    struct query *query = task;
    struct core *core = query->task.core;
    Reply *reply = query->record ? reply_record(core, query->record) : reply_new(core);
    reply->unconfirmed = query->record && !query->confirmed;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        if (query->request->body_case == REQUEST__BODY_STATUS)
            add_status(core, reply, question);
        else if (question->answer)
            merge(core, reply, question, query->request->caller);
        else
            PB_ADD(core->arena, reply, silent, pb_text(question->name));
    }
    if (query->request->body_case == REQUEST__BODY_LIST) {
        reply->caller->user = query->request->caller->user;
        reply->caller->is_operator = query->request->caller->is_operator;
    }
    finish(query, reply);
}

static struct words every_peer(struct core *core)
{
    struct words names = {0};
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        words_add(core->arena, &names, peer->name);
    return names;
}

/* All of them, if none is named. */
static struct words active_among(struct core *core, struct words named)
{
    struct words active = peers_active(core), kept = {0};
    for (size_t i = 0; i < active.count; i++)
        if (!named.count || words_have(named.items, named.count, active.items[i]))
            words_add(core->arena, &kept, active.items[i]);
    return kept;
}

/* A record that is over does not say where all its jobs ran, since it may have been moved. */
static struct words partitions_with_jobs(struct core *core, const Record *record)
{
    bool is_over = record->phase == PHASE__FINISHED || record->phase == PHASE__DELETED;
    return is_over && record->spec->kind != KIND__MAINTENANCE
               ? peers_active(core)
               : record_partitions(core->arena, record);
}

static void on_found(void *task, struct lookup_result result)
{
    struct query *query = task;
    if (!result.record) {
        finish(query, result.failure);
        return;
    }
    query->record = pb_copy(query->task.arena, result.record);
    query->confirmed = result.is_newest;
    struct core *core = query->task.core;
    const Caller *caller = query->request->caller;
    if (query->request->body_case == REQUEST__BODY_SHOW)
        on_gathered(query, &(struct fanout){0});
    else if (caller->sees_only_own &&
             !membership_concerns(privacy_viewer(core, caller), query->record))
        finish(query,
               reply_failure(
                   core, FAILURE__STATUS__REFUSED, "not_allowed",
                   "%s is for others, and this site is private; ask to be added to its users",
                   query->record->id));
    else
        gather_local(&query->task, partitions_with_jobs(query->task.core, query->record),
                     query->record->id, query->request, JOB_QUERY_MS, on_gathered);
}

static void gather(struct query *query)
{
    struct core *core = query->task.core;
    const Request *request = query->request;
    if (request->body_case == REQUEST__BODY_SHOW || request->body_case == REQUEST__BODY_JOB_QUERY)
        lookup_start(&query->task, request, on_found);
    else if (request->body_case == REQUEST__BODY_LIST)
        gather_list(&query->task, request->list, on_gathered);
    else if (request->body_case == REQUEST__BODY_STATUS)
        gather_local(&query->task, every_peer(core), "", request, STATUS_MS, on_gathered);
    else
        gather_local(&query->task, active_among(core, PB_WORDS(request->occupancy, partitions)), "",
                     request, 2 * STATUS_MS, on_gathered);
}

static void on_memberships(void *task, struct words accounts, struct words silent)
{
    struct query *query = task;
    Reply *reply = reply_new(query->task.core);
    PB_SET_WORDS(reply->memberships, accounts, accounts);
    PB_SET_WORDS(reply, silent, silent);
    finish(query, reply);
}

static void on_own_accounts(void *task, struct words accounts, struct words silent)
{
    (void)silent;
    struct query *query = task;
    struct words kept = {0};
    words_add_copies(query->task.arena, &kept, accounts);
    PB_SET_WORDS(query->request->caller, accounts, kept);
    privacy_watch(query->task.core, query->origin.ticket, query->request);
    gather(query);
}

/* A reservation for an account is not hidden from its members. */
static bool needs_own_accounts(const Request *request)
{
    Request__BodyCase body = request->body_case;
    struct error error;
    return request->caller->sees_only_own && spec_check_user(request->caller->user, &error) &&
           (body == REQUEST__BODY_SHOW || body == REQUEST__BODY_JOB_QUERY ||
            body == REQUEST__BODY_LIST || body == REQUEST__BODY_FOREIGN);
}

void queries_start(struct core *core, struct origin origin, const Request *request)
{
    struct query *query = task_start(core, NULL, sizeof *query);
    query->origin = origin;
    request = query->request = pb_copy(query->task.arena, request);
    query->request->only_looks = true;
    if (request->body_case == REQUEST__BODY_MEMBERSHIPS)
        memberships_start(&query->task, request->memberships->user, on_memberships);
    else if (needs_own_accounts(request))
        memberships_start(&query->task, request->caller->user, on_own_accounts);
    else
        gather(query);
}
