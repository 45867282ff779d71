#include "nodes/health_drains.h"

#include "nodes/health.h"

#include "nodes/node_ops.h"
#include "nodes/state.h"
#include "partition/partition.h"
#include "runtime/entry.h"
#include "runtime/peers.h"

#include "nodes/health_state.h"

/* Returns the check that has marked the node, or NULL. In that case *cleared says whether the node
 * has passed every check. */
static const struct node_check *failing_check_of(struct core *core, const char *node, bool *cleared)
{
    *cleared = true;
    EACH_CHECK (check, core) {
        const struct node_check *node_check = health_state_find(check, node);
        if (node_check && node_check->drains)
            return node_check;
        *cleared &= !node_check || (node_check->passed && !health_state_failure(node_check));
    }
    return NULL;
}

void health_drains_reconcile(struct core *core)
{
    bool cleared;
    EACH_CHECK (check, core) {
        for (struct node_check *node_check = check->drained ? check->nodes : NULL; node_check;
             node_check = node_check->hh.next) {
            const NodeGroup *group =
                node_check->drains ? machine_group_of(partition_machine(core), node_check->number)
                                   : NULL;
            if (group && !group->drain && !group->silent &&
                failing_check_of(core, node_check->name, &cleared) == node_check)
                node_ops_add(core, NODE_OP__ACTION__DRAIN, node_check->name,
                             arena_printf(core->arena, "%s: %s", check->name,
                                          health_state_failure(node_check)));
        }
    }
    for (size_t i = 0; i < machine_group_count(partition_machine(core)); i++) {
        const nodeset *nodes;
        if (machine_group(partition_machine(core), i, &nodes)->drain != NODE_GROUP__DRAIN__HEALTH)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, nodes);
        for (uint32_t k = 0; k < nodeset_count(nodes); k++)
            if (!failing_check_of(core, machine_name(partition_machine(core), numbers[k]),
                                  &cleared) &&
                cleared)
                node_ops_add(core, NODE_OP__ACTION__UNDRAIN,
                             machine_name(partition_machine(core), numbers[k]), NULL);
    }
}

NodeGroup *health_overlay(struct core *core)
{
    NodeGroup *overlay = PB_NEW(core->arena, node_group);
    struct text names = {.arena = core->arena};
    EACH_CHECK (check, core)
        for (const struct node_check *node_check = check->drained ? check->nodes : NULL; node_check;
             node_check = node_check->hh.next)
            if (node_check->drains)
                text_addf(&names, "%s,", node_check->name);
    overlay->nodes = text_string(&names);
    overlay->unusable = "drained";
    return overlay;
}

struct words health_list_failures(struct core *core, size_t limit)
{
    struct words lines = {0};
    EACH_CHECK (check, core)
        EACH_NODE_CHECK (node_check, check)
            if (health_state_failure(node_check) && lines.count < limit)
                words_add(core->arena, &lines,
                          arena_printf(core->arena, "%s: %s: %s%s", node_check->name, check->name,
                                       health_state_failure(node_check),
                                       node_check->drains ? "" : " (not drained)"));
    return lines;
}
