#include "api/reports.h"

#include "api/listing.h"
#include "base/version.h"
#include "nodes/cloud.h"
#include "nodes/health.h"
#include "nodes/node_ops.h"
#include "partition/accounting.h"
#include "partition/freshness.h"
#include "partition/partition_report.h"
#include "partition/spending.h"
#include "partition/usage.h"
#include "plan/record.h"
#include "runtime/barrier.h"
#include "runtime/clock.h"
#include "runtime/outbox.h"
#include "runtime/reply.h"
#include "runtime/runtime.h"

#define STATUS_LINES_MAX 20

static PeerStatus *status(struct core *core)
{
    PeerStatus *status = PB_NEW(core->arena, peer_status);
    status->version = RESV_VERSION;
    status->site = text_or_empty(core->config->site);
    status->incarnation = core->identity->incarnation;
    status->scheduler = core->config->gateway->type;
    status->cluster = core->config->gateway->cluster;
    status->store_error = barrier_error(core);
    status->stored = entry_count(core);
    status->syncs = barrier_sync_count(core);
    status->messages = outbox_message_count(core);
    status->observes = core->config->policy->observes;
    status->clock_ms = (uint64_t)core->clock->host_ms;
    status->clock_error = clock_trouble(core);
    status->clock_jump = clock_last_jump(core);
    status->peers_lost = peers_lost_count(core);
    status->longest_stall_us = runtime_figures(core).longest_stall_us;
    status->token_key_digest = runtime_figures(core).token_key_digest;
    status->config_error = text_or_empty(runtime_figures(core).config_error);
    status->dropped_log_lines = runtime_figures(core).dropped_log_lines;
    status->cluster_digest = core->config->cluster_digest;
    PB_SET_WORDS(status, policy, core->config->policy_lines);
    status->is_private = core->config->is_private;
    status->has_own_policy = core->config->has_own_policy;
    status->clients = text_or_empty(core->config->clients);
    struct words would = {0};
    if (status->observes)
        node_ops_list_observed(core, &would, STATUS_LINES_MAX);
    partition_report_status(core, status, &would, STATUS_LINES_MAX);
    PB_SET_WORDS(status, would, would);
    PB_SET_WORDS(status, unhealthy, health_list_failures(core, STATUS_LINES_MAX));
    return status;
}

/* A change goes by the present jobs alone. */
static JobReport *jobs(struct core *core, const Message *message)
{
    JobReport *report = partition_report_jobs(core, message->id);
    if (message->local->only_looks)
        usage_add_activity(core, message->id, report);
    return report;
}

static void usage(struct core *core, const Request *request, Reply *reply)
{
    cloud_charge_lead(core);
    usage_report(core, request, reply);
}

/* An earlier release would show a share as whole nodes, and could change it into them. */
static void hide_from_old_peer(Reply *reply)
{
    size_t kept = 0;
    struct arena *scratch = arena_create();
    for (size_t i = 0; i < reply->n_records; i++) {
        const Record *record = PB_UNPACK(scratch, record, reply->records[i]);
        if (record && !record_has_resource_extensions(record))
            reply->records[kept++] = reply->records[i];
        arena_reset(scratch);
    }
    arena_destroy(scratch);
    reply->n_records = kept;
}

static void answer(struct core *core, const struct peer *from, const Message *message)
{
    const Request *request = message->local;
    Reply *reply = reply_new(core);
    if (request->body_case == REQUEST__BODY_LIST)
        listing_answer(core, request->list, reply);
    else if (request->body_case == REQUEST__BODY_STATUS)
        PB_ADD(core->arena, reply, peers, status(core));
    else if (request->body_case == REQUEST__BODY_NODES && request->occupancy->period->end)
        PB_ADD(core->arena, reply, partitions,
               partition_report_occupancy(core, request->occupancy));
    else if (request->body_case == REQUEST__BODY_NODES)
        PB_ADD(core->arena, reply, partitions, partition_report_nodes(core));
    else if (request->body_case == REQUEST__BODY_JOB_QUERY)
        PB_ADD(core->arena, reply, job_reports, jobs(core, message));
    else if (request->body_case == REQUEST__BODY_FOREIGN)
        PB_ADD(core->arena, reply, job_reports, partition_report_foreign(core));
    else if (request->body_case == REQUEST__BODY_SPENDING)
        spending_report(core, message->id, request->spending, reply);
    else if (request->body_case == REQUEST__BODY_CLOUD)
        cloud_report(core, request->check, reply);
    else if (request->body_case == REQUEST__BODY_USAGE)
        usage(core, request, reply);
    if (from->protocol < PROTOCOL_WITH_RESOURCES)
        hide_from_old_peer(reply);
    reply_send(core, (struct origin){from, message->ticket}, reply);
}

static bool needs_ended_jobs(struct core *core, const Message *message)
{
    const Request *request = message->local;
    if (request->body_case == REQUEST__BODY_JOB_QUERY)
        return request->only_looks && usage_is_past(core, message->id);
    return request->body_case == REQUEST__BODY_USAGE &&
           request->usage->detail != USAGE_QUERY__DETAIL__RESERVED_ONLY;
}

void reports_on_local(struct core *core, const struct peer *from, const Message *message)
{
    Request__BodyCase body = message->local->body_case;
    bool needs_jobs = body == REQUEST__BODY_JOB_QUERY || body == REQUEST__BODY_FOREIGN;
    /* Every open page asks for the occupancy, which must not load the scheduler. */
    bool needs_scheduler =
        needs_jobs || (body == REQUEST__BODY_NODES && !message->local->occupancy->period->end);
    if (needs_ended_jobs(core, message) && accounting_defer(core, from, message, answer))
        return;
    if (!needs_scheduler ||
        !freshness_defer(core, from, message, needs_jobs ? FRESHNESS_JOBS : FRESHNESS_NODES,
                         message->local->only_looks, answer))
        answer(core, from, message);
}
