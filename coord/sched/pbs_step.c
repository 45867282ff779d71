/* One step in PBS: list, run the one command that pbs_plan.c chooses, and list again until it is
 * done. */
#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "sched/pbs.h"
#include "sched/pbs_plan.h"

#define WAIT_MS 150
#define MARGIN_FIRST_SECONDS 2
#define COMMANDS_MAX 200

struct action {
    struct reading reading;
    struct pbs *pbs;
    struct arena *arena;
    Step *step;
    driver_stepped_fn *done;
    void *context;
    uv_work_t work;
    uv_timer_t timer;
    struct pbs_goal goal;
    struct pbs_move move; /* in the reading's arena */
    uint64_t patient_until_ms;
    int commands;
    bool by_mom;
    enum outcome outcome;
    const char *text;
};

static void on_closed(uv_handle_t *timer)
{
    struct action *action = CONTAINER_OF(timer, struct action, timer);
    action->done(action->context, action->outcome, action->text);
    arena_destroy(action->reading.arena);
    arena_destroy(action->arena);
}

static void finish(struct action *action, enum outcome outcome, const char *text)
{
    action->outcome = outcome;
    action->text = arena_strdup(action->arena, text);
    uv_close((uv_handle_t *)&action->timer, on_closed);
}

static bool is_unreachable(const struct ending *ending)
{
    static const char *const signs[] = {"connect", "Communication", "End of File", "Connection re"};
    bool found = !ending->exited;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found |= strstr(ending->errors, signs[i]) != NULL;
    return found;
}

static void list(struct action *action, bool with_jobs);

/* pbs_rsub and pbs_ralter exit 0 whatever the scheduler says. */
static void on_ended(void *context, const struct ending *ending)
{
    struct action *action = context;
    struct pbs_goal *goal = &action->goal;
    action->patient_until_ms =
        uv_now(action->timer.loop) + (uint64_t)action->pbs->commands.config->timeout_ms;
    if (is_unreachable(ending)) {
        finish(action, OUTCOME_UNKNOWN, ending->summary);
        return;
    }
    if (strstr(ending->output, "wait period expired") || strstr(ending->errors, "Unauthorized")) {
        finish(action, OUTCOME_INVALID,
               ending->succeeded
                   ? arena_printf(action->arena,
                                  "PBS did not confirm it within %d s; is its scheduler running?",
                                  goal->wait_seconds)
                   : arena_printf(action->arena, "%s (is %s a manager in PBS?)", ending->summary,
                                  goal->server->user));
        return;
    }
    if (strstr(ending->errors, "Bad time") && goal->margin * 2 < NATIVE_LATE_SECONDS) {
        goal->margin *= 2;
    } else if (!ending->succeeded || strstr(ending->output, "DENIED")) {
        words_add(action->arena, &goal->failed, arena_strdup(action->arena, action->move.key));
        goal->last_failure = ending->succeeded ? "PBS denied it, and does not say why"
                                               : arena_strdup(action->arena, ending->summary);
    }
    list(action, false);
}

static bool plan(struct reading *reading)
{
    struct action *action = (struct action *)reading;
    struct pbs_listing listing = {0};
    if (!pbs_read_reservations(reading->arena, action->goal.server, reading->outputs[0], &listing,
                               &reading->error) ||
        (reading->count > 1 && !pbs_read_jobs(reading->arena, action->goal.server,
                                              reading->outputs[1], &listing, &reading->error)))
        return false;
    action->goal.now = time(NULL);
    action->move = pbs_plan(reading->arena, &action->goal, &listing, reading->count > 1);
    return true;
}

static void on_waited(uv_timer_t *timer)
{
    list(CONTAINER_OF(timer, struct action, timer), false);
}

static void run(struct action *action, struct words argv, process_done_fn *done)
{
    struct command command = pbs_command(action->arena, action->pbs, argv.items[0], "");
    words_add_copies(action->arena, &command.argv, (struct words){argv.items + 1, argv.count - 1});
    pool_run(action->pbs->commands.writers, &command, done, action);
}

static void succeed(struct action *action)
{
    Access *spelled = PB_NEW(action->arena, access);
    PB_SET_WORDS(spelled, users, action->goal.users);
    if (spelled->n_users)
        commands_remember_spelling(
            &action->pbs->commands, action->step->want->tag,
            pb_equal(action->arena, spelled, action->step->want->access) ? NULL : spelled,
            action->step->want->access);
    finish(action, OUTCOME_DONE, action->move.text);
}

static void on_planned(struct reading *reading)
{
    struct action *action = (struct action *)reading;
    const struct pbs_move *move = &action->move;
    if (reading->error.text[0])
        finish(action, OUTCOME_UNKNOWN, reading->error.text);
    else if (move->kind == PBS_DONE)
        succeed(action);
    else if (move->kind == PBS_REFUSE)
        finish(action, OUTCOME_REFUSED, move->text);
    else if (move->kind == PBS_LIST_JOBS)
        list(action, true);
    else if (move->kind == PBS_WAIT && uv_now(action->timer.loop) < action->patient_until_ms)
        uv_timer_start(&action->timer, on_waited, WAIT_MS, 0);
    else if (move->kind == PBS_RUN && action->commands++ < COMMANDS_MAX)
        run(action, move->argv, on_ended);
    else
        finish(action, OUTCOME_UNKNOWN, "PBS has not finished with it");
}

