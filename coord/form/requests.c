#include "form/requests.h"

#include "base/hash.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "client/fields.h"
#include "patch/occurrences.h"
#include "plan/record.h"
#include "plan/spec.h"

#define ORDER_KEYS \
    FORM_ENTRY_KEYS " earliest before rolling when-idle action max-failed until-released request " \
                    "for urgent jobs replace-busy floating key dry-run"
#define SEARCH_KEYS \
    "nodes start duration partitions queue cpus memory gpus require tolerate share licenses tz " \
    "request"
#define CHANGE_KEYS \
    FORM_FIELD_KEYS \
    " add-users remove-users release start end duration extend earliest before " \
    "occurrence tz jobs allow-absent until-released resume rolling max-failed key dry-run"
#define REJECTION_KEYS "reason key dry-run"
#define DELETION_KEYS "occurrence tz jobs key dry-run"

/* The keys that say how a change is made, and change nothing themselves. */
#define MANNER_KEYS "occurrence jobs allow-absent key dry-run"

/* The keys that all occurrences of a series share. */
#define SERIES_KEYS \
    "name reason users add-users remove-users managers accounts mail remind repeat release-idle " \
    "deny-users magnetic flex"

/* An object, a list in it, and one more level so that a wrong type is reported as that. */
#define DEPTH_MAX 3

static bool is_among(const struct form *form, const char *key, const char *keys)
{
    struct words words = text_split(form->arena, keys, " ");
    return words_have(words.items, words.count, key);
}

/* Takes over the value. */
static void put(const struct form *form, const char *name, json_object *value)
{
    const char *key = text_replace(form->arena, name, "_", "-");
    json_put_text(form->spellings, key, name);
    if (json_object_object_get_ex(form->value.json, key, NULL))
        value_fail(value_at(form->value, key), "it is given twice; give it once");
    if (form_has_failed(form))
        json_object_put(value);
    else
        json_put(form->value.json, key, value);
}

struct form form_parse(struct arena *arena, const char *text, size_t length, int64_t now,
                       struct error *error)
{
    struct value given = document_parse_message(arena, length ? text : "{}", DEPTH_MAX, error);
    struct form form = {
        arena, {given.document, json_read(arena, "{}"), ""}, "", now, json_read(arena, "{}")};
    if (length && strlen(text) != length)
        form_refuse(&form, "", "the body has a zero byte in it; send JSON in UTF-8");
    struct words keys = value_keys(given);
    for (size_t i = 0; i < keys.count; i++) {
        json_object *value = json_get(given.json, keys.items[i]);
        if (value)
            put(&form, keys.items[i], json_object_get(value));
    }
    return form;
}

void form_add(const struct form *form, const char *name, const char *text)
{
    bool is_switch = is_among(form, name, "dry-run dry_run request"),
         is_on = !text[0] || text_equal(text, "1") || text_equal(text, "true"),
         is_off = text_equal(text, "0") || text_equal(text, "false");
    put(form, name,
        is_switch && (is_on || is_off) ? json_object_new_boolean(is_on)
                                       : json_object_new_string(text));
}

/* The same as the command's for the same flags, so that either can repeat the other's request. */
static uint64_t fingerprint(const struct form *form, const char *verb)
{
    struct words keys = value_keys(form->value);
    uint64_t hash = hash_text(0, verb);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        bool is_switch = json_object_is_type(json_get(form->value.json, key), json_type_boolean);
        if (is_among(form, key, "dry-run maintenance") || (is_switch && !form_flag(form, key)))
            continue;
        struct words values = is_switch ? (struct words){0} : form_values(form, key);
        hash +=
            hash_text(hash_text(0, key), text_join(form->arena, values.items, values.count, ","));
    }
    return hash ? hash : 1;
}

static void read_retry_key(const struct form *form, const char *verb, Patch *patch)
{
    const char *key = form_text(form, "key");
    if (key && (!key[0] || strlen(key) > NAME_LENGTH_MAX || !text_is_plain(key)))
        form_refuse(form, "key", "an Idempotency-Key must be plain text of 1 to 200 bytes");
    patch->retry_key = text_or_empty(key);
    patch->fingerprint = fingerprint(form, verb);
}

