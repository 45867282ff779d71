#include "plan/machine.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/node_names.h"

struct machine {
    struct node_names *names;
    struct arena *hashes_arena;
    size_t node_count;
    uint64_t *node_hashes; /* by node: a hash of its properties and state; 0 if it is absent */

    struct arena *state_arena;
    Inventory *inventory; /* without natives and jobs */
    nodeset **group_nodes, **queue_nodes;
    nodeset *present, *usable, *tainted;
};

static void clear_state(struct machine *machine)
{
    arena_reset(machine->state_arena);
    machine->inventory = PB_NEW(machine->state_arena, inventory);
    machine->present = nodeset_new(machine->state_arena);
    machine->usable = nodeset_new(machine->state_arena);
    machine->tainted = nodeset_new(machine->state_arena);
    machine->group_nodes = machine->queue_nodes = NULL;
}

struct machine *machine_create(void)
{
    struct machine *machine = must_alloc(sizeof *machine);
    machine->names = node_names_create();
    machine->hashes_arena = arena_create();
    machine->state_arena = arena_create();
    clear_state(machine);
    return machine;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    node_names_destroy(machine->names);
    arena_destroy(machine->hashes_arena);
    arena_destroy(machine->state_arena);
    free(machine);
}

uint32_t machine_number(struct machine *machine, const char *name)
{
    uint32_t number = node_names_number(machine->names, name);
    if (number == machine->node_count)
        ARENA_PUSH(machine->hashes_arena, machine->node_hashes, machine->node_count, 0);
    return number;
}

static nodeset *enrol(struct arena *arena, struct machine *machine, struct words names)
{
    nodeset *nodes = nodeset_new(arena);
    for (size_t i = 0; i < names.count; i++)
        roaring_bitmap_add(nodes, machine_number(machine, names.items[i]));
    roaring_bitmap_run_optimize(nodes);
    return nodes;
}

nodeset *machine_enrol(struct arena *arena, struct machine *machine, const char *list)
{
    bool is_whole;
    nodeset *known = node_names_parse(arena, machine->names, list, &is_whole);
    return is_whole ? known : enrol(arena, machine, hostlist_names(arena, list));
}

const char *machine_name(const struct machine *machine, uint32_t node)
{
    return node_names_name(machine->names, node);
}

static void add_group(struct machine *machine, const NodeGroup *group, nodeset *nodes)
{
    size_t count = machine->inventory->n_groups;
    ARENA_PUSH(machine->state_arena, machine->group_nodes, count, nodes);
    PB_ADD(machine->state_arena, machine->inventory, groups, pb_copy(machine->state_arena, group));
}

static void decorate(struct arena *state_arena, NodeGroup *group, const NodeGroup *overlay)
{
    PB_EACH (char, label, overlay, labels)
        if (!words_have(group->labels, group->n_labels, label))
            PB_ADD(state_arena, group, labels, arena_strdup(state_arena, label));
    PB_EACH (char, taint, overlay, taints)
        PB_ADD(state_arena, group, taints, arena_strdup(state_arena, taint));
    if (overlay->pool[0]) {
        group->pool = arena_strdup(state_arena, overlay->pool);
        group->price = overlay->price;
        /* A cloud node that is off can still be booked. */
        if (group->drain == NODE_GROUP__DRAIN__FENCE || (group->silent && !group->drain))
            group->unusable = "";
    }
    if (overlay->unusable[0] && !group->unusable[0])
        group->unusable = arena_strdup(state_arena, overlay->unusable);
}

/* Splits the groups that the overlay covers in part. */
static void apply_overlay(struct arena *arena, struct machine *machine, const NodeGroup *overlay)
{
    struct arena *state_arena = machine->state_arena;
    const nodeset *covered = machine_parse(arena, machine, overlay->nodes);
    for (size_t i = 0, count = machine->inventory->n_groups; i < count; i++) {
        nodeset *nodes = machine->group_nodes[i];
        if (!roaring_bitmap_intersect(nodes, covered))
            continue;
        if (!roaring_bitmap_is_subset(nodes, covered)) {
            add_group(machine, machine->inventory->groups[i],
                      nodeset_minus(state_arena, nodes, covered));
            roaring_bitmap_and_inplace(nodes, covered);
        }
        decorate(state_arena, machine->inventory->groups[i], overlay);
    }
}

