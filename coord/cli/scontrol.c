/* scontrol: Slurm's words for reservations. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/habits.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/record.h"

struct order {
    const Record *record; /* NULL for a create */
    bool maintenance, all_nodes, skips;
    const char *only_for_maintenance, *only_for_hosts, *only_for_counts; /* a flag that was given */
    struct words users, accounts;
    bool sets_users, sets_accounts;
};

/* Slurm takes any start of a word that is long enough, in any case. */
static bool is_word(const char *typed, const char *word, size_t least)
{
    return strlen(typed) >= least && strncasecmp(typed, word, strlen(typed)) == 0;
}

static int64_t read_time(struct cli *cli, const char *key, const char *text)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", MINUTE}, {"hours", HOUR}, {"days", DAY}, {"weeks", 7 * DAY}};
    struct tm now, fields;
    uint64_t seconds;
    if (strncasecmp(text, "uts", 3) == 0 && text_to_number(text + 3, TIME_MAX, &seconds))
        return (int64_t)seconds;
    if (strncasecmp(text, "now", 3) == 0 &&
        (!text[3] || (strchr("+-", text[3]) && text_is_digit(text[4])))) {
        char *unit;
        int64_t count = strtoll(text + 3, &unit, 10);
        for (size_t i = 0; i < COUNT_OF(units) && llabs(count) < INT32_MAX; i++)
            if (is_word(unit, units[i].name, i ? 3 : 0))
                return cli->now + count * units[i].seconds;
    }
    if (!habit_slurm_time(text, *localtime_r(&(time_t){cli->now}, &now), &fields))
        cli_bad_input(
            cli,
            "bad %s '%.60s': write YYYY-MM-DD[THH:MM[:SS]], HH:MM, MM/DD[/YY], or now+COUNTunits",
            key, text);
    return habit_local_time(cli, key, fields);
}

static int64_t read_length(struct cli *cli, const char *key, const char *text)
{
    int64_t seconds = 0;
    if (!habit_slurm_length(text, &seconds))
        cli_bad_input(cli,
                      "bad %s '%.60s': write minutes, minutes:seconds, hours:minutes:seconds or "
                      "days-hours[:minutes[:seconds]]",
                      key, text);
    return seconds;
}

static void read_flag(struct cli *cli, struct order *order, char *flag)
{
    static const char *const repeats[][2] = {{"HOURLY", "FREQ=HOURLY"},
                                             {"DAILY", "daily"},
                                             {"WEEKLY", "weekly"},
                                             {"WEEKDAY", "weekdays"},
                                             {"WEEKEND", "FREQ=WEEKLY;BYDAY=SA,SU"}};
    for (size_t i = 0; i < COUNT_OF(repeats); i++) {
        if (strcasecmp(flag, repeats[i][0]) == 0) {
            habit_set(cli, FLAG_REPEAT, "%s", repeats[i][1]);
            return;
        }
    }
    if (is_word(flag, "MAINTENANCE", 5) && (!order->record || order->maintenance))
        order->maintenance = true;
    else if (is_word(flag, "IGNORE_JOBS", 3) || is_word(flag, "OVERLAP", 3))
        order->only_for_maintenance = flag;
    else if (is_word(flag, "STATIC_ALLOC", 3) || is_word(flag, "SPEC_NODES", 3))
        order->only_for_hosts = flag;
    else if (strcasecmp(flag, "REPLACE_DOWN") == 0)
        order->only_for_counts = flag;
    else if (strncasecmp(flag, "PURGE_COMP", 10) == 0 && (!flag[10] || flag[10] == '='))
        habit_set(cli, FLAG_RELEASE_IDLE, "%" PRId64 "s",
                  flag[10] ? read_length(cli, "PURGE_COMP", flag + 11) : 5 * MINUTE);
    else
        habit_refuse(cli, arena_printf(cli->arena, "Flags=%s", flag), "resv has nothing like it");
}

/* `sign` is '+', '-' or '='. `prefix` marks groups. */
static void edit_names(struct cli *cli, struct words *names, const char *key, char sign,
                       const char *list, const char *prefix)
{
    struct words given = text_split(cli->arena, list, ","), kept = {0};
    for (size_t i = 0; i < given.count; i++) {
        if (given.items[i][0] == '-')
            habit_refuse(cli, arena_printf(cli->arena, "%s=%s", key, given.items[i]),
                         "list those who are admitted, not those who are not");
        given.items[i] = arena_printf(cli->arena, "%s%s", prefix, given.items[i]);
    }
    for (size_t i = 0; i < names->count; i++)
        if (sign == '=' ? (names->items[i][0] == '@') != (prefix[0] == '@')
                        : !words_have(given.items, given.count, names->items[i]))
            words_add(cli->arena, &kept, names->items[i]);
    if (sign != '-')
        words_add_copies(cli->arena, &kept, given);
    *names = kept;
}

