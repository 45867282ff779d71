#include "partition/freed.h"

#include "partition/state.h"
#include "runtime/outbox.h"

#define FREED_DELAY_MS 100

void freed_subscribe(struct core *core, const struct peer *peer)
{
    roaring_bitmap_add(core->partition->freed.subscribers, peer->number);
    core->partition->freed.subscribed_at = core->clock->now_ms;
}

bool freed_is_awaited(const struct core *core)
{
    const struct freed *freed = &core->partition->freed;
    return !roaring_bitmap_is_empty(freed->subscribers) &&
           core->clock->now_ms - freed->subscribed_at <= 2 * core->config->audit_ms;
}

static void announce(struct core *core, struct timer *timer)
{
    struct freed *freed = CONTAINER_OF(timer, struct freed, timer);
    Message *message = message_new(core, "", MESSAGE__BODY_FREED);
    message->freed = PB_NEW(core->arena, freed);
    for (size_t i = 0; i < freed->count; i++) {
        Period *period = PB_NEW(core->arena, period);
        period->start = freed->windows[i].start;
        period->end = freed->windows[i].end;
        PB_ADD(core->arena, message->freed, periods, period);
    }
    freed->count = 0;
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        if (roaring_bitmap_contains(freed->subscribers, peer->number))
            outbox_send(core, peer, message);
    if (!freed_is_awaited(core))
        roaring_bitmap_clear(freed->subscribers);
}

static void note_window(struct core *core, struct window window)
{
    struct freed *freed = &core->partition->freed;
    if (freed->count == FREED_PERIODS_MAX) {
        struct window last = freed->windows[--freed->count];
        window = (struct window){MIN(window.start, last.start), MAX(window.end, last.end)};
    }
    freed->windows[freed->count++] = window;
    if (!timer_is_set(&freed->timer))
        timer_set(core, &freed->timer, FREED_DELAY_MS, announce);
}

static bool is_under_maintenance(struct core *core, const struct occupant *occupant)
{
    struct occupants obstacles = calendar_obstacles(core->arena, core->partition->calendar,
                                                    occupant->end - 1, occupant->end);
    for (size_t i = 0; i < obstacles.count; i++) {
        const struct occupant *other = obstacles.items[i];
        if (other->maintenance && other->start <= occupant->start &&
            roaring_bitmap_is_subset(occupant->nodes, other->nodes))
            return true;
    }
    return false;
}

void freed_note(struct core *core, const struct occupant *occupant)
{
    int64_t gap = core->config->gap;
    if (roaring_bitmap_is_empty(core->partition->freed.subscribers) ||
        (occupant->use < USE_JOB && !occupant->licenses && is_under_maintenance(core, occupant)))
        return;
    note_window(core, (struct window){MAX(occupant->start - gap, 0),
                                      MIN(occupant->end + gap, TIME_FOREVER)});
}

void freed_note_all_times(struct core *core)
{
    if (!roaring_bitmap_is_empty(core->partition->freed.subscribers))
        note_window(core, (struct window){0, TIME_FOREVER});
}
