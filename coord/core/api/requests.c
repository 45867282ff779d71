#include "api/requests.h"

#include "api/access.h"
#include "api/create.h"
#include "base/hash.h"
#include "nodes/cloud.h"
#include "owner/change.h"
#include "owner/gather.h"
#include "paxos/jury.h"
#include "paxos/read.h"
#include "plan/record.h"
#include "runtime/barrier.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

#define STATUS_MS 2000
#define FORWARD_MS 75000
#define FIND_OWNER_MS 8000
#define FIND_OWNER_AGAIN_MS 50
#define IDS_SHOWN_MAX 10

struct client {
    struct task task;
    struct origin origin;
    Request *request;
    Record *record;
    int64_t started_at;
    bool confirmed;
    bool in_doubt; /* an owner got the change and gave no answer */
};

static void look_up(void *task);

static void finish(struct client *client, const Reply *reply)
{
    reply_send(client->task.core, client->origin, reply);
    task_end(client);
}

static void add_status(struct core *core, Reply *reply, const struct question *question)
{
    const Reply *said = question->answer ? question->answer->reply : NULL;
    PeerStatus *status = said && said->n_peers ? said->peers[0] : PB_NEW(core->arena, peer_status);
    status->name = pb_text(question->name);
    status->up = said != NULL;
    status->protocol = question->peer->protocol;
    status->retired = question->peer->retired;
    PB_ADD(core->arena, reply, peers, status);
}

static void merge(struct core *core, Reply *reply, const struct question *question)
{
    const Reply *said = question->answer->reply;
    for (size_t i = 0; i < said->n_records; i++)
        PB_ADD(core->arena, reply, records, said->records[i]);
    PB_EACH (char, id, said, undecided)
        PB_ADD(core->arena, reply, undecided, id);
    /* A peer speaks only for itself. */
    if (said->n_cursors) {
        said->cursors[0]->peer = pb_text(question->name);
        PB_ADD(core->arena, reply, cursors, said->cursors[0]);
    }
    if (said->n_partitions) {
        said->partitions[0]->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, partitions, said->partitions[0]);
    }
    PB_EACH (PoolReport, pool, said, pools) {
        pool->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, pools, pool);
    }
    PB_EACH (UsageRow, row, said, usage) {
        row->partition = pb_text(question->name);
        PB_ADD(core->arena, reply, usage, row);
    }
    if (said->n_job_reports)
        PB_ADD(core->arena, reply, job_reports, gather_job_report_of(question));
}

static void on_gathered(void *task, const struct fanout *fanout)
{
    struct client *client = task;
    struct core *core = client->task.core;
    Reply *reply = client->record ? reply_record(core, client->record) : reply_new(core);
    reply->unconfirmed = client->record && !client->confirmed;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        if (client->request->body_case == REQUEST__BODY_STATUS)
            add_status(core, reply, question);
        else if (question->answer)
            merge(core, reply, question);
        else
            PB_ADD(core->arena, reply, silent, pb_text(question->name));
    }
    finish(client, reply);
}

static Reply *unknown_outcome(struct client *client)
{
    const char *id = client->request->id;
    return reply_failure(
        client->task.core, FAILURE__STATUS__UNKNOWN,
        client->in_doubt ? "outcome_unknown" : "no_quorum",
        "%s; %s. See 'resv status', and 'resv show %s'",
        client->in_doubt ? "the owner stopped answering" : "too few of its jurors answer",
        client->in_doubt ? "the change may or may not have been made" : "nothing was changed", id);
}

static void look_again(struct client *client)
{
    if (client->task.core->clock->now_ms - client->started_at < FIND_OWNER_MS)
        task_wake_in(&client->task, FIND_OWNER_AGAIN_MS, look_up);
    else
        finish(client, unknown_outcome(client));
}

