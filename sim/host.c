#include "sim/host.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "sim/accounting.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/health_model.h"
#include "sim/narration.h"
#include "sim/network.h"
#include "sim/ops.h"
#include "sim/outsiders.h"
#include "sim/scheduler.h"
#include "sim/selection.h"
#include "sim/shell_calls.h"
#include "sim/updates.h"
#include "sim/users.h"

#define DISK_RETRY_MS 200
#define SLOW_STEP_MS_MAX 60

static void put_item(struct disk_item **disk, const char *key, Bytes value, bool remove)
{
    struct disk_item *item;
    HASH_FIND_STR(*disk, key, item);
    if (item) {
        HASH_DEL(*disk, item);
        free(item);
    }
    if (remove)
        return;
    size_t key_size = strlen(key) + 1;
    item = must_realloc(NULL, sizeof *item + key_size + value.len);
    memcpy(item->key, key, key_size);
    item->value = (Bytes){value.len, (uint8_t *)item->key + key_size};
    if (value.len)
        memcpy(item->value.data, value.data, value.len);
    HASH_ADD_STR(*disk, key, item);
}

static void wipe(struct disk_item **disk)
{
    struct disk_item *item = *disk;
    HASH_CLEAR(hh, *disk);
    for (struct disk_item *next; item; item = next) {
        next = item->hh.next;
        free(item);
    }
}

static void copy_disk(struct disk_item **to, const struct disk_item *from)
{
    wipe(to);
    for (; from; from = from->hh.next)
        put_item(to, from->key, from->value, false);
}

static void apply(struct host *host, const Batch *batch)
{
    PB_EACH (Batch__Item, item, batch, items)
        put_item(&host->disk, item->key, item->value, item->remove);
    checker_on_written(host, batch);
    health_model_check_share(host);
    selection_check_quota(host);
}

static void end_write(struct host *host, bool reaches_disk)
{
    Bytes batch = host->unsynced;
    host->unsynced = (Bytes){0};
    if (reaches_disk && batch.data)
        apply(host, PB_UNPACK(host->world->scratch, batch, batch));
    free(batch.data);
}

static void on_sync_due(struct world *world, struct host *host, const void *data, size_t size)
{
    if (host->disk_full_until > world->now_ms) {
        world_schedule_for_core(host, DISK_RETRY_MS, on_sync_due, data, size);
        host_step(host, (struct event){EVENT_STORE_FAILED, .text = "No space left on device"});
        return;
    }
    end_write(host, true);
    host_step(host, (struct event){.kind = EVENT_SYNCED});
}

static void end_call(struct call *call, Reply *reply)
{
    struct world *world = call->host->world;
    call->reply = reply;
    world->open_calls--;
    TRACE(world, call->host, "answers #%u: %s", (unsigned)call->ticket,
          narrate_reply(world->scratch, reply));
    checker_on_answer(call);
    if (call->then)
        call->then(world, call);
}

static void end_call_unanswered(struct call *call)
{
    Reply *reply = PB_NEW(call->host->world->arena, reply);
    reply->failure->status = FAILURE__STATUS__UNKNOWN;
    reply->failure->code = "unreachable";
    end_call(call, reply);
}

static void on_hooks_done(struct world *world, struct host *host, const void *data, size_t size)
{
    const Record *record = PB_UNPACK(world->scratch, record, ((Bytes){size, (uint8_t *)data}));
    TRACE(world, host, "has run the hooks for %s of %s", record->pending_events[0]->event,
          record->id);
    checker_on_hooks(host, record);
    host_step(host, (struct event){EVENT_NOTIFIED, .name = record->id,
                                   .ticket = record->pending_events[0]->number});
}

