/* PBS's jobs: a line on each, and then the details of those that matter. */
#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/counts.h"
#include "sched/pbs/rows.h"
#include "sched/pbs/text.h"

/* In qstat -w the job's name, which is the user's text, ends before this column. */
#define NAME_END_COLUMN 47

static bool is_among(char state, const char *states)
{
    return state && strchr(states, state);
}

static bool runs(char state)
{
    return is_among(state, "RESU");
}

static bool waits(char state)
{
    return is_among(state, "QHWT");
}

static bool is_array(const char *id)
{
    return strstr(id, "[]") != NULL;
}

static bool is_element(const char *id)
{
    return strchr(id, '[') && !is_array(id);
}

/* A table cuts the server's name short, at a dot or with a star. A job that came from another
 * server keeps that one's name, and the commands would ask there. */
static char *address_of(struct arena *arena, const struct pbs_server *server, const char *id)
{
    size_t length = strcspn(id, ".");
    const char *origin = id + length + (id[length] == '.');
    size_t shown = strcspn(origin, ".:*");
    bool is_local = strncasecmp(origin, server->name, shown) == 0 &&
                    (!shown || origin[shown] == '*' || shown == strcspn(server->name, ".:"));
    return is_local ? arena_strndup(arena, id, length)
                    : arena_printf(arena, "%s@%s", id, server->name);
}

bool pbs_read_job_lines(struct arena *arena, const struct pbs_server *server, const char *text,
                        struct pbs_job_lines *lines, struct error *error)
{
    const char *rule = strstr(text, "\n-----"), *next = rule ? strchr(rule + 1, '\n') : NULL;
    /* With no jobs there is no table. */
    if (!next && text[strspn(text, "\n")])
        return error_set(error, "cannot read what qstat says of the jobs: %s",
                         text_shorten(arena, text, 80));
    while (next && next[1]) {
        const char *start = next + 1;
        next = strchr(start + strnlen(start, NAME_END_COLUMN), '\n');
        char *line = arena_strndup(arena, start, next ? (size_t)(next - start) : strlen(start));
        struct words words = text_split(arena, line, " \n");
        if (words.count < 3 || !text_is_digit(line[0]) || words.items[words.count - 2][1])
            return error_set(error, "cannot read this line about a job: %s",
                             text_shorten(arena, line, 100));
        struct pbs_job_line job = {address_of(arena, server, words.items[0]),
                                   words.items[words.count - 1], words.items[words.count - 2][0]};
        lines->arrays_may_run |= is_array(job.id) && job.state != 'Q';
        ARENA_PUSH(arena, lines->items, lines->count, job);
    }
    return true;
}

/* An array that has begun cannot be moved, and its elements only move with it. */
static void count_job(struct arena *arena, struct pbs_reservation *reservation, char state,
                      struct pbs_queued job)
{
    if (runs(state) || state == 'B')
        reservation->running++;
    else if (waits(state) && !is_element(job.id))
        ARENA_PUSH(arena, reservation->queued, reservation->queued_count, job);
}

void pbs_count_jobs(struct arena *arena, struct pbs_job_lines lines, struct pbs_listing *listing)
{
    for (size_t i = 0; i < lines.count; i++) {
        struct pbs_reservation *reservation = pbs_find_queue(listing, lines.items[i].queue);
        if (reservation)
            count_job(arena, reservation, lines.items[i].state,
                      (struct pbs_queued){.id = lines.items[i].id});
    }
}

struct words pbs_jobs_of_interest(struct arena *arena, const struct pbs_server *server,
                                  struct pbs_job_lines lines, const struct pbs_listing *listing,
                                  const char *running)
{
    struct words ids = {0}, selected = text_split(arena, text_or_empty(running), "\n");
    for (size_t i = 0; i < lines.count; i++)
        if ((running && runs(lines.items[i].state)) ||
            pbs_find_queue(listing, lines.items[i].queue))
            words_add(arena, &ids, lines.items[i].id);
    for (size_t i = 0; i < selected.count; i++)
        if (text_is_digit(selected.items[i][0]) && is_element(selected.items[i]))
            words_add(arena, &ids, address_of(arena, server, selected.items[i]));
    return ids;
}

