/* The nodes of one partition. A name keeps its number, and neighbours have consecutive numbers. */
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

/* Replaces what is known of the nodes. Returns those that came, went, failed or recovered. */
nodeset *machine_update(struct arena *arena, struct machine *machine, const Inventory *inventory);

/* Leaves out names that have no number. */
nodeset *machine_parse(struct arena *arena, const struct machine *machine, const char *list);
char *machine_fold(struct arena *arena, const struct machine *machine, const nodeset *nodes);

/* Borrowed: valid until the next update. */
const nodeset *machine_present(const struct machine *machine);
const nodeset *machine_usable(const struct machine *machine);
size_t machine_group_count(const struct machine *machine);
const NodeGroup *machine_group(const struct machine *machine, size_t index, const nodeset **nodes);

/* The present nodes that pass the filter, usable or not. */
nodeset *machine_filter(struct arena *arena, const struct machine *machine, const Filter *filter);

/* "n[1-2] down, n7 drained" for those of `nodes` that are not usable. */
char *machine_explain(struct arena *arena, const struct machine *machine, const nodeset *nodes);

/* Queues that reach all these nodes, or "" if the default queue does. */
char *machine_queues(struct arena *arena, const struct machine *machine, const nodeset *nodes);
