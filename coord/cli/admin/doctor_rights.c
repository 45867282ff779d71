/* doctor: what the scheduler lets the daemon's user do. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/invariant.h"
#include "cli/admin/doctor.h"
#include "process/accounts.h"
#include "sched/pbs/conf.h"
#include "sched/slurm/slurm.h"

/* Before this release, Slurm hides cloud nodes that are powered down. */
#define SLURM_SHOWS_CLOUD SLURM_RELEASE(23, 2, 0)

/* NULL if the scheduler does not answer, which is reported elsewhere. */
static char *output_of(struct arena *arena, struct command command)
{
    struct ending ending = process_run(arena, &command);
    return ending.succeeded ? ending.output : NULL;
}

static void check_pbs(struct doctor *doctor, const char *user)
{
    struct arena *arena = doctor->cli->arena;
    struct scheduler_config config = doctor->config->scheduler;
    config.bin = pbs_conf_bin(arena, config.conf, config.bin);
    struct command command =
        commands_build(arena, &config, "qstat", PBS_CONF_OVERRIDES, "PBS_CONF_FILE");
    words_add_copies(arena, &command.argv, text_split(arena, "-B -f", " "));
    const char *server = output_of(arena, command);
    if (!server)
        return;
    struct words lines = text_split(arena, text_replace(arena, server, "\n\t", ""), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct words words = text_split(arena, lines.items[i], " =,(@");
        if (words_have(words.items, words.count, "managers") &&
            words_have(words.items, words.count, user))
            return;
    }
    doctor->lacks_rights = true;
    doctor_find(doctor, "no_rights",
                arena_printf(arena, "qmgr -c 'set server managers += %s@HOST'", user),
                "resvd runs as %s, who is no manager of PBS", user);
}

static bool keeps_private(const struct slurm_facts *facts, const char *word)
{
    return words_have(facts->private_data.items, facts->private_data.count, word);
}

/* The configured features that change the state of nodes; "" if there are none. */
static const char *features_on_nodes(const struct doctor *doctor)
{
    const Policy *policy = doctor->config->core.policy;
    struct text features = {.arena = doctor->cli->arena};
    if (policy->n_checks)
        text_add(&features, "drain nodes that fail a health check");
    if (policy->n_pools) {
        text_separate(&features, ", or ");
        text_add(&features, "power the nodes of pools up and down");
    }
    return text_string(&features);
}

static void check_level(struct doctor *doctor, const struct slurm_facts *facts, const char *user,
                        enum slurm_level level)
{
    struct arena *arena = doctor->cli->arena;
    const char *features = features_on_nodes(doctor);
    doctor->lacks_rights = level == SLURM_LEVEL_NONE;
    if (doctor->lacks_rights)
        doctor_find(doctor, "no_rights",
                    "run it as Slurm's own user, or give it AdminLevel=Operator with sacctmgr",
                    "resvd runs as %s, whom Slurm does not let make reservations%s", user,
                    keeps_private(facts, "jobs") ? ", or see others' jobs (PrivateData=jobs)" : "");
    if (features[0] && level < SLURM_LEVEL_ADMINISTRATOR)
        doctor_find(doctor, "no_node_rights",
                    arena_printf(arena,
                                 "run it as %s, or: sacctmgr modify user %s set "
                                 "AdminLevel=Administrator",
                                 facts->slurm_user, user),
                    "resvd runs as %s, who is no administrator of Slurm, and so cannot %s", user,
                    features);
    if (facts->limits_rate && !slurm_is_privileged(facts, user))
        doctor_note(doctor, "rate_limited",
                    "Slurm limits the requests of %s (rl_enable), so bookings may take seconds. "
                    "Run resvd as %s, whom it exempts, or raise rl_bucket_size and rl_refill_rate",
                    user, facts->slurm_user);
}

static void check_slurm(struct doctor *doctor, const char *user)
{
    struct arena *arena = doctor->cli->arena;
    const struct scheduler_config *config = &doctor->config->scheduler;
    struct slurm_facts facts = {0};
    struct error error;
    char *text = output_of(arena, slurm_command(arena, config, "scontrol", "show config"));
    if (!text || !slurm_read_config(arena, text, &facts, PB_NEW(arena, inventory), &error))
        return;
    if (config->has_pools && facts.release < SLURM_SHOWS_CLOUD && !keeps_private(&facts, "cloud"))
        doctor_find(doctor, "cloud", "add 'cloud' to PrivateData in slurm.conf",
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
        check_level(doctor, &facts, user, slurm_level_of(&facts, &accounting, user));
        return;
    }
    doctor->is_partial = true;
    doctor_note(doctor, "not_checked",
                "Slurm hides the rights of %s from %s (PrivateData). Run this as root", user,
                caller);
}

void doctor_check_rights(struct doctor *doctor)
{
    struct stat socket;
    if (stat(doctor->config->socket, &socket) != 0 || doctor->config->core.calendar_only)
        return;
    const char *user = accounts_user_name(doctor->cli->arena, socket.st_uid);
    if (text_equal(doctor->config->scheduler.type, "slurm"))
        check_slurm(doctor, user);
    else if (socket.st_uid)
        check_pbs(doctor, user);
}
