#include "partition/polling.h"

#include <inttypes.h>

#include "partition/adoption.h"
#include "partition/freed.h"
#include "partition/state.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"

#define SLOW_POLL_MS 150
#define SILENCE_MS 2500

/* The pause between full polls, as a multiple of the time that one takes. */
#define PAUSE_FACTOR 30
#define SPARING_FACTOR 80
#define SPARING_MS_MAX 20000
#define QUIET_FACTOR 150
#define QUIET_MS_MAX 300000

/* For a large cluster, as multiples of the configured pause. */
#define CHECK_PAUSES 3
#define QUIET_PAUSES_MIN 30

/* The pause between two polls of a scheduler that is down. */
#define RETRY_MS 1000
#define AWAITED_RETRY_MS 100

/* Whether nothing here waits for jobs to start or end before then. */
static bool is_quiet_until(struct core *core, int64_t until_ms)
{
    const struct partition *partition = core->partition;
    int64_t end = core->clock->now + (until_ms - core->clock->now_ms) / 1000 + 1;
    if (partition->hooks->follows_nodes(core) || freed_is_awaited(core) ||
        !list_is_empty(&partition->scheduler.persistent_failures))
        return false;
    struct occupants near = calendar_during(core->arena, partition->calendar, core->clock->now - 1,
                                            MAX(end, core->clock->now));
    for (size_t i = 0; i < near.count; i++)
        if (claim_of(near.items[i]))
            return false;
    return true;
}

static int64_t full_poll_due_at(struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    int64_t took = scheduler->full_poll_took_ms,
            pause = MAX(core->config->poll_ms, PAUSE_FACTOR * took);
    if (scheduler->next.charges[RATION_READS])
        return core->clock->now_ms + ration_wait_ms(core, RATION_READS);
    if (!core->config->polls_sparingly)
        return scheduler->full_poll_ended_at + pause;
    pause = MAX(pause, MIN(SPARING_FACTOR * took, SPARING_MS_MAX));
    int64_t quiet =
        MAX(QUIET_PAUSES_MIN * core->config->poll_ms, MIN(QUIET_FACTOR * took, QUIET_MS_MAX));
    if (scheduler->is_large && is_quiet_until(core, scheduler->full_poll_ended_at + quiet))
        pause = MAX(pause, quiet);
    return scheduler->full_poll_ended_at + pause;
}

static void begin(struct core *core)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    timer_cancel(core, &scheduler->timer);
    scheduler->running = scheduler->next;
    scheduler->next = (struct poll_order){0};
    /* A run of bookings must not put the full poll off, and readers wait for one. */
    if (scheduler->running.charges[RATION_READS] || scheduler->error.text[0] ||
        (scheduler->running.scope != POLL_ALL && core->clock->now_ms >= full_poll_due_at(core)))
        scheduler->running.scope = POLL_ALL;
    scheduler->polls++;
    scheduler->poll_started_at = core->clock->now_ms;
    outbox_add_now(core, (struct effect){.kind = EFFECT_POLL,
                                         .poll_scope = scheduler->running.scope,
                                         .bytes = adoption_list(core)});
}

static void order(struct core *core, enum poll_scope scope)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    scheduler->next.scope =
        scheduler->next.is_set && scheduler->next.scope != scope ? POLL_ALL : scope;
    scheduler->next.is_set = true;
    if (!scheduler->running.is_set)
        begin(core);
}

static void on_timer(struct core *core, struct timer *timer)
{
    (void)timer;
    order(core, core->partition->scheduler.is_large ? POLL_IF_CHANGED : POLL_ALL);
}

static void schedule(struct core *core)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    int64_t pause =
        scheduler->error.text[0]
            ? MIN(core->config->poll_ms, scheduler->is_awaited ? AWAITED_RETRY_MS : RETRY_MS)
            : MAX(full_poll_due_at(core) - core->clock->now_ms, 0);
    if (scheduler->is_large)
        pause = MIN(pause,
                    MAX(CHECK_PAUSES * core->config->poll_ms, ration_wait_ms(core, RATION_CHECKS)));
    timer_set(core, &scheduler->timer, pause, on_timer);
}

