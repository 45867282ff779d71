/* free: how many nodes can be had, and when. */
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "client/client.h"
#include "client/create.h"
#include "plan/record.h"
#include "view/availability.h"
#include "view/format.h"

/* A silent peer's nodes count as taken. */
static void warn_of_silent_peers(struct cli *cli)
{
    const Reply *status = client_status(cli_client(cli), cli->arena);
    struct words silent = {0};
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->up && !peer->retired)
            words_add(cli->arena, &silent, peer->name);
    ask_warn_of_silent(cli, silent.items, silent.count);
}

void verb_free(struct cli *cli)
{
    Patch *patch = input_patch(cli, input_zone(cli, NULL), true);
    patch->duration = patch->duration ? patch->duration : HOUR;
    struct availability_report report =
        client_availability(cli_client(cli), cli->arena, patch, cli->now);
    warn_of_silent_peers(cli);
    if (!report.count)
        cli_fail_as(cli, report.reply);
    if (cli->json) {
        cli_print_json(cli, render_availability(cli->arena, report.slots, report.count));
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table, "FROM\tFOR\tNODES\tWHERE\tWITH");
    for (size_t i = 0; i < report.count; i++)
        table_row(&table, "%s\t%s\t%u\t%s\t%s", print_time(cli, report.slots[i]->start),
                  duration_format(cli->arena, patch->duration), slot_node_count(report.slots[i]),
                  print_shares(cli, report.slots[i]),
                  format_slot_resources(cli->arena, report.slots[i]));
    table_print(&table, "", true);
}
