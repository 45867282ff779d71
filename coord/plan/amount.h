/* A part of a node, which users call a share. As text it is "cpus=8,gpus=a100:2,memory=32768M", and
 * "" stands for the whole node. Functions take NULL for the whole node. Results live in the arena.
 */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "plan/machine.h"

struct amount {
    uint32_t cpus;
    uint32_t cores; /* if given, it goes before `cpus` */
    uint32_t gpus;
    uint64_t memory_mb;
    char gpu_type[GPU_TYPE_LENGTH_MAX + 1]; /* "" for any */
};

/* Reads what people type, and returns it as amount_write would; NULL for a mistake. Jobs need a
 * CPU, so an amount that names none gets one for each GPU, or else one. */
char *amount_parse(struct arena *arena, const char *text, struct error *error);

/* Whether the text is one that amount_parse could have returned. */
bool amount_check(struct arena *arena, const char *text, struct error *error);

/* Returns NULL for "", and for text that it cannot read. */
struct amount *amount_read(struct arena *arena, const char *text);
char *amount_write(struct arena *arena, const struct amount *amount);

/* "8 CPUs, 2 a100 GPUs and 32G"; "" for the whole node. */
char *amount_describe(struct arena *arena, const char *text);

/* The CPUs that it takes on such a node, as the scheduler rounds them. */
uint64_t amount_cpus_on(const struct amount *amount, const NodeGroup *group);

/* What such a node has too little of for it, even when empty: "CPUs", "GPUs" or "memory". NULL if
 * it is large enough. */
const char *amount_lacking_on(const struct amount *amount, const NodeGroup *group);

/* What the scheduler reserves for it on such a node. */
struct amount amount_round_on(const struct amount *amount, const NodeGroup *group);

/* The one amount that gives each of these nodes at least `amount`, in whole cores if the scheduler
 * reserves those. */
struct amount *amount_round(struct arena *arena, const struct amount *amount,
                            const struct machine *machine, const nodeset *nodes);

/* Gives GPUs of no particular type the only type that these nodes have, if the scheduler tracks it.
 * Slurm lets a job that names the type take GPUs that are reserved without one. */
void amount_name_gpu_type(struct arena *arena, struct amount *amount, const struct machine *machine,
                          const nodeset *nodes);

/* Whether `have` is at least `want` in every respect. */
bool amount_covers(const struct amount *have, const struct amount *want);

/* Why the machine's scheduler would not enforce it, or "". */
char *amount_why_unsupported(struct arena *arena, const struct amount *amount,
                             const struct machine *machine);

/* Accounts and limits count a part of a node by the largest fraction that it has of the CPUs, the
 * GPUs or the memory. Such weights are in millionths of a node. */
#define NODE_WEIGHT UINT64_C(1000000)

uint64_t amount_weight_on(const struct amount *amount, const NodeGroup *group);

struct footprint {
    uint64_t weight, cpus;
};

struct footprint amount_footprint(const struct amount *amount, const struct machine *machine,
                                  const nodeset *nodes);

static inline uint64_t weight_seconds(uint64_t weight, int64_t seconds)
{
    return weight / NODE_WEIGHT * (uint64_t)seconds +
           (weight % NODE_WEIGHT * (uint64_t)seconds + NODE_WEIGHT / 2) / NODE_WEIGHT;
}
