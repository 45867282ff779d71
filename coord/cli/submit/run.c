/* run. This process becomes the coordinator. Its monitor submits the jobs, so that there is no
 * moment at which killing this one would leave a job behind. */
#include <unistd.h>

#include "agent/children.h"
#include "agent/coordinator.h"
#include "agent/network.h"
#include "agent/signals.h"
#include "cli/input.h"
#include "cli/submit/job_set.h"
#include "cli/submit/parts.h"
#include "cli/submit/run_folder.h"
#include "cli/verbs.h"

static void announce(struct cli *cli, struct routes routes, struct parts parts,
                     const struct run *run)
{
    struct text names = {.arena = cli->arena};
    for (size_t i = 0; i < run->job_count; i++) {
        text_separate(&names, ", ");
        text_add(&names, run->jobs[i].name);
    }
    cli_warn(cli, "waiting for %zu node%s, in job%s %s", parts.node_count,
             text_plural(parts.node_count), text_plural(parts.count), text_string(&names));
    if (routes.slot->start > cli->now)
        cli_warn(cli, "%s has not begun: it is from %s. 'resv submit --as-one' waits without you",
                 routes.record->id,
                 moment_window(cli->arena, routes.slot->start, routes.slot->end));
}

static _Noreturn void submit_and_keep(struct cli *cli, struct routes routes, struct parts parts,
                                      struct run *run, struct job_monitor monitor)
{
    struct whole_job wholes[BATCH_COUNT];
    for (size_t i = 0; i < BATCH_COUNT; i++)
        wholes[i] =
            (struct whole_job){.name = "resv-run", .time_limit = routes.targets->needs->time};
    signal(SIGPIPE, SIG_IGN);
    struct submission *submissions = parts_submit(cli, routes, parts, run, wholes, "");
    job_set_defer_interrupts(true);
    for (size_t i = 0; i < parts.count; i++)
        job_set_finish(cli, &submissions[i]);
    announce(cli, routes, parts, run);
    job_monitor_run(run, monitor, NULL);
}

/* Slurm keeps a job that waits when its reservation ends. */
static uint64_t read_timeout(struct cli *cli, struct routes routes)
{
    int64_t timeout = input_length(cli, FLAG_TIMEOUT);
    return (uint64_t)(timeout ? timeout : routes.slot->end - cli->now);
}

/* Before any job waits for it. */
static void check_command(struct cli *cli, struct words command)
{
    if (!command.count)
        cli_bad_input(cli, "there is no command: give one after '--', such as: mpiexec ./app");
    const char *program = command.items[0];
    if (program[0] == '-')
        cli_bad_input(cli,
                      "the command cannot be '%.60s'; put flags such as --nodes before the '--'",
                      program);
    if (text_equal(basename(program), "srun"))
        cli_bad_input(cli, "srun would start a job of its own, outside the reservation; start the "
                           "ranks with mpiexec, or use 'resv srun' for a job in one shard");
    if (!shell_succeeds(cli->arena, arena_printf(cli->arena, "command -v %s",
                                                 text_shell_quote(cli->arena, program))))
        cli_bad_input(cli, "there is no program '%.200s' on this host; check its name and PATH",
                      program);
}

void verb_run(struct cli *cli)
{
    struct words command = cli->passed_on;
    check_command(cli, command);
    const struct job_needs needs = {.tasks_per_node = input_count(cli, FLAG_TASKS_PER_NODE, 0),
                                    .time = input_length(cli, FLAG_DURATION)};
    struct routes routes = route_find(cli);
    for (struct target *target = routes.targets; target < routes.targets + routes.count; target++) {
        job_set_check_target(cli, NULL, target);
        target->needs = &needs;
        target->component_count = 1;
    }
    struct parts parts = parts_plan(cli, routes, input_count(cli, FLAG_NODES, 0));
    struct run *run = run_folder_create(cli, routes.record->id);
    run->timeout_s = read_timeout(cli, routes);
    run->tasks = needs.tasks_per_node * parts.node_count;
    int listener = network_listen(run);
    struct job_monitor monitor = job_monitor_fork();
    if (monitor.pid == 0) {
        close(listener);
        submit_and_keep(cli, routes, parts, run, monitor);
    }
    run_folder_keep();
    job_monitor_await(monitor);
    run_load(run);
    exit_like(coordinate(run, command, listener, monitor));
}
