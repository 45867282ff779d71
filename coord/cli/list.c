/* list. */
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/access.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "plan/update.h"
#include "view/format.h"

static struct record_filter read_filter(struct cli *cli)
{
    struct zone zone = input_zone(cli, NULL);
    struct record_filter filter = {input_names(cli, FLAG_USERS), input_partitions(cli)};
    filter.state = input_state(cli, false);
    filter.start = input_time(cli, FLAG_START, zone);
    filter.end = input_time(cli, FLAG_END, zone);
    return filter;
}

static struct foreign_reservation *read_foreign(struct cli *cli, const struct record_filter *filter,
                                                size_t *count)
{
    const Reply *reply = ask_check(cli, client_foreign(cli_client(cli), cli->arena));
    struct words silent = {0};
    words_add_copies(cli->arena, &silent, PB_WORDS(reply, silent));
    PB_EACH (JobReport, report, reply, job_reports)
        if (report->error[0] && filter_allows(filter->partitions, report->partition))
            words_add(cli->arena, &silent,
                      arena_printf(cli->arena, "the scheduler of %s", report->partition));
    if (cli_has(cli, FLAG_COMPLETE))
        ask_require_all(cli, silent, "leave out --complete");
    /* Silent peers were warned of with resv's own reservations, so only schedulers are left. */
    if (silent.count > reply->n_silent)
        ask_warn_of_silent(cli, silent.items + reply->n_silent, silent.count - reply->n_silent);
    return filter_foreign(cli->arena, filter, reply, cli->now, count);
}

static void add_row(struct table *table, const Record *record, const char *state)
{
    struct cli *cli = table->cli;
    const Access *access = record->spec->access;
    const Slot *slot = update_or_current_slot(cli->arena, record, cli->now);
    slot = slot ? slot : PB_NEW(cli->arena, slot);
    table_row(table, "%s\t%s\t%s\t%s\t%s\t%u\t%s\t%s\t%s", record->id[0] ? record->id : "(foreign)",
              text_shorten(cli->arena, record->spec->name, 30), state,
              slot->start ? print_time(cli, slot->start) : "",
              slot_is_open_ended(record, slot)
                  ? (record->spec->floats_ahead ? "floating" : "open")
                  : duration_format(cli->arena, slot->end - slot->start),
              record_is_unapproved(record) ? spec_most_nodes(cli->arena, record->spec->need)
                                           : slot_node_count(slot),
              text_shorten(cli->arena, print_shares(cli, slot), 40),
              text_shorten(cli->arena, access_describe_users(cli->arena, access, ","), 30),
              text_shorten(cli->arena,
                           record_is_unapproved(record)
                               ? format_resources(cli->arena, record->spec->need->filter->amount,
                                                  record->spec->need->licenses)
                               : format_slot_resources(cli->arena, slot),
                           40));
}

void verb_list(struct cli *cli)
{
    struct record_filter filter = read_filter(cli);
    bool with_past = cli_has(cli, FLAG_PAST) || filter_reaches_past(&filter, cli->now);
    struct records records =
        ask_filter(cli, &filter, ask_records_during(cli, with_past, filter.start, filter.end));
    size_t foreign_count = 0;
    const struct foreign_reservation *foreign =
        cli_has(cli, FLAG_FOREIGN) ? read_foreign(cli, &filter, &foreign_count) : NULL;
    if (cli->json) {
        json_object *json = render_records(cli->arena, records, cli->now);
        for (size_t i = 0; i < foreign_count; i++)
            json_object_array_add(json, render_foreign(cli->arena, foreign[i], cli->now));
        cli_print_json(cli, json);
        return;
    }
    struct table table = {.cli = cli};
    table_row(&table, "ID\tNAME\tSTATE\tSTART\tLENGTH\tNODES\tWHERE\tUSERS\tWITH");
    for (size_t i = 0; i < records.count; i++)
        add_row(&table, records.items[i], record_state(cli->arena, records.items[i], cli->now));
    for (size_t i = 0; i < foreign_count; i++)
        add_row(&table, foreign[i].record, foreign[i].state);
    if (table.count > 1)
        table_print(&table, "", true);
    else
        cli_print(cli, "No reservations.\n");
}
