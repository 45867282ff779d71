/* scontrol's words for parts of nodes and for licences: CoreCnt, TRES, TRESPerNode and Licenses. */
#pragma once

#include "cli/compat/scontrol_settings.h"

/* Reads one KEY=VALUE word. Returns false if it is none of those. */
bool resources_read(struct cli *cli, struct settings *settings, const char *word, const char *key,
                    const char *value);

/* A number of nodes, or a list of them, which is added up. Fails the run if it is neither. */
uint32_t resources_read_node_count(struct cli *cli, const char *word, const char *text);

/* Whether the line has cores or GPUs in all, which must be divided among its nodes. */
static inline bool resources_are_totals(const struct settings *settings)
{
    return settings->cores || settings->gpus;
}

/* Whether each of that many nodes would get the same. */
bool resources_divide_evenly(const struct settings *settings, uint32_t nodes);

/* Puts the share of each of that many nodes into the patch, or fails the run. */
void resources_set_share(struct cli *cli, const struct settings *settings, uint32_t nodes,
                         Patch *patch);
