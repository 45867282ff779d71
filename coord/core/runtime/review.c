#include "runtime/review.h"

#include "runtime/state.h"

#define BACKGROUND_MAX 512

/* The wall clock may jump, so an alarm is never trusted for longer than this. */
#define ALARM_CHECK_MS 1000

void review_soon(struct core *core, struct entry *entry)
{
    struct link *link = &entry_state_of(entry)->to_review;
    if (!link_is_listed(link))
        list_append(&core->runtime->reviews.soon, link);
}

void review_in_background(struct core *core, struct entry *entry)
{
    struct entry_state *state = entry_state_of(entry);
    if (!state->background.place)
        heap_set(&core->runtime->reviews.background, &state->background, state->priority);
}

void review_set_priority(struct entry *entry, int64_t priority)
{
    entry_state_of(entry)->priority = priority;
}

void review_begin_background(struct core *core)
{
    core->runtime->reviews.background_count++;
}

void review_end_background(struct core *core)
{
    core->runtime->reviews.background_count--;
}

void review_schedule(struct core *core, struct entry *entry, struct wake wake)
{
    struct reviews *reviews = &core->runtime->reviews;
    struct entry_state *state = entry_state_of(entry);
    if (wake.at_ms == NEVER)
        heap_remove(&reviews->timers, &state->timer);
    else
        heap_set(&reviews->timers, &state->timer, MAX(wake.at_ms, core->clock->now_ms + 1));
    if (wake.wall == NEVER)
        heap_remove(&reviews->alarms, &state->alarm);
    else
        heap_set(&reviews->alarms, &state->alarm, MAX(wake.wall, core->clock->passed + 1));
}

static bool has_capacity(const struct reviews *reviews)
{
    return reviews->background.count && reviews->background_count < BACKGROUND_MAX;
}

static void review(struct core *core, struct entry_state *state)
{
    link_remove(&state->to_review);
    heap_remove(&core->runtime->reviews.background, &state->background);
    core->runtime->hooks->review_entry(core, &state->entry);
}

bool review_next(struct core *core)
{
    struct reviews *reviews = &core->runtime->reviews;
    struct entry_state *state = LIST_FIRST(struct entry_state, &reviews->soon, to_review);
    struct heap_node *node;
    if (state)
        review(core, state);
    else if ((node = heap_take(&reviews->timers, core->clock->now_ms)))
        review_in_background(core, &CONTAINER_OF(node, struct entry_state, timer)->entry);
    else if ((node = heap_take(&reviews->alarms, core->clock->passed)))
        review_in_background(core, &CONTAINER_OF(node, struct entry_state, alarm)->entry);
    else if (has_capacity(reviews))
        review(core,
               CONTAINER_OF(heap_first(&reviews->background), struct entry_state, background));
    else
        return false;
    return true;
}

int64_t review_wake_at(const struct core *core)
{
    const struct reviews *reviews = &core->runtime->reviews;
    const struct clock *clock = core->clock;
    if (!list_is_empty(&reviews->soon) || has_capacity(reviews))
        return clock->now_ms;
    const struct heap_node *timer = heap_first(&reviews->timers),
                           *alarm = heap_first(&reviews->alarms);
    int64_t at = timer ? timer->key : NEVER;
    int64_t passed_ms = clock->passed * 1000 + clock->wall_ms % 1000;
    return alarm ? MIN(at, clock->now_ms + MIN(alarm->key * 1000 - passed_ms, ALARM_CHECK_MS)) : at;
}
