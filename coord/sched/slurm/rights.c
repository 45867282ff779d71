/* What Slurm lets the daemon's user do. */
#include "sched/rights.h"

#include <unistd.h>

#include "process/accounts.h"
#include "sched/slurm/slurm.h"

/* Before this release, Slurm hides cloud nodes that are powered down. */
#define SLURM_SHOWS_CLOUD SLURM_RELEASE(23, 2, 0)

/* NULL if the scheduler does not answer, which is reported elsewhere. */
static char *output_of(struct arena *arena, struct command command)
{
    struct process_result result = process_run(arena, &command);
    return result.succeeded ? result.output : NULL;
}

static bool keeps_private(const struct slurm_facts *facts, const char *word)
{
    return words_have(facts->private_data.items, facts->private_data.count, word);
}

/* The configured features that change the state of nodes; "" if there are none. */
static const char *features_on_nodes(const struct rights_check *check)
{
    const Policy *policy = check->policy;
    struct text features = {.arena = check->arena};
    if (policy->n_checks)
        text_add(&features, "drain nodes that fail a health check");
    if (policy->n_actions) {
        text_separate(&features, ", or ");
        text_add(&features, "drain nodes for a rolling update");
    }
    if (policy->n_pools) {
        text_separate(&features, ", or ");
        text_add(&features, "power the nodes of pools up and down");
    }
    return text_string(&features);
}

static void check_level(struct rights_check *check, const struct slurm_facts *facts,
                        const char *user, enum slurm_level level)
{
    struct arena *arena = check->arena;
    const char *features = features_on_nodes(check);
    check->cannot_book = level == SLURM_LEVEL_NONE;
    if (check->cannot_book)
        rights_report(check, "no_rights",
                      "run it as Slurm's own user, or give it AdminLevel=Operator with sacctmgr",
                      "resvd runs as %s, whom Slurm does not let make reservations%s", user,
                      keeps_private(facts, "jobs") ? ", or see others' jobs (PrivateData=jobs)"
                                                   : "");
    if (features[0] && level < SLURM_LEVEL_ADMINISTRATOR)
        rights_report(check, "no_node_rights",
                      arena_printf(arena,
                                   "run it as %s, or: sacctmgr modify user %s set "
                                   "AdminLevel=Administrator",
                                   facts->slurm_user, user),
                      "resvd runs as %s, who is no administrator of Slurm, and so cannot %s", user,
                      features);
    if (facts->limits_rate && !slurm_is_privileged(facts, user))
        rights_report(
            check, "rate_limited", NULL,
            "Slurm limits the requests of %s (rl_enable), so bookings may take seconds. "
            "Run resvd as %s, whom it exempts, or raise rl_bucket_size and rl_refill_rate",
            user, facts->slurm_user);
}

void slurm_check_rights(struct rights_check *check)
{
    const char *user = check->user;
    struct arena *arena = check->arena;
    const struct scheduler_config *config = check->config;
    struct slurm_facts facts = {0};
    struct error error;
    char *text = output_of(arena, slurm_command(arena, config, "scontrol", "show config"));
    if (!text || !slurm_read_config(arena, text, &facts, PB_NEW(arena, inventory), &error))
        return;
    if (config->has_pools && facts.release < SLURM_SHOWS_CLOUD && !keeps_private(&facts, "cloud"))
        rights_report(check, "cloud", "add 'cloud' to PrivateData in slurm.conf",
                      "Slurm hides the nodes of pools while they are powered down");
    if (slurm_is_privileged(&facts, user))
        return;
    const char *caller = accounts_user_name(arena, geteuid());
    const char *query =
        arena_printf(arena, "-o show assoc_mgr flags=users users=%s,%s", user, caller);
    text = facts.has_accounting ? output_of(arena, slurm_command(arena, config, "scontrol", query))
                                : NULL;
    struct slurm_accounting accounting = slurm_read_accounting(arena, text);
    bool is_hidden = facts.has_accounting && !slurm_level_of(&facts, &accounting, caller) &&
                     (keeps_private(&facts, "users") || keeps_private(&facts, "usage")) &&
                     !slurm_find_user(&accounting, user);
    if (!is_hidden) {
        check_level(check, &facts, user, slurm_level_of(&facts, &accounting, user));
        return;
    }
    check->is_partial = true;
    rights_report(check, "not_checked", NULL,
                  "Slurm hides the rights of %s from %s (PrivateData). Run this as root", user,
                  caller);
}
