/* One operation in Slurm. change.c has those that create and update. */
#include <inttypes.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "sched/slurm/action.h"

#define CLEARINGS_MAX 3

static void remove_native(struct action *action);

static void on_cleared(struct action *action)
{
    if (action->outcome == OUTCOME_DONE)
        remove_native(action);
    else
        action_end(action);
}

/* Slurm removes no reservation that a job still names. */
static void on_removed(struct action *action)
{
    if (strstr(action->why, "Requested reservation is invalid"))
        action->outcome = OUTCOME_DONE;
    if (action->outcome == OUTCOME_DONE)
        translation_remember(&action->slurm->commands.translations, action->op->have->name, NULL,
                             NULL);
    if (strstr(action->why, "is in use") && !action->op->spares_jobs &&
        action->clearings++ < CLEARINGS_MAX)
        action_sweep(action, (struct slurm_sweep){SWEEP_EVICT}, false, on_cleared);
    else
        action_end(action);
}

static void remove_native(struct action *action)
{
    const char *name = arena_printf(action->arena, "ReservationName=%s", action->op->have->name);
    action_run_one(action, slurm_line(action->arena, "scontrol", "delete", name, NULL), on_removed);
}

/* Attaching is tried only once, so a missing reservation counts as a refusal too. */
static void on_attached(struct action *action)
{
    if (strstr(action->why, "Requested reservation is invalid"))
        action->outcome = OUTCOME_REFUSED;
    action_end(action);
}

static void attach_job(struct action *action)
{
    struct arena *arena = action->arena;
    action_run_one(
        action,
        slurm_line(arena, "scontrol", "update", arena_printf(arena, "JobId=%s", action->op->job),
                   arena_printf(arena, "ReservationName=%s", action->op->want->name), NULL),
        on_attached);
}

static void limit_job(struct action *action)
{
    struct arena *arena = action->arena;
    action_run_one(
        action,
        slurm_line(arena, "scontrol", "update", arena_printf(arena, "JobId=%s", action->op->job),
                   arena_printf(arena, "TimeLimit=%" PRId64, action->op->time_limit / MINUTE),
                   NULL),
        action_end);
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

/* Admission has already checked all that Slurm can say beforehand. This only defers the answer to
 * the loop. */
static void on_checked(uv_work_t *work, int status)
{
    (void)status;
    action_finish(CONTAINER_OF(work, struct action, work), OUTCOME_DONE, "");
}

static struct action *new_action(struct driver *driver, driver_done_fn *done, void *context)
{
    struct slurm *slurm = (struct slurm *)driver;
    struct arena *arena = arena_create();
    struct action *action = ARENA_NEW(arena, struct action);
    *action = (struct action){slurm, arena, NULL, slurm_facts_borrow(slurm, arena), done, context};
    return action;
}

void slurm_node_op(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context)
{
    struct action *action = new_action(driver, done, context);
    action_run(action, slurm_script_nodes(action->arena, pb_copy(action->arena, op)), action_end);
}

void slurm_native_op(struct driver *driver, const NativeOp *op, driver_done_fn *done, void *context)
{
    struct action *action = new_action(driver, done, context);
    action->op = pb_copy(action->arena, op);
    if (op->action == NATIVE_OP__ACTION__CREATE || op->action == NATIVE_OP__ACTION__UPDATE)
        action_change(action);
    else if (op->action == NATIVE_OP__ACTION__REMOVE)
        remove_native(action);
    else if (op->action == NATIVE_OP__ACTION__ATTACH_JOB)
        attach_job(action);
    else if (op->action == NATIVE_OP__ACTION__LIMIT_JOB)
        limit_job(action);
    else if (op->action == NATIVE_OP__ACTION__PASS_JOBS)
        action_sweep(action, (struct slurm_sweep){SWEEP_PASS}, false, action_end);
    else if (op->action == NATIVE_OP__ACTION__EVICT_JOBS && op->n_jobs)
        action_run(action, slurm_script_evict(action->arena, action->op), action_end);
    else
        uv_queue_work(action->slurm->commands.loop, &action->work, do_nothing, on_checked);
}
