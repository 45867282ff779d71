/* adopt. */
#include "client/adopt.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"

static void add_candidate(struct cli *cli, json_object *item, const Native *native, const char *why)
{
    json_put_text(item, "native", native->name);
    json_put_time(cli->arena, item, "start", native->start);
    json_put_time(cli->arena, item, "end", native->end);
    json_put_text(item, "nodes", native->nodes);
    json_put(item, "users", render_texts(native->access->users, native->access->n_users));
    json_put_flag(item, "adoptable", !why);
    if (why)
        json_put_text(item, "why", why);
}

static void list_candidates(struct cli *cli, const Reply *reply)
{
    json_object *json = cli->json ? json_object_new_array() : NULL;
    struct table table = {.cli = cli};
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    table_row(&table, "RESERVATION\tSTART\tEND\tUSERS\tHOSTS\tCANNOT BE ADOPTED: IT");
    PB_EACH (JobReport, report, reply, job_reports) {
        const char *listed = "";
        PB_EACH (Native, native, report, natives) {
            if (text_equal(native->name, listed))
                continue;
            listed = native->name;
            const char *why = adopt_find_obstacle(cli->arena, native).why;
            table_row(&table, "%s@%s\t%s\t%s\t%s\t%s\t%s", native->name, report->partition,
                      print_time(cli, native->start), print_time(cli, native->end),
                      text_join(cli->arena, native->access->users, native->access->n_users, ","),
                      text_shorten(cli->arena, native->nodes, 60), text_or_empty(why));
            if (!json)
                continue;
            json_object *item = json_add_object(json);
            json_put_text(item, "partition", report->partition);
            add_candidate(cli, item, native, why);
        }
    }
    if (json)
        cli_print_json(cli, json);
    else if (table.count > 1)
        table_print(&table, "", true);
    else
        cli_print(cli, "The schedulers have no reservation that can be adopted.\n");
}

void verb_adopt(struct cli *cli)
{
    const Reply *foreign = ask_check(cli, client_foreign(cli_client(cli), cli->arena));
    if (!cli->arguments.count) {
        list_candidates(cli, foreign);
        return;
    }
    struct adopt_request request = {foreign, cli->arguments,
                                    input_patch(cli, input_zone(cli, NULL), false)};
    struct words warnings = {0};
    Failure failure = FAILURE__INIT;
    Create *create = adopt_make_create(cli->arena, request, cli->now, &warnings, &failure);
    if (!create)
        cli_fail_with(cli, &failure);
    for (size_t i = 0; i < warnings.count; i++)
        cli_warn(cli, "%s", warnings.items[i]);
    const Reply *reply =
        client_create(cli_client(cli), cli->arena, create, cli_has(cli, FLAG_DRY_RUN));
    print_outcome(cli, (struct request_outcome){OUTCOME_BOOKED, reply});
}
