#include "view/json.h"

#include "base/limits.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "plan/update.h"
#include "view/format.h"

void json_put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add(object, key, value);
}

void json_put_text(json_object *object, const char *key, const char *text)
{
    json_put(object, key, text ? json_object_new_string(text) : NULL);
}

void json_put_number(json_object *object, const char *key, uint64_t number)
{
    json_put(object, key, json_object_new_uint64(number));
}

void json_put_decimal(struct arena *arena, json_object *object, const char *key, double number)
{
    char *text = arena_printf(arena, "%.6f", number);
    for (size_t end = strlen(text) - 1; text[end] == '0' && text[end - 1] != '.';)
        text[end--] = '\0';
    json_put(object, key, json_object_new_double_s(number, text));
}

void json_put_flag(json_object *object, const char *key, bool flag)
{
    json_put(object, key, json_object_new_boolean(flag));
}

void json_put_time(struct arena *arena, json_object *object, const char *key, int64_t moment)
{
    json_put_text(object, key, moment && moment < TIME_MAX ? moment_iso(arena, moment) : NULL);
}

json_object *json_put_object(json_object *object, const char *key)
{
    json_object *inner = json_object_new_object();
    json_put(object, key, inner);
    return inner;
}

json_object *json_put_array(json_object *object, const char *key)
{
    json_object *array = json_object_new_array();
    json_put(object, key, array);
    return array;
}

json_object *json_add_object(json_object *array)
{
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}

char *json_finish(struct arena *arena, json_object *object, bool indented)
{
    int flags = JSON_C_TO_STRING_NOSLASHESCAPE |
                (indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
    bool empty = json_object_is_type(object, json_type_array) && !json_object_array_length(object);
    char *text =
        arena_printf(arena, "%s\n", empty ? "[]" : json_object_to_json_string_ext(object, flags));
    json_object_put(object);
    return text;
}

json_object *render_texts(char *const *texts, size_t count)
{
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < count; i++)
        json_object_array_add(array, json_object_new_string(texts[i]));
    return array;
}

static void put_if_any(json_object *object, const char *key, const char *text)
{
    if (text[0])
        json_put_text(object, key, text);
}

void json_put_counts(struct arena *arena, json_object *object, const char *key, const char *list)
{
    struct counts counts = counts_read(arena, list);
    json_object *inner = counts.count ? json_put_object(object, key) : NULL;
    for (size_t i = 0; i < counts.count; i++)
        json_put_number(inner, counts.items[i].name, counts.items[i].count);
}

void json_put_share(struct arena *arena, json_object *object, const char *text)
{
    const struct amount *amount = amount_read(arena, text);
    if (!amount)
        return;
    json_object *share = json_put_object(object, "share");
    json_put_number(share, amount->cpus ? "cpus" : "cores",
                    amount->cpus ? amount->cpus : amount->cores);
    if (amount->gpus)
        json_put_number(share, "gpus", amount->gpus);
    put_if_any(share, "gpu_type", amount->gpu_type);
    if (amount->memory_mb)
        json_put_number(share, "memory_mb", amount->memory_mb);
}

static void put_slot(struct arena *arena, json_object *object, const Slot *slot)
{
    json_put_time(arena, object, "start", slot->start);
    json_put_time(arena, object, "end", slot->end);
    json_put_number(object, "node_count", slot_node_count(slot));
    json_put_number(object, "largest_job", slot_largest_job(slot));
    json_object *shards = json_put_array(object, "shards");
    PB_EACH (Shard, shard, slot, shards) {
        if (!shard_has_anything(shard) && !shard_is_absent(shard))
            continue;
        json_object *item = json_add_object(shards);
        json_put_text(item, "partition", shard->partition);
        json_put_text(item, "nodes", shard->nodes);
        json_put_number(item, "node_count", shard->node_count);
        json_put_share(arena, item, shard->amount);
        json_put_counts(arena, item, "licenses", shard->licenses);
        json_put_text(item, "native", shard->native[0] ? shard->native : NULL);
        if (shard->n_natives)
            json_put(item, "natives", render_texts(shard->natives, shard->n_natives));
        put_if_any(item, "queue", shard->n_queues ? shard->queues[0] : "");
        if (shard->n_queues > 1)
            json_put(item, "queues", render_texts(shard->queues, shard->n_queues));
        put_if_any(item, "impaired", shard->impaired);
        put_if_any(item, "trouble", shard->trouble);
        put_if_any(item, "capacity", format_assurance(shard->assurance));
        put_if_any(item, "capacity_problem", shard->unassured);
        if (shard->ready_at)
            json_put_time(arena, item, "ready_at", shard->ready_at);
        if (shard_is_absent(shard))
            json_put_flag(item, "absent", true);
    }
}

