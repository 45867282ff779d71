/* cli-filter: what packaging/slurm/resv_filter.lua asks for each job that names a reservation.
 *
 * The job goes as it was typed unless resv claims it, by printing the reservation's id. Only after
 * that is a failure a refusal of the job. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "cli/submit/slurm/choice.h"
#include "cli/verbs/routing.h"
#include "plan/record.h"
#include "process/accounts.h"
#include "sched/slurm/slurm.h"
#include "sched/slurm/text.h"

/* How long resv may take to say that a name is its own, if the job may well be none of its
 * business. */
#define FOREIGN_ANSWER_MS 500
/* Enough to pass over a silent peer, and for the daemon's own wait for another. */
#define ANSWER_MS 10000
#define SCONTROL_MS 2000
#define SCONTROL_OUTPUT_MAX (16 << 20)

struct filter {
    struct cli *cli;
    const struct sbatch_request *request;
    const char *name;      /* of the reservation, as the job has it */
    struct words clusters; /* that the job names; "" is the one where it is submitted */
    const char *own;       /* that cluster's name; "" if it is not known */
    json_object *json;     /* the answer, with --json */
};

static void answer(const struct filter *filter, const char *key, const char *value)
{
    if (value && filter->json)
        json_put_text(filter->json, key, value);
    else if (value)
        cli_print(filter->cli, "%s=%s\n", key, value);
    fflush(stdout);
}

static void give_up(int signal)
{
    (void)signal;
    _exit(EXIT_UNKNOWN);
}

static void give_up_quietly(int signal)
{
    (void)signal;
    _exit(EXIT_DONE);
}

/* One timer bounds every way to hang, from looking up a host's name to waiting for munged. */
static void set_deadline(long ms, void (*on_deadline)(int))
{
    signal(SIGALRM, on_deadline);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {ms / 1000, ms % 1000 * 1000}}, NULL);
}

/* Runs scontrol as the job's own command would reach that cluster. */
static struct process_result show(const struct filter *filter, const char *cluster,
                                  const char *what, const char *name)
{
    struct arena *arena = filter->cli->arena;
    struct command command = {.timeout_ms = SCONTROL_MS, .output_limit = SCONTROL_OUTPUT_MAX};
    command.settings = text_split(
        arena, "SCONTROL_ SLURM_CLUSTERS SLURM_TIME_FORMAT=%s " REAL_COMMAND_VARIABLE "=1", " ");
    const struct scheduler_config *scheduler = &cli_config(filter->cli)->scheduler;
    words_add(arena, &command.argv,
              scheduler_of_type(scheduler->type) == &SCHEDULER_SLURM
                  ? scheduler_program(arena, scheduler, "scontrol")
                  : "scontrol");
    if (cluster[0])
        words_add(arena, &command.argv, arena_printf(arena, "--clusters=%s", cluster));
    words_add_copies(arena, &command.argv,
                     text_split(arena, arena_printf(arena, "-o -- show %s", what), " "));
    if (name)
        words_add(arena, &command.argv, name);
    return process_run(arena, &command);
}

/* Slurm lets root in anywhere. Groups, accounts and lists of exceptions are left for it to judge.
 */
static bool may_admit(struct arena *arena, const Native *native)
{
    struct words users = PB_WORDS(native->access, users);
    return !getuid() || !users.count || strchr("@-", users.items[0][0]) ||
           words_have(users.items, users.count, accounts_user_name(arena, getuid()));
}

/* The reservations that the job could enter as it was typed. NULL if Slurm does not say. */
static const Inventory *find_as_typed(const struct filter *filter)
{
    struct arena *arena = filter->cli->arena;
    Inventory *seen = PB_NEW(arena, inventory), *found = PB_NEW(arena, inventory);
    for (size_t i = 0; i < filter->clusters.count; i++) {
        struct process_result shown =
            show(filter, filter->clusters.items[i], "reservation", filter->name);
        if (shown.succeeded)
            slurm_read_reservations(arena, shown.output, seen, &(struct error){""});
        else if (!strstr(shown.output, "not found"))
            return NULL;
    }
    PB_EACH (Native, native, seen, natives)
        if (may_admit(arena, native))
            PB_ADD(arena, found, natives, native);
    return found;
}

/* Before 23.02 Slurm keeps no mark, so resv's natives look like anyone's. A job that cannot run in
 * the one that it names loses nothing by waiting. */
static bool is_likely_foreign(const struct filter *filter, const Native *native)
{
    struct arena *arena = filter->cli->arena;
    struct words nodes = hostlist_names(arena, native->nodes);
    bool reaches_beyond = !nodes.count || strstr(native->description, "FLEX") ||
                          strstr(native->description, "ANY_NODES");
    return !id_parse(native->name, NULL) && !text_starts(native->comment, SLURM_MARK) &&
           (reaches_beyond ||
            !needs_unmet(arena, filter->request->common.needs, nodes, NULL, NULL));
}

/* Names do not tell, since anyone may take one. Nodes and times do. */
static bool is_of_slot(struct arena *arena, const Native *native, const Slot *slot)
{
    struct words nodes = hostlist_names(arena, native->nodes);
    PB_EACH (Shard, shard, slot, shards)
        if (native->end == slot->end &&
            hostlist_subtract(arena, nodes, hostlist_names(arena, shard->nodes)).count <
                nodes.count)
            return true;
    return false;
}

/* NULL if the job is to go as it was typed. A reservation that works without the filter keeps its
 * jobs, whatever has the same name in resv. */