static int64_t end_of(struct arena *arena, const struct pbs_row *row)
{
    int64_t start = pbs_read_time(pbs_row_value(row, "stime")),
            length = pbs_read_duration(arena, pbs_row_value(row, "Resource_List.walltime"));
    return start && length ? MIN(start + length, TIME_MAX) : TIME_MAX;
}

/* Unless they are scattered, PBS may put several chunks on one host. */
static struct pbs_queued needs_of(struct arena *arena, const struct pbs_server *server,
                                  const struct pbs_row *row)
{
    struct pbs_queued job = {address_of(arena, server, row->name), 1,
                             pbs_named_hosts(arena, pbs_row_value(row, "Resource_List.select"))};
    struct words place = text_split(arena, pbs_row_value(row, "Resource_List.place"), ":");
    uint32_t cpus = pbs_read_count(pbs_row_value(row, "Resource_List.ncpus"));
    hostlist_sort(&job.hosts);
    if (cpus && server->most_cpus)
        job.node_count = (cpus - 1) / server->most_cpus + 1;
    if (words_have(place.items, place.count, "scatter"))
        job.node_count =
            MAX(job.node_count, pbs_read_count(pbs_row_value(row, "Resource_List.nodect")));
    job.node_count = MAX(job.node_count, (uint32_t)job.hosts.count);
    return job;
}

static Job *describe(struct arena *arena, const struct pbs_row *row, char state)
{
    const char *owner = pbs_row_value(row, "Job_Owner");
    Job *job = PB_NEW(arena, job);
    job->alias = text_escape(arena, row->name, "");
    job->id = arena_strndup(arena, job->alias, strcspn(job->alias, "."));
    job->user = text_escape(arena, arena_strndup(arena, owner, strcspn(owner, "@")), "");
    job->account = text_shorten(arena, pbs_row_value(row, "Account_Name"), NAME_LENGTH_MAX);
    job->state = state == 'R'   ? "running"
                 : state == 'E' ? "exiting"
                 : runs(state)  ? "suspended"
                 : state == 'H' ? "held"
                                : "pending";
    job->running = runs(state);
    job->number = job->id;
    job->cpus = pbs_read_count(pbs_row_value(row, "Resource_List.ncpus"));
    job->start = job->running ? pbs_read_time(pbs_row_value(row, "stime")) : 0;
    job->is_paused = is_among(state, "SU");
    job->stuck = job->running || state == 'B';
    job->end = end_of(arena, row);
    return job;
}

static char *licenses_of(struct arena *scratch, const struct pbs_server *server,
                         const struct pbs_row *row)
{
    struct counts counts = counts_read(scratch, server->licenses), held = {0};
    for (size_t i = 0; i < counts.count; i++) {
        const char *name = counts.items[i].name;
        counts_add(
            scratch, &held, name,
            pbs_read_count(pbs_row_value(row, arena_printf(scratch, "Resource_List.%s", name))));
    }
    return counts_write(scratch, held);
}

