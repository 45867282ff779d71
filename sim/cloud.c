#include "sim/cloud.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/invariant.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/scheduler.h"

#define LAG_MS_MAX 1200
#define SETTLE_MS 2000
#define RESUME_TIMEOUT_MS 9000
/* Time enough to start or destroy an instance once all is well. */
#define GRACE_SECONDS 12

struct sim_cloud *cloud_create(struct host *host)
{
    struct arena *arena = host->world->arena;
    struct sim_cloud *cloud = ARENA_NEW(arena, struct sim_cloud);
    cloud->host = host;
    cloud->has_tokens = host->pool_nodes && world_chance(host->world, 500);
    ARENA_PUSH(arena, cloud->instances, cloud->count, ((struct instance){-1, "", 0, 0, NEVER}));
    for (int node = 0; node < SIM_NODES_MAX; node++)
        cloud->nodes[node].power = host->has_scheduler && host->pool_nodes >> node & 1
                                       ? NODE_GROUP__POWER__OFF
                                       : NODE_GROUP__POWER__UNMANAGED;
    host->ever_impaired |= host->pool_nodes;
    return cloud;
}

void cloud_add_pool(const struct sim_cloud *cloud, struct arena *arena, Policy *policy)
{
    Pool *pool = PB_NEW(arena, pool);
    pool->name = pool->size->pool = "sky";
    pool->nodes = pool->size->nodes = host_nodes(arena, cloud->host, cloud->host->pool_nodes);
    pool->size->price = 1000000 * (cloud->host->index % 2 + 1);
    pool->lead = CLOUD_LEAD;
    pool->boot_timeout_ms = 5000;
    pool->poll_ms = 1500;
    pool->call_timeout_ms = 1000;
    pool->settle_ms = SETTLE_MS;
    pool->has_tokens = cloud->has_tokens;
    PB_ADD(arena, pool, choices, "spot");
    PB_ADD(arena, pool, choices, "on demand");
    PB_ADD(arena, policy, pools, pool);
    PB_ADD(arena, policy, overlays, pool->size);
}

static int node_of(const struct sim_cloud *cloud, const char *name)
{
    nodemask mask = host_mask(cloud->host, name);
    return mask ? __builtin_ctzll(mask) : -1;
}

static size_t count_live(const struct sim_cloud *cloud, int node)
{
    size_t count = 0;
    for (size_t i = 0; i < cloud->count; i++)
        count += cloud->instances[i].node == node && cloud->instances[i].ended_at == NEVER;
    return count;
}

static void describe(struct sim_cloud *cloud, size_t index, CloudAnswer *answer)
{
    struct arena *arena = cloud->host->world->scratch;
    const struct instance *instance = &cloud->instances[index];
    Instance *item = PB_NEW(arena, instance);
    item->id = cloud->has_tokens ? arena_printf(arena, "%zu", index) : "";
    item->node = instance->node < 0 ? "foreign"
                                    : host_nodes(arena, cloud->host, UINT64_C(1) << instance->node);
    item->address = arena_printf(arena, "10.0.0.%zu", index);
    item->pending = !cloud->host->has_scheduler && instance->boots_at > cloud->host->world->now_ms;
    PB_ADD(arena, answer, instances, item);
}

static void list(struct sim_cloud *cloud, CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    int64_t as_of = world->now_ms - (world_chance(world, world->fault_rates.cloud_lag)
                                         ? world_between(world, 0, LAG_MS_MAX)
                                         : 0);
    /* Tags keep the foreign instance out of a listing. Without tags, only its name shows that it is
     * foreign. */
    for (size_t i = cloud->has_tokens; i < cloud->count; i++)
        if (cloud->instances[i].created_at <= as_of && cloud->instances[i].ended_at > as_of)
            describe(cloud, i, answer);
}

