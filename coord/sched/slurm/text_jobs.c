/* What squeue prints about jobs. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"

/* An id goes into a command's argument, with others. */
#define TASKS_LENGTH_MAX 2000

enum field {
    NUMBER,
    SHOWN_ID,
    USER,
    STATE,
    START,
    END,
    LIMIT,
    NODE_COUNT,
    NODES,
    TRES,
    LICENSES,
    ACCOUNT,
    REASON,
    RESERVATION,
    FIELDS
};

/* Cuts the next job's fields off the text. */
static bool cut_fields(char **text, char *fields[FIELDS])
{
    static const size_t widths[FIELDS] = {
        [ACCOUNT] = SLURM_ACCOUNT_WIDTH, [REASON] = SLURM_REASON_WIDTH};
    for (int i = 0; i < RESERVATION; i++) {
        const char *ends = i == LICENSES ? "\t\n" : "|\n";
        size_t length = widths[i] ? strnlen(*text, widths[i]) : strcspn(*text, ends);
        if ((*text)[length] != ends[0])
            return false;
        fields[i] = *text;
        *text += length + 1;
        while (length && fields[i][length - 1] == ' ')
            length--;
        fields[i][length] = '\0';
    }
    /* A line that does not begin as a job's does is the rest of a name with a line break. */
    char *end = strchrnul(*text, '\n');
    while (end[0] && end[1] && end[1 + strspn(end + 1, "0123456789")] != '|')
        end = strchrnul(end + 1, '\n');
    fields[RESERVATION] = *text;
    *text = end + (*end != '\0');
    *end = '\0';
    return true;
}

static char *value_of(struct arena *arena, const char *field)
{
    return text_equal(field, "(null)") ? "" : text_escape(arena, field, "");
}

/* squeue prints "1-9:2%4]", and no command takes a step or a limit. NULL if it was cut short. */
static char *expand_tasks(struct arena *arena, const char *tasks)
{
    size_t length = strspn(tasks, "0123456789,-:");
    if (length > TASKS_LENGTH_MAX || !strchr(tasks, ']') || !strchr("%]", tasks[length]))
        return NULL;
    const char *colon = strchr(tasks, ':'), *dash = strchr(tasks, '-');
    if (!colon || !dash)
        return arena_strndup(arena, tasks, length);
    struct text list = {.arena = arena};
    unsigned long last = strtoul(dash + 1, NULL, 10), op = strtoul(colon + 1, NULL, 10);
    for (unsigned long task = strtoul(tasks, NULL, 10); task <= last; task += op) {
        if (list.length > TASKS_LENGTH_MAX)
            return NULL;
        text_separate(&list, ",");
        text_addf(&list, "%lu", task);
    }
    return text_string(&list);
}

/* One task of an array, and the first part of a heterogeneous job, have the number of the whole. */
static void read_ids(struct arena *arena, char *const *fields, Job *job)
{
    char *number = value_of(arena, fields[NUMBER]), *shown = value_of(arena, fields[SHOWN_ID]);
    const char *rest = text_starts(shown, number) ? shown + strlen(number) : "";
    char *exact = rest[0] == '_' || rest[0] == '+' ? shown : NULL;
    if (text_starts(rest, "_[")) {
        const char *tasks = expand_tasks(arena, rest + 2);
        exact = tasks ? arena_printf(arena, "%s_[%s]", number, tasks) : NULL;
    }
    job->id = exact ? exact : number;
    job->alias = exact ? number : shown;
}

/* The deleted reservation because of which Slurm holds the job; "" if there is none. */
static char *lost_reservation(struct arena *arena, char *const *fields)
{
    static const char before[] = "Reservation ", *const endings[] = {" was deleted", " is invalid"};
    if (!text_equal(fields[STATE], "RESV_DEL_HOLD") || !text_starts(fields[REASON], before))
        return "";
    const char *name = fields[REASON] + strlen(before), *end = name + strlen(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strlen(name) > strlen(endings[i]) && text_equal(end - strlen(endings[i]), endings[i]))
            return value_of(arena, arena_strndup(arena, name, strlen(name) - strlen(endings[i])));
    return "";
}

int64_t slurm_length(struct arena *arena, const char *text)
{
    int64_t seconds;
    struct error none;
    text = strchr(text, ':') == strrchr(text, ':') ? arena_printf(arena, "0:%s", text) : text;
    return duration_parse(text, &seconds, &none) ? seconds : 0;
}