static void read_nodes(struct cli *cli, struct order *order, const char *key, const char *value)
{
    bool is_count = !is_word(key, "Nodes", 5);
    size_t digits = strspn(value, "0123456789");
    uint64_t count = MIN(strtoull(value, NULL, 10), HOSTS_MAX + 1);
    if (is_count && (!digits || (value[digits] && strcasecmp(value + digits, "k") != 0)))
        habit_refuse(cli, arena_printf(cli->arena, "%s=%s", key, value),
                     "give one number of nodes");
    if (is_count)
        habit_set(cli, FLAG_NODES, "%" PRIu64, count * (value[digits] ? 1024 : 1));
    else if (strcasecmp(value, "ALL") == 0)
        order->all_nodes = true;
    else
        habit_set(cli, FLAG_HOSTS, "%s", value);
}

/* The keys that take += and -= too. Returns whether it is one. */
static bool read_editable(struct cli *cli, struct order *order, const char *key, char sign,
                          const char *value)
{
    const Slot *slot = order->record ? record_current_slot(order->record, cli->now) : NULL;
    if (is_word(key, "Users", 1) || is_word(key, "Groups", 1)) {
        edit_names(cli, &order->users, key, sign, value, is_word(key, "Users", 1) ? "" : "@");
        order->sets_users = true;
    } else if (is_word(key, "Accounts", 1)) {
        edit_names(cli, &order->accounts, key, sign, value, "");
        order->sets_accounts = true;
    } else if (is_word(key, "Duration", 1) && (sign == '=' || slot)) {
        habit_set(cli, FLAG_DURATION, "%" PRId64 "s",
                  MAX(read_length(cli, key, value) * (sign == '-' ? -1 : 1) +
                          (sign == '=' ? 0 : slot->end - slot->start),
                      0));
    } else if (is_word(key, "Flags", 2) && sign != '-') {
        struct words flags = text_split(cli->arena, value, ",");
        for (size_t i = 0; i < flags.count; i++)
            read_flag(cli, order, flags.items[i]);
    } else {
        return false;
    }
    return true;
}

static void read_setting(struct cli *cli, struct order *order, const char *word)
{
    size_t length = strcspn(word, "=");
    const char *value = word + length + (word[length] == '=');
    char sign =
        (char)(length && word[length] && strchr("+-", word[length - 1]) ? word[--length] : '=');
    const char *key = arena_strndup(cli->arena, word, length);
    if (is_word(key, "ReservationName", 3) ||
        (word[length] && read_editable(cli, order, key, sign, value)))
        return;
    if (sign != '=')
        habit_refuse(cli, word, "give the whole new value");
    if (is_word(key, "Skip", 4) && order->record)
        order->skips = true;
    else if (!word[length])
        cli_bad_input(cli, "'%.60s' is not KEY=VALUE", word);
    else if (is_word(key, "StartTime", 1) || is_word(key, "EndTime", 1))
        habit_set(cli, is_word(key, "StartTime", 1) ? FLAG_START : FLAG_END, "@%" PRId64,
                  read_time(cli, key, value));
    else if (is_word(key, "Nodes", 5) || is_word(key, "NodeCnt", 5) || is_word(key, "NodeCount", 5))
        read_nodes(cli, order, key, value);
    else if (is_word(key, "TRES", 4) && strncasecmp(value, "node=", 5) == 0)
        read_nodes(cli, order, "TRES=node", value + 5);
    else if (is_word(key, "PartitionName", 1))
        habit_set(cli, FLAG_QUEUE, "%s", value);
    else if (is_word(key, "Features", 2) && !strpbrk(value, "|[*("))
        habit_set(cli, FLAG_REQUIRE, "%s", text_replace(cli->arena, value, "&", ","));
    else
        habit_refuse(cli, word,
                     is_word(key, "Features", 2) ? "features can only be joined with &"
                                                 : "resv books whole nodes, and nothing else");
}

