#include "sched/slurm/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"

#define IDS_PER_COMMAND 500
#define RANGES_PER_ID 10

enum field {
    ID,
    USER,
    ACCOUNT,
    STATE,
    PRIORITY,
    NODES,
    QUEUES,
    RESERVATIONS,
    REASON,
    FIELDS
};

/* Without -r, squeue shows an array's waiting tasks as one, whatever their reservations and holds.
 */
char *slurm_jobs_query(struct arena *arena, const char *separator)
{
    struct text query = {.arena = arena};
    text_add(&query, "-h -a -r -o ");
    for (const char *letter = "iuaTQNPvr"; *letter; letter++)
        text_addf(&query, "%%%c%s", *letter, separator);
    return text_string(&query);
}

static bool cut_fields(char **text, const char *separator, char *fields[FIELDS])
{
    *text += strspn(*text, "\n");
    for (int i = 0; i < FIELDS; i++) {
        char *end = strstr(*text, separator);
        if (!end)
            return false;
        *end = '\0';
        fields[i] = text_equal(*text, "(null)") ? end : *text;
        *text = end + strlen(separator);
    }
    return true;
}

/* The state stays RESV_DEL_HOLD after a release, so the priority and the reason tell. */
static char *lost_reservation(char *const *fields)
{
    static const char before[] = "Reservation ", after[] = " was deleted";
    char *name = fields[REASON] + strspn(fields[REASON], "("), *end = strstr(name, after);
    if (!text_equal(fields[STATE], "RESV_DEL_HOLD") || !text_equal(fields[PRIORITY], "0") ||
        !text_starts(name, before) || !end || end < name + strlen(before))
        return "";
    *end = '\0';
    return name + strlen(before);
}

struct slurm_jobs slurm_jobs_read(struct arena *arena, char *text, const char *separator)
{
    struct slurm_jobs jobs = {0};
    for (char *fields[FIELDS]; cut_fields(&text, separator, fields);) {
        char *lost = lost_reservation(fields);
        if ((!fields[RESERVATIONS][0] && !lost[0]) || text_equal(fields[STATE], "COMPLETING") ||
            text_equal(fields[STATE], "STAGE_OUT") || text_equal(fields[STATE], "REVOKED"))
            continue;
        struct slurm_job job = {fields[ID],
                                fields[USER],
                                fields[ACCOUNT],
                                fields[NODES],
                                text_split(arena, fields[QUEUES], ","),
                                text_split(arena, fields[RESERVATIONS], ","),
                                lost};
        ARENA_PUSH(arena, jobs.items, jobs.count, job);
    }
    return jobs;
}

/* What to do with one job. */
struct order {
    const char *id;
    enum {
        LEAVE,
        CANCEL,
        RELEASE,
        UPDATE
    } verb;
    const char *reservations, *queues; /* arguments of an update; "" for no change */
};

struct sweeper {
    struct arena *arena;
    const struct slurm_sweep *sweep;
    const Native *have, *want;
    struct words reserved; /* the nodes of `have` */
};

static bool has(struct words words, const char *word)
{
    return words_have(words.items, words.count, word);
}

/* An argument with the list, where `new` replaces `old`, or `old` is dropped if `new` is "". `new`
 * comes first, since after an update old releases show only a job's first reservation. */
static char *replacing(struct arena *arena, const char *key, struct words list, const char *old,
                       const char *new)
{
    struct words result = text_split(arena, new, "");
    for (size_t i = 0; i < list.count; i++)
        if (!text_equal(list.items[i], old) && !has(result, list.items[i]))
            words_add(arena, &result, list.items[i]);
    return arena_printf(arena, "%s=%s", key, text_join(arena, result.items, result.count, ","));
}