static void read_times(const struct form *form, struct zone zone, Patch *patch)
{
    if (!form_flag(form, "when-idle"))
        form_exclude(form, "end", "duration");
    form_exclude(form, "end", "extend");
    form_exclude(form, "duration", "extend");
    size_t first_digits =
        strspn(text_trim(form->arena, text_or_empty(form_text(form, "start"))), "0123456789");
    patch->start = form_time(form, "start", zone);
    patch->start_is_time_of_day = first_digits == 1 || first_digits == 2;
    patch->end = form_time(form, "end", zone);
    patch->duration = form_length(form, "duration");
    patch->extend = form_length(form, "extend");
    patch->earliest = form_flag(form, "earliest");
    patch->before = form_time(form, "before", zone);
    if (patch->earliest && patch->end)
        form_refuse(form, "end", "with \"earliest\", give a \"duration\" instead");
    if (patch->before && (!patch->earliest || patch->before <= MAX(patch->start, form->now)))
        form_refuse(form, "before", "it goes with \"earliest\", and must be after the start");
    if (patch->end && patch->end <= patch->start)
        form_refuse(form, "end", "it must be after the start");
}

static void read_new_times(const struct form *form, Patch *patch)
{
    Failure failure = FAILURE__INIT;
    read_times(form, form_zone(form, "UTC"), patch);
    patch_set_text(patch->spec->zone, form_has(form, "tz") ? form_text(form, "tz") : "UTC");
    if (patch->start && !patch_check_start(form->arena, patch->start, form->now, &failure))
        form_refuse(form, "start", failure.message);
    if (patch->end && patch->end <= form->now && !form_has(form, "key"))
        form_refuse(form, "end", "it is in the past");
}

static void check_request(const struct form *form, const struct order *order)
{
    if (order->is_maintenance)
        form_refuse(form, "request", "maintenance cannot be requested");
    if (order->patch->earliest && !order->patch->before)
        form_refuse(form, "before", "with \"earliest\", a request needs it, and lapses then");
    if (!order->patch->earliest && !order->patch->start)
        form_refuse(form, "start",
                    "a request lapses at its start; give one that leaves time to answer");
}

static void read_maintenance(const struct form *form, struct order *order)
{
    order->rolling = value_number(value_at(form->value, "rolling"), 0, 1, HOSTS_MAX);
    order->when_idle = form_flag(form, "when-idle");
    order->action = form_text(form, "action");
    order->max_failed = value_number(value_at(form->value, "max-failed"), 0, 1, HOSTS_MAX);
    order->patch->until_released = form_flag(form, "until-released");
    order->floats_ahead = form_length(form, "floating");
    if (order->floats_ahead && (order->patch->end || order->patch->duration))
        form_refuse(form, "floating",
                    "it lasts until it is deleted; leave out the end and the duration");
    if (order->rolling && (!order->is_maintenance || (order->patch->end && !order->when_idle)))
        form_refuse(form, "rolling",
                    "it is for maintenance, with \"when-idle\" or a \"duration\" for each batch");
    if (order->when_idle && !order->rolling)
        form_refuse(form, "when-idle", "it needs \"rolling\"");
    if (!order->when_idle && (order->action || order->max_failed))
        form_refuse(form, order->action ? "action" : "max-failed", "it is for \"when-idle\"");
    if (order->patch->until_released && !order->is_maintenance)
        form_refuse(form, "until-released", "it is only for \"maintenance\": true");
}

struct order form_read_order(const struct form *form)
{
    struct order order = {PB_NEW(form->arena, patch)};
    struct error error;
    value_is_object(form->value, ORDER_KEYS);
    form_read_fields(form, true, order.patch);
    read_new_times(form, order.patch);
    form_read_kind(form, &order);
    order.is_request = form_flag(form, "request");
    order.for_user = form_text(form, "for");
    read_maintenance(form, &order);
    order.over_jobs = order.over_reservations = form_flag(form, "urgent");
    order.replaces_busy = form_flag(form, "replace-busy");
    order.eviction = (Eviction)value_choice(value_at(form->value, "jobs"), EVICTION_WORDS);
    if (form_has(form, "jobs") && !order.over_jobs)
        form_refuse(form, "jobs", "it goes with \"urgent\": true");
    if (!order.patch->end && !order.patch->duration && !order.when_idle && !order.floats_ahead &&
        !order.patch->until_released)
        form_refuse(form, "duration", "say how long: give \"duration\", as in \"4h\", or \"end\"");
    if (order.for_user && !spec_check_user(order.for_user, &error))
        form_refuse(form, "for", error.text);
    if (order.is_request)
        check_request(form, &order);
    if (order.patch->earliest && (order.when_idle || form_has(form, "repeat")))
        form_refuse(form, "earliest", "it is not for a series or \"when-idle\"; give a \"start\"");
    read_retry_key(form, order.is_maintenance ? "maint" : "create", order.patch);
    return order;
}

