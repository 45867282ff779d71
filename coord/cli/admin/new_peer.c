#include "cli/admin/new_peer.h"

#include <unistd.h>

#include "base/files.h"
#include "cli/input.h"

#define BUILTIN_NODES 16

/* One use of a scheduler's flag, as in --slurm [PEER=]FILE. */
struct choice {
    const struct scheduler *scheduler;
    const char *typed, *conf;
    const char *peer; /* NULL if it is for all */
};

static struct choice *read_choices(struct cli *cli, size_t *count)
{
    struct choice *choices = NULL;
    *count = 0;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const struct scheduler *scheduler = scheduler_of_type(flag_name(flag));
        for (size_t i = 0; scheduler && i < cli->flags[flag].count; i++) {
            const char *typed = cli->flags[flag].items[i];
            size_t length = strcspn(typed, "=/");
            struct choice choice = {scheduler, typed, typed, NULL};
            if (typed[length] == '=') {
                choice.peer = arena_strndup(cli->arena, typed, length);
                choice.conf = typed + length + 1;
            }
            ARENA_PUSH(cli->arena, choices, *count, choice);
        }
    }
    return choices;
}

/* A flag that names the peer comes before one for all. With neither, there is no `conf`. */
static struct choice choice_for(struct cli *cli, const char *name)
{
    size_t count;
    const struct choice *choices = read_choices(cli, &count);
    for (size_t i = 0; i < count; i++)
        if (choices[i].peer && text_equal(choices[i].peer, name))
            return choices[i];
    struct choice found = {&SCHEDULER_BUILTIN};
    for (size_t i = 0; i < count; i++) {
        const struct scheduler *one = found.scheduler, *other = choices[i].scheduler;
        if (choices[i].peer)
            continue;
        if (found.conf && one != other)
            cli_bad_input(cli, "%s could have %s or %s; write --%s NAME=FILE and --%s NAME=FILE",
                          name, one->title, other->title, one->type, other->type);
        found = choices[i];
    }
    return found;
}

void new_peer_check_flags(struct cli *cli, const struct cluster *cluster)
{
    size_t count;
    const struct choice *choices = read_choices(cli, &count);
    for (size_t i = 0; i < count; i++)
        if (!choices[i].conf[0] || (choices[i].peer && !cluster_find(cluster, choices[i].peer)))
            cli_bad_input(cli, "bad --%s '%.80s': write FILE, or NAME=FILE with the name of a peer",
                          choices[i].scheduler->type, choices[i].typed);
}

void require_written(struct cli *cli, bool good, const struct error *error)
{
    if (!good)
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s", error->text);
}

static char *settings_for(struct cli *cli, const char *name, const char *cluster_file,
                          bool is_witness)
{
    struct arena *arena = cli->arena;
    struct choice choice = is_witness ? (struct choice){&SCHEDULER_BUILTIN} : choice_for(cli, name);
    json_object *json = json_object_new_object(), *scheduler = json_object_new_object();
    json_put_text(json, "partition", name);
    json_put_text(json, "cluster", arena_printf(arena, "../%s", strrchr(cluster_file, '/') + 1));
    json_put_text(json, "key", "secret.key");
    json_put_text(json, "data", "data");
    json_put_text(json, "socket", "resvd.sock");
    json_put(json, "scheduler", scheduler);
    json_put_text(scheduler, "type", choice.scheduler->type);
    if (choice.conf) {
        json_put_text(scheduler, "conf", files_absolute(arena, choice.conf));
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

struct new_peer new_peer_add(struct cli *cli, struct cluster *cluster, const char *cluster_file,
                             const char *text, bool is_witness)
{
    struct error error;
    char *address = arena_strdup(cli->arena, text);
    struct new_peer new_peer = {.name = strsep(&address, "="), .keys = key_generate()};
    if (!address)
        cli_bad_input(cli, "bad peer '%.80s': write NAME=HOST:PORT, as in alpha=head1:7401", text);
    if (!cluster_add(cli->arena, cluster,
                     (struct cluster_peer){new_peer.name, address,
                                           arena_strdup(cli->arena, new_peer.keys.public), false},
                     &error))
        cli_bad_input(cli, "%s", error.text);
    new_peer.folder = files_beside(cli->arena, cluster_file, new_peer.name);
    new_peer.settings = settings_for(cli, new_peer.name, cluster_file, is_witness);
    if (access(arena_printf(cli->arena, "%s/secret.key", new_peer.folder), F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s has a key already, and nothing was changed; remove it, or choose another name",
                 new_peer.folder);
    return new_peer;
}

void new_peer_write(struct cli *cli, const struct new_peer *new_peer)
{
    struct error error;
    require_written(cli,
                    files_make_folders(new_peer->folder, &error) &&
                        key_write(arena_printf(cli->arena, "%s/secret.key", new_peer->folder),
                                  &new_peer->keys, &error) &&
                        files_write(arena_printf(cli->arena, "%s/resvd.json", new_peer->folder),
                                    new_peer->settings, 0644, &error),
                    &error);
}

void new_peer_print_json(struct cli *cli, const char *cluster_file,
                         const struct new_peer *new_peers, size_t count)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "cluster", cluster_file);
    json_object *peers = json_put_array(json, "peers");
    for (size_t i = 0; i < count; i++) {
        json_object *peer = json_add_object(peers);
        json_put_text(peer, "name", new_peers[i].name);
        json_put_text(peer, "config",
                      arena_printf(cli->arena, "%s/resvd.json", new_peers[i].folder));
    }
    cli_print_json(cli, json);
}
