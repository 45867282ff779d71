#include "sim/cloud.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/scheduler.h"

#define LAG_MS_MAX 1200
#define SETTLE_MS 2000
#define CALL_EVERY_MS 400
#define CALL_BURST 2
#define RESUME_TIMEOUT_MS 9000
/* Time enough to start or destroy an instance once all is well. */
#define GRACE_SECONDS 12

struct sim_cloud *cloud_create(struct host *host)
{
    struct arena *arena = host->world->arena;
    struct sim_cloud *cloud = ARENA_NEW(arena, struct sim_cloud);
    cloud->host = host;
    cloud->has_tokens = host->pool_nodes && world_chance(host->world, 500);
    cloud->batch_max = 1;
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
    if (cloud->is_left_out)
        return;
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
    pool->calls->every_ms = cloud->is_limited ? CALL_EVERY_MS : 0;
    pool->calls->burst = CALL_BURST + 1; /* Others use the account too. */
    pool->calls_at_once = cloud->batch_max > 1 ? 1 : 8;
    pool->reserves_capacity = cloud->reserves;
    pool->capacity_ahead = cloud->host->index % 2 ? 50 : TIME_MAX;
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

static void describe(struct sim_cloud *cloud, size_t index, int64_t as_of, CloudAnswer *answer)
{
    struct arena *arena = cloud->host->world->scratch;
    const struct instance *instance = &cloud->instances[index];
    Instance *item = PB_NEW(arena, instance);
    item->id = cloud->has_tokens ? arena_printf(arena, "%zu", index) : "";
    item->node = instance->node < 0 ? "foreign"
                                    : host_nodes(arena, cloud->host, UINT64_C(1) << instance->node);
    item->address = arena_printf(arena, "10.0.0.%zu", index);
    item->pending = !cloud->host->has_scheduler && instance->boots_at > cloud->host->world->now_ms;
    item->token = cloud->has_tokens ? pb_text(instance->token) : "";
    item->is_unnamed = instance->is_unnamed;
    item->ended = instance->ended_at <= as_of ? "it is gone" : "";
    PB_ADD(arena, answer, instances, item);
}

static uint32_t count_inside(const struct sim_cloud *cloud, size_t id)
{
    uint32_t count = 0;
    for (size_t i = 0; i < cloud->count; i++)
        count += cloud->instances[i].capacity == id && cloud->instances[i].ended_at == NEVER;
    return count;
}

static void describe_capacity(struct sim_cloud *cloud, size_t id, int64_t as_of,
                              CloudAnswer *answer)
{
    struct arena *arena = cloud->host->world->scratch;
    const struct reserved_capacity *reserved = &cloud->capacities[id - 1];
    Capacity *item = PB_NEW(arena, capacity);
    item->id = arena_printf(arena, "%zu", id);
    item->count = reserved->count;
    item->end = reserved->end;
    item->has_ended = reserved->ended_at <= as_of;
    item->is_active = !item->has_ended;
    PB_ADD(arena, answer, capacities, item);
}

static CloudAnswer__Outcome list(struct sim_cloud *cloud, const CloudCall *call,
                                 CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    if (world->now_ms < cloud->blind_until)
        return cloud->blind_until % 2 ? CLOUD_ANSWER__OUTCOME__REFUSED
                                      : CLOUD_ANSWER__OUTCOME__UNREACHED;
    int64_t as_of = world->now_ms - (world_chance(world, world->fault_rates.cloud_lag)
                                         ? world_between(world, 0, LAG_MS_MAX)
                                         : 0);
    answer->batch_max = cloud->batch_max;
    /* Tags keep the foreign instance out of a listing. Without tags, only its name shows that it is
     * foreign. Some instances that have ended are listed for a while, and some just vanish. */
    for (size_t i = cloud->has_tokens; i < cloud->count; i++)
        if (cloud->instances[i].created_at <= as_of &&
            cloud->instances[i].ended_at > as_of - (cloud->has_tokens && i % 4 ? 10000 : 0))
            describe(cloud, i, as_of, answer);
    for (size_t i = 0; call->lists_capacity && i < cloud->capacity_count; i++)
        if (cloud->capacities[i].created_at <= as_of &&
            cloud->capacities[i].ended_at > as_of - 3000)
            describe_capacity(cloud, i + 1, as_of, answer);
    return CLOUD_ANSWER__OUTCOME__DONE;
}

static void start_one(struct sim_cloud *cloud, const CloudCall *call, const char *node,
                      CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    bool is_dead = world->now_ms < cloud->dead_until;
    struct instance instance = {node_of(cloud, node),
                                "",
                                world->now_ms,
                                is_dead || world_chance(world, world->fault_rates.cloud_failure)
                                    ? NEVER
                                    : world->now_ms + world_between(world, 50, 1500),
                                is_dead && cloud->dead_until % 2 ? world->now_ms + 1 : NEVER,
                                strtoul(call->capacity->id, NULL, 10),
                                call->batch[0]};
    snprintf(instance.token, sizeof instance.token, "%s", call->token);
    /* After a lost disk resv may start a second instance, which it then destroys. */
    if (count_live(cloud, instance.node) && !world->checker->disk_was_lost)
        world_violate(world, "promise 7: %s gets a second instance", node);
    ARENA_PUSH(world->arena, cloud->instances, cloud->count, instance);
    if (cloud->has_tokens)
        describe(cloud, cloud->count - 1, world->now_ms, answer);
}

static bool is_throttled(struct sim_cloud *cloud)
{
    int64_t now_ms = cloud->host->world->now_ms;
    if (cloud->is_limited && cloud->bucket_full_at - now_ms > (CALL_BURST - 1) * CALL_EVERY_MS)
        return true;
    cloud->bucket_full_at = MAX(cloud->bucket_full_at, now_ms) + CALL_EVERY_MS;
    return false;
}

/* A full cloud still has what is reserved. Any other may have only a part of a batch. */
static size_t room_for(struct sim_cloud *cloud, const CloudCall *call)
{
    struct world *world = cloud->host->world;
    size_t id = strtoul(call->capacity->id, NULL, 10);
    if (id) {
        const struct reserved_capacity *reserved = &cloud->capacities[id - 1];
        return reserved->ended_at == NEVER
                   ? reserved->count - MIN(reserved->count, count_inside(cloud, id))
                   : 0;
    }
    if (world->now_ms < cloud->full_until)
        return 0;
    return !call->choice && world_chance(world, world->fault_rates.cloud_failure)
               ? (size_t)world_between(world, 0, (int64_t)call->n_instances - 1)
               : call->n_instances;
}

static CloudAnswer__Outcome start(struct sim_cloud *cloud, const CloudCall *call,
                                  CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    if (is_throttled(cloud))
        return CLOUD_ANSWER__OUTCOME__THROTTLED;
    bool is_spent = false;
    for (size_t i = 0; cloud->has_tokens && i < cloud->count; i++) {
        if (!text_equal(cloud->instances[i].token, call->token))
            continue;
        describe(cloud, i, world->now_ms, answer);
        is_spent |= cloud->instances[i].ended_at != NEVER && i % 2;
    }
    if (answer->n_instances)
        return is_spent ? CLOUD_ANSWER__OUTCOME__TOKEN_SPENT : CLOUD_ANSWER__OUTCOME__DONE;
    size_t room = words_have(cloud->refused_tokens.items, cloud->refused_tokens.count, call->token)
                      ? 0
                      : room_for(cloud, call);
    if (!room) {
        words_add(world->arena, &cloud->refused_tokens, arena_strdup(world->arena, call->token));
        return CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    }
    for (size_t i = 0; i < MIN(room, call->n_instances); i++)
        start_one(cloud, call, call->instances[i]->node, answer);
    return CLOUD_ANSWER__OUTCOME__DONE;
}

static CloudAnswer__Outcome reserve(struct sim_cloud *cloud, const CloudCall *call,
                                    CloudAnswer *answer)
{
    struct world *world = cloud->host->world;
    size_t id = strtoul(call->capacity->id, NULL, 10);
    for (size_t i = 0; !call->capacity->id[0] && i < cloud->capacity_count; i++)
        id = text_equal(cloud->capacities[i].token, call->token) ? i + 1 : id;
    if (world->now_ms < cloud->full_until &&
        call->capacity->count > (id ? cloud->capacities[id - 1].count : 0))
        return CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    if (!id) {
        ARENA_PUSH(world->arena, cloud->capacities, cloud->capacity_count,
                   ((struct reserved_capacity){"", 0, world->now_ms, NEVER}));
        id = cloud->capacity_count;
        snprintf(cloud->capacities[id - 1].token, sizeof cloud->capacities->token, "%s",
                 call->token);
    }
    struct reserved_capacity *reserved = &cloud->capacities[id - 1];
    if (reserved->ended_at != NEVER)
        return CLOUD_ANSWER__OUTCOME__REFUSED;
    if (call->capacity->id[0] || !reserved->count) {
        reserved->count = call->capacity->count;
        reserved->end = call->capacity->end;
    }
    if (call->action == CLOUD_CALL__ACTION__RELEASE)
        reserved->ended_at = world->now_ms;
    describe_capacity(cloud, id, world->now_ms, answer);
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

static CloudAnswer__Outcome act(struct sim_cloud *cloud, const CloudCall *call, CloudAnswer *answer)
{
    if (call->action == CLOUD_CALL__ACTION__LIST)
        return list(cloud, call, answer);
    if (call->action == CLOUD_CALL__ACTION__START)
        return start(cloud, call, answer);
    if (call->action == CLOUD_CALL__ACTION__RESERVE || call->action == CLOUD_CALL__ACTION__RELEASE)
        return reserve(cloud, call, answer);
    PB_EACH (Instance, instance, call, instances) {
        if (call->action == CLOUD_CALL__ACTION__STOP) {
            stop(cloud, instance);
        } else if (call->action == CLOUD_CALL__ACTION__NAME) {
            cloud->instances[strtoul(instance->id, NULL, 10)].is_unnamed = false;
            PB_ADD(cloud->host->world->scratch, answer, instances, instance);
        }
    }
    return CLOUD_ANSWER__OUTCOME__DONE;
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
    static const char *const actions[] = {"list",    "start",   "stop", "name",
                                          "reserve", "release", "check"};
    CloudAnswer *answer = PB_NEW(world->scratch, cloud_answer);
    const CloudCall *call = answer->call =
        PB_UNPACK(world->scratch, cloud_call,
                  ((Bytes){size - sizeof host->life, (uint8_t *)data + sizeof host->life}));
    bool fails = world_chance(world, world->fault_rates.cloud_failure),
         acts = !fails || world_chance(world, 500);
    scheduler_advance(host->scheduler);
    if (acts)
        answer->outcome = act(host->cloud, call, answer);
    if (fails) {
        answer->outcome = acts || !host->cloud->has_tokens || world_chance(world, 500)
                              ? CLOUD_ANSWER__OUTCOME__UNKNOWN
                              : CLOUD_ANSWER__OUTCOME__THROTTLED;
        answer->n_instances /= 2;
    }
    answer->why = answer->outcome ? "so says the cloud" : "";
    if (call->action != CLOUD_CALL__ACTION__LIST)
        TRACE(world, host, "has its cloud %s %s%s: outcome %d", actions[call->action],
              call->batch[0]      ? call->batch
              : call->n_instances ? call->instances[0]->node
                                  : call->capacity->id,
              acts ? "" : " in vain", answer->outcome);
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

bool cloud_lacks_nodes(const struct sim_cloud *cloud, nodemask nodes, int64_t since_ms)
{
    nodes &= cloud->host->pool_nodes;
    for (const struct instance *instance = cloud->instances + 1;
         instance < cloud->instances + cloud->count; instance++)
        if (instance->boots_at <= cloud->host->world->now_ms && instance->ended_at > since_ms)
            nodes &= ~(UINT64_C(1) << instance->node);
    return nodes;
}

/* One capacity reservation has room for all that is booked soon, and for no node that is not
 * booked. */
nodemask cloud_nodes_outside(const struct sim_cloud *cloud)
{
    nodemask nodes = 0;
    for (const struct instance *one = cloud->instances; one < cloud->instances + cloud->count;
         one++)
        if (one->node >= 0 && one->ended_at == NEVER &&
            (!one->capacity || cloud->capacities[one->capacity - 1].ended_at != NEVER))
            nodes |= UINT64_C(1) << one->node;
    return nodes;
}

static const char *capacity_problem(const struct sim_cloud *cloud, nodemask needed, nodemask booked)
{
    uint32_t places = 0, count = 0;
    for (size_t i = 0; i < cloud->capacity_count; i++) {
        count += cloud->capacities[i].ended_at == NEVER;
        places += cloud->capacities[i].ended_at == NEVER ? cloud->capacities[i].count : 0;
    }
    if (count > 1 || (int)places > __builtin_popcountll(booked & cloud->host->pool_nodes))
        return "promise 7: a capacity reservation outlives its reason";
    return cloud->reserves && (int)places < __builtin_popcountll(needed & cloud->host->pool_nodes &
                                                                 ~cloud_nodes_outside(cloud))
               ? "the capacity for booked nodes is not reserved"
               : NULL;
}

const char *cloud_problem(struct sim_cloud *cloud, bool none_allowed)
{
    struct host *host = cloud->host;
    int64_t now = host_now(host);
    nodemask needed = 0, allowed = 0, booked = 0;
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
            booked |= claim->nodes;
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
    for (size_t i = 0; !host->retired && i < cloud->count; i++)
        if (cloud->instances[i].is_unnamed && cloud->instances[i].ended_at == NEVER &&
            needed >> cloud->instances[i].node & 1)
            return "an instance of a batch has no tag of its own";
    return host->retired ? NULL : capacity_problem(cloud, needed, booked | allowed);
}
