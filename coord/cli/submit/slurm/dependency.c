/* sbatch's --dependency: finding the cluster of each job that it names. */
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/submit/job_place.h"
#include "cli/submit/slurm/slurm_job.h"

#define DIGITS "0123456789"

struct search {
    struct cli *cli;
    struct routes places; /* one target for each Slurm that a job may be in */
    struct words found;   /* the partitions of the jobs that it waits for */
};

static bool is_slurm(const struct target *target)
{
    return batch_of(target->report) == &BATCH_SLURM;
}

static const struct target *place_of(struct routes places, const char *partition)
{
    for (size_t i = 0; i < places.count; i++)
        if (text_equal(places.targets[i].shard->partition, partition))
            return &places.targets[i];
    return NULL;
}

/* A plain sbatch on this host goes to its own cluster, also if that has no shard. */
static struct routes find_places(struct cli *cli, struct routes routes)
{
    const struct config *config = cli_config(cli);
    struct routes places = {routes.record, routes.slot, NULL, 0};
    for (size_t i = 0; i < routes.count; i++)
        if (!routes.targets[i].report || is_slurm(&routes.targets[i]))
            ARENA_PUSH(cli->arena, places.targets, places.count, routes.targets[i]);
    if (!places.count || scheduler_of_type(config->scheduler.type) != &SCHEDULER_SLURM ||
        cli_has(cli, FLAG_PARTITIONS) || place_of(places, config->core.partition))
        return places;
    JobReport *report = PB_NEW(cli->arena, job_report);
    Shard *shard = PB_NEW(cli->arena, shard);
    report->partition = shard->partition = pb_text(config->core.partition);
    report->gateway = scheduler_gateway(cli->arena, &config->scheduler);
    struct target own = {.shard = shard, .report = report, .native = ""};
    ARENA_PUSH(cli->arena, places.targets, places.count, own);
    return places;
}

static _Noreturn void fail_to_ask(struct cli *cli, const struct target *place, const char *why)
{
    cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
             "no job was submitted, since one that it waits for may be on %s: %s. Say where it is, "
             "with ID@PARTITION or --partitions",
             place->shard->partition, why);
}

static char *list_jobs(struct cli *cli, const struct target *place, const char *line,
                       const char *last)
{
    if (!place->report || place->report->error[0])
        fail_to_ask(cli, place, place->report ? place->report->error : "it does not answer");
    struct process_result result = slurm_ask(cli, place->report, line, last);
    if (!result.succeeded && !strstr(result.errors, "Invalid job id"))
        fail_to_ask(cli, place, result.summary);
    return result.output;
}

/* Slurm's controller forgets a job some minutes after its end. Its accounting, if any, does not. */
static enum likelihood likelihood_at(const struct search *search, const struct target *place,
                                     const char *id)
{
    struct cli *cli = search->cli;
    const Record *record = search->places.record;
    char *text = list_jobs(cli, place, "squeue --local -h -a -t all -o %U|%e|%T|%v -j", id);
    if (!strchr(text, '|'))
        text =
            slurm_ask(cli, place->report, "sacct --local -nPX -o uid,end,state,reservation -j", id)
                .output;
    struct words rows = text_split(cli->arena, text, "\n");
    enum likelihood best = NOT_MEANT;
    for (size_t i = 0; i < rows.count; i++) {
        char *reservation = rows.items[i];
        const char *user = strsep(&reservation, "|"), *end = strsep(&reservation, "|"),
                   *state = strsep(&reservation, "|");
        /* In a federation, a job leaves that state behind where it was submitted. */
        if (!reservation || text_equal(state, "REVOKED"))
            continue;
        bool is_old = text_is_digit(end[0]) && record->n_history &&
                      strtoll(end, NULL, 10) < record->history[0]->at;
        bool is_inside = !is_old && reservation[0] && text_equal(reservation, place->native);
        enum likelihood likelihood = strtoul(user, NULL, 10) == getuid() ? (is_old ? OWN_OLD : OWN)
                                     : is_inside                         ? INSIDE
                                                                         : NOT_MEANT;
        best = likelihood > best ? likelihood : best;
    }
    return best;
}

static void locate(struct search *search, const char *id)
{
    struct cli *cli = search->cli;
    struct routes places = search->places;
    enum likelihood *likelihoods = ARENA_ARRAY(cli->arena, enum likelihood, places.count);
    /* With one place, that is what the user has named or what sbatch would take. */
    for (size_t i = 0; i < places.count; i++)
        likelihoods[i] = places.count == 1 ? OWN : likelihood_at(search, &places.targets[i], id);
    words_add(cli->arena, &search->found, job_place_choose(cli, places, likelihoods, id));
}

