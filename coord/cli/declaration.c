#include "cli/declaration.h"

#include "base/quantity.h"
#include "cli/book.h"
#include "cli/input.h"
#include "plan/spec.h"

#define KEYS \
    "name maintenance nodes hosts all start end duration repeat tz reason users accounts mail " \
    "remind " \
    "partitions queue cpus memory gpus require prefer tolerate spread release-idle allow-absent"

static void take_flag(struct cli *cli, enum flag flag, struct value value)
{
    if (flag == FLAG_ALL || flag == FLAG_SPREAD || flag == FLAG_ALLOW_ABSENT) {
        if (value_flag(value))
            words_add(cli->arena, &cli->flags[flag], "");
    } else if (json_object_is_type(value.json, json_type_int) ||
               json_object_is_type(value.json, json_type_double)) {
        words_add(cli->arena, &cli->flags[flag],
                  arena_printf(cli->arena, "%.15g", json_object_get_double(value.json)));
    } else if (value.json) {
        cli->flags[flag] = value_one_or_more(value);
    }
    if (flag == FLAG_HOSTS && cli_has(cli, flag) && cli->flags[flag].items[0][0] == '@')
        value_fail(value, "write the hosts here, so that the file says all");
}

/* The same file must mean the same tomorrow. */
static int64_t fixed_time(struct cli *cli, enum flag flag)
{
    struct cli later = *cli;
    later.now += 2 * DAY;
    int64_t moment = input_time(cli, flag, input_zone(cli, NULL));
    if (moment != input_time(&later, flag, input_zone(cli, NULL)))
        cli_bad_input(cli, "its %s depends on when the file is applied; give a date and a time",
                      flag_name(flag));
    return moment;
}

static void interpret(struct declaration *entry, bool is_maintenance, char *set)
{
    struct cli *cli = &entry->cli;
    struct error error;
    cli->context = arena_printf(cli->arena, "%s: %s: ", cli->context, cli_value(cli, FLAG_NAME));
    cli_exclude(cli, FLAG_END, FLAG_DURATION);
    if (!cli_has(cli, FLAG_START) || !(cli_has(cli, FLAG_END) || cli_has(cli, FLAG_DURATION)))
        cli_bad_input(cli, "give \"start\", and \"end\" or \"duration\"");
    if (is_maintenance ? cli_has(cli, FLAG_NODES)
                       : cli_has(cli, FLAG_ALL) || cli_has(cli, FLAG_ALLOW_ABSENT))
        cli_bad_input(
            cli,
            "\"all\" and \"allow-absent\" are for \"maintenance\": true, and \"nodes\" is not");
    if (!is_maintenance && !cli_has(cli, FLAG_USERS) && !cli_has(cli, FLAG_ACCOUNTS))
        cli_bad_input(
            cli,
            "give \"users\" or \"accounts\", so that it does not depend on who applies the file");
    entry->start = fixed_time(cli, FLAG_START);
    entry->end = cli_has(cli, FLAG_END) ? fixed_time(cli, FLAG_END)
                                        : entry->start + input_length(cli, FLAG_DURATION);
    if (entry->end <= entry->start)
        cli_bad_input(cli, "it must end after its start");
    entry->spec = book_spec(cli, is_maintenance);
    entry->spec->declared_in = set;
    if (!spec_check(cli->arena, entry->spec, &error) && !entry->spec->series->rule[0])
        cli_bad_input(cli, "%s", error.text);
}

struct declarations declarations_read(struct cli *cli, const char *file)
{
    struct error error;
    struct value root = document_read(cli->arena, file, &error),
                 list = value_at(root, "reservations");
    struct words names = {0};
    value_is_object(root, "name tz reservations");
    struct declarations all = {value_text(value_at(root, "name"), NULL)};
    char *zone = value_text(value_at(root, "tz"), NULL);
    if (!all.name[0] || !text_is_plain(all.name) || strlen(all.name) > 200)
        value_fail(value_at(root, "name"),
                   "give the file a short name, by which its reservations are known");
    if (!list.json)
        value_fail(list, "this key is missing; to delete all of the file's, write []");
    all.count = value_length(list);
    all.items = ARENA_ARRAY(cli->arena, struct declaration, all.count);
    for (size_t i = 0; i < all.count; i++) {
        struct value item = value_item(list, i);
        struct cli *entry = &all.items[i].cli;
        *entry = (struct cli){cli->arena,      .verb = cli->verb,         .json = cli->json,
                              .now = cli->now, .config = cli_config(cli), .context = file};
        value_is_object(item, KEYS);
        char *name = value_text(value_at(item, "name"), NULL);
        if (!name[0] || words_have(names.items, names.count, name))
            value_fail(value_at(item, "name"), "give each a name of its own");
        words_add(cli->arena, &names, name);
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            take_flag(entry, flag, value_at(item, flag_name(flag)));
        if (!cli_has(entry, FLAG_TZ))
            words_add(cli->arena, &entry->flags[FLAG_TZ], zone);
        bool is_maintenance = value_flag(value_at(item, "maintenance"));
        if (root.document->failed)
            break;
        interpret(&all.items[i], is_maintenance, all.name);
    }
    if (root.document->failed)
        cli_bad_input(cli, "%s", error.text);
    return all;
}
