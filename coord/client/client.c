#include "client/client.h"

#include <time.h>

#include <errno.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/limits.h"
#include "patch/changes.h"
#include "patch/patch.h"
#include "plan/access.h"
#include "plan/record.h"

static bool only_reads(const Request *request)
{
    switch (request->body_case) {
    case REQUEST__BODY_SHOW:
    case REQUEST__BODY_LIST:
    case REQUEST__BODY_JOB_QUERY:
    case REQUEST__BODY_STATUS:
    case REQUEST__BODY_NODES:
    case REQUEST__BODY_CLOUD:
    case REQUEST__BODY_USAGE:
    case REQUEST__BODY_FOREIGN:
    case REQUEST__BODY_MEMBERSHIPS:
        return true;
    default:
        return false;
    }
}

static bool is_safe_to_repeat(const Request *request)
{
    return request->dry_run || only_reads(request) || request->body_case == REQUEST__BODY_POWER ||
           request->body_case == REQUEST__BODY_RELOAD || request->body_case == REQUEST__BODY_TOKEN;
}

/* What to do about a request that got no answer. */
static const char *how_to_find_out(struct arena *arena, const Request *request, bool is_remote)
{
    if (is_safe_to_repeat(request))
        return "Try again, or ask another peer";
    if (request->body_case != REQUEST__BODY_CREATE &&
        request->body_case != REQUEST__BODY_NEW_CREATE)
        return arena_printf(arena,
                            "The change may or may not have been made: look with 'resv show %s'",
                            request->id);
    if (request->create->retry_key[0] && is_remote)
        return "It may or may not be booked: repeat the command with the same --key";
    return request->create->retry_key[0]
               ? "It may or may not be booked: repeat the command at this peer, with the same --key"
               : "It may or may not be booked: look with 'resv list'. With --key a command is safe "
                 "to repeat";
}

struct client_settings client_settings(const struct client *client)
{
    return client->remote ? remote_settings(client->remote)
                          : (struct client_settings){client->horizon, client->self_service_nodes};
}

/* NULL if the outcome is unknown. */
static Reply *send_locally(const struct client *client, struct arena *arena, const Request *request,
                           struct error *error)
{
    int socket = client_connect(client->socket);
    if (socket < 0) {
        const char *why = strerror(errno);
        Reply *failed = PB_NEW(arena, reply);
        failure_set(
            arena, failed->failure, FAILURE__STATUS__UNKNOWN, "unreachable",
            "cannot reach resvd at %s: %s. Nothing was changed. Is 'resvd --config %s' running?",
            client->socket, why, client->config_file);
        return failed;
    }
    if (client->timeout_seconds)
        client_set_timeout(socket, client->timeout_seconds);
    Reply *reply = client_call(arena, socket, request, error);
    close(socket);
    return reply;
}

Reply *client_send(const struct client *client, struct arena *arena, const Request *request)
{
    Reply *failed = PB_NEW(arena, reply);
    struct error error;
    if (client->is_read_only && !only_reads(request)) {
        failure_refuse(arena, failed->failure, "not_allowed", "this client only reads");
        return failed;
    }
    Request dated = *request;
    dated.now = time(NULL);
    dated.caller = PB_NEW(arena, caller);
    dated.caller->user = text_or_empty(client->user);
    Reply *reply = client->remote ? remote_send(client->remote, arena, &dated,
                                                !is_safe_to_repeat(request), &error)
                                  : send_locally(client, arena, &dated, &error);
    if (!reply)
        failure_set(arena, failed->failure, FAILURE__STATUS__UNKNOWN, "outcome_unknown", "%s. %s",
                    error.text, how_to_find_out(arena, request, client->remote != NULL));
    return reply ? reply : failed;
}

Record *client_record_in(struct arena *arena, Reply *reply)
{
    if (reply->failure->status)
        return NULL;
    Record *record = reply->n_records ? PB_UNPACK(arena, record, reply->records[0]) : NULL;
    if (!record)
        failure_set(arena, reply->failure, FAILURE__STATUS__UNKNOWN, "outcome_unknown",
                    "resvd's answer has no reservation in it; look with 'resv list'");
    return record;
}

bool client_check_has_hosts(struct arena *arena, const Record *record, Failure *failure)
{
    return record->phase == PHASE__LIVE || record->phase == PHASE__FINISHED ||
           failure_refuse(arena, failure, record_is_closed(record) ? "over" : "requested",
                          "%s is %s, and has no hosts", record->id,
                          record_state(arena, record, time(NULL)));
}

Reply *client_show(const struct client *client, struct arena *arena, const char *id)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_SHOW, id));
}