static void on_forwarded(void *task, const struct fanout *fanout)
{
    struct client *client = task;
    const struct question *question = fanout->questions;
    const Reply *reply = question->answer ? question->answer->reply : NULL;
    const char *code = reply ? reply->failure->code : "";
    if (!reply || text_equal(code, CHANGE_RESTARTED) || text_equal(code, CHANGE_NOT_HERE)) {
        if (!client->in_doubt)
            client->started_at = client->task.core->clock->now_ms;
        client->in_doubt |= question->message->forward->run != 0;
        look_again(client);
    } else if (client->in_doubt && reply->failure->status) {
        /* This owner said no, but the one before it may yet say yes. */
        finish(client, reply_failure(client->task.core, FAILURE__STATUS__UNKNOWN, "outcome_unknown",
                                     "the owner changed during the request, so check with 'resv "
                                     "show %s'. The new owner said: %s",
                                     client->request->id, reply->failure->message));
    } else {
        finish(client, reply);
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
        owner = peer_is_up(peer) && juries_seat(juries, peer) ? peer : NULL;
    }
    return owner;
}

static void forward(struct client *client)
{
    struct core *core = client->task.core;
    const Request *request = client->request;
    const struct peer *owner = acting_owner(core, client->record);
    Reply *refusal = access_check_change(core, request, client->record);
    if (!refusal && request->body_case == REQUEST__BODY_ALTER &&
        !pb_equal(core->arena, request->alter->spec->need, client->record->spec->need))
        refusal = access_check_partitions(core, request->alter->spec->need);
    if (refusal) {
        finish(client, refusal);
    } else if (request->dry_run) {
        change_dry_run(core, client->origin, request, client->record);
        task_end(client);
    } else if (!owner) {
        look_again(client);
    } else if (request->body_case == REQUEST__BODY_ALTER && request->alter->refuses_harm &&
               owner->protocol < PROTOCOL_WITH_QUEUES) {
        finish(
            client,
            reply_failure(core, FAILURE__STATUS__REFUSED, "too_old",
                          "the resvd of %s, which owns %s, is too old to say what a change does to "
                          "jobs; upgrade it, or check with --dry-run and leave out --jobs refuse",
                          owner->name, request->id));
    } else {
        Message *message = message_new(core, request->id, MESSAGE__BODY_FORWARD);
        message->forward = PB_NEW(core->arena, forward);
        message->forward->request = client->request;
        message->forward->run = owner->run;
        struct fanout *fanout =
            fanout_new(&client->task, MESSAGE__BODY_REPLY, FORWARD_MS, on_forwarded);
        fanout_add(fanout, owner->name, message);
        fanout_start(fanout);
    }
}

static Reply *not_found(struct client *client, enum found found)
{
    struct core *core = client->task.core;
    const char *id = client->request->id;
    if (client->in_doubt)
        return unknown_outcome(client);
    if (found == FOUND_UNDECIDED)
        return reply_failure(core, FAILURE__STATUS__UNKNOWN, "undecided",
                             "nothing is decided about %s yet, or the peers that would know do not "
                             "answer; see 'resv status', and ask again",
                             id);
    return reply_failure(core, FAILURE__STATUS__REFUSED, "not_found",
                         found == FOUND_FINAL
                             ? "%s is over or was never booked, and is no longer kept"
                             : "there is no reservation %s; see 'resv list'",
                         id);
}

static void on_read(void *task, enum found found, const Record *record)
{
    struct client *client = task;
    struct core *core = client->task.core;
    if (!record) {
        finish(client, not_found(client, found));
        return;
    }
    client->record = pb_copy(client->task.arena, record);
    client->confirmed = found == FOUND_NEWEST;
    if (client->request->body_case == REQUEST__BODY_SHOW)
        on_gathered(client, &(struct fanout){0});
    else if (client->request->body_case == REQUEST__BODY_JOB_QUERY)
        gather_job_reports(&client->task, record->id, record_partitions(core->arena, record),
                           on_gathered);
    else
        forward(client);
}

static void look_up(void *task)
{
    struct client *client = task;
    read_start(&client->task, client->request->id, on_read);
}

