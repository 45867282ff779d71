/* The jobs that have ended: from sacct, or with no accounting from squeue, which has them for some
 * minutes. */
#include <inttypes.h>
#include <time.h>

#include "base/hash.h"
#include "sched/slurm/slurm.h"
#include "sched/slurm/text.h"

#define ENDED_STATES "BF,CA,CD,DL,F,NF,OOM,PR,TO"

struct history_call {
    struct reading reading;
    struct command command;
    char *delimiter;
    JobHistory *history;
    driver_history_fn *done;
    void *context;
};

static char *time_option(struct arena *arena, const char *option, int64_t moment)
{
    struct tm fields;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){moment}, &fields));
    return arena_printf(arena, "%s=%s", option, text);
}

/* With states, sacct selects jobs by their end. Otherwise it goes by when they became eligible,
 * which a short job may lack. */
static struct command sacct(const struct history_call *call, const struct scheduler_config *config)
{
    struct arena *arena = call->reading.arena;
    struct command command = slurm_command(arena, config, "sacct",
                                           "--local --noconvert -s " ENDED_STATES
                                           ",RQ,RS -anXDp -o " SLURM_ENDED_FIELDS);
    words_add(arena, &command.settings, "SACCT_");
    words_add(arena, &command.settings, "TZ=UTC");
    words_add(arena, &command.argv, arena_printf(arena, "--delimiter=%s", call->delimiter));
    words_add(arena, &command.argv, time_option(arena, "--starttime", call->history->start - 1));
    words_add(arena, &command.argv, time_option(arena, "--endtime", call->history->end + 1));
    return command;
}

static struct command squeue(const struct history_call *call, const struct scheduler_config *config)
{
    struct arena *arena = call->reading.arena;
    struct command command = slurm_command(arena, config, "squeue", "-h -a -t " ENDED_STATES " -o");
    struct text format = {.arena = arena};
    for (const char *letter = SLURM_ENDED_LETTERS; *letter; letter++)
        text_addf(&format, "%%%c%s", *letter, call->delimiter);
    words_add(arena, &command.argv, text_string(&format));
    return command;
}

static bool read_jobs(struct reading *reading)
{
    struct history_call *call = (struct history_call *)reading;
    return slurm_read_ended_jobs(reading->arena, reading->outputs[0], call->delimiter,
                                 call->history, &reading->error);
}

static void finish(struct reading *reading)
{
    struct history_call *call = (struct history_call *)reading;
    call->done(call->context, reading->error.text[0] ? NULL : call->history, reading->error.text);
    arena_destroy(reading->arena);
}

void slurm_job_history(struct driver *driver, const JobHistory *question, driver_history_fn *done,
                       void *context)
{
    struct slurm *slurm = (struct slurm *)driver;
    struct arena *arena = arena_create();
    struct history_call *call = ARENA_NEW(arena, struct history_call);
    uint64_t nanoseconds = uv_hrtime();
    *call = (struct history_call){
        {arena, &call->command, 1, NULL, read_jobs, .done = finish},
        .delimiter = arena_printf(arena, "|%08" PRIx64 "|", random_next(&nanoseconds) >> 32),
        pb_copy(arena, question),
        done,
        context};
    call->history->is_accounting = slurm->known->facts.has_accounting;
    call->command = (call->history->is_accounting ? sacct : squeue)(call, slurm->commands.config);
    commands_read(&slurm->commands, slurm->commands.history, &call->reading);
}
