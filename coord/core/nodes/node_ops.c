#include "nodes/node_ops.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "nodes/state.h"
#include "partition/observe.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "runtime/outbox.h"

#define NODES_PER_OP 500
/* If a batch equals the last one, that one had no effect, so it is repeated only after this
 * pause. */
#define REPEAT_MS 1000

static char *describe(struct arena *arena, const NodeOp *op)
{
    static const char *const verbs[] = {[NODE_OP__ACTION__DRAIN] = "drain",
                                        [NODE_OP__ACTION__UNDRAIN] = "undrain",
                                        [NODE_OP__ACTION__FENCE] = "keep new jobs off",
                                        [NODE_OP__ACTION__RESUME] = "resume",
                                        [NODE_OP__ACTION__POWER_UP] = "power up",
                                        [NODE_OP__ACTION__POWER_DOWN] = "power down",
                                        [NODE_OP__ACTION__KEEP_UP] = "keep up",
                                        [NODE_OP__ACTION__SET_ADDRESS] = "set the address of",
                                        [NODE_OP__ACTION__DRAIN_FOR_UPDATE] = "drain",
                                        [NODE_OP__ACTION__DRAIN_AS_FAILED] = "drain"};
    return arena_printf(
        arena, "%s %s%s%s", verbs[op->action],
        text_shorten(arena, hostlist_fold(arena, PB_WORDS(op, nodes), HOSTLIST_SHORT), 200),
        op->reason[0] ? ": " : "", op->reason);
}

bool node_ops_are_settled(const struct core *core)
{
    return peers_have_answered(core) && polling_status(core).seen &&
           !polling_status(core).has_failed && !core->nodes->ops.is_running &&
           polling_status(core).seen_poll >= core->nodes->ops.trusted_poll;
}

bool node_ops_may_resume_late(const struct core *core)
{
    return core->clock->now_ms < core->nodes->ops.late_resume_until;
}

void node_ops_poll_again(struct core *core)
{
    core->nodes->ops.trusted_poll = polling_status(core).polls + 1;
    polling_refresh(core);
}

void node_ops_add(struct core *core, NodeOp__Action action, const char *node, const char *detail)
{
    struct node_ops *ops = &core->nodes->ops;
    const char *reason = detail && action != NODE_OP__ACTION__SET_ADDRESS ? detail : "";
    NodeOp *op = NULL;
    INVARIANT(node_ops_are_settled(core));
    if (core->config->calendar_only)
        return;
    for (size_t i = ops->count; i-- && !op;)
        if (ops->items[i]->action == action && ops->items[i]->n_nodes < NODES_PER_OP &&
            text_equal(ops->items[i]->reason, reason))
            op = ops->items[i];
    if (!op) {
        op = PB_NEW(ops->arena, node_op);
        op->action = action;
        op->reason = arena_strdup(ops->arena, reason);
        ARENA_PUSH(ops->arena, ops->items, ops->count, op);
    }
    PB_ADD(ops->arena, op, nodes, arena_strdup(ops->arena, node));
    if (action == NODE_OP__ACTION__SET_ADDRESS)
        PB_ADD(ops->arena, op, addresses, arena_strdup(ops->arena, detail));
}

static void run_next_op(struct core *core)
{
    struct node_ops *ops = &core->nodes->ops;
    partition_count_call(core);
    outbox_add(core, (struct effect){EFFECT_NODE_OP, "",
                                     .bytes = pb_pack(core->arena, ops->items[ops->next])});
}

void node_ops_run(struct core *core)
{
    struct node_ops *ops = &core->nodes->ops;
    uint64_t hash = core->config->policy->observes ? 1 : 0;
    for (size_t i = 0; i < ops->count; i++) {
        Bytes bytes = pb_pack(core->arena, ops->items[i]);
        hash = hash_bytes(hash, bytes.data, bytes.len);
    }
    bool repeats = hash == ops->hash;
    ops->hash = hash;
    if (core->config->policy->observes) {
        for (size_t i = 0; !repeats && i < ops->count; i++)
            observe_log(core, describe(core->arena, ops->items[i]));
    } else if (ops->count && (!repeats || core->clock->now_ms >= ops->repeat_at)) {
        ops->is_running = true;
        ops->is_new = !repeats;
        ops->next = 0;
        run_next_op(core);
    }
    if (ops->wants_poll && !ops->is_running)
        node_ops_poll_again(core);
    ops->wants_poll = false;
}

bool node_ops_are_needed(const struct core *core)
{
    const struct nodes *nodes = core->nodes;
    const struct machine *machine = partition_machine(core);
    bool is_needed =
        nodes->cloud || nodes->health || nodes->updates.turns || nodes->updates.followed;
    const nodeset *members;
    for (size_t i = 0; !is_needed && i < machine_group_count(machine); i++)
        is_needed =
            machine_group(machine, i, &members)->update == NODE_GROUP__UPDATE_DRAIN__UPDATING;
    return is_needed;
}

void node_ops_review_soon(struct core *core)
{
    if (node_ops_are_needed(core))
        timer_set(core, &core->nodes->timer, 0, core->nodes->review);
}

void node_ops_poll_after_batch(struct core *core)
{
    core->nodes->ops.wants_poll = true;
}

void node_ops_clear(struct core *core)
{
    struct node_ops *ops = &core->nodes->ops;
    arena_reset(ops->arena);
    ops->items = NULL;
    ops->count = 0;
}

void node_ops_on_done(struct core *core, const struct event *event)
{
    struct node_ops *ops = &core->nodes->ops;
    const NodeOp *op = ops->items[ops->next++];
    if (event->outcome != OUTCOME_DONE && ops->is_new && op->action != NODE_OP__ACTION__KEEP_UP)
        outbox_log(core, LOG_LEVEL_WARNING, "the scheduler did not %s: %s",
                   describe(core->arena, op), event->text);
    if (event->outcome == OUTCOME_UNKNOWN && op->action == NODE_OP__ACTION__RESUME)
        ops->late_resume_until = core->clock->now_ms + core->config->command_ms;
    if (ops->next < ops->count && !core->config->policy->observes) {
        run_next_op(core);
        return;
    }
    ops->is_running = false;
    ops->repeat_at = core->clock->now_ms + REPEAT_MS;
    node_ops_poll_again(core);
}

void node_ops_list_observed(struct core *core, struct words *lines, size_t limit)
{
    for (size_t i = 0; i < core->nodes->ops.count && lines->count < limit; i++)
        words_add(core->arena, lines, describe(core->arena, core->nodes->ops.items[i]));
}
