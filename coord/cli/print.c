#include "cli/print.h"

#include <time.h>

#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/table.h"
#include "plan/record.h"

#define HOSTS_SHOWN_LENGTH 120
#define OCCURRENCES_SHOWN_MAX 12

static struct tm local_fields(int64_t moment)
{
    struct tm fields = {0};
    time_t seconds = moment;
    tzset();
    localtime_r(&seconds, &fields);
    return fields;
}

char *print_time(struct cli *cli, int64_t moment)
{
    struct tm fields = local_fields(moment);
    return arena_printf(cli->arena, "%s %s", moment_short(cli->arena, moment + fields.tm_gmtoff),
                        fields.tm_zone ? fields.tm_zone : "");
}

char *print_formatted(struct cli *cli, int64_t moment, const char *format)
{
    struct tm fields = local_fields(moment);
    char text[64] = "";
    strftime(text, sizeof text, format, &fields);
    return arena_strdup(cli->arena, text);
}

static char *print_window(struct cli *cli, int64_t start, int64_t end)
{
    struct tm first = local_fields(start), last = local_fields(end);
    char *from = print_time(cli, start), *to = print_time(cli, end);
    if (first.tm_gmtoff == last.tm_gmtoff)
        *strrchr(from, ' ') = '\0';
    bool same_day = first.tm_year == last.tm_year && first.tm_yday == last.tm_yday;
    return arena_printf(cli->arena, "%s to %s", from, same_day ? strchr(to, ' ') + 1 : to);
}

char *print_shares(struct cli *cli, const Slot *slot)
{
    struct text text = {.arena = cli->arena};
    PB_EACH (Shard, shard, slot, shards) {
        if (!shard->node_count && !shard_is_absent(shard))
            continue;
        text_separate(&text, ",");
        text_addf(&text, shard_is_absent(shard) ? "%s:absent" : "%s:%u", shard->partition,
                  shard->node_count);
    }
    return text_string(&text);
}

static void add_fact(struct table *table, const char *label, const char *value)
{
    if (value[0])
        table_row(table, "%s\t%s", label, value);
}

static void print_facts(struct cli *cli, const Record *record, const Slot *slot)
{
    struct arena *arena = cli->arena;
    const Spec *spec = record->spec;
    struct table table = {.cli = cli};
    struct words jury = record_jurors(arena, record);
    add_fact(&table, "kind", spec->kind == KIND__ADVANCE ? "" : kind_name(spec->kind));
    add_fact(&table, "state", record->id[0] ? record_state(arena, record, cli->now) : "");
    add_fact(&table, "why", record_trouble(arena, record));
    if (slot) {
        add_fact(&table, record->last_slot_number ? "next" : "when",
                 arena_printf(arena, "%s (%s)", print_window(cli, slot->start, slot->end),
                              duration_format(arena, slot->end - slot->start)));
        bool is_divided =
            slot_largest_job(slot) < slot_node_count(slot) && spec->kind != KIND__MAINTENANCE;
        add_fact(&table, "nodes",
                 arena_printf(arena, is_divided ? "%u; one job can have up to %u" : "%u",
                              slot_node_count(slot), slot_largest_job(slot)));
    }
    if (spec->series->rule[0])
        add_fact(&table, "repeats",
                 arena_printf(arena, "%s in %s", spec->series->rule, spec->series->zone));
    if (record_cost(record))
        add_fact(&table, "cost", money_format(arena, record_cost(record)));
    add_fact(&table, "requires", spec->need->filter->require);
    add_fact(&table, "reason", spec->reason);
    add_fact(&table, "users", text_join(arena, spec->access->users, spec->access->n_users, ", "));
    add_fact(&table, "accounts",
             text_join(arena, spec->access->accounts, spec->access->n_accounts, ", "));
    add_fact(&table, "mail", text_join(arena, spec->mail, spec->n_mail, ", "));
    if (spec->release_idle)
        add_fact(&table, "released",
                 arena_printf(arena, "after %s without a job",
                              duration_format(arena, spec->release_idle)));
    if (record->owner[0])
        add_fact(&table, "owner",
                 jury.count < 2 ? record->owner
                                : arena_printf(arena, "%s (jury: %s)", record->owner,
                                               text_join(arena, jury.items, jury.count, ", ")));
    table_print(&table, "  ", false);
}

