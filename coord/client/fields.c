#include "client/fields.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "client/selection.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/licenses.h"
#include "series/series.h"

struct reading {
    struct arena *arena;
    struct words values;
    bool is_new;
    struct error *error;
};

struct words field_split_names(struct arena *arena, struct words values)
{
    struct words names =
        text_split(arena, text_join(arena, values.items, values.count, ","), ", \t\r\n");
    words_sort(&names);
    return names;
}

/* NULL if the values differ. */
static const char *only_value(const struct reading *reading)
{
    char **values = reading->values.items;
    for (size_t i = 1; i < reading->values.count; i++) {
        if (!text_equal(values[i], values[0])) {
            error_set(reading->error, "it is given twice, as '%.60s' and '%.60s'; give it once",
                      values[0], values[i]);
            return NULL;
        }
    }
    return values[0];
}

static struct words filled_values(const struct reading *reading)
{
    struct words filled = {0};
    for (size_t i = 0; i < reading->values.count; i++) {
        const char *value = text_trim(reading->arena, reading->values.items[i]);
        if (value[0])
            words_add(reading->arena, &filled, value);
    }
    return filled;
}

static bool read_text(const struct reading *reading, void *change)
{
    const char *value = only_value(reading);
    patch_set_text(change, text_or_empty(value));
    return value;
}

static bool read_rule(const struct reading *reading, void *change)
{
    return read_text(reading, change) &&
           series_set_rule(reading->arena, PB_NEW(reading->arena, series), reading->values.items[0],
                           reading->error);
}

static bool read_names(const struct reading *reading, void *change)
{
    struct words names = field_split_names(reading->arena, reading->values);
    patch_set_list(change, names);
    return names.count || !reading->is_new ||
           error_set(reading->error, "it is empty; name at least one, or leave it out");
}

static bool read_denied(const struct reading *reading, void *change)
{
    struct words names = field_split_names(reading->arena, reading->values);
    if (((const ListChange *)change)->is_set)
        return error_set(reading->error,
                         "it admits everyone else, so no users can be named beside it");
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = arena_printf(reading->arena, "%c%s", ACCESS_DENIAL, names.items[i]);
    patch_set_list(change, names);
    return names.count || error_set(reading->error, "it is empty; name at least one");
}

/* A sign must not turn a list of those who are admitted into its opposite. */
static bool read_users(const struct reading *reading, void *change)
{
    if (!read_names(reading, change))
        return false;
    PB_EACH (char, name, (const ListChange *)change, values)
        if (name[0] == ACCESS_DENIAL)
            return error_set(reading->error,
                             "bad user '%.60s': write no sign at the start; to keep users out, "
                             "give --deny-users or --remove-users",
                             name);
    return true;
}

static bool read_added(const struct reading *reading, void *change)
{
    struct words names = field_split_names(reading->arena, reading->values);
    PB_SET_WORDS((ListChange *)change, add, names);
    return names.count || error_set(reading->error, "it is empty; name at least one");
}

static bool read_removed(const struct reading *reading, void *change)
{
    struct words names = field_split_names(reading->arena, reading->values);
    PB_SET_WORDS((ListChange *)change, remove, names);
    return names.count || error_set(reading->error, "it is empty; name at least one");
}

static bool read_length(const struct reading *reading, void *change)
{
    const char *value = only_value(reading);
    int64_t seconds = 0;
    bool good = value && duration_parse(value, &seconds, reading->error);
    patch_set_number(change, (uint64_t)seconds);
    return good;
}

static bool read_memory(const struct reading *reading, void *change)
{
    const char *value = only_value(reading);
    uint64_t megabytes = 0;
    bool good = value && memory_parse(value, &megabytes, reading->error);
    patch_set_number(change, megabytes);
    return good;
}

static bool read_number(const struct reading *reading, NumberChange *change, uint32_t least)
{
    const char *value = only_value(reading);
    uint64_t number = 0;
    if (!value)
        return false;
    if (!text_to_number(text_trim(reading->arena, value), HOSTS_MAX, &number) || number < least)
        return error_set(reading->error, "bad number '%.60s': write a whole number from %u to %d",
                         value, least, HOSTS_MAX);
    patch_set_number(change, number);
    return true;
}

static bool read_cpus(const struct reading *reading, void *change)
{
    return read_number(reading, change, 1);
}

static bool read_gpus(const struct reading *reading, void *change)
{
    return read_number(reading, change, 0);
}

static bool read_switch(const struct reading *reading, void *change)
{
    (void)reading;
    patch_set_flag(change, true);
    return true;
}

static bool read_switch_off(const struct reading *reading, void *change)
{
    (void)reading;
    patch_set_flag(change, false);
    return true;
}

