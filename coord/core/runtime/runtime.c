#include "runtime/runtime.h"

#include <stdlib.h>

#include "runtime/barrier.h"
#include "runtime/clock.h"
#include "runtime/identity.h"
#include "runtime/inbox.h"
#include "runtime/intake.h"
#include "runtime/outbox.h"
#include "runtime/progress.h"
#include "runtime/review.h"
#include "runtime/state.h"
#include "runtime/tombstones.h"

/* The most timers and reviews in one step. The rest wait for the next, so that nothing blocks the
 * loop. */
#define WORK_PER_STEP 256

void runtime_configure(struct core *core, const struct core_config *config)
{
    struct runtime *runtime = core->runtime;
    struct arena *arena = arena_create();
    struct member *members = ARENA_ARRAY(arena, struct member, config->member_count);
    for (size_t i = 0; i < config->member_count; i++)
        members[i] = (struct member){arena_strdup(arena, config->members[i].name),
                                     config->members[i].retired};
    runtime->config = *config;
    runtime->config.members = members;
    runtime->config.partition = arena_strdup(arena, config->partition);
    runtime->config.gateway = pb_copy(arena, config->gateway);
    runtime->config.policy =
        config->policy ? pb_copy(arena, config->policy) : PB_NEW(arena, policy);
    arena_destroy(runtime->config_arena);
    runtime->config_arena = arena;
    peers_configure(core);
}

struct core *runtime_create(const struct core_config *config, uint64_t seed,
                            const struct runtime_hooks *hooks)
{
    struct runtime *runtime = must_alloc(sizeof *runtime);
    struct core *core = must_alloc(sizeof *core);
    *core = (struct core){arena_create(), &runtime->clock, &runtime->config, &runtime->identity,
                          .runtime = runtime};
    runtime->hooks = hooks;
    runtime->unsaved.arena = arena_create();
    runtime->random = seed;
    runtime->last_ticket = random_draw(core) >> 16;
    identity__init(&runtime->identity);
    runtime_configure(core, config);
    return core;
}

void runtime_destroy(struct core *core)
{
    struct runtime *runtime = core->runtime;
    outbox_discard(core, true);
    inbox_destroy(core);
    intake_destroy(core);
    tombstones_destroy(core);
    peers_destroy(core);
    struct heap *heaps[] = {&runtime->timers, &runtime->reviews.timers, &runtime->reviews.alarms,
                            &runtime->reviews.background};
    for (size_t i = 0; i < COUNT_OF(heaps); i++)
        heap_release(heaps[i]);
    arena_destroy(runtime->unsaved.arena);
    arena_destroy(runtime->config_arena);
    arena_destroy(core->arena);
    free(runtime);
    free(core);
}

void runtime_begin_step(struct core *core, const struct event *event)
{
    arena_reset(core->arena);
    core->runtime->taken_before_step = arena_taken();
    core->runtime->clock.step++;
    core->runtime->is_hurried = event && event->is_hurried;
    if (!event)
        return;
    core->runtime->hurried_steps += event->is_hurried;
    if (event->is_hurried)
        step_spend(core);
    core->runtime->figures = event->figures;
    clock_advance(core, event);
}

/* A pong's envelope tells its receiver what was seen of it. Two peers must not answer each other's
 * pongs for ever. */
static void tell_what_was_seen(struct core *core, const struct peer *from, const Envelope *envelope)
{
    bool only_answers = true;
    PB_EACH (Message, message, envelope, messages)
        only_answers &= message->body_case == MESSAGE__BODY_PONG;
    if (!only_answers)
        peers_on_ping(core, from, PB_NEW(core->arena, message));
}

void runtime_on_envelope(struct core *core, const char *sender, Bytes bytes)
{
    const struct peer *from = peers_find(core, sender);
    const Envelope *envelope =
        from && from != core->self ? PB_UNPACK(core->arena, envelope, bytes) : NULL;
    if (!envelope || !peers_can_talk(core, from, envelope))
        return;
    if (progress_is_behind(core, from, envelope)) {
        identity_on_old_store(core, from, envelope->seen->branch);
        return;
    }
    enum sender_store store = envelope->incarnation < from->incarnation
                                  ? SENDER_IS_UNPROVEN
                                  : progress_check_sender(core, from, envelope);
    if (store != SENDER_IS_CURRENT)
        tell_what_was_seen(core, from, envelope);
    if (store == SENDER_IS_UNPROVEN)
        return;
    peers_on_envelope(core, from, envelope);
    PB_EACH (Message, message, envelope, messages)
        inbox_take(core, from, message);
}

static void deliver_messages(struct core *core, bool takes_queued)
{
    struct outbox *outbox = &core->runtime->outbox;
    do {
        for (size_t i = 0; i < outbox->loopback_count; i++)
            inbox_take(core, core->self, outbox->loopback[i]);
        outbox->loopback_count = 0;
    } while (takes_queued && !step_is_spent(core) && inbox_take_next(core));
}

struct effects runtime_end_step(struct core *core)
{
    struct runtime *runtime = core->runtime;
    /* Every other step runs a timer or a review before the queued messages, even if it is spent, so
     * that messages cannot starve them. Hurried steps do not count. */
    int least_work =
        runtime->is_hurried ? 0 : (int)((core->clock->step - runtime->hurried_steps) % 2);
    for (int work = 0;; work++) {
        deliver_messages(core, work >= least_work);
        if (work == WORK_PER_STEP || (work >= least_work && step_is_spent(core)))
            break;
        struct heap_node *due = heap_take(&runtime->timers, core->clock->now_ms);
        struct timer *timer = due ? CONTAINER_OF(due, struct timer, node) : NULL;
        if (timer)
            timer->fire(core, timer);
        else if (!review_next(core) && (work >= least_work || inbox_is_empty(core)))
            break;
    }
    runtime->outbox.loopback = NULL;
    return outbox_flush(core);
}

int64_t runtime_wake_at(const struct core *core)
{
    const struct heap_node *timer = heap_first(&core->runtime->timers);
    if (!inbox_is_empty(core))
        return core->clock->now_ms;
    return MIN(MIN(timer ? timer->key : NEVER, review_wake_at(core)), barrier_wake_at(core));
}

const uint64_t *runtime_paths(const struct core *core)
{
    return core->runtime->paths;
}

struct shell_figures runtime_figures(const struct core *core)
{
    return core->runtime->figures;
}