static void read_settings(struct cli *cli, struct order *order, struct words words)
{
    for (size_t i = 0; i < words.count; i++)
        read_setting(cli, order, words.items[i]);
    bool by_name =
        order->all_nodes || cli_has(cli, FLAG_HOSTS) ||
        (order->record && !cli_has(cli, FLAG_NODES) && need_is_named(order->record->spec->need));
    const char *misplaced = !order->maintenance && order->only_for_maintenance
                                ? order->only_for_maintenance
                            : by_name ? order->only_for_counts
                                      : order->only_for_hosts;
    if (misplaced)
        habit_refuse(cli, arena_printf(cli->arena, "Flags=%s", misplaced),
                     misplaced == order->only_for_maintenance
                         ? "only maintenance goes over jobs and other reservations"
                         : "resv replaces the nodes of a NodeCnt, and never those of Nodes");
    if (cli_has(cli, FLAG_NODES) && (by_name || order->maintenance))
        habit_refuse(cli, "NodeCnt",
                     by_name ? "give Nodes or NodeCnt, not both" : "maintenance takes Nodes");
    if (order->all_nodes && (!order->maintenance || order->record))
        habit_refuse(cli, "Nodes=ALL",
                     "it is for new maintenance; give NodeCnt, or list the nodes");
    if (order->all_nodes)
        habit_set(cli, FLAG_ALL, "%s", "");
    if (order->sets_users && (order->users.count || order->record))
        habit_set(cli, FLAG_USERS, "%s",
                  text_join(cli->arena, order->users.items, order->users.count, ","));
    if (order->sets_accounts && (order->accounts.count || order->record))
        habit_set(cli, FLAG_ACCOUNTS, "%s",
                  text_join(cli->arena, order->accounts.items, order->accounts.count, ","));
}

static void print_created(struct cli *cli, const Record *record)
{
    cli_print(cli, "Reservation created: %s\n", record->id);
}

static void print_updated(struct cli *cli, const Record *record)
{
    cli_print(cli, record->phase == PHASE__LIVE ? "Reservation updated.\n" : "%s", "");
}

static char *or_null(struct cli *cli, struct words words)
{
    return words.count ? text_join(cli->arena, words.items, words.count, ",") : "(null)";
}

static void show(struct cli *cli, const Record *record, const char *gap)
{
    static const char format[] = "%Y-%m-%dT%H:%M:%S";
    const Spec *spec = record->spec;
    const Slot *slot = record_current_slot(record, cli->now);
    struct words hosts = {0}, users = {0}, groups = {0}, flags = {0};
    if (!slot)
        return;
    int64_t length = slot->end - slot->start;
    PB_EACH (Shard, shard, slot, shards)
        words_add_copies(cli->arena, &hosts, hostlist_names(cli->arena, shard->nodes));
    PB_EACH (char, user, spec->access, users)
        words_add(cli->arena, user[0] == '@' ? &groups : &users, user + (user[0] == '@'));
    if (spec->kind == KIND__MAINTENANCE)
        words_add(cli->arena, &flags, "MAINT,IGNORE_JOBS");
    words_add(cli->arena, &flags, need_is_named(spec->need) ? "SPEC_NODES" : "REPLACE_DOWN");
    cli_print(cli, "ReservationName=%s StartTime=%s EndTime=%s Duration=%s%02d:%02d:%02d%s",
              record->id, print_formatted(cli, slot->start, format),
              print_formatted(cli, slot->end, format),
              length >= DAY ? arena_printf(cli->arena, "%" PRId64 "-", length / DAY) : "",
              (int)(length / HOUR % 24), (int)(length / MINUTE % 60), (int)(length % 60), gap);
    cli_print(cli, "Nodes=%s NodeCnt=%zu Features=%s PartitionName=%s Flags=%s%s",
              hostlist_fold(cli->arena, hosts, HOSTLIST_PORTABLE), hosts.count,
              or_null(cli, text_split(cli->arena, spec->need->filter->require, " ")),
              or_null(cli, text_split(cli->arena, spec->need->filter->queue, " ")),
              or_null(cli, flags), gap);
    cli_print(cli, "Users=%s Groups=%s Accounts=%s State=%s\n%s", or_null(cli, users),
              or_null(cli, groups), or_null(cli, PB_WORDS(spec->access, accounts)),
              slot->start <= cli->now && cli->now < slot->end ? "ACTIVE" : "INACTIVE",
              gap[1] ? "\n" : "");
}

