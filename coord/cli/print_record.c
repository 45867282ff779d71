#include "cli/print_record.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/table.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"
#include "plan/update.h"
#include "view/format.h"

#define HOSTS_SHOWN_LENGTH 120
#define OCCURRENCES_SHOWN_MAX 12

static char *joined(struct arena *arena, struct words words, const char *separator)
{
    return text_join(arena, words.items, words.count, separator);
}

static void print_heading(struct cli *cli, const Record *record)
{
    const char *name = text_escape(cli->arena, record->spec->name, "");
    if (!record->id[0])
        cli_print(cli, "%s would be %s\n", name[0] ? name : "It",
                  record->phase == PHASE__REQUESTED ? "requested" : "booked");
    else
        cli_print(cli, "%s %s %s\n",
                  name[0] ? arena_printf(cli->arena, "%s (%s)", name, record->id) : record->id,
                  cli_has(cli, FLAG_DRY_RUN) ? "would be" : "is",
                  record_state(cli->arena, record, cli->now));
}

static void add_fact(struct table *table, const char *label, const char *value)
{
    if (value[0])
        table_row(table, "%s\t%s", label, value);
}

static char *describe_window(struct arena *arena, const Record *record, const Slot *slot)
{
    const Spec *spec = record->spec;
    bool is_expected = spec->expected_length && !spec->floats_ahead;
    if (!slot_is_open_ended(record, slot))
        return arena_printf(arena, "%s (%s)", format_window(arena, slot->start, slot->end),
                            duration_format(arena, slot->end - slot->start));
    return arena_printf(arena, "from %s until %s%s%s", format_time(arena, slot->start),
                        spec->when_idle ? "all its nodes are done" : "it is released",
                        is_expected ? ", which is expected at " : "",
                        is_expected ? format_time(arena, slot->start + spec->expected_length) : "");
}

static void add_window(struct table *table, const Record *record, const Slot *slot)
{
    struct arena *arena = table->cli->arena;
    bool is_divided =
        slot_largest_job(slot) < slot_node_count(slot) && record->spec->kind != KIND__MAINTENANCE;
    add_fact(table, record->last_slot_number ? "next" : "when",
             describe_window(arena, record, slot));
    const char *licenses = counts_describe(arena, slot_licenses(arena, slot));
    if (slot_node_count(slot) || !licenses[0])
        add_fact(table, "nodes",
                 arena_printf(arena, is_divided ? "%u; one job can have up to %u" : "%u",
                              slot_node_count(slot), slot_largest_job(slot)));
    add_fact(table, "of each",
             amount_describe(arena, slot->n_shards ? slot->shards[0]->amount : ""));
    add_fact(table, "licences", licenses);
}

/* "ana, ben with the account lab; booked by ops" */
static char *describe_people(struct arena *arena, const Record *record)
{
    const Access *access = record->spec->access;
    if (record->is_hidden)
        return record->spec->kind == KIND__MAINTENANCE ? "" : "others; this site is private";
    struct text text = {.arena = arena};
    text_add(&text, format_access(arena, access));
    bool is_for_creator = access->n_users == 1 && text_equal(access->users[0], record->creator);
    if (record->creator[0] && !is_for_creator)
        text_addf(&text, "; %s %s",
                  record->petition->lapses_at ? "requested by"
                  : record->granted_by[0]     ? "booked for"
                                              : "booked by",
                  record->creator);
    if (record->granted_by[0])
        text_addf(&text,
                  record->petition->lapses_at ? "; approved by %s"
                  : is_for_creator            ? "; booked by %s"
                                              : " by %s",
                  record->granted_by);
    return text_string(&text);
}

static void add_request(struct table *table, const Record *record, const Slot *slot)
{
    struct arena *arena = table->cli->arena;
    const Petition *petition = record->petition;
    if (record->phase == PHASE__REJECTED)
        add_fact(table, "why",
                 arena_printf(arena, "%s: %s", petition->answered_by, petition->remark));
    add_fact(table, "when",
             arena_printf(arena, "%s (%s)",
                          petition->earliest ? "as soon as it fits"
                                             : format_window(arena, slot->start, slot->end),
                          duration_format(arena, slot->end - slot->start)));
    add_fact(table, "asks for", format_need(arena, record->spec->need));
    if (!record_is_over(record, table->cli->now))
        add_fact(table, "lapses",
                 arena_printf(arena,
                              "%s, unless an operator approves it; it holds no nodes until then",
                              format_time(arena, petition->lapses_at)));
}

