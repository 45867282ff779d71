#include "partition/op_replace.h"

#include <inttypes.h>

#include "base/hash.h"
#include "partition/inventory.h"
#include "partition/op_rename.h"
#include "plan/native.h"

bool op_replace_may_collide(struct core *core, const char *id, const nodeset *nodes,
                            int64_t old_end, int64_t end)
{
    struct occupants later =
        old_end < end ? calendar_during(core->arena, core->partition->calendar, old_end, end)
                      : (struct occupants){0};
    for (size_t i = 0; i < later.count; i++) {
        const struct occupant *other = later.items[i];
        if (other->amount && other->use != USE_WANTED && other->start >= old_end &&
            !text_equal(other->holder, id) && roaring_bitmap_intersect(other->nodes, nodes))
            return true;
    }
    return false;
}

bool op_replace_applies(const struct op_planner *planner, const struct desired_native *desired,
                        const Native *have)
{
    const Native *want = desired->native;
    return planner->core->config->capabilities.fixes_cores &&
           (have->amount[0] || want->amount[0] ||
            (nodeset_is_empty(desired->nodes) && want->licenses[0]) ||
            (!have->nodes[0] && have->licenses[0]));
}

static struct slot_jobs jobs_of(const struct op_planner *planner, const Native *native)
{
    return inventory_slot_jobs(planner->core, planner->entry->id,
                               record_slot_of_tag(native->tag, planner->entry->id));
}

bool op_replace_is_needed(struct op_planner *planner, const struct desired_native *desired,
                          const Native *have)
{
    struct core *core = planner->core;
    const Native *want = desired->native;
    if (!op_replace_applies(planner, desired, have))
        return false;
    bool starts_earlier =
        want->start < have->start && !native_starts_as(have, want, core->clock->host);
    if (!text_equal(have->amount, want->amount) || !op_planner_has_nodes(planner, desired, have) ||
        (have->amount[0] &&
         (starts_earlier ||
          op_replace_may_collide(core, planner->entry->id, desired->nodes, have->end, want->end))))
        return true;
    /* A new name can wait until no job runs. */
    bool renames = have == desired->former && !desired->is_held;
    struct slot_jobs jobs = jobs_of(planner, have);
    planner->plan.is_partial |= renames;
    return renames && jobs.count == jobs.waiting;
}

static char *parking_tag(const struct op_planner *planner, const struct desired_native *desired)
{
    return arena_printf(planner->arena, "%s.h%010" PRIx64, planner->entry->id,
                        hash_text(1, desired->native->tag) >> 24);
}

bool op_replace_match_parking(struct op_planner *planner, const Native *native)
{
    for (struct desired_native *desired = planner->desired_set.by_tag;
         desired && native->start > planner->core->clock->host + PLACEHOLDER_AHEAD / 2;
         desired = desired->hh.next) {
        if (text_equal(native->tag, parking_tag(planner, desired))) {
            desired->parking = native;
            return true;
        }
    }
    return false;
}

/* It is like the native that has the jobs, so that the scheduler lets them in. */
static const Native *park(struct op_planner *planner, const struct desired_native *desired,
                          const Native *have)
{
    if (desired->parking)
        return desired->parking;
    Native *parking = PB_NEW(planner->arena, native);
    parking->tag = parking->name = parking_tag(planner, desired);
    parking->nodes = have->nodes;
    parking->queue = have->queue;
    parking->licenses = have->nodes[0] ? "" : have->licenses;
    parking->access = have->access;
    parking->start = op_rename_far_start(planner, parking->tag);
    parking->end = parking->start + MINUTE;
    parking->over_jobs = true;
    op_planner_add(planner, NATIVE_OP__ACTION__CREATE, NULL, parking)->is_needed_by_next = true;
    return parking;
}

static struct planned_op *add_step(struct op_planner *planner, NativeOp__Action action,
                                   const Native *have, const Native *want)
{
    struct planned_op *planned = op_planner_add(planner, action, have, want);
    planned->is_needed_by_next = true;
    planned->op->spares_jobs = action == NATIVE_OP__ACTION__REMOVE;
    return planned;
}

void op_replace_plan(struct op_planner *planner, const struct desired_native *desired,
                     const Native *have, char *undoes)
{
    /* Jobs of users who are no longer admitted are dealt with as in any change of access. */
    if (!desired->is_held && jobs_of(planner, have).count &&
        !pb_equal(planner->core->arena, have->access, desired->native->access) && !undoes[0]) {
        Native *opened = arena_memdup(planner->arena, have, sizeof *have);
        opened->access = desired->native->access;
        add_step(planner, NATIVE_OP__ACTION__UPDATE, have, opened);
        have = opened;
    }
    if (jobs_of(planner, have).waiting)
        add_step(planner, NATIVE_OP__ACTION__PASS_JOBS, have, park(planner, desired, have));
    add_step(planner, NATIVE_OP__ACTION__REMOVE, have, NULL)->undoes = undoes[0] ? undoes : NULL;
    struct planned_op *planned =
        op_planner_add(planner, NATIVE_OP__ACTION__CREATE, NULL, desired->native);
    planned->for_hold = desired->is_held;
    planned->stamp = desired->claim ? desired->claim->stamp : planned->stamp;
}

static void merge_into(struct op_planner *planner, const Native *surplus, const Native *have,
                       bool with_running)
{
    add_step(planner, NATIVE_OP__ACTION__PASS_JOBS, surplus, have)->op->with_running = with_running;
    add_step(planner, NATIVE_OP__ACTION__REMOVE, surplus, NULL);
}

void op_replace_finish(struct op_planner *planner, const struct desired_native *desired,
                       const Native *have)
{
    if (desired->is_held)
        return;
    if (desired->parking)
        merge_into(planner, desired->parking, have, false);
    /* Two shares fit on one node, so a late command or a crash of the scheduler can leave the
     * slot with one under each name. */
    if (desired->former && desired->former != have && op_replace_applies(planner, desired, have))
        merge_into(planner, desired->former, have, true);
}
