/* slurm-conf: prints the lines of slurm.conf for this peer's pools, and writes the two programs
 * that they name. */
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/verbs.h"
#include "sched/slurm/pool_lines.h"

/* Slurm runs a program with the host list as its only argument. */
static char *write_program(struct cli *cli, const char *name, const char *way)
{
    struct arena *arena = cli->arena;
    struct error error;
    char *self = realpath("/proc/self/exe", NULL),
         *folder = realpath(files_beside(arena, cli_peer_config(cli)->file, "."), NULL);
    char *path = arena_printf(arena, "%s/%s", text_or_empty(folder), name);
    const char *text = arena_printf(
        arena,
        "#!/bin/sh\n# Written by 'resv slurm-conf'.\nexec %s --config %s power %s -- \"$1\"\n",
        text_shell_quote(arena, self ? self : "resv"),
        text_shell_quote(arena, cli_peer_config(cli)->file), way);
    free(self);
    free(folder);
    const char *old = files_read_text(arena, path, strlen(text), &error);
    if (!(old && text_equal(old, text)) && !files_write(path, text, 0755, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s; run this as a user who may write there",
                 error.text);
    return path;
}

static struct slurm_conf read_site(struct cli *cli)
{
    const struct scheduler_config *scheduler = &cli_peer_config(cli)->scheduler;
    const char *file = scheduler->conf[0] ? scheduler->conf : getenv("SLURM_CONF");
    struct slurm_conf site = {0};
    struct stat output;
    struct error error;
    if (!slurm_conf_read(cli->arena, file && file[0] ? file : "/etc/slurm/slurm.conf",
                         fstat(STDOUT_FILENO, &output) == 0 ? &output : NULL, &site, &error))
        cli_fail(cli, EXIT_REFUSED, "bad_config",
                 "%s. These lines must fit the site's own settings", error.text);
    for (size_t i = 0; i < site.missing.count; i++)
        cli_warn(cli, "%s does not exist, so these lines take no account of it",
                 site.missing.items[i]);
    return site;
}

void verb_slurm_conf(struct cli *cli)
{
    const struct config *config = cli_peer_config(cli);
    if (!config->core.policy->n_pools)
        cli_fail(cli, EXIT_REFUSED, "not_found", "%s has no \"pools\", so Slurm needs no lines",
                 config->file);
    struct slurm_conf site = read_site(cli);
    struct slurm_pools pools = {config->core.partition, config->core.policy,
                                write_program(cli, "resv-resume", "up"),
                                write_program(cli, "resv-suspend", "down")};
    struct slurm_pool_lines lines = slurm_pool_lines(cli->arena, site, &pools);
    if (lines.conflicts.count)
        cli_fail(cli, EXIT_REFUSED, "conflict",
                 "the pools do not fit the site's slurm.conf. Fix this, and run it again:\n  %s",
                 text_join(cli->arena, lines.conflicts.items, lines.conflicts.count, "\n  "));
    cli_print_document(cli, "text", lines.text);
}
