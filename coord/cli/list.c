/* list. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/record.h"
#include "plan/recurrence.h"

struct filter {
    struct words users, partitions;
    const char *state; /* NULL for any */
    int64_t start, end;
};

static struct filter read_filter(struct cli *cli)
{
    struct zone zone = input_zone(cli, NULL);
    struct filter filter = {input_names(cli, FLAG_USERS), input_partitions(cli), NULL, 0,
                            INT64_MAX};
    filter.state = input_state(cli, false);
    if (cli_has(cli, FLAG_START))
        filter.start = input_time(cli, FLAG_START, zone);
    if (cli_has(cli, FLAG_END))
        filter.end = input_time(cli, FLAG_END, zone);
    return filter;
}

static bool passes(const struct filter *filter, const Record *record, const char *state)
{
    bool is_theirs = input_allows(filter->users, record->creator),
         is_there = !filter->partitions.count && !filter->start && filter->end == INT64_MAX;
    PB_EACH (char, user, record->spec->access, users)
        is_theirs |= input_allows(filter->users, user);
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            is_there |= slot->end > filter->start && slot->start < filter->end &&
                        input_allows(filter->partitions, shard->partition);
    return is_theirs && is_there && (!filter->state || text_equal(state, filter->state));
}

struct listing {
    struct filter filter;
    struct table table;
    json_object *json; /* NULL unless it is asked for */
};

/* Returns its JSON; NULL if that is not asked for. */
static json_object *list_one(struct cli *cli, struct listing *listing, const Record *record,
                             const char *state)
{
    if (listing->json) {
        json_object *item = render_record(cli->arena, record, cli->now);
        json_object_array_add(listing->json, item);
        return item;
    }
    const Access *access = record->spec->access;
    const Slot *slot = record_current_slot(record, cli->now);
    slot = slot ? slot : PB_NEW(cli->arena, slot);
    table_row(
        &listing->table, "%s\t%s\t%s\t%s\t%s\t%u\t%s\t%s", record->id[0] ? record->id : "(foreign)",
        text_shorten(cli->arena, record->spec->name, 30), state,
        slot->start ? print_time(cli, slot->start) : "",
        duration_format(cli->arena, slot->end - slot->start), slot_node_count(slot),
        text_shorten(cli->arena, print_shares(cli, slot), 40),
        text_shorten(cli->arena, text_join(cli->arena, access->users, access->n_users, ","), 30));
    return NULL;
}

/* As a record with no id. Of a repeat it has the first occurrence that ends after `after`. */
static Record *record_of_native(struct cli *cli, const Native *native, char *partition,
                                int64_t after)
{
    Record *record = PB_NEW(cli->arena, record);
    Slot *slot = PB_NEW(cli->arena, slot);
    Shard *shard = PB_NEW(cli->arena, shard);
    struct recurrence *recurrence = recurrence_create(native, cli->now);
    struct occurrence window = {native->start, native->end};
    if (recurrence && native->recurrence != NATIVE__RECURRENCE__FLOATING)
        recurrence_find(recurrence, after, &window);
    free(recurrence);
    record->spec->name = shard->native = native->name;
    record->spec->reason = native->comment;
    record->spec->access = native->access;
    slot->start = window.start;
    slot->end = window.end;
    shard->partition = partition;
    shard->nodes = native->nodes;
    shard->node_count = (uint32_t)hostlist_names(cli->arena, native->nodes).count;
    shard->claim->version = 1; /* It is not absent. */
    if (native->queue[0])
        PB_ADD(cli->arena, shard, queues, native->queue);
    PB_ADD(cli->arena, slot, shards, shard);
    PB_ADD(cli->arena, record, slots, slot);
    return record;
}

static void list_natives(struct cli *cli, struct listing *listing, const JobReport *report)
{
    const char *listed = "";
    PB_EACH (Native, native, report, natives) {
        const Record *record =
            record_of_native(cli, native, report->partition, MAX(listing->filter.start, cli->now));
        const Slot *slot = record->slots[0];
        const char *state = slot->start <= cli->now ? "running" : "confirmed";
        /* The occurrences of a standing reservation of PBS come one after the other. */
        if (slot->end <= cli->now || text_equal(native->name, listed) ||
            !passes(&listing->filter, record, state))
            continue;
        listed = native->name;
        json_object *item = list_one(cli, listing, record, state);
        if (!item)
            continue;
        json_put_text(item, "kind", "foreign");
        json_put_text(item, "state", state);
        json_put_text(item, "creator", NULL);
        json_put_flag(item, "maintenance", native->maintenance);
        json_put_flag(item, "repeats", native->repeats);
    }
}

static void list_foreign(struct cli *cli, struct listing *listing)
{
    const Reply *reply = ask(cli, client_request(cli->arena, REQUEST__BODY_FOREIGN, ""));
    struct words silent = {0};
    words_add_copies(cli->arena, &silent, PB_WORDS(reply, silent));
    PB_EACH (JobReport, report, reply, job_reports) {
        if (report->error[0] && input_allows(listing->filter.partitions, report->partition))
            words_add(cli->arena, &silent,
                      arena_printf(cli->arena, "the scheduler of %s", report->partition));
        list_natives(cli, listing, report);
    }
    if (cli_has(cli, FLAG_COMPLETE))
        ask_require_all(cli, silent, "leave out --complete");
    /* The list of resv's own has warned of silent peers. */
    if (silent.count > reply->n_silent)
        ask_warn_of_silent(cli, silent.items + reply->n_silent, silent.count - reply->n_silent);
}

void verb_list(struct cli *cli)
{
    struct listing listing = {read_filter(cli), {.cli = cli}, NULL};
    const char *wanted = text_or_empty(listing.filter.state);
    bool with_past = cli_has(cli, FLAG_PAST) ||
                     (listing.filter.start && listing.filter.start < cli->now) ||
                     text_equal(wanted, "finished") || text_equal(wanted, "deleted");
    size_t count;
    Record **records = ask_list(cli, with_past, &count);
    listing.json = cli->json ? json_object_new_array() : NULL;
    table_row(&listing.table, "ID\tNAME\tSTATE\tSTART\tLENGTH\tNODES\tWHERE\tUSERS");
    for (size_t i = 0; i < count; i++) {
        const char *state = record_state(cli->arena, records[i], cli->now);
        if (passes(&listing.filter, records[i], state))
            list_one(cli, &listing, records[i], state);
    }
    if (cli_has(cli, FLAG_FOREIGN))
        list_foreign(cli, &listing);
    if (listing.json)
        cli_print_json(cli, listing.json);
    else if (listing.table.count > 1)
        table_print(&listing.table, "", true);
    else
        cli_print(cli, "No reservations.\n");
}
