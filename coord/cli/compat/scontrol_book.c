/* scontrol's create and update. */
#include <inttypes.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/book.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_place.h"
#include "cli/compat/scontrol_site.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/windows.h"
#include "plan/record.h"
#include "plan/spec.h"

/* Slurm takes a start that is this long past. */
#define LATE_START_SECONDS (10 * MINUTE)

/* Slurm would hold the first one on that day, and a rule cannot. */
static void check_first_day(struct cli *cli, const struct settings *settings, int64_t start)
{
    struct tm fields;
    int day = localtime_r(&(time_t){start}, &fields)->tm_wday;
    bool is_weekend = day == 0 || day == 6;
    if (settings->repeat &&
        (is_weekend ? text_equal(settings->repeat, "weekdays") : !!strstr(settings->repeat, "SA")))
        habit_refuse(cli, settings->repeats,
                     print_formatted(cli, start, "StartTime is a %A; start on one of its days"));
}

static Slot *set_window(struct cli *cli, const struct settings *settings)
{
    Slot *slot = PB_NEW(cli->arena, slot);
    if (!settings->start || (!settings->end && !settings->length) || settings->length_sign)
        cli_bad_input(cli, "a reservation needs StartTime, and EndTime or Duration");
    slot->start = settings->start;
    slot->end = settings->end ? settings->end : slot->start + settings->length;
    if (settings->length && slot->start + settings->length != slot->end)
        cli_bad_input(cli, "StartTime + Duration does not equal EndTime; give two of them");
    if (slot->start < cli->now - LATE_START_SECONDS)
        cli_bad_input(cli, "StartTime: %s is in the past; give a later time, or 'now'",
                      print_time(cli, slot->start));
    if (slot->end <= MAX(slot->start, cli->now))
        cli_bad_input(cli, "the end, %s, is past or not after StartTime",
                      print_time(cli, slot->end));
    check_first_day(cli, settings, slot->start);
    if (slot->start < cli->now - MINUTE && !settings->repeat)
        slot->start = cli->now;
    habit_set(cli, FLAG_START, "@%" PRId64, slot->start);
    habit_set(cli, FLAG_END, "@%" PRId64, slot->end);
    return slot;
}

/* Slurm books over running jobs with IGNORE_JOBS, and resv if it is maintenance. */
static void check_running_jobs(struct cli *cli, const struct settings *settings, const Slot *slot)
{
    if (!settings->maintenance == !settings->ignores_jobs)
        return;
    const Reply *reply = place_try(cli, true, slot);
    if (reply->failure->status || !reply->n_jobs)
        return;
    const Job *job = reply->jobs[0];
    if (settings->maintenance)
        cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                 "Requested nodes are busy: job %s on %s still runs then; add Flags=IGNORE_JOBS, "
                 "or start later",
                 job->id, job->partition);
    habit_refuse(cli, settings->ignores_jobs,
                 arena_printf(cli->arena,
                              "job %s on %s still runs then, and only maintenance goes over jobs",
                              job->id, job->partition));
}

/* A series needs a name that all its occurrences have. Slurm's is the first account or user, and a
 * number that has not been used. */
static char *make_name(struct cli *cli, const Access *access)
{
    const char *first = access->n_accounts ? access->accounts[0] : access->users[0],
               *stem = arena_printf(cli->arena, "%.40s_", first + (first[0] == '@'));
    uint64_t highest = 0, number = 0;
    size_t count = 0;
    Record **records = ask_list(cli, true, &count);
    for (size_t i = 0; i < count; i++)
        if (text_starts(records[i]->spec->name, stem) &&
            text_to_number(records[i]->spec->name + strlen(stem), UINT32_MAX, &number))
            highest = MAX(highest, number);
    return arena_printf(cli->arena, "%s%" PRIu64, stem, highest + 1);
}

static void print_created(struct cli *cli, const Record *record)
{
    const Slot *slot = record_current_slot(record, cli->now);
    cli_print(cli, "Reservation created: %s\n",
              record->spec->name[0] ? record->spec->name : record->id);
    if (slot && slot->n_shards > 1)
        cli_warn(cli, "it has nodes in several clusters, %s; -M keeps to one",
                 print_shares(cli, slot));
}

void scontrol_create(struct scontrol *line)
{
    struct cli *cli = line->cli;
    struct settings settings = settings_read(line);
    bool names_hosts = settings.nodes || !settings.node_count || settings.maintenance;
    settings_apply(cli, &settings, PB_NEW(cli->arena, spec), names_hosts);
    Slot *slot = set_window(cli, &settings);
    if (settings.name && scontrol_is_taken(cli, settings.name))
        cli_fail(cli, EXIT_REFUSED, "exists", "Duplicate reservation name: %s", settings.name);
    place_new(line, &settings, slot);
    if (names_hosts)
        check_running_jobs(cli, &settings, slot);
    if (settings.name)
        habit_set(cli, FLAG_NAME, "%s", settings.name);
    Spec *spec = book_spec(cli, settings.maintenance);
    if (!settings.name && settings.repeat)
        spec->name = make_name(cli, spec->access);
    spec->exact_name = spec->name[0] != '\0';
    spec->keeps_end = settings.end && !settings.length;
    cli->print_briefly = print_created;
    cli->is_quiet = line->is_quiet;
    book_as(cli, spec);
}

