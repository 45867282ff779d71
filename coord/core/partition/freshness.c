#include "partition/freshness.h"

#include "partition/polling.h"
#include "partition/state.h"
#include "runtime/deferred.h"

/* A slow poll is recent for this many times as long as it took. */
#define RECENT_FACTOR 10

/* A peer that is resumed from a snapshot uses its tickets again, so they are soon forgotten. */
#define REPEAT_MS_MAX 3000

static bool is_recent(const struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    return polling_is_slow(core) && core->clock->now_ms - scheduler->full_poll_ended_at <
                                        RECENT_FACTOR * scheduler->full_poll_took_ms;
}

/* Whether a large cluster's checks keep up, and its scheduler would refuse a hold over a new job.
 */
static bool needs_no_poll(const struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    return scheduler->is_large && !ration_wait_ms(core, RATION_CHECKS) &&
           nodeset_is_empty(scheduler->overlong) && !core->config->policy->observes;
}

static bool last_poll_will_do(const struct core *core, enum freshness freshness,
                              enum ration_kind ration)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    bool is_spent = ration_wait_ms(core, ration) > 0;
    if (!scheduler->seen || scheduler->error.text[0])
        return false;
    /* The wait for the readers' next slow poll would be longer than their patience. */
    if (core->config->calendar_only ||
        (ration == RATION_READS && is_spent && polling_is_slow(core)))
        return true;
    if (freshness == FRESHNESS_JOBS || scheduler->full_poll <= scheduler->outdated_poll)
        return false;
    if (freshness == FRESHNESS_FIRST_TRY && needs_no_poll(core))
        return true;
    return is_recent(core) &&
           (is_spent || (scheduler->is_large && freshness != FRESHNESS_LAST_TRY));
}

static bool is_deferred(const struct scheduler *scheduler, const struct peer *from,
                        const Message *message)
{
    return deferred_has(scheduler->deferred, from, message) ||
           deferred_has(scheduler->first_tries, from, message);
}

/* Senders repeat a message until it is answered, and a copy may cross the answer. */
static bool has_had_a_poll(const struct core *core, const struct peer *from, const Message *message)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    for (size_t i = 0; i < POLLED_FOR_KEPT; i++) {
        const struct polled_for *earlier = &scheduler->polled_for[i];
        if (earlier->from == from && earlier->ticket == message->ticket &&
            core->clock->now_ms - earlier->came_at < REPEAT_MS_MAX)
            return scheduler->full_poll > scheduler->outdated_poll;
    }
    return false;
}

bool freshness_defer(struct core *core, const struct peer *from, const Message *message,
                     enum freshness freshness, bool only_reads, handler_fn *resume)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    enum ration_kind ration = only_reads ? RATION_READS : RATION_CHANGES;
    bool has_trouble = polling_trouble(core)[0];
    if (last_poll_will_do(core, freshness, ration))
        return false;
    /* A scheduler that failed may be back, so the message waits until its sender repeats it. */
    if (is_deferred(scheduler, from, message))
        return !has_trouble;
    if (!has_trouble && has_had_a_poll(core, from, message))
        return false;
    if (scheduler->running.is_set && has_trouble)
        return false;
    bool needs_jobs = freshness != FRESHNESS_FIRST_TRY || only_reads ||
                      scheduler->full_poll <= scheduler->outdated_poll;
    deferred_add(core, needs_jobs ? &scheduler->deferred : &scheduler->first_tries, from, message,
                 scheduler->polls + 1, resume);
    if (is_deferred(scheduler, from, message))
        scheduler->polled_for[scheduler->polled_for_count++ % POLLED_FOR_KEPT] =
            (struct polled_for){from, message->ticket, core->clock->now_ms};
    if (only_reads && scheduler->seen && !has_trouble && ration_wait_ms(core, ration))
        polling_order_later(core);
    else
        polling_order(core, needs_jobs ? POLL_ALL : POLL_FOR_BOOKING, ration);
    return true;
}

bool freshness_may_be_outdated(const struct core *core)
{
    const struct scheduler *scheduler = &core->partition->scheduler;
    return scheduler->is_large || scheduler->full_poll < scheduler->seen_poll;
}