static const char *new_queues(const struct sweeper *sweeper, const struct slurm_job *job)
{
    const char *old = sweeper->have->queue, *new = sweeper->want->queue;
    if (job->nodes[0] || sweeper->sweep->leaves_queues || !new[0] || !has(job->queues, old) ||
        has(job->queues, new))
        return "";
    /* Its other reservations may need the old one. */
    return replacing(sweeper->arena, "Partition", job->queues,
                     job->reservations.count > 1 ? "" : old, new);
}

/* A job that named several reservations still names them all, whichever it runs in. */
static bool depends_on_it(const struct sweeper *sweeper, const struct slurm_job *job)
{
    struct words nodes =
        hostlist_names(sweeper->arena, job->reservations.count > 1 ? job->nodes : "");
    return job->reservations.count == 1 || (nodes.count && has(sweeper->reserved, nodes.items[0]));
}

static bool is_admitted(const struct sweeper *sweeper, const struct slurm_job *job)
{
    const Admission *admitted = sweeper->sweep->admitted;
    return admitted &&
           (slurm_is_privileged(sweeper->sweep->facts, job->user) ||
            (!has(PB_WORDS(admitted, denied), job->user) &&
             (!admitted->n_users || has(PB_WORDS(admitted, users), job->user)) &&
             (!admitted->n_accounts || has(PB_WORDS(admitted, accounts), job->account))));
}

static struct order evict(const struct sweeper *sweeper, const struct slurm_job *job)
{
    const char *name = sweeper->have->name;
    if (!has(job->reservations, name) || is_admitted(sweeper, job))
        return (struct order){.verb = LEAVE};
    if (!depends_on_it(sweeper, job))
        return (struct order){
            job->id, UPDATE,
            replacing(sweeper->arena, "ReservationName", job->reservations, name, ""), ""};
    if (sweeper->sweep->op->job_policy == JOB_POLICY__CANCEL)
        return (struct order){job->id, CANCEL, "", ""};
    return (struct order){job->id, UPDATE, "ReservationName=", ""};
}

static struct order pass(const struct sweeper *sweeper, const struct slurm_job *job)
{
    const char *old = sweeper->have->name, *new = sweeper->want->name;
    bool is_stranded = text_equal(job->lost, old), runs = job->nodes[0];
    if (is_stranded && has(job->reservations, new))
        return (struct order){job->id, RELEASE, "", ""};
    if (!(is_stranded && !job->reservations.count) &&
        (!has(job->reservations, old) || (runs && !sweeper->sweep->op->with_running)))
        return (struct order){.verb = LEAVE};
    struct order order = {job->id, UPDATE, "", new_queues(sweeper, job)};
    /* Slurm ends a job with the first reservation in its list, so a running job is given only the
     * one that it runs in. */
    bool runs_here = runs && depends_on_it(sweeper, job);
    if (!job->reservations.count || !text_equal(old, new))
        order.reservations = replacing(sweeper->arena, "ReservationName",
                                       runs_here ? (struct words){0} : job->reservations, old,
                                       runs && !runs_here ? "" : new);
    return order;
}

static struct order order_for(const struct sweeper *sweeper, const struct slurm_job *job)
{
    struct order order = {job->id, UPDATE, "", ""};
    if (sweeper->sweep->purpose == SWEEP_EVICT)
        order = evict(sweeper, job);
    else if (sweeper->sweep->purpose == SWEEP_PASS)
        order = pass(sweeper, job);
    else if (has(job->reservations, sweeper->have->name))
        order.queues = new_queues(sweeper, job);
    if (order.verb == UPDATE && !order.reservations[0] && !order.queues[0])
        order.verb = LEAVE;
    return order;
}

static int compare_lines(const struct order *a, const struct order *b)
{
    int order =
        a->verb != b->verb ? (int)a->verb - (int)b->verb : strcmp(a->reservations, b->reservations);
    return order ? order : strcmp(a->queues, b->queues);
}

static int compare_orders(const void *left, const void *right)
{
    const struct order *a = left, *b = right;
    int order = compare_lines(a, b);
    return order ? order : strverscmp(a->id, b->id);
}

