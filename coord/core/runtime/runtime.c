#include "runtime/runtime.h"

#include <stdlib.h>

#include "runtime/barrier.h"
#include "runtime/outbox.h"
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
    struct clock *clock = &core->runtime->clock;
    arena_reset(core->arena);
    clock->step++;
    if (!event)
        return;
    INVARIANT(event->now_ms >= clock->now_ms && event->now_ms > 0);
    clock->now_ms = event->now_ms;
    clock->wall_ms = event->wall_ms;
    clock->now = event->wall_ms / 1000;
}

void runtime_on_envelope(struct core *core, const char *sender, Bytes bytes)
{
    const struct peer *from = peers_find(core, sender);
    const Envelope *envelope =
        from && from != core->self ? PB_UNPACK(core->arena, envelope, bytes) : NULL;
    if (envelope && peers_on_envelope(core, from, envelope))
        PB_EACH (Message, message, envelope, messages)
            core->runtime->hooks->on_message(core, from, message);
}

struct effects runtime_end_step(struct core *core)
{
    struct runtime *runtime = core->runtime;
    struct outbox *outbox = &runtime->outbox;
    size_t delivered = 0;
    for (int work = 0;; work++) {
        while (delivered < outbox->loopback_count)
            runtime->hooks->on_message(core, core->self, outbox->loopback[delivered++]);
        if (work == WORK_PER_STEP)
            break;
        struct heap_node *due = heap_take(&runtime->timers, core->clock->now_ms);
        struct timer *timer = due ? CONTAINER_OF(due, struct timer, node) : NULL;
        if (timer)
            timer->fire(core, timer);
        else if (!review_next(core))
            break;
    }
    outbox->loopback = NULL;
    outbox->loopback_count = 0;
    return outbox_flush(core);
}

int64_t runtime_wake_at(const struct core *core)
{
    const struct heap_node *timer = heap_first(&core->runtime->timers);
    return MIN(MIN(timer ? timer->key : NEVER, review_wake_at(core)), barrier_wake_at(core));
}

const uint64_t *runtime_paths(const struct core *core)
{
    return core->runtime->paths;
}
