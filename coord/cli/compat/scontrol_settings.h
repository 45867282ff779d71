/* The KEY=VALUE words of scontrol's create and update. */
#pragma once

#include "cli/compat/scontrol.h"
#include "plan/amount.h"

/* NULL or 0 for what is not given. */
struct settings {
    const char *name, *queue, *features, *comment;
    const char *nodes; /* a host list, "ALL", or lists that each start with + or - */
    uint32_t node_count;
    int64_t start, end, length;
    int length_sign;                       /* 1 for +=, -1 for -= */
    const char *users, *groups, *accounts; /* += and -= put their sign before each name */
    const char *repeat;                    /* a rule */
    int64_t release_idle;
    bool has_release_idle;
    int magnetic, flex; /* 1 to set the flag, -1 to take it away */
    /* Flags, each as "Flags=WORD" for a refusal to name. */
    const char *maintenance, *ignores_jobs, *overlaps, *whole_queue, *keeps_nodes, *replaces_nodes,
        *replaces_busy, *floats, *repeats;
    bool skips;

    /* Cores and GPUs, in all and of each node. `resources` is the first word that gives any. */
    uint32_t cores, gpus;
    uint32_t listed_nodes; /* CoreCnt is a list for that many nodes; else 0 */
    struct amount each;
    const char *resources;
    const char *licenses;
    const char *any_nodes; /* the flag */
    bool names_burst_buffer;
    uint64_t burst_buffer_bytes;
};

/* Refuses by name what resv can never honour. */
struct settings settings_read(const struct scontrol *line);

/* The flag that stands for a series' rule, or NULL if Slurm has none. */
const char *settings_flag_of_rule(struct cli *cli, const char *rule);

/* Refuses flags that do not go with the kind of reservation, and puts all but the window and
 * the nodes into the patch. `before` is empty for a create. */
void settings_apply(struct cli *cli, const struct settings *settings, const Spec *before,
                    bool names_hosts, Patch *patch);
