#include "runtime/clock.h"

#include <stdlib.h>

#include "base/moment.h"
#include "base/quantity.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/progress.h"
#include "runtime/state.h"

/* The host's clock is followed through a step of this size. */
#define STEP_MS 5000

/* Other clocks may differ this much. It is less once the host's own differs too, so that a
 * correction of a few seconds is accepted. */
#define SKEW_MS 10000
#define SKEW_IN_DOUBT_MS 2000

/* Clocks that jump together must stay there for this long, since they may share a bad source. */
#define STEADY_MS 5000

#define ROUND_TRIP_MS_MAX 2000
#define FRESH_MS 2500
#define REVIEW_MS 250
#define CONTRADICTION_LOG_MS 60000
#define SAVE_MS 300000
#define JUMP_KEPT_MS (DAY * 1000)

/* The clocks that count, as offsets in order. */
struct clocks {
    int64_t offsets[NEIGHBOURS + 1];
    size_t count;
};

static int64_t gap_ms(const struct timekeeper *keeper)
{
    return keeper->host_offset_ms - keeper->offset_ms;
}

static bool host_differs(const struct timekeeper *keeper)
{
    return llabs(gap_ms(keeper)) > STEP_MS;
}

static char *describe_gap(struct arena *arena, int64_t ms, const char *ahead, const char *behind)
{
    return arena_printf(arena, "%s %s", duration_format(arena, (llabs(ms) + 500) / 1000),
                        ms > 0 ? ahead : behind);
}

static void publish(struct core *core)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    struct clock *clock = &core->runtime->clock;
    if (!host_differs(keeper)) {
        keeper->offset_ms = keeper->host_offset_ms;
        keeper->basis = keeper->basis == TIME_BEHIND ? TIME_KEPT : keeper->basis;
    }
    clock->wall_ms = MAX(clock->now_ms + keeper->offset_ms, 0);
    clock->now = clock->wall_ms / 1000;
    clock->passed = keeper->basis == TIME_GUESSED ? 0
                    : keeper->direction < 0
                        ? MAX(clock->now_ms + keeper->target_offset_ms, 0) / 1000
                        : clock->now;
}

static void add_clock(struct clocks *clocks, int64_t offset_ms)
{
    size_t at = clocks->count++;
    for (; at && clocks->offsets[at - 1] > offset_ms; at--)
        clocks->offsets[at] = clocks->offsets[at - 1];
    clocks->offsets[at] = offset_ms;
}

/* A reading that agrees with the time counts until it is replaced, so a peer that was contradicted
 * does not give in when it is cut off. One that differs counts only while it is fresh. */
static struct clocks read_clocks(struct core *core, int64_t skew_ms)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    struct clocks clocks = {0};
    add_clock(&clocks, keeper->host_offset_ms);
    keeper->is_disputed = host_differs(keeper);
    for (size_t i = 0; i < core->runtime->neighbour_count; i++) {
        const struct peer_state *other = core->runtime->neighbours[i];
        bool agrees = llabs(other->reading.offset_ms - keeper->offset_ms) <= skew_ms;
        if (!other->reading.is_set)
            continue;
        keeper->is_disputed |= !agrees && !other->peer.down;
        if (agrees || core->clock->now_ms - other->reading.taken_at <= FRESH_MS)
            add_clock(&clocks, other->reading.offset_ms);
    }
    return clocks;
}

static void move_to(struct core *core, int64_t offset_ms)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    if (keeper->basis == TIME_KEPT)
        outbox_log(core, LOG_LEVEL_WARNING, "resv's time goes %s, to follow the clocks",
                   describe_gap(core->arena, offset_ms - keeper->offset_ms, "ahead", "back"));
    path_note(core, PATH_TIME_CORRECTED);
    keeper->offset_ms = offset_ms;
    keeper->basis = TIME_KEPT;
    keeper->direction = 0;
    publish(core);
    persist_time(core);
    core->runtime->hooks->on_time_changed(core);
}

/* The time moves to the nearer median, so that no single clock decides where it goes. */
static void follow_majority(struct core *core, const struct clocks *clocks, int64_t skew_ms)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    int64_t low = clocks->offsets[(clocks->count - 1) / 2],
            high = clocks->offsets[clocks->count / 2];
    int direction = low > keeper->offset_ms + skew_ms    ? 1
                    : high < keeper->offset_ms - skew_ms ? -1
                                                         : 0;
    if (direction != keeper->direction)
        keeper->direction_since = core->clock->now_ms;
    keeper->direction = direction;
    keeper->target_offset_ms = direction > 0 ? low : high;
    size_t that_way = 0;
    for (size_t i = 0; i < clocks->count; i++)
        that_way += direction * (clocks->offsets[i] - keeper->offset_ms) > skew_ms;
    bool is_confirmed = that_way > 1 && 2 * that_way > 1 + core->runtime->neighbour_count;
    keeper->due_at = keeper->direction_since + (!is_confirmed ? core->config->clock_patience_ms
                                                : keeper->basis == TIME_KEPT ? STEADY_MS
                                                                             : 0);
    if (direction && core->clock->now_ms >= keeper->due_at)
        move_to(core, keeper->target_offset_ms);
}