Reply *client_jobs(const struct client *client, struct arena *arena, const char *id)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_JOB_QUERY, id));
}

Reply *client_create(const struct client *client, struct arena *arena, Create *create,
                     bool is_dry_run)
{
    const Spec *spec = create->spec;
    bool is_new = create->is_request || create->for_user[0] || spec->n_managers ||
                  spec->when_idle || spec->until_released || access_needs_operator(spec->access) ||
                  spec_has_resource_extensions(spec, NULL, 0) ||
                  (spec->need->whole && spec->need->filter->queue[0]);
    Request *request =
        client_request(arena, is_new ? REQUEST__BODY_NEW_CREATE : REQUEST__BODY_CREATE, "");
    request->create = create;
    request->dry_run = is_dry_run;
    return client_send(client, arena, request);
}

Reply *client_delete(const struct client *client, struct arena *arena, const char *id,
                     JobPolicy job_policy, const char *retry_key, bool is_dry_run)
{
    Request *request = client_request(arena, REQUEST__BODY_DELETE, id);
    request->delete_ = PB_NEW(arena, delete);
    request->delete_->job_policy = job_policy;
    request->delete_->retry_key = pb_text(retry_key);
    request->dry_run = is_dry_run;
    return client_send(client, arena, request);
}

/* A resvd of an earlier release takes only the whole new content. */
static Reply *send_applied(const struct client *client, struct arena *arena, const Request *asked)
{
    Reply *reply = NULL;
    for (int i = 0;
         i < PATCH_ATTEMPTS_MAX && (!reply || text_equal(reply->failure->code, RECORD_OUTDATED));
         i++) {
        reply = client_show(client, arena, asked->id);
        const Record *record = client_record_in(arena, reply);
        Alter *alter = record ? patch_apply(arena, asked->patch, record, time(NULL),
                                            client_settings(client).horizon, reply->failure)
                              : NULL;
        if (!alter)
            return reply;
        Request *request = client_request(arena, REQUEST__BODY_ALTER, record->id);
        request->alter = alter;
        request->dry_run = asked->dry_run;
        reply = client_send(client, arena, request);
    }
    return reply;
}

Reply *client_patch(const struct client *client, struct arena *arena, const char *id,
                    const Patch *patch, bool is_dry_run)
{
    Request *request = client_request(arena, REQUEST__BODY_PATCH, id);
    request->patch = pb_copy(arena, patch);
    request->dry_run = is_dry_run;
    if (!patch->fingerprint) {
        Bytes content = pb_pack(arena, patch);
        request->patch->fingerprint = hash_bytes(0, content.data, content.len) | 1;
    }
    Reply *reply = client_send(client, arena, request);
    const ListChange *users = patch->spec->users;
    bool is_new = patch->spec->magnetic->is_set || patch->spec->flex->is_set ||
                  (users->n_values && users->values[0][0] == ACCESS_DENIAL) || patch->answer ||
                  patch->until_released || patch->resumes || patch->need->amount->is_set ||
                  patch->need->licenses->is_set ||
                  !patch_part_is_empty(arena, patch->spec->managers);
    return text_equal(reply->failure->code, "unknown_request") && !is_new
               ? send_applied(client, arena, request)
               : reply;
}

Reply *client_status(const struct client *client, struct arena *arena)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_STATUS, ""));
}

Reply *client_nodes(const struct client *client, struct arena *arena)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_NODES, ""));
}

Reply *client_check_cloud(const struct client *client, struct arena *arena, CloudCheck *check)
{
    Request *request = client_request(arena, REQUEST__BODY_CLOUD, "");
    request->check = check;
    return client_send(client, arena, request);
}

Reply *client_cloud(const struct client *client, struct arena *arena)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_CLOUD, ""));
}

Reply *client_foreign(const struct client *client, struct arena *arena)
{
    return client_send(client, arena, client_request(arena, REQUEST__BODY_FOREIGN, ""));
}

Reply *client_power(const struct client *client, struct arena *arena, const char *hosts, bool up)
{
    Request *request = client_request(arena, REQUEST__BODY_POWER, "");
    request->power = PB_NEW(arena, power_request);
    request->power->nodes = pb_text(hosts);
    request->power->up = up;
    return client_send(client, arena, request);
}

bool client_require_all(struct arena *arena, struct words silent, const char *cure,
                        Failure *failure)
{
    words_sort(&silent);
    return !silent.count ||
           failure_set(
               arena, failure, FAILURE__STATUS__UNKNOWN, "incomplete",
               "no answer from %s, so the result would be incomplete; see 'resv status'%s%s",
               text_join(arena, silent.items, silent.count, ", "), cure ? ", or " : "",
               text_or_empty(cure));
}
