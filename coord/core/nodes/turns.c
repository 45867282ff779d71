#include "nodes/turns.h"

#include "base/quantity.h"
#include "nodes/health.h"
#include "nodes/node_ops.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "plan/update.h"
#include "runtime/outbox.h"

#define REFUSALS_MAX 5
#define WHY_LENGTH_MAX 160

/* A turn that takes longer than planned keeps its node for this much longer at a time. */
#define OVERRUN_STEP MINUTE

/* What the last poll shows of the node. */
struct node_view {
    const NodeGroup *group; /* NULL if the scheduler no longer has it */
    bool is_ours;           /* it is drained for an update */
    bool is_others;         /* someone else has drained it */
};

static struct node_view view_of(const struct core *core, const struct turn *turn)
{
    const NodeGroup *group = machine_group_of(partition_machine(core), turn->node_number);
    return (struct node_view){group, group && group->update,
                              group && group->drain && !group->update};
}

static void enter(struct core *core, struct turn *turn, Turn__Stage stage)
{
    turn->stored->turn->stage = stage;
    turn_save(core, turn);
    node_ops_review_soon(core);
}

static void fail(struct core *core, struct turn *turn, const char *why)
{
    Turn *own = turn->stored->turn;
    own->why = text_shorten(turn->arena, text_escape(core->arena, why, ""), WHY_LENGTH_MAX);
    outbox_log(core, LOG_LEVEL_WARNING, "%s has failed in %s, and stays drained: %s", own->node,
               turn->stored->id, own->why);
    path_note(core, PATH_TURN_FAILED);
    enter(core, turn, TURN__STAGE__FAILED);
}

static void hand_back(struct core *core, struct turn *turn, Turn__Stage outcome)
{
    turn->stored->outcome = outcome;
    enter(core, turn, turn->stored->turn->stage);
}

/* The turn is reported as over only once a poll shows the node back, so that the next node is not
 * taken too soon. */
static void await_return(struct core *core, struct turn *turn, struct node_view view)
{
    if (view.is_ours) {
        node_ops_add(core, NODE_OP__ACTION__RESUME, turn->stored->turn->node, NULL);
        return;
    }
    path_note_if(core, PATH_TURN_DONE, turn->stored->outcome == TURN__STAGE__DONE);
    path_note_if(core, PATH_TURN_DECLINED, turn->stored->outcome == TURN__STAGE__DECLINED);
    turn_occupy_until(core, turn, 0);
    enter(core, turn, turn->stored->outcome);
}

/* A poll may read the jobs before the nodes. So only one that began after the drain was seen
 * is sure to show all of the node's jobs. */
static bool is_closed_and_idle(struct core *core, struct turn *turn, struct node_view view,
                               struct node_times times)
{
    uint64_t poll = polling_status(core).seen_poll;
    if (core->config->calendar_only)
        return true;
    if (node_ops_may_resume_late(core))
        turn->drained_poll = 0;
    if (!turn->drained_poll || times.idle_at[turn->node_number] || view.group->in_transition)
        return false;
    if (poll == turn->drained_poll)
        polling_refresh(core);
    return poll > turn->drained_poll;
}

static void keep_drained(struct core *core, struct turn *turn, struct node_view view)
{
    if (view.group->update == NODE_GROUP__UPDATE_DRAIN__UPDATING) {
        turn->drained_poll =
            turn->drained_poll ? turn->drained_poll : polling_status(core).seen_poll;
        return;
    }
    turn->drained_poll = 0;
    if (!view.is_others)
        node_ops_add(core, NODE_OP__ACTION__DRAIN_FOR_UPDATE, turn->stored->turn->node,
                     turn->stored->id);
}

static void act(struct core *core, struct turn *turn)
{
    const StoredTurn *stored = turn->stored;
    Probe *probe = PB_NEW(core->arena, probe);
    probe->action = PROBE__ACTION__UPDATE;
    probe->check = stored->action;
    probe->node = stored->turn->node;
    probe->reservation = stored->id;
    path_note_if(core, PATH_ACTION_REPEATED, stored->turn->stage == TURN__STAGE__ACTING);
    turn->is_acting = true;
    enter(core, turn, TURN__STAGE__ACTING);
    outbox_add(core, (struct effect){EFFECT_PROBE, .bytes = pb_pack(core->arena, probe)});
}

static int64_t length_of(const struct core *core, const struct turn *turn)
{
    return turn_plan_length(core, turn->stored->action, turn->stored->least_out,
                            turn->stored->until_released);
}

static void while_draining(struct core *core, struct turn *turn, struct turn_order order,
                           struct node_view view, struct node_times times)
{
    int64_t length = length_of(core, turn),
            end = turn_plan_end(core, times, turn->node_number, length);
    if (!order.is_wanted || order.is_released ||
        (!view.is_ours && !turn_plan_is_usable(core, turn->node_number)) ||
        !turn_plan_fits(core, times, turn->node_number, length)) {
        /* A node that has failed before is not fit for service. */
        if (turn->stored->is_retry && view.is_ours && !order.is_released)
            fail(core, turn, "it could not be tried again");
        else
            hand_back(core, turn, TURN__STAGE__DECLINED);
        return;
    }
    if (turn->obstacle.end < end - length / 2 || turn->obstacle.end > end + OVERRUN_STEP)
        turn_occupy_until(core, turn, end);
    keep_drained(core, turn, view);
    if (!is_closed_and_idle(core, turn, view, times))
        return;
    turn_occupy_until(core, turn, end);
    turn->stored->idle_at = core->clock->now;
    if (turn->stored->action[0])
        act(core, turn);
    else
        enter(core, turn, TURN__STAGE__HELD);
}

