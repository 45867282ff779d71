#include "sched/slurm/action.h"

#include <inttypes.h>

#include "base/invariant.h"

#define WORDS_LENGTH_MAX 300

/* One pass moves a job, and the next releases it. */
#define SWEEP_ROUNDS_MAX 4

/* Every failure of Slurm's commands exits 1, so the text decides the outcome. */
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
    {"Requested reservation is invalid", OUTCOME_UNKNOWN}, /* the last poll is out of date */
    {"Duplicate reservation name", OUTCOME_NAME_TAKEN},
    {"Invalid user id", OUTCOME_INVALID},
    {"Invalid group id", OUTCOME_INVALID},
    {"Invalid account", OUTCOME_INVALID},
    {"permission denied", OUTCOME_INVALID},
};

void action_finish(struct action *action, enum outcome outcome, const char *why)
{
    action->done(action->context, outcome, outcome == OUTCOME_DONE ? "" : why);
    arena_destroy(action->arena);
}

void action_end(struct action *action)
{
    action_finish(action, action->outcome, action->why);
}

/* A command on jobs prints a line for each job, even if it succeeded. */
static const char *words_of(struct action *action, const struct process_result *result)
{
    struct words lines = text_split(action->arena, result->exited ? result->errors : "", "\n");
    const char *words = result->summary;
    for (size_t i = lines.count; i--;)
        if (!strstr(lines.items[i], "No error") && !strstr(lines.items[i], "Success") &&
            !strstr(lines.items[i], "warning:"))
            words = lines.items[i];
    for (size_t i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], "because of JobId="))
            words = lines.items[i];
    words = text_shorten(action->arena, words, WORDS_LENGTH_MAX);
    if (!strstr(words, "Invalid user id") ||
        slurm_is_privileged(action->facts, action->slurm->commands.user))
        return words;
    return arena_printf(action->arena, "%s (is %s an %s in Slurm?)", words,
                        action->slurm->commands.user, action->op ? "operator" : "administrator");
}

static enum outcome outcome_of(const struct process_result *result)
{
    if (!result->exited)
        return result->started ? OUTCOME_UNKNOWN : OUTCOME_INVALID;
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (strcasestr(result->errors, MEANINGS[i].text))
            return MEANINGS[i].outcome;
    return OUTCOME_REFUSED;
}

struct run {
    struct action *action;
    struct slurm_script script;
    size_t next;
    action_fn *then;
    char *input; /* the command, if it is too long for arguments */
};

static void run_next(struct run *run);

static void start(struct run *run, struct words line, const char *input, process_done_fn *done)
{
    struct action *action = run->action;
    struct commands *commands = &action->slurm->commands;
    struct command command = slurm_command(action->arena, commands->config, line.items[0], "");
    words_add_copies(action->arena, &command.argv, (struct words){line.items + 1, line.count - 1});
    command.input = input;
    runner_run(commands->writers, &command, done, run);
}

static void on_undone(void *context, const struct process_result *result)
{
    (void)result; /* The next poll shows what is left. */
    const struct run *run = context;
    run->then(run->action);
}

static void fail(struct run *run, enum outcome outcome, const char *why)
{
    struct action *action = run->action;
    size_t failed = run->next - 1;
    if (action->outcome == OUTCOME_DONE) {
        action->outcome = outcome;
        action->why = why;
    }
    if (outcome != OUTCOME_UNKNOWN && run->script.goes_on)
        run_next(run);
    else if (outcome != OUTCOME_UNKNOWN && failed && failed <= run->script.undo_span)
        start(run, run->script.undo, NULL, on_undone);
    else
        run->then(action);
}

/* scontrol exits with 0 whatever became of the commands on its standard input. */
static void on_ended(void *context, const struct process_result *result)
{
    struct run *run = context;
    if (run->input ? strstr(result->output, "\nReservation created") ||
                         strstr(result->output, "\nReservation updated")
                   : result->succeeded)
        run_next(run);
    else
        fail(run, outcome_of(result), words_of(run->action, result));
}

static void on_probed(void *context, const struct process_result *result)
{
    struct run *run = context;
    if (strstr(result->output, "\nwhole2\n"))
        start(run, slurm_line(run->action->arena, "scontrol", NULL), run->input, on_ended);
    else if (!result->exited)
        fail(run, outcome_of(result), words_of(run->action, result));
    else
        fail(run, OUTCOME_INVALID,
             arena_printf(run->action->arena,
                          "its list of nodes or users takes %zu KiB, which is too long for an "
                          "argument, and this scontrol cuts long lines; name fewer, or use an "
                          "scontrol that was built with readline",
                          strlen(run->input) >> 10));
}