static void add_other_jobs(struct table *table, const OtherJobs *others)
{
    struct arena *arena = table->cli->arena;
    if (!others->count)
        add_fact(table, "empty",
                 others->is_known ? "yes: no other job runs on its nodes"
                                  : "unknown: a partition does not answer");
    else
        table_row(table, "empty\tno: %u job%s on %u of its nodes, %s%s", others->count,
                  others->count == 1 ? " runs" : "s run", others->node_count,
                  others->last_end < TIME_MAX ? "until at most " : "one with no time limit",
                  others->last_end < TIME_MAX ? format_time(arena, others->last_end) : "");
}

static void add_update(struct table *table, const Record *record)
{
    struct arena *arena = table->cli->arena;
    const Spec *spec = record->spec;
    table_row(table, "rolling\t%u at a time, each once it is idle%s%s%s", spec->rolling,
              spec->action[0] ? ", with the action " : "", spec->action,
              spec->until_released ? ", until it is released"
              : spec->least_out    ? arena_printf(arena, ", for at least %s",
                                                  duration_format(arena, spec->least_out))
                                   : "");
    add_fact(table, "progress",
             record->id[0] && !record->is_hidden ? update_describe(arena, record) : "");
}

static void add_activity(struct table *table, struct activity activity)
{
    const Activity *sum = &activity.sum;
    if (activity.is_maintenance)
        add_other_jobs(table, &activity.others);
    if (!sum->source)
        return;
    table_row(table, "now\t%u of %u nodes are busy, with %u job%s running and %u waiting%s",
              sum->busy_nodes, sum->nodes, sum->running_jobs, text_plural(sum->running_jobs),
              sum->waiting_jobs, activity.is_whole ? "" : ", as far as is known");
    table_row(table, "used\t%.2f of %.2f node-hours so far", (double)sum->used_node_seconds / HOUR,
              (double)sum->node_seconds / HOUR);
}

static const char *describe_urgency(const Spec *spec)
{
    if (!spec_is_urgent(spec))
        return "";
    return spec->eviction == EVICTION__REQUEUE
               ? "urgent; other jobs on its nodes are requeued at its start"
           : spec->eviction == EVICTION__KILL
               ? "urgent; other jobs on its nodes are cancelled at its start"
               : "urgent; other jobs on its nodes run to their end";
}

static const char *describe_assurance(struct cli *cli, const Slot *slot, const Shard *shard)
{
    int64_t from = slot->start - shard->capacity_ahead;
    switch (shard->assurance) {
    case SHARD__ASSURANCE__ASSURED:
        return "assured by the cloud";
    case SHARD__ASSURANCE__PENDING:
        return shard->capacity_ahead && from > cli->now
                   ? arena_printf(cli->arena, "not assured yet; resv reserves it at %s",
                                  format_time(cli->arena, from))
               : cli_has(cli, FLAG_DRY_RUN) ? "resv would reserve it at once"
                                            : "not assured yet; resv is reserving it";
    case SHARD__ASSURANCE__REFUSED:
        return arena_printf(cli->arena, "not assured: %s", shard->unassured);
    default:
        return "not assured: the cloud is asked only shortly before the start";
    }
}

static void add_cloud(struct table *table, const Record *record, const Slot *slot)
{
    struct cli *cli = table->cli;
    uint64_t cost = record_capacity_cost(record, cli->now);
    if (record_cost(record) || cost)
        add_fact(
            table, "cost",
            arena_printf(cli->arena, "%s%s", money_format(cli->arena, record_cost(record)),
                         cost ? arena_printf(cli->arena,
                                             ", and up to %s to keep the capacity until it runs",
                                             money_format(cli->arena, cost))
                              : ""));
    for (size_t i = 0; slot && slot_is_booked(record, slot) && !slot->ended && i < slot->n_shards;
         i++) {
        const Shard *shard = slot->shards[i];
        const char *where =
            slot->n_shards > 1 ? arena_printf(cli->arena, "%s: ", shard->partition) : "";
        if (shard->assurance)
            table_row(table, "capacity\t%s%s", where, describe_assurance(cli, slot, shard));
        if (shard->ready_at > cli->now && !shard->impaired[0] &&
            (shard->trouble[0] || slot->start > cli->now || cli_has(cli, FLAG_DRY_RUN)))
            table_row(table, "late\t%sits cloud nodes cannot be up by the start, but at about %s",
                      where, format_time(cli->arena, shard->ready_at));
    }
}

