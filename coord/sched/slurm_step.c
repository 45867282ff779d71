/* One step in Slurm. Every failure of its commands exits 1, so the text decides the outcome. */
#include <inttypes.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"

#include "sched/slurm.h"

/* Slurm takes a start that is a few minutes past, but not one that is long past. */
#define PAST_START_SECONDS 120
#define JOBS_PER_COMMAND 500
#define CLEARINGS_MAX 3

struct action {
    struct commands *slurm;
    struct arena *arena;
    Step *step;
    driver_stepped_fn *done;
    void *context;
    uv_work_t work;
    const char *unknown_account; /* a sentence */
    Access *spelled;             /* NULL unless groups had to be spelled out */
    char *nodes;
    int clearings;
    struct words jobs;
};

static const struct meaning {
    const char *text;
    enum outcome outcome;
} MEANINGS[] = {
    {"Unable to contact", OUTCOME_UNKNOWN},
    {"timed out", OUTCOME_UNKNOWN},
    {"Zero Bytes", OUTCOME_UNKNOWN},
    {"Communication", OUTCOME_UNKNOWN},
    {"standby mode", OUTCOME_UNKNOWN},
    {"Connection re", OUTCOME_UNKNOWN},
    /* These two mean that the last look is out of date. */
    {"Duplicate reservation name", OUTCOME_UNKNOWN},
    {"Requested reservation is invalid", OUTCOME_UNKNOWN},
    {"Invalid user id", OUTCOME_INVALID},
    {"Invalid account", OUTCOME_INVALID},
    {"permission denied", OUTCOME_INVALID},
};

static void finish(struct action *action, enum outcome outcome, const char *why)
{
    action->done(action->context, outcome, why);
    arena_destroy(action->arena);
}

static void on_ended(void *context, const struct ending *ending)
{
    struct action *action = context;
    const Step *step = action->step;
    enum outcome outcome = ending->succeeded ? OUTCOME_DONE
                           : ending->exited  ? OUTCOME_REFUSED
                                             : OUTCOME_UNKNOWN;
    for (size_t i = 0; outcome == OUTCOME_REFUSED && i < COUNT_OF(MEANINGS); i++)
        if (strcasestr(ending->errors, MEANINGS[i].text))
            outcome = MEANINGS[i].outcome;
    if (outcome == OUTCOME_UNKNOWN && step->action == STEP__ACTION__ATTACH_JOB && ending->exited)
        outcome = OUTCOME_REFUSED;
    if (outcome == OUTCOME_DONE &&
        (step->action == STEP__ACTION__CREATE || step->action == STEP__ACTION__UPDATE))
        commands_remember_spelling(action->slurm, step->want->tag, action->spelled,
                                   step->want->access);
    const char *why = ending->summary;
    if (outcome == OUTCOME_INVALID && strstr(why, "Invalid user id"))
        why = arena_printf(action->arena, "%s (is %s an operator in Slurm?)", why,
                           action->slurm->user);
    finish(action, outcome, outcome == OUTCOME_DONE ? "" : why);
}

__attribute__((format(printf, 3, 4))) static void
add(struct action *action, struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    words_add(action->arena, &command->argv, arena_vprintf(action->arena, format, arguments));
    va_end(arguments);
}

static struct command scontrol(struct action *action, const char *verb)
{
    struct command command = slurm_command(action->arena, action->slurm, "scontrol");
    add(action, &command, "%s", verb);
    return command;
}

