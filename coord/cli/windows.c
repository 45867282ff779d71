#include "cli/windows.h"

#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/input.h"

static bool has_started(const struct cli *cli, const Slot *slot)
{
    return slot->begun || slot->start <= cli->now;
}

static int64_t new_length(struct cli *cli, int64_t length)
{
    if (cli_has(cli, FLAG_DURATION))
        return input_length(cli, FLAG_DURATION);
    return length + (cli_has(cli, FLAG_EXTEND) ? input_length(cli, FLAG_EXTEND) : 0);
}

static int64_t new_end(struct cli *cli, struct zone zone, const Slot *slot)
{
    int64_t end = input_time(cli, FLAG_END, zone);
    if (end < cli->now - MINUTE)
        cli_bad_input(cli, "--end: %s is in the past; to end it at once, write --end now",
                      moment_iso(cli->arena, end));
    if (end <= slot->start && !has_started(cli, slot))
        cli_bad_input(cli, "--end: %s is not after the start, %s; to give it up, use 'resv delete'",
                      moment_iso(cli->arena, end), moment_iso(cli->arena, slot->start));
    return MAX(end, slot->start + 1);
}

static void alter_one(struct cli *cli, struct zone zone, Slot *slot)
{
    int64_t length = new_length(cli, slot->end - slot->start);
    if (cli_has(cli, FLAG_START) ? input_time(cli, FLAG_START, zone) != slot->start
                                 : cli_has(cli, FLAG_EARLIEST))
        slot->start = input_start(cli, zone);
    slot->end = cli_has(cli, FLAG_END) ? new_end(cli, zone, slot) : slot->start + length;
    if (cli_has(cli, FLAG_DURATION) && slot->end <= cli->now)
        cli_bad_input(cli,
                      "--duration counts from the start, %s, so that end has passed; use --extend, "
                      "or --end now",
                      moment_iso(cli->arena, slot->start));
}

/* The batches stay one after the other. */
static void alter_rolling(struct cli *cli, struct zone zone, Alter *alter)
{
    int64_t start = cli_has(cli, FLAG_START) ? input_start(cli, zone) : alter->slots[0]->start;
    PB_EACH (Slot, slot, alter, slots) {
        bool lengthens = slot == alter->slots[0] || !cli_has(cli, FLAG_EXTEND);
        slot->end = start + (lengthens ? new_length(cli, slot->end - slot->start)
                                       : slot->end - slot->start);
        slot->start = start;
        start = slot->end;
    }
    if (!cli_has(cli, FLAG_END))
        return;
    int64_t end = new_end(cli, zone, alter->slots[0]);
    while (alter->slots[alter->n_slots - 1]->start >= end)
        alter->n_slots--;
    alter->slots[alter->n_slots - 1]->end = end;
}

static int64_t at_time_of_day(struct zone zone, int64_t moment, int64_t seconds)
{
    int64_t moments[2];
    moment_resolve(zone, moment_shown(zone, moment) / DAY * DAY + seconds, moments);
    return moments[0];
}

/* The occurrences still to come keep their numbers, and so their nodes and queued jobs, in order.
 */
static void expand_anew(struct cli *cli, Alter *alter, size_t first, int64_t start, bool same_rule)
{
    Series *series = alter->spec->series;
    size_t to_come = alter->n_slots - first;
    series->first_start = start;
    const Expansion *expansion = input_expand(cli, series);
    size_t count = same_rule && strstr(series->rule, "COUNT=") ? MIN(expansion->n_starts, to_come)
                                                               : expansion->n_starts;
    alter->n_slots = MIN(alter->n_slots, first + count);
    for (size_t i = 0; i < count; i++) {
        if (i >= to_come)
            PB_ADD(cli->arena, alter, slots, PB_NEW(cli->arena, slot));
        alter->slots[first + i]->start = expansion->starts[i];
        alter->slots[first + i]->end = expansion->starts[i] + series->duration;
    }
}

