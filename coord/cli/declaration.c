#include "cli/declaration.h"

#include "base/limits.h"
#include "base/quantity.h"
#include "form/form.h"
#include "plan/spec.h"

/* The same file must mean the same tomorrow. */
static int64_t fixed_time(const struct form *form, const char *key, struct zone zone)
{
    struct form later = *form;
    later.now += 2 * DAY;
    int64_t moment = form_time(form, key, zone);
    if (moment != form_time(&later, key, zone))
        form_refuse(form, key, "it depends on when the file is applied; give a date and a time");
    return moment;
}

static void read_window(const struct form *form, const char *default_zone, Patch *patch)
{
    if (!form_has(form, "start") || form_has(form, "end") == form_has(form, "duration"))
        form_refuse(form, "", "give \"start\", and either \"end\" or \"duration\"");
    struct zone zone = form_zone(form, default_zone);
    int64_t duration = form_length(form, "duration");
    patch_set_text(patch->spec->zone, form_has(form, "tz") ? form_text(form, "tz") : default_zone);
    patch->start = fixed_time(form, "start", zone);
    patch->end = duration ? patch->start + duration : fixed_time(form, "end", zone);
    if (patch->end <= patch->start)
        form_refuse(form, "", "it must end after its start");
}

/* NULL if the form has failed. */
static Spec *make_spec(const struct form *form, const struct order *order)
{
    Failure failure = FAILURE__INIT;
    struct error error;
    Spec *spec = form_has_failed(form) ? NULL : order_to_spec(form->arena, order, &failure);
    if (spec && spec->series->rule[0])
        spec->series->duration = order->patch->end - order->patch->start;
    if (!spec || !spec_check(form->arena, spec, &error))
        form_refuse(form, "", spec ? error.text : failure.message);
    return spec;
}

static struct declaration read_item(const struct form *form, const char *set, const char *zone)
{
    struct order order = {PB_NEW(form->arena, patch)};
    form_read_fields(form, true, order.patch);
    form_read_kind(form, &order);
    if (!order.is_maintenance && !form_has(form, "users") && !form_has(form, "accounts") &&
        !form_has(form, "deny-users"))
        form_refuse(
            form, "",
            "give \"users\" or \"accounts\", so that it does not depend on who applies the file");
    read_window(form, zone, order.patch);
    patch_set_text(order.patch->spec->declared_in, set);
    return (struct declaration){form->origin, order, make_spec(form, &order)};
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
        value_is_object(value, FORM_ENTRY_KEYS);
        char *name = value_text(value_at(value, "name"), NULL);
        if (!name[0] || words_have(names.items, names.count, name))
            value_fail(value_at(value, "name"), "give each a name of its own");
        if (root.document->failed)
            break;
        words_add(cli->arena, &names, name);
        struct form form = {cli->arena, value, arena_printf(cli->arena, "%s: %s: ", file, name),
                            cli->now};
        ARENA_PUSH(cli->arena, all.items, all.count, read_item(&form, all.name, zone));
    }
    if (root.document->failed)
        cli_bad_input(cli, "%s", error.text);
    return all;
}
