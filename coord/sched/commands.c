#include "sched/commands.h"

#include <unistd.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "process/accounts.h"

#define READERS 5
#define WRITERS 4

struct reader {
    struct reading *reading;
    size_t index;
};

static void configure(struct driver *driver, const struct scheduler_config *config)
{
    ((struct commands *)driver)->config = config;
}

static void stop(struct driver *driver)
{
    runner_kill(((struct commands *)driver)->readers);
    runner_kill(((struct commands *)driver)->writers);
    runner_kill(((struct commands *)driver)->history);
}

void commands_init(struct commands *commands, uv_loop_t *loop)
{
    struct arena *arena = arena_create();
    *commands = (struct commands){{.configure = configure, .stop = stop},
                                  loop,
                                  NULL,
                                  runner_create(loop, READERS),
                                  runner_create(loop, WRITERS),
                                  runner_create(loop, 1),
                                  must_strdup(accounts_user_name(arena, geteuid())),
                                  NULL};
    arena_destroy(arena);
}

struct command commands_build(struct arena *arena, const struct scheduler_config *config,
                              const char *program, const char *const *settings)
{
    struct command command = {.timeout_ms = config->timeout_ms, .output_limit = COMMAND_OUTPUT_MAX};
    words_add(arena, &command.argv, scheduler_program(arena, config, program));
    words_add(arena, &command.settings, REAL_COMMAND_VARIABLE "=1");
    words_add(arena, &command.settings, "LC_ALL=C");
    while (*settings)
        words_add(arena, &command.settings, *settings++);
    if (config->conf[0])
        words_add(arena, &command.settings,
                  arena_printf(arena, "%s=%s", scheduler_of_type(config->type)->conf_variable,
                               config->conf));
    return command;
}

static void read_outputs(uv_work_t *work)
{
    struct reading *reading = CONTAINER_OF(work, struct reading, work);
    if (reading->read(reading))
        reading->error.text[0] = '\0';
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct reading *reading = CONTAINER_OF(work, struct reading, work);
    reading->done(reading);
}

static void on_output(void *context, const struct process_result *result)
{
    const struct reader *reader = context;
    struct reading *reading = reader->reading;
    if (result->truncated)
        error_set(&reading->error, "its output is over %d MB", COMMAND_OUTPUT_MAX >> 20);
    else if (reading->has_answered ? !reading->has_answered(result) : !result->succeeded)
        error_set(&reading->error, "%s", result->summary);
    else
        reading->outputs[reader->index] = arena_strdup(reading->arena, result->output);
    if (result->errors[0] && !reading->complaint)
        reading->complaint = arena_strdup(reading->arena, result->summary);
    if (--reading->pending)
        return;
    if (reading->error.text[0])
        reading->done(reading);
    else
        uv_queue_work(reading->work.loop, &reading->work, read_outputs, on_read);
}

void commands_read(struct commands *commands, struct runner *runner, struct reading *reading)
{
    struct reader *readers = ARENA_ARRAY(reading->arena, struct reader, reading->count);
    reading->outputs = ARENA_ARRAY(reading->arena, char *, reading->count);
    reading->pending = reading->count;
    reading->complaint = NULL;
    reading->work.loop = commands->loop;
    for (size_t i = 0; i < reading->count; i++) {
        readers[i] = (struct reader){reading, i};
        runner_run(runner, &reading->commands[i], on_output, &readers[i]);
    }
}