/* A name means the one live reservation that has it; if none is live, the one that closed last. */
static void on_named(void *task, const struct fanout *fanout)
{
    struct client *client = task;
    struct core *core = client->task.core;
    size_t count;
    Record **records = gather_newest_records(core, fanout, &count);
    const Record *last = NULL;
    struct words live = {0}, silent = {0};
    for (size_t i = 0; i < count; i++) {
        if (records[i]->phase == PHASE__LIVE)
            words_add(core->arena, &live, records[i]->id);
        else if (!last || records[i]->closed_at > last->closed_at)
            last = records[i];
    }
    for (size_t i = 0; i < fanout->count; i++) {
        const Message *answer = fanout->questions[i].answer;
        if (!answer)
            words_add(core->arena, &silent, fanout->questions[i].name);
        else if (!count && !live.count && answer->reply->n_undecided &&
                 id_parse(answer->reply->undecided[0], NULL))
            words_add(core->arena, &live, answer->reply->undecided[0]);
    }
    const char *name = text_shorten(core->arena, client->request->id, 80);
    if (live.count > 1) {
        finish(client, reply_failure(core, FAILURE__STATUS__BAD_INPUT, "ambiguous_name",
                                     "the name '%s' is ambiguous: %s have it; give an id", name,
                                     text_join(core->arena, live.items,
                                               MIN(live.count, IDS_SHOWN_MAX), ", ")));
    } else if (live.count || last) {
        client->request->id =
            arena_strdup(client->task.arena, live.count ? live.items[0] : last->id);
        look_up(client);
    } else {
        finish(client, reply_failure(core, FAILURE__STATUS__REFUSED, "not_found",
                                     "no reservation has the id or name '%s'; see 'resv list'%s%s",
                                     name, silent.count ? ". No answer came from " : "",
                                     text_join(core->arena, silent.items, silent.count, ", ")));
    }
}

static void find(struct client *client)
{
    struct core *core = client->task.core;
    List *list = PB_NEW(core->arena, list);
    list->name = client->request->id;
    if (id_parse(list->name, NULL))
        look_up(client);
    else if (list->name[0] && strlen(list->name) <= NAME_LENGTH_MAX)
        gather_list(&client->task, list, on_named);
    else
        finish(client, reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input",
                                     "give a reservation's id or name"));
}

static struct words every_peer(struct core *core)
{
    struct words names = {0};
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        words_add(core->arena, &names, peer->name);
    return names;
}

static void serve(struct client *client)
{
    struct core *core = client->task.core;
    const Request *request = client->request;
    switch (request->body_case) {
    case REQUEST__BODY_STATUS:
        gather_local(&client->task, every_peer(core), "", request, STATUS_MS, on_gathered);
        break;
    case REQUEST__BODY_POWER:
        finish(client, cloud_on_power(core, request));
        break;
    case REQUEST__BODY_NODES:
    case REQUEST__BODY_CLOUD:
    case REQUEST__BODY_USAGE:
    case REQUEST__BODY_FOREIGN:
        gather_local(&client->task, peers_active(core), "", request, 2 * STATUS_MS, on_gathered);
        break;
    case REQUEST__BODY_LIST:
        gather_list(&client->task, request->list, on_gathered);
        break;
    case REQUEST__BODY_SHOW:
    case REQUEST__BODY_JOB_QUERY:
    case REQUEST__BODY_ALTER:
    case REQUEST__BODY_DELETE:
        find(client);
        break;
    default:
        finish(client,
               reply_failure(
                   core, FAILURE__STATUS__BAD_INPUT, "unknown_request",
                   "this resvd does not know the request; upgrade it to the version of resv"));
    }
}

void requests_start(struct core *core, uint64_t ticket, const Request *request)
{
    struct origin origin = {.ticket = ticket};
    Request *signed_request = pb_copy(core->arena, request);
    signed_request->caller->peer = pb_text(core->self->name);
    Caller *caller = signed_request->caller;
    const char *key = request->body_case == REQUEST__BODY_ALTER ? request->alter->retry_key : "";
    caller->token = random_draw(core) | 1;
    caller->history_token = key[0] ? hash_text(hash_text(0, caller->user), key) | 1 : caller->token;
    if (barrier_error(core)[0] && request->body_case != REQUEST__BODY_STATUS) {
        reply_send(
            core, origin,
            reply_failure(
                core, FAILURE__STATUS__UNKNOWN, "store_failed",
                "%s cannot write its store (%s), so it did nothing. Mend that, or use another peer",
                core->self->name, barrier_error(core)));
    } else if (request->body_case == REQUEST__BODY_CREATE) {
        create_start(core, origin, signed_request);
    } else {
        struct client *client = task_start(core, NULL, sizeof *client);
        client->origin = origin;
        client->started_at = core->clock->now_ms;
        client->request = pb_copy(client->task.arena, signed_request);
        serve(client);
    }
}
