#include "cli/submit/as_one.h"

#include <errno.h>

#include "base/files.h"
#include "base/invariant.h"
#include "cli/input.h"
#include "cli/submit/child.h"
#include "cli/submit/job_set.h"
#include "cli/submit/parts.h"
#include "cli/submit/run_folder.h"

#define TASKS_MAX 100000000

/* NULL if the job is a program. */
static const char *read_script(struct cli *cli, const struct job *job,
                               const struct whole_job *whole)
{
    struct text bytes = {.arena = cli->arena};
    if (whole->wrap)
        return arena_printf(cli->arena, "#!/bin/sh\n%s\n", whole->wrap);
    if (!whole->script_path)
        return whole->has_script ? job->script : NULL;
    if (!child_read_file(whole->script_path, &bytes))
        cli_bad_input(cli, "cannot read the script %s: %s", whole->script_path, strerror(errno));
    if (strlen(text_string(&bytes)) != bytes.length)
        cli_bad_input(cli, "%s is no script; to run a program, write: --wrap 'mpiexec PROGRAM'",
                      whole->script_path);
    return text_string(&bytes);
}

/* The comments before the script's first command, where schedulers look for options. */
static char *directives_of(struct arena *arena, const char *script)
{
    struct text kept = {.arena = arena};
    struct words lines = text_split(arena, text_or_empty(script), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char first = lines.items[i][strspn(lines.items[i], " \t\r")];
        if (first && first != '#')
            break;
        if (first && !text_starts(lines.items[i], "#!"))
            text_addf(&kept, "%s\n", lines.items[i]);
    }
    return text_string(&kept);
}

/* The script is copied, as schedulers do, so that the user may go on editing it. */
static void set_command(struct cli *cli, struct run *run, const char *script,
                        struct words arguments)
{
    struct error error;
    if (script && !run_write(run, "script", script, strlen(script), &error))
        cli_fail(cli, EXIT_REFUSED, "no_run_folder", "%s", error.text);
    /* PBS gives such a script to the user's shell. */
    if (script && !text_starts(script, "#!"))
        words_add_copies(
            cli->arena, &run->command,
            (struct words){(char *[]){"/bin/sh", "-c", "exec \"${SHELL:-sh}\" \"$0\" \"$@\""}, 3});
    if (script)
        words_add(cli->arena, &run->command, run_path(run, "script"));
    words_add_copies(cli->arena, &run->command, arguments);
}

/* A script with lines for several schedulers need give its size in only one's. */
static struct whole_job find_size(struct cli *cli, const struct whole_job *wholes)
{
    struct whole_job size = {0};
    for (size_t i = BATCH_COUNT; i-- > 0;)
        if (wholes[i].nodes || wholes[i].tasks || wholes[i].tasks_per_node) {
            if (size.nodes && wholes[i].nodes && size.nodes != wholes[i].nodes)
                cli_bad_input(
                    cli,
                    "the script asks for both %u and %u nodes; with --as-one, each is the "
                    "number over all shards, so make them the same",
                    size.nodes, wholes[i].nodes);
            size = wholes[i];
        }
    size.nodes = input_count(cli, FLAG_NODES, size.nodes);
    if (size.tasks > TASKS_MAX)
        cli_bad_input(cli, "the job has more than %d tasks; ask for fewer", TASKS_MAX);
    if (size.tasks && size.tasks < size.nodes)
        cli_bad_input(
            cli, "the job has fewer tasks than its %u nodes; ask for fewer nodes, or more tasks",
            size.nodes);
    return size;
}

/* Without a number of nodes, it takes all that it has tasks for. */
static uint32_t nodes_for(struct routes routes, struct whole_job size)
{
    uint64_t usable = 0, each = MAX(size.tasks_per_node, 1);
    for (size_t i = 0; i < routes.count; i++)
        usable += routes.targets[i].usable_count;
    uint64_t filled = (size.tasks + each - 1) / each;
    return size.nodes ? size.nodes : size.tasks_per_node || filled < usable ? (uint32_t)filled : 0;
}

void submit_as_one(struct cli *cli, struct routes routes, const struct job *job)
{
    struct whole_job wholes[BATCH_COUNT] = {0};
    job_set_check_schedulers(cli, routes, job);
    for (struct target *target = routes.targets; target < routes.targets + routes.count; target++) {
        job_set_check_target(cli, job, target);
        const struct batch *batch = batch_of(target->report);
        wholes[batch_index(batch)] = batch->read_whole(cli, job_request_at(job, target));
        target->needs = job_request_at(job, target)->needs;
        target->component_count = 1;
    }
    struct whole_job size = find_size(cli, wholes);
    struct parts parts = parts_plan(cli, routes, nodes_for(routes, size));
    const struct whole_job *first = &wholes[batch_index(batch_of(parts.items->target.report))];
    const char *script = read_script(cli, job, first);
    struct run *run = run_folder_create(cli, routes.record->id);

    run->tasks = size.tasks ? size.tasks : size.tasks_per_node * parts.node_count;
    run->error_file =
        files_absolute(cli->arena, arena_printf(cli->arena, "%s.err", basename(run->folder)));
    set_command(cli, run, script, first->command);
    struct submission *submissions =
        parts_submit(cli, routes, parts, run, wholes, directives_of(cli->arena, script));
    run_folder_keep();
    job_set_print(cli, submissions, parts.count);
}
