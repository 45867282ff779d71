#include "cli/compat/scontrol_settings.h"

#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_resources.h"
#include "cli/compat/times.h"
#include "plan/access.h"
#include "plan/burst_buffer.h"
#include "process/accounts.h"
#include "series/series.h"

#define PURGE_DEFAULT (5 * MINUTE)

/* In the order in which Slurm tries them, which decides what a short form means. */
static const char *const REPEATS[][2] = {{"HOURLY", "FREQ=HOURLY"},
                                         {"DAILY", "daily"},
                                         {"WEEKDAY", "weekdays"},
                                         {"WEEKEND", "FREQ=WEEKLY;BYDAY=SA,SU"},
                                         {"WEEKLY", "weekly"}};

struct setting {
    const char *word, *key, *value;
    char sign; /* '+', '-' or 0 */
};

static int64_t read_time(struct cli *cli, const char *key, const char *text)
{
    struct tm now, fields;
    int64_t moment = 0;
    if (compat_slurm_moment(text, cli->now, &moment))
        return moment;
    if (!compat_slurm_time(text, *localtime_r(&(time_t){cli->now}, &now), &fields))
        cli_bad_input(
            cli,
            "bad %s '%.60s': write YYYY-MM-DD[THH:MM[:SS]], HH:MM, MM/DD[/YY], or now+COUNTunits",
            key, text);
    return MAX(compat_local_time(cli, key, fields), 1);
}

static int64_t read_length(struct cli *cli, const char *key, const char *text)
{
    int64_t seconds = 0;
    if (!compat_slurm_length(text, &seconds))
        cli_bad_input(cli,
                      "bad %s '%.60s': write minutes, minutes:seconds, hours:minutes:seconds or "
                      "days-hours[:minutes[:seconds]]",
                      key, text);
    return seconds;
}

static bool read_repeat(struct cli *cli, struct settings *settings, const char *name,
                        const char *typed)
{
    for (size_t i = 0; i < COUNT_OF(REPEATS); i++) {
        if (!scontrol_is_word(name, REPEATS[i][0], 1))
            continue;
        if (settings->repeat && settings->repeat != REPEATS[i][1])
            compat_refuse(cli, typed, "a reservation repeats in one way only");
        settings->repeat = REPEATS[i][1];
        settings->repeats = typed;
        return true;
    }
    return false;
}

static void read_flag(struct cli *cli, struct settings *settings, char *flag, bool removes)
{
    const struct {
        const char *name;
        size_t least;
        const char **place;
    } plain[] = {
        {"MAINTENANCE", 3, &settings->maintenance},  {"OVERLAP", 1, &settings->overlaps},
        {"IGNORE_JOBS", 1, &settings->ignores_jobs}, {"STATIC_ALLOC", 1, &settings->keeps_nodes},
        {"SPEC_NODES", 3, &settings->keeps_nodes},   {"PART_NODES", 2, &settings->whole_queue},
        {"REPLACE", 1, &settings->replaces_busy},    {"REPLACE_DOWN", 8, &settings->replaces_nodes},
        {"ANY_NODES", 1, &settings->any_nodes},      {"LICENSE_ONLY", 1, &settings->any_nodes},
        {"TIME_FLOAT", 1, &settings->floats}};
    const char *typed = arena_printf(cli->arena, "Flags%s=%s", removes ? "-" : "", flag),
               *name = strsep(&flag, "=");
    if (scontrol_is_word(name, "PURGE_COMP", 2)) {
        int64_t idle = flag ? read_length(cli, "PURGE_COMP", flag) : PURGE_DEFAULT;
        if (!idle && !removes)
            compat_refuse(cli, typed, "give a time of a second or more");
        settings->release_idle = removes ? 0 : idle;
        settings->has_release_idle = true;
        return;
    }
    int *sign = flag                                    ? NULL
                : scontrol_is_word(name, "MAGNETIC", 3) ? &settings->magnetic
                : scontrol_is_word(name, "FLEX", 1)     ? &settings->flex
                                                        : NULL;
    if (sign) {
        *sign = removes ? -1 : 1;
        return;
    }
    if (removes)
        compat_refuse(
            cli, typed,
            "only PURGE_COMP, MAGNETIC and FLEX can be taken away; book a new reservation");
    for (size_t i = 0; !flag && i < COUNT_OF(plain); i++) {
        if (scontrol_is_word(name, plain[i].name, plain[i].least)) {
            *plain[i].place = typed;
            return;
        }
    }
    if (flag || !read_repeat(cli, settings, name, typed))
        compat_refuse(cli, typed, "resv has nothing like it");
}

/* A sign holds for the flags after it too. */
static void read_flags(struct cli *cli, struct settings *settings, struct setting setting)
{
    struct words flags = text_split(cli->arena, setting.value, ",");
    for (size_t i = 0; i < flags.count; i++) {
        char *flag = flags.items[i];
        if (*flag == '+' || *flag == '-')
            setting.sign = *flag++;
        read_flag(cli, settings, flag, setting.sign == '-');
    }
}

