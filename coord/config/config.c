#include "config/config.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "config/client_file.h"
#include "config/policy.h"
#include "config/pools.h"
#include "config/rights.h"

#define EVENTS \
    "confirm begin end alter degrade repair delete remind-start remind-end request approve " \
    "reject lapse admit"
#define AUDIT_MS (10 * MINUTE * 1000)
#define CLOCK_PATIENCE_MS (2 * MINUTE * 1000)

static void read_scheduler(struct config *config, struct value object)
{
    const struct scheduler *scheduler = scheduler_read_config(object, &config->scheduler);
    struct value poll = value_at(object, "poll");
    config->core.poll_ms = value_milliseconds(poll, scheduler->default_poll_ms);
    config->core.polls_sparingly = !poll.json;
    config->core.calendar_only = scheduler->is_calendar_only;
    config->core.capabilities = scheduler->capabilities;
}

static void read_hooks(struct config *config, struct value list)
{
    for (size_t i = 0, count = value_length(list); i < count && !list.document->failed; i++) {
        struct value item = value_item(list, i), events = value_at(item, "events");
        value_is_object(item, "events command timeout");
        struct hook hook = {.events = value_texts(events)};
        hook.command = value_command(value_at(item, "command"));
        hook.timeout_ms = value_milliseconds(value_at(item, "timeout"), 30000);
        if (!hook.events.count)
            value_fail(events, "list some of: %s", EVENTS);
        for (size_t k = 0; k < hook.events.count; k++) {
            value_choice(value_item(events, k), EVENTS);
            *(text_equal(hook.events.items[k], "admit") ? &config->core.has_admit_hook
                                                        : &config->core.has_hooks) = true;
        }
        ARENA_PUSH(config->arena, config->hooks, config->hook_count, hook);
    }
}

static void read_gateways(struct config *config, struct value value)
{
    struct words names = value_keys(value);
    for (size_t i = 0; i < names.count; i++) {
        struct value item = value_at(value, names.items[i]);
        value_is_object(item, "conf");
        struct local_gateway gateway = {names.items[i], value_path(value_at(item, "conf"), NULL)};
        ARENA_PUSH(config->arena, config->gateways, config->gateway_count, gateway);
    }
}

static char *read_address(struct value value)
{
    struct error error;
    char *address = value_text(value, "");
    if (address[0] && !cluster_check_address(address, &error))
        value_fail(value, "%s", error.text);
    return address;
}

static void read_clients(struct config *config, struct value object)
{
    struct value listen = value_at(object, "listen");
    struct error error;
    bool is_on = value_is_object(object, "listen munge_socket");
    config->clients_listen = value_text(listen, is_on ? NULL : "");
    if (is_on && !cluster_check_listen(config->clients_listen, &error))
        value_fail(listen, "%s", error.text);
    config->munge_socket = value_path(value_at(object, "munge_socket"), "");
    config->core.clients = config->clients_listen;
}