Patch *form_read_search(const struct form *form)
{
    Patch *patch = PB_NEW(form->arena, patch);
    value_is_object(form->value, SEARCH_KEYS);
    form_read_fields(form, true, patch);
    read_new_times(form, patch);
    patch->duration = patch->duration ? patch->duration : HOUR;
    return patch;
}

bool form_needs_series_zone(const struct form *form)
{
    return !form_has(form, "tz") && (form_has(form, "start") || form_has(form, "end") ||
                                     form_has(form, "before") || form_has(form, "occurrence"));
}

static void read_occurrence(const struct form *form, struct zone zone, Patch *patch)
{
    const char *text = form_text(form, "occurrence");
    int64_t moment = form_time(form, "occurrence", zone);
    if (value_at(form->value, "occurrence").json && !text)
        form_refuse(form, "occurrence", "it is empty; give a day or a time");
    if (text && !form_has_failed(form))
        patch->occurrence = field_choose_occurrence(form->arena, text, moment, zone);
}

static void read_job_policy(const struct form *form, Patch *patch)
{
    static const JobPolicy policies[] = {JOB_POLICY__REFUSE, JOB_POLICY__CANCEL,
                                         JOB_POLICY__DETACH};
    struct value value = value_at(form->value, "jobs");
    patch->job_policy = policies[value_choice(value, "refuse cancel detach")];
    patch->refuses_harm = value.json && patch->job_policy == JOB_POLICY__REFUSE;
}

static void read_release(const struct form *form, Patch *patch)
{
    Patch *hosts = PB_NEW(form->arena, patch);
    struct error error;
    if (!field_read(form->arena, "hosts", form_values(form, "release"), false, hosts, &error))
        form_refuse(form, "release", error.text);
    patch->release = hosts->need->shares;
    patch->n_release = hosts->need->n_shares;
}

static void check_change(const struct form *form, Answer answer)
{
    struct words keys = value_keys(form->value);
    bool changes = answer != ANSWER__NO_ANSWER;
    for (size_t i = 0; i < keys.count && !form_has_failed(form); i++) {
        changes |= !is_among(form, keys.items[i], MANNER_KEYS);
        if (is_among(form, keys.items[i], SERIES_KEYS))
            form_exclude(form, "occurrence", keys.items[i]);
    }
    form_exclude(form, "nodes", "hosts");
    if (!changes)
        form_refuse(form, "", "say what to change, as in {\"extend\": \"2h\"} or {\"nodes\": 32}");
}

static Patch *read_rejection(const struct form *form)
{
    Patch *patch = PB_NEW(form->arena, patch);
    struct error error;
    value_is_object(form->value, REJECTION_KEYS);
    patch->answer = ANSWER__REJECT;
    patch->remark = text_or_empty(form_text(form, "reason"));
    if (!text_trim(form->arena, patch->remark)[0])
        form_refuse(form, "reason", "say why, for the user who asked");
    if (!spec_check_text("reason", patch->remark, REASON_LENGTH_MAX, &error))
        form_refuse(form, "reason", error.text);
    read_retry_key(form, "reject", patch);
    return patch;
}

Patch *form_read_change(const struct form *form, Answer answer, const char *default_zone)
{
    if (answer == ANSWER__REJECT)
        return read_rejection(form);
    Patch *patch = PB_NEW(form->arena, patch);
    value_is_object(form->value, CHANGE_KEYS);
    check_change(form, answer);
    struct zone zone = form_zone(form, default_zone);
    patch->answer = answer;
    patch->allow_absent = form_flag(form, "allow-absent");
    patch->until_released = form_flag(form, "until-released");
    patch->resumes = form_flag(form, "resume");
    patch->rolling = value_number(value_at(form->value, "rolling"), 0, 1, HOSTS_MAX);
    patch->max_failed = value_number(value_at(form->value, "max-failed"), 0, 1, HOSTS_MAX);
    form_read_fields(form, false, patch);
    read_release(form, patch);
    read_times(form, zone, patch);
    read_occurrence(form, zone, patch);
    read_job_policy(form, patch);
    if (form_has(form, "tz") && !patch->occurrence->at)
        patch_set_text(patch->spec->zone, form_text(form, "tz"));
    read_retry_key(form, answer ? "approve" : "alter", patch);
    return patch;
}

Patch *form_read_deletion(const struct form *form, const char *default_zone)
{
    Patch *patch = PB_NEW(form->arena, patch);
    value_is_object(form->value, DELETION_KEYS);
    read_occurrence(form, form_zone(form, default_zone), patch);
    read_job_policy(form, patch);
    read_retry_key(form, "delete", patch);
    patch->skip = patch->occurrence->at != 0;
    return patch;
}
