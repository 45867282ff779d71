#include "form/form.h"

#include "base/invariant.h"
#include "base/quantity.h"
#include "client/fields.h"
#include "patch/occurrences.h"
#include "plan/spec.h"
#include "series/series.h"
#include "view/json.h"

void form_refuse(const struct form *form, const char *key, const char *why)
{
    struct document *document = form->value.document;
    if (document->failed)
        return;
    document->failed = true;
    document->failed_path = key;
    error_set(document->error, "%s%s%s%s", form->origin, key, key[0] ? ": " : "", why);
}

const char *form_spelling(const struct form *form, const char *key)
{
    const char *written = json_get_text(form->spellings, key);
    return written[0] ? written : key;
}

/* A share or licences may be written as they are shown. */
static struct words items_of(const struct form *form, struct value object)
{
    struct words keys = value_keys(object), items = {0};
    const char *type = json_get_text(object.json, "gpu_type");
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *text = json_get_text(object.json, key);
        if (text_equal(key, "memory_mb"))
            words_add(form->arena, &items, arena_printf(form->arena, "memory=%sM", text));
        else if (text_equal(key, "gpus") && type[0])
            words_add(form->arena, &items, arena_printf(form->arena, "gpus=%s:%s", type, text));
        else if (!text_equal(key, "gpu_type") || !json_get(object.json, "gpus"))
            words_add(form->arena, &items, arena_printf(form->arena, "%s=%s", key, text));
    }
    if (!keys.count)
        value_fail(object, "it is empty; leave it out, or write \"none\"");
    return items;
}

struct words form_values(const struct form *form, const char *key)
{
    struct value value = value_at(form->value, key);
    struct words values = {0};
    json_type type = json_object_get_type(value.json);
    if (type == json_type_int || type == json_type_double)
        words_add(form->arena, &values,
                  arena_printf(form->arena, "%.15g", json_object_get_double(value.json)));
    else if (type == json_type_string || type == json_type_array)
        values = value_one_or_more(value);
    else if (type == json_type_object && (text_equal(key, "share") || text_equal(key, "licenses")))
        values = items_of(form, value);
    else if (value.json)
        value_fail(value, "it must be text, a number or a list of texts");
    return values;
}

bool form_has(const struct form *form, const char *key)
{
    return form_values(form, key).count;
}

const char *form_text(const struct form *form, const char *key)
{
    struct words values = form_values(form, key);
    if (values.count > 1)
        form_refuse(form, key, "give one value");
    return values.count ? values.items[0] : NULL;
}

bool form_flag(const struct form *form, const char *key)
{
    return value_flag(value_at(form->value, key));
}

int64_t form_time(const struct form *form, const char *key, struct zone zone)
{
    const char *text = form_text(form, key);
    struct error error;
    int64_t moment = 0;
    if (text && !moment_parse(text, form->now, zone, &moment, &error))
        form_refuse(form, key, error.text);
    return text ? MAX(moment, 1) : 0;
}

int64_t form_length(const struct form *form, const char *key)
{
    const char *text = form_text(form, key);
    struct error error;
    int64_t seconds = 0;
    if (text && !duration_parse(text, &seconds, &error))
        form_refuse(form, key, error.text);
    else if (text && !seconds)
        form_refuse(form, key, "it must be more than zero");
    return seconds;
}

struct zone form_zone(const struct form *form, const char *fallback)
{
    const char *name = form_text(form, "tz");
    struct zone zone;
    struct error error;
    if (series_find_zone(name ? name : fallback, &zone, &error))
        return zone;
    form_refuse(form, "tz", error.text);
    return moment_utc();
}

void form_exclude(const struct form *form, const char *one, const char *other)
{
    if (value_at(form->value, one).json && value_at(form->value, other).json)
        form_refuse(form, other,
                    arena_printf(form->arena, "it does not go with \"%s\"; give one of them", one));
}

static bool names_a_file(struct words hosts)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.items[i][0] == '@')
            return true;
    return false;
}

