/* client-conf: the file for a host with no daemon. */
#include "cli/ask.h"
#include "cli/verbs.h"

static void add_server(struct cli *cli, json_object *servers, const PeerStatus *status)
{
    const struct config *config = cli_config(cli);
    const struct cluster_peer *peer = cluster_find(&config->cluster, status->name);
    if (!peer || !cluster_check_listen(status->clients, &(struct error){""}))
        return;
    const char *address = cluster_reachable_address(cli->arena, status->clients, peer->address);
    if (cluster_is_loopback(address))
        cli_warn(cli, "%s serves clients at %s, which no other host can reach", peer->name,
                 address);
    json_object *server = json_object_new_object();
    json_put_text(server, "name", peer->name);
    json_put_text(server, "address", address);
    json_put_text(server, "key", peer->key);
    json_object_array_add(servers, server);
}

/* This peer comes first, so that the login nodes of each cluster turn to their own. */
static void add_servers(struct cli *cli, json_object *servers, const Reply *status)
{
    const char *own = cli_config(cli)->core.partition;
    PB_EACH (PeerStatus, peer, status, peers)
        if (text_equal(peer->name, own))
            add_server(cli, servers, peer);
    PB_EACH (PeerStatus, peer, status, peers)
        if (!text_equal(peer->name, own) && !peer->retired)
            add_server(cli, servers, peer);
}

static void check_all_answer(struct cli *cli, const Reply *status)
{
    struct words silent = {0};
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->up && !peer->retired)
            words_add(cli->arena, &silent, peer->name);
    if (!cli_has(cli, FLAG_ALLOW_PARTIAL))
        ask_require_all(cli, silent, "give --allow-partial");
    ask_warn_of_silent(cli, silent.items, silent.count);
}

static void add_schedulers(const struct config *config, json_object *json, const Reply *status)
{
    if (!config->core.calendar_only) {
        json_object *scheduler = json_object_new_object();
        json_put_text(scheduler, "type", config->scheduler.type);
        if (config->scheduler.conf[0])
            json_put_text(scheduler, "conf", config->scheduler.conf);
        json_object_object_add(json, "scheduler", scheduler);
    }
    json_object *clusters = json_object_new_object();
    PB_EACH (PeerStatus, peer, status, peers)
        if (peer->cluster[0] && text_equal(peer->scheduler, config->scheduler.type))
            json_put_text(clusters, peer->name, peer->cluster);
    json_object_object_add(json, "clusters", clusters);
}

void verb_client_conf(struct cli *cli)
{
    struct config *config = cli_peer_config(cli);
    struct error error;
    if (!config_read_cluster(config, &error))
        cli_fail(cli, EXIT_BAD_INPUT, "bad_config", "%s", error.text);
    const Reply *status = ask_check(cli, client_status(cli_client(cli), cli->arena));
    check_all_answer(cli, status);
    json_object *json = json_object_new_object(), *servers = json_put_array(json, "servers");
    add_servers(cli, servers, status);
    size_t count = json_object_array_length(servers);
    if (!count) {
        json_object_put(json);
        cli_fail(cli, EXIT_REFUSED, "no_server",
                 "no peer serves clients; add \"clients\": {\"listen\": \"HOST:7402\"} to the "
                 "resvd.json of each, and reload them");
    }
    if (count == 1 && status->n_peers > 1)
        cli_warn(cli, "only one peer serves clients, so they have none to fail over to");
    if (config->munge_socket[0])
        json_put_text(json, "munge_socket", config->munge_socket);
    json_put_text(json, "partition", config->core.partition);
    add_schedulers(config, json, status);
    cli_print_json(cli, json);
}
