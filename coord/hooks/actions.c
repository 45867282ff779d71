#include "hooks/actions.h"

#include <unistd.h>

#include "base/invariant.h"
#include "process/process.h"

#define RUNNING_MAX 256
#define OUTPUT_MAX 4096
#define LOCKER "flock"

struct actions {
    struct runner *runner;
};

struct action_run {
    struct arena *arena;
    struct runner *runner;
    struct command command;
    Probe *probe;
    const char *lock_file;
    bool is_known;
    probes_done_fn *done;
    void *context;
};

struct actions *actions_create(uv_loop_t *loop)
{
    struct actions *actions = must_alloc(sizeof *actions);
    actions->runner = runner_create(loop, RUNNING_MAX);
    return actions;
}

static void on_ended(void *context, const struct process_result *result)
{
    struct action_run *run = context;
    const char *summary = result->summary;
    /* Something that it has left behind, such as ssh's master, may have the lock still. */
    if (result->exited)
        unlink(run->lock_file);
    summary += text_starts(summary, LOCKER " ") ? strlen(LOCKER " ") : 0;
    run->done(run->context, run->probe,
              !run->is_known      ? "it is no longer in resvd.json"
              : result->succeeded ? NULL
                                  : summary);
    arena_destroy(run->arena);
}

/* The wait for an earlier run is a command of its own, so that this run gets its whole time. */
static void on_lock_free(void *context, const struct process_result *result)
{
    struct action_run *run = context;
    if (result->succeeded) {
        runner_run(run->runner, &run->command, on_ended, run);
        return;
    }
    run->done(run->context, run->probe,
              result->exited || !result->started ? result->summary
                                                 : "an earlier run of it has not ended");
    arena_destroy(run->arena);
}

/* flock outlives this daemon for as long as the command does. It must fork, since ssh closes the
 * descriptors that it inherits. */
static struct command locked_command(const struct action_run *run, const NodeAction *action,
                                     const char *partition)
{
    struct arena *arena = run->arena;
    struct command command = {.timeout_ms = (int64_t)action->timeout_ms,
                              .output_limit = OUTPUT_MAX};
    words_add(arena, &command.argv, LOCKER);

    words_add(arena, &command.argv, run->lock_file);
    words_add_copies(arena, &command.argv, PB_WORDS(action, command));
    words_add(arena, &command.argv, run->probe->node);
    words_add(arena, &command.settings, arena_printf(arena, "RESV_NODE=%s", run->probe->node));
    words_add(arena, &command.settings, arena_printf(arena, "RESV_PARTITION=%s", partition));
    words_add(arena, &command.settings,
              arena_printf(arena, "RESV_RESERVATION=%s", run->probe->reservation));
    return command;
}

void actions_run(struct actions *actions, const struct config *config, const Probe *probe,
                 probes_done_fn *done, void *context)
{
    struct arena *arena = arena_create();
    struct action_run *run = ARENA_NEW(arena, struct action_run);
    /* One that a reload has taken away fails through the loop like any other. */
    *run = (struct action_run){arena,
                               actions->runner,
                               {text_split(arena, "false", " ")},
                               pb_copy(arena, probe),
                               arena_printf(arena, "%s/action-%s.lock", config->data, probe->node),
                               false,
                               done,
                               context};
    PB_EACH (NodeAction, action, config->core.policy, actions) {
        if (text_equal(action->name, probe->check)) {
            run->command = locked_command(run, action, config->core.partition);
            run->is_known = true;
        }
    }
    struct command await_lock = {.timeout_ms = run->command.timeout_ms, .output_limit = OUTPUT_MAX};
    words_add(arena, &await_lock.argv, LOCKER);
    words_add(arena, &await_lock.argv, run->lock_file);
    words_add(arena, &await_lock.argv, "true");
    runner_run(actions->runner, &await_lock, on_lock_free, run);
}
