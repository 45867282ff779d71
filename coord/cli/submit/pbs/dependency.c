/* qsub's -W depend: finding the server of each job that it names. */
#include <unistd.h>

#include "cli/submit/job_place.h"
#include "cli/submit/pbs/pbs_job.h"
#include "process/accounts.h"

static bool is_pbs(const struct target *target)
{
    return batch_of(target->report) == &BATCH_PBS;
}

/* An id may go on with the name of its server, or the first part of that. */
static enum likelihood likelihood_at(struct cli *cli, struct routes routes,
                                     const struct target *place, const char *id)
{
    struct pbs_row row;
    const char *why = pbs_ask_about_job(cli, place, id, false, &row);
    if (why && strstr(why, "has finished"))
        why = pbs_ask_about_job(cli, place, id, true, &row);
    if (why)
        cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                 "no job was submitted, since one that it waits for may be on %s: %s. Say where it "
                 "is, with ID@PARTITION or --partitions",
                 place->shard->partition, why);
    size_t length = strcspn(id, "@");
    if (!row.name || strncmp(row.name, id, length) != 0 || !strchr(".", row.name[length]))
        return NOT_MEANT;
    if (text_starts(pbs_row_value(&row, "Job_Owner"),
                    arena_printf(cli->arena, "%s@", accounts_user_name(cli->arena, getuid()))))
        return OWN;
    for (size_t i = 0; i < routes.count; i++)
        if (routes.targets[i].shard == place->shard &&
            text_equal(routes.targets[i].native, pbs_row_value(&row, "queue")))
            return INSIDE;
    return NOT_MEANT;
}

static const char *locate(struct cli *cli, struct routes routes, struct routes places,
                          const char *id)
{
    enum likelihood *likelihoods = ARENA_ARRAY(cli->arena, enum likelihood, places.count);
    for (size_t i = 0; i < places.count; i++)
        likelihoods[i] =
            places.count == 1 ? OWN : likelihood_at(cli, routes, &places.targets[i], id);
    return job_place_choose(cli, places, likelihoods, id);
}

static bool has_shard_on(const Slot *slot, const char *partition)
{
    PB_EACH (Shard, shard, slot, shards)
        if (text_equal(shard->partition, partition))
            return true;
    return false;
}

/* TYPE:ID[:ID...][,TYPE:...]. Returns it without the @PARTITIONs, which PBS would take for servers.
 */
static char *follow_list(struct cli *cli, struct routes routes, struct routes places,
                         const char *list, struct words *found)
{
    struct text plain = {.arena = cli->arena};
    for (bool is_count = false; *list;) {
        char *item = arena_strndup(cli->arena, list, strcspn(list, ":,")), *at = strrchr(item, '@');
        list += strlen(item);
        if (at && has_shard_on(routes.slot, at + 1)) {
            words_add(cli->arena, found, at + 1);
            *at = '\0';
        } else if (text_is_digit(item[0]) && !is_count) {
            words_add(cli->arena, found, locate(cli, routes, places, item));
        }
        is_count = text_equal(item, "on");
        text_add(&plain, item);
        if (*list)
            text_append(&plain, list++, 1);
    }
    words_sort(found);
    return text_string(&plain);
}

char *pbs_follow_dependency(struct cli *cli, const struct job_request *common,
                            struct routes *routes)
{
    struct routes places = {routes->record, routes->slot, NULL, 0}, kept = places;
    const char *list = ((const struct qsub_request *)common)->dependency;
    for (const struct target *target = routes->targets; target < routes->targets + routes->count;
         target++)
        if (is_pbs(target) && (target == routes->targets || target[-1].shard != target->shard))
            ARENA_PUSH(cli->arena, places.targets, places.count, *target);
    if (!list || !places.count)
        return NULL;
    struct words found = {0};
    char *plain = follow_list(cli, *routes, places, list, &found);
    if (!found.count)
        return NULL;
    for (size_t i = 0; found.count == 1 && i < routes->count; i++)
        if (is_pbs(&routes->targets[i]) &&
            text_equal(routes->targets[i].shard->partition, found.items[0]))
            ARENA_PUSH(cli->arena, kept.targets, kept.count, routes->targets[i]);
    if (!kept.count || (cli_has(cli, FLAG_EACH) && kept.count < routes->count))
        cli_fail(cli, EXIT_REFUSED, "no_shard_fits",
                 "a job can only wait for jobs of its own server, and this one waits for jobs on "
                 "%s; keep jobs that belong together in one shard, with --partitions",
                 text_join(cli->arena, found.items, found.count, " and "));
    *routes = kept;
    return text_equal(plain, list) ? NULL : plain;
}
