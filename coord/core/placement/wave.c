#include "placement/wave.h"

#include "base/quantity.h"
#include "plan/placement.h"
#include "plan/record.h"
#include "runtime/peers.h"

#define CANDIDATES_MIN 9

static bool is_by_count_alone(const struct booking *booking)
{
    const Need *need = slot_need(booking->draft, booking->plans->slot);
    return booking->plan_count == 1 && !booking->earliest && !need->n_shares && need->max_nodes &&
           !record_has_resource_extensions(booking->draft);
}

/* Moves the partitions that would take that many nodes into the wave. False if they cannot. */
static bool take_round(struct arena *arena, struct bid *bids, struct words names, uint32_t nodes,
                       struct words *wave)
{
    if (!placement_by_count(bids, names.count, nodes, nodes, false))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        if (!bids[i].take)
            continue;
        words_add(arena, wave, names.items[i]);
        bids[i].free = 0;
    }
    return true;
}

struct words wave_choose(const struct booking *booking, struct words candidates, size_t *parts)
{
    struct core *core = booking->task.core;
    const Slot *slot = booking->plans->slot;
    struct words names = {0}, wave = {0};
    *parts = 0;
    if (candidates.count < CANDIDATES_MIN || !is_by_count_alone(booking))
        return candidates;
    struct bid *bids = ARENA_ARRAY(core->arena, struct bid, candidates.count);
    for (size_t i = 0; i < candidates.count; i++) {
        /* Equal partitions take turns by the hour, so that a dry run and its booking agree. */
        char *name = candidates.items[(i + (size_t)(slot->start / HOUR)) % candidates.count];
        const struct peer *peer = peers_find(core, name);
        if (peer_is_up(peer) && !peer->has_size)
            return candidates;
        bids[i] = (struct bid){.free = peer_is_up(peer) ? MIN(peer->size, HOSTS_MAX) : 0,
                               .preferred = peer == core->self};
        words_add(core->arena, &names, name);
    }
    uint32_t nodes = slot_need(booking->draft, slot)->max_nodes;
    bool fits = take_round(core->arena, bids, names, nodes, &wave);
    size_t fewest = wave.count;
    if (!fits || !take_round(core->arena, bids, names, nodes, &wave) ||
        wave.count > candidates.count / 2)
        return candidates;
    *parts = fewest;
    return wave;
}