static void put_occurrences(struct arena *arena, json_object *object, const Record *record,
                            int64_t now)
{
    const Series *series = record->spec->series;
    if (series->rule[0]) {
        json_put_text(object, "repeat", series->rule);
        json_put_text(object, "tz", series->zone);
    }
    if (series->endless)
        json_put_time(arena, object, "booked_until", series->booked_until);
    if (record->spec->rolling)
        json_put_number(object, "rolling", record->spec->rolling);
    json_object *booked = json_put_array(object, "occurrences");
    json_object *missed = series->endless ? json_put_array(object, "missed") : NULL;
    PB_EACH (Slot, slot, record, slots) {
        json_object *item = json_add_object(missed && slot->problem[0] ? missed : booked);
        json_put_number(item, "number", slot->number);
        json_put_text(item, "state",
                      record->id[0] ? slot_state(arena, record, slot, now) : "pending");
        put_slot(arena, item, slot);
        put_if_any(item, "why", slot->problem);
    }
}

static void put_petition(struct arena *arena, json_object *object, const Record *record)
{
    const Petition *petition = record->petition;
    json_object *request = json_put_object(object, "request");
    if (!petition->is_approved) {
        json_put_number(object, "node_count", spec_most_nodes(arena, record->spec->need));
        json_put_text(request, "asks_for", format_need(arena, record->spec->need));
    }
    json_put_time(arena, request, "lapses_at", petition->lapses_at);
    json_put_flag(request, "earliest", petition->earliest);
    put_if_any(request, "answered_by", petition->answered_by);
    put_if_any(request, petition->is_approved ? "note" : "rejected_because", petition->remark);
}

static void put_update(struct arena *arena, json_object *object, const Record *record)
{
    struct update_counts counts = update_count(arena, record);
    json_put_number(object, "rolling", record->spec->rolling);
    json_put_flag(object, "when_idle", true);
    put_if_any(object, "action", record->spec->action);
    json_object *progress = json_put_object(object, "progress");
    json_put_number(progress, "done", counts.done);
    json_put_number(progress, "out", counts.out);
    json_put_number(progress, "failed", counts.failed);
    json_put_number(progress, "skipped", counts.skipped);
    json_put_number(progress, "waiting", counts.waiting);
    json_put_flag(progress, "stopped", record->update->is_stopped);
    json_object *turns = json_put_array(progress, "nodes"),
                *parts = json_put_array(progress, "partitions");
    PB_EACH (Turn, turn, record->update, turns) {
        json_object *item = json_add_object(turns);
        json_put_text(item, "partition", turn->partition);
        json_put_text(item, "node", turn->node);
        json_put_text(item, "stage", turn_stage_name(turn));
        put_if_any(item, "why", turn->why);
    }
    PB_EACH (UpdatePart, part, record->update, parts) {
        json_object *item = json_add_object(parts);
        json_put_text(item, "partition", part->partition);
        json_put_text(item, "done", part->done);
        json_put_text(item, "skipped", part->skipped);
        json_put_text(item, "waiting", part->waiting);
    }
}

void json_put_people(struct arena *arena, json_object *object, const Record *record)
{
    const Spec *spec = record->spec;
    struct words admitted = access_admitted(spec->access),
                 denied = access_denied(arena, spec->access);
    json_put(object, "users", render_texts(admitted.items, admitted.count));
    json_put(object, "accounts", render_texts(spec->access->accounts, spec->access->n_accounts));
    if (denied.count)
        json_put(object, "denied_users", render_texts(denied.items, denied.count));
}