static void list(struct action *action, bool with_jobs)
{
    struct arena *arena = arena_create();

    arena_destroy(action->reading.arena);
    struct command *commands = ARENA_ARRAY(arena, struct command, 2);
    commands[0] = pbs_command(arena, action->pbs, "pbs_rstat", "-f");
    commands[1] = pbs_command(arena, action->pbs, "qstat", "-f -F json -t");
    action->reading = (struct reading){
        arena, commands, with_jobs ? 2 : 1, pbs_has_answered, plan, .done = on_planned};
    commands_read(&action->pbs->commands, action->pbs->commands.writers, &action->reading);
}

static void mark_nodes(struct action *action);

static void on_marked(void *context, const struct ending *ending)
{
    struct action *action = context;
    /* pbsnodes finds a host by its MoM, and takes that to be on the usual port. */
    if (strstr(ending->errors, "Unknown node") && !action->by_mom) {
        action->by_mom = true;
        mark_nodes(action);
    } else {
        finish(action,
               ending->succeeded        ? OUTCOME_DONE
               : is_unreachable(ending) ? OUTCOME_UNKNOWN
                                        : OUTCOME_REFUSED,
               ending->summary);
    }
}

static void mark_nodes(struct action *action)
{
    const Step *step = action->step;
    bool lifts = step->action == STEP__ACTION__UNDRAIN || step->action == STEP__ACTION__RESUME;
    struct words argv = text_split(action->arena, lifts ? "pbsnodes -r -C" : "pbsnodes -o -C", " ");
    words_add(action->arena, &argv,
              lifts ? ""
              : step->action == STEP__ACTION__FENCE
                  ? DRIVER_FENCE_REASON
                  : arena_printf(action->arena, DRIVER_HEALTH_REASON "%s", step->reason));
    PB_EACH (char, name, step, nodes) {
        const struct pbs_host *host = pbs_find_host(action->goal.server, name);
        words_add(action->arena, &argv, host && action->by_mom ? host->mom : name);
    }
    run(action, argv, on_marked);
}

/* Off the loop: directory look-ups, and host lists that may be long. */
static void prepare(uv_work_t *work)
{
    struct action *action = CONTAINER_OF(work, struct action, work);
    const Native *want = action->step->want;
    action->text = commands_spell_out(action->arena, want->access, &action->goal.users);
    action->goal.hosts = hostlist_names(action->arena, want->nodes);
    hostlist_sort(&action->goal.hosts);
    if (want->access->n_accounts && !want->access->n_users)
        action->text = "PBS admits users and not accounts; add --users";
    if (want->maintenance && !action->goal.server->is_manager)
        action->text = arena_printf(
            action->arena, "maintenance takes a manager or operator of PBS, and %s is neither",
            action->goal.server->user);
}

static void act(uv_work_t *work, int status)
{
    (void)status;
    struct action *action = CONTAINER_OF(work, struct action, work);
    Step__Action what = action->step->action;
    if (what == STEP__ACTION__CHECK)
        finish(action, action->text ? OUTCOME_INVALID : OUTCOME_DONE, text_or_empty(action->text));
    else if (what == STEP__ACTION__ATTACH_JOB)
        finish(action, OUTCOME_REFUSED, "only a job's owner can move it into a reservation of PBS");
    else if (what >= STEP__ACTION__POWER_UP)
        finish(action, OUTCOME_DONE,
               ""); /* PBS has no power states, and finds its hosts by name. */
    else if (action->step->n_nodes)
        mark_nodes(action);
    else
        list(action, false);
}

void pbs_step(struct driver *driver, const Step *step, driver_stepped_fn *done, void *context)
{
    struct pbs *pbs = (struct pbs *)driver;
    struct arena *arena = arena_create();
    struct action *action = ARENA_NEW(arena, struct action);
    int64_t timeout_ms = pbs->commands.config->timeout_ms;
    *action =
        (struct action){.pbs = pbs,
                        .arena = arena,
                        .step = pb_copy(arena, step),
                        .done = done,
                        .context = context,
                        .patient_until_ms = uv_now(pbs->commands.loop) + (uint64_t)timeout_ms};
    action->goal = (struct pbs_goal){action->step, pbs_borrow_server(arena, pbs),
                                     .margin = MARGIN_FIRST_SECONDS,
                                     .wait_seconds = (int)MIN(MAX(timeout_ms * 3 / 4000, 1), 3600)};
    uv_timer_init(pbs->commands.loop, &action->timer);
    uv_queue_work(pbs->commands.loop, &action->work, prepare, act);
}