void polling_refresh(struct core *core)
{
    order(core, POLL_ALL);
}

void polling_order(struct core *core, enum poll_scope scope, enum ration_kind ration)
{
    core->partition->scheduler.next.charges[ration] |=
        ration == RATION_READS || polling_is_slow(core);
    order(core, scope);
}

void polling_order_later(struct core *core)
{
    core->partition->scheduler.next.charges[RATION_READS] = true;
    if (!core->partition->scheduler.running.is_set)
        schedule(core);
}

bool polling_is_slow(const struct core *core)
{
    return core->partition->scheduler.full_poll_took_ms > SLOW_POLL_MS;
}

void polling_refresh_after(struct core *core, int64_t pause_ms)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    if (!scheduler->running.is_set && !scheduler->error.text[0] &&
        core->clock->now_ms >= scheduler->full_poll_ended_at + pause_ms)
        polling_refresh(core);
}

void polling_invalidate(struct core *core)
{
    core->partition->scheduler.outdated_poll = core->partition->scheduler.polls;
}

char *polling_trouble(struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    int64_t waited_ms =
        scheduler->running.is_set ? core->clock->now_ms - scheduler->poll_started_at : 0;
    if (scheduler->error.text[0])
        return arena_strdup(core->arena, scheduler->error.text);
    if (waited_ms > MAX(SILENCE_MS, 5 * scheduler->full_poll_took_ms))
        return arena_printf(core->arena, "its scheduler has not answered for %" PRId64 " s",
                            waited_ms / 1000);
    return "";
}

static void note_full_poll(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    int64_t took = core->clock->now_ms - scheduler->poll_started_at;
    /* The estimate rises slowly: one answer after a hang says nothing about the usual cost. */
    scheduler->full_poll_took_ms =
        MIN(took, 2 * scheduler->full_poll_took_ms + (inventory->is_large ? 1000 : 20));
    scheduler->full_poll_ended_at = core->clock->now_ms;
    scheduler->full_poll = scheduler->polls;
    scheduler->is_large = inventory->is_large;
}

static void note_answer(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    if (scheduler->error.text[0]) {
        outbox_log(core, LOG_LEVEL_INFO, "the scheduler answers again");
        freed_note_all_times(core);
    }
    scheduler->error.text[0] = '\0';
    if (!inventory->has_earlier_jobs)
        note_full_poll(core, inventory);
    scheduler->running.charges[RATION_CHECKS] = scheduler->running.scope == POLL_IF_CHANGED;
    for (enum ration_kind kind = 0; kind < RATION_COUNT; kind++)
        if (scheduler->running.charges[kind])
            ration_charge(core, kind,
                          MIN(core->clock->now_ms - scheduler->poll_started_at,
                              scheduler->full_poll_took_ms));
    scheduler->seen_as_of = scheduler->poll_started_at;
    scheduler->seen = true;
    scheduler->seen_poll = scheduler->polls;
}

void polling_on_result(struct core *core, const Inventory *inventory, const char *why,
                       void (*take)(struct core *core, const Inventory *inventory))
{
    struct scheduler *scheduler = &core->partition->scheduler;
    INVARIANT(scheduler->running.is_set);
    scheduler->running.is_set = false;
    if (!inventory) {
        if (!scheduler->error.text[0])
            outbox_log(core, LOG_LEVEL_WARNING, "cannot read the scheduler: %s", why);
        error_set(&scheduler->error, "its scheduler does not answer: %s", why);
        scheduler->next = (struct poll_order){0};
    } else if (!inventory->is_unchanged) {
        note_answer(core, inventory);
        take(core, inventory);
        scheduler->is_awaited = false;
    }
    deferred_resume(core, &scheduler->first_tries, inventory ? scheduler->seen_poll : UINT64_MAX);
    deferred_resume(core, &scheduler->deferred, inventory ? scheduler->full_poll : UINT64_MAX);
    if (scheduler->running.is_set)
        return;
    if (scheduler->next.is_set)
        begin(core);
    else if (!core->config->calendar_only)
        schedule(core);
}

struct poll_status polling_status(const struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    return (struct poll_status){scheduler->seen, scheduler->error.text[0], scheduler->polls,
                                scheduler->seen_poll};
}