static void print_shards(struct cli *cli, const Slot *slot)
{
    struct table table = {.cli = cli};
    table_row(&table, "PARTITION\tQUEUE\tNODES\tNATIVE\tHOSTS");
    PB_EACH (Shard, shard, slot, shards) {
        if (shard_is_absent(shard))
            table_row(&table, "%s\t\t\t\tabsent: it takes this up when it is back",
                      shard->partition);
        else if (shard->node_count)
            table_row(&table, "%s\t%s\t%u\t%s\t%s", shard->partition,
                      text_join(cli->arena, shard->queues, shard->n_queues, ","), shard->node_count,
                      shard->n_natives
                          ? text_join(cli->arena, shard->natives, shard->n_natives, ",")
                          : shard->native,
                      text_shorten(cli->arena, shard->nodes, HOSTS_SHOWN_LENGTH));
    }
    if (table.count > 1) {
        cli_print(cli, "\n");
        table_print(&table, "  ", true);
    }
}

static void print_occurrences(struct cli *cli, const Record *record)
{
    struct table table = {.cli = cli};
    size_t hidden = 0;
    table_row(&table, "%s\tHOSTS", record->spec->rolling ? "BATCH" : "OCCURRENCE");
    PB_EACH (Slot, slot, record, slots) {
        struct text hosts = {.arena = cli->arena};
        if (slot->ended || (table.count > OCCURRENCES_SHOWN_MAX && !slot->problem[0] && ++hidden))
            continue;
        PB_EACH (Shard, shard, slot, shards) {
            text_separate(&hosts, shard->nodes[0] ? "," : "");
            text_add(&hosts, shard->nodes);
        }
        table_row(&table, "%s\t%s", print_window(cli, slot->start, slot->end),
                  slot->problem[0] ? "not booked"
                                   : text_shorten(cli->arena, text_string(&hosts), 60));
    }
    cli_print(cli, "\n");
    table_print(&table, "  ", true);
    if (hidden)
        cli_print(cli, "  and %zu more; --json lists them all\n", hidden);
    if (record->spec->series->endless)
        cli_print(cli, "  Those from %s on are booked as they come closer.\n",
                  print_time(cli, record->spec->series->booked_until));
}

static void print_record(struct cli *cli, const Record *record)
{
    const Slot *slot = record_current_slot(record, cli->now);
    bool rehearsed = cli_has(cli, FLAG_DRY_RUN);
    if (rehearsed)
        cli_print(cli, "Dry run: nothing was changed. The result would be:\n");
    if (record->id[0] || record->spec->name[0])
        cli_print(cli, "%s%s%s\n", record->id, record->id[0] && record->spec->name[0] ? "  " : "",
                  text_escape(cli->arena, record->spec->name, ""));
    print_facts(cli, record, slot);
    if (slot && record->phase != PHASE__DELETED)
        print_shards(cli, slot);
    if (record->last_slot_number && record->phase == PHASE__LIVE)
        print_occurrences(cli, record);
}

void print_jobs(struct cli *cli, Job *const *jobs, size_t count, const char *indent)
{
    struct table table = {.cli = cli};
    table_row(&table, "JOB\tUSER\tSTATE\tUNTIL\tHOSTS");
    for (size_t i = 0; i < count; i++) {
        const Job *job = jobs[i];
        table_row(&table, "%s@%s\t%s\t%s\t%s\t%s", job->id, job->partition, job->user, job->state,
                  !job->running         ? ""
                  : job->end < TIME_MAX ? print_time(cli, job->end)
                                        : "no limit",
                  text_shorten(cli->arena, job->nodes, 60));
    }
    table_print(&table, indent, true);
}

static const char *outcome_of(const Impact *impact)
{
    return impact->outcome[0] ? impact->outcome : "moves to other nodes if any are free";
}

