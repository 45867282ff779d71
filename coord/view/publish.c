#include "view/publish.h"

#include <libical/ical.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "base/version.h"
#include "plan/access.h"
#include "plan/record.h"
#include "view/format.h"

/* A witness has an empty shard in maintenance of the whole site. */
static bool is_affected(struct words partitions, const Shard *shard)
{
    return filter_allows(partitions, shard->partition) &&
           (shard_has_anything(shard) || shard_is_absent(shard));
}

const Record *banner_find(struct records records, struct words partitions, int64_t now,
                          int64_t before)
{
    for (size_t i = 0; i < records.count; i++) {
        const Record *record = records.items[i];
        const Slot *slot = record_current_slot(record, now);
        if (record->spec->kind != KIND__MAINTENANCE || record->spec->floats_ahead || !slot ||
            slot->start >= before || slot->end <= now)
            continue;
        PB_EACH (Shard, shard, slot, shards)
            if (is_affected(partitions, shard))
                return record;
    }
    return NULL;
}

/* "alpha, beta", "queue gpu of alpha" or "1 node of alpha". Batches that are to come count too. */
static char *describe_place(struct arena *arena, const Record *record, struct words partitions,
                            int64_t now)
{
    const Slot *current = record_current_slot(record, now);
    const Need *need = slot_need(record, current);
    struct words where = {0};
    uint32_t nodes = 0;
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            if ((slot == current || (record->spec->rolling && slot->end > now)) &&
                is_affected(partitions, shard)) {
                words_add(arena, &where, shard->partition);
                nodes += shard->node_count;
            }
    words_sort(&where);
    char *names = text_shorten(arena, text_join(arena, where.items, where.count, ", "), 60);
    if (record->spec->rolling)
        return arena_printf(arena, "%s, %u node%s at a time,", names, record->spec->rolling,
                            text_plural(record->spec->rolling));
    if (!need->whole)
        return arena_printf(arena, "%u node%s of %s", nodes, text_plural(nodes), names);
    return need->filter->queue[0]
               ? arena_printf(arena, "queue %s of %s", need->filter->queue, names)
               : names;
}

char *render_banner(struct arena *arena, const Record *record, struct words partitions, int64_t now)
{
    if (!record)
        return "";
    const Slot *slot = record_current_slot(record, now);
    const Spec *spec = record->spec;
    const char *until = !spec->until_released
                            ? format_time(arena, spec->rolling ? record_end(record) : slot->end)
                        : slot->start + spec->expected_length > MAX(now, slot->start)
                            ? arena_printf(arena, "about %s",
                                           format_time(arena, slot->start + spec->expected_length))
                            : "further notice";
    return arena_printf(arena, "Maintenance on %s from %s until %s%s%s\n",
                        describe_place(arena, record, partitions, now),
                        format_time(arena, slot->start), until, record->spec->reason[0] ? ": " : "",
                        text_shorten(arena, record->spec->reason, 200));
}

static icaltimetype in_utc(int64_t moment)
{
    return icaltime_from_timet_with_zone((time_t)moment, 0, icaltimezone_get_utc_timezone());
}

static char *describe_size(struct arena *arena, const Slot *slot)
{
    const char *resources = format_slot_resources(arena, slot);
    uint32_t nodes = slot_node_count(slot);
    return !nodes && resources[0] ? arena_strdup(arena, resources)
                                  : arena_printf(arena, "%u node%s%s%s", nodes, text_plural(nodes),
                                                 resources[0] ? ", " : "", resources);
}

static icalcomponent *event_of(struct arena *arena, const Record *record, const Slot *slot,
                               const char *site, int64_t now)
{
    const Spec *spec = record->spec;
    icalcomponent *event = icalcomponent_new_vevent();
    icalcomponent_set_uid(event, arena_printf(arena, "%s-%u@%s%sresv", record->id, slot->number,
                                              site, site[0] ? "." : ""));
    icalcomponent_set_dtstamp(
        event, in_utc(record->n_history ? record->history[record->n_history - 1]->at : now));
    icalcomponent_set_sequence(event, (int)record->revision);
    icalcomponent_set_dtstart(event, in_utc(slot->start));
    /* An event of ten years would fill its subscribers' calendars. */
    int64_t expected = spec->expected_length ? spec->expected_length : DAY;
    icalcomponent_set_dtend(
        event,
        in_utc(slot_is_open_ended(record, slot) ? MAX(slot->start + expected, now) : slot->end));
    icalcomponent_set_summary(
        event,
        arena_printf(arena, "%s%s (%s)", spec->kind == KIND__MAINTENANCE ? "Maintenance: " : "",
                     spec->name[0] ? spec->name : record->id, describe_size(arena, slot)));
    icalcomponent_set_location(event, format_shares(arena, slot));
    icalcomponent_set_description(event,
                                  arena_printf(arena, "%s, for %s%s%s", record->id,
                                               access_describe_users(arena, spec->access, ", "),
                                               spec->reason[0] ? "\n" : "", spec->reason));
    return event;
}

/* A calendar must have a component, even when it has no event. */
static icalcomponent *utc_component(void)
{
    return icalparser_parse_string(
        "BEGIN:VTIMEZONE\nTZID:UTC\nBEGIN:STANDARD\nDTSTART:19700101T000000\n"
        "TZOFFSETFROM:+0000\nTZOFFSETTO:+0000\nEND:STANDARD\nEND:VTIMEZONE\n");
}

char *render_icalendar(struct arena *arena, struct records records, const Reply *status,
                       int64_t now)
{
    const char *site = "";
    PB_EACH (PeerStatus, peer, status, peers)
        site = site[0] ? site : peer->site;
    icalcomponent *calendar = icalcomponent_new_vcalendar();
    icalcomponent_add_property(calendar, icalproperty_new_version("2.0"));
    icalcomponent_add_property(calendar, icalproperty_new_prodid("-//resv//" RESV_VERSION "//EN"));
    icalcomponent_add_component(calendar, utc_component());
    for (size_t i = 0; i < records.count; i++) {
        const Record *record = records.items[i];
        PB_EACH (Slot, slot, record, slots)
            if (record->phase != PHASE__DELETED && slot->n_shards && !record->spec->floats_ahead)
                icalcomponent_add_component(calendar, event_of(arena, record, slot, site, now));
    }
    char *made = icalcomponent_as_ical_string_r(calendar), *text = arena_strdup(arena, made);
    icalmemory_free_buffer(made);
    icalcomponent_free(calendar);
    return text;
}
