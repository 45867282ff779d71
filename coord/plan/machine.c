#include "plan/machine.h"

#include <uthash.h>

#include "base/hostlist.h"
#include "base/invariant.h"

struct node {
    UT_hash_handle hh;
    uint32_t number;
    char name[];
};

struct machine {
    struct arena *names_arena;
    struct node *by_name;
    struct words names;

    struct arena *state_arena;
    Inventory *inventory; /* groups and default queue only */
    nodeset **group_nodes;
    nodeset *present, *usable, *tainted;
};

static void clear_state(struct machine *machine)
{
    arena_reset(machine->state_arena);
    machine->inventory = PB_NEW(machine->state_arena, inventory);
    machine->present = nodeset_new(machine->state_arena);
    machine->usable = nodeset_new(machine->state_arena);
    machine->tainted = nodeset_new(machine->state_arena);
    machine->group_nodes = NULL;
}

struct machine *machine_create(void)
{
    struct machine *machine = must_alloc(sizeof *machine);
    machine->names_arena = arena_create();
    machine->state_arena = arena_create();
    clear_state(machine);
    return machine;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    HASH_CLEAR(hh, machine->by_name);
    arena_destroy(machine->names_arena);
    arena_destroy(machine->state_arena);
    free(machine);
}

static struct node *find(const struct machine *machine, const char *name)
{
    struct node *node;
    HASH_FIND_STR(machine->by_name, name, node);
    return node;
}

uint32_t machine_number(struct machine *machine, const char *name)
{
    struct node *node = find(machine, name);
    if (!node) {
        size_t size = strlen(name) + 1;
        node = arena_alloc(machine->names_arena, sizeof *node + size);
        memcpy(node->name, name, size);
        node->number = (uint32_t)machine->names.count;
        words_add(machine->names_arena, &machine->names, node->name);
        HASH_ADD_STR(machine->by_name, name, node);
    }
    return node->number;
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
    return enrol(arena, machine, hostlist_names(arena, list));
}

const char *machine_name(const struct machine *machine, uint32_t node)
{
    return machine->names.items[node];
}

static void add_group(struct machine *machine, const NodeGroup *group, nodeset *nodes)
{
    size_t count = machine->inventory->n_groups;
    ARENA_PUSH(machine->state_arena, machine->group_nodes, count, nodes);
    PB_ADD(machine->state_arena, machine->inventory, groups, pb_copy(machine->state_arena, group));
}

static void decorate(struct arena *state, NodeGroup *group, const NodeGroup *overlay)
{
    PB_EACH (char, label, overlay, labels)
        if (!words_have(group->labels, group->n_labels, label))
            PB_ADD(state, group, labels, arena_strdup(state, label));
    PB_EACH (char, taint, overlay, taints)
        PB_ADD(state, group, taints, arena_strdup(state, taint));
    if (overlay->pool[0]) {
        group->pool = arena_strdup(state, overlay->pool);
        group->price = overlay->price;
        /* A cloud node that is off is as good as any. */
        if (group->drain == NODE_GROUP__DRAIN__FENCE || (group->silent && !group->drain))
            group->unusable = "";
    }
    if (overlay->unusable[0] && !group->unusable[0])
        group->unusable = arena_strdup(state, overlay->unusable);
}

/* Splits the groups that the overlay covers in part. */
static void lay_over(struct arena *arena, struct machine *machine, const NodeGroup *overlay)
{
    struct arena *state = machine->state_arena;
    const nodeset *covered = machine_parse(arena, machine, overlay->nodes);
    for (size_t i = 0, count = machine->inventory->n_groups; i < count; i++) {
        nodeset *nodes = machine->group_nodes[i];
        if (!roaring_bitmap_intersect(nodes, covered))
            continue;
        if (!roaring_bitmap_is_subset(nodes, covered)) {
            add_group(machine, machine->inventory->groups[i], nodeset_minus(state, nodes, covered));
            roaring_bitmap_and_inplace(nodes, covered);
        }
        decorate(state, machine->inventory->groups[i], overlay);
    }
}

