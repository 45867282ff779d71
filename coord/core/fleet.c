#include "core/fleet.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "core/cloud.h"
#include "core/persist.h"

struct fleet *fleet_find(struct core *core, const char *name)
{
    struct fleet *fleet = core->cloud ? core->cloud->fleets : NULL;
    while (fleet && !text_equal(fleet->name, name))
        fleet = fleet->next;
    return fleet;
}

static struct fleet *fleet_get(struct core *core, const char *name)
{
    if (!core->cloud)
        core->cloud = must_alloc(sizeof *core->cloud);
    struct fleet **place = &core->cloud->fleets;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
        (*place)->arena = arena_create();
    }
    return *place;
}

struct cloud_node *fleet_find_node(const struct fleet *fleet, const char *name)
{
    struct cloud_node *node;
    HASH_FIND_STR(fleet->nodes, name, node);
    return node;
}

struct cloud_node *fleet_node(struct core *core, struct fleet *fleet, const char *name)
{
    struct cloud_node *node = fleet_find_node(fleet, name);
    if (!node) {
        node = must_alloc(sizeof *node + strlen(name) + 1);
        node->fleet = fleet;
        node->name = memcpy(node + 1, name, strlen(name));
        node->number = UINT32_MAX;
        HASH_ADD_KEYPTR(hh, fleet->nodes, node->name, strlen(name), node);
    }
    /* Before the first look, a number would put it out of order with its neighbours. */
    if (core->scheduler.seen)
        node->number = machine_number(core->machine, name);
    return node;
}

void cloud_configure(struct core *core)
{
    for (struct fleet *fleet = core->cloud ? core->cloud->fleets : NULL; fleet;
         fleet = fleet->next) {
        fleet->pool = NULL;
        for (struct cloud_node *node = fleet->nodes; node; node = node->hh.next)
            node->in_table = node->would_logged = false;
    }
    PB_EACH (Pool, pool, core->config.policy, pools) {
        struct fleet *fleet = fleet_get(core, pool->name);
        struct words names = hostlist_names(core->arena, pool->nodes);
        fleet->pool = pool;
        /* The change may be the cure. */
        fleet->list_at = fleet->call_at = 0;
        memset(fleet->paused_until, 0, sizeof fleet->paused_until);
        for (size_t i = 0; i < names.count; i++)
            fleet_node(core, fleet, names.items[i])->in_table = true;
        core->cloud->hosts_written = false;
    }
}

void cloud_destroy(struct core *core)
{
    for (struct fleet *fleet = core->cloud ? core->cloud->fleets : NULL, *later; fleet;
         fleet = later) {
        struct cloud_node *node = fleet->nodes;
        HASH_CLEAR(hh, fleet->nodes);
        for (struct cloud_node *next; node; node = next) {
            next = node->hh.next;
            free(node->token);
            free(node->id);
            free(node->ended_id);
            free(node->address);
            free(node);
        }
        later = fleet->next;
        if (fleet->shortage.nodes)
            calendar_remove(core->calendar, &fleet->shortage);
        nodeset_free(fleet->shortage.nodes);
        arena_destroy(fleet->arena);
        free(fleet->name);
        free(fleet);
    }
    free(core->cloud);
}

void fleet_save_node(struct core *core, const struct cloud_node *node, enum urgency urgency)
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
                 arena_printf(core->arena, "%s/%s", node->fleet->name, node->name), &stored,
                 urgency);
}

bool cloud_load_node(struct core *core, const char *name, Bytes value)
{
    const StoredInstance *stored = PB_UNPACK(core->arena, stored_instance, value);
    const char *slash = strchr(name, '/');
    if (!stored || !slash || stored->choice >= POOL_CHOICES_MAX)
        return false;
    struct cloud_node *node = fleet_node(
        core, fleet_get(core, arena_strndup(core->arena, name, (size_t)(slash - name))), slash + 1);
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

void fleet_note_boot(struct core *core, struct fleet *fleet, int64_t boot_ms)
{
    if (fleet->boot_count == BOOTS_KEPT)
        memmove(fleet->boot_ms, fleet->boot_ms + 1, --fleet->boot_count * sizeof *fleet->boot_ms);
    fleet->boot_ms[fleet->boot_count++] = (uint32_t)MIN(MAX(boot_ms, 0), UINT32_MAX);
    StoredBoots stored = STORED_BOOTS__INIT;
    stored.boot_ms = fleet->boot_ms;
    stored.n_boot_ms = fleet->boot_count;
    persist_item(core, BOOTS_PREFIX, fleet->name, &stored, LAZY);
}

bool cloud_load_boots(struct core *core, const char *name, Bytes value)
{
    const StoredBoots *stored = PB_UNPACK(core->arena, stored_boots, value);
    struct fleet *fleet = fleet_find(core, name);
    for (size_t i = 0; stored && fleet && i < MIN(stored->n_boot_ms, BOOTS_KEPT); i++)
        fleet->boot_ms[fleet->boot_count++] = stored->boot_ms[i];
    return stored != NULL;
}

bool fleet_note_instance(struct core *core, struct cloud_node *node, const Instance *instance)
{
    bool moved =
        instance->address[0] && !text_equal(instance->address, text_or_empty(node->address));
    bool named = !text_equal(instance->id, text_or_empty(node->id));
    text_keep(&node->id, instance->id);
    if (moved) {
        text_keep(&node->address, instance->address);
        node->address_told = core->cloud->hosts_written = false;
    }
    return moved || named;
}

void fleet_clear_node(struct core *core, struct cloud_node *node)
{
    core->cloud->hosts_written &= !node->address;
    text_keep(&node->token, NULL);
    text_keep(&node->id, NULL);
    text_keep(&node->address, NULL);
    node->stage = STORED_INSTANCE__STAGE__NONE;
    node->booted = node->in_doubt = node->listed = node->would_logged = false;
    node->choice = 0;
    node->launched_ms = 0;
    node->doom = NULL;
    fleet_save_node(core, node, LAZY);
}
