#include "view/records.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/access.h"
#include "plan/membership.h"
#include "plan/record.h"
#include "plan/recurrence.h"

bool filter_check_state(struct arena *arena, const char *state, struct error *error)
{
    static char *const states[] = {"pending", "confirmed", "running",   "degraded", "finished",
                                   "deleted", "aborted",   "requested", "rejected", "lapsed"};
    return words_have(states, COUNT_OF(states), state) ||
           error_set(error, "must be one of: %s", text_join(arena, states, COUNT_OF(states), ", "));
}

bool filter_reaches_past(const struct record_filter *filter, int64_t now)
{
    const char *state = text_or_empty(filter->state);
    return (filter->start && filter->start < now) || text_equal(state, "finished") ||
           text_equal(state, "deleted") || text_equal(state, "rejected") ||
           text_equal(state, "lapsed");
}

static bool is_theirs(const struct record_filter *filter, const Record *record)
{
    const Access *access = record->spec->access;
    bool is_named = filter_allows(filter->users, record->creator);
    PB_EACH (char, user, access, users)
        is_named |= filter_allows(filter->users, user);
    for (size_t i = 0;
         access_denies(access) && !record_is_unapproved(record) && i < filter->users.count; i++)
        is_named |= membership_is_admitted(&(Memberships){.user = filter->users.items[i]}, access);
    PB_EACH (char, manager, record->spec, managers)
        is_named |= filter_allows(filter->users, manager);
    for (size_t i = 0; i < filter->member_count; i++)
        is_named |= membership_concerns(filter->members[i], record);
    return is_named;
}

/* A request is wherever it may be placed. */
static bool is_in(struct words partitions, const Record *record, const Slot *slot)
{
    bool is_there = !partitions.count && record_is_unapproved(record);
    for (size_t i = 0; record_is_unapproved(record) && i < partitions.count; i++)
        is_there |= need_allows(record->spec->need, partitions.items[i]);
    PB_EACH (Shard, shard, slot, shards)
        is_there |= filter_allows(partitions, shard->partition);
    PB_EACH (UpdatePart, part, record->update, parts)
        is_there |= filter_allows(partitions, part->partition);
    return is_there;
}

static bool any_contains(struct words names, const char *part)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcasestr(names.items[i], part))
            return true;
    return false;
}

static bool is_found(const Record *record, const char *part)
{
    const Spec *spec = record->spec;
    return any_contains((struct words){(char *[]){record->id, spec->name, record->creator}, 3},
                        part) ||
           any_contains(access_admitted(spec->access), part) ||
           any_contains(PB_WORDS(spec->access, accounts), part) ||
           any_contains(PB_WORDS(spec, managers), part);
}

static bool passes(const struct record_filter *filter, const Record *record, const char *state)
{
    bool is_there = !filter->partitions.count && !filter->start && !filter->end;
    PB_EACH (Slot, slot, record, slots)
        is_there |= slot->end > filter->start && (!filter->end || slot->start < filter->end) &&
                    is_in(filter->partitions, record, slot);
    return is_there && is_theirs(filter, record) &&
           (!filter->state || text_equal(state, filter->state)) &&
           (!filter->kind || text_equal(kind_name(record->spec->kind), filter->kind)) &&
           (!filter->search || is_found(record, filter->search));
}

struct records filter_records(struct arena *arena, const struct record_filter *filter,
                              struct records records, int64_t now)
{
    struct records kept = {0};
    for (size_t i = 0; i < records.count; i++)
        if (passes(filter, records.items[i], record_state(arena, records.items[i], now)))
            ARENA_PUSH(arena, kept.items, kept.count, records.items[i]);
    return kept;
}

struct records records_without_requests(struct records records)
{
    struct records kept = {records.items};
    for (size_t i = 0; i < records.count; i++)
        if (!record_is_unapproved(records.items[i]))
            kept.items[kept.count++] = records.items[i];
    return kept;
}

