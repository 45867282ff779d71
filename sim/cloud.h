/* Models a cloud that is slow, stale, throttled and out of capacity, and the power states that a
 * scheduler like Slurm keeps for its nodes. It also checks that no instance leaks (promise 7). */
#pragma once

#include "sim/world.h"

#define CLOUD_LEAD 2
#define CLOUD_IDLE_LIMIT 8

struct sim_cloud {
    struct host *host;
    bool has_tokens;
    struct instance {
        int node; /* -1 for one that is someone else's */
        char token[64];
        int64_t created_at, boots_at, ended_at;
        size_t capacity; /* the one that it is in, from 1 */
        bool is_unnamed;
    } * instances; /* its id is its index */
    size_t count;
    struct words refused_tokens;
    int64_t full_until, blind_until; /* it has no capacity; its listings fail */
    int64_t dead_until;              /* what it starts does not boot, or ends at once */
    uint32_t batch_max;
    int64_t bucket_full_at; /* of launch calls */
    bool is_limited, reserves;
    bool is_left_out; /* of the configuration */
    struct reserved_capacity {
        char token[64];
        uint32_t count;
        int64_t created_at, ended_at, end;
    } * capacities; /* its id is its index, plus 1 */
    size_t capacity_count;
    struct power_state {
        NodeGroup__Power power;
        int64_t since, busy_at;
        size_t serves; /* the instance that the scheduler talks to while it is on */
        bool silent;
    } nodes[SIM_NODES_MAX];
};

/* Lives as long as the world. */
struct sim_cloud *cloud_create(struct host *host);
void cloud_add_pool(const struct sim_cloud *cloud, struct arena *arena, Policy *policy);

void cloud_call(struct sim_cloud *cloud, const CloudCall *call);

/* Ends a running instance, as a spot market does. */
void cloud_take_one_away(struct sim_cloud *cloud);

/* These model the scheduler's side. */
void cloud_advance(struct sim_cloud *cloud);
void cloud_power(struct sim_cloud *cloud, int node, NodeOp__Action action);

/* Whether a job may start on the node. If the node is off, this asks for it to be powered up. */
bool cloud_take_job(struct sim_cloud *cloud, int node);

/* NULL if every node that is reserved now has one instance that works, and no other has any. */
const char *cloud_problem(struct sim_cloud *cloud, bool none_allowed);

/* Whether any of these nodes is in the pool, and has had no instance that works since that time. */
bool cloud_lacks_nodes(const struct sim_cloud *cloud, nodemask nodes, int64_t since_ms);

/* The nodes whose instance is in no capacity reservation. */
nodemask cloud_nodes_outside(const struct sim_cloud *cloud);
