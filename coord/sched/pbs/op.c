/* One operation in PBS. It lists the state, runs the one command that plan.c chooses, and repeats
 * that until it is done. A listing and its command take one turn together, so that no plan gets
 * stale while it waits. */
#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "process/blocking.h"
#include "sched/pbs/plan.h"
#include "sched/pbs/query.h"

#define PAUSE_FIRST_MS 150
#define PAUSE_MAX_MS 2400
#define MARGIN_FIRST_SECONDS 2
#define COMMANDS_MAX 200
#define TURNS_MAX 4
#define LISTING_GOOD_MS 1000

/* The ports that a booking usually takes, from its hold until it is open. */
#define PORTS_PER_BOOKING 7

struct action {
    struct link link;
    struct pbs *pbs;
    struct arena *arena;
    NativeOp *op; /* NULL for an operation on nodes */
    NodeOp *node_op;
    driver_done_fn *done;
    void *context;
    uv_work_t work;
    uv_timer_t timer;
    struct pbs_goal goal;
    enum pbs_depth depth; /* of the next listing */
    struct pbs_query *query;
    struct pbs_move move; /* in the query's arena */
    int64_t paused_ms;    /* since the last command */
    int commands;
    bool has_turn, by_mom, is_counted;
    enum outcome outcome;
    const char *text;
};

static void take_turn(struct action *action);

static int64_t now_ms(const struct pbs *pbs)
{
    return (int64_t)uv_now(pbs->commands.loop);
}

static enum pbs_port_limit limit_of(const struct action *action)
{
    return action->op && action->op->action == NATIVE_OP__ACTION__PASS_JOBS
               ? PBS_PORTS_FOR_RESCUE
               : PBS_PORTS_FOR_OPERATIONS;
}

/* The first waiting operation for which there are ports left; NULL if there is none. */
static struct action *next_in_line(struct pbs *pbs)
{
    LIST_EACH (struct action, action, &pbs->waiting, link)
        if (pbs_ports_left(&pbs->ports, now_ms(pbs), limit_of(action)))
            return action;
    return NULL;
}

static void give_turns(uv_timer_t *timer)
{
    struct pbs *pbs = CONTAINER_OF(timer, struct pbs, turn_timer);
    for (struct action *action; pbs->turns < TURNS_MAX && (action = next_in_line(pbs));) {
        link_remove(&action->link);
        pbs->turns++;
        action->has_turn = true;
        take_turn(action);
    }
    if (!list_is_empty(&pbs->waiting))
        uv_timer_start(timer, give_turns, 1000, 0);
}

static void end_turn(struct action *action)
{
    action->pbs->turns -= action->has_turn;
    action->has_turn = false;
    uv_timer_start(&action->pbs->turn_timer, give_turns, 0, 0);
}

static void get_in_line(struct action *action, enum pbs_depth depth)
{
    action->depth = depth;
    list_append(&action->pbs->waiting, &action->link);
    end_turn(action);
}

static void replace_query(struct pbs_query **place, struct pbs_query *query)
{
    if (*place)
        arena_destroy((*place)->arena);
    *place = query;
}

static void on_closed(uv_handle_t *timer)
{
    struct action *action = CONTAINER_OF(timer, struct action, timer);
    action->pbs->operations -= action->is_counted;
    action->done(action->context, action->outcome, action->text);
    replace_query(&action->query, NULL);
    arena_destroy(action->arena);
}

static void finish(struct action *action, enum outcome outcome, const char *text)
{
    action->outcome = outcome;
    action->text = arena_strdup(action->arena, text);
    end_turn(action);
    uv_close((uv_handle_t *)&action->timer, on_closed);
}

static bool is_unreachable(const struct process_result *result)
{
    static const char *const signs[] = {"connect", "Communication", "End of File", "Connection re"};
    bool found = !result->exited;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found |= strstr(result->errors, signs[i]) != NULL;
    return found;
}

static void note_failure(struct action *action, const struct process_result *result)
{
    const struct pbs_move *move = &action->move;
    struct words *failed = &action->goal.failed;
    if (!move->job_count)
        words_add(action->arena, failed, arena_strdup(action->arena, move->key));
    /* Jobs that did move are not in that queue at the next listing. */
    for (size_t i = move->argv.count - move->job_count; i < move->argv.count; i++)
        words_add(action->arena, failed,
                  arena_printf(action->arena, "%s %s", move->key, move->argv.items[i]));
    action->goal.last_failure = result->succeeded ? "PBS denied it, and does not say why"
                                                  : arena_strdup(action->arena, result->summary);
}

