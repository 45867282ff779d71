/* cloud and power. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "view/pools.h"

#define CHECK_SECONDS (5 * MINUTE)
#define CHECK_PAUSE_US 100000

static void print_pool(struct cli *cli, const PoolReport *pool)
{
    struct arena *arena = cli->arena;
    struct boot_times boots = pool_boot_times(arena, pool);
    struct words warnings = pool_warnings(arena, pool);
    struct table table = {.cli = cli};
    cli_print(cli, "%s, pool %s", pool->partition, pool->name);
    if (pool->nodes[0])
        cli_print(cli, ": %s, lead %s", pool->nodes, duration_format(arena, pool->lead));
    if (pool->full_lead > pool->lead)
        cli_print(cli, " (%s for all its nodes)", duration_format(arena, pool->full_lead));
    if (pool->price)
        cli_print(cli, ", %s an hour", money_format(arena, pool->price));
    if (pool->n_boot_ms)
        cli_print(cli, ", boots in %.1f s (at most %.1f s, of the last %zu)",
                  (double)boots.median_ms / 1000, (double)boots.longest_ms / 1000, pool->n_boot_ms);
    cli_print(cli, "%s\n", pool->observes ? "; only observed" : "");
    if (pool->capacity->id[0])
        cli_print(cli, "  The capacity reservation %s has room for %u%s.\n", pool->capacity->id,
                  pool->capacity->count, pool->capacity->is_active ? "" : ", but is not active");
    for (size_t i = 0; i < warnings.count; i++)
        cli_print(cli, "  Warning: %s\n", warnings.items[i]);
    table_row(&table, "NODE\tWANTED\tCLOUD\tSCHEDULER\tINSTANCE\tTYPE\tADDRESS\tNOTE");
    PB_EACH (CloudNodeReport, node, pool, busy)
        table_row(&table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", node->node,
                  node->wanted[0] ? node->wanted : "no", node->cloud, node->scheduler,
                  node->instance, node->instance[0] ? node->choice : "", node->address, node->note);
    if (pool->n_busy)
        table_print(&table, "  ", true);
    else
        cli_print(cli, "  No node is wanted, and none has an instance.\n");
}

/* A peer of an earlier release answers with no number. Another check may be running first. */
static bool is_checking(const Reply *reply, uint64_t number)
{
    PB_EACH (PoolReport, pool, reply, pools)
        if (pool->is_checking || (pool->check && pool->check != number))
            return true;
    return false;
}

/* Returns whether all is well. */
static bool print_findings(struct cli *cli, const PoolReport *pool)
{
    struct table table = {.cli = cli};
    bool is_good = true;
    PB_EACH (Finding, finding, pool, findings) {
        is_good &= !finding->problem[0];
        table_row(&table, "%s\t%s\t%s%s%s",
                  finding->problem[0]                       ? "FAILED"
                  : text_starts(finding->note, "not tried") ? "-"
                                                            : "ok",
                  finding->what, finding->problem,
                  finding->problem[0] && finding->note[0] ? "; " : "", finding->note);
    }
    if (cli->json)
        return is_good;
    cli_print(cli, "%s, pool %s:\n", pool->partition, pool->name);
    table_print(&table, "  ", false);
    return is_good;
}

static void check_pools(struct cli *cli, struct words only)
{
    CloudCheck *check = PB_NEW(cli->arena, cloud_check);
    check->number = (uint64_t)cli->now << 24 ^ (uint64_t)getpid();
    PB_SET_WORDS(check, partitions, only);
    Reply *reply;
    while (
        is_checking(reply = ask_check(cli, client_check_cloud(cli_client(cli), cli->arena, check)),
                    check->number) &&
        time(NULL) < cli->now + CHECK_SECONDS)
        usleep(CHECK_PAUSE_US);
    bool is_good = true;
    size_t shown = 0;
    for (size_t i = 0; i < reply->n_silent; i++)
        is_good &= !filter_allows(only, reply->silent[i]);
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    PB_EACH (PoolReport, pool, reply, pools) {
        if (!filter_allows(only, pool->partition))
            continue;
        if (!pool->n_findings) {
            PB_ADD(cli->arena, pool, findings, PB_NEW(cli->arena, finding));
            pool->findings[0]->what = "check";
            pool->findings[0]->problem = !pool->nodes[0] ? pool->error
                                         : pool->check
                                             ? "it has not finished; try again"
                                             : "its resvd is too old for --check; upgrade it";
        }
        if (shown++ && !cli->json)
            cli_print(cli, "\n");
        is_good &= print_findings(cli, pool);
    }
    if (cli->json)
        cli_print_json(cli, render_pools(cli->arena, reply, only));
    else if (!shown)
        cli_print(cli, "No pools.\n");
    if (!is_good)
        exit(EXIT_REFUSED);
}

void verb_cloud(struct cli *cli)
{
    struct words only = input_partitions(cli);
    if (cli_has(cli, FLAG_CHECK)) {
        check_pools(cli, only);
        return;
    }
    const Reply *reply = ask_check(cli, client_cloud(cli_client(cli), cli->arena));
    size_t shown = 0;
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    if (cli->json) {
        cli_print_json(cli, render_pools(cli->arena, reply, only));
        return;
    }
    PB_EACH (PoolReport, pool, reply, pools) {
        if (!filter_allows(only, pool->partition))
            continue;
        cli_print(cli, "%s", shown++ ? "\n" : "");
        print_pool(cli, pool);
    }
    if (!shown)
        cli_print(cli, "No pools.\n");
}

void verb_power(struct cli *cli)
{
    const char *way = cli->arguments.items[0];
    if (!text_equal(way, "up") && !text_equal(way, "down"))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv power %s", cli->verb->usage);
    if (!text_is_utf8(cli->arguments.items[1]))
        cli_bad_input(cli, "the host list is not UTF-8");
    ask_check(cli, client_power(cli_client(cli), cli->arena, cli->arguments.items[1],
                                text_equal(way, "up")));
    if (cli->json)
        cli_print(cli, "{}\n");
}