static void read_field(const struct form *form, const char *key, bool is_new, Patch *patch)
{
    struct error error;
    if (!value_at(form->value, key).json)
        return;
    FlagChange *flag = text_equal(key, "spread")     ? patch->need->spread
                       : text_equal(key, "magnetic") ? patch->spec->magnetic
                       : text_equal(key, "flex")     ? patch->spec->flex
                                                     : NULL;
    if (flag) {
        patch_set_flag(flag, form_flag(form, key));
        return;
    }
    struct words values = form_values(form, key);
    if (!values.count && !is_new)
        words_add(form->arena, &values, "");
    if (text_equal(key, "hosts") && names_a_file(values))
        form_refuse(form, key, "write the hosts here, and not the name of a file");
    else if (!field_read(form->arena, key, values, is_new, patch, &error))
        form_refuse(form, key, error.text);
}

static struct words field_keys(struct arena *arena)
{
    return text_split(arena, FORM_FIELD_KEYS " add-users remove-users", " ");
}

void form_read_fields(const struct form *form, bool is_new, Patch *patch)
{
    struct words keys = field_keys(form->arena);
    for (size_t i = 0; i < keys.count && !form_has_failed(form); i++)
        read_field(form, keys.items[i], is_new, patch);
}

void form_read_kind(const struct form *form, struct order *order)
{
    bool is_all = form_flag(form, "all"), allows_absent = form_flag(form, "allow-absent"),
         has_hosts = form_has(form, "hosts"), has_nodes = form_has(form, "nodes");
    order->is_maintenance = form_flag(form, "maintenance");
    if (!order->is_maintenance && (is_all || allows_absent))
        form_refuse(form, is_all ? "all" : "allow-absent", "it is only for \"maintenance\": true");
    if (order->is_maintenance && has_nodes)
        form_refuse(form, "nodes",
                    "maintenance takes \"all\", \"partitions\" or \"hosts\" instead");
    bool has_some = has_hosts || form_has(form, "partitions");
    if (order->is_maintenance && (is_all ? has_some : !has_some && !form_has(form, "queue")))
        form_refuse(
            form, "all",
            "say which nodes: give either \"all\", or \"partitions\", \"queue\" or \"hosts\"");
    if (!order->is_maintenance && has_nodes == has_hosts &&
        (has_nodes || !form_has(form, "licenses")))
        form_refuse(form, "nodes",
                    "say which nodes: give either \"nodes\" or \"hosts\", or only \"licenses\"");
    order->patch->need->whole = order->is_maintenance && !has_hosts;
    patch_set_flag(order->patch->spec->allow_absent, allows_absent);
}

/* Tries the key on a reservation of one node for an hour. */
static bool is_valid_alone(const struct form *form, const char *key)
{
    struct order order = {PB_NEW(form->arena, patch)};
    Failure failure = FAILURE__INIT;
    struct error error;
    order.patch->need->min_nodes = order.patch->need->max_nodes = 1;
    patch_set_text(order.patch->spec->zone, "UTC");
    read_field(form, key, false, order.patch);
    Spec *spec = order_to_spec(form->arena, &order, &failure);
    if (spec && spec->series->rule[0])
        spec->series->duration = HOUR;
    return spec && spec_check(form->arena, spec, &error);
}

const char *form_find_invalid_key(const struct form *form)
{
    struct words keys = field_keys(form->arena);
    for (size_t i = 0; i < keys.count; i++)
        if (value_at(form->value, keys.items[i]).json && !is_valid_alone(form, keys.items[i]))
            return keys.items[i];
    struct zone zone = form_zone(form, "UTC");
    Failure failure = FAILURE__INIT;
    int64_t start = form_time(form, "start", zone), end = form_time(form, "end", zone);
    if (start && !patch_check_start(form->arena, start, form->now, &failure))
        return "start";
    return end && end < form->now ? "end" : NULL;
}