/* With nothing to go by, the earlier of two times is the safer one. */
static void guess(struct core *core, const struct clocks *clocks)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    int64_t low = clocks->offsets[(clocks->count - 1) / 2];
    keeper->offset_ms =
        llabs(low - keeper->host_offset_ms) > SKEW_MS ? low : keeper->host_offset_ms;
    /* A new site has nothing that another clock could have booked. */
    if (peers_have_answered(core) &&
        (!peers_are_all_silent(core) || identity_is_first(core->identity) ||
         core->clock->now_ms - keeper->direction_since >= core->config->clock_patience_ms)) {
        keeper->basis = TIME_KEPT;
        persist_time(core);
    }
}

static void log_doubt(struct core *core)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    if (keeper->is_doubted == host_differs(keeper) ||
        (keeper->basis != TIME_KEPT && !peers_have_answered(core)))
        return;
    keeper->is_doubted = host_differs(keeper);
    path_note_if(core, PATH_CLOCK_DOUBTED, keeper->is_doubted);
    if (keeper->is_doubted)
        outbox_log(core, LOG_LEVEL_WARNING, "%s: %s", core->self->name, clock_trouble(core));
    else
        outbox_log(core, LOG_LEVEL_INFO, "resv goes by this host's clock again");
}

static void review(struct core *core, struct timer *timer)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    int64_t skew_ms = host_differs(keeper) ? SKEW_IN_DOUBT_MS : SKEW_MS;
    struct clocks clocks = read_clocks(core, skew_ms);
    if (keeper->basis == TIME_GUESSED)
        guess(core, &clocks);
    else
        follow_majority(core, &clocks, skew_ms);
    publish(core);
    log_doubt(core);
    if (keeper->basis != TIME_KEPT || keeper->is_disputed || host_differs(keeper))
        timer_set(core, timer, REVIEW_MS, review);
}

/* After a reboot the peer goes by the stored time, so that must not be much older than the reboot.
 */
static void save(struct core *core, struct timer *timer)
{
    if ((int64_t)core->identity->uptime_ms + SAVE_MS <= core->clock->now_ms)
        persist_time(core);
    timer_set(core, timer, SAVE_MS, save);
}

static void start(struct core *core)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    const Identity *stored = core->identity;
    int64_t uptime_ms = (int64_t)stored->uptime_ms, now_ms = core->clock->now_ms;
    bool is_same_boot = stored->boot && stored->boot == core->config->boot && uptime_ms <= now_ms;
    keeper->basis = !stored->time_ms ? TIME_GUESSED : is_same_boot ? TIME_KEPT : TIME_BEHIND;
    keeper->offset_ms = !stored->time_ms
                            ? keeper->host_offset_ms
                            : (int64_t)stored->time_ms - (is_same_boot ? uptime_ms : now_ms);
    keeper->direction_since = now_ms;
    publish(core);
    /* A clock that is behind may be the right one. */
    if (gap_ms(keeper) < -STEP_MS) {
        keeper->direction = -1;
        keeper->target_offset_ms = keeper->host_offset_ms;
    }
    timer_set(core, &keeper->timer, 0, review);
    timer_set(core, &keeper->save_timer, SAVE_MS, save);
}

/* A host that was resumed from a snapshot sees a jump too. It must not repeat what it did the first
 * time, and the others get their moment to say that its store is old. */
static void suspect_snapshot(struct core *core)
{
    core->runtime->random ^= (uint64_t)core->clock->host_ms;
    core->runtime->next_drawn_id = 0;
    progress_branch_off(core);
    peers_greet(core, false);
}

/* The others may have jumped too, so they are read again. */
static void on_jump(struct core *core, int64_t by_ms)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    outbox_log(core, LOG_LEVEL_WARNING, "this host's clock has jumped %s",
               describe_gap(core->arena, by_ms, "ahead", "back"));
    if (host_differs(keeper)) {
        keeper->jumped_at = core->clock->now_ms;
        keeper->jumped_by_ms = by_ms;
    }
    keeper->direction = 0;
    keeper->direction_since = core->clock->now_ms;
    for (size_t i = 0; i < core->runtime->neighbour_count; i++)
        core->runtime->neighbours[i]->reading = (struct clock_reading){0};
    suspect_snapshot(core);
    review(core, &keeper->timer);
    core->runtime->hooks->on_time_changed(core);
}

