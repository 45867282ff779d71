/* Creating and updating a native. First its access is translated for Slurm, and the jobs that this
 * shuts out are removed. Then the commands run, and queued jobs follow the native to a new queue.
 */
#include <time.h>

#include "base/invariant.h"
#include "process/blocking.h"
#include "sched/slurm/action.h"

static void write_commands(struct action *action);

static bool creates(const struct action *action)
{
    return action->op->action == NATIVE_OP__ACTION__CREATE;
}

static const char *name_of(const struct action *action)
{
    return creates(action) ? action->op->want->name : action->op->have->name;
}

static const Access *closed_access(struct arena *arena)
{
    return slurm_translate_plainly(arena, PB_NEW(arena, access));
}

/* Earlier releases closed a native with the daemon's user. */
static bool is_closed(const struct action *action, const Access *access)
{
    return access->n_users == 1 && !access->n_accounts &&
           (slurm_is_privileged(action->facts, access->users[0]) ||
            text_equal(access->users[0], action->slurm->commands.user));
}

static bool asks_for_other_access(const struct action *action)
{
    return creates(action) ||
           !pb_equal(action->arena, action->op->want->access, action->op->have->access);
}

static bool changes_access(const struct action *action)
{
    return !creates(action) && !pb_equal(action->arena, action->change.has, action->change.gets);
}

/* A new hold needs no translation, so it is reported as Slurm shows it. */
static void remember_translation(struct action *action)
{
    const Access *meant = action->op->want->access, *translated = action->change.gets;
    bool is_hold = creates(action) && !meant->n_users && !meant->n_accounts;
    if (asks_for_other_access(action) || changes_access(action))
        translation_remember(
            &action->slurm->commands.translations, name_of(action),
            is_hold || pb_equal(action->arena, translated, meant) ? NULL : translated, meant);
}

/* The native is as it should be, even if Slurm keeps a job in the old queue. */
static void on_followed(struct action *action)
{
    if (action->outcome != OUTCOME_DONE)
        log_line(LOG_LEVEL_WARNING, "%s is now in the queue %s, but %s", name_of(action),
                 action->op->want->queue, action->why);
    action_finish(action, OUTCOME_DONE, "");
}

static void on_changed(struct action *action)
{
    const Native *want = action->op->want, *have = action->op->have;
    if (action->outcome == OUTCOME_INVALID && want->access_optional &&
        !pb_equal(action->arena, action->change.gets, closed_access(action->arena))) {
        action->change.gets = closed_access(action->arena);
        write_commands(action);
        return;
    }
    if (action->outcome == OUTCOME_DONE)
        remember_translation(action);
    if (action->outcome == OUTCOME_DONE && !creates(action) && have->queue[0] && want->queue[0] &&
        !text_equal(have->queue, want->queue))
        action_sweep(action, (struct slurm_sweep){SWEEP_FOLLOW}, false, on_followed);
    else
        action_end(action);
}

static void write_script(uv_work_t *work)
{
    struct action *action = CONTAINER_OF(work, struct action, work);
    action->change.now = time(NULL);
    action->script = slurm_script_change(action->arena, &action->change);
}

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct action *action = CONTAINER_OF(work, struct action, work);
    if (action->script.count) {
        action_run(action, action->script, on_changed);
        return;
    }
    remember_translation(action);
    /* Opening a closed native to root alone takes no command, but the core counts it as a change.
     */
    action_finish(action,
                  pb_equal(action->arena, action->change.has, action->op->have->access)
                      ? OUTCOME_NEEDLESS
                      : OUTCOME_DONE,
                  "");
}

static void write_commands(struct action *action)
{
    blocking_queue(action->slurm->commands.loop, BLOCKING_SCHEDULER, &action->work, write_script,
                   on_written);
}

static void on_jobs_seen(struct action *action)
{
    const char *shut_out = action->sweeping.first_job;
    if (action->facts->release >= SLURM_GUARDS_JOBS)
        action->change.job_accounts = action->sweeping.accounts;
    if (action->outcome != OUTCOME_DONE)
        action_end(action);
    else if (shut_out)
        action_finish(
            action, OUTCOME_REFUSED,
            arena_printf(action->arena, "Slurm rejects an update that shuts out job %s", shut_out));
    else
        write_commands(action);
}

static bool clears_jobs(const struct action *action)
{
    return action->op->job_policy != JOB_POLICY__REFUSE;
}

/* The first of several updates must not go through if the last would be rejected. */
static bool minds_jobs(const struct action *action)
{
    return changes_access(action) && !is_closed(action, action->change.has) &&
           (clears_jobs(action) ||
            (action->facts->release >= SLURM_GUARDS_JOBS &&
             slurm_needs_empty_lists(action->arena, action->change.has, action->change.gets)));
}

static void on_translated(void *context, struct slurm_verdict verdict)
{
    struct action *action = context;
    const Admission *admission = verdict.admission;
    if (verdict.translated) {
        action->change.gets = verdict.translated;
    } else if (!asks_for_other_access(action)) {
        action->change.gets = action->change.has;
    } else if (action->op->want->access_optional && !admission->failed) {
        action->change.gets = closed_access(action->arena);
    } else {
        action_finish(action, admission->failed ? OUTCOME_UNKNOWN : OUTCOME_INVALID,
                      admission->refusal);
        return;
    }
    if (verdict.translated && minds_jobs(action))
        action_sweep(action, (struct slurm_sweep){SWEEP_EVICT, .admitted = admission},
                     !clears_jobs(action), on_jobs_seen);
    else
        write_commands(action);
}

static bool needs_translation(const struct action *action)
{
    const Native *want = action->op->want;
    const Access *access = want->access;
    bool is_checked = slurm_checks_access(action->facts, access);
    if (!access->n_users && !access->n_accounts)
        return false;
    /* Once a member is not in the accounts, Slurm rejects every update of such a native. */
    if (!asks_for_other_access(action))
        return is_checked && access->n_accounts && slurm_groups_of(action->arena, access).count;
    return slurm_must_translate(action->facts, access) || minds_jobs(action) ||
           (want->access_optional && is_checked && !is_closed(action, access));
}

/* The access list that Slurm really has. The core knows only the untranslated one. */
static const Access *present_access(const struct action *action)
{
    const Access *have = action->op->have->access;
    const Access *translated = translation_find(
        action->arena, &action->slurm->commands.translations, name_of(action), have);
    if (translated)
        return pb_copy(action->arena, translated);
    return have->n_users || have->n_accounts ? have : closed_access(action->arena);
}

void action_change(struct action *action)
{
    struct arena *arena = action->arena;
    const Access *access = action->op->want->access, *has = present_access(action);
    action->change = (struct slurm_change){
        action->facts, action->op, arena_strdup(arena, action->slurm->commands.config->site),
        .has = has,
        .gets = asks_for_other_access(action) ? slurm_translate_plainly(arena, access) : has};
    if (needs_translation(action))
        slurm_translate_access(action->slurm, arena, access, on_translated, action);
    else
        write_commands(action);
}