Record *record_from_native(struct arena *arena, const Native *native, char *partition)
{
    Record *record = PB_NEW(arena, record);
    Slot *slot = PB_NEW(arena, slot);
    Shard *shard = PB_NEW(arena, shard);
    record->spec->name = shard->native = native->name;
    record->spec->reason = native->comment;
    shard->amount = native->amount;
    shard->licenses = native->licenses;
    record->spec->access = native->access;
    slot->start = native->start;
    slot->end = native->end;
    shard->partition = partition;
    shard->nodes = native->nodes;
    shard->node_count = (uint32_t)hostlist_names(arena, native->nodes).count;
    shard->claim->version = 1; /* With no claim it would count as absent. */
    if (native->queue[0])
        PB_ADD(arena, shard, queues, native->queue);
    PB_ADD(arena, slot, shards, shard);
    PB_ADD(arena, record, slots, slot);
    return record;
}

/* Gives the slot the window of the first occurrence that ends after `after`. */
static void advance(Slot *slot, const Native *native, int64_t now, int64_t after)
{
    struct recurrence *recurrence = recurrence_create(native, now);
    struct occurrence window = {native->start, native->end};
    if (recurrence && native->recurrence != NATIVE__RECURRENCE__FLOATING)
        recurrence_find(recurrence, after, &window);
    free(recurrence);
    slot->start = window.start;
    slot->end = window.end;
}

struct foreign_reservation *filter_foreign(struct arena *arena, const struct record_filter *filter,
                                           const Reply *reply, int64_t now, size_t *count)
{
    struct foreign_reservation *kept = NULL;
    *count = 0;
    PB_EACH (JobReport, report, reply, job_reports) {
        const char *listed = "";
        PB_EACH (Native, native, report, natives) {
            Record *record = record_from_native(arena, native, report->partition);
            Slot *slot = record->slots[0];
            advance(slot, native, now, MAX(filter->start, now));
            const char *state = slot->start <= now ? "running" : "confirmed";
            /* PBS reports each occurrence of a standing reservation, one after the other. */
            if (slot->end <= now || text_equal(native->name, listed) ||
                !passes(filter, record, state))
                continue;
            listed = native->name;
            ARENA_PUSH(arena, kept, *count, ((struct foreign_reservation){native, record, state}));
        }
    }
    return kept;
}

struct words slot_hosts_in(struct arena *arena, const Slot *slot, struct words partitions)
{
    struct words hosts = {0};
    struct error error;
    for (size_t i = 0; slot && i < slot->n_shards; i++)
        if (filter_allows(partitions, slot->shards[i]->partition))
            hostlist_expand(arena, slot->shards[i]->nodes, &hosts, &error);
    return hosts;
}

json_object *render_records(struct arena *arena, struct records records, int64_t now)
{
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < records.count; i++)
        json_object_array_add(json, render_record(arena, records.items[i], now));
    return json;
}

json_object *render_foreign(struct arena *arena, struct foreign_reservation foreign, int64_t now)
{
    json_object *json = render_record(arena, foreign.record, now);
    json_put_text(json, "kind", "foreign");
    json_put_text(json, "state", foreign.state);
    json_put_text(json, "creator", NULL);
    json_put_flag(json, "maintenance", foreign.native->maintenance);
    json_put_flag(json, "repeats", foreign.native->repeats);
    return json;
}

json_object *render_history(struct arena *arena, const Record *record)
{
    json_object *json = json_object_new_array();
    PB_EACH (HistoryEntry, entry, record, history) {
        json_object *item = json_add_object(json);
        json_put_time(arena, item, "time", entry->at);
        json_put_text(item, "user", entry->user[0] ? entry->user : NULL);
        json_put_text(item, "peer", entry->peer);
        json_put_text(item, "action", entry->action);
        json_put_text(item, "detail", entry->detail);
    }
    return json;
}

json_object *render_reported_jobs(struct arena *arena, const Reply *reply)
{
    json_object *json = json_object_new_array();
    PB_EACH (JobReport, report, reply, job_reports)
        PB_EACH (Job, job, report, jobs)
            json_object_array_add(json, render_job(arena, job));
    return json;
}