static void read_job(struct arena *arena, struct arena *scratch, const struct pbs_server *server,
                     const struct pbs_row *row, struct pbs_listing *listing)
{
    struct pbs_reservation *reservation = pbs_find_queue(listing, pbs_row_value(row, "queue"));
    struct pbs_queued needs = needs_of(arena, server, row);
    char state = pbs_row_value(row, "job_state")[0];
    if (reservation)
        count_job(arena, reservation, state, needs);
    if (reservation && (runs(state) || state == 'B') &&
        strstr(pbs_row_value(row, "Resource_List.place"), "excl"))
        reservation->exclusive_job = text_escape(arena, needs.id, "");
    bool is_pending = is_array(row->name)
                          ? (waits(state) || state == 'B') &&
                                !text_starts(pbs_row_value(row, "array_state_count"), "Queued:0 ")
                          : waits(state) && !is_element(row->name);
    if (is_pending ? !reservation : !runs(state) || is_array(row->name))
        return;
    Job *job = describe(arena, row, state);
    struct words hosts =
        pbs_hosts_of(scratch, server, job->running ? pbs_row_value(row, "exec_vnode") : "");
    job->nodes = arena_strdup(arena, hostlist_fold(scratch, hosts, HOSTLIST_SHORT));
    job->node_count = hosts.count ? (uint32_t)hosts.count : needs.node_count;
    if (job->running) {
        job->amount =
            arena_strdup(arena, pbs_amount_of(scratch, server, pbs_row_value(row, "exec_vnode"),
                                              pbs_row_value(row, "Resource_List.place"), NULL));
        job->licenses = arena_strdup(arena, licenses_of(scratch, server, row));
    }
    job->end = !reservation   ? job->end
               : job->running ? MIN(job->end, reservation->end)
                              : reservation->end;
    job->native = reservation ? reservation->queue : "";
    ARENA_PUSH(arena, listing->jobs, listing->job_count, job);
}

bool pbs_read_jobs(struct arena *arena, struct arena *scratch, const struct pbs_server *server,
                   const char *text, struct pbs_listing *listing, struct error *error)
{
    struct pbs_rows rows = {0};
    if (!pbs_rows_read(scratch, text, "Job Id: ", "Job_Name=", &rows))
        return error_set(error, "cannot read what qstat says of the jobs: %s",
                         text_shorten(scratch, text, 80));
    for (size_t i = 0; i < rows.count; i++)
        read_job(arena, scratch, server, &rows.items[i], listing);
    return true;
}

struct words pbs_selected_jobs(struct arena *arena, const struct pbs_server *server,
                               const char *text)
{
    struct words ids = {0}, lines = text_split(arena, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (text_is_digit(lines.items[i][0]) && !is_array(lines.items[i]))
            words_add(arena, &ids, address_of(arena, server, lines.items[i]));
    return ids;
}

/* The queue of an advance or standing reservation is R or S, and its number. */
static bool is_reservation(const char *queue)
{
    return is_among(queue[0], "RS") && queue[1] && !queue[1 + strspn(queue + 1, "0123456789")];
}

static Job *read_ended_job(struct arena *arena, struct arena *scratch,
                           const struct pbs_server *server, const struct pbs_row *row)
{
    Job *job = describe(arena, row, 'F');
    struct words hosts = pbs_hosts_of(scratch, server, pbs_row_value(row, "exec_vnode"));
    job->has_ended = true;
    job->state = text_equal(pbs_row_value(row, "Exit_status"), "0") ? "completed" : "failed";
    job->start = pbs_read_time(pbs_row_value(row, "stime"));
    job->elapsed =
        MIN(pbs_read_duration(scratch, pbs_row_value(row, "resources_used.walltime")), TIME_MAX);
    job->end = MAX(MIN(job->start + job->elapsed, TIME_MAX),
                   pbs_read_time(pbs_row_value(row, "obittime")));
    job->nodes = arena_strdup(arena, hostlist_fold(scratch, hosts, HOSTLIST_SHORT));
    job->node_count = (uint32_t)hosts.count;
    return job;
}

bool pbs_read_ended_jobs(struct arena *arena, struct arena *scratch,
                         const struct pbs_server *server, const char *text, JobHistory *history,
                         struct error *error)
{
    struct pbs_rows rows = {0};
    if (!pbs_rows_read(scratch, text, "Job Id: ", "Job_Name=", &rows))
        return error_set(error, "cannot read what qstat says of the jobs: %s",
                         text_shorten(scratch, text, 80));
    for (size_t i = 0; i < rows.count; i++) {
        const struct pbs_row *row = &rows.items[i];
        if (is_among(pbs_row_value(row, "job_state")[0], "FX") && !is_array(row->name) &&
            is_reservation(pbs_row_value(row, "queue")) && pbs_row_value(row, "stime")[0])
            PB_ADD(arena, history, jobs, read_ended_job(arena, scratch, server, row));
    }
    return true;
}
