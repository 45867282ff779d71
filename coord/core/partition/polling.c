#include "partition/polling.h"

#include <inttypes.h>

#include "partition/adoption.h"
#include "partition/freed.h"
#include "partition/state.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"

/* If a poll is this quick, every request gets its own. A slower poll serves several. */
#define CHEAP_POLL_MS 150
#define REUSE_FACTOR 10
#define SPARING_FACTOR 80
#define SPARING_MS_MAX 20000
#define IDLE_FACTOR 30
#define SILENCE_MS 2500

/* Polls for requests that only look take at most a fifth of the time, after a first burst. */
#define RATION_FACTOR 5
#define RATION_BURST_MS 10000

/* The pause between two polls of a scheduler that is down. */
#define RETRY_MS 1000
#define AWAITED_RETRY_MS 100

static void on_timer(struct core *core, struct timer *timer)
{
    (void)timer;
    polling_refresh(core);
}

void polling_refresh(struct core *core)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    scheduler->poll_again = scheduler->polling;
    if (scheduler->polling)
        return;
    timer_cancel(core, &scheduler->timer);
    scheduler->polling = true;
    scheduler->is_rationed = scheduler->is_next_rationed;
    scheduler->is_next_rationed = false;
    scheduler->polls++;
    scheduler->poll_started_at = core->clock->now_ms;
    outbox_add_now(core, (struct effect){.kind = EFFECT_POLL, .bytes = adoption_list(core)});
}

void polling_refresh_after(struct core *core, int64_t pause_ms)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    if (!scheduler->polling && !scheduler->error.text[0] &&
        core->clock->now_ms >= scheduler->poll_ended_at + pause_ms)
        polling_refresh(core);
}

void polling_invalidate(struct core *core)
{
    core->partition->scheduler.outdated_poll = core->partition->scheduler.polls;
}

char *polling_trouble(struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    int64_t waited_ms = scheduler->polling ? core->clock->now_ms - scheduler->poll_started_at : 0;
    if (scheduler->error.text[0])
        return arena_strdup(core->arena, scheduler->error.text);
    if (waited_ms > MAX(SILENCE_MS, 5 * scheduler->poll_took_ms))
        return arena_printf(core->arena, "its scheduler has not answered for %" PRId64 " s",
                            waited_ms / 1000);
    return "";
}

bool polling_defer(struct core *core, const struct peer *from, const Message *message,
                   bool needs_jobs, handler_fn *resume)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    bool recent =
        !needs_jobs && scheduler->seen_poll > scheduler->outdated_poll &&
        scheduler->poll_took_ms > CHEAP_POLL_MS &&
        core->clock->now_ms - scheduler->poll_ended_at < REUSE_FACTOR * scheduler->poll_took_ms;
    if (scheduler->seen && (core->config->calendar_only || recent) && !scheduler->error.text[0])
        return false;
    /* A scheduler that failed may be back, so the message waits until its sender repeats it. */
    if (deferred_has(scheduler->deferred, from, message))
        return !polling_trouble(core)[0];
    if (scheduler->polling && polling_trouble(core)[0])
        return false;
    deferred_add(core, &scheduler->deferred, from, message, scheduler->polls + 1, resume);
    polling_refresh(core);
    return true;
}

bool polling_defer_rationed(struct core *core, const struct peer *from, const Message *message,
                            bool needs_jobs, handler_fn *resume)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    int64_t wait_ms = scheduler->ration_used_until - RATION_BURST_MS - core->clock->now_ms;
    if (wait_ms <= 0 || !scheduler->seen || polling_trouble(core)[0]) {
        bool is_deferred = polling_defer(core, from, message, needs_jobs, resume);
        scheduler->is_next_rationed |= is_deferred && scheduler->poll_again;
        scheduler->is_rationed |= is_deferred && !scheduler->poll_again;
        return is_deferred;
    }
    /* The wait for a slow poll would be longer than the asker's patience, so the last one serves.
     */
    if (scheduler->poll_took_ms > CHEAP_POLL_MS)
        return false;
    deferred_add(core, &scheduler->deferred, from, message, scheduler->polls + 1, resume);
    scheduler->is_next_rationed = true;
    if (!scheduler->polling && scheduler->timer.node.key > core->clock->now_ms + wait_ms)
        timer_set(core, &scheduler->timer, wait_ms, on_timer);
    return true;
}

static int64_t pause_ms(const struct core *core)
{
    int64_t took = core->partition->scheduler.poll_took_ms,
            pause = MAX(core->config->poll_ms, IDLE_FACTOR * took);
    if (core->partition->scheduler.is_next_rationed)
        return MAX(core->partition->scheduler.ration_used_until - RATION_BURST_MS -
                       core->clock->now_ms,
                   0);
    return core->config->polls_sparingly ? MAX(pause, MIN(SPARING_FACTOR * took, SPARING_MS_MAX))
                                         : pause;
}

static void note_answer(struct core *core)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    if (scheduler->error.text[0]) {
        outbox_log(core, LOG_LEVEL_INFO, "the scheduler answers again");
        freed_note_all_times(core);
    }
    scheduler->error.text[0] = '\0';
    /* The estimate rises slowly: one answer after a hang says nothing about the usual cost. */
    scheduler->poll_took_ms =
        MIN(core->clock->now_ms - scheduler->poll_started_at, 2 * scheduler->poll_took_ms + 20);
    scheduler->poll_ended_at = core->clock->now_ms;
    if (scheduler->is_rationed)
        scheduler->ration_used_until =
            MAX(scheduler->ration_used_until, scheduler->poll_started_at) +
            RATION_FACTOR * scheduler->poll_took_ms;
    scheduler->seen_as_of = scheduler->poll_started_at;
    scheduler->seen = true;
    scheduler->seen_poll = scheduler->polls;
}

void polling_on_result(struct core *core, const Inventory *inventory, const char *why,
                       void (*take)(struct core *core, const Inventory *inventory))
{
    struct scheduler *scheduler = &core->partition->scheduler;
    INVARIANT(scheduler->polling);
    scheduler->polling = false;
    bool again = scheduler->poll_again;
    uint64_t poll = scheduler->polls;
    if (inventory) {
        note_answer(core);
        take(core, inventory);
        scheduler->is_awaited = false;
    } else {
        if (!scheduler->error.text[0])
            outbox_log(core, LOG_LEVEL_WARNING, "cannot read the scheduler: %s", why);
        error_set(&scheduler->error, "its scheduler does not answer: %s", why);
    }
    deferred_resume(core, &scheduler->deferred, inventory ? poll : UINT64_MAX);
    if (again && inventory)
        polling_refresh(core);
    else if (!core->config->calendar_only && !scheduler->polling)
        timer_set(core, &scheduler->timer,
                  inventory ? pause_ms(core)
                            : MIN(core->config->poll_ms,
                                  scheduler->is_awaited ? AWAITED_RETRY_MS : RETRY_MS),
                  on_timer);
}

struct poll_status polling_status(const struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    return (struct poll_status){scheduler->seen, scheduler->error.text[0], scheduler->polls,
                                scheduler->seen_poll};
}