static void print_facts(struct cli *cli, const Record *record, const Slot *slot,
                        struct activity activity)
{
    struct arena *arena = cli->arena;
    const Spec *spec = record->spec;
    struct table table = {.cli = cli};
    add_fact(&table, "why", record_trouble(arena, record));
    add_fact(&table, "kind", spec->kind == KIND__ADVANCE ? "" : kind_name(spec->kind));
    add_fact(&table, "kind", describe_urgency(spec));
    add_fact(&table, "keeps",
             spec->replaces_busy ? "its nodes idle, by replacing each one that gets a job" : "");
    if (spec->floats_ahead)
        add_fact(&table, "floats",
                 arena_printf(arena, "jobs that end within %s still start on its nodes",
                              duration_format(arena, spec->floats_ahead)));
    if (slot)
        (record_is_unapproved(record) ? add_request : add_window)(&table, record, slot);
    if (spec->series->rule[0])
        add_fact(&table, "repeats",
                 arena_printf(arena, "%s in %s", spec->series->rule, spec->series->zone));
    if (spec->when_idle)
        add_update(&table, record);
    add_activity(&table, activity);
    add_fact(&table, "for", describe_people(arena, record));
    add_fact(&table, "jobs", format_entry(spec->access));
    add_fact(&table, "managers", joined(arena, PB_WORDS(spec, managers), ", "));
    add_cloud(&table, record, slot);
    add_fact(&table, "requires", spec->need->filter->require);
    add_fact(&table, "reason", spec->reason);
    add_fact(&table, "note", record->petition->is_approved ? record->petition->remark : "");
    add_fact(&table, "mail", joined(arena, PB_WORDS(spec, mail), ", "));
    if (spec->release_idle)
        add_fact(&table, "released",
                 arena_printf(arena, "after %s without a job",
                              duration_format(arena, spec->release_idle)));
    if (cli_has(cli, FLAG_VERBOSE)) {
        add_fact(&table, "owner", record->owner);
        add_fact(&table, "jury", joined(arena, record_jurors(arena, record), ", "));
    }
    table_print(&table, "  ", false);
}