/* pbs_rsub and pbs_ralter exit 0 whatever the scheduler says. */
static void on_ended(void *context, const struct process_result *result)
{
    struct action *action = context;
    struct pbs_goal *goal = &action->goal;
    action->pbs->changes++;
    action->paused_ms = 0;
    if (is_unreachable(result)) {
        finish(action, OUTCOME_UNKNOWN, result->summary);
        return;
    }
    if (strstr(result->output, "wait period expired") || strstr(result->errors, "Unauthorized")) {
        finish(action, OUTCOME_INVALID,
               result->succeeded
                   ? arena_printf(action->arena,
                                  "PBS did not confirm it within %d s; is its scheduler running?",
                                  goal->wait_seconds)
                   : arena_printf(action->arena, "%s (is %s a manager in PBS?)", result->summary,
                                  goal->server->user));
        return;
    }
    if (strstr(result->errors, "Bad time") && goal->margin * 2 < NATIVE_LATE_SECONDS)
        goal->margin *= 2;
    else if (!result->succeeded || strstr(result->output, "DENIED"))
        note_failure(action, result);
    get_in_line(action, action->move.job_count ? action->depth : PBS_RESERVATIONS);
}

static void run(struct action *action, struct words argv, size_t ports, process_done_fn *done)
{
    struct pbs *pbs = action->pbs;
    struct command command = pbs_command(action->arena, pbs, argv.items[0], "");
    words_add_copies(action->arena, &command.argv, (struct words){argv.items + 1, argv.count - 1});
    pbs_ports_spend_on_operation(&pbs->ports, now_ms(pbs), (uint32_t)ports);
    runner_run(pbs->commands.writers, &command, done, action);
}

/* qmove connects again for each job. */
static void run_move(struct action *action)
{
    struct pbs_move *move = &action->move;
    size_t ports =
        MAX(pbs_ports_left(&action->pbs->ports, now_ms(action->pbs), limit_of(action)), 1);
    size_t later = move->job_count - MIN(move->job_count, ports);
    move->job_count -= later;
    move->argv.count -= later;
    run(action, move->argv, MAX(move->job_count, 1), on_ended);
}

static void succeed(struct action *action)
{
    struct pbs *pbs = action->pbs;
    const NativeOp *op = action->op;
    const char *queues = action->move.text;
    Access *translated = PB_NEW(action->arena, access);
    PB_SET_WORDS(translated, users, action->goal.users);
    if (translated->n_users && queues[0])
        translation_remember(
            &pbs->commands.translations, arena_strndup(action->arena, queues, strcspn(queues, ",")),
            pb_equal(action->arena, translated, op->want->access) ? NULL : translated,
            op->want->access);
    finish(action,
           op->action == NATIVE_OP__ACTION__UPDATE && !action->commands ? OUTCOME_NEEDLESS
                                                                        : OUTCOME_DONE,
           queues);
    /* Keep the listing, since the next occurrence of a series can use it. */
    replace_query(&pbs->latest, action->query);
    pbs->latest_until_ms = now_ms(pbs) + LISTING_GOOD_MS;
    action->query = NULL;
}

static void on_paused(uv_timer_t *timer)
{
    get_in_line(CONTAINER_OF(timer, struct action, timer), PBS_RESERVATIONS);
}

static void pause_for_pbs(struct action *action)
{
    int64_t pause_ms = MIN(action->paused_ms + PAUSE_FIRST_MS, PAUSE_MAX_MS);
    action->paused_ms += pause_ms;
    end_turn(action);
    uv_timer_start(&action->timer, on_paused, (uint64_t)pause_ms, 0);
}

static void on_planned(struct pbs_query *query)
{
    struct action *action = query->context;
    const struct pbs_move *move = &action->move;
    bool checks = action->op->action == NATIVE_OP__ACTION__CHECK;
    if (query->error.text[0])
        finish(action, OUTCOME_UNKNOWN, query->error.text);
    else if (move->kind == PBS_DONE)
        succeed(action);
    else if (move->kind == PBS_REFUSE)
        finish(action, checks ? OUTCOME_INVALID : OUTCOME_REFUSED, move->text);
    else if (move->kind == PBS_LIST)
        get_in_line(action, move->depth);
    else if (move->kind == PBS_WAIT && action->paused_ms < action->pbs->commands.config->timeout_ms)
        pause_for_pbs(action);
    else if (move->kind == PBS_RUN && action->commands++ < COMMANDS_MAX)
        run_move(action);
    else
        finish(action, OUTCOME_UNKNOWN, "PBS has not finished with it");
}

