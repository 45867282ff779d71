/* status and nodes. */
#include <inttypes.h>

#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/counts.h"
#include "view/site.h"

static char *describe_problems(struct cli *cli, const PeerStatus *peer)
{
    struct words notes = {0};
    if (!peer->up && peer->protocol &&
        (peer->protocol < PROTOCOL_VERSION_OLDEST || peer->protocol > PROTOCOL_VERSION))
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "speaks protocol %u", peer->protocol));
    if (peer->scheduler_error[0])
        words_add(cli->arena, &notes, peer->scheduler_error);
    if (peer->store_error[0])
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "cannot write its store: %s", peer->store_error));
    if (peer->clock_error[0])
        words_add(cli->arena, &notes, peer->clock_error);
    if (peer->observes)
        words_add(cli->arena, &notes, "only observes");
    if (peer->recovering)
        words_add(cli->arena, &notes, "recovering from a lost or restored disk");
    if (peer->undecided_claims)
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "%" PRIu64 " undecided claim%s", peer->undecided_claims,
                               text_plural(peer->undecided_claims)));
    return text_join(cli->arena, notes.items, notes.count, "; ");
}

void verb_status(struct cli *cli)
{
    const Reply *reply = ask_check(cli, client_status(cli_client(cli), cli->arena));
    if (cli->json) {
        cli_print_json(cli, render_status(reply, cli_config(cli)->core.partition));
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table, "PEER\tSTATE\tSCHEDULER\tNODES\tUSABLE\tSHARDS\tVERSION\tNOTE");
    PB_EACH (PeerStatus, peer, reply, peers) {
        bool is_witness = !peer->node_count && scheduler_is_calendar_only(peer->scheduler);
        if (peer->up)
            table_row(&table, "%s\tup\t%s\t%u\t%u\t%" PRIu64 "\t%s\t%s", peer->name,
                      is_witness ? "witness" : peer->scheduler, peer->node_count,
                      peer->usable_count, peer->claims, peer->version,
                      describe_problems(cli, peer));
        else
            table_row(&table, "%s\t%s\t\t\t\t\t\t%s", peer->name,
                      peer->retired ? "retired" : "down", describe_problems(cli, peer));
    }

    table_print(&table, "", true);
    PB_EACH (PeerStatus, peer, reply, peers) {
        if (peer->n_would)
            cli_print(cli, "\n%s would:\n  %s\n", peer->name,
                      text_join(cli->arena, peer->would, peer->n_would, "\n  "));
        if (peer->n_unhealthy)
            cli_print(cli, "\nFailing in %s:\n  %s\n", peer->name,
                      text_join(cli->arena, peer->unhealthy, peer->n_unhealthy, "\n  "));
    }
}

static void print_licenses(struct cli *cli, const Reply *reply, struct words only)
{
    struct table table = {.cli = cli};
    table_row(&table, "PARTITION\tLICENCE\tIN ALL\tFREE NOW");
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        struct counts all = counts_read(cli->arena, partition->licenses);
        for (size_t i = 0; i < all.count && filter_allows(only, partition->partition); i++)
            table_row(&table, "%s\t%s\t%u\t%u", partition->partition, all.items[i].name,
                      all.items[i].count, counts_of(partition->free_licenses, all.items[i].name));
    }
    if (table.count > 1) {
        cli_print(cli, "\n");
        table_print(&table, "", true);
    }
}

/* "4 (a100:4)", with the types as --share takes them. */
static char *describe_gpus(struct arena *arena, const NodeGroup *group)
{
    if (group->gpu_types[0])
        return arena_printf(arena, "%u (%s)", group->gpus, group->gpu_types);
    return group->gpus ? arena_printf(arena, "%u", group->gpus) : "";
}

void verb_nodes(struct cli *cli)
{
    struct arena *arena = cli->arena;
    const Reply *reply = ask_check(cli, client_nodes(cli_client(cli), arena));
    struct words only = input_partitions(cli);
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    if (cli->json) {
        cli_print_json(cli, render_nodes(reply, only));
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table,
              "PARTITION\tSTATE\tNODES\tCPUS\tMEMORY\tGPUS\tQUEUES\tLABELS\tTAINTS\tPOOL\tHOSTS");
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        if (!filter_allows(only, partition->partition))
            continue;
        PB_EACH (NodeUse, use, partition, uses) {
            const NodeGroup *group = use->group;

            table_row(
                &table, "%s\t%s\t%u\t%u\t%s\t%s\t%s\t%s\t%s\t%s\t%s", partition->partition,
                use->state, group->node_count, group->cpus,
                group->memory_mb ? memory_format(arena, group->memory_mb) : "",
                describe_gpus(arena, group), text_join(arena, group->queues, group->n_queues, ","),
                text_shorten(arena, text_join(arena, group->labels, group->n_labels, ","), 40),
                text_join(arena, group->taints, group->n_taints, ","), group->pool,
                text_shorten(arena, group->nodes, 120));
        }
    }
    if (table.count > 1)
        table_print(&table, "", true);
    else
        cli_print(cli, "No nodes.\n");
    print_licenses(cli, reply, only);
}