static void print_shards(struct cli *cli, const Record *record, const Slot *slot)
{
    struct arena *arena = cli->arena;
    struct table table = {.cli = cli};
    /* If this fails it lists no peers, and only the last column is missing. */
    const Reply *status = record_takes_jobs(record, cli->now) && !cli_has(cli, FLAG_DRY_RUN)
                              ? client_status(cli_client(cli), arena)
                              : PB_NEW(arena, reply);
    table_row(&table, "PARTITION\tQUEUE\tNODES\tHOSTS\tWITH\tNAME IN SCHEDULER\tSUBMIT WITH");
    PB_EACH (Shard, shard, slot, shards) {
        const char *submit = "", *natives = shard->n_natives
                                                ? joined(arena, PB_WORDS(shard, natives), ",")
                                                : shard->native;
        PB_EACH (PeerStatus, peer, status, peers)
            if (text_equal(peer->name, shard->partition))
                submit = scheduler_submit_command(
                    arena, record, shard, peer,
                    text_equal(peer->name, cli_config(cli)->core.partition));
        if (shard_is_absent(shard))
            table_row(&table, "%s\t\t\tabsent: it joins when its peer is back", shard->partition);
        else if (shard_has_anything(shard))
            table_row(&table, "%s\t%s\t%u\t%s\t%s\t%s\t%s", shard->partition,
                      joined(arena, PB_WORDS(shard, queues), ","), shard->node_count,
                      text_shorten(arena, shard->nodes, HOSTS_SHOWN_LENGTH),
                      slot->n_shards > 1 ? format_resources(arena, shard->amount, shard->licenses)
                                         : "",
                      cli_has(cli, FLAG_VERBOSE) ? natives : "", submit);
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
    table_row(&table, "%s\tHOSTS\tWITH", record->spec->rolling ? "BATCH" : "OCCURRENCE");
    PB_EACH (Slot, slot, record, slots) {
        struct text hosts = {.arena = cli->arena};
        if (slot->ended || (table.count > OCCURRENCES_SHOWN_MAX && !slot->problem[0] && ++hidden))
            continue;
        PB_EACH (Shard, shard, slot, shards) {
            text_separate(&hosts, shard->nodes[0] ? "," : "");
            text_add(&hosts, shard->nodes);
        }
        table_row(&table, "%s\t%s\t%s", format_window(cli->arena, slot->start, slot->end),
                  slot->problem[0] ? "not booked"
                                   : text_shorten(cli->arena, text_string(&hosts), 60),
                  format_slot_resources(cli->arena, slot));
    }
    cli_print(cli, "\n");
    table_print(&table, "  ", true);
    if (hidden)
        cli_print(cli, "  and %zu more; --json lists them all\n", hidden);
    if (record->spec->series->endless)
        cli_print(cli, "  Occurrences from %s on are booked as they come closer.\n",
                  format_time(cli->arena, record->spec->series->booked_until));
}

void print_update_remains(struct cli *cli, const Record *record)
{
    struct words drained = {0};
    uint32_t waiting = update_count(cli->arena, record).waiting;
    PB_EACH (Turn, turn, record->update, turns) {
        waiting += turn->stage == TURN__STAGE__DRAINING;
        if (!turn->is_released && turn->stage != TURN__STAGE__DRAINING && !turn_is_over(turn) &&
            (turn->stage == TURN__STAGE__FAILED || record->spec->until_released))
            words_add(cli->arena, &drained, turn->node);
    }
    if (waiting)
        cli_warn(cli, "%s has ended before it reached %u of its nodes", record->id, waiting);
    if (drained.count)
        cli_warn(cli, "%s has left %s drained; " RETURN_A_NODE, record->id,
                 hostset_fold(cli->arena, hostset_of_names(cli->arena, drained)));
}

static void print_update(struct cli *cli, const Record *record)
{
    static const char *const doings[] = {[TURN__STAGE__DRAINING] = "waits for its jobs to end",
                                         [TURN__STAGE__ACTING] = "runs the action",
                                         [TURN__STAGE__HELD] = "stays out for the --duration",
                                         [TURN__STAGE__CHECKING] = "waits for its checks to pass",
                                         [TURN__STAGE__FAILED] = "has failed: "};
    bool is_over = record_is_over(record, cli->now);
    struct table parts = {.cli = cli}, turns = {.cli = cli};
    table_row(&parts, "PARTITION\tDONE\tSKIPPED\tWAITING");
    PB_EACH (UpdatePart, part, record->update, parts)
        table_row(&parts, "%s\t%s\t%s\t%s", part->partition,
                  text_shorten(cli->arena, part->done, 50),
                  text_shorten(cli->arena, part->skipped, 50),
                  text_shorten(cli->arena, part->waiting, 50));
    table_row(&turns, "OUT\tPARTITION\tWHY");
    PB_EACH (Turn, turn, record->update, turns)
        if (!turn_is_over(turn) && (!is_over || turn->stage != TURN__STAGE__DRAINING))
            table_row(&turns, "%s\t%s\t%s%s", turn->node, turn->partition,
                      turn->is_released ? "is released, and about to return"
                      : turn->stage == TURN__STAGE__HELD && record->spec->until_released
                          ? "waits to be released"
                          : doings[turn->stage],
                      turn->is_released ? "" : turn->why);
    struct table *tables[] = {&parts, &turns};
    for (size_t i = 0; i < COUNT_OF(tables) && tables[i]->count > 1; i++) {
        cli_print(cli, "\n");
        table_print(tables[i], "  ", true);
    }
    if (is_over)
        print_update_remains(cli, record);
    else if (update_is_running(record, cli->now) && !record->update->is_stopped &&
             record->update->n_turns < record->spec->rolling &&
             update_count(cli->arena, record).waiting)
        cli_print(cli, "\nA node waits while it is out of service or in other maintenance, and "
                       "while its turn could\nrun into a reservation or outlast the update.\n");
}

void print_record(struct cli *cli, const Record *record, struct activity activity)
{
    const Slot *slot = update_or_current_slot(cli->arena, record, cli->now);
    print_heading(cli, record);
    print_facts(cli, record, slot, activity);
    if (record->spec->when_idle)
        print_update(cli, record);
    else if (slot && record->phase != PHASE__DELETED)
        print_shards(cli, record, slot);
    if (record->last_slot_number && record->phase == PHASE__LIVE)
        print_occurrences(cli, record);
}