static void carry_out(struct host *host, const struct effect *effect)
{
    struct world *world = host->world;
    switch (effect->kind) {
    case EFFECT_STORE:
        INVARIANT(!host->unsynced.data);
        host->unsynced =
            (Bytes){effect->bytes.len, must_memdup(effect->bytes.data, effect->bytes.len)};
        world_schedule_for_core(
            host,
            world_between(world, 1, world_chance(world, world->fault_rates.slow_disk) ? 600 : 4),
            on_sync_due, NULL, 0);
        break;
    case EFFECT_SEND:
        network_send(host, world_host(world, effect->name), effect->bytes);
        break;
    case EFFECT_ANSWER:
        if (world->calls[effect->ticket]->reply)
            world_violate(world, "request #%u was answered twice", (unsigned)effect->ticket);
        else
            end_call(world->calls[effect->ticket], PB_UNPACK(world->arena, reply, effect->bytes));
        break;
    case EFFECT_POLL:
        scheduler_poll(host->scheduler, PB_UNPACK(world->scratch, inventory, effect->bytes),
                       effect->poll_scope);
        break;
    case EFFECT_NATIVE_OP:
        ops_take_native(host->scheduler, effect->name,
                        PB_UNPACK(world->scratch, native_op, effect->bytes));
        break;
    case EFFECT_NODE_OP:
        ops_take_node(host->scheduler, PB_UNPACK(world->scratch, node_op, effect->bytes));
        break;
    case EFFECT_ADMISSION:
        accounting_admit(host, effect->ticket, PB_UNPACK(world->scratch, access, effect->bytes),
                         effect->name);
        break;
    case EFFECT_JOB_HISTORY:
        job_history_read(host->scheduler, PB_UNPACK(world->scratch, job_history, effect->bytes));
        break;
    case EFFECT_NOTIFY:
        world_schedule_for_core(host, world_between(world, 1, 100), on_hooks_done,
                                effect->bytes.data, effect->bytes.len);
        break;
    case EFFECT_EXPAND:
    case EFFECT_EXPAND_RULE:
    case EFFECT_PATCH:
    case EFFECT_ADMIT:
        shell_calls_start(host, effect);
        break;
    case EFFECT_TOKEN:
    case EFFECT_RELOAD:
        world_violate(world, "%s reloads, though no one asked", host->name);
        break;
    case EFFECT_LOG:
        TRACE(world, host, "logs: %s", effect->name);
        if (strstr(effect->name, "resv goes by"))
            host->scheduler->history.is_clock_doubted = !strstr(effect->name, "clock again");
        break;
    case EFFECT_CLOUD:
        cloud_call(host->cloud, PB_UNPACK(world->scratch, cloud_call, effect->bytes));
        break;
    case EFFECT_PROBE:
        health_model_probe(host, effect->bytes);
        break;
    case EFFECT_HOSTS:
    case EFFECT_RECONNECT:
        break;
    }
}

void host_step(struct host *host, struct event event)
{
    struct world *world = host->world;
    event.now_ms = world->now_ms;
    event.wall_ms = host_clock_ms(host);
    job_history_note_clock(host);
    world->latest_clock = MAX(
        world->latest_clock,
        (event.wall_ms - (llabs(host->step_ms) > SIM_CLOCK_ERROR_MS ? host->step_ms : 0)) / 1000);
    if (host->slow_until > world->now_ms)
        host->paused_until = world->now_ms + world_between(world, 1, SLOW_STEP_MS_MAX);
    event.is_hurried =
        event.kind != EVENT_TICK &&
        (host->slow_until > world->now_ms || (world->settings.step_bytes && world->steps % 3 == 0));
    world->steps++;
    struct effects effects = core_step(host->core, &event);
    for (size_t i = 0; i < effects.count; i++)
        carry_out(host, &effects.items[i]);
    int64_t wake_at = core_wake_at(host->core);
    if (wake_at == NEVER)
        heap_remove(&world->ticks, &host->tick);
    else if (!host->tick.place || host->tick.key != wake_at)
        heap_set(&world->ticks, &host->tick, MAX(wake_at, world->now_ms + 1));
}

