/* init and peer: the files that say who belongs to the site. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/verbs.h"
#include "plan/record.h"

#define BUILTIN_NODES 16

/* A peer whose files are yet to be written. */
struct newcomer {
    char *name, *folder, *settings;
    struct key_pair keys;
};

static void require(struct cli *cli, bool good, const struct error *error)
{
    if (!good)
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s", error->text);
}

/* The file that --slurm or --pbs gives for that peer, or else for all; NULL if none. Sets the type.
 */
static const char *scheduler_for(struct cli *cli, const char *name, const char **type)
{
    const char *conf = NULL, *prefix = arena_printf(cli->arena, "%s=", name);
    for (enum flag flag = FLAG_SLURM; flag <= FLAG_PBS; flag++) {
        for (size_t i = 0; i < cli->flags[flag].count; i++) {
            const char *value = cli->flags[flag].items[i];
            if (text_starts(value, prefix)) {
                *type = flag_name(flag);
                return value + strlen(prefix);
            }
        }
    }
    for (enum flag flag = FLAG_SLURM; flag <= FLAG_PBS; flag++) {
        for (size_t i = 0; i < cli->flags[flag].count; i++) {
            const char *value = cli->flags[flag].items[i];
            if (value[strcspn(value, "=/")] == '=')
                continue;
            if (conf && !text_equal(*type, flag_name(flag)))
                cli_bad_input(
                    cli, "%s could have Slurm or PBS; write --slurm NAME=FILE and --pbs NAME=FILE",
                    name);
            *type = flag_name(flag);
            conf = value;
        }
    }
    return conf;
}

static char *settings_for(struct cli *cli, const char *name, const char *cluster_file,
                          bool is_witness)
{
    struct arena *arena = cli->arena;
    const char *type = "builtin", *conf = is_witness ? NULL : scheduler_for(cli, name, &type);
    json_object *json = json_object_new_object(), *scheduler = json_object_new_object();
    json_put_text(json, "partition", name);
    json_put_text(json, "cluster", arena_printf(arena, "../%s", strrchr(cluster_file, '/') + 1));
    json_put_text(json, "key", "secret.key");
    json_put_text(json, "data", "data");
    json_put_text(json, "socket", "resvd.sock");
    json_put(json, "scheduler", scheduler);
    json_put_text(scheduler, "type", type);
    if (conf) {
        json_put_text(scheduler, "conf", files_absolute(arena, conf));
    } else if (!is_witness) {
        json_object *group = json_add_object(json_put_array(scheduler, "nodes"));
        uint32_t count = input_count(cli, FLAG_NODES, BUILTIN_NODES);
        int width = count < 1000 ? 3 : (int)strlen(arena_printf(arena, "%u", count));
        /* Without the dash, peer n1's node 1001 would be peer n11's node 001. */
        json_put_text(group, "names",
                      arena_printf(arena, "%s%s[%0*d-%0*u]", name,
                                   text_is_digit(name[strlen(name) - 1]) ? "-" : "", width, 1,
                                   width, count));
        json_put_number(group, "cpus", 64);
        json_put_text(group, "memory", "256G");
    }
    json_put_text(json, "native_names", "name");
    return json_finish(arena, json, true);
}

static struct newcomer enrol(struct cli *cli, struct cluster *cluster, const char *cluster_file,
                             const char *text, bool is_witness)
{
    struct error error;
    char *address = arena_strdup(cli->arena, text);
    struct newcomer newcomer = {.name = strsep(&address, "="), .keys = key_generate()};
    if (!address)
        cli_bad_input(cli, "bad peer '%.80s': write NAME=HOST:PORT, as in alpha=head1:7401", text);
    if (!cluster_add(cli->arena, cluster,
                     (struct cluster_peer){newcomer.name, address,
                                           arena_strdup(cli->arena, newcomer.keys.public), false},
                     &error))
        cli_bad_input(cli, "%s", error.text);
    newcomer.folder = files_beside(cli->arena, cluster_file, newcomer.name);
    newcomer.settings = settings_for(cli, newcomer.name, cluster_file, is_witness);
    if (access(arena_printf(cli->arena, "%s/secret.key", newcomer.folder), F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s has a key already, and nothing was changed; remove it, or choose another name",
                 newcomer.folder);
    return newcomer;
}

static void check_scheduler_flags(struct cli *cli, const struct cluster *cluster)
{
    size_t of_slurm = cli->flags[FLAG_SLURM].count;
    for (size_t i = 0; i < of_slurm + cli->flags[FLAG_PBS].count; i++) {
        enum flag flag = i < of_slurm ? FLAG_SLURM : FLAG_PBS;
        const char *value = cli->flags[flag].items[i < of_slurm ? i : i - of_slurm];
        size_t length = strcspn(value, "=/");
        if (!value[0] || (value[length] == '=' &&
                          (!value[length + 1] ||
                           !cluster_find(cluster, arena_strndup(cli->arena, value, length)))))
            cli_bad_input(cli, "bad --%s '%.80s': write FILE, or NAME=FILE with the name of a peer",
                          flag_name(flag), value);
    }
}

static void settle(struct cli *cli, const struct newcomer *newcomer)
{
    struct error error;
    require(cli,
            files_make_folders(newcomer->folder, &error) &&
                key_write(arena_printf(cli->arena, "%s/secret.key", newcomer->folder),
                          &newcomer->keys, &error) &&
                files_write(arena_printf(cli->arena, "%s/resvd.json", newcomer->folder),
                            newcomer->settings, 0644, &error),
            &error);
}

static void print_files(struct cli *cli, const char *cluster_file, const struct newcomer *newcomers,
                        size_t count)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "cluster", cluster_file);
    json_object *peers = json_put_array(json, "peers");
    for (size_t i = 0; i < count; i++) {
        json_object *peer = json_add_object(peers);
        json_put_text(peer, "name", newcomers[i].name);
        json_put_text(peer, "config",
                      arena_printf(cli->arena, "%s/resvd.json", newcomers[i].folder));
    }
    cli_print_json(cli, json);
}