static void read_names(struct cli *cli, const char **place, struct setting setting)
{
    char separator[] = {',', setting.sign, '\0'};
    if (*place)
        compat_refuse(cli, setting.word, "the key is given twice; give one list");
    *place = arena_printf(cli->arena, "%s%s", separator + 1,
                          text_replace(cli->arena, setting.value, ",", separator));
}

/* Slurm counts in whole minutes. */
static void read_duration(struct cli *cli, struct settings *settings, struct setting setting)
{
    settings->length = (read_length(cli, "Duration", setting.value) + MINUTE - 1) / MINUTE * MINUTE;
    settings->length_sign = setting.sign == '+' ? 1 : setting.sign ? -1 : 0;
    if (!settings->length && !setting.sign)
        compat_refuse(cli, setting.word, "give a minute or more, or UNLIMITED for a year");
    if (setting.sign && !text_is_digit(setting.value[0]))
        compat_refuse(cli, setting.word, "give the whole new value");
}

/* The keys that take += and -= too. Returns whether it is one. */
static bool read_editable(struct cli *cli, struct settings *settings, struct setting setting)
{
    if (scontrol_is_word(setting.key, "Users", 1))
        read_names(cli, &settings->users, setting);
    else if (scontrol_is_word(setting.key, "Groups", 1))
        read_names(cli, &settings->groups, setting);
    else if (scontrol_is_word(setting.key, "Accounts", 1))
        read_names(cli, &settings->accounts, setting);
    else if (scontrol_is_word(setting.key, "Flags", 2))
        read_flags(cli, settings, setting);
    else if (scontrol_is_word(setting.key, "Duration", 1))
        read_duration(cli, settings, setting);
    else if (scontrol_is_word(setting.key, "Nodes", 5))
        settings->nodes = arena_printf(cli->arena, "%.1s%s", &setting.sign, setting.value);
    else
        return false;
    return true;
}

static void read_plain(struct cli *cli, struct settings *settings, struct setting setting)
{
    const char *key = setting.key, *value = setting.value;
    if (scontrol_is_word(key, "ReservationName", 1) || scontrol_is_word(key, "Reservations", 3))
        settings->name = value[0] ? value : NULL;
    else if (scontrol_is_word(key, "StartTime", 1))
        settings->start = read_time(cli, "StartTime", value);
    else if (scontrol_is_word(key, "EndTime", 1))
        settings->end = read_time(cli, "EndTime", value);
    else if (scontrol_is_word(key, "NodeCnt", 5) || scontrol_is_word(key, "NodeCount", 5))
        settings->node_count = resources_read_node_count(cli, setting.word, value);
    else if (scontrol_is_word(key, "PartitionName", 1))
        settings->queue = value;
    else if (scontrol_is_word(key, "Comment", 3))
        settings->comment = value;
    else if (scontrol_is_word(key, "Features", 2) && !strpbrk(value, "|[*(!"))
        settings->features = text_replace(cli->arena, value, "&", ",");
    else if (!resources_read(cli, settings, setting.word, key, value))
        compat_refuse(cli, setting.word,
                      scontrol_is_word(key, "Features", 2) ? "features can only be joined with &"
                                                           : "resv has nothing like it");
}

struct settings settings_read(const struct scontrol *line)
{
    struct cli *cli = line->cli;
    struct settings settings = {0};
    for (size_t i = 0; i < line->words.count; i++) {
        const char *word = line->words.items[i];
        size_t length = strcspn(word, "=");
        if (!word[length]) {
            bool skips = scontrol_is_word(word, "Skip", 4) && line->action == SCONTROL_UPDATE;
            if (!skips && strncasecmp(word, "res", 3) != 0)
                cli_bad_input(cli, "'%.60s' is not KEY=VALUE", word);
            settings.skips |= skips;
            continue;
        }
        struct setting setting = {word, .value = word + length + 1};
        if (length && strchr("+-", word[length - 1]))
            setting.sign = word[--length];
        setting.key = arena_strndup(cli->arena, word, length);
        if (read_editable(cli, &settings, setting))
            continue;
        if (setting.sign)
            compat_refuse(cli, word, "give the whole new value");
        read_plain(cli, &settings, setting);
    }
    return settings;
}

const char *settings_flag_of_rule(struct cli *cli, const char *rule)
{
    for (size_t i = 0; i < COUNT_OF(REPEATS); i++) {
        Series *series = PB_NEW(cli->arena, series);
        struct error error;
        if (series_set_rule(cli->arena, series, REPEATS[i][1], &error) &&
            text_equal(series->rule, rule))
            return REPEATS[i][0];
    }
    return NULL;
}

/* As resv writes it: a user by name, and a group with @. */
static char *spell(struct cli *cli, const char *key, const char *name)
{
    uint64_t uid = 0;
    if (key[0] == 'U' && text_to_number(name, INT32_MAX, &uid) &&
        !accounts_has_user(cli->arena, name))
        return accounts_user_name(cli->arena, (uid_t)uid);
    return arena_printf(cli->arena, "%s%s", key[0] == 'G' ? "@" : "", name);
}

