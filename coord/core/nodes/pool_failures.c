#include "nodes/pool_failures.h"

#include "base/quantity.h"
#include "nodes/lead_time.h"
#include "partition/partition.h"
#include "runtime/outbox.h"

#define BACKOFF_FIRST_MS 200
#define BACKOFF_MS_MAX 30000
#define FAILED_BOOTS_MAX 3
#define FAILED_ROUNDS_MAX 5
/* Calls that may work next time are retried for this many of the pool's poll intervals. */
#define PATIENCE_POLLS 3
/* A shortage affects reservations that start within the pool's lead time plus this. */
#define SHORTAGE_SECONDS (2 * MINUTE)
/* An error of a call that nobody needs any more is shown for long enough to raise an alert. */
#define ERROR_SHOWN_MS (15 * MINUTE * 1000)

/* An error may say how long its request took. */
static bool differ_in_words(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a != *b;
    }
}

void pool_failures_note(struct core *core, const struct pool_state *pool, struct error *error,
                        const char *text)
{
    if (!differ_in_words(error->text, text))
        return;
    if (text[0])
        outbox_log(core, LOG_LEVEL_WARNING, "pool %s: %s", pool->name, text);
    error_set(error, "%s", text);
}

void pool_failures_back_off(struct core *core, struct pool_state *pool, const CloudAnswer *answer)
{
    CloudAnswer__Outcome outcome = answer->outcome;
    int64_t now_ms = core->clock->now_ms;
    bool is_answered =
        outcome == CLOUD_ANSWER__OUTCOME__DONE || outcome == CLOUD_ANSWER__OUTCOME__NO_CAPACITY;
    pool->calls_failed_at = is_answered             ? 0
                            : pool->calls_failed_at ? pool->calls_failed_at
                                                    : now_ms;
    if (outcome == CLOUD_ANSWER__OUTCOME__DONE) {
        pool->backoff_ms = 0;
        pool->call_error.text[0] = '\0';
        return;
    }
    /* Some throttling is normal. */
    if (outcome != CLOUD_ANSWER__OUTCOME__THROTTLED ||
        now_ms - pool->calls_failed_at > (int64_t)pool->config->poll_ms)
        pool_failures_note(core, pool, &pool->call_error,
                           answer->why[0] ? answer->why : "the call has failed");
    pool->call_error_at = now_ms;
    if (is_answered || now_ms < pool->call_at)
        return;
    pool->backoff_ms = MIN(MAX(pool->backoff_ms * 2, BACKOFF_FIRST_MS),
                           MIN(BACKOFF_MS_MAX, (int64_t)pool->config->poll_ms * 3));
    pool->call_at = now_ms + random_draw_between(core, pool->backoff_ms / 2, pool->backoff_ms);
}

/* Instances that were started before the last failure count as the same round. */
void pool_failures_note_lost_boot(struct core *core, struct cloud_node *node)
{
    struct pool_state *pool = node->pool;
    node->failed = true;
    pool->failed_boots++;
    pool->boot_error_at = core->clock->now_ms;
    if (node->launched_in_round == pool->round || !pool->failed_rounds) {
        pool->round++;
        pool->failed_rounds++;
        error_set(&pool->boot_error, "%s", node->replace_reason);
        pool_state_save_boots(core, pool);
        path_note_if(core, PATH_POOL_HALTED, pool_is_halted(pool));
    }
    if (pool_is_failing(pool))
        pool->boots_paused_until =
            core->clock->now_ms +
            (int64_t)(pool->config->poll_ms << MIN(pool->failed_rounds, FAILED_ROUNDS_MAX));
}

void pool_failures_note_boot(struct core *core, struct pool_state *pool)
{
    pool->failed_boots = pool->failed_rounds = 0;
    pool->boots_paused_until = 0;
    pool->boot_error.text[0] = '\0';
    pool_state_save_boots(core, pool);
}

bool pool_is_failing(const struct pool_state *pool)
{
    return pool->failed_rounds > 1 || pool->failed_boots >= FAILED_BOOTS_MAX;
}

bool pool_is_halted(const struct pool_state *pool)
{
    return pool->failed_rounds >= FAILED_ROUNDS_MAX;
}

uint32_t pool_first_choice(const struct core *core, const struct pool_state *pool)
{
    uint32_t choice = 0, count = (uint32_t)pool->config->n_choices;
    while (choice < count && core->clock->now_ms < pool->paused_until[choice])
        choice++;
    return pool_is_halted(pool) || core->clock->now_ms < pool->boots_paused_until ? count : choice;
}

bool pool_has_choice(const struct core *core, const struct pool_state *pool)
{
    return pool_first_choice(core, pool) < pool->config->n_choices;
}

const char *pool_failures_cause(const struct pool_state *pool)
{
    return pool->list_error.text[0]   ? pool->list_error.text
           : pool->call_error.text[0] ? pool->call_error.text
                                      : pool->boot_error.text;
}

static bool has_lasted(const struct core *core, const struct pool_state *pool, int64_t since)
{
    return since && core->clock->now_ms - since > PATIENCE_POLLS * (int64_t)pool->config->poll_ms;
}

