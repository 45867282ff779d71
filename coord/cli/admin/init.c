/* init: writes the cluster file of a new site, and a folder for each peer. */
#include <unistd.h>

#include "cli/admin/new_peer.h"
#include "cli/verbs.h"

void verb_init(struct cli *cli)
{
    struct cluster cluster = {0};
    struct error error;
    const char *folder = cli->arguments.items[0],
               *file = arena_printf(cli->arena, "%s/cluster.json", folder);
    size_t peers = cli->flags[FLAG_PEER].count, count = peers + cli->flags[FLAG_WITNESS].count;
    struct new_peer *new_peers = ARENA_ARRAY(cli->arena, struct new_peer, count);
    if (!peers || !folder[0])
        cli_bad_input(cli, "give a folder and the peers, as in: resv init site --peer "
                           "alpha=head1:7401 --peer beta=head2:7401");
    if (access(file, F_OK) == 0)
        cli_fail(
            cli, EXIT_REFUSED, "exists",
            "%s exists, and nothing was changed; choose another folder, or use 'resv peer add'",
            file);
    for (size_t i = 0; i < count; i++)
        new_peers[i] = new_peer_add(cli, &cluster, file,
                                    i < peers ? cli->flags[FLAG_PEER].items[i]
                                              : cli->flags[FLAG_WITNESS].items[i - peers],
                                    i >= peers);
    new_peer_check_flags(cli, &cluster);
    for (size_t i = 0; i < count; i++)
        new_peer_write(cli, &new_peers[i]);
    require_written(cli, cluster_write(file, &cluster, &error), &error);
    if (cli->json) {
        new_peer_print_json(cli, file, new_peers, count);
        return;
    }
    cli_print(cli,
              "Wrote %s and a folder for each peer. A server needs that file and its own "
              "folder.\nInstall each with 'resv deploy FOLDER', or start them here with:\n",
              file);
    for (size_t i = 0; i < count; i++)
        cli_print(cli, "  resvd --config %s/resvd.json\n", new_peers[i].folder);
    if (count == 2)
        cli_print(cli, "With two peers, a reservation on both cannot be changed while either is "
                       "down. To avoid that, add a --witness.\n");
}