/* The number of a task of the array that `first` is in; -1 for any other job. */
static int64_t task_of(const char *id, const char *first)
{
    size_t length = strcspn(first, "_") + 1;
    uint64_t task;
    return first[length - 1] && strncmp(id, first, length) == 0 &&
                   text_to_number(id + length, UINT32_MAX, &task)
               ? (int64_t)task
               : -1;
}

/* Takes one job, or some tasks of one array, off the sorted orders. Slurm changes tasks that are
 * named together without making a record for each. */
static const char *take_id(struct arena *arena, const struct order **at, const struct order *end)
{
    const char *first = (*at)->id;
    struct text ranges = {.arena = arena};
    for (int i = 0; i < RANGES_PER_ID && *at < end && task_of((*at)->id, first) >= 0; i++) {
        int64_t low = task_of((*at)++->id, first), high = low;
        for (; *at < end && task_of((*at)->id, first) == high + 1; ++*at)
            high++;
        text_separate(&ranges, ",");
        text_addf(&ranges, high > low ? "%" PRId64 "-%" PRId64 : "%" PRId64, low, high);
    }
    if (!ranges.length)
        return (*at)++->id;
    return arena_printf(arena, "%.*s_[%s]", (int)strcspn(first, "_"), first, text_string(&ranges));
}

static struct words line_for(struct arena *arena, const struct order *order, struct words ids)
{
    char *list = text_join(arena, ids.items, ids.count, ",");
    struct words line =
        order->verb == CANCEL ? slurm_line(arena, "scancel", NULL)
        : order->verb == RELEASE
            ? slurm_line(arena, "scontrol", "release", list, NULL)
            : slurm_line(arena, "scontrol", "update", arena_printf(arena, "JobId=%s", list), NULL);
    if (order->verb == CANCEL)
        words_add_copies(arena, &line, ids);
    if (order->reservations[0])
        words_add(arena, &line, order->reservations);
    if (order->queues[0])
        words_add(arena, &line, order->queues);
    return line;
}

static struct slurm_script script_for(struct arena *arena, struct order *orders, size_t count)
{
    struct slurm_script script = {.goes_on = true};
    qsort(orders, count, sizeof *orders, compare_orders);
    for (const struct order *at = orders, *end = orders; at < orders + count;) {
        const struct order *first = at;
        struct words ids = {0};
        while (end < orders + count && compare_lines(first, end) == 0)
            end++;
        while (at < end && ids.count < IDS_PER_COMMAND)
            words_add(arena, &ids, take_id(arena, &at, end));
        ARENA_PUSH(arena, script.lines, script.count, line_for(arena, first, ids));
    }
    return script;
}

/* Without enforcement a job's account is any text. One that is no plain name counts as none. */
static const char *plain_account(const char *account)
{
    bool is_plain = account[0] != '-';
    for (const char *at = account; *at; at++)
        is_plain &= text_is_word_character(*at, "._-");
    return is_plain ? account : "";
}

struct slurm_sweeping slurm_jobs_sweep(struct arena *arena, const struct slurm_sweep *sweep,
                                       struct slurm_jobs jobs)
{
    const NativeOp *op = sweep->op;
    struct sweeper sweeper = {arena, sweep, op->have, op->want,
                              hostlist_names(arena, op->have->nodes)};
    struct slurm_sweeping result = {0};
    struct order *orders = ARENA_ARRAY(arena, struct order, jobs.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < jobs.count; i++) {
        const struct slurm_job *job = &jobs.items[i];
        orders[count] = order_for(&sweeper, job);
        if (orders[count].verb != LEAVE)
            count++;
        else if (has(job->reservations, op->have->name) &&
                 !slurm_is_privileged(sweep->facts, job->user))
            words_add(arena, &result.accounts, plain_account(job->account));
    }
    words_sort(&result.accounts);
    result.script = script_for(arena, orders, count);
    result.first_job = count ? orders[0].id : NULL;
    return result;
}
