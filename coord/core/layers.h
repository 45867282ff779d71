/* Joins the layers. These tables hold the callbacks through which a layer reaches those above
 * it. */
#pragma once

#include "partition/partition.h"
#include "paxos/paxos.h"
#include "runtime/hooks.h"

extern const struct runtime_hooks RUNTIME_HOOKS;
extern const struct paxos_hooks PAXOS_HOOKS;
extern const struct partition_hooks PARTITION_HOOKS;

/* Ends the entry's work, and frees it. The store keeps it. */
void layers_destroy_entry(struct core *core, struct entry *entry);
