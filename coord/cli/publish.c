/* banner and calendar: reservations for those who never run resv. */
#include <libical/ical.h>
#include <stdio.h>

#include "base/quantity.h"
#include "base/version.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/record.h"

void verb_banner(struct cli *cli)
{
    struct words only = input_names(cli, FLAG_PARTITIONS);
    int64_t before = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, input_zone(cli, NULL))
                                            : cli->now + 30 * DAY;
    size_t count;
    cli->is_quiet = true;
    Record **records = ask_list(cli, false, &count);
    for (size_t i = 0; i < count; i++) {
        const Record *record = records[i];
        const Slot *slot = record_current_slot(record, cli->now);
        struct words where = {0};
        for (size_t k = 0; slot && k < slot->n_shards; k++)
            if (input_allows(only, slot->shards[k]->partition))
                words_add(cli->arena, &where, slot->shards[k]->partition);
        if (record->spec->kind != KIND__MAINTENANCE || !where.count || slot->start >= before ||
            slot->end <= cli->now)
            continue;
        words_sort(&where);
        if (cli->json)
            cli_print_json(cli, render_record(cli->arena, record, cli->now));
        else
            cli_print(
                cli, "Maintenance on %s from %s until %s%s%s\n",
                text_shorten(cli->arena, text_join(cli->arena, where.items, where.count, ", "), 60),
                print_time(cli, slot->start),
                print_time(cli, record->spec->rolling ? record_end(record) : slot->end),
                record->spec->reason[0] ? ": " : "",
                text_shorten(cli->arena, record->spec->reason, 200));
        return;
    }
    if (cli->json)
        cli_print(cli, "null\n");
}

static icaltimetype in_utc(int64_t moment)
{
    return icaltime_from_timet_with_zone((time_t)moment, 0, icaltimezone_get_utc_timezone());
}

static icalcomponent *event_of(struct cli *cli, const Record *record, const Slot *slot)
{
    struct arena *arena = cli->arena;
    const Spec *spec = record->spec;
    icalcomponent *event = icalcomponent_new_vevent();
    icalcomponent_set_uid(event, arena_printf(arena, "%s-%u@resv", record->id, slot->number));
    icalcomponent_set_dtstamp(
        event, in_utc(record->n_history ? record->history[record->n_history - 1]->at : cli->now));
    icalcomponent_set_sequence(event, (int)record->revision);
    icalcomponent_set_dtstart(event, in_utc(slot->start));
    icalcomponent_set_dtend(event, in_utc(slot->end));
    icalcomponent_set_summary(
        event, arena_printf(arena, "%s%s (%u node%s)",
                            spec->kind == KIND__MAINTENANCE ? "Maintenance: " : "",
                            spec->name[0] ? spec->name : record->id, slot_node_count(slot),
                            text_plural(slot_node_count(slot))));
    icalcomponent_set_location(event, print_shares(cli, slot));
    icalcomponent_set_description(
        event, arena_printf(arena, "%s, for %s%s%s", record->id,
                            text_join(arena, spec->access->users, spec->access->n_users, ", "),
                            spec->reason[0] ? "\n" : "", spec->reason));
    return event;
}

void verb_calendar(struct cli *cli)
{
    size_t count;
    Record **records = ask_list(cli, true, &count);
    icalcomponent *calendar = icalcomponent_new_vcalendar();
    icalcomponent_add_property(calendar, icalproperty_new_version("2.0"));
    icalcomponent_add_property(calendar, icalproperty_new_prodid("-//resv//" RESV_VERSION "//EN"));
    for (size_t i = 0; i < count; i++)
        PB_EACH (Slot, slot, records[i], slots)
            if (records[i]->phase != PHASE__DELETED && slot->n_shards)
                icalcomponent_add_component(calendar, event_of(cli, records[i], slot));
    char *text = icalcomponent_as_ical_string_r(calendar);
    cli_print_document(cli, "calendar", text);
    icalmemory_free_buffer(text);
    icalcomponent_free(calendar);
}