static void edit_names(struct cli *cli, struct words *names, const char *key, const char *list)
{
    struct words given = text_split(cli->arena, text_or_empty(list), ","), removed = {0},
                 added = {0}, kept = {0};
    bool replaces = list && list[0] != '+' && list[0] != '-';
    for (size_t i = 0; i < given.count; i++) {
        const char *item = given.items[i], *typed = arena_printf(cli->arena, "%s=%s", key, item);
        bool is_signed = item[0] == '+' || item[0] == '-';
        char *name = spell(cli, key, item + is_signed);
        if (item[0] == '-' && !words_have(names->items, names->count, name))
            compat_refuse(
                cli, typed,
                "it is not in the list. Only users can be denied, and only in place of the list");
        if (is_signed == replaces)
            compat_refuse(cli, typed, "give every name a sign, or none");
        words_add(cli->arena, item[0] == '-' ? &removed : &added, name);
    }
    for (size_t i = 0; i < names->count; i++)
        if (replaces ? (names->items[i][0] == '@') != (key[0] == 'G')
                     : !words_have(removed.items, removed.count, names->items[i]))
            words_add(cli->arena, &kept, names->items[i]);
    words_add_copies(cli->arena, &kept, added);
    *names = kept;
}

static struct words read_denied(struct cli *cli, const char *list)
{
    struct words names = text_split(cli->arena, list, ",");
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] != '-')
            compat_refuse(cli, arena_printf(cli->arena, "Users=%s", names.items[i]),
                          "give every name a minus, or none");
        names.items[i] = arena_printf(cli->arena, "%c%s", ACCESS_DENIAL,
                                      spell(cli, "Users", names.items[i] + 1));
    }
    return names;
}

static void apply_access(struct cli *cli, const struct settings *settings, const Access *before,
                         SpecChange *change)
{
    struct words users = PB_WORDS(before, users), accounts = PB_WORDS(before, accounts);
    char sign = text_or_empty(settings->users)[0];
    if (access_denies(before) && (sign == '-' || sign == '+'))
        compat_refuse(
            cli, arena_printf(cli->arena, "Users=%s", settings->users),
            "give the whole list of those who are denied, with 'resv alter --deny-users'");
    if (sign == '-' && !users.count)
        users = read_denied(cli, settings->users);
    else
        edit_names(cli, &users, "Users", settings->users);
    edit_names(cli, &users, "Groups", settings->groups);
    edit_names(cli, &accounts, "Accounts", settings->accounts);
    if (!users.count && !accounts.count)
        cli_bad_input(cli, "a reservation needs Users, Groups or Accounts");
    patch_set_list(change->users, users);
    patch_set_list(change->accounts, accounts);
}

/* Licenses and BurstBuffer are one list in resv, and each key leaves the other's part as it is.
 * NULL if the line has neither. */
static const char *merge_licenses(struct arena *arena, const struct settings *settings,
                                  const char *before)
{
    struct slurm_counted old = burst_buffer_split(arena, before);
    uint64_t bytes = settings->names_burst_buffer ? settings->burst_buffer_bytes
                                                  : burst_buffer_bytes(old.burst_buffer);
    if (!settings->licenses && !settings->names_burst_buffer)
        return NULL;
    return arena_printf(arena, "%s,%s", settings->licenses ? settings->licenses : old.licenses,
                        burst_buffer_add(arena, "", bytes));
}

void settings_apply(struct cli *cli, const struct settings *settings, const Spec *before,
                    bool names_hosts, Patch *patch)
{
    const char *licenses = merge_licenses(cli->arena, settings, before->need->licenses);
    if (settings->maintenance && (settings->resources || licenses))
        compat_refuse(cli, settings->maintenance, "maintenance takes whole nodes, and no licences");
    if (licenses && !text_split(cli->arena, licenses, ",").count)
        patch_set_text(patch->need->licenses, "");
    else
        compat_read_value(cli, "Licenses", "licenses", licenses, patch);
    if (names_hosts ? settings->replaces_nodes : settings->keeps_nodes)
        compat_refuse(cli, names_hosts ? settings->replaces_nodes : settings->keeps_nodes,
                      "resv replaces the nodes of a NodeCnt, and never those of Nodes or of "
                      "maintenance");
    if (settings->replaces_busy && (names_hosts || settings->resources))
        compat_refuse(cli, settings->replaces_busy,
                      "it is for a NodeCnt of whole nodes, and not for maintenance");
    apply_access(cli, settings, before->access, patch->spec);
    compat_read_value(cli, "Features", "require", settings->features, patch);
    compat_read_value(cli, "Comment", "reason", settings->comment, patch);
    compat_read_value(cli, "Flags", "repeat", settings->repeat, patch);
    if (settings->magnetic)
        patch_set_flag(patch->spec->magnetic, settings->magnetic > 0);
    if (settings->flex)
        patch_set_flag(patch->spec->flex, settings->flex > 0);
    if (settings->has_release_idle)
        patch_set_number(patch->spec->release_idle, (uint64_t)settings->release_idle);
}