void host_tick(struct host *host)
{
    if (host->paused_until > host->world->now_ms)
        heap_set(&host->world->ticks, &host->tick, host->paused_until);
    else
        host_step(host, (struct event){.kind = EVENT_TICK});
}

static struct core_config config_of(struct host *host)
{
    struct world *world = host->world;
    struct core_config config = world->settings;
    struct member *members = ARENA_ARRAY(world->scratch, struct member, host->knows_members);
    for (size_t i = 0; i < host->knows_members; i++)
        members[i] = (struct member){world->hosts[i].name,
                                     world->hosts[i].retired && host->knows_retirement};
    config.partition = host->name;
    config.boot = 1 + host->boots;
    config.members = members;
    config.member_count = host->knows_members;
    config.calendar_only = !host->has_scheduler;
    config.has_hooks = host->has_hooks;
    config.capabilities =
        (struct scheduler_capabilities){host->is_like_pbs, host->is_like_pbs, host->is_like_pbs,
                                        host->has_scheduler && !host->is_like_pbs};
    Policy *policy = PB_NEW(world->scratch, policy);
    policy->observes = host->observes;
    if (host->pool_nodes)
        cloud_add_pool(host->cloud, world->scratch, policy);
    if (host->has_checks)
        health_model_add_check(world->scratch, policy);
    if (world->selects)
        selection_add_policy(host, world->scratch, policy);
    updates_add_action(world->scratch, policy);
    config.policy = policy;
    users_configure(host, &config);
    return config;
}

static int by_key(const struct disk_item *a, const struct disk_item *b)
{
    return strcmp(a->key, b->key);
}

void host_start(struct host *host)
{
    struct world *world = host->world;
    if (host->core || host->retired)
        return;
    TRACE(world, host, "starts");
    struct core_config config = config_of(host);
    struct error error;
    host->core = core_create(&config, random_next(&world->random));
    HASH_SORT(host->disk, by_key);
    for (const struct disk_item *item = host->disk; item; item = item->hh.next)
        if (!core_load(host->core, item->key, item->value, &error))
            world_violate(world, "%s cannot load its own store: %s", host->name, error.text);
    host_step(host, (struct event){.kind = EVENT_START});
}

void host_reconfigure(struct host *host)
{
    struct core_config config = config_of(host);
    if (host->core)
        host_step(host, (struct event){EVENT_CONFIGURED, .config = &config});
}

static void end_core(struct host *host)
{
    for (size_t k = 0; host->core && k < PATH_COUNT; k++)
        host->world->paths[k] += core_paths(host->core)[k];
    core_destroy(host->core);
    host->core = NULL;
    host->life++;
    host->paused_until = 0;
    heap_remove(&host->world->ticks, &host->tick);
}

static void on_hangup(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)size;
    host_step(host, (struct event){EVENT_HANGUP, .name = world->hosts[*(const size_t *)data].name});
}

/* A killed process closes its connections, and a dead machine does not. Others may see the close
 * only after the restart. */
static void hang_up(struct host *host)
{
    struct world *world = host->world;
    for (size_t i = 0; host->life % 2 && i < world->host_count; i++)
        if (world->hosts[i].core)
            world_schedule_for_core(&world->hosts[i], i % 3 ? 1 : 900, on_hangup, &host->index,
                                    sizeof host->index);
}

void host_crash(struct host *host, bool keeps_unsynced)
{
    struct world *world = host->world;
    if (!host->core)
        return;
    TRACE(world, host, "crashes%s",
          host->unsynced.data && !keeps_unsynced ? ", losing a write that was not synced" : "");
    end_write(host, keeps_unsynced);
    end_core(host);
    host->scheduler->history.is_clock_doubted = false;
    host->boots += host->life % 2 == 0;
    outsiders_remove_lookalikes(host->scheduler, false);
    hang_up(host);
    for (size_t i = 0, count = world->call_count; i < count; i++)
        if (world->calls[i]->host == host && !world->calls[i]->reply)
            end_call_unanswered(world->calls[i]);
}

