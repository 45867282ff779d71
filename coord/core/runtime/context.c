#include "runtime/context.h"

#include "base/hash.h"
#include "runtime/state.h"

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