char *slurm_job_state(struct arena *arena, const char *text)
{
    char *state = arena_strndup(arena, text, strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"));
    for (char *at = state; *at; at++)
        *at = (char)(*at == '_' ? *at : *at | 0x20);
    return state;
}

static bool is_held_back(const char *reason)
{
    return text_starts(reason, "JobHeld") || text_starts(reason, "Dependency") ||
           text_starts(reason, "BeginTime");
}

static void read_resources(struct arena *arena, char *const *fields, Job *job)
{
    uint32_t nodes = MAX(job->node_count, 1);
    struct amount amount = slurm_read_tres(arena, fields[TRES], nodes);
    job->cpus = amount.cpus;
    amount.cpus = MIN(amount.cpus / nodes + (amount.cpus % nodes > 0), HOSTS_MAX);
    job->amount = amount.cpus ? amount_write(arena, &amount) : "";
    job->licenses = slurm_read_license_list(arena, fields[LICENSES]);
}

static Job *read_job(struct arena *arena, char *const *fields, bool is_running, char *native)
{
    Job *job = PB_NEW(arena, job);
    int64_t end = (int64_t)slurm_number(fields[END], TIME_MAX);
    read_ids(arena, fields, job);
    job->user = value_of(arena, fields[USER]);
    job->account = value_of(arena, fields[ACCOUNT]);
    job->number = value_of(arena, fields[NUMBER]);
    job->state = slurm_job_state(arena, fields[STATE]);
    job->start = is_running ? (int64_t)slurm_number(fields[START], TIME_MAX) : 0;
    job->is_paused =
        text_equal(fields[STATE], "SUSPENDED") || text_equal(fields[STATE], "CONFIGURING");
    job->running = is_running;
    job->nodes = is_running ? value_of(arena, fields[NODES]) : "";
    job->native = native;
    /* Slurm counts a job with no limit as lasting about a year. resv does not guess. */
    job->end = end ? end : TIME_MAX;
    job->node_count = (uint32_t)slurm_number(fields[NODE_COUNT], HOSTS_MAX);
    job->time_limit = is_running ? 0 : slurm_length(arena, fields[LIMIT]);
    job->needs_its_time = !is_running && !is_held_back(fields[REASON]);
    if (is_running)
        read_resources(arena, fields, job);
    return job;
}

/* Slurm does not say in which of its choices a job runs. It is the earliest that has its nodes. */
static char *reservation_under(const Inventory *inventory, const Job *job)
{
    struct arena *scratch = arena_create();
    struct words nodes = hostlist_names(scratch, job->nodes);
    const Native *found = NULL;
    PB_EACH (Native, native, inventory, natives)
        if (nodes.count && words_have(job->choices, job->n_choices, native->name) &&
            (!found || native->start < found->start)) {
            struct words reserved = hostlist_names(scratch, native->nodes);
            found = words_have(reserved.items, reserved.count, nodes.items[0]) ? native : found;
        }
    arena_destroy(scratch);
    return found ? found->name : job->choices[0];
}

static void add_job(struct arena *arena, Inventory *inventory, Job *job)
{
    struct words choices = {0};
    if (strchr(job->native, ','))
        choices = text_split(arena, job->native, ",");
    words_sort(&choices);
    if (choices.count > 1)
        PB_SET_WORDS(job, choices, choices);
    if (choices.count)
        job->native =
            job->running && job->n_choices ? reservation_under(inventory, job) : choices.items[0];
    PB_ADD(arena, inventory, jobs, job);
    for (size_t i = 1; !job->running && i < choices.count; i++) {
        Job *again = arena_memdup(arena, job, sizeof *job);
        again->native = choices.items[i];
        PB_ADD(arena, inventory, jobs, again);
    }
}

bool slurm_read_jobs(struct arena *arena, char *text, Inventory *inventory, struct error *error)
{
    static char *const running[] = {"RUNNING", "SUSPENDED", "CONFIGURING",
                                    "STOPPED", "SIGNALING", "RESIZING"};
    static char *const waiting[] = {"PENDING",     "REQUEUED",      "REQUEUE_HOLD",
                                    "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"};
    for (text += strspn(text, "\n"); text[0];) {
        char *fields[FIELDS], *line = text;
        if (!cut_fields(&text, fields))
            return error_set(error, "cannot read the line about job %.40s", line);
        bool is_running = words_have(running, COUNT_OF(running), fields[STATE]);
        /* A job that was given another reservation stays held until it is released. */
        char *lost = lost_reservation(arena, fields),
             *native = lost[0] ? lost : value_of(arena, fields[RESERVATION]);
        if (!is_running && !(native[0] && words_have(waiting, COUNT_OF(waiting), fields[STATE])))
            continue;
        Job *job = read_job(arena, fields, is_running, native);
        job->stranded = lost[0] != '\0';
        add_job(arena, inventory, job);
    }
    return true;
}