void verb_init(struct cli *cli)
{
    struct cluster cluster = {0};
    struct error error;
    const char *folder = cli->arguments.items[0],
               *file = arena_printf(cli->arena, "%s/cluster.json", folder);
    size_t peers = cli->flags[FLAG_PEER].count, count = peers + cli->flags[FLAG_WITNESS].count;
    struct newcomer *newcomers = ARENA_ARRAY(cli->arena, struct newcomer, count);
    if (!peers || !folder[0])
        cli_bad_input(cli, "give a folder and the peers, as in: resv init site --peer "
                           "alpha=head1:7401 --peer beta=head2:7401");
    if (access(file, F_OK) == 0)
        cli_fail(
            cli, EXIT_REFUSED, "exists",
            "%s exists, and nothing was changed; choose another folder, or use 'resv peer add'",
            file);
    for (size_t i = 0; i < count; i++)
        newcomers[i] = enrol(cli, &cluster, file,
                             i < peers ? cli->flags[FLAG_PEER].items[i]
                                       : cli->flags[FLAG_WITNESS].items[i - peers],
                             i >= peers);
    check_scheduler_flags(cli, &cluster);
    for (size_t i = 0; i < count; i++)
        settle(cli, &newcomers[i]);
    require(cli, cluster_write(file, &cluster, &error), &error);
    if (cli->json) {
        print_files(cli, file, newcomers, count);
        return;
    }
    cli_print(cli,
              "Wrote %s and a folder for each peer. A server needs that file and its own "
              "folder.\nInstall each with 'resv deploy FOLDER', or start them here with:\n",
              file);
    for (size_t i = 0; i < count; i++)
        cli_print(cli, "  resvd --config %s/resvd.json\n", newcomers[i].folder);
    if (count == 2)
        cli_print(cli, "With two peers, a reservation on both cannot be changed while either is "
                       "down. A --witness cures that.\n");
}

static void publish(struct cli *cli, const struct config *config, const struct newcomer *newcomer,
                    const char *news)
{
    struct error error;
    require(cli, cluster_write(config->cluster_file, &config->cluster, &error), &error);
    const Reply *reply = ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_RELOAD, ""));
    if (reply->failure->status == FAILURE__STATUS__BAD_INPUT)
        cli_warn(cli, "resvd has not taken it up: %s", reply->failure->message);
    if (cli->json)
        print_files(cli, config->cluster_file, newcomer, newcomer != NULL);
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
    struct newcomer newcomer = enrol(cli, &config->cluster, config->cluster_file, text, is_witness);
    check_scheduler_flags(cli, &config->cluster);
    settle(cli, &newcomer);
    publish(cli, config, &newcomer,
            arena_printf(cli->arena, "Added %s. Copy %s to its server, and start resvd there.",
                         newcomer.name, newcomer.folder));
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
    publish(cli, config, NULL,
            arena_printf(cli->arena, "Retired %s, for good. Its seats on juries go to other peers.",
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
    require(cli, (is_own || files_make_folders(folder, &error)) && key_write(file, &keys, &error),
            &error);
    peer->key = keys.public;
    publish(cli, config, NULL,
            arena_printf(cli->arena, "%s has a new key, in %s.%s", peer->name, file,
                         is_own ? "" : " Copy that to its server."));
}

void verb_peer(struct cli *cli)
{
    struct config *config = cli_config(cli);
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