/* NULL if the node is well. */
static const char *why_unhealthy(struct core *core, const struct turn *turn, struct node_view view)
{
    if (view.is_others)
        return "someone else has drained it";
    if (view.group->silent || view.group->in_transition)
        return "it has not come back in the scheduler";
    return health_await_pass(core, turn->stored->turn->node, turn->checks_from_ms);
}

static void while_checking(struct core *core, struct turn *turn, struct node_view view)
{
    if (!turn->checks_from_ms) {
        turn->checks_from_ms = core->clock->now_ms;
        turn->is_new = true;
        return;
    }
    const char *why = why_unhealthy(core, turn, view);
    if (!why)
        hand_back(core, turn, TURN__STAGE__DONE);
    else if (core->clock->now_ms - turn->checks_from_ms >
             update_timeout_ms(core->config->policy, turn->stored->action))
        fail(core, turn, why);
}

static void while_out(struct core *core, struct turn *turn, struct turn_order order,
                      struct node_view view, struct node_times times)
{
    const StoredTurn *stored = turn->stored;
    if (turn->obstacle.end <= core->clock->now + 1)
        turn_occupy_until(core, turn,
                          turn->obstacle.end
                              ? core->clock->now + OVERRUN_STEP
                              : MAX(stored->idle_at + length_of(core, turn), core->clock->now + 2));
    keep_drained(core, turn, view);
    if (stored->turn->stage == TURN__STAGE__CHECKING) {
        while_checking(core, turn, view);
    } else if (stored->turn->stage == TURN__STAGE__HELD) {
        /* No turn outlasts its update, unless a person has ended that early. */
        bool is_due =
            !order.is_listed || core->clock->passed >= stored->idle_at + stored->least_out;
        if (order.is_released || (!stored->until_released && is_due))
            enter(core, turn, TURN__STAGE__CHECKING);
        else if (!order.is_listed)
            fail(core, turn, "the update ended before it was released");
    } else if (!turn->is_acting && view.is_others) {
        fail(core, turn, "someone else has drained it");
    } else if (!turn->is_acting && is_closed_and_idle(core, turn, view, times)) {
        /* How it ended was lost in a restart. The shell waits for one that still runs. */
        act(core, turn);
    }
}

/* A person deals with the node by resuming it, or by draining it for a reason of their own. */
static void while_failed(struct core *core, struct turn *turn, struct turn_order order,
                         struct node_view view)
{
    StoredTurn *stored = turn->stored;
    bool shows = view.group && view.group->update == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED,
         can_mark = view.group && !view.is_others && !core->config->calendar_only &&
                    turn->refusals < REFUSALS_MAX;
    turn_occupy_until(core, turn, 0);
    turn->was_drained_by_others |= view.is_others;
    if (order.is_released_as_failed || (stored->is_marked && !view.is_ours) ||
        (turn->was_drained_by_others && !view.is_ours && !view.is_others)) {
        hand_back(core, turn, TURN__STAGE__SKIPPED);
    } else if (!shows && can_mark) {
        node_ops_add(core, NODE_OP__ACTION__DRAIN_AS_FAILED, stored->turn->node,
                     arena_printf(core->arena, "%s: %s", stored->id, stored->turn->why));
    } else if (!order.is_listed) {
        turn_remove(core, turn, true);
    } else if (shows && !stored->is_marked) {
        stored->is_marked = true;
        turn_save(core, turn);
    }
}

void turns_advance(struct core *core, struct turn *turn, struct turn_order order,
                   struct node_times times)
{
    struct node_view view = view_of(core, turn);
    const Turn *own = turn->stored->turn;
    if (turn_is_over(own)) {
        if (!order.is_listed)
            turn_remove(core, turn, true);
    } else if (turn->stored->outcome) {
        await_return(core, turn, view);
    } else if (own->stage == TURN__STAGE__FAILED) {
        while_failed(core, turn, order, view);
    } else if (own->stage == TURN__STAGE__DRAINING) {
        while_draining(core, turn, order, view, times);
    } else if (view.group) {
        while_out(core, turn, order, view, times);
    } else if (!turn->is_acting) {
        fail(core, turn, "the scheduler no longer has it");
    }
}

void turns_on_acted(struct core *core, const char *node, const char *failure)
{
    struct turn *turn = turn_find(core, node);
    if (!turn || !turn->is_acting)
        return;
    turn->is_acting = false;
    if (failure)
        fail(core, turn, arena_printf(core->arena, "%s: %s", turn->stored->action, failure));
    else
        enter(core, turn, TURN__STAGE__HELD);
}

void turns_on_refused(struct core *core, const char *node, const char *why)
{
    struct turn *turn = turn_find(core, node);
    if (turn && ++turn->refusals == REFUSALS_MAX &&
        turn->stored->turn->stage == TURN__STAGE__DRAINING && !turn->stored->outcome)
        fail(core, turn, arena_printf(core->arena, "the scheduler does not drain it: %s", why));
}