static bool plan(struct pbs_query *query)
{
    struct action *action = query->context;
    action->goal.now = time(NULL);
    action->move = pbs_plan(query->arena, &action->goal, &query->listing);
    return true;
}

static void plan_again(uv_work_t *work)
{
    plan(CONTAINER_OF(work, struct action, work)->query);
}

static void on_planned_again(uv_work_t *work, int status)
{
    (void)status;
    on_planned(CONTAINER_OF(work, struct action, work)->query);
}

static void list(struct action *action)
{
    struct pbs *pbs = action->pbs;
    bool reuses = !action->query && pbs->latest && pbs->latest->changes == pbs->changes &&
                  now_ms(pbs) < pbs->latest_until_ms && action->depth == PBS_RESERVATIONS &&
                  pbs->latest->listing.depth == PBS_RESERVATIONS;
    replace_query(&action->query, reuses ? pbs->latest : pbs_query_create(pbs, action->depth));
    action->query->context = action;
    action->query->use = plan;
    action->query->done = on_planned;
    if (reuses) {
        pbs->latest = NULL;
        uv_queue_work(pbs->commands.loop, &action->work, plan_again, on_planned_again);
    } else {
        pbs_query_start(action->query);
    }
}

static void on_marked(void *context, const struct process_result *result)
{
    struct action *action = context;
    /* pbsnodes finds a host by its MoM, and takes that to be on the usual port. */
    if (strstr(result->errors, "Unknown node") && !action->by_mom) {
        action->by_mom = true;
        get_in_line(action, PBS_RESERVATIONS);
    } else {
        finish(action,
               result->succeeded        ? OUTCOME_DONE
               : is_unreachable(result) ? OUTCOME_UNKNOWN
                                        : OUTCOME_REFUSED,
               result->summary);
    }
}

static bool lifts_drain(const NodeOp *op)
{
    return op->action == NODE_OP__ACTION__UNDRAIN || op->action == NODE_OP__ACTION__RESUME;
}

static void mark_nodes(struct action *action)
{
    const NodeOp *op = action->node_op;
    struct words argv =
        text_split(action->arena, lifts_drain(op) ? "pbsnodes -r -C" : "pbsnodes -o -C", " ");
    words_add(action->arena, &argv, text_or_empty(driver_drain_reason(action->arena, op)));
    PB_EACH (char, name, op, nodes) {
        const struct pbs_host *host = pbs_find_host(action->goal.server, name);
        words_add(action->arena, &argv, host && action->by_mom ? host->mom : name);
    }
    run(action, argv, 1, on_marked);
}

static void on_evicted(void *context, const struct process_result *result)
{
    struct action *action = context;
    action->pbs->changes++;
    finish(action,
           result->succeeded        ? OUTCOME_DONE
           : is_unreachable(result) ? OUTCOME_UNKNOWN
                                    : OUTCOME_REFUSED,
           result->summary);
}

/* Both commands connect again for each job, so some may be left for the next poll. */
static void evict(struct action *action)
{
    const NativeOp *op = action->op;
    struct words argv =
        text_split(action->arena, op->eviction == EVICTION__KILL ? "qdel" : "qrerun", " ");
    size_t count =
        MIN(op->n_jobs,
            MAX(pbs_ports_left(&action->pbs->ports, now_ms(action->pbs), limit_of(action)), 1));
    for (size_t i = 0; i < count; i++)
        words_add(action->arena, &argv, op->jobs[i]->id);
    run(action, argv, count, on_evicted);
}

static void take_turn(struct action *action)
{
    if (action->node_op)
        mark_nodes(action);
    else
        (action->op->action == NATIVE_OP__ACTION__EVICT_JOBS ? evict : list)(action);
}

