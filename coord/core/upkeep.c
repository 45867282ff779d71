#include "core/upkeep.h"

#include "base/hash.h"
#include "core/cloud.h"
#include "core/health.h"
#include "core/observe.h"
#include "core/outbox.h"
#include "core/polling.h"

#define NODES_PER_STEP 500
/* The same steps again can only mean that the last ones had no effect. */
#define REPEAT_MS 1000

bool upkeep_is_current(const struct core *core)
{
    return core->scheduler.seen && !core->scheduler.error.text[0] && !core->upkeep.stepping &&
           core->scheduler.seen_poll >= core->upkeep.trusted_poll;
}

void upkeep_look_again(struct core *core)
{
    core->upkeep.trusted_poll = core->scheduler.polls + 1;
    polling_refresh(core);
}

void upkeep_step(struct core *core, NodeOp__Action action, const char *node, const char *detail)
{
    struct upkeep *upkeep = &core->upkeep;
    const char *reason = action == NODE_OP__ACTION__DRAIN ? detail : "";
    NodeOp *op = NULL;
    INVARIANT(upkeep_is_current(core));
    if (core->config.calendar_only)
        return;
    for (size_t i = upkeep->step_count; i-- && !op;)
        if (upkeep->steps[i]->action == action && upkeep->steps[i]->n_nodes < NODES_PER_STEP &&
            text_equal(upkeep->steps[i]->reason, reason))
            op = upkeep->steps[i];
    if (!op) {
        op = PB_NEW(upkeep->arena, node_op);
        op->action = action;
        op->reason = arena_strdup(upkeep->arena, reason);
        ARENA_PUSH(upkeep->arena, upkeep->steps, upkeep->step_count, op);
    }
    PB_ADD(upkeep->arena, op, nodes, arena_strdup(upkeep->arena, node));
    if (action == NODE_OP__ACTION__SET_ADDRESS)
        PB_ADD(upkeep->arena, op, addresses, arena_strdup(upkeep->arena, detail));
}

static void take_step(struct core *core)
{
    struct upkeep *upkeep = &core->upkeep;
    core->scheduler.calls++;
    outbox_add(core, (struct effect){EFFECT_NODE_OP, "",
                                     .bytes = pb_pack(core->arena, upkeep->steps[upkeep->next])});
}

static void begin_steps(struct core *core)
{
    struct upkeep *upkeep = &core->upkeep;
    uint64_t hash = core->config.policy->observes ? 1 : 0;
    for (size_t i = 0; i < upkeep->step_count; i++) {
        Bytes bytes = pb_pack(core->arena, upkeep->steps[i]);
        hash = hash_bytes(hash, bytes.data, bytes.len);
    }
    bool repeats = hash == upkeep->steps_hash;
    upkeep->steps_hash = hash;
    if (core->config.policy->observes) {
        for (size_t i = 0; !repeats && i < upkeep->step_count; i++)
            observe_log(core, observe_describe_nodes(core->arena, upkeep->steps[i]));
    } else if (upkeep->step_count && (!repeats || core->now_ms >= upkeep->repeat_at)) {
        upkeep->stepping = true;
        upkeep->moved = !repeats;
        upkeep->next = 0;
        take_step(core);
    }
}

static void run(struct core *core, struct timer *timer)
{
    struct upkeep *upkeep = &core->upkeep;
    bool current = upkeep_is_current(core);
    timer_set(core, timer, 1000 - core->wall_ms % 1000, run);
    if (current) {
        arena_reset(upkeep->arena);
        upkeep->steps = NULL;
        upkeep->step_count = 0;
    }
    health_review(core);
    cloud_review(core);
    if (current && upkeep_is_current(core))
        begin_steps(core);
}

void upkeep_soon(struct core *core)
{
    if (core->cloud || core->health)
        timer_set(core, &core->upkeep.timer, 0, run);
}

void upkeep_on_step_done(struct core *core, const struct event *event)
{
    struct upkeep *upkeep = &core->upkeep;
    const NodeOp *op = upkeep->steps[upkeep->next++];
    if (event->outcome == OUTCOME_DONE)
        cloud_on_step_done(core, op);
    else if (upkeep->moved && op->action != NODE_OP__ACTION__KEEP_UP)
        outbox_log(core, LOG_LEVEL_WARNING, "the scheduler did not %s: %s",
                   observe_describe_nodes(core->arena, op), event->text);
    if (upkeep->next < upkeep->step_count && !core->config.policy->observes) {
        take_step(core);
        return;
    }
    upkeep->stepping = false;
    upkeep->repeat_at = core->now_ms + REPEAT_MS;
    upkeep_look_again(core);
}

void upkeep_list_would(struct core *core, struct words *lines, size_t limit)
{
    for (size_t i = 0; i < core->upkeep.step_count && lines->count < limit; i++)
        words_add(core->arena, lines, observe_describe_nodes(core->arena, core->upkeep.steps[i]));
}