static CloudAnswer__Outcome start(struct sim_cloud *cloud, const CloudCall *call,
                                  CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    for (size_t i = 0; cloud->has_tokens && i < cloud->count; i++) {
        if (!text_equal(cloud->instances[i].token, call->token))
            continue;
        describe(cloud, i, answer);
        return cloud->instances[i].ended_at == NEVER ? CLOUD_ANSWER__OUTCOME__DONE
                                                     : CLOUD_ANSWER__OUTCOME__TOKEN_SPENT;
    }
    if (world->now_ms < cloud->full_until ||
        (!call->choice && world_chance(world, world->fault_rates.cloud_failure)) ||
        words_have(cloud->refused_tokens.items, cloud->refused_tokens.count, call->token)) {
        words_add(world->arena, &cloud->refused_tokens, arena_strdup(world->arena, call->token));
        return CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    }
    struct instance instance = {node_of(cloud, call->instances[0]->node), "", world->now_ms,
                                world_chance(world, world->fault_rates.cloud_failure)
                                    ? NEVER
                                    : world->now_ms + world_between(world, 50, 1500),
                                NEVER};
    snprintf(instance.token, sizeof instance.token, "%s", call->token);
    /* After a lost disk resv may start a second instance, which it then destroys. */
    if (count_live(cloud, instance.node) && !world->checker->disk_was_lost)
        world_violate(world, "promise 7: %s gets a second instance", call->instances[0]->node);
    ARENA_PUSH(world->arena, cloud->instances, cloud->count, instance);
    if (cloud->has_tokens)
        describe(cloud, cloud->count - 1, answer);
    return CLOUD_ANSWER__OUTCOME__DONE;
}

static void stop(struct sim_cloud *cloud, const Instance *named)
{
    struct world *world = cloud->host->world;
    int node = node_of(cloud, named->node);
    if (node < 0)
        world_violate(world, "promise 7: %s destroys an instance that is not its own",
                      cloud->host->name);
    for (size_t i = 0; node >= 0 && i < cloud->count; i++) {
        struct instance *instance = &cloud->instances[i];
        if (instance->node != node || instance->ended_at != NEVER ||
            (cloud->has_tokens && strtoul(named->id, NULL, 10) != i))
            continue;
        if (cloud->nodes[node].power == NODE_GROUP__POWER__ON && cloud->nodes[node].serves == i &&
            scheduler_runs_job(cloud->host->scheduler, node) && !world->checker->disk_was_lost)
            world_violate(world, "cloud: the instance of %s is destroyed under a job", named->node);
        instance->ended_at = world->now_ms;
    }
}

static void on_answer(struct world *world, struct host *host, const void *data, size_t size)
{
    host_step(host,
              (struct event){EVENT_CLOUD, .cloud = PB_UNPACK(world->scratch, cloud_answer,
                                                             ((Bytes){size, (uint8_t *)data}))});
}

/* The data is the caller's `life`, and then the call. A call takes effect even if the caller has
 * crashed. */
static void on_action(struct world *world, struct host *host, const void *data, size_t size)
{
    static const char *const actions[] = {"list", "start", "stop"};
    CloudAnswer *answer = PB_NEW(world->scratch, cloud_answer);
    const CloudCall *call = answer->call =
        PB_UNPACK(world->scratch, cloud_call,
                  ((Bytes){size - sizeof host->life, (uint8_t *)data + sizeof host->life}));
    bool fails = world_chance(world, world->fault_rates.cloud_failure),
         acts = !fails || world_chance(world, 500);
    scheduler_advance(host->scheduler);
    if (acts && call->action == CLOUD_CALL__ACTION__LIST)
        list(host->cloud, answer);
    if (acts && call->action == CLOUD_CALL__ACTION__START)
        answer->outcome = start(host->cloud, call, answer);
    for (size_t i = 0; acts && call->action == CLOUD_CALL__ACTION__STOP && i < call->n_instances;
         i++)
        stop(host->cloud, call->instances[i]);
    if (fails) {
        answer->outcome = acts || !host->cloud->has_tokens || world_chance(world, 500)
                              ? CLOUD_ANSWER__OUTCOME__UNKNOWN
                              : CLOUD_ANSWER__OUTCOME__THROTTLED;
        answer->n_instances /= 2;
    }
    if (call->action != CLOUD_CALL__ACTION__LIST)
        TRACE(world, host, "has its cloud %s %s%s: outcome %d", actions[call->action],
              call->instances[0]->node, acts ? "" : " in vain", answer->outcome);
    Bytes bytes = pb_pack(world->scratch, answer);
    if (*(const uint64_t *)data == host->life)
        world_schedule_for_core(
            host,
            world_between(world, 1, world_chance(world, world->fault_rates.cloud_lag) ? 600 : 20),
            on_answer, bytes.data, bytes.len);
}