json_object *render_record(struct arena *arena, const Record *record, int64_t now)
{
    const Spec *spec = record->spec;
    const Slot *slot = update_or_current_slot(arena, record, now);
    json_object *object = json_object_new_object();
    json_put_text(object, "id", record->id[0] ? record->id : NULL);
    json_put_text(object, "name", spec->name);
    json_put_text(object, "kind", kind_name(spec->kind));
    json_put_text(object, "state", record->id[0] ? record_state(arena, record, now) : "pending");
    json_put_text(object, "owner", record->owner[0] ? record->owner : NULL);
    put_slot(arena, object, slot ? slot : PB_NEW(arena, slot));
    /* The batches of rolling maintenance are one stretch of work. */
    if (spec->rolling && record->n_slots) {
        json_put_time(arena, object, "start", record->slots[0]->start);
        json_put_time(arena, object, "end", record_end(record));
    }
    json_put_people(arena, object, record);
    if (spec->access->magnetic)
        json_put_flag(object, "magnetic", true);
    if (spec->access->flex)
        json_put_flag(object, "flex", true);
    if (spec_is_urgent(spec)) {
        json_put_flag(object, "urgent", true);
        json_put_text(object, "jobs", format_eviction(arena, spec->eviction));
    }
    if (spec->replaces_busy)
        json_put_flag(object, "replace_busy", true);
    if (spec->floats_ahead)
        json_put_text(object, "floating", duration_format(arena, spec->floats_ahead));
    json_put_text(object, "creator", record->creator);
    put_if_any(object, "granted_by", record->granted_by);
    if (spec->n_managers)
        json_put(object, "managers", render_texts(spec->managers, spec->n_managers));
    if (record->petition->lapses_at)
        put_petition(arena, object, record);
    if (record->is_hidden)
        json_put_flag(object, "hidden", true);
    struct words jury = record_jurors(arena, record);
    json_put(object, "jury", render_texts(jury.items, jury.count));
    if (record_cost(record))
        json_put_decimal(arena, object, "cost", (double)record_cost(record) / MONEY_UNIT);
    if (record_capacity_cost(record, now))
        json_put_decimal(arena, object, "capacity_cost",
                         (double)record_capacity_cost(record, now) / MONEY_UNIT);
    put_if_any(object, "require", spec->need->filter->require);
    put_if_any(object, "reason", spec->reason);
    put_if_any(object, "degraded_reason", record_trouble(arena, record));
    if (spec->n_mail)
        json_put(object, "mail", render_texts(spec->mail, spec->n_mail));
    if (spec->release_idle)
        json_put_text(object, "release_idle", duration_format(arena, spec->release_idle));
    if (spec->until_released)
        json_put_flag(object, "until_released", true);
    if (spec->expected_length && !spec->floats_ahead && slot)
        json_put_time(arena, object, "expected_end", slot->start + spec->expected_length);
    if (spec->when_idle)
        put_update(arena, object, record);
    if (record->last_slot_number || spec->series->rule[0])
        put_occurrences(arena, object, record, now);
    return object;
}

json_object *render_job(struct arena *arena, const Job *job)
{
    json_object *object = json_object_new_object();
    json_put_text(object, "id", job->id);
    json_put_text(object, "partition", job->partition);
    json_put_text(object, "user", job->user);
    json_put_text(object, "state", job->state);
    json_put_text(object, "nodes", job->nodes);
    json_put_time(arena, object, "end", job->running || job->has_ended ? job->end : 0);
    if (job->has_ended) {
        json_put_time(arena, object, "start", job->start);
        json_put_text(object, "account", job->account[0] ? job->account : NULL);
        json_put_decimal(arena, object, "used_node_hours",
                         (job->weight ? (double)job->weight / NODE_WEIGHT : job->node_count) *
                             (double)job->elapsed / HOUR);
    }
    if (job->lost_node_seconds)
        json_put_decimal(arena, object, "lost_node_hours", (double)job->lost_node_seconds / HOUR);
    put_if_any(object, "outcome", job->effect);
    return object;
}

json_object *render_node_counts(const Slot *slot)
{
    json_object *counts = json_object_new_object();
    PB_EACH (Shard, shard, slot, shards)
        json_put_number(counts, shard->partition, shard->node_count);
    return counts;
}

static void release(void *json)
{
    json_object_put(json);
}

json_object *json_read(struct arena *arena, const char *text)
{
    json_object *json = json_tokener_parse(text);
    arena_defer(arena, release, json);
    return json;
}

json_object *json_get(json_object *object, const char *key)
{
    return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
                                                         : NULL;
}

const char *json_get_text(json_object *object, const char *key)
{
    return text_or_empty(json_object_get_string(json_get(object, key)));
}

struct words json_keys(struct arena *arena, json_object *object)
{
    struct words keys = {0};
    if (!json_object_is_type(object, json_type_object))
        return keys;
    for (struct json_object_iterator at = json_object_iter_begin(object),
                                     end = json_object_iter_end(object);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
        words_add(arena, &keys, json_object_iter_peek_name(&at));
    return keys;
}