static size_t find_queue(const Inventory *inventory, const char *name)
{
    size_t at = 0;
    while (at < inventory->n_queues && !text_equal(inventory->queues[at]->name, name))
        at++;
    return at;
}

static void add_to_queues(struct machine *machine, const Inventory *inventory, size_t group)
{
    struct arena *state_arena = machine->state_arena;
    PB_EACH (char, name, machine->inventory->groups[group], queues) {
        size_t at = find_queue(machine->inventory, name), count = machine->inventory->n_queues;
        if (at == count) {
            size_t listed = find_queue(inventory, name);
            Queue *queue = listed < inventory->n_queues
                               ? pb_copy(state_arena, inventory->queues[listed])
                               : PB_NEW(state_arena, queue);
            queue->name = name;
            PB_ADD(state_arena, machine->inventory, queues, queue);
            ARENA_PUSH(state_arena, machine->queue_nodes, count, nodeset_new(state_arena));
        }
        nodeset_add_all(machine->queue_nodes[at], machine->group_nodes[group]);
    }
}

static void note_changes(struct arena *arena, struct machine *machine, size_t index,
                         nodeset *changed)
{
    NodeGroup group = *machine->inventory->groups[index];
    group.node_count = 0;
    group.power = NODE_GROUP__POWER__UNMANAGED;
    Bytes bytes = pb_pack(arena, &group);
    uint64_t hash = hash_bytes(0, bytes.data, bytes.len);
    PB_EACH (char, name, &group, queues)
        if (machine->inventory->queues[find_queue(machine->inventory, name)]->stopped)
            hash = hash_text(hash, name);
    const uint32_t *numbers = nodeset_members(arena, machine->group_nodes[index]);
    for (uint32_t i = nodeset_count(machine->group_nodes[index]); i--;) {
        if (machine->node_hashes[numbers[i]] != (hash | 1))
            roaring_bitmap_add(changed, numbers[i]);
        machine->node_hashes[numbers[i]] = hash | 1;
    }
}

nodeset *machine_update(struct arena *arena, struct machine *machine, const Inventory *inventory,
                        NodeGroup *const *overlays, size_t overlay_count)
{
    struct words fresh = {0};
    PB_EACH (NodeGroup, group, inventory, groups) {
        bool is_whole;
        node_names_parse(arena, machine->names, group->nodes, &is_whole);
        struct words names = is_whole ? (struct words){0} : hostlist_names(arena, group->nodes);
        for (size_t k = 0; k < names.count; k++)
            if (!node_names_have(machine->names, names.items[k]))
                words_add(arena, &fresh, names.items[k]);
    }
    hostlist_sort(&fresh);
    enrol(arena, machine, fresh);

    nodeset *gone = nodeset_copy(arena, machine->present), *changed = nodeset_new(arena);
    clear_state(machine);
    struct arena *state_arena = machine->state_arena;
    machine->inventory->default_queue = arena_strdup(state_arena, inventory->default_queue);
    machine->inventory->licenses = arena_strdup(state_arena, inventory->licenses);
    machine->inventory->unsupported = pb_copy(state_arena, inventory->unsupported);
    for (size_t i = 0; i < inventory->n_groups; i++) {
        NodeGroup group = *inventory->groups[i];
        group.nodes = ""; /* group_nodes has them. */
        add_group(machine, &group,
                  machine_parse(state_arena, machine, inventory->groups[i]->nodes));
    }
    for (size_t i = 0; i < overlay_count; i++)
        apply_overlay(arena, machine, overlays[i]);
    for (size_t i = 0; i < machine->inventory->n_groups; i++) {
        const NodeGroup *group = machine->inventory->groups[i];
        nodeset_add_all(machine->present, machine->group_nodes[i]);
        if (!group->unusable[0])
            nodeset_add_all(machine->usable, machine->group_nodes[i]);
        if (group->n_taints)
            nodeset_add_all(machine->tainted, machine->group_nodes[i]);
        add_to_queues(machine, inventory, i);
        note_changes(arena, machine, i, changed);
    }
    nodeset_remove_all(gone, machine->present);
    const uint32_t *numbers = nodeset_members(arena, gone);
    for (uint32_t i = nodeset_count(gone); i--;)
        machine->node_hashes[numbers[i]] = 0;
    nodeset_add_all(changed, gone);
    return changed;
}