/* Duration wins over EndTime, and a length that has run out ends it now. */
static void move_window(struct cli *cli, const struct settings *settings, Spec *spec, Slot *slot)
{
    int64_t length = slot->end - slot->start;
    if (settings->start && settings->start != slot->start && slot->start <= cli->now)
        cli_fail(cli, EXIT_REFUSED, "started", "Reservation already started; leave StartTime out");
    if (settings->start && settings->start != slot->start && settings->start < cli->now - MINUTE)
        cli_bad_input(cli, "StartTime: %s is in the past; give a later time, or 'now'",
                      print_time(cli, settings->start));
    if (settings->end && settings->end < cli->now - MINUTE)
        cli_bad_input(cli, "EndTime: %s is in the past; to end it at once, write EndTime=now",
                      print_time(cli, settings->end));
    slot->start = settings->start ? settings->start : slot->start;
    if (settings->end || settings->length || settings->length_sign)
        spec->keeps_end = !settings->length && !settings->length_sign;
    length = spec->keeps_end ? slot->end - slot->start : length;
    length = settings->end ? settings->end - slot->start : length;
    if (settings->length_sign)
        length = length / MINUTE * MINUTE + settings->length_sign * settings->length;
    else if (settings->length)
        length = settings->length;
    slot->end = MAX(slot->start + length, cli->now);
    if (slot->end <= slot->start && slot->start > cli->now)
        cli_bad_input(cli, "the end, %s, would not be after StartTime", print_time(cli, slot->end));
}

/* A change to a series holds from its present occurrence on, even if that runs. */
static void alter_window(struct cli *cli, const struct settings *settings, const Record *record,
                         Alter *alter, const Slot *wanted)
{
    Slot *present =
        record_current_slot(&(Record){.slots = alter->slots, .n_slots = alter->n_slots}, cli->now);
    bool is_series = record->spec->series->rule[0], moves = wanted->start != present->start,
         changes = moves || wanted->end != present->end;
    if (settings->repeat && !is_series)
        habit_refuse(cli, settings->repeats, "it is no series; book a new one");
    check_first_day(cli, settings, wanted->start);
    if (moves)
        habit_set(cli, FLAG_START, "@%" PRId64, wanted->start);
    if (changes && is_series)
        habit_set(cli, FLAG_DURATION, "%" PRId64 "s", MAX(wanted->end - wanted->start, 1));
    else if (changes && (!record->last_slot_number || settings->end))
        habit_set(cli, FLAG_END, "@%" PRId64, wanted->end);
    else if (changes)
        habit_set(cli, FLAG_DURATION, "%" PRId64 "s", wanted->end - wanted->start);
    if (changes && is_series && present->start <= cli->now)
        present->end = MAX(wanted->end, present->start + 1);
    windows_alter(cli, record, alter, NULL);
}

static void alter_nodes(struct cli *cli, Alter *alter)
{
    input_need(cli, alter->spec->need);
    PB_EACH (Slot, slot, alter, slots)
        if (slot->has_own_need)
            input_need(cli, slot->own_need);
}

/* += and -= count from the record that is edited, so that no other change is lost. */
static void edit(struct cli *cli, const Record *record, Alter *alter)
{
    struct scontrol line = scontrol_read(cli);
    struct settings settings = settings_read(&line);
    const Spec *spec = record->spec;
    struct error error;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (flag != FLAG_CONFIG && flag != FLAG_JSON)
            habit_unset(cli, flag);
    if (!alter->n_slots)
        cli_fail(cli, EXIT_REFUSED, "over", "%s has no occurrence that could be changed",
                 record->id);
    if (settings.maintenance && spec->kind != KIND__MAINTENANCE)
        habit_refuse(cli, settings.maintenance, "it is no maintenance; book a new one");
    if (spec->rolling && (settings.nodes || settings.node_count))
        habit_refuse(cli, settings.nodes ? "Nodes" : "NodeCnt",
                     "each batch of rolling maintenance has its own hosts; use 'resv alter'");
    settings_apply(cli, &settings, spec,
                   spec->kind == KIND__MAINTENANCE ||
                       (settings.nodes ? settings.nodes[0] != '\0'
                                       : !settings.node_count && need_is_named(spec->need)));
    Slot *wanted = pb_copy(cli->arena, record_current_slot(record, cli->now));
    move_window(cli, &settings, alter->spec, wanted);
    place_anew(&line, &settings, spec, wanted);
    input_details(cli, alter->spec);
    alter_window(cli, &settings, record, alter, wanted);
    alter_nodes(cli, alter);
    if (!spec_check(cli->arena, alter->spec, &error))
        cli_bad_input(cli, "%s", error.text);
}

static void print_updated(struct cli *cli, const Record *record)
{
    (void)record;
    cli_print(cli, "Reservation updated.\n");
}

void scontrol_update(struct scontrol *line)
{
    struct cli *cli = line->cli;
    struct settings settings = settings_read(line);
    if (!settings.name)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "say which one: add ReservationName=NAME");
    const Record *record = scontrol_find_own(line, settings.name);
    const Slot *slot = record_current_slot(record, cli->now);
    cli->print_briefly = print_updated;
    cli->is_quiet = line->is_quiet;
    if (!settings.skips) {
        words_add(cli->arena, &cli->arguments, record->id);
        alter_with(cli, "alter", edit);
        return;
    }
    size_t others = 0;
    for (size_t i = 0; i < line->words.count; i++)
        others += strchr(line->words.items[i], '=') != NULL;
    if (others > 1 || !slot || !record->last_slot_number)
        habit_refuse(cli, "Skip", "give it alone, for a series");
    habit_set(cli, FLAG_OCCURRENCE, "@%" PRId64, slot->start);
    habit_run(cli, "delete", record->id);
}
