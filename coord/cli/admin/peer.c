/* peer: adds a peer to the cluster file, retires one, or replaces its key. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/admin/new_peer.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/verbs.h"
#include "plan/record.h"

static void publish(struct cli *cli, const struct config *config, const struct new_peer *new_peer,
                    const char *news)
{
    struct error error;
    require_written(cli, cluster_write(config->cluster_file, &config->cluster, &error), &error);
    const Reply *reply = ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_RELOAD, ""));
    if (reply->failure->status == FAILURE__STATUS__BAD_INPUT)
        cli_warn(cli, "resvd has not loaded the change: %s", reply->failure->message);
    if (cli->json)
        new_peer_print_json(cli, config->cluster_file, new_peer, new_peer != NULL);
    else
        cli_print(cli, "%s\nCopy %s to every other peer. They notice it within a second.\n", news,
                  config->cluster_file);
}

static void add_peer(struct cli *cli, struct config *config)
{
    struct words words = cli->arguments;
    bool is_witness = cli_has(cli, FLAG_WITNESS);
    if (is_witness == (words.count > 1))
        cli_bad_input(
            cli,
            "write 'resv peer add NAME=HOST:PORT', or 'resv peer add --witness NAME=HOST:PORT'");
    const char *text = is_witness ? cli_value(cli, FLAG_WITNESS)
                                  : text_join(cli->arena, words.items + 1, words.count - 1, "=");
    struct new_peer new_peer =
        new_peer_add(cli, &config->cluster, config->cluster_file, text, is_witness);
    new_peer_check_flags(cli, &config->cluster);
    new_peer_write(cli, &new_peer);
    publish(cli, config, &new_peer,
            arena_printf(cli->arena, "Added %s. Copy %s to its server, and start resvd there.",
                         new_peer.name, new_peer.folder));
}

static void check_can_retire(struct cli *cli, const char *name)
{
    size_t count;
    Record **records = ask_list(cli, false, &count);
    struct words ids = {0};
    for (size_t i = 0; i < count; i++) {
        struct words partitions = record_partitions(cli->arena, records[i]);
        if (words_have(partitions.items, partitions.count, name) && !records[i]->spec->need->whole)
            words_add(cli->arena, &ids, records[i]->id);
    }
    if (ids.count)
        cli_fail(cli, EXIT_REFUSED, "has_reservations",
                 "%s has shards of %s%s.\nMove or delete them first. If it will never return, add "
                 "--force: they are then repaired elsewhere.",
                 name, text_join(cli->arena, ids.items, ids.count < 20 ? ids.count : 20, ", "),
                 ids.count > 20 ? " and more" : "");
}

static void retire_peer(struct cli *cli, struct config *config, struct cluster_peer *peer)
{
    if (text_equal(peer->name, config->core.partition))
        cli_bad_input(cli, "%s is this peer; retire it from another one", peer->name);
    if (!cli_has(cli, FLAG_FORCE) && !peer->retired)
        check_can_retire(cli, peer->name);
    peer->retired = true;
    publish(
        cli, config, NULL,
        arena_printf(cli->arena,
                     "Retired %s, for good. Other peers take over its copies of the reservations.",
                     peer->name));
}

static void rekey_peer(struct cli *cli, struct config *config, struct cluster_peer *peer)
{
    struct error error;
    struct key_pair keys = key_generate();
    bool is_own = text_equal(peer->name, config->core.partition);
    const char *folder = files_beside(cli->arena, config->cluster_file, peer->name);
    const char *file =
        is_own ? config->key_file : arena_printf(cli->arena, "%s/secret.key", folder);
    require_written(
        cli, (is_own || files_make_folders(folder, &error)) && key_write(file, &keys, &error),
        &error);
    peer->key = keys.public;
    publish(cli, config, NULL,
            arena_printf(cli->arena, "%s has a new key, in %s.%s", peer->name, file,
                         is_own ? "" : " Copy that to its server."));
}

void verb_peer(struct cli *cli)
{
    struct config *config = cli_peer_config(cli);
    struct error error;
    const char *action = cli->arguments.items[0];
    /* Held until exit, so that two of these commands do not lose each other's change. */
    const char *folder = files_beside(cli->arena, config->cluster_file, ".");
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (access(folder, W_OK) != 0 || lock < 0 || flock(lock, LOCK_EX) != 0)
        cli_fail(cli, EXIT_REFUSED, "not_allowed", "cannot change %s: %s; run this as its owner",
                 config->cluster_file, strerror(errno));
    if (!config_read_cluster(config, &error))
        cli_fail(cli, EXIT_BAD_INPUT, "bad_config", "%s", error.text);
    if (text_equal(action, "add")) {
        add_peer(cli, config);
        return;
    }
    if ((!text_equal(action, "retire") && !text_equal(action, "rekey")) ||
        cli->arguments.count != 2)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv peer %s", cli->verb->usage);
    struct cluster_peer *peer = cluster_find(&config->cluster, cli->arguments.items[1]);
    if (!peer)
        cli_fail(cli, EXIT_REFUSED, "unknown_partition", "%s has no peer '%.60s'",
                 config->cluster_file, cli->arguments.items[1]);
    if (text_equal(action, "retire"))
        retire_peer(cli, config, peer);
    else
        rekey_peer(cli, config, peer);
}
