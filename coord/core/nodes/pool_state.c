#include "nodes/pool_state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "nodes/cloud.h"
#include "nodes/state.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"

struct pool_state *pool_state_find(struct core *core, const char *name)
{
    struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL;
    while (pool && !text_equal(pool->name, name))
        pool = pool->next;
    return pool;
}

static struct pool_state *pool_state_get(struct core *core, const char *name)
{
    if (!core->nodes->cloud)
        core->nodes->cloud = must_alloc(sizeof *core->nodes->cloud);
    struct pool_state **place = &core->nodes->cloud->pools;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
        (*place)->arena = arena_create();
    }
    return *place;
}

struct cloud_node *pool_state_find_node(const struct pool_state *pool, const char *name)
{
    struct cloud_node *node;
    HASH_FIND_STR(pool->nodes, name, node);
    return node;
}

struct cloud_node *pool_state_node(struct core *core, struct pool_state *pool, const char *name)
{
    struct cloud_node *node = pool_state_find_node(pool, name);
    if (!node) {
        node = must_alloc(sizeof *node + strlen(name) + 1);
        node->pool = pool;
        node->name = memcpy(node + 1, name, strlen(name));
        node->number = UINT32_MAX;
        HASH_ADD_KEYPTR(hh, pool->nodes, node->name, strlen(name), node);
    }
    /* Numbering the node before the first poll would break the scheduler's order of nodes. */
    if (polling_status(core).seen)
        node->number = partition_node_number(core, name);
    return node;
}

void cloud_configure(struct core *core)
{
    for (struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL; pool;
         pool = pool->next) {
        pool->config = NULL;
        if (pool->table)
            partition_review_claims(core, pool->table, core->clock->now, TIME_FOREVER);
        nodeset_free(pool->table);
        pool->table = NULL;
        for (struct cloud_node *node = pool->nodes; node; node = node->hh.next)
            node->in_table = node->is_logged_as_observed = false;
    }
    PB_EACH (Pool, config, core->config->policy, pools) {
        struct pool_state *pool = pool_state_get(core, config->name);
        struct words names = hostlist_names(core->arena, config->nodes);
        pool->config = config;
        /* The new configuration may have fixed the failures, so try again at once. */
        pool->list_at = pool->call_at = pool->name_at = pool->boots_paused_until = 0;
        pool->capacity.call_at = pool->capacity.counted_at = pool->capacity.avoided_until = 0;
        pool->capacity.is_listed = false;
        pool->call_error.text[0] = pool->capacity.shortfall.text[0] = '\0';
        pool->capacity.bookings_hash = 0;
        pool->failed_boots = 0;
        if (pool->failed_rounds) {
            pool->failed_rounds = 0;
            pool->boot_error.text[0] = '\0';
            pool_state_save_boots(core, pool);
        }
        pool->size = (uint32_t)names.count;
        memset(pool->paused_until, 0, sizeof pool->paused_until);
        for (size_t i = 0; i < names.count; i++)
            pool_state_node(core, pool, names.items[i])->in_table = true;
        core->nodes->cloud->hosts_written = false;
    }
}

void cloud_destroy(struct core *core)
{
    for (struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL, *later;
         pool; pool = later) {
        struct cloud_node *node = pool->nodes;
        HASH_CLEAR(hh, pool->nodes);
        for (struct cloud_node *next; node; node = next) {
            next = node->hh.next;
            free(node->token);
            free(node->batch);
            free(node->capacity);
            free(node->end_reason);
            free(node->type);
            free(node->id);
            free(node->ended_id);
            free(node->address);
            free(node->lead.id);
            free(node->lead.accounts);
            free(node);
        }
        later = pool->next;
        if (pool->shortage.nodes)
            partition_remove_obstacle(core, &pool->shortage);
        nodeset_free(pool->shortage.nodes);
        nodeset_free(pool->table);
        free(pool->capacity.id);
        free(pool->capacity.token);
        free(pool->capacity.surplus);
        free(pool->capacity.released);
        nodeset_free(pool->capacity.inside);
        nodeset_free(pool->capacity.outside);
        free(pool->check.answer.data);
        arena_destroy(pool->arena);
        free(pool->name);
        free(pool);
    }
    free(core->nodes->cloud);
}

