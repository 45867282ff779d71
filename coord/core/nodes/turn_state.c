#include "nodes/turn_state.h"

#include "nodes/state.h"
#include "partition/partition.h"
#include "runtime/persist.h"

struct turn *turn_find(struct core *core, const char *node)
{
    struct turn *turn;
    HASH_FIND_STR(core->nodes->updates.turns, node, turn);
    return turn;
}

struct turn *turn_add(struct core *core, const StoredTurn *stored)
{
    struct arena *arena = arena_create();
    struct turn *turn = ARENA_NEW(arena, struct turn);
    turn->arena = arena;
    turn->stored = pb_copy(arena, stored);
    const char *node = turn->stored->turn->node;
    turn->node_number = partition_node_number(core, node);
    turn->obstacle = (struct occupant){.nodes = nodeset_new(arena),
                                       .holder = turn->stored->id,
                                       .label = turn->stored->id,
                                       .use = USE_FOREIGN,
                                       .maintenance = true};
    roaring_bitmap_add(turn->obstacle.nodes, turn->node_number);
    HASH_ADD_KEYPTR(hh, core->nodes->updates.turns, node, strlen(node), turn);
    return turn;
}

void turn_save(struct core *core, const struct turn *turn)
{
    persist_item(core, TURN_PREFIX, turn->stored->turn->node, turn->stored, URGENT);
}

void turn_remove(struct core *core, struct turn *turn, bool from_store)
{
    if (from_store)
        persist_item(core, TURN_PREFIX, turn->stored->turn->node, PB_NEW(core->arena, empty), LAZY);
    turn_occupy_until(core, turn, 0);
    HASH_DEL(core->nodes->updates.turns, turn);
    arena_destroy(turn->arena);
}

void turn_occupy_until(struct core *core, struct turn *turn, int64_t end)
{
    if (turn->obstacle.end)
        partition_remove_obstacle(core, &turn->obstacle);
    turn->obstacle.start = MAX(core->clock->now - 1, 1);
    turn->obstacle.end = end;
    if (end)
        partition_add_obstacle(core, &turn->obstacle);
}
