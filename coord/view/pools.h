/* Pools and their nodes, as JSON and in words. */
#pragma once

#include "view/records.h"

/* The median and the longest of the last boots; 0 if none was measured. */
struct boot_times {
    int64_t median_ms, longest_ms;
};

struct boot_times pool_boot_times(struct arena *arena, const PoolReport *pool);

/* What an operator should know about it. */
struct words pool_warnings(struct arena *arena, const PoolReport *pool);

/* The caller owns the result. */
json_object *render_pool(struct arena *arena, const PoolReport *pool);

/* Those of a reply that are in these partitions, likewise. */
json_object *render_pools(struct arena *arena, const Reply *cloud, struct words partitions);