static void locate_by_name(struct search *search, const char *name)
{
    struct cli *cli = search->cli;
    for (size_t i = 0; search->places.count > 1 && i < search->places.count; i++) {
        const struct target *place = &search->places.targets[i];
        struct words names = text_split(
            cli->arena, list_jobs(cli, place, "squeue --local -h -a --me -o", "%j"), "\n");
        if (words_have(names.items, names.count, name))
            words_add(cli->arena, &search->found, place->shard->partition);
    }
}

/* After an @ comes a partition, and after the ; of sbatch --parsable a cluster. */
static void note_named(struct search *search, const char *name)
{
    for (size_t i = 0; !place_of(search->places, name) && i < search->places.count; i++) {
        const struct target *place = &search->places.targets[i];
        if (place->report && text_equal(place->report->gateway->cluster, name))
            name = place->shard->partition;
    }
    words_add(search->cli->arena, &search->found, name);
}

/* ID[_TASK][+MINUTES], with @PARTITION or ;CLUSTER after any of these. Returns it without that. */
static char *follow_job(struct search *search, const char *item)
{
    struct arena *arena = search->cli->arena;
    const char *mark = strpbrk(item, "@;");
    if (!mark) {
        locate(search, arena_strndup(arena, item, strspn(item, DIGITS)));
        return arena_strdup(arena, item);
    }
    char *name = arena_strndup(arena, mark + 1, strcspn(mark + 1, "+")), *task = strrchr(name, '_');
    if (task && !place_of(search->places, name) && !task[1 + strspn(task + 1, DIGITS "*")])
        *task = '\0';
    if (!name[0])
        cli_bad_input(search->cli, "bad dependency '%.80s': write ID or ID@PARTITION", item);
    note_named(search, name);
    return arena_printf(arena, "%.*s%s", (int)(mark - item), item, mark + 1 + strlen(name));
}

static char *follow_list(struct search *search, const char *list, const char *name)
{
    struct text plain = {.arena = search->cli->arena};
    while (*list) {
        char *item = arena_strndup(plain.arena, list, strcspn(list, ":,?"));
        list += strlen(item);
        /* With --each, singleton is about each shard's own jobs. */
        if (strcasecmp(item, "singleton") == 0 && !cli_has(search->cli, FLAG_EACH))
            locate_by_name(search, name);
        text_add(&plain,
                 text_is_digit(item[0]) && item[0] != '0' ? follow_job(search, item) : item);
        if (*list)
            text_append(&plain, list++, 1);
    }
    return text_string(&plain);
}

/* In a federation, ids are unique and a job can wait for one in another cluster. */
static bool can_wait_at(const struct search *search, const struct target *target)
{
    if (!is_slurm(target))
        return false;
    struct words federation = slurm_job_federation(search->cli, target->report);
    for (size_t i = 0; i < search->found.count; i++) {
        const char *name = search->found.items[i];
        const struct target *place = place_of(search->places, name);
        const char *cluster = place && place->report ? place->report->gateway->cluster : name;
        if (!words_have(federation.items, federation.count, cluster[0] ? cluster : name))
            return false;
    }
    return true;
}

static struct routes narrow(const struct search *search, struct routes routes)
{
    struct cli *cli = search->cli;
    struct routes kept = {routes.record, routes.slot, NULL, 0};
    bool each = cli_has(cli, FLAG_EACH);
    const struct target *same =
        search->found.count == 1 ? place_of(routes, search->found.items[0]) : NULL;
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++)
        if ((same && target->shard == same->shard) ||
            ((each || !same) && can_wait_at(search, target)))
            ARENA_PUSH(cli->arena, kept.targets, kept.count, *target);
    if (!kept.count || (each && kept.count < routes.count))
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "a job can only wait for jobs of its own cluster, and this one waits for jobs on "
                 "%s; %s",
                 text_join(cli->arena, search->found.items, search->found.count, " and "),
                 each ? "submit to each shard with --partitions"
                 : search->found.count > 1
                     ? "keep jobs that belong together in one, with --partitions"
                     : "the reservation has no shard there that it may go to");
    return kept;
}

char *slurm_follow_dependency(struct cli *cli, const struct job_request *common,
                              struct routes *routes)
{
    const struct sbatch_request *request = (const struct sbatch_request *)common;
    char *list = sbatch_value(request->all, "dependency");
    if (!list)
        return NULL;
    struct search search = {cli, find_places(cli, *routes), {0}};
    if (!search.places.count)
        return NULL;
    char *plain = follow_list(&search, list, request->name);
    /* Each component of a heterogeneous job may have its own. */
    for (size_t i = 0; request->all.component_count > 1 && i < request->all.count; i++)
        if (text_equal(request->all.items[i].name, "dependency") &&
            request->all.items[i].value != list)
            follow_list(&search, request->all.items[i].value, request->name);
    words_sort(&search.found);
    if (search.found.count)
        *routes = narrow(&search, *routes);
    return text_equal(plain, list) ? NULL : plain;
}
