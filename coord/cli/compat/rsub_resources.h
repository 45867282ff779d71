/* The -l of pbs_rsub and pbs_ralter. */
#pragma once

#include "cli/cli.h"

/* The chunks of a select that make the same demands. */
struct chunk_kind {
    struct words demands; /* RESOURCE=VALUE, sorted */
    uint32_t count;
};

struct rsub_resources {
    int64_t walltime; /* 0 if none is given */
    /* Set only if the chunks differ and name no hosts. rsub_choose_hosts must then follow. */
    struct chunk_kind *kinds;
    size_t kind_count;
};

/* Puts the nodes and licences into the patch, or fails the run. `list` may be NULL. */
struct rsub_resources rsub_read_resources(struct cli *cli, const char *list, Patch *patch);

/* A reservation makes one demand of all its nodes. So for chunks that differ, this finds free hosts
 * by dry runs and names them in the patch, which must have all else by now. */
void rsub_choose_hosts(struct cli *cli, struct rsub_resources resources, Patch *patch);
