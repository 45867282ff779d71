#include "plan/displacement.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "plan/load.h"

#define EXACT_NODES_MAX 256
#define WORK_SHIFT 16
#define HARM_MAX (UINT64_C(1) << 55)

struct group {
    UT_hash_handle hh;
    uint64_t jobs; /* a hash of them */
    size_t index;
};

uint64_t displacement_lost_work(const struct machine *machine, const struct occupant *job,
                                int64_t moment)
{
    int64_t seconds = job->job->began ? MAX(moment - job->job->began, 0) : 0;
    return weight_seconds(amount_footprint(job->amount, machine, job->nodes).weight, seconds);
}

static size_t add_victim(struct arena *arena, struct victims *victims, uint64_t harm)
{
    Victim *victim = PB_NEW(arena, victim);
    size_t count = victims->count;
    victim->harm = harm;
    ARENA_PUSH(arena, victims->items, count, victim);
    ARENA_PUSH(arena, victims->nodes, victims->count, nodeset_new(arena));
    return count - 1;
}

static uint64_t harm_to_jobs(const struct machine *machine, struct occupants occupants,
                             int64_t moment)
{
    uint64_t work = 0;
    for (size_t i = 0; i < occupants.count; i++)
        if (occupants.items[i]->job)
            work += 1 + displacement_lost_work(machine, occupants.items[i], moment);
    return MIN(work, HARM_MAX >> WORK_SHIFT) << WORK_SHIFT;
}

struct victims displacement_victims(struct arena *arena, const struct machine *machine,
                                    struct occupants occupants, const nodeset *nodes,
                                    int64_t moment)
{
    struct crowds crowds = load_by_node(arena, occupants, nodes);
    struct victims victims = {.reserved = nodeset_new(arena)};
    struct group *groups = NULL, *group;
    for (size_t i = 0; i < crowds.count; i++) {
        struct occupants here = crowds.items[i].occupants;
        uint64_t jobs = 0, claims = 0;
        for (size_t k = 0; k < here.count; k++) {
            jobs = here.items[k]->job ? hash_text(jobs, here.items[k]->job->id) : jobs;
            /* One that runs by then has less time to find other nodes. */
            claims += here.items[k]->job ? 0 : here.items[k]->start <= moment ? 2 : 1;
        }
        HASH_FIND(hh, groups, &jobs, sizeof jobs, group);
        if (!group) {
            group = ARENA_NEW(arena, struct group);
            group->jobs = jobs;
            group->index = add_victim(arena, &victims, harm_to_jobs(machine, here, moment));
            if (jobs)
                HASH_ADD(hh, groups, jobs, sizeof jobs, group);
        }
        victims.items[group->index]->node_count++;
        victims.items[group->index]->harm += claims;
        roaring_bitmap_add(victims.nodes[group->index], crowds.items[i].node);
        if (claims)
            roaring_bitmap_add(victims.reserved, crowds.items[i].node);
    }
    HASH_CLEAR(hh, groups);
    return victims;
}

static int cheapest_first(const void *left, const void *right, void *context)
{
    size_t first = *(const size_t *)left, second = *(const size_t *)right;
    const Victim *a = ((Victim **)context)[first], *b = ((Victim **)context)[second];
    long double order =
        (long double)a->harm * MAX(b->node_count, 1) - (long double)b->harm * MAX(a->node_count, 1);
    return order < 0 ? -1 : order > 0 ? 1 : (first > second) - (first < second);
}

/* The knapsack problem: least[k] is the least harm for k nodes or more, with the victims so far. */
static bool choose_exactly(struct arena *arena, Victim *const *victims, const size_t *order,
                           size_t count, uint32_t wanted, uint32_t *taken)
{
    uint64_t *least = ARENA_ARRAY(arena, uint64_t, wanted + 1);
    bool *improves = ARENA_ARRAY(arena, bool, count *(wanted + 1));
    for (uint32_t k = 1; k <= wanted; k++)
        least[k] = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const Victim *victim = victims[order[i]];
        for (uint32_t k = wanted; k; k--) {
            uint64_t rest = least[k - MIN(k, victim->node_count)],
                     harm = MIN(victim->harm, HARM_MAX);
            if (rest != UINT64_MAX && rest + harm < least[k]) {
                least[k] = rest + harm;
                improves[i * (wanted + 1) + k] = true;
            }
        }
    }
    for (size_t i = count, k = wanted; k && i--;)
        if (improves[i * (wanted + 1) + k])
            k -= taken[order[i]] = (uint32_t)MIN(k, victims[order[i]]->node_count);
    return least[wanted] != UINT64_MAX;
}

uint32_t *displacement_choose(struct arena *arena, Victim *const *victims, size_t count,
                              uint32_t wanted)
{
    uint32_t *taken = ARENA_ARRAY(arena, uint32_t, count + 1);
    size_t *order = ARENA_ARRAY(arena, size_t, count + 1), next = 0;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, cheapest_first, (void *)victims);
    for (; next < count && wanted > EXACT_NODES_MAX; next++)
        wanted -= taken[order[next]] = MIN(wanted, victims[order[next]]->node_count);
    return wanted <= EXACT_NODES_MAX &&
                   choose_exactly(arena, victims, order + next, count - next, wanted, taken)
               ? taken
               : NULL;
}

static uint32_t take_first(struct arena *arena, nodeset *picked, const nodeset *nodes,
                           uint32_t most)
{
    uint32_t count = MIN(most, nodeset_count(nodes));
    roaring_bitmap_add_many(picked, count, nodeset_members(arena, nodes));
    return count;
}

nodeset *displacement_pick(struct arena *arena, struct victims victims, uint32_t wanted)
{
    const uint32_t *taken = displacement_choose(arena, victims.items, victims.count, wanted);
    nodeset *picked = taken ? nodeset_new(arena) : NULL;
    for (size_t i = 0; taken && i < victims.count; i++) {
        if (!taken[i])
            continue;
        uint32_t count = take_first(
            arena, picked, nodeset_minus(arena, victims.nodes[i], victims.reserved), taken[i]);
        take_first(arena, picked, nodeset_and(arena, victims.nodes[i], victims.reserved),
                   taken[i] - count);
    }
    return picked;
}
