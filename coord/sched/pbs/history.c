/* The jobs that have ended, from a server that keeps a history of them. */
#include <time.h>

#include "base/invariant.h"
#include "sched/pbs/query.h"
#include "sched/pbs/rows.h"

/* Jobs in one qstat. Each comes with its whole environment. */
#define PAGE 1000

struct history_call {
    struct reading reading; /* of the command that is running */
    struct command command;
    struct arena *arena;
    struct pbs *pbs;
    const struct pbs_server *server;
    struct words ids; /* that are yet to be read */
    JobHistory *history;
    driver_history_fn *done;
    void *context;
    uv_timer_t timer;
};

static void finish(struct history_call *call)
{
    const char *why = call->reading.error.text;
    call->done(call->context, why[0] ? NULL : call->history, why);
    arena_destroy(call->arena);
}

static void on_read(struct reading *reading);

static void begin(struct history_call *call, bool (*read)(struct reading *reading),
                  const char *program, const char *arguments)
{
    call->reading = (struct reading){arena_create(),           &call->command, 1,
                                     pbs_has_answered_on_jobs, read,           .done = on_read};
    call->command = pbs_command(call->reading.arena, call->pbs, program, arguments);
}

static void run(struct history_call *call)
{
    struct commands *commands = &call->pbs->commands;
    pbs_ports_spend_on_poll(&call->pbs->ports, (int64_t)uv_now(commands->loop), 1);
    commands_read(commands, commands->history, &call->reading);
}

static bool read_ids(struct reading *reading)
{
    struct history_call *call = (struct history_call *)reading;
    call->ids = pbs_selected_jobs(call->arena, call->server, reading->outputs[0]);
    return true;
}

static bool read_jobs(struct reading *reading)
{
    struct history_call *call = (struct history_call *)reading;
    return pbs_read_ended_jobs(call->arena, reading->arena, call->server, reading->outputs[0],
                               call->history, &reading->error);
}

static void on_read(struct reading *reading)
{
    struct history_call *call = (struct history_call *)reading;
    arena_destroy(reading->arena);
    if (reading->error.text[0] || !call->ids.count) {
        finish(call);
        return;
    }
    struct words page = {call->ids.items, MIN(call->ids.count, PAGE)};
    call->ids = (struct words){page.items + page.count, call->ids.count - page.count};
    begin(call, read_jobs, "qstat", "-x -f -E " PBS_AS_ROWS);
    words_add_copies(reading->arena, &call->command.argv, page);
    run(call);
}

/* A job is last modified when it ends. */
static void add_bound(struct history_call *call, const char *relation, int64_t moment)
{
    struct tm fields;
    char text[32];
    strftime(text, sizeof text, "%Y%m%d%H%M.%S", gmtime_r(&(time_t){moment}, &fields));
    words_add(call->reading.arena, &call->command.argv,
              arena_printf(call->reading.arena, "-tm.%s.%s", relation, text));
}

static void on_nothing_to_read(uv_handle_t *timer)
{
    finish(CONTAINER_OF(timer, struct history_call, timer));
}

void pbs_job_history(struct driver *driver, const JobHistory *question, driver_history_fn *done,
                     void *context)
{
    struct arena *arena = arena_create();
    struct history_call *call = ARENA_NEW(arena, struct history_call);
    *call = (struct history_call){
        .arena = arena, .pbs = (struct pbs *)driver, .done = done, .context = context};
    call->server = pbs_borrow_server(arena, call->pbs);
    call->history = pb_copy(arena, question);
    call->history->is_accounting = call->server->keeps_history;
    if (!call->history->is_accounting) {
        uv_timer_init(call->pbs->commands.loop, &call->timer);
        uv_close((uv_handle_t *)&call->timer, on_nothing_to_read);
        return;
    }
    begin(call, read_ids, "qselect", "-x -T");
    add_bound(call, "ge", question->start);
    add_bound(call, "le", question->end);
    run(call);
}