void pool_state_save_node(struct core *core, const struct cloud_node *node, enum urgency urgency)
{
    StoredInstance stored = STORED_INSTANCE__INIT;
    stored.stage = node->stage;
    stored.asked = node->asked;
    stored.booted = node->booted;
    stored.token = text_or_empty(node->token);
    stored.batch = text_or_empty(node->batch);
    stored.capacity = text_or_empty(node->capacity);
    stored.id = text_or_empty(node->id);
    stored.address = text_or_empty(node->address);
    stored.choice = node->choice;
    stored.launched_ms = (uint64_t)node->launched_ms;
    StoredLead lead = STORED_LEAD__INIT;
    lead.id = text_or_empty(node->lead.id);
    lead.accounts = text_or_empty(node->lead.accounts);
    lead.start = node->lead.start;
    lead.end = node->lead.end;
    stored.lead = node->lead.id ? &lead : NULL;
    persist_item(core, CLOUD_PREFIX,
                 arena_printf(core->arena, "%s/%s", node->pool->name, node->name), &stored,
                 urgency);
}

bool cloud_load_node(struct core *core, const char *name, Bytes value)
{
    const StoredInstance *stored = PB_UNPACK(core->arena, stored_instance, value);
    const char *slash = strchr(name, '/');
    if (!stored || !slash || stored->choice >= POOL_CHOICES_MAX)
        return false;
    struct cloud_node *node = pool_state_node(
        core, pool_state_get(core, arena_strndup(core->arena, name, (size_t)(slash - name))),
        slash + 1);
    node->stage = stored->stage;
    node->asked = stored->asked;
    node->booted = stored->booted;
    text_keep(&node->token, stored->token);
    text_keep(&node->batch, stored->batch);
    text_keep(&node->capacity, stored->capacity);
    text_keep(&node->id, stored->id);
    text_keep(&node->address, stored->address);
    node->choice = stored->choice;
    node->launched_ms = (int64_t)(stored->launched_ms & INT64_MAX);
    text_keep(&node->lead.id, stored->lead->id);
    text_keep(&node->lead.accounts, stored->lead->accounts);
    node->lead.start = stored->lead->start;
    node->lead.end = stored->lead->end;
    node->may_have_started = stored->stage != STORED_INSTANCE__STAGE__NONE;
    return true;
}

void pool_state_add_boot(struct pool_state *pool, int64_t boot_ms)
{
    if (pool->boot_count == BOOTS_KEPT)
        memmove(pool->boot_ms, pool->boot_ms + 1, --pool->boot_count * sizeof *pool->boot_ms);
    pool->boot_ms[pool->boot_count++] = (uint32_t)MIN(MAX(boot_ms, 0), UINT32_MAX);
}

void pool_state_save_boots(struct core *core, const struct pool_state *pool)
{
    StoredBoots stored = STORED_BOOTS__INIT;
    stored.boot_ms = (uint32_t *)pool->boot_ms;
    stored.n_boot_ms = pool->boot_count;
    stored.failed_rounds = pool->failed_rounds;
    stored.failure = pb_text(pool->boot_error.text);
    persist_item(core, BOOTS_PREFIX, pool->name, &stored, LAZY);
}

void pool_state_save_capacity(struct core *core, const struct pool_state *pool,
                              enum urgency urgency)
{
    const struct capacity *capacity = &pool->capacity;
    StoredCapacity stored = STORED_CAPACITY__INIT;
    stored.may_exist = capacity->may_exist;
    stored.id = text_or_empty(capacity->id);
    stored.token = text_or_empty(capacity->token);
    stored.count = capacity->count;
    stored.end = capacity->end;
    stored.is_active = capacity->is_active;
    persist_item(core, CAPACITY_PREFIX, pool->name, &stored, urgency);
}