void host_back_up(struct host *host)
{
    copy_disk(&host->backup, host->disk);
}

static void *read_item(struct arena *arena, struct disk_item *disk, const char *key,
                       const ProtobufCMessageDescriptor *type)
{
    const struct disk_item *item;
    HASH_FIND_STR(disk, key, item);
    return pb_unpack(arena, type, item ? item->value : (Bytes){0});
}

bool host_has_seen_past_backup(const struct host *witness, const struct host *host)
{
    struct arena *arena = host->world->scratch;
    const Identity *copy = read_item(arena, host->backup, CORE_IDENTITY_KEY, &identity__descriptor);
    const StoredPeer *known =
        read_item(arena, witness->disk, arena_printf(arena, PEER_PREFIX "%s", host->name),
                  &stored_peer__descriptor);
    return !witness->retired && host->incarnation && copy->incarnation == host->incarnation &&
           !copy->restored && known->incarnation == host->incarnation &&
           known->seen->writes > copy->writes;
}

void host_replace_disk(struct host *host, enum replacement replacement)
{
    struct arena *arena = host->world->scratch;
    INVARIANT(!host->core);
    TRACE(host->world, host, "loses its disk%s",
          replacement == DISK_FROM_BACKUP   ? ", and gets a backup"
          : replacement == DISK_ROLLED_BACK ? ", and an old copy is put in its place"
                                            : "");
    host->old_incarnation = replacement == DISK_ROLLED_BACK ? host->incarnation : 0;
    checker_on_disk_lost(host);
    outsiders_remove_lookalikes(host->scheduler, true);
    wipe(&host->disk);
    Batch *batch = PB_NEW(arena, batch);
    Bytes identity = {0};
    for (struct disk_item *item = replacement >= DISK_FROM_BACKUP ? host->backup : NULL; item;
         item = item->hh.next) {
        Batch__Item *copy = PB_NEW(arena, batch__item);
        copy->key = item->key;
        copy->value = item->value;
        if (text_equal(item->key, CORE_IDENTITY_KEY) && replacement != DISK_ROLLED_BACK)
            identity = item->value;
        else
            PB_ADD(arena, batch, items, copy);
    }
    if (replacement != DISK_EMPTY && replacement != DISK_ROLLED_BACK)
        PB_ADD(arena, batch, items, core_mark_restored(arena, host->name, identity)->items[0]);
    apply(host, batch);
}

static void on_call_arrives(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)size;
    struct call *call = world->calls[*(const uint64_t *)data];
    if (call->reply)
        return;
    if (!host->core)
        end_call_unanswered(call);
    else if (host->paused_until > world->now_ms)
        world_schedule(world, host->paused_until - world->now_ms, on_call_arrives, host, data,
                       sizeof call->ticket);
    else
        host_step(host,
                  (struct event){EVENT_REQUEST, .ticket = call->ticket, .request = call->request});
}

struct call *host_call(struct host *host, const Request *request)
{
    struct world *world = host->world;
    struct call *call = ARENA_NEW(world->arena, struct call);
    *call = (struct call){
        .host = host, .request = pb_copy(world->arena, request), .ticket = world->call_count};
    ARENA_PUSH(world->arena, world->calls, world->call_count, call);
    world->open_calls++;
    TRACE(world, host, "is asked #%u: %s", (unsigned)call->ticket,
          narrate_request(world->scratch, request));
    checker_on_call(call);
    world_schedule(world, 0, on_call_arrives, host, &call->ticket, sizeof call->ticket);
    return call;
}

void host_release(struct host *host)
{
    end_write(host, false);
    end_core(host);
    wipe(&host->disk);
    wipe(&host->backup);
}