void clock_advance(struct core *core, const struct event *event)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    struct clock *clock = &core->runtime->clock;
    INVARIANT(event->now_ms >= clock->now_ms && event->now_ms > 0);
    clock->now_ms = event->now_ms;
    clock->host_ms = MIN(MAX(event->wall_ms, 0), TIME_MAX * 1000);
    clock->host = clock->host_ms / 1000;
    int64_t step_ms = clock->host_ms - clock->now_ms - keeper->host_offset_ms;
    keeper->host_offset_ms += step_ms;
    if (keeper->basis == TIME_UNSET)
        start(core);
    else if (llabs(step_ms) > STEP_MS)
        on_jump(core, step_ms);
    publish(core);
}

void clock_on_pong(struct core *core, const struct peer *from, const Message *message)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    struct clock_reading *reading = &peer_state_of(from)->reading;
    uint64_t clock_ms = message->pong->clock_ms;
    int64_t now_ms = core->clock->now_ms;
    if (!clock_ms || clock_ms > (uint64_t)TIME_MAX * 1000) {
        *reading = (struct clock_reading){.taken_at = now_ms};
        return;
    }
    /* An answer that was long on its way would make its clock seem to be behind. */
    if (message->ticket > (uint64_t)now_ms || now_ms - (int64_t)message->ticket > ROUND_TRIP_MS_MAX)
        return;
    *reading = (struct clock_reading){(int64_t)clock_ms - (now_ms + (int64_t)message->ticket) / 2,
                                      now_ms, true};
    if (keeper->basis != TIME_KEPT || keeper->is_disputed ||
        llabs(reading->offset_ms - keeper->offset_ms) > SKEW_MS)
        review(core, &keeper->timer);
}

bool clock_disputes(const struct core *core, int64_t moment)
{
    return (moment <= core->clock->host) != (moment <= core->clock->now);
}

bool clock_is_behind(const struct core *core, int64_t other_now)
{
    return other_now > core->clock->now + 2 * SKEW_MS / 1000;
}

bool clock_has_misled(const struct core *core, int64_t client_now)
{
    const struct timekeeper *keeper = &core->runtime->timekeeper;
    return client_now && keeper->basis == TIME_KEPT && host_differs(keeper) &&
           (client_now > core->clock->now + 2 * SKEW_MS / 1000 ||
            client_now < core->clock->now - 2 * SKEW_MS / 1000);
}

void clock_note_contradiction(struct core *core, const struct peer *other, int64_t other_now)
{
    struct timekeeper *keeper = &core->runtime->timekeeper;
    path_note(core, PATH_CLOCK_CONTRADICTED);
    if (keeper->contradicted_at &&
        core->clock->now_ms - keeper->contradicted_at < CONTRADICTION_LOG_MS)
        return;
    keeper->contradicted_at = core->clock->now_ms;
    outbox_log(core, LOG_LEVEL_WARNING,
               "%s's clock is %s ahead of this peer's, so it may not change reservations that "
               "begin or end in between; run NTP on both hosts",
               other->name, duration_format(core->arena, other_now - core->clock->now));
}

char *clock_trouble(struct core *core)
{
    const struct timekeeper *keeper = &core->runtime->timekeeper;
    struct text text = {.arena = core->arena};
    if (!host_differs(keeper))
        return "";
    text_addf(&text, "its host's clock is %s %s, so resv goes by %s UTC and ends nothing early",
              describe_gap(core->arena, gap_ms(keeper), "ahead of", "behind"),
              keeper->basis == TIME_BEHIND ? "the last time that it knew"
              : keeper->direction          ? "the time that it has kept"
                                           : "the other peers' clocks",
              moment_short(core->arena, core->clock->now));
    if (keeper->direction)
        text_addf(
            &text, ". Unless a peer contradicts it, the clock is accepted in %s",
            duration_format(core->arena, MAX(keeper->due_at - core->clock->now_ms, 0) / 1000 + 1));
    return text_string(&text);
}

char *clock_last_jump(struct core *core)
{
    const struct timekeeper *keeper = &core->runtime->timekeeper;
    int64_t ago_ms = core->clock->now_ms - keeper->jumped_at;
    if (!keeper->jumped_at || ago_ms > JUMP_KEPT_MS || host_differs(keeper))
        return "";
    return arena_printf(core->arena, "its host's clock jumped %s, %s ago",
                        describe_gap(core->arena, keeper->jumped_by_ms, "ahead", "back"),
                        duration_format(core->arena, ago_ms / 1000));
}
