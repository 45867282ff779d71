#include "nodes/health_state.h"

#include "nodes/health.h"
#include <stdlib.h>
#include <uthash.h>

#include "nodes/state.h"
#include "runtime/persist.h"

struct check_state *health_state_check(struct core *core, const char *name)
{
    if (!core->nodes->health)
        core->nodes->health = must_alloc(sizeof *core->nodes->health);
    struct check_state **place = &core->nodes->health->checks;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
    }
    return *place;
}

struct node_check *health_state_find(const struct check_state *check, const char *node)
{
    struct node_check *node_check;
    HASH_FIND_STR(check->nodes, node, node_check);
    return node_check;
}

struct node_check *health_state_node(struct check_state *check, const char *node)
{
    struct node_check *node_check = health_state_find(check, node);
    if (!node_check) {
        node_check = must_alloc(sizeof *node_check + strlen(node) + 1);
        node_check->check = check;
        memcpy(node_check->name, node, strlen(node));
        HASH_ADD_STR(check->nodes, name, node_check);
    }
    return node_check;
}

void health_configure(struct core *core)
{
    EACH_CHECK (check, core)
        check->config = NULL;
    PB_EACH (HealthCheck, config, core->config->policy, checks)
        health_state_check(core, config->name)->config = config;
    if (core->nodes->health)
        core->nodes->health->groups_hash = 0;
}

void health_destroy(struct core *core)
{
    for (struct check_state *check = core->nodes->health ? core->nodes->health->checks : NULL,
                            *later;
         check; check = later) {
        struct node_check *node_check = check->nodes;
        HASH_CLEAR(hh, check->nodes);
        for (struct node_check *next; node_check; node_check = next) {
            char *texts[] = {node_check->check_failure, node_check->script_failure,
                             node_check->reservation,   node_check->user,
                             node_check->due,           node_check->due_user};
            for (size_t i = 0; i < COUNT_OF(texts); i++)
                free(texts[i]);
            next = node_check->hh.next;
            timer_cancel(core, &node_check->timer);
            free(node_check);
        }
        later = check->next;
        free(check->name);
        free(check);
    }
    free(core->nodes->health);
}

void health_state_save(struct core *core, const struct node_check *node_check, enum urgency urgency)
{
    StoredHealth stored = STORED_HEALTH__INIT;
    stored.check_failure = text_or_empty(node_check->check_failure);
    stored.step_failure = text_or_empty(node_check->script_failure);
    stored.reservation = text_or_empty(node_check->reservation);
    stored.user = text_or_empty(node_check->user);
    stored.prepared = node_check->prepared;
    stored.drains = node_check->drains;
    persist_item(core, HEALTH_PREFIX,
                 arena_printf(core->arena, "%s/%s", node_check->check->name, node_check->name),
                 &stored, urgency);
}

bool health_load(struct core *core, const char *name, Bytes value)
{
    const StoredHealth *stored = PB_UNPACK(core->arena, stored_health, value);
    const char *slash = strchr(name, '/');
    if (!stored || !slash)
        return false;
    struct node_check *node_check = health_state_node(
        health_state_check(core, arena_strndup(core->arena, name, (size_t)(slash - name))),
        slash + 1);
    text_keep(&node_check->check_failure, stored->check_failure);
    text_keep(&node_check->script_failure, stored->step_failure);
    text_keep(&node_check->reservation, stored->reservation);
    text_keep(&node_check->user, stored->user);
    node_check->prepared = stored->prepared;
    node_check->drains = stored->drains;
    node_check->check->drained += node_check->drains;
    return true;
}

const char *health_state_failure(const struct node_check *node_check)
{
    return node_check->script_failure ? node_check->script_failure : node_check->check_failure;
}
