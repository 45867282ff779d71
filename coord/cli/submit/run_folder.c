#include "cli/submit/run_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/invariant.h"
#include "cli/input.h"

__asm__(".pushsection .rodata\nagent_start: .incbin \"" AGENT_FILE "\"\nagent_end:\n.popsection");
extern const char agent_start[] __attribute__((visibility("hidden")));
extern const char agent_end[] __attribute__((visibility("hidden")));

static const struct run *unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        run_remove(unfinished);
}

void run_folder_keep(void)
{
    unfinished = NULL;
}

static _Noreturn void refuse(struct cli *cli, const char *why)
{
    cli_fail(cli, EXIT_REFUSED, "no_run_folder",
             "%s; set RESV_RUN_FOLDER to a folder that all the nodes share", why);
}

/* A job may start after its run's folder is gone, and must not find another user's in its place. So
 * the runs are in a folder of the user's that stays. */
static char *own_folder_in(struct cli *cli, const char *shared)
{
    struct stat status;
    char *own = arena_printf(cli->arena, "%s/resv-%u", shared, getuid());
    if (stat(shared, &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) &&
        !(status.st_mode & S_ISVTX))
        cli_fail(cli, EXIT_REFUSED, "no_run_folder",
                 "others could replace your files in %s; set its sticky bit, or set "
                 "RESV_RUN_FOLDER to a folder that only you can write",
                 shared);
    if ((mkdir(own, S_IRWXU) != 0 && errno != EEXIST) || lstat(own, &status) != 0)
        refuse(cli, arena_printf(cli->arena, "cannot make %s: %s", own, strerror(errno)));
    if (!S_ISDIR(status.st_mode) || status.st_uid != getuid() ||
        (status.st_mode & (S_IWGRP | S_IWOTH)))
        cli_fail(
            cli, EXIT_REFUSED, "no_run_folder",
            "%s is not a folder of yours alone; have it removed, or set RESV_RUN_FOLDER to another",
            own);
    return own;
}

static char *find_parent(struct cli *cli)
{
    const char *chosen = text_or_empty(getenv("RESV_RUN_FOLDER")),
               *home = text_or_empty(getenv("HOME"));
    if (!chosen[0] && home[0] != '/')
        refuse(cli, "HOME is not set");
    char *parent = chosen[0] ? files_absolute(cli->arena, chosen)
                             : arena_printf(cli->arena, "%s/.local/state/resv/runs", home);
    if (strpbrk(parent, " :,\t\n"))
        refuse(cli,
               arena_printf(cli->arena,
                            "Open MPI cannot use '%s', which has a space, comma or colon", parent));
    struct error error;
    if (!files_make_folders(parent, &error))
        refuse(cli, error.text);
    return chosen[0] ? own_folder_in(cli, parent) : parent;
}

struct run *run_folder_create(struct cli *cli, const char *reservation)
{
    int64_t timeout = input_length(cli, FLAG_TIMEOUT);
    struct run *run = ARENA_NEW(cli->arena, struct run);
    *run = (struct run){.arena = cli->arena,
                        .folder = arena_printf(cli->arena, "%s/resv.XXXXXX", find_parent(cli)),
                        .reservation = arena_strdup(cli->arena, reservation),
                        .hold_s = timeout ? (uint64_t)timeout : RUN_HOLD_S_DEFAULT};
    INVARIANT(getentropy(run->key, sizeof run->key) == 0);
    if (!mkdtemp(run->folder))
        refuse(cli, arena_printf(cli->arena, "cannot make %s: %s", run->folder, strerror(errno)));
    unfinished = run;
    atexit(remove_unfinished);
    struct error error;
    if (!run_write(run, "agent", agent_start, (uintptr_t)agent_end - (uintptr_t)agent_start,
                   &error))
        refuse(cli, error.text);
    if (access(run_path(run, "agent"), X_OK) != 0 || symlink("agent", run_path(run, "rsh")) != 0 ||
        symlink("agent", run_path(run, "launch")) != 0)
        refuse(cli, arena_printf(cli->arena, "cannot run programs in %s: %s", run->folder,
                                 strerror(errno)));
    return run;
}