static void alter_series(struct cli *cli, struct zone zone, const Record *record, Alter *alter)
{
    Series *series = alter->spec->series;
    size_t first = 0;
    while (first < alter->n_slots && has_started(cli, alter->slots[first]))
        first++;
    if (first == alter->n_slots ||
        (cli_has(cli, FLAG_END) && input_time(cli, FLAG_END, zone) <= alter->slots[first]->start &&
         !cli_has(cli, FLAG_START)))
        cli_bad_input(cli, "that fits no occurrence still to come; to change the one that runs, "
                           "add --occurrence now");
    const Slot *next = alter->slots[first];
    const char *typed =
        cli_has(cli, FLAG_START) ? text_trim(cli->arena, cli_value(cli, FLAG_START)) : "";
    bool clock_only = strspn(typed, "0123456789") && strspn(typed, "0123456789") <= 2;
    int64_t start =
        clock_only ? at_time_of_day(zone, next->start,
                                    moment_shown(zone, input_time(cli, FLAG_START, zone)) % DAY)
        : typed[0] ? input_start(cli, zone)
                   : next->start;
    bool same_zone = text_equal(series->zone, record->spec->series->zone),
         same_rule = text_equal(series->rule, record->spec->series->rule);
    if (!same_zone && !typed[0])
        cli_bad_input(cli, "a new --tz needs --start too, to say what the local time is there");
    series->duration = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, zone) - start
                                              : new_length(cli, series->duration);
    if (series->duration <= 0)
        cli_bad_input(cli, "--end is not after --start");
    bool many_a_day = strstr(series->rule, "HOUR") || strstr(series->rule, "BYMINUTE");
    if (!same_rule || !same_zone ||
        moment_shown(zone, start) / DAY != moment_shown(zone, next->start) / DAY ||
        (many_a_day && typed[0])) {
        expand_anew(cli, alter, first, start, same_rule);
        if (typed[0] && same_rule && alter->slots[first]->start != start)
            cli_bad_input(cli, "the rule %s has no occurrence at that --start; give --repeat too",
                          series->rule);
        return;
    }
    /* Only the time of day or the length changes, so occurrences that were skipped stay skipped. */
    int64_t time_of_day = moment_shown(zone, start) % DAY;
    for (Slot **at = alter->slots + first; at < alter->slots + alter->n_slots; at++) {
        int64_t length =
            cli_has(cli, FLAG_END) ? series->duration : new_length(cli, (*at)->end - (*at)->start);
        (*at)->start = typed[0] ? at_time_of_day(zone, (*at)->start, time_of_day) : (*at)->start;
        (*at)->end = (*at)->start + length;
    }
    if (typed[0])
        series->first_start = at_time_of_day(zone, series->first_start, time_of_day);
    if (typed[0] && series->endless)
        series->booked_until =
            MAX(series->booked_until + start -
                    record->slots[record->n_slots - alter->n_slots + first]->start,
                alter->slots[alter->n_slots - 1]->end);
}

void windows_alter(struct cli *cli, const Record *record, Alter *alter, Slot *only)
{
    static const enum flag flags[] = {FLAG_START,  FLAG_END,    FLAG_DURATION,
                                      FLAG_EXTEND, FLAG_REPEAT, FLAG_EARLIEST};
    struct zone zone = input_zone(cli, record->spec->series);
    bool changes = !text_equal(alter->spec->series->zone, record->spec->series->zone);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        changes |= cli_has(cli, flags[i]);
    cli_exclude(cli, FLAG_END, FLAG_DURATION);
    cli_exclude(cli, FLAG_END, FLAG_EXTEND);
    cli_exclude(cli, FLAG_DURATION, FLAG_EXTEND);
    if (cli_has(cli, FLAG_REPEAT) && !record->spec->series->rule[0])
        cli_bad_input(cli, "%s is no series, and cannot become one; book a new one with --repeat",
                      record->id);
    alter->earliest = cli_has(cli, FLAG_EARLIEST);
    alter->before = input_before(cli, zone);
    if (!changes)
        return;
    if (only && record->spec->rolling && only == alter->slots[0] && cli_has(cli, FLAG_EXTEND))
        only = NULL;
    if (only || !record->last_slot_number)
        alter_one(cli, zone, only ? only : alter->slots[0]);
    else if (!record->spec->series->rule[0])
        alter_rolling(cli, zone, alter);
    else if (alter->n_slots == 1 && has_started(cli, alter->slots[0]) && !cli_has(cli, FLAG_REPEAT))
        alter_one(cli, zone, alter->slots[0]);
    else
        alter_series(cli, zone, record, alter);
}