static void add_access(struct action *action, struct command *command, bool clearing)
{
    const Access *access = action->spelled ? action->spelled : action->step->want->access;
    struct words users = {0}, groups = {0};
    PB_EACH (char, name, access, users)
        words_add(action->arena, name[0] == '@' ? &groups : &users, name + (name[0] == '@'));
    if (!access->n_users && !access->n_accounts)
        words_add(action->arena, &users, action->slurm->user);
    const struct {
        const char *key;
        struct words names;
    } lists[] = {
        {"Users", users}, {"Groups", groups}, {"Accounts", {access->accounts, access->n_accounts}}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (lists[i].names.count || clearing)
            add(action, command, "%s=%s", lists[i].key,
                text_join(action->arena, lists[i].names.items, lists[i].names.count, ","));
}

static void create_or_update(struct action *action)
{
    const Native *want = action->step->want, *have = action->step->have;
    bool creates = action->step->action == STEP__ACTION__CREATE;
    int64_t now = time(NULL);
    struct command command = scontrol(action, creates ? "create" : "update");
    add(action, &command, "ReservationName=%s", creates ? want->name : have->name);
    if (creates || (want->start != have->start && have->start > now))
        add(action, &command, "StartTime=uts%" PRId64,
            want->start < now - PAST_START_SECONDS ? now : want->start);
    if (creates || want->end != have->end || want->start != have->start)
        add(action, &command, "EndTime=uts%" PRId64, want->end);
    if (action->nodes)
        add(action, &command, "Nodes=%s", action->nodes);
    if (creates || !pb_equal(action->arena, want->access, have->access))
        add_access(action, &command, !creates);
    if (want->over_jobs)
        add(action, &command, "Flags=%sIGNORE_JOBS", want->maintenance ? "MAINT," : "");
    pool_run(action->slurm->writers, &command, on_ended, action);
}

static void remove_native(void *context, const struct ending *ending);

static void clear_next_jobs(void *context, const struct ending *ending)
{
    (void)ending; /* A job may have ended by itself. The next removal shows what is left. */
    struct action *action = context;
    bool cancels = action->step->job_policy == JOB_POLICY__CANCEL;
    if (!action->jobs.count) {
        remove_native(action, NULL);
        return;
    }
    struct command command = cancels ? slurm_command(action->arena, action->slurm, "scancel")
                                     : scontrol(action, "update");
    size_t count = MIN(action->jobs.count, JOBS_PER_COMMAND);
    char **jobs = action->jobs.items + (action->jobs.count -= count);
    for (size_t i = 0; cancels && i < count; i++)
        add(action, &command, "%s", jobs[i]);
    if (!cancels) {
        add(action, &command, "JobId=%s", text_join(action->arena, jobs, count, ","));
        add(action, &command, "ReservationName=");
    }
    pool_run(action->slurm->writers, &command, clear_next_jobs, action);
}

static void on_jobs_listed(void *context, const struct ending *ending)
{
    struct action *action = context;
    if (!ending->succeeded) {
        on_ended(action, ending);
        return;
    }
    action->jobs = text_split(action->arena, ending->output, "\n");
    clear_next_jobs(action, NULL);
}

/* Slurm removes no reservation that a job still names. */
static void on_removed(void *context, const struct ending *ending)
{
    struct action *action = context;
    if (strstr(ending->errors, "Requested reservation is invalid")) {
        finish(action, OUTCOME_DONE, "");
    } else if (strstr(ending->errors, "is in use") && action->clearings++ < CLEARINGS_MAX) {
        struct command command = slurm_command(action->arena, action->slurm, "squeue");
        add(action, &command, "-h");
        add(action, &command, "-a");
        add(action, &command, "--format=%%A");
        add(action, &command, "--reservation=%s", action->step->have->name);
        pool_run(action->slurm->writers, &command, on_jobs_listed, action);
    } else {
        on_ended(action, ending);
    }
}

static void remove_native(void *context, const struct ending *ending)
{
    (void)ending;
    struct action *action = context;
    struct command command = scontrol(action, "delete");
    add(action, &command, "ReservationName=%s", action->step->have->name);
    pool_run(action->slurm->writers, &command, on_removed, action);
}

/* Slurm 22.05 has no way to exempt a node from SuspendTime for a while. But setting an idle node to
 * IDLE restarts its idle time, and is refused for one that has a job. */
static void update_nodes(struct action *action)
{
    static const char *const states[] = {
        [STEP__ACTION__DRAIN] = "DRAIN",       [STEP__ACTION__UNDRAIN] = "UNDRAIN",
        [STEP__ACTION__FENCE] = "DRAIN",       [STEP__ACTION__RESUME] = "RESUME",
        [STEP__ACTION__POWER_UP] = "POWER_UP", [STEP__ACTION__POWER_DOWN] = "POWER_DOWN_FORCE",
        [STEP__ACTION__KEEP_UP] = "IDLE"};
    const Step *step = action->step;
    struct command command = scontrol(action, "update");
    add(action, &command, "NodeName=%s", text_join(action->arena, step->nodes, step->n_nodes, ","));
    if (step->action == STEP__ACTION__SET_ADDRESS)
        add(action, &command, "NodeAddr=%s",
            text_join(action->arena, step->addresses, step->n_addresses, ","));
    else
        add(action, &command, "State=%s", states[step->action]);
    if (step->action == STEP__ACTION__FENCE)
        add(action, &command, "Reason=" DRIVER_FENCE_REASON);
    if (step->action == STEP__ACTION__DRAIN)
        add(action, &command, "Reason=" DRIVER_HEALTH_REASON "%s", step->reason);
    pool_run(action->slurm->writers, &command, on_ended, action);
}

/* Slurm takes users or groups but not both, so a mix is spelled out as users. */
static void look_up_accounts(struct action *action)
{
    const Access *access = action->step->want->access;
    struct words everyone = {0};
    size_t groups = 0;
    action->unknown_account = commands_spell_out(action->arena, access, &everyone);
    PB_EACH (char, name, access, users)
        groups += name[0] == '@';
    if (groups && groups < access->n_users) {
        action->spelled = pb_copy(action->arena, access);
        PB_SET_WORDS(action->spelled, users, everyone);
    }
}

/* Off the loop: directory look-ups, and host lists that may be long. */
static void prepare(uv_work_t *work)
{
    struct action *action = CONTAINER_OF(work, struct action, work);
    const Step *step = action->step;
    look_up_accounts(action);
    struct arena *arena = action->arena;
    char *wanted =
        hostlist_fold(arena, hostlist_names(arena, step->want->nodes), HOSTLIST_PORTABLE);
    if (!text_equal(wanted, hostlist_fold(arena, hostlist_names(arena, step->have->nodes),
                                          HOSTLIST_PORTABLE)))
        action->nodes = wanted;
}

static void act(uv_work_t *work, int status)
{
    (void)status;
    struct action *action = CONTAINER_OF(work, struct action, work);
    const Step *step = action->step;
    if (step->action == STEP__ACTION__CHECK) {
        finish(action, action->unknown_account ? OUTCOME_INVALID : OUTCOME_DONE,
               action->unknown_account ? action->unknown_account : "");
    } else {
        create_or_update(action);
    }
}

static void attach_job(struct action *action)
{
    struct command command = scontrol(action, "update");
    add(action, &command, "JobId=%s", action->step->job);
    add(action, &command, "ReservationName=%s", action->step->want->name);
    pool_run(action->slurm->writers, &command, on_ended, action);
}

void slurm_step(struct driver *driver, const Step *step, driver_stepped_fn *done, void *context)
{
    struct arena *arena = arena_create();
    struct action *action = ARENA_NEW(arena, struct action);
    *action = (struct action){
        (struct commands *)driver, arena, pb_copy(arena, step), done, context, .clearings = 0};
    if (step->n_nodes)
        update_nodes(action);
    else if (step->action == STEP__ACTION__REMOVE)
        remove_native(action, NULL);
    else if (step->action == STEP__ACTION__ATTACH_JOB)
        attach_job(action);
    else
        uv_queue_work(action->slurm->loop, &action->work, prepare, act);
}
