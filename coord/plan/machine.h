/* The nodes of one partition. Each name gets a number that it keeps, and neighbours have
 * consecutive numbers. */
#pragma once

#include "base/nodeset.h"
#include "base/text.h"
#include "proto/pb.h"

struct machine;

/* The caller owns the result. Destroy accepts NULL. */
struct machine *machine_create(void);
void machine_destroy(struct machine *machine);

/* Numbers the names that are new, in the order written. Returns the set of all in the list. */
nodeset *machine_enrol(struct arena *arena, struct machine *machine, const char *list);

/* Replaces what is known of the nodes. Each overlay adds its labels, taints, pool and `unusable`
 * reason to those of its nodes that exist. Returns the nodes that were added, removed or
 * changed. */
nodeset *machine_update(struct arena *arena, struct machine *machine, const Inventory *inventory,
                        NodeGroup *const *overlays, size_t overlay_count);

/* Leaves out names that have no number. */
nodeset *machine_parse(struct arena *arena, const struct machine *machine, const char *list);
char *machine_fold(struct arena *arena, const struct machine *machine, const nodeset *nodes);

/* Borrowed: valid until the next update. */
const nodeset *machine_present(const struct machine *machine);
const nodeset *machine_usable(const struct machine *machine);
size_t machine_group_count(const struct machine *machine);
const NodeGroup *machine_group(const struct machine *machine, size_t index, const nodeset **nodes);

const nodeset *machine_tainted(const struct machine *machine);

/* Only queues that have nodes are listed. */
size_t machine_queue_count(const struct machine *machine);
const Queue *machine_queue(const struct machine *machine, size_t index, const nodeset **nodes);
const char *machine_default_queue(const struct machine *machine);

/* All that its scheduler has, as in plan/counts.h. */
const char *machine_licenses(const struct machine *machine);
const Unsupported *machine_unsupported(const struct machine *machine);

/* NULL if the node is not present. */
const NodeGroup *machine_group_of(const struct machine *machine, uint32_t node);

/* Numbers the name if it is new. A name lasts as long as the machine. */
uint32_t machine_number(struct machine *machine, const char *name);
const char *machine_name(const struct machine *machine, uint32_t node);

struct totals {
    uint64_t cpus, price;
};

struct totals machine_total(const struct machine *machine, const nodeset *nodes);

/* "n[1-2] down, n7 drained" for those of `nodes` that are not usable. */
char *machine_explain(struct arena *arena, const struct machine *machine, const nodeset *nodes);