static void print_hits(struct cli *cli, const Reply *reply)
{
    struct table table = {.cli = cli};
    table_row(&table, "RESERVATION\tSTART\tHOSTS\tOUTCOME");
    PB_EACH (Impact, impact, reply, impacts)
        table_row(&table, "%s%s%s\t%s\t%s\t%s", impact->id, impact->id[0] ? " " : "",
                  text_shorten(cli->arena, impact->name, 40), print_time(cli, impact->start),
                  text_shorten(cli->arena, impact->nodes, 60), outcome_of(impact));
    cli_print(cli, "\nReservations under it:\n");
    table_print(&table, "  ", true);
}

static void print_affected_jobs(struct cli *cli, const Reply *reply, const char *fate)
{
    Reply *plain = PB_NEW(cli->arena, reply);
    struct table table = {.cli = cli};
    table_row(&table, "JOB\tUSER\tSTATE\tOUTCOME");
    PB_EACH (Job, job, reply, jobs) {
        if (job->effect[0])
            table_row(&table, "%s@%s\t%s\t%s\t%s", job->id, job->partition, job->user, job->state,
                      job->effect);
        else
            PB_ADD(cli->arena, plain, jobs, job);
    }
    if (plain->n_jobs) {
        cli_print(cli, "\nJobs %s:\n", fate);
        print_jobs(cli, plain->jobs, plain->n_jobs, "  ");
    }
    if (table.count > 1) {
        cli_print(cli, "\nJobs that notice the change:\n");
        table_print(&table, "  ", true);
    }
}

static void print_as_json(struct cli *cli, const Reply *reply, const Record *record,
                          const char *fate)
{
    json_object *json = render_record(cli->arena, record, cli->now);
    bool books_maintenance = text_equal(cli->verb->name, "maint");
    if (cli_has(cli, FLAG_DRY_RUN))
        json_put_flag(json, "dry_run", true);
    json_object *impacts = books_maintenance ? json_put_array(json, "affected_reservations") : NULL;
    for (size_t i = 0; impacts && i < reply->n_impacts; i++) {
        const Impact *impact = reply->impacts[i];
        json_object *item = json_add_object(impacts);
        json_put_text(item, "id", impact->id[0] ? impact->id : NULL);
        json_put_text(item, "name", impact->name);
        json_put_text(item, "partition", impact->partition);
        json_put_text(item, "nodes", impact->nodes);
        json_put_time(cli->arena, item, "start", impact->start);
        json_put_text(item, "outcome", outcome_of(impact));
    }
    json_object *jobs =
        books_maintenance || reply->n_jobs ? json_put_array(json, "affected_jobs") : NULL;
    PB_EACH (Job, job, reply, jobs) {
        json_object *item = render_job(cli->arena, job);
        json_put_text(item, "outcome", job->effect[0] ? job->effect : fate);
        json_put_flag(item, "harmed", !job->unharmed && !books_maintenance);
        json_object_array_add(jobs, item);
    }
    cli_print_json(cli, json);
}

void print_outcome(struct cli *cli, const Reply *reply, const char *fate)
{
    if (cli->is_step && cli->json)
        return;
    const Record *record = ask_record_in(cli, reply);
    cli->now = time(NULL);
    fate = fate ? fate : "still running when it starts, and left to run";
    if (cli->json) {
        print_as_json(cli, reply, record, fate);
        return;
    }
    if (cli->print_briefly) {
        cli->print_briefly(cli, record);
        PB_EACH (Impact, impact, reply, impacts)
            cli_warn(cli, "%s is under it, and %s", impact->id[0] ? impact->id : impact->name,
                     outcome_of(impact));
        PB_EACH (Job, job, reply, jobs)
            cli_warn(cli, "job %s@%s: %s", job->id, job->partition,
                     job->effect[0] ? job->effect : fate);
        return;
    }
    print_record(cli, record);
    if (reply->n_impacts)
        print_hits(cli, reply);
    print_affected_jobs(cli, reply, fate);
    if (text_equal(cli->verb->name, "maint") && !reply->n_impacts && !reply->n_jobs)
        cli_print(cli, "\nNo reservation or running job is in its way.\n");
}
