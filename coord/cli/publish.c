/* banner, calendar and metrics: the site for other programs. */
#include "view/publish.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/verbs.h"

void verb_banner(struct cli *cli)
{
    struct words only = input_names(cli, FLAG_PARTITIONS);
    int64_t before = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, input_zone(cli, NULL))
                                            : cli->now + BANNER_AHEAD_DEFAULT;
    cli->is_quiet = true;
    const Record *next =
        banner_find(ask_records_during(cli, false, cli->now, before), only, cli->now, before);
    if (!cli->json)
        cli_print(cli, "%s", render_banner(cli->arena, next, only, cli->now));
    else if (next)
        cli_print_json(cli, render_record(cli->arena, next, cli->now));
    else
        cli_print(cli, "null\n");
}

/* A calendar program takes a missing event for a cancelled one. */
void verb_calendar(struct cli *cli)
{
    struct site_list list = client_list(cli_client(cli), cli->arena, true, cli->now);
    if (!cli_has(cli, FLAG_ALLOW_PARTIAL))
        ask_require_whole_list(cli, &list, "add --allow-partial");
    cli_print_document(cli, "calendar",
                       render_icalendar(cli->arena, ask_check_list(cli, list),
                                        ask_check(cli, client_status(cli_client(cli), cli->arena)),
                                        cli->now));
}

void verb_metrics(struct cli *cli)
{
    char *text;
    ask_check_list(cli, client_metrics(cli_client(cli), cli->arena, cli->now, &text));
    cli_print_document(cli, "metrics", text);
}