/* Selectors that must all hold are one selector with commas between. */
static bool read_require(const struct reading *reading, void *change)
{
    struct words values = filled_values(reading);
    patch_set_text(change, text_join(reading->arena, values.items, values.count, ","));
    return true;
}

static bool read_prefer(const struct reading *reading, void *change)
{
    patch_set_list(change, filled_values(reading));
    return true;
}

static bool read_tolerate(const struct reading *reading, void *change)
{
    struct arena *arena = reading->arena;
    struct words values = filled_values(reading);
    patch_set_list(change,
                   text_split(arena, text_join(arena, values.items, values.count, ","), ", "));
    return true;
}

/* "none" takes the field away, as an empty value does. */
static bool read_resources(const struct reading *reading, TextChange *change,
                           char *(*parse)(struct arena *arena, const char *text,
                                          struct error *error))
{
    struct words values = filled_values(reading);
    const char *text = text_join(reading->arena, values.items, values.count, ",");
    char *parsed = text_equal(text, "none") ? "" : parse(reading->arena, text, reading->error);
    patch_set_text(change, text_or_empty(parsed));
    return parsed && (parsed[0] || !reading->is_new ||
                      error_set(reading->error, "it is empty; say how much, or leave it out"));
}

static bool read_share(const struct reading *reading, void *change)
{
    return read_resources(reading, change, amount_parse);
}

static bool read_licenses(const struct reading *reading, void *change)
{
    return read_resources(reading, change, licenses_parse);
}

static bool read_nodes(const struct reading *reading, void *change)
{
    const char *value = only_value(reading);
    Need *need = PB_NEW(reading->arena, need);
    bool good = value && selection_parse_count(reading->arena, value, need, reading->error);
    patch_set_nodes(change, need);
    return good;
}

static bool read_hosts(const struct reading *reading, void *change)
{
    struct selection selection = {0};
    for (size_t i = 0; i < reading->values.count; i++)
        if (!selection_add_hosts(reading->arena, &selection, reading->values.items[i],
                                 reading->error))
            return false;
    selection_to_change(reading->arena, &selection, change);
    return selection.total || error_set(reading->error, "it names no host");
}

bool field_read(struct arena *arena, const char *name, struct words values, bool is_new,
                Patch *patch, struct error *error)
{
    const struct {
        const char *name;
        bool (*read)(const struct reading *reading, void *change);
        void *change;
    } fields[] = {
        {"name", read_text, patch->spec->name},
        {"reason", read_text, patch->spec->reason},
        {"users", read_users, patch->spec->users},
        {"deny-users", read_denied, patch->spec->users},
        {"magnetic", read_switch, patch->spec->magnetic},
        {"no-magnetic", read_switch_off, patch->spec->magnetic},
        {"flex", read_switch, patch->spec->flex},
        {"no-flex", read_switch_off, patch->spec->flex},
        {"add-users", read_added, patch->spec->users},
        {"remove-users", read_removed, patch->spec->users},
        {"managers", read_names, patch->spec->managers},
        {"accounts", read_names, patch->spec->accounts},
        {"mail", read_names, patch->spec->mail},
        {"remind", read_length, patch->spec->remind},
        {"release-idle", read_length, patch->spec->release_idle},
        {"repeat", read_rule, patch->spec->rule},
        {"nodes", read_nodes, patch->need},
        {"hosts", read_hosts, patch->need},
        {"partitions", read_names, patch->need->partitions},
        {"spread", read_switch, patch->need->spread},
        {"queue", read_text, patch->need->queue},
        {"cpus", read_cpus, patch->need->cpus},
        {"memory", read_memory, patch->need->memory_mb},
        {"gpus", read_gpus, patch->need->gpus},
        {"require", read_require, patch->need->require},
        {"prefer", read_prefer, patch->need->prefer},
        {"tolerate", read_tolerate, patch->need->tolerate},
        {"share", read_share, patch->need->amount},
        {"licenses", read_licenses, patch->need->licenses},
    };
    for (size_t i = 0; values.count && i < COUNT_OF(fields); i++)
        if (text_equal(name, fields[i].name))
            return fields[i].read(&(struct reading){arena, values, is_new, error},
                                  fields[i].change);
    return true;
}

OccurrenceChoice *field_choose_occurrence(struct arena *arena, const char *text, int64_t moment,
                                          struct zone zone)
{
    OccurrenceChoice *choice = PB_NEW(arena, occurrence_choice);
    int64_t moments[2];
    choice->at = moment;
    text = text_trim(arena, text);
    if (strpbrk(text, ":T @+") || text_starts(text, "now"))
        return choice;
    int64_t midnight = moment_shown(zone, moment) / DAY * DAY;
    moment_resolve(zone, midnight, moments);
    choice->at = MAX(moments[0], 1);
    moment_resolve(zone, midnight + DAY, moments);
    choice->day_end = moments[0];
    return choice;
}