/* A pool that has failed a node stays short while that node is wanted, so that a repair can act. */
static enum shortage find_shortage(const struct core *core, const struct pool_state *pool,
                                   bool has_failed_node, bool is_waited_for)
{
    bool is_stuck = has_failed_node || !pool_has_choice(core, pool);
    if (pool_is_halted(pool))
        return SHORTAGE_HALTED;
    if (pool->is_list_refused || has_lasted(core, pool, pool->list_failed_at))
        return SHORTAGE_LISTING;
    if (is_stuck && pool_is_failing(pool))
        return SHORTAGE_BOOTS;
    if (!pool_has_choice(core, pool) || (is_stuck && pool->shortage_kind == SHORTAGE_CAPACITY))
        return SHORTAGE_CAPACITY;
    return is_waited_for && pool->call_error.text[0] &&
                   has_lasted(core, pool, pool->calls_failed_at)
               ? SHORTAGE_CALLS
               : SHORTAGE_NONE;
}

static void explain_shortage(struct core *core, struct pool_state *pool)
{
    struct error *reason = &pool->shortage_reason;
    const char *name = pool->name;
    switch (pool->shortage_kind) {
    case SHORTAGE_NONE:
        reason->text[0] = '\0';
        return;
    case SHORTAGE_HALTED:
        error_set(reason, "pool %s has stopped starting instances, since they kept failing (%s)",
                  name, pool->boot_error.text);
        break;
    case SHORTAGE_LISTING:
        error_set(reason, "pool %s %s", name, pool->list_error.text);
        return; /* That error is in the log already. */
    case SHORTAGE_BOOTS:
        error_set(reason, "the instances of pool %s do not boot (%s)", name, pool->boot_error.text);
        break;
    case SHORTAGE_CAPACITY:
        error_set(reason, "pool %s %s (%s)", name,
                  pool->is_launch_refused ? "is refused by its provider" : "has no capacity",
                  pool->refusal.text);
        break;
    case SHORTAGE_CALLS:
        error_set(reason, "pool %s cannot launch (%s)", name, pool->call_error.text);
        break;
    }
    outbox_log(core, LOG_LEVEL_WARNING, "%s", reason->text);
}

static nodeset *lacking_nodes(struct core *core, const struct pool_state *pool)
{
    nodeset *lacking = nodeset_new(core->arena);
    for (const struct cloud_node *node = pool->nodes; node && pool->shortage_kind;
         node = node->hh.next) {
        bool is_in_doubt = node->stage == STORED_INSTANCE__STAGE__STARTING ||
                           pool->shortage_kind == SHORTAGE_LISTING;
        if (node->in_table && (!node->stage || node->failed || (is_in_doubt && !node->booted)))
            roaring_bitmap_add(lacking, node->number);
    }
    return lacking;
}

void pool_failures_review_shortage(struct core *core, struct pool_state *pool)
{
    bool has_failed_node = false, is_waited_for = false, is_idle = true;
    for (const struct cloud_node *node = pool->nodes; node; node = node->hh.next) {
        has_failed_node |= node->wanted && node->failed;
        is_waited_for |= node->wanted && node->stage < STORED_INSTANCE__STAGE__STARTED;
        is_idle &= node->stage ==
                   (node->wanted ? STORED_INSTANCE__STAGE__STARTED : STORED_INSTANCE__STAGE__NONE);
    }
    pool->calls_failed_at = is_idle ? 0 : pool->calls_failed_at;
    if (is_idle && core->clock->now_ms - pool->call_error_at > ERROR_SHOWN_MS)
        pool->call_error.text[0] = '\0';
    if (is_idle && !pool_is_halted(pool) &&
        core->clock->now_ms - pool->boot_error_at > ERROR_SHOWN_MS)
        pool->boot_error.text[0] = '\0';
    enum shortage kind =
        pool->config ? find_shortage(core, pool, has_failed_node, is_waited_for) : SHORTAGE_NONE;
    bool is_new = kind != pool->shortage_kind;
    pool->shortage_kind = kind;
    if (is_new)
        explain_shortage(core, pool);
    const nodeset *lacking = lacking_nodes(core, pool);
    struct occupant *shortage = &pool->shortage;
    int64_t end =
        kind == SHORTAGE_HALTED
            ? TIME_FOREVER
            : core->clock->now + (pool->config ? lead_time_of_pool(pool) : 0) + SHORTAGE_SECONDS;
    if (shortage->nodes ? !is_new && roaring_bitmap_equals(shortage->nodes, lacking) &&
                              end - shortage->end < SHORTAGE_SECONDS / 2
                        : nodeset_is_empty(lacking))
        return;
    path_note_if(core, PATH_POOL_SHORT, !shortage->nodes);
    if (shortage->nodes) {
        partition_remove_obstacle(core, shortage);
        nodeset_free(shortage->nodes);
    }
    *shortage = (struct occupant){0,
                                  end,
                                  nodeset_is_empty(lacking) ? NULL : nodeset_keep(lacking),
                                  "",
                                  pool->shortage_reason.text,
                                  .use = USE_SHORTAGE};
    if (shortage->nodes)
        partition_add_obstacle(core, shortage);
}
