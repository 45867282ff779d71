#include "nodes/turn_plan.h"

#include <stdlib.h>

#include "base/quantity.h"
#include "nodes/turn_state.h"
#include "partition/partition.h"
#include "paxos/register.h"
#include "plan/update.h"

/* A job may have no limit. Its node is tried all the same, and handed back if a reservation comes
 * near. */
#define JOBS_AHEAD_MAX (7 * DAY)

int64_t turn_plan_length(const struct core *core, const char *action, int64_t least_out,
                         bool until_released)
{
    return update_turn_length(update_timeout_ms(core->config->policy, action), action, least_out,
                              until_released);
}

static uint32_t *members_in(struct core *core, const struct occupant *occupant,
                            const nodeset *nodes, uint32_t *count)
{
    const nodeset *common = nodeset_and(core->arena, occupant->nodes, nodes);
    *count = nodeset_count(common);
    return nodeset_members(core->arena, common);
}

/* Returns when the last of them is idle. */
static int64_t note_jobs(struct core *core, const nodeset *nodes, struct node_times times)
{
    int64_t now = core->clock->now, last = now;
    /* A job's item begins at 0. */
    struct occupants jobs = calendar_obstacles(core->arena, partition_calendar(core), 0, 1);
    for (size_t i = 0; i < jobs.count; i++) {
        if (jobs.items[i]->use != USE_JOB || !roaring_bitmap_intersect(jobs.items[i]->nodes, nodes))
            continue;
        int64_t end = MIN(MAX(jobs.items[i]->end, now), now + JOBS_AHEAD_MAX);
        uint32_t count;
        const uint32_t *busy = members_in(core, jobs.items[i], nodes, &count);
        while (count--)
            times.idle_at[busy[count]] = MAX(times.idle_at[busy[count]], end);
        last = MAX(last, end);
    }
    return last;
}

/* Floating maintenance only keeps long jobs away, which helps an update. */
static bool is_floating(struct core *core, const struct occupant *occupant)
{
    struct entry *entry = occupant->maintenance ? entry_find(core, occupant->holder) : NULL;
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    return record && record->spec->floats_ahead;
}

struct node_times turn_plan_times(struct core *core, const nodeset *nodes, const char *id,
                                  int64_t update_ends_at, int64_t length)
{
    struct arena *arena = core->arena;
    size_t size = (size_t)roaring_bitmap_maximum(nodes) + 1;
    struct node_times times = {ARENA_ARRAY(arena, int64_t, size), ARENA_ARRAY(arena, int64_t, size),
                               nodeset_new(arena), update_ends_at};
    nodeset *left = nodeset_copy(arena, nodes);
    struct occupants ahead = calendar_during(arena, partition_calendar(core), core->clock->now,
                                             note_jobs(core, nodes, times) + length);
    for (size_t i = 0; i < ahead.count; i++) {
        const struct occupant *next = ahead.items[i];
        if (next->use == USE_JOB || next->use == USE_SHORTAGE || text_equal(next->holder, id) ||
            is_floating(core, next))
            continue;
        if (next->maintenance && next->start <= core->clock->now)
            nodeset_add_all(times.in_maintenance, next->nodes);
        if (!roaring_bitmap_intersect(next->nodes, left))
            continue;
        uint32_t count;
        const uint32_t *reserved = members_in(core, next, left, &count);
        while (count--)
            times.reserved_at[reserved[count]] = MAX(next->start, 1);
        nodeset_remove_all(left, next->nodes);
    }
    return times;
}

int64_t turn_plan_end(const struct core *core, struct node_times times, uint32_t node,
                      int64_t length)
{
    return MAX(times.idle_at[node], core->clock->now) + length;
}

bool turn_plan_fits(const struct core *core, struct node_times times, uint32_t node, int64_t length)
{
    int64_t end = turn_plan_end(core, times, node, length);
    return end <= times.update_ends_at &&
           (!times.reserved_at[node] || end <= times.reserved_at[node]);
}

bool turn_plan_is_usable(const struct core *core, uint32_t node)
{
    const NodeGroup *group = machine_group_of(partition_machine(core), node);
    return group && !group->unusable[0] && !group->pool[0] &&
           (!group->power || group->power == NODE_GROUP__POWER__ON);
}

/* A node that has failed in another update is tried again once that is over. One that only has its
 * turn in another is waited for. */
static bool can_take_turn(struct core *core, uint32_t node)
{
    const NodeGroup *group = machine_group_of(partition_machine(core), node);
    const struct turn *turn = turn_find(core, machine_name(partition_machine(core), node));
    if (turn)
        return turn->stored->turn->stage != TURN__STAGE__FAILED;
    return turn_plan_is_usable(core, node) ||
           (group && group->update == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED);
}

static int soonest_idle_first(const void *left, const void *right, void *idle_at)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const int64_t *at = idle_at;
    return at[a] != at[b] ? (at[a] > at[b]) - (at[a] < at[b]) : (a > b) - (a < b);
}

void turn_plan_report(struct core *core, const Record *record, const char *waiting,
                      UpdateReport *report)
{
    const Spec *spec = record->spec;
    const struct machine *machine = partition_machine(core);
    const nodeset *nodes = machine_parse(core->arena, machine, waiting);
    int64_t length = turn_plan_length(core, spec->action, spec->least_out, spec->until_released);
    struct node_times times =
        turn_plan_times(core, nodes, record->id, record->slots[0]->end, length);
    uint32_t *numbers = nodeset_members(core->arena, nodes), ready = 0;
    report->has_only_unusable = true;
    for (uint32_t i = 0, count = nodeset_count(nodes); i < count; i++) {
        bool is_usable = can_take_turn(core, numbers[i]);
        report->has_only_unusable &=
            !is_usable && !roaring_bitmap_contains(times.in_maintenance, numbers[i]);
        if (is_usable && !turn_find(core, machine_name(machine, numbers[i])) &&
            turn_plan_fits(core, times, numbers[i], length))
            numbers[ready++] = numbers[i];
    }
    if (ready)
        qsort_r(numbers, ready, sizeof *numbers, soonest_idle_first, times.idle_at);
    for (uint32_t i = 0; i < MIN(ready, spec->rolling); i++)
        PB_ADD(core->arena, report, ready, pb_text(machine_name(machine, numbers[i])));
}
