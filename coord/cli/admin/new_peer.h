/* The key and the resvd.json of a new peer, for `resv init` and `resv peer add`. A call that fails
 * ends the command. */
#pragma once

#include "cli/cli.h"

struct new_peer {
    char *name, *folder, *settings;
    struct key_pair keys;
};

/* Adds NAME=HOST:PORT to the cluster in memory, with a new key and settings from the flags. It
 * writes nothing. */
struct new_peer new_peer_add(struct cli *cli, struct cluster *cluster, const char *cluster_file,
                             const char *text, bool is_witness);

/* Checks flags such as --slurm NAME=FILE, once all peers are in the cluster. */
void new_peer_check_flags(struct cli *cli, const struct cluster *cluster);

void new_peer_write(struct cli *cli, const struct new_peer *new_peer);
void new_peer_print_json(struct cli *cli, const char *cluster_file,
                         const struct new_peer *new_peers, size_t count);

/* Ends the command with the error unless `good`. */
void require_written(struct cli *cli, bool good, const struct error *error);
