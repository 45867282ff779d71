#include "nodes/pool_state.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "nodes/cloud.h"
#include "nodes/state.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/persist.h"

struct pool_state *pool_state_find(struct core *core, const char *name)
{
    struct pool_state *state = core->nodes->cloud ? core->nodes->cloud->states : NULL;
    while (state && !text_equal(state->name, name))
        state = state->next;
    return state;
}

static struct pool_state *pool_state_get(struct core *core, const char *name)
{
    if (!core->nodes->cloud)
        core->nodes->cloud = must_alloc(sizeof *core->nodes->cloud);
    struct pool_state **place = &core->nodes->cloud->states;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
        (*place)->arena = arena_create();
    }
    return *place;
}

struct cloud_node *pool_state_find_node(const struct pool_state *state, const char *name)
{
    struct cloud_node *node;
    HASH_FIND_STR(state->nodes, name, node);
    return node;
}

struct cloud_node *pool_state_node(struct core *core, struct pool_state *state, const char *name)
{
    struct cloud_node *node = pool_state_find_node(state, name);
    if (!node) {
        node = must_alloc(sizeof *node + strlen(name) + 1);
        node->state = state;
        node->name = memcpy(node + 1, name, strlen(name));
        node->number = UINT32_MAX;
        HASH_ADD_KEYPTR(hh, state->nodes, node->name, strlen(name), node);
    }
    /* Before the first look, a number would put it out of order with its neighbours. */
    if (polling_status(core).seen)
        node->number = partition_node_number(core, name);
    return node;
}

void cloud_configure(struct core *core)
{
    for (struct pool_state *state = core->nodes->cloud ? core->nodes->cloud->states : NULL; state;
         state = state->next) {
        state->pool = NULL;
        for (struct cloud_node *node = state->nodes; node; node = node->hh.next)
            node->in_table = node->would_logged = false;
    }
    PB_EACH (Pool, pool, core->config->policy, pools) {
        struct pool_state *state = pool_state_get(core, pool->name);
        struct words names = hostlist_names(core->arena, pool->nodes);
        state->pool = pool;
        /* The change may be the cure. */
        state->list_at = state->call_at = 0;
        memset(state->paused_until, 0, sizeof state->paused_until);
        for (size_t i = 0; i < names.count; i++)
            pool_state_node(core, state, names.items[i])->in_table = true;
        core->nodes->cloud->hosts_written = false;
    }
}

void cloud_destroy(struct core *core)
{
    for (struct pool_state *state = core->nodes->cloud ? core->nodes->cloud->states : NULL, *later;
         state; state = later) {
        struct cloud_node *node = state->nodes;
        HASH_CLEAR(hh, state->nodes);
        for (struct cloud_node *next; node; node = next) {
            next = node->hh.next;
            free(node->token);
            free(node->id);
            free(node->ended_id);
            free(node->address);
            free(node);
        }
        later = state->next;
        if (state->shortage.nodes)
            partition_remove_obstacle(core, &state->shortage);
        nodeset_free(state->shortage.nodes);
        arena_destroy(state->arena);
        free(state->name);
        free(state);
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
    stored.id = text_or_empty(node->id);
    stored.address = text_or_empty(node->address);
    stored.choice = node->choice;
    stored.launched_ms = (uint64_t)node->launched_ms;
    persist_item(core, CLOUD_PREFIX,
                 arena_printf(core->arena, "%s/%s", node->state->name, node->name), &stored,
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
    text_keep(&node->id, stored->id);
    text_keep(&node->address, stored->address);
    node->choice = stored->choice;
    node->launched_ms = (int64_t)(stored->launched_ms & INT64_MAX);
    node->in_doubt = stored->stage != STORED_INSTANCE__STAGE__NONE;
    return true;
}

void pool_state_note_boot(struct core *core, struct pool_state *state, int64_t boot_ms)
{
    if (state->boot_count == BOOTS_KEPT)
        memmove(state->boot_ms, state->boot_ms + 1, --state->boot_count * sizeof *state->boot_ms);
    state->boot_ms[state->boot_count++] = (uint32_t)MIN(MAX(boot_ms, 0), UINT32_MAX);
    StoredBoots stored = STORED_BOOTS__INIT;
    stored.boot_ms = state->boot_ms;
    stored.n_boot_ms = state->boot_count;
    persist_item(core, BOOTS_PREFIX, state->name, &stored, LAZY);
}

bool cloud_load_boots(struct core *core, const char *name, Bytes value)
{
    const StoredBoots *stored = PB_UNPACK(core->arena, stored_boots, value);
    struct pool_state *state = pool_state_find(core, name);
    for (size_t i = 0; stored && state && i < MIN(stored->n_boot_ms, BOOTS_KEPT); i++)
        state->boot_ms[state->boot_count++] = stored->boot_ms[i];
    return stored != NULL;
}

bool pool_state_note_instance(struct core *core, struct cloud_node *node, const Instance *instance)
{
    bool moved =
        instance->address[0] && !text_equal(instance->address, text_or_empty(node->address));
    bool named = !text_equal(instance->id, text_or_empty(node->id));
    text_keep(&node->id, instance->id);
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
    text_keep(&node->id, NULL);
    text_keep(&node->address, NULL);
    node->stage = STORED_INSTANCE__STAGE__NONE;
    node->booted = node->in_doubt = node->listed = node->would_logged = false;
    node->choice = 0;
    node->launched_ms = 0;
    node->replace_reason = NULL;
    pool_state_save_node(core, node, LAZY);
}

struct cloud_node *pool_state_find_in_table(struct core *core, const char *name)
{
    for (const struct pool_state *state = core->nodes->cloud ? core->nodes->cloud->states : NULL;
         state; state = state->next) {
        struct cloud_node *node = pool_state_find_node(state, name);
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