nodeset *machine_update(struct arena *arena, struct machine *machine, const Inventory *inventory,
                        NodeGroup *const *overlays, size_t overlay_count)
{
    struct words *names = ARENA_ARRAY(arena, struct words, inventory->n_groups), fresh = {0};
    for (size_t i = 0; i < inventory->n_groups; i++) {
        names[i] = hostlist_names(arena, inventory->groups[i]->nodes);
        for (size_t k = 0; k < names[i].count; k++)
            if (!find(machine, names[i].items[k]))
                words_add(arena, &fresh, names[i].items[k]);
    }
    hostlist_sort(&fresh);
    enrol(arena, machine, fresh);

    nodeset *was_present = nodeset_copy(arena, machine->present);
    nodeset *changed = nodeset_copy(arena, machine->usable);
    nodeset *was_tainted = nodeset_copy(arena, machine->tainted);
    clear_state(machine);
    struct arena *state = machine->state_arena;
    machine->inventory->default_queue = arena_strdup(state, inventory->default_queue);
    for (size_t i = 0; i < inventory->n_groups; i++) {
        NodeGroup group = *inventory->groups[i];
        group.nodes = ""; /* The set says which they are. */
        add_group(machine, &group, enrol(state, machine, names[i]));
    }
    for (size_t i = 0; i < overlay_count; i++)
        lay_over(arena, machine, overlays[i]);
    for (size_t i = 0; i < machine->inventory->n_groups; i++) {
        const NodeGroup *group = machine->inventory->groups[i];
        nodeset_add_all(machine->present, machine->group_nodes[i]);
        if (!group->unusable[0])
            nodeset_add_all(machine->usable, machine->group_nodes[i]);
        if (group->n_taints)
            nodeset_add_all(machine->tainted, machine->group_nodes[i]);
    }
    roaring_bitmap_xor_inplace(changed, machine->usable);
    roaring_bitmap_xor_inplace(was_present, machine->present);
    nodeset_add_all(changed, was_present);
    nodeset_add_all(changed, was_tainted);
    nodeset_add_all(changed, machine->tainted);
    return changed;
}

nodeset *machine_parse(struct arena *arena, const struct machine *machine, const char *list)
{
    nodeset *nodes = nodeset_new(arena);
    if (!list[0])
        return nodes;
    struct arena *scratch = arena_create();
    struct words names = hostlist_names(scratch, list);
    for (size_t i = 0; i < names.count; i++) {
        const struct node *node = find(machine, names.items[i]);
        if (node)
            roaring_bitmap_add(nodes, node->number);
    }
    arena_destroy(scratch);
    return nodes;
}

char *machine_fold(struct arena *arena, const struct machine *machine, const nodeset *nodes)
{
    if (nodeset_is_empty(nodes))
        return "";
    struct arena *scratch = arena_create();
    const uint32_t *numbers = nodeset_members(scratch, nodes);
    struct words names = {.count = nodeset_count(nodes)};
    names.items = ARENA_ARRAY(scratch, char *, names.count);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = machine->names.items[numbers[i]];
    char *list = arena_strdup(arena, hostlist_fold(scratch, names, HOSTLIST_SHORT));
    arena_destroy(scratch);
    return list;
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

static nodeset *in_queue(struct arena *arena, const struct machine *machine, const char *queue)
{
    nodeset *nodes = nodeset_new(arena);
    for (size_t i = 0; i < machine->inventory->n_groups; i++) {
        const NodeGroup *group = machine->inventory->groups[i];
        if (words_have(group->queues, group->n_queues, queue))
            nodeset_add_all(nodes, machine->group_nodes[i]);
    }
    return nodes;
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

char *machine_queues(struct arena *arena, const struct machine *machine, const nodeset *nodes)
{
    struct words queues = {0};
    PB_EACH (NodeGroup, group, machine->inventory, groups)
        PB_EACH (char, queue, group, queues)
            words_add(arena, &queues, queue);
    words_sort(&queues);
    struct words covering = {0}, touching = {0};
    char *tightest = NULL;
    uint32_t least = UINT32_MAX;
    for (size_t i = 0; i < queues.count; i++) {
        const nodeset *members = in_queue(arena, machine, queues.items[i]);
        if (roaring_bitmap_is_subset(nodes, members)) {
            words_add(arena, &covering, queues.items[i]);
            tightest = nodeset_count(members) < least ? queues.items[i] : tightest;
            least = MIN(least, nodeset_count(members));
        }
        if (roaring_bitmap_intersect(nodes, members))
            words_add(arena, &touching, queues.items[i]);
    }
    if (words_have(covering.items, covering.count, machine->inventory->default_queue))
        return "";
    return tightest ? tightest : text_join(arena, touching.items, touching.count, ",");
}
