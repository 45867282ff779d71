/* cloud and power. */
#include "view/pools.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"

static void print_pool(struct cli *cli, const PoolReport *pool)
{
    struct arena *arena = cli->arena;
    struct boot_times boots = pool_boot_times(arena, pool);
    struct words warnings = pool_warnings(arena, pool);
    struct table table = {.cli = cli};
    cli_print(cli, "%s, pool %s: %s, lead %s", pool->partition, pool->name, pool->nodes,
              duration_format(arena, pool->lead));
    if (pool->price)
        cli_print(cli, ", %s an hour", money_format(arena, pool->price));
    if (pool->n_boot_ms)
        cli_print(cli, ", boots in %.1f s (at most %.1f s, of the last %zu)",
                  (double)boots.median_ms / 1000, (double)boots.longest_ms / 1000, pool->n_boot_ms);
    cli_print(cli, "%s\n", pool->observes ? "; only observed" : "");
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

void verb_cloud(struct cli *cli)
{
    const Reply *reply = ask_check(cli, client_cloud(cli_client(cli), cli->arena));
    struct words only = input_partitions(cli);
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
