#include "cli/declaration.h"

#include "base/limits.h"
#include "base/quantity.h"
#include "client/fields.h"
#include "plan/spec.h"
#include "series/series.h"

/* The keys that field_read takes as text, and then all the others. */
#define FIELD_KEYS \
    "name nodes hosts repeat reason users accounts mail remind partitions queue cpus memory gpus " \
    "require prefer tolerate release-idle"
#define KEYS FIELD_KEYS " maintenance all start end duration tz spread allow-absent"

/* One reservation of the file. */
struct item {
    struct cli *cli;
    struct value value;
    const char *origin;
};

static _Noreturn void refuse(const struct item *item, const char *key, const char *why)
{
    const struct document *document = item->value.document;
    if (document->failed)
        cli_bad_input(item->cli, "%s", document->error->text);
    cli_bad_input(item->cli, "%s%s%s%s", item->origin, key, key[0] ? ": " : "", why);
}

/* A text, a number, or a list of texts. None if the key is absent. */
static struct words values_of(const struct item *item, const char *key)
{
    struct value value = value_at(item->value, key);
    struct words values = {0};
    if (json_object_is_type(value.json, json_type_int) ||
        json_object_is_type(value.json, json_type_double))
        words_add(item->cli->arena, &values,
                  arena_printf(item->cli->arena, "%.15g", json_object_get_double(value.json)));
    else if (value.json)
        values = value_one_or_more(value);
    return values;
}

/* NULL if the key is absent. */
static const char *text_of(const struct item *item, const char *key)
{
    struct words values = values_of(item, key);
    if (values.count > 1)
        refuse(item, key, "give one value");
    return values.count ? values.items[0] : NULL;
}

static bool has(const struct item *item, const char *key)
{
    return values_of(item, key).count;
}

/* The same file must mean the same tomorrow. */
static int64_t fixed_time(const struct item *item, const char *key, struct zone zone)
{
    int64_t now = item->cli->now, moment = 0, later = 0;
    struct error error;
    if (!moment_parse(text_of(item, key), now, zone, &moment, &error) ||
        !moment_parse(text_of(item, key), now + 2 * DAY, zone, &later, &error))
        refuse(item, key, error.text);
    if (moment != later)
        refuse(item, key, "it depends on when the file is applied; give a date and a time");
    return moment;
}

static void read_window(const struct item *item, const char *default_zone, Patch *patch)
{
    const char *zone_name = has(item, "tz") ? text_of(item, "tz") : default_zone;
    struct zone zone;
    struct error error;
    int64_t duration = 0;
    if (!has(item, "start") || has(item, "end") == has(item, "duration"))
        refuse(item, "", "give \"start\", and either \"end\" or \"duration\"");
    if (!series_find_zone(zone_name, &zone, &error))
        refuse(item, "tz", error.text);
    if (has(item, "duration") && !duration_parse(text_of(item, "duration"), &duration, &error))
        refuse(item, "duration", error.text);
    patch_set_text(patch->spec->zone, zone_name);
    patch->start = fixed_time(item, "start", zone);
    patch->end = has(item, "end") ? fixed_time(item, "end", zone) : patch->start + duration;
    if (patch->end <= patch->start)
        refuse(item, "", "it must end after its start");
}

static void read_fields(const struct item *item, Patch *patch)
{
    struct words keys = text_split(item->cli->arena, FIELD_KEYS, " "),
                 hosts = values_of(item, "hosts");
    struct error error;
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.items[i][0] == '@')
            refuse(item, "hosts", "write the hosts here, so that the file says all");
    for (size_t i = 0; i < keys.count; i++)
        if (!field_read(item->cli->arena, keys.items[i], values_of(item, keys.items[i]), true,
                        patch, &error))
            refuse(item, keys.items[i], error.text);
    patch_set_flag(patch->need->spread, value_flag(value_at(item->value, "spread")));
}

static void read_kind(const struct item *item, struct order *order)
{
    bool is_all = value_flag(value_at(item->value, "all")),
         allows_absent = value_flag(value_at(item->value, "allow-absent")),
         has_hosts = has(item, "hosts");
    order->is_maintenance = value_flag(value_at(item->value, "maintenance"));
    if (order->is_maintenance ? has(item, "nodes") : is_all || allows_absent)
        refuse(item, "",
               "\"all\" and \"allow-absent\" are for \"maintenance\": true, and \"nodes\" is not");
    if (order->is_maintenance && is_all == (has_hosts || has(item, "partitions")))
        refuse(item, "", "say which nodes: give either \"all\", or \"partitions\" or \"hosts\"");
    if (!order->is_maintenance && has(item, "nodes") == has_hosts)
        refuse(item, "", "say which nodes: give either \"nodes\" or \"hosts\"");
    if (!order->is_maintenance && !has(item, "users") && !has(item, "accounts"))
        refuse(
            item, "",
            "give \"users\" or \"accounts\", so that it does not depend on who applies the file");
    order->patch->need->whole = order->is_maintenance && !has_hosts;
    patch_set_flag(order->patch->spec->allow_absent, allows_absent);
}

static struct declaration read_item(const struct item *item, const char *set, const char *zone)
{
    struct arena *arena = item->cli->arena;
    struct declaration wanted = {item->origin, {PB_NEW(arena, patch)}};
    Failure failure = FAILURE__INIT;
    struct error error;
    read_fields(item, wanted.order.patch);
    read_kind(item, &wanted.order);
    read_window(item, zone, wanted.order.patch);
    patch_set_text(wanted.order.patch->spec->declared_in, set);
    if (!(wanted.spec = order_to_spec(arena, &wanted.order, &failure)))
        refuse(item, "", failure.message);
    if (wanted.spec->series->rule[0])
        wanted.spec->series->duration = wanted.order.patch->end - wanted.order.patch->start;
    if (!spec_check(arena, wanted.spec, &error))
        refuse(item, "", error.text);
    return wanted;
}

struct declarations declarations_read(struct cli *cli, const char *file)
{
    struct error error;
    struct value root = document_read(cli->arena, file, &error),
                 list = value_at(root, "reservations");
    struct words names = {0};
    value_is_object(root, "name tz reservations");
    struct declarations all = {value_text(value_at(root, "name"), NULL)};
    const char *zone = value_text(value_at(root, "tz"), NULL);
    if (!all.name[0] || !text_is_plain(all.name) || strlen(all.name) > NAME_LENGTH_MAX)
        value_fail(value_at(root, "name"),
                   "give the file a short name, by which its reservations are known");
    if (!list.json)
        value_fail(list, "this key is missing; to delete all of the file's, write []");
    for (size_t i = 0; i < value_length(list); i++) {
        struct value value = value_item(list, i);
        value_is_object(value, KEYS);
        char *name = value_text(value_at(value, "name"), NULL);
        if (!name[0] || words_have(names.items, names.count, name))
            value_fail(value_at(value, "name"), "give each a name of its own");
        if (root.document->failed)
            break;
        words_add(cli->arena, &names, name);
        struct item item = {cli, value, arena_printf(cli->arena, "%s: %s: ", file, name)};
        ARENA_PUSH(cli->arena, all.items, all.count, read_item(&item, all.name, zone));
    }
    if (root.document->failed)
        cli_bad_input(cli, "%s", error.text);
    return all;
}