bool cloud_load_capacity(struct core *core, const char *name, Bytes value)
{
    const StoredCapacity *stored = PB_UNPACK(core->arena, stored_capacity, value);
    if (!stored)
        return false;
    struct capacity *capacity = &pool_state_get(core, name)->capacity;
    capacity->may_exist = stored->may_exist;
    text_keep(&capacity->id, stored->id);
    text_keep(&capacity->token, stored->token);
    capacity->count = stored->count;
    capacity->end = stored->end;
    capacity->is_active = stored->is_active;
    return true;
}

bool cloud_load_boots(struct core *core, const char *name, Bytes value)
{
    const StoredBoots *stored = PB_UNPACK(core->arena, stored_boots, value);
    struct pool_state *pool = pool_state_find(core, name);
    for (size_t i = 0; stored && pool && i < MIN(stored->n_boot_ms, BOOTS_KEPT); i++)
        pool->boot_ms[pool->boot_count++] = stored->boot_ms[i];
    if (stored && pool) {
        pool->failed_rounds = stored->failed_rounds;
        error_set(&pool->boot_error, "%s", stored->failure);
    }
    return stored != NULL;
}

bool pool_state_note_instance(struct core *core, struct cloud_node *node, const Instance *instance)
{
    bool moved =
        instance->address[0] && !text_equal(instance->address, text_or_empty(node->address));
    bool named = !text_equal(instance->id, text_or_empty(node->id));
    text_keep(&node->id, instance->id);
    text_keep(&node->type, instance->type);
    if (instance->ended[0] && !node->end_reason)
        text_keep(&node->end_reason,
                  arena_printf(core->arena, "the cloud has ended it: %s", instance->ended));
    if (moved) {
        text_keep(&node->address, instance->address);
        node->address_told = core->nodes->cloud->hosts_written = false;
    }
    return moved || named;
}

void pool_state_clear_node(struct core *core, struct cloud_node *node)
{
    core->nodes->cloud->hosts_written &= !node->address;
    text_keep(&node->token, NULL);
    text_keep(&node->batch, NULL);
    text_keep(&node->capacity, NULL);
    text_keep(&node->end_reason, NULL);
    text_keep(&node->type, NULL);
    node->is_spent = node->is_unnamed = false;
    text_keep(&node->id, NULL);
    text_keep(&node->address, NULL);
    node->stage = STORED_INSTANCE__STAGE__NONE;
    node->booted = node->may_have_started = node->listed = node->is_logged_as_observed = false;
    node->choice = 0;
    node->launched_ms = 0;
    node->replace_reason = NULL;
    pool_state_save_node(core, node, LAZY);
}

struct cloud_node *pool_state_find_in_table(struct core *core, const char *name)
{
    for (const struct pool_state *pool = core->nodes->cloud ? core->nodes->cloud->pools : NULL;
         pool; pool = pool->next) {
        struct cloud_node *node = pool_state_find_node(pool, name);
        if (node && node->in_table)
            return node;
    }
    return NULL;
}

bool cloud_is_off(struct core *core, uint32_t number)
{
    const struct cloud_node *node =
        pool_state_find_in_table(core, machine_name(partition_machine(core), number));
    return node && (!node->booted || node->stage != STORED_INSTANCE__STAGE__STARTED);
}

char *pool_state_new_token(struct core *core)
{
    return arena_printf(core->arena, "resv-%" PRIx64 "-%016" PRIx64, core->identity->run,
                        random_draw(core));
}

void pool_state_call(struct core *core, const struct pool_state *pool, CloudCall *request,
                     CloudCall__Action action)
{
    request->action = action;
    request->pool = pool->name;
    outbox_add(core, (struct effect){EFFECT_CLOUD, .bytes = pb_pack(core->arena, request)});
}