static const Record *find_reservation(const struct filter *filter)
{
    struct cli *cli = filter->cli;
    const Inventory *as_typed = find_as_typed(filter);
    if (!as_typed)
        return NULL;
    bool may_wait = true;
    PB_EACH (Native, native, as_typed, natives)
        may_wait &= !is_likely_foreign(filter, native);
    if (may_wait)
        set_deadline(ANSWER_MS, give_up);
    else
        set_deadline(FOREIGN_ANSWER_MS, give_up_quietly);
    Reply *reply = client_show(cli_client(cli), cli->arena, filter->name);
    if (may_wait && reply->failure->status == FAILURE__STATUS__UNKNOWN)
        cli_fail_as(cli, reply);
    if (!as_typed->n_natives && text_equal(reply->failure->code, "ambiguous_name")) {
        answer(filter, "id", filter->name);
        cli_fail_as(cli, reply);
    }
    const Record *record = client_record_in(cli->arena, reply);
    const Slot *slot = record ? record_current_slot(record, cli->now) : NULL;
    PB_EACH (Native, native, as_typed, natives)
        if (!slot || record->phase != PHASE__LIVE || !is_of_slot(cli->arena, native, slot))
            return NULL;
    return record;
}

/* For a partition that gave no answer, the client file may know. Most sites use one name for both.
 */
static const char *cluster_of(struct cli *cli, const struct target *target)
{
    const struct config *config = cli_config(cli);
    if (target->report && target->report->gateway->cluster[0])
        return target->report->gateway->cluster;
    for (size_t i = 0; i < config->cluster_name_count; i++)
        if (text_equal(config->cluster_names[i].partition, target->shard->partition))
            return config->cluster_names[i].cluster;
    return target->shard->partition;
}

/* Within a job, SLURM_CONF names the job's cluster. */
static const char *find_own_cluster(struct cli *cli)
{
    struct scheduler_config scheduler = cli_config(cli)->scheduler;
    if (getenv("SLURM_CONF"))
        scheduler = (struct scheduler_config){
            .type = SCHEDULER_SLURM.type, .conf = getenv("SLURM_CONF"), .cluster = "", .bin = ""};
    return scheduler_gateway(cli->arena, &scheduler)->cluster;
}

static bool is_at(const struct filter *filter, const struct target *target, const char *cluster)
{
    cluster = cluster[0] ? cluster : filter->own;
    return cluster[0]
               ? strcasecmp(cluster_of(filter->cli, target), cluster) == 0
               : text_equal(target->shard->partition, cli_config(filter->cli)->core.partition);
}

/* The job's own -M acts as --partitions does for submit. */
static struct routes keep_named(const struct filter *filter, struct routes routes)
{
    struct cli *cli = filter->cli;
    struct routes kept = {routes.record, routes.slot, NULL, 0};
    struct words others = {0};
    for (const struct target *target = routes.targets; target < routes.targets + routes.count;
         target++) {
        bool is_named = false;
        for (size_t i = 0; i < filter->clusters.count; i++)
            is_named |= is_at(filter, target, filter->clusters.items[i]);
        if (is_named)
            ARENA_PUSH(cli->arena, kept.targets, kept.count, *target);
        words_add(cli->arena, is_named ? &cli->flags[FLAG_PARTITIONS] : &others,
                  is_named ? target->shard->partition : cluster_of(cli, target));
    }
    words_sort(&others);
    if (!kept.count)
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "%s has no nodes on the cluster that the job is bound for; it has some on %s",
                 routes.record->id, text_join(cli->arena, others.items, others.count, ", "));
    return kept;
}

static void route(const struct filter *filter, const Reply *reply, const char *named)
{
    struct cli *cli = filter->cli;
    const struct job_request *job = &filter->request->common;
    struct routes routes = route_read(cli, reply);
    routes = named ? keep_named(filter, routes) : routes;
    struct choice choice = choice_make(cli, choice_keep_slurm(cli, routes, ""), filter->request);
    const char *cluster = cluster_of(cli, choice.target);
    /* -M changes what sbatch prints, and needs slurmdbd. But without it, a federation offers the
     * job to all its clusters. */
    bool needs_cluster = text_or_empty(named)[0] || !is_at(filter, choice.target, "") ||
                         strstr(show(filter, "", "federation", NULL).output, "Sibling:");
    answer(filter, "destination", cluster);
    answer(filter, "reservation", choice.target->native);
    answer(filter, "clusters", needs_cluster ? cluster : NULL);
    answer(filter, "partition", job->needs[job->component_count - 1].queues ? NULL : choice.queue);
    answer(filter, "dependency", choice.dependency);
}

void verb_cli_filter(struct cli *cli)
{
    const struct sbatch_options none = {0},
                                options = sbatch_parse_arguments(
                                    cli->arena, (struct words){cli->arguments.items + 1,
                                                               cli->arguments.count - 1});
    const char *named = sbatch_value(options, "clusters");
    char *here[] = {""};
    struct filter filter = {.cli = cli,
                            .request = sbatch_request_from(cli->arena, none, none, options),
                            .name = cli->arguments.items[0],
                            .clusters = text_split(cli->arena, text_or_empty(named), ","),
                            .own = find_own_cluster(cli)};
    if (!filter.name[0])
        cli_bad_input(cli, "give the name or id of the job's reservation");
    if (!filter.clusters.count)
        filter.clusters = (struct words){here, 1};
    filter.json = cli->json ? json_object_new_object() : NULL;
    /* Slurm chooses among several reservations, or among all its clusters, by itself. */
    bool is_slurms_choice =
        strchr(filter.name, ',') || strcasecmp(text_or_empty(named), "all") == 0;
    const Record *record = is_slurms_choice ? NULL : find_reservation(&filter);
    set_deadline(ANSWER_MS, give_up);
    if (record) {
        answer(&filter, "id", record->id);
        route(&filter, client_jobs(cli_client(cli), cli->arena, record->id), named);
    }
    if (filter.json)
        cli_print_json(cli, filter.json);
}
