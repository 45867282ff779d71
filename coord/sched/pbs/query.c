#include "sched/pbs/query.h"

#include "base/invariant.h"
#include "sched/pbs/rows.h"

/* Jobs in one qstat. It takes fewer if their details are too long. */
#define PAGE_MAX 4096
#define PAGE_SHRINK 8
#define COMMANDS_MAX 4

/* PBS's commands exit 0 after some failures, and 1 for a server with no nodes. */
static bool has_answered(const struct process_result *result)
{
    return result->succeeded ? !result->errors[0]
                             : strstr(result->errors, "has no node list") != NULL;
}

bool pbs_has_answered_on_jobs(const struct process_result *result)
{
    return has_answered(result) ||
           (result->exited && !strstr(result->errors, "connect") &&
            (strstr(result->errors, "Unknown Job Id") || strstr(result->errors, "has finished") ||
             strstr(result->errors, "illegally formed job")));
}

static void on_read(struct reading *reading)
{
    struct pbs_query *query = (struct pbs_query *)reading;
    arena_destroy(reading->arena);
    if (reading->error.text[0])
        query->error = reading->error;
    (query->error.text[0] || !query->next ? query->done : query->next)(query);
}

static void begin(struct pbs_query *query, bool (*read)(struct reading *reading))
{
    struct arena *arena = arena_create();
    query->next = NULL;
    query->reading = (struct reading){.arena = arena,
                                      .commands = ARENA_ARRAY(arena, struct command, COMMANDS_MAX),
                                      .has_answered = has_answered,
                                      .read = read,
                                      .done = on_read};
}

static struct command *add(struct pbs_query *query, const char *program, const char *arguments)
{
    struct command *command = &query->reading.commands[query->reading.count++];
    *command = pbs_command(query->reading.arena, query->pbs, program, arguments);
    return command;
}

static void run(struct pbs_query *query)
{
    struct commands *commands = &query->pbs->commands;
    bool is_poll = query->listing.depth == PBS_EVERYTHING;
    (is_poll ? pbs_ports_spend_on_poll : pbs_ports_spend_on_operation)(
        &query->pbs->ports, (int64_t)uv_now(commands->loop), (uint32_t)query->reading.count);
    commands_read(commands, is_poll ? commands->readers : commands->writers, &query->reading);
}

static void ask_for_jobs(struct pbs_query *query);

static bool go_on(struct pbs_query *query)
{
    if (query->ids_read == query->ids.count)
        return query->use(query);
    query->next = ask_for_jobs;
    return true;
}

static bool read_jobs(struct reading *reading)
{
    struct pbs_query *query = (struct pbs_query *)reading;
    query->ids_read += query->page;
    query->page = MIN(query->page * 2, PAGE_MAX);
    return pbs_read_jobs(query->arena, reading->arena, query->server, reading->outputs[0],
                         &query->listing, &query->error) &&
           go_on(query);
}

static void on_jobs(struct reading *reading)
{
    struct pbs_query *query = (struct pbs_query *)reading;
    if (!reading->outputs[0] && query->page > 1) {
        query->page = MAX(query->page / PAGE_SHRINK, 1);
        query->next = ask_for_jobs;
        reading->error.text[0] = '\0';
    }
    on_read(reading);
}

static void ask_for_jobs(struct pbs_query *query)
{
    begin(query, read_jobs);
    query->reading.has_answered = pbs_has_answered_on_jobs;
    query->reading.done = on_jobs;
    query->page = MIN(query->page, query->ids.count - query->ids_read);
    /* Without -E it would connect again for each. */
    words_add_copies(query->reading.arena, &add(query, "qstat", "-f -E " PBS_AS_ROWS)->argv,
                     (struct words){query->ids.items + query->ids_read, query->page});
    run(query);
}

static bool read_reservations(struct pbs_query *query, const char *shifted, const char *running)
{
    if (!pbs_read_reservations(query->arena, query->server, query->reservations, shifted,
                               &query->listing, &query->error))
        return false;
    if (query->listing.depth == PBS_JOB_STATES)
        pbs_count_jobs(query->arena, query->lines, &query->listing);
    else
        query->ids =
            pbs_jobs_of_interest(query->arena, query->server, query->lines, &query->listing,
                                 query->listing.depth == PBS_EVERYTHING ? running : NULL);
    return go_on(query);
}

static bool needs_elements(const struct pbs_query *query)
{
    return query->listing.depth == PBS_EVERYTHING && query->lines.arrays_may_run;
}

static bool read_more(struct reading *reading)
{
    struct pbs_query *query = (struct pbs_query *)reading;
    return read_reservations(query, query->doubts ? reading->outputs[0] : NULL,
                             needs_elements(query) ? reading->outputs[query->doubts] : "");
}

static void ask_for_more(struct pbs_query *query)
{
    begin(query, read_more);
    struct words *settings = query->doubts ? &add(query, "pbs_rstat", "-f")->settings : NULL;
    for (size_t i = 0; settings && i < settings->count; i++)
        settings->items[i] =
            text_starts(settings->items[i], "TZ=") ? "TZ=UTC-1" : settings->items[i];
    if (needs_elements(query))
        add(query, "qselect", "-T -s RESU");
    run(query);
}

static bool read_first(struct reading *reading)
{
    struct pbs_query *query = (struct pbs_query *)reading;
    struct arena *arena = query->arena;
    char **outputs = reading->outputs;
    if (query->new_server &&
        (!pbs_read_server(arena, query->new_server, outputs[2], &query->error) ||
         !pbs_read_nodes(arena, query->new_server, outputs[3], query->inventory, &query->error)))
        return false;
    if (reading->count > 1 &&
        !pbs_read_job_lines(arena, query->server, outputs[1], &query->lines, &query->error))
        return false;
    query->reservations = arena_strdup(arena, outputs[0]);
    query->doubts = pbs_may_hold_forgeries(reading->arena, query->server, outputs[0]);
    if (!query->doubts && !needs_elements(query))
        return read_reservations(query, NULL, "");
    query->next = ask_for_more;
    return true;
}

struct pbs_query *pbs_query_create(struct pbs *pbs, enum pbs_depth depth)
{
    struct arena *arena = arena_create();
    struct pbs_query *query = ARENA_NEW(arena, struct pbs_query);
    *query =
        (struct pbs_query){.arena = arena, .pbs = pbs, .listing.depth = depth, .page = PAGE_MAX};
    if (depth == PBS_EVERYTHING) {
        query->new_server = pbs_server_create(pbs->commands.user, pbs->commands.config->site);
        query->inventory = PB_NEW(arena, inventory);
    }
    query->server = query->new_server ? query->new_server : pbs_borrow_server(arena, pbs);
    return query;
}

void pbs_query_start(struct pbs_query *query)
{
    query->changes = query->pbs->changes;
    begin(query, read_first);
    add(query, "pbs_rstat", "-f");
    if (query->listing.depth != PBS_RESERVATIONS)
        add(query, "qstat", "-w");
    if (query->listing.depth == PBS_EVERYTHING) {
        add(query, "qstat", "-B -f " PBS_AS_ROWS);
        add(query, "pbsnodes", "-av " PBS_AS_ROWS);
    }
    run(query);
}