/* NULL unless a live one has that name or id. */
static Record *find(struct cli *cli, const char *name, bool must_exist)
{
    const Reply *reply = ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_SHOW, name));
    if (reply->failure->status && (must_exist || !text_equal(reply->failure->code, "not_found")))
        cli_fail_as(cli, reply);
    Record *record = reply->failure->status ? NULL : ask_record_in(cli, reply);
    if (record && record->phase != PHASE__LIVE && must_exist)
        cli_fail(cli, EXIT_REFUSED, "not_found", "Reservation %s not found", name);
    return record && record->phase == PHASE__LIVE ? record : NULL;
}

static void show_all(struct cli *cli, const char *name, bool one_line)
{
    size_t count = 1;
    Record *one = name ? find(cli, name, true) : NULL,
           **records = name ? &one : ask_list(cli, false, &count);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    for (size_t i = 0; i < count; i++) {
        if (json)
            json_object_array_add(json, render_record(cli->arena, records[i], cli->now));
        else
            show(cli, records[i], one_line ? " " : "\n   ");
    }
    if (json)
        cli_print_json(cli, json);
    else if (!count)
        cli_print(cli, "No reservations in the system\n");
}

static void create(struct cli *cli, const char *name, struct words words)
{
    struct order order = {0};
    read_settings(cli, &order, words);
    if (!cli_has(cli, FLAG_START) || (!order.sets_users && !order.sets_accounts))
        cli_bad_input(cli, "a reservation needs StartTime, and Users, Groups or Accounts");
    if (name && find(cli, name, false))
        cli_fail(cli, EXIT_REFUSED, "exists", "Duplicate reservation name: %s", name);
    if (name)
        habit_set(cli, FLAG_NAME, "%s", name);
    cli->print_briefly = print_created;
    habit_run(cli, order.maintenance ? "maint" : "create", NULL);
}

static void update(struct cli *cli, const Record *record, struct words words)
{
    struct order order = {record, .maintenance = record->spec->kind == KIND__MAINTENANCE,
                          .users = PB_WORDS(record->spec->access, users),
                          .accounts = PB_WORDS(record->spec->access, accounts)};
    read_settings(cli, &order, words);
    if (order.skips && (words.count > 2 || !record->n_slots))
        habit_refuse(cli, "Skip", "give it alone, for a series");
    if (order.skips)
        habit_set(cli, FLAG_OCCURRENCE, "@%" PRId64, record_current_slot(record, cli->now)->start);
    habit_run(cli, order.skips ? "delete" : "alter", record->id);
}

void verb_scontrol(struct cli *cli)
{
    struct words words = {0};
    const char *name = NULL;
    bool one_line = false, is_about_reservations = false;
    for (size_t i = 0; i < cli->passed_on.count; i++) {
        const char *word = cli->passed_on.items[i],
                   *key = arena_strndup(cli->arena, word, strcspn(word, "="));
        bool names_it =
            words.count && (is_word(key, "ReservationName", 3) || is_word(key, "Reservations", 3));
        is_about_reservations |= names_it;
        name = names_it && strchr(word, '=') ? strchr(word, '=') + 1 : name;
        if (text_equal(word, "-o") || text_equal(word, "--oneliner"))
            one_line = true;
        else if (!names_it || strchr(word, '='))
            words_add(cli->arena, &words, word);
    }
    /* A job can be given a reservation too. */
    for (size_t i = 0; i < words.count; i++)
        is_about_reservations &= strncasecmp(words.items[i], "JobId=", 6) != 0 &&
                                 strncasecmp(words.items[i], "Job=", 4) != 0;
    if (!is_about_reservations && cli->link)
        habit_pass_on(cli, "scontrol", cli->link);
    if (!is_about_reservations)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv scontrol %s", cli->verb->usage);
    const char *action = words.items[0];
    struct words settings = {words.items + 1, words.count - 1};
    bool shows = is_word(action, "show", 3), deletes = is_word(action, "delete", 1);
    if (action[0] == '-')
        habit_refuse(cli, action, "resv answers for the whole site");
    if ((shows || deletes) && settings.count > 1)
        habit_refuse(cli, settings.items[1], "name one reservation");
    name = name || !(shows || deletes) || !settings.count ? name : settings.items[0];
    cli->print_briefly = print_updated;
    if (shows)
        show_all(cli, name, one_line);
    else if (is_word(action, "create", 2))
        create(cli, name, settings);
    else if (!name || !(deletes || is_word(action, "update", 1)))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv scontrol %s", cli->verb->usage);
    else if (deletes)
        habit_run(cli, "delete", find(cli, name, true)->id);
    else
        update(cli, find(cli, name, true), settings);
}
