#include "runtime/context.h"

#include "base/hash.h"
#include "runtime/state.h"

/* This is a few milliseconds of work. */
#define STEP_BYTES (1 << 20)

void timer_set(struct core *core, struct timer *timer, int64_t delay_ms,
               void (*fire)(struct core *, struct timer *))
{
    timer->fire = fire;
    heap_set(&core->runtime->timers, &timer->node, core->clock->now_ms + delay_ms);
}

void timer_cancel(struct core *core, struct timer *timer)
{
    heap_remove(&core->runtime->timers, &timer->node);
}

bool step_is_spent(const struct core *core)
{
    size_t share = core->config->step_bytes ? core->config->step_bytes : STEP_BYTES;
    return core->runtime->spent_step == core->clock->step ||
           arena_taken() - core->runtime->taken_before_step > share;
}

void step_spend(struct core *core)
{
    core->runtime->spent_step = core->clock->step;
}

uint64_t random_draw(struct core *core)
{
    return random_next(&core->runtime->random);
}

int64_t random_draw_between(struct core *core, int64_t low, int64_t high)
{
    return random_between(&core->runtime->random, low, high);
}

void path_note(struct core *core, enum path path)
{
    core->runtime->paths[path]++;
}

void path_note_if(struct core *core, enum path path, bool was_taken)
{
    core->runtime->paths[path] += was_taken;
}