void cloud_call(struct sim_cloud *cloud, const CloudCall *call)
{
    struct host *host = cloud->host;
    struct world *world = host->world;
    struct text data = {.arena = world->scratch};
    Bytes bytes = pb_pack(world->scratch, call);
    if (host->observes && call->action != CLOUD_CALL__ACTION__LIST)
        world_violate(world, "%s only observes, but calls its cloud", host->name);
    text_append(&data, (const char *)&host->life, sizeof host->life);
    text_append(&data, (const char *)bytes.data, bytes.len);
    world_schedule(
        world,
        world_between(world, 1, world_chance(world, world->fault_rates.cloud_lag) ? 400 : 20),
        on_action, host, data.bytes, data.length);
}

void cloud_take_one_away(struct sim_cloud *cloud)
{
    struct world *world = cloud->host->world;
    struct instance *instance =
        &cloud->instances[world_between(world, 0, (int64_t)cloud->count - 1)];
    if (instance->node >= 0 && instance->ended_at == NEVER) {
        TRACE(world, cloud->host, "loses the instance of node %d", instance->node + 1);
        instance->ended_at = world->now_ms;
    }
}

static void set_power(struct sim_cloud *cloud, int node, NodeGroup__Power power)
{
    TRACE(cloud->host->world, cloud->host, "has node %d in power state %d", node + 1, power);
    cloud->nodes[node].power = power;
    cloud->nodes[node].since = cloud->nodes[node].busy_at = cloud->host->world->now_ms;
}

static void advance_node(struct sim_cloud *cloud, int node)
{
    struct scheduler *scheduler = cloud->host->scheduler;
    struct power_state *state = &cloud->nodes[node];
    int64_t now_ms = cloud->host->world->now_ms;
    if (state->power == NODE_GROUP__POWER__WAKING)
        set_power(cloud, node, NODE_GROUP__POWER__ASKED);
    /* Slurm ignores a node that booted before it asked. */
    for (size_t i = 0; state->power == NODE_GROUP__POWER__ASKED && i < cloud->count; i++) {
        const struct instance *instance = &cloud->instances[i];
        if (instance->node == node && instance->ended_at == NEVER && instance->boots_at <= now_ms &&
            instance->created_at >= state->since) {
            set_power(cloud, node, NODE_GROUP__POWER__ON);
            state->serves = i;
        }
    }
    bool is_on = state->power == NODE_GROUP__POWER__ON,
         is_late =
             state->power == NODE_GROUP__POWER__ASKED && now_ms - state->since > RESUME_TIMEOUT_MS;
    if (is_late || (is_on && cloud->instances[state->serves].ended_at < now_ms - 500)) {
        state->silent = true;
        scheduler_end_jobs(scheduler, node);
    }
    state->busy_at = scheduler_runs_job(scheduler, node) ? now_ms : state->busy_at;
    if (is_on && now_ms - state->busy_at > CLOUD_IDLE_LIMIT * 1000)
        cloud_power(cloud, node, NODE_OP__ACTION__POWER_DOWN);
    else if (is_late ||
             (state->power == NODE_GROUP__POWER__LEAVING && now_ms - state->since > 1000))
        set_power(cloud, node, NODE_GROUP__POWER__OFF);
}