static void read_all(struct config *config, struct value root)
{
    struct core_config *core = &config->core;
    value_is_object(
        root,
        "partition cluster key data socket listen scheduler mode placement hooks operators "
        "self_service requests private own_policy gap history horizon jury sendmail gateways pools "
        "rules quotas health actions clients "
        "hosts_file http native_names repair_ahead clock_patience auth");
    core->partition = value_text(value_at(root, "partition"), NULL);
    if (!id_is_peer_name(core->partition))
        value_fail(value_at(root, "partition"), "it must be this peer's name in the cluster file");
    config->cluster_file = value_path(value_at(root, "cluster"), "../cluster.json");
    config->key_file = value_path(value_at(root, "key"), "secret.key");
    config->data = value_path(value_at(root, "data"), "data");
    config->socket = value_path(value_at(root, "socket"), "resvd.sock");
    config->listen = read_address(value_at(root, "listen"));
    config->http = read_address(value_at(root, "http"));
    read_clients(config, value_at(root, "clients"));
    config->auth = auth_config_read(value_at(root, "auth"));
    read_scheduler(config, value_at(root, "scheduler"));
    policy_read(config, root);
    config->scheduler.only_observes = core->policy->observes;
    config->hosts_file = value_path(value_at(root, "hosts_file"), "");
    core->spread = value_choice(value_at(root, "placement"), "pack spread");
    read_hooks(config, value_at(root, "hooks"));
    rights_config_read(config, root);
    core->gap = value_seconds(value_at(root, "gap"), 0);
    core->history = value_seconds(value_at(root, "history"), 30 * DAY);
    core->horizon = value_seconds(value_at(root, "horizon"), CONFIG_DEFAULT_HORIZON);
    if (core->history <= 0 || core->horizon < MINUTE)
        value_fail(value_at(root, core->history <= 0 ? "history" : "horizon"), "it is too short");
    core->repair_ahead = value_seconds(value_at(root, "repair_ahead"), 2 * DAY);
    core->clock_patience_ms =
        value_milliseconds(value_at(root, "clock_patience"), CLOCK_PATIENCE_MS);
    core->names_natives = value_choice(value_at(root, "native_names"), "id name");
    core->jury_size = value_number(value_at(root, "jury"), 3, 3, JURY_MAX);
    if (core->jury_size == 4)
        value_fail(value_at(root, "jury"),
                   "it must be 3 or 5: four peers survive no more losses than three");
    core->audit_ms = AUDIT_MS;
    core->command_ms = config->scheduler.timeout_ms;
    if (value_at(root, "sendmail").json)
        config->sendmail = value_command(value_at(root, "sendmail"));
}

struct config *config_parse_any(const char *file, const char *text, struct error *error)
{
    struct arena *arena = arena_create();
    struct config *config = ARENA_NEW(arena, struct config);
    config->arena = arena;
    config->file = files_absolute(arena, file);
    struct value root = text ? document_parse(arena, config->file, text, error)
                             : document_read(arena, config->file, error);
    (client_file_is(root) ? client_file_read : read_all)(config, root);
    read_gateways(config, value_at(root, "gateways"));
    if (!root.document->failed)
        return config;
    arena_destroy(arena);
    return NULL;
}

struct config *config_parse(const char *file, const char *text, struct error *error)
{
    struct config *config = config_parse_any(file, text, error);
    if (!config || !config_is_client(config))
        return config;
    error_set(error, "%s is a login node's file; name a peer's resvd.json", config->file);
    config_destroy(config);
    return NULL;
}

struct config *config_read(const char *file, struct error *error)
{
    return config_parse(file, NULL, error);
}

void config_destroy(struct config *config)
{
    if (config)
        arena_destroy(config->arena);
}

bool config_read_cluster(struct config *config, struct error *error)
{
    struct value root = document_read(config->arena, config->cluster_file, error);
    config->cluster = cluster_from(root);
    if (root.document->failed)
        return false;
    if (!cluster_find(&config->cluster, config->core.partition))
        return error_set(
            error,
            "%s has no peer %s; copy the site's cluster file here, or fix \"partition\" in %s",
            config->cluster_file, config->core.partition, config->file);
    struct member *members = ARENA_ARRAY(config->arena, struct member, config->cluster.count);
    for (size_t i = 0; i < config->cluster.count; i++)
        members[i] =
            (struct member){config->cluster.peers[i].name, config->cluster.peers[i].retired};
    config->core.cluster_digest = 0;
    for (const struct cluster_peer *peer = config->cluster.peers;
         peer < config->cluster.peers + config->cluster.count; peer++)
        config->core.cluster_digest +=
            hash_text(hash_text(hash_text(peer->retired, peer->name), peer->address), peer->key);
    pools_name_cluster(config, config->cluster.name);
    config->core.site = config->scheduler.site = config->cluster.name;
    config->core.members = members;
    config->core.member_count = config->cluster.count;
    return true;
}