/* Built without readline, scontrol cuts a long line and runs the pieces. So it is first given a
 * harmless line of the same length, which works only if it stays whole. */
static void run_from_input(struct run *run, struct words line)
{
    struct arena *arena = run->action->arena;
    run->input = arena_printf(arena, "%s\n", text_join(arena, line.items + 1, line.count - 1, " "));
    start(run, slurm_line(arena, "scontrol", NULL),
          arena_printf(arena, "show hostnames %*s\n", (int)strlen(run->input), "whole[1-2]"),
          on_probed);
}

/* Only words with no spaces, quotes or control characters stay as they are on standard input. */
static bool needs_input(struct words line)
{
    bool is_long = false, is_plain = true;
    for (size_t i = 0; i < line.count; i++) {
        is_long |= strlen(line.items[i]) > SLURM_ARGUMENT_BYTES_MAX + sizeof "NodeName=";
        for (const char *at = line.items[i]; *at; at++)
            is_plain &= text_is_word_character(*at, "=,[]-+_.:@$#%/~");
    }
    return is_long && is_plain;
}

static void run_next(struct run *run)
{
    if (run->next == run->script.count) {
        run->then(run->action);
        return;
    }
    struct words line = run->script.lines[run->next++];
    run->input = NULL;
    if (needs_input(line))
        run_from_input(run, line);
    else
        start(run, line, NULL, on_ended);
}

void action_run(struct action *action, struct slurm_script script, action_fn *then)
{
    struct run *run = ARENA_NEW(action->arena, struct run);
    *run = (struct run){action, script, 0, then, NULL};
    INVARIANT(script.count > 0);
    action->outcome = OUTCOME_DONE;
    action->why = "";
    run_next(run);
}

void action_run_one(struct action *action, struct words line, action_fn *then)
{
    action_run(action, (struct slurm_script){arena_memdup(action->arena, &line, sizeof line), 1},
               then);
}

struct sweeper {
    struct reading reading;
    struct action *action;
    struct slurm_sweep sweep;
    bool only_lists;
    int rounds_left;
    action_fn *then;
    const char *separator;
};

static bool read_jobs(struct reading *reading)
{
    struct sweeper *sweeper = (struct sweeper *)reading;
    sweeper->action->sweeping =
        slurm_jobs_sweep(reading->arena, &sweeper->sweep,
                         slurm_jobs_read(reading->arena, reading->outputs[0], sweeper->separator));
    return true;
}

/* A job may have ended by itself, so only the next list tells whether a command failed. */
static void list_jobs(struct action *action)
{
    struct commands *commands = &action->slurm->commands;
    struct sweeper *sweeper = action->sweeper;
    uint32_t secret = 0;
    INVARIANT(uv_random(NULL, NULL, &secret, sizeof secret, 0, NULL) == 0);
    /* A job that Slurm will not put in the new queue is not left behind for that. */
    sweeper->sweep.leaves_queues =
        sweeper->sweep.purpose == SWEEP_PASS && sweeper->rounds_left <= SWEEP_ROUNDS_MAX / 2;
    sweeper->separator = arena_printf(action->arena, "|%08" PRIx32, secret);
    *sweeper->reading.commands = slurm_command(action->arena, commands->config, "squeue",
                                               slurm_jobs_query(action->arena, sweeper->separator));
    commands_read(commands, commands->writers, &sweeper->reading);
}

static void on_listed(struct reading *reading)
{
    struct sweeper *sweeper = (struct sweeper *)reading;
    struct action *action = sweeper->action;
    const char *job = action->sweeping.first_job;
    if (reading->error.text[0]) {
        action->outcome = OUTCOME_REFUSED;
        action->why = reading->error.text;
    } else if (job && sweeper->rounds_left-- > 0) {
        action_run(action, action->sweeping.script, list_jobs);
        return;
    } else if (job && !sweeper->only_lists) {
        action->outcome = OUTCOME_REFUSED;
        action->why = arena_printf(action->arena, "job %s stays as it is%s%s", job,
                                   action->why[0] ? ": " : "", action->why);
    } else {
        action->outcome = OUTCOME_DONE;
    }
    sweeper->then(action);
}

void action_sweep(struct action *action, struct slurm_sweep sweep, bool only_lists, action_fn *then)
{
    struct arena *arena = action->arena;
    sweep.op = action->op;
    sweep.facts = action->facts;
    action->why = "";
    action->sweeper = ARENA_NEW(arena, struct sweeper);
    *action->sweeper = (struct sweeper){
        {arena, ARENA_NEW(arena, struct command), 1, NULL, read_jobs, .done = on_listed},
        action,
        sweep,
        only_lists,
        only_lists ? 0 : SWEEP_ROUNDS_MAX,
        then};
    list_jobs(action);
}
