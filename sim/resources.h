/* Shares, licences and urgent reservations: what clients ask for, how a scheduler gives out cores,
 * and promise 1 for them. Only a world with `shares` has any. */
#pragma once

#include "sim/ledger.h"
#include "sim/scheduler.h"

#define NODE_CPUS 4
#define LICENSE "seat"
#define LICENSE_COUNT 3 /* on each host */

/* The CPUs of an amount; 0 for whole nodes. */
uint32_t resources_cpus(const char *amount);
uint32_t resources_seats(const char *licenses);

/* How many CPUs of each of its nodes count against limits. */
static inline uint32_t resources_counted(uint32_t cpus)
{
    return cpus ? cpus : NODE_CPUS;
}

void resources_draw(struct world *world, Create *create);
void resources_draw_change(struct world *world, Spec *spec, Need *need);

/* Gives the nodes their CPUs, and the host its licences. Most of those go while its first node is
 * down. */
void resources_add_to_inventory(const struct scheduler *scheduler, Inventory *inventory);
char *resources_amount(struct arena *arena, const struct host *host, uint32_t cpus);
char *resources_licenses(struct arena *arena, uint32_t seats);

/* Whether two natives would have the same CPUs, if their times overlapped. */
bool resources_collide(const struct host *host, const struct native *a, const struct native *b);

/* Gives a new share cores that are free throughout. False if there are too few, or too few
 * licences. */
bool resources_allot(const struct scheduler *scheduler, struct native *wanted);

/* The same for a change. As in Slurm, a share keeps its cores. */
bool resources_keep(struct scheduler *scheduler, const struct native *old, struct native *wanted);

/* Checks that a new claim takes no more CPUs or licences than the others leave. */
void resources_check_claim(struct checker *checker, const struct tracked_id *tracked,
                           const struct replica *replica, const struct kept_claims *before,
                           const struct kept_claim *claim);

/* Checks that an urgent reservation may end these jobs now. */
void resources_check_eviction(struct host *host, const char *id, const NativeOp *op);

/* NULL if a settled slot has the share and the licences that it asks for. */
const char *resources_problem(const Record *record, const Slot *slot);

/* Moves the scheduler's floating natives on to the present. */
void resources_float(struct scheduler *scheduler);

/* Once all has settled: what is wrong with the shard's busy nodes, or NULL. `native` may be NULL.
 */
const char *resources_busy_problem(const struct host *host, const Record *record, const Slot *slot,
                                   const Shard *shard, const struct native *native);