void cloud_advance(struct sim_cloud *cloud)
{
    for (nodemask rest = cloud->host->has_scheduler ? cloud->host->pool_nodes : 0; rest;
         rest &= rest - 1)
        advance_node(cloud, __builtin_ctzll(rest));
}

void cloud_power(struct sim_cloud *cloud, int node, NodeOp__Action action)
{
    struct scheduler *scheduler = cloud->host->scheduler;
    struct power_state *state = &cloud->nodes[node];
    if (action == NODE_OP__ACTION__POWER_UP && state->power == NODE_GROUP__POWER__OFF) {
        set_power(cloud, node, NODE_GROUP__POWER__WAKING);
    } else if (action == NODE_OP__ACTION__POWER_DOWN && state->power != NODE_GROUP__POWER__OFF) {
        set_power(cloud, node, NODE_GROUP__POWER__LEAVING);
        scheduler_end_jobs(scheduler, node);
        if (scheduler->drains[node] == NODE_GROUP__DRAIN__FENCE)
            scheduler->drains[node] = NODE_GROUP__DRAIN__NONE;
    } else if (action == NODE_OP__ACTION__KEEP_UP) {
        state->busy_at = cloud->host->world->now_ms;
    } else if (action == NODE_OP__ACTION__RESUME) {
        state->silent = false;
        if (state->power == NODE_GROUP__POWER__LEAVING)
            set_power(cloud, node, NODE_GROUP__POWER__OFF);
    }
}

bool cloud_take_job(struct sim_cloud *cloud, int node)
{
    if (cloud->nodes[node].silent || cloud->nodes[node].power == NODE_GROUP__POWER__LEAVING)
        return false;
    if (cloud->nodes[node].power == NODE_GROUP__POWER__OFF)
        set_power(cloud, node, NODE_GROUP__POWER__ASKED);
    return true;
}

const char *cloud_problem(struct sim_cloud *cloud, bool none_allowed)
{
    struct host *host = cloud->host;
    int64_t now = host_now(host);
    nodemask needed = 0, allowed = 0;
    for (struct tracked_id *tracked = host->pool_nodes ? host->world->checker->ids : NULL;
         tracked && !none_allowed; tracked = tracked->hh.next) {
        struct kept_claims claims =
            tracked->id[0] == 'M' ? (struct kept_claims){0}
                                  : ledger_replica(host->world->checker, tracked, host)->claims;
        for (const struct kept_claim *claim = claims.items;
             claim && claim < claims.items + claims.count; claim++) {
            needed |= claim->committed && claim->start < now && claim->end > now + GRACE_SECONDS
                          ? claim->nodes
                          : 0;
            allowed |= claim->start < now + GRACE_SECONDS ? claim->nodes : 0;
        }
        /* An endless series comes and goes on any node. */
        allowed |= tracked->newest && tracked->newest->phase == PHASE__LIVE &&
                           tracked->newest->spec->series->endless
                       ? UINT64_MAX
                       : 0;
    }
    for (nodemask rest = host->retired ? 0 : host->pool_nodes; rest; rest &= rest - 1) {
        int node = __builtin_ctzll(rest);
        size_t count = count_live(cloud, node);
        /* Without instance ids, a second instance left by a lost disk cannot be destroyed
         * separately. */
        if (needed >> node & 1 && !cloud->has_tokens && host->world->checker->disk_was_lost)
            count = MIN(count, 1);
        bool works =
            !host->has_scheduler || (cloud->nodes[node].power == NODE_GROUP__POWER__ON &&
                                     !cloud->nodes[node].silent && !host->scheduler->drains[node]);
        if (needed >> node & 1 ? count != 1 || !works : count > (allowed >> node & 1))
            return arena_printf(host->world->scratch,
                                "promise 7: node %d of %s has %zu instances, and is %sreserved",
                                node + 1, host->name, count, needed >> node & 1 ? "" : "not ");
    }
    return NULL;
}