/* Off the loop: directory look-ups, and host lists that may be long. */
static void prepare(uv_work_t *work)
{
    struct action *action = CONTAINER_OF(work, struct action, work);
    struct pbs_goal *goal = &action->goal;
    const Native *want = action->op->want;
    const char *refusal =
        pbs_expand_groups(action->arena, goal->server, want->access, &goal->users);
    /* PBS takes no empty list, so a reservation whose groups have no members left is closed. */
    if (!goal->users.count && (want->access->n_users || want->access->n_accounts))
        words_add(action->arena, &goal->users, goal->server->user);
    action->text = want->access_optional ? NULL : refusal;
    if (want->maintenance && !goal->server->is_manager)
        action->text = arena_printf(
            action->arena,
            "only a manager or operator of PBS may book maintenance, and %s is neither",
            goal->server->user);
    goal->hosts = hostlist_names(action->arena, want->nodes);
    hostlist_sort(&goal->hosts);
    goal->now = time(NULL);
    if (action->op->action == NATIVE_OP__ACTION__CHECK && pbs_check_needs_jobs(action->arena, goal))
        action->depth = PBS_JOB_DETAILS;
}

static void start_commands(struct action *action)
{
    action->is_counted = true;
    action->pbs->operations++;
    get_in_line(action, PBS_RESERVATIONS);
}

/* A hold that had to wait for ports would time out, so it is refused while they are short. */
static void start_changing(struct action *action)
{
    struct pbs *pbs = action->pbs;
    bool holds = action->op->action == NATIVE_OP__ACTION__CREATE && !action->goal.users.count &&
                 !action->op->want->maintenance;
    uint32_t owed = PORTS_PER_BOOKING * (pbs->operations + 1);
    int64_t wait_ms =
        holds ? pbs_ports_operation_wait_ms(&pbs->ports, now_ms(pbs), PBS_PORTS_FOR_HOLDS, owed)
              : 0;
    if (wait_ms) {
        finish(
            action, OUTCOME_INVALID,
            arena_printf(action->arena,
                         "more bookings now would use up the privileged ports that PBS's "
                         "commands need; try again in %d s, or have PBS use PBS_AUTH_METHOD=munge",
                         (int)(wait_ms / 1000)));
        return;
    }
    start_commands(action);
}

static void act(uv_work_t *work, int status)
{
    (void)status;
    struct action *action = CONTAINER_OF(work, struct action, work);
    NativeOp__Action what = action->op->action;
    if (what == NATIVE_OP__ACTION__CHECK && (action->text || action->depth == PBS_RESERVATIONS))
        finish(action, action->text ? OUTCOME_INVALID : OUTCOME_DONE, text_or_empty(action->text));
    else if (what == NATIVE_OP__ACTION__CHECK)
        get_in_line(action, action->depth);
    else if (what == NATIVE_OP__ACTION__ATTACH_JOB)
        finish(action, OUTCOME_REFUSED, "only a job's owner can move it into a reservation of PBS");

    else
        start_changing(action);
}

static struct action *new_action(struct driver *driver, driver_done_fn *done, void *context)
{
    struct pbs *pbs = (struct pbs *)driver;
    struct arena *arena = arena_create();
    struct action *action = ARENA_NEW(arena, struct action);
    int64_t timeout_ms = pbs->commands.config->timeout_ms;
    *action = (struct action){.pbs = pbs, .arena = arena, .done = done, .context = context};
    action->goal =
        (struct pbs_goal){NULL, pbs_borrow_server(arena, pbs), .margin = MARGIN_FIRST_SECONDS,
                          .wait_seconds = (int)MIN(MAX(timeout_ms * 3 / 4000, 1), 3600)};
    uv_timer_init(pbs->commands.loop, &action->timer);
    return action;
}

void pbs_native_op(struct driver *driver, const NativeOp *op, driver_done_fn *done, void *context)
{
    struct action *action = new_action(driver, done, context);
    action->goal.op = action->op = pb_copy(action->arena, op);
    blocking_queue(action->pbs->commands.loop, BLOCKING_SCHEDULER, &action->work, prepare, act);
}

void pbs_node_op(struct driver *driver, const NodeOp *op, driver_done_fn *done, void *context)
{
    struct action *action = new_action(driver, done, context);
    action->node_op = pb_copy(action->arena, op);
    if (!lifts_drain(op) && !driver_drain_reason(action->arena, op))
        finish(action, OUTCOME_DONE, ""); /* PBS has no power states, and finds hosts by name. */
    else
        start_commands(action);
}