nodeset *machine_parse(struct arena *arena, const struct machine *machine, const char *list)
{
    bool is_whole;
    return list[0] ? node_names_parse(arena, machine->names, list, &is_whole) : nodeset_new(arena);
}

char *machine_fold(struct arena *arena, const struct machine *machine, const nodeset *nodes)
{
    return nodeset_is_empty(nodes) ? "" : node_names_fold(arena, machine->names, nodes);
}

const nodeset *machine_present(const struct machine *machine)
{
    return machine->present;
}

const nodeset *machine_usable(const struct machine *machine)
{
    return machine->usable;
}

size_t machine_group_count(const struct machine *machine)
{
    return machine->inventory->n_groups;
}

const NodeGroup *machine_group(const struct machine *machine, size_t index, const nodeset **nodes)
{
    *nodes = machine->group_nodes[index];
    return machine->inventory->groups[index];
}

const nodeset *machine_tainted(const struct machine *machine)
{
    return machine->tainted;
}

size_t machine_queue_count(const struct machine *machine)
{
    return machine->inventory->n_queues;
}

const Queue *machine_queue(const struct machine *machine, size_t index, const nodeset **nodes)
{
    *nodes = machine->queue_nodes[index];
    return machine->inventory->queues[index];
}

const char *machine_default_queue(const struct machine *machine)
{
    return machine->inventory->default_queue;
}

const char *machine_licenses(const struct machine *machine)
{
    return machine->inventory->licenses;
}

const Unsupported *machine_unsupported(const struct machine *machine)
{
    return machine->inventory->unsupported;
}

const NodeGroup *machine_group_of(const struct machine *machine, uint32_t node)
{
    for (size_t i = 0; i < machine->inventory->n_groups; i++)
        if (roaring_bitmap_contains(machine->group_nodes[i], node))
            return machine->inventory->groups[i];
    return NULL;
}

struct totals machine_total(const struct machine *machine, const nodeset *nodes)
{
    struct totals totals = {0};
    for (size_t i = 0; i < machine->inventory->n_groups; i++) {
        uint64_t count = roaring_bitmap_and_cardinality(machine->group_nodes[i], nodes);
        totals.cpus += count * machine->inventory->groups[i]->cpus;
        totals.price += count * machine->inventory->groups[i]->price;
    }
    return totals;
}

char *machine_explain(struct arena *arena, const struct machine *machine, const nodeset *nodes)
{
    struct words states = {0};
    PB_EACH (NodeGroup, group, machine->inventory, groups)
        if (group->unusable[0])
            words_add(arena, &states, group->unusable);
    words_sort(&states);
    words_add(arena, &states, "not in the scheduler");
    struct text text = {.arena = arena};
    for (size_t k = 0; k < states.count; k++) {
        bool last = k + 1 == states.count;
        nodeset *these = last ? nodeset_minus(arena, nodes, machine->present) : nodeset_new(arena);
        for (size_t i = 0; i < machine->inventory->n_groups; i++)
            if (text_equal(machine->inventory->groups[i]->unusable, states.items[k]))
                nodeset_add_all(these, nodeset_and(arena, nodes, machine->group_nodes[i]));
        if (nodeset_is_empty(these))
            continue;
        text_separate(&text, ", ");
        text_addf(&text, "%s %s", text_shorten(arena, machine_fold(arena, machine, these), 80),
                  states.items[k]);
    }
    return text_string(&text);
}
