/* rsub, ralter and rdel: PBS's commands that change reservations. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/quantity.h"
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/book.h"
#include "cli/compat/compat.h"
#include "cli/compat/rsub_resources.h"
#include "cli/compat/times.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "client/fields.h"
#include "client/selection.h"
#include "plan/record.h"
#include "process/accounts.h"

/* The options, by letter. Those that come several times are joined with commas. */
struct options {
    char *values[128];
    struct words operands;
    bool hosts, all;
    char *job;
};

static struct options read_options(struct cli *cli, const char *letters)
{
    struct options options = {0};
    struct words words = cli->passed_on;
    for (size_t i = 0; i < words.count; i++) {
        char *word = words.items[i];
        bool is_job = text_equal(word, "--job"), is_long = text_starts(word, "--");
        if (text_equal(word, "--")) {
            while (++i < words.count)
                words_add(cli->arena, &options.operands, words.items[i]);
        } else if (word[0] != '-' || !word[1]) {
            words_add(cli->arena, &options.operands, word);
        } else if (strchr(letters, '-') &&
                   (text_equal(word, "--hosts") || text_equal(word, "--all"))) {
            *(word[2] == 'h' ? &options.hosts : &options.all) = true;
        } else if (is_long ? !is_job || !strchr(letters, '-') : !strchr(letters, word[1])) {
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "unknown option '%.60s'\nusage: resv %s %s",
                     word, cli->verb->name, cli->verb->usage);
        } else if ((is_job || !word[2]) && i + 1 == words.count) {
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "%s needs a value", word);
        } else {
            char **place = is_job ? &options.job : &options.values[(int)word[1]],
                 *value = is_job || !word[2] ? words.items[++i] : word + 2;
            *place = *place && strchr("lW", word[1])
                         ? arena_printf(cli->arena, "%s,%s", *place, value)
                         : value;
        }
    }
    return options;
}

static int64_t read_time(struct cli *cli, const char *option, const char *text)
{
    struct tm now, fields;
    if (!compat_pbs_time(text, *localtime_r(&(time_t){cli->now}, &now), &fields))
        cli_bad_input(cli, "bad %s '%.60s': write [[[[CC]YY]MM]DD]hhmm[.SS]", option, text);
    return compat_local_time(cli, option, fields);
}

/* Any two give the third. With `current`, one alone leaves the start or else the end as it is. */
static void read_window(struct cli *cli, const struct options *options, int64_t walltime,
                        const Slot *current, Patch *patch)
{
    int64_t start = options->values['R'] ? read_time(cli, "-R", options->values['R']) : 0;
    int64_t end = options->values['E'] ? read_time(cli, "-E", options->values['E']) : 0;
    int64_t length =
        options->values['D'] ? compat_read_pbs_length(cli, "-D", options->values['D']) : walltime;
    /* A start that is only a time of day may have gone to tomorrow, and takes the end with it. */
    if (end && end < start && strcspn(options->values['R'], ".") == 4)
        end += DAY;
    if (options->values['D'] && !length)
        cli_bad_input(cli, "-D must be more than zero");
    if ((start && end && length && start + length != end) || (walltime && walltime != length))
        cli_bad_input(cli, "-R, -E, -D and walltime do not agree; give two of them");
    if (!current && !!start + !!end + !!length < 2)
        cli_bad_input(cli, "give two of -R START, -E END and -D DURATION");
    start = start || !end || !length ? start : end - length;
    end = end || (!start && !length) ? end
          : length                   ? (start ? start : current->start) + length
                                     : current->end;
    patch->start = start;
    patch->end = end;
}

/* An entry of an access list is [+|-]NAME[@HOST]. PBS refuses whoever no entry admits, so one that
 * refuses somebody else says nothing. */
static void read_access_list(struct cli *cli, char letter, const char *list, ListChange *users)
{
    struct words entries = text_split(cli->arena, list, ", "), admitted = {0}, refused = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *name = entry + (entry[0] == '+' || entry[0] == '-');
        const char *host = name + strcspn(name, "@");
        name = arena_strndup(cli->arena, name, (size_t)(host - name));
        if (entry[0] != '-' &&
            (!name[0] || strchr(name, '*') || (host[0] && !text_equal(host, "@*"))))
            compat_refuse(cli, arena_printf(cli->arena, "-%c %s", letter, entry),
                          "list plain names, which are admitted from any host");
        words_add(cli->arena, entry[0] == '-' ? &refused : &admitted, name);
    }
    for (size_t i = 0; i < refused.count; i++)
        if (!admitted.count || (letter == 'G' && refused.items[i][0]) ||
            words_have(admitted.items, admitted.count, refused.items[i]))
            compat_refuse(cli, arena_printf(cli->arena, "-%c -%s", letter, refused.items[i]),
                          "list those who are admitted, not those who are not");
    if (!admitted.count)
        cli_bad_input(cli, "-%c is empty; name at least one, or leave it out", letter);
    for (size_t i = 0; letter == 'G' && i < admitted.count; i++)
        admitted.items[i] = arena_printf(cli->arena, "@%s", admitted.items[i]);
    patch_set_list(users, admitted);
}

/* On a login node only the daemon knows, and it says so with any list. */
static bool is_operator(struct cli *cli)
{
    const struct config *config = cli_config(cli);
    if (config_is_client(config)) {
        Request *request = client_request(cli->arena, REQUEST__BODY_LIST, "");
        request->list = PB_NEW(cli->arena, list);
        request->list->name = "rsub";
        return ask(cli, request)->caller->is_operator;
    }
    struct stat socket;
    bool runs_resvd = stat(config->socket, &socket) == 0 && socket.st_uid == geteuid();
    return !geteuid() || runs_resvd || accounts_is_listed(cli->arena, geteuid(), config->operators);
}

/* PBS adds the one who books to -U. Operators book for others, and often may run no jobs. */
static void admit_the_caller(struct cli *cli, ListChange *users)
{
    if (!is_operator(cli))
        PB_ADD(cli->arena, users, add, accounts_user_name(cli->arena, geteuid()));
}

/* `record` is NULL for a new one. */
static void read_people(struct cli *cli, const struct options *options, const Record *record,
                        Patch *patch)
{
    const char *users = options->values['U'], *groups = options->values['G'];
    bool has_both = users && groups;
    for (size_t i = 0; record && i < record->spec->access->n_users; i++) {
        const char *name = record->spec->access->users[i];
        has_both |= name[0] == '@' ? users != NULL : groups && !text_equal(name, record->creator);
    }
    if (has_both)
        compat_refuse(cli, "-U together with -G",
                      record ? "PBS would admit only those who are in both lists; use 'resv alter "
                               "--users'"
                             : "PBS would admit only those who are in both lists; give one");
    if (users || groups)
        read_access_list(cli, users ? 'U' : 'G', users ? users : groups, patch->spec->users);
    if (users && !record)
        admit_the_caller(cli, patch->spec->users);
}

static void read_mail(struct cli *cli, const struct options *options, Patch *patch)
{
    const char *events = options->values['m'];
    if (events && !text_equal(events, "n") && !(strlen(events) == 4 && strspn("abce", events) == 4))
        compat_refuse(cli, arena_printf(cli->arena, "-m %s", events),
                      "mail goes out for every event or for none; write -m abce or -m n");
    if (events && events[0] != 'n' && !options->values['M'])
        compat_refuse(cli, "-m without -M", "say where the mail goes");
    if (options->values['M'] && !(events && events[0] == 'n'))
        compat_read_value(cli, "-M", "mail", options->values['M'], patch);
    else if (events)
        patch_set_list(patch->spec->mail, (struct words){0});
}

/* -I needs nothing: resv always waits for the outcome. */
static void read_details(struct cli *cli, const struct options *options, Patch *patch)
{
    struct words attributes = text_split(cli->arena, text_or_empty(options->values['W']), ",");
    const char *destination = options->values['q'], *hosts = options->values['H'];
    read_mail(cli, options, patch);
    if (options->values['N'])
        patch_set_text(patch->spec->name, options->values['N']);
    bool is_any_host = hosts && text_equal(hosts + (hosts[0] == '+'), "*");
    for (const char *letter = is_any_host ? "ug" : "Hug"; *letter; letter++)
        if (options->values[(int)*letter])
            compat_refuse(cli, arena_printf(cli->arena, "-%c", *letter),
                          *letter == 'H' ? "users are admitted from any host"
                                         : "a reservation is booked as the caller");
    for (size_t i = 0; i < attributes.count; i++) {
        if (!text_starts(attributes.items[i], "delete_idle_time="))
            compat_refuse(cli, arena_printf(cli->arena, "-W %s", attributes.items[i]),
                          text_starts(attributes.items[i], "qmove")
                              ? "use 'resv create --earliest', and submit the job to it"
                              : "resv has nothing like it");
        patch_set_number(patch->spec->release_idle,
                         (uint64_t)compat_read_pbs_length(cli, "-W delete_idle_time",
                                                          strchr(attributes.items[i], '=') + 1));
    }
    if (destination && destination[0] != '@')
        compat_refuse(cli, "-q with a queue", "write -q @PARTITION to book in one partition");
    if (destination && destination[1])
        compat_read_value(cli, "-q", "partitions", destination + 1, patch);
}

static void check_combination(struct cli *cli, const struct options *options)
{
    bool is_maintenance = options->hosts || options->all;
    if (options->operands.count ? !options->hosts : options->hosts)
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "hosts, and only hosts, follow --hosts\nusage: resv rsub %s", cli->verb->usage);
    if (options->hosts && options->all)
        cli_bad_input(cli, "--all and --hosts do not go together; give one of them");
    for (const char *letter = options->job     ? "DERlrq"
                              : is_maintenance ? "l"
                                               : "";
         *letter; letter++)
        if (options->values[(int)*letter] || (options->job && is_maintenance))
            compat_refuse(cli,
                          arena_printf(cli->arena, "-%c together with %s", *letter,
                                       options->job ? "--job" : "--hosts"),
                          "PBS does not allow it either");
}

static void read_job(struct cli *cli, char *job, Patch *patch)
{
    struct error error;
    if (!selection_parse_jobs(cli->arena, field_split_names(cli->arena, (struct words){&job, 1}),
                              cli_config(cli)->core.partition, patch->need, &error))
        cli_bad_input(cli, "--job: %s", error.text);
}

void verb_rsub(struct cli *cli)
{
    struct options options = read_options(cli, "DEGHIMNRUWglmqru-");
    Patch *patch = PB_NEW(cli->arena, patch);
    struct order order = {patch, .is_maintenance = options.hosts || options.all};
    check_combination(cli, &options);
    read_people(cli, &options, NULL, patch);
    read_details(cli, &options, patch);
    struct rsub_resources resources = rsub_read_resources(cli, options.values['l'], patch);
    if (options.job)
        read_job(cli, options.job, patch);
    else
        read_window(cli, &options, resources.walltime, NULL, patch);
    compat_read_value(cli, "-r", "repeat", options.values['r'], patch);
    if (getenv("PBS_TZID"))
        patch_set_text(patch->spec->zone, getenv("PBS_TZID"));
    compat_read_field(cli, "--hosts", "hosts", options.operands, patch);
    patch->need->whole = options.all;
    if (!patch_names_nodes(patch->need))
        patch->need->min_nodes = patch->need->max_nodes = 1;
    rsub_choose_hosts(cli, resources, patch);
    struct request_outcome outcome = {order.is_maintenance ? OUTCOME_MAINTENANCE_BOOKED
                                                           : OUTCOME_BOOKED,
                                      book_order(cli, &order)};
    print_outcome_briefly(
        cli, outcome,
        arena_printf(cli->arena, "%s CONFIRMED\n", ask_record_in(cli, outcome.reply)->id));
}

void verb_ralter(struct cli *cli)
{
    struct options options = read_options(cli, "DEGIMNRUWlmq");
    Patch *patch = PB_NEW(cli->arena, patch);
    if (options.operands.count != 1)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "name one reservation\nusage: resv ralter %s",
                 cli->verb->usage);
    const Record *record = ask_record(cli, options.operands.items[0]);
    const Slot *slot = record_current_slot(record, cli->now);
    if (!slot)
        cli_fail(cli, EXIT_REFUSED, "over", "%s has no occurrence that could be changed",
                 record->id);
    read_people(cli, &options, record, patch);
    read_details(cli, &options, patch);
    /* As in PBS, the hosts stay shared unless the place says otherwise. */
    const char *list = options.values['l'];
    bool stays_shared = list && slot_need(record, slot)->filter->amount[0] &&
                        strstr(list, "select=") && !strstr(list, "place=");
    struct rsub_resources resources = rsub_read_resources(
        cli, stays_shared ? arena_printf(cli->arena, "%s,place=shared", list) : list, patch);
    if (resources.kind_count)
        compat_refuse(cli, "-l select with chunks that differ", "name their hosts");
    if (list && strstr(list, "excl") && slot_need(record, slot)->filter->amount[0])
        patch_set_text(patch->need->amount, "");
    read_window(cli, &options, resources.walltime, slot, patch);
    if (patch_part_is_empty(cli->arena, patch))
        cli_bad_input(cli, "say what to change\nusage: resv ralter %s", cli->verb->usage);
    /* As in PBS, a new window or select is for a series' next occurrence alone. */
    if (record->last_slot_number && (patch->end || options.values['l']))
        patch->occurrence->at = slot->start;
    print_outcome_briefly(cli, alter_send(cli, record->id, patch),
                          arena_printf(cli->arena, "pbs_ralter: %s CONFIRMED\n", record->id));
}

void verb_rdel(struct cli *cli)
{
    struct options options = read_options(cli, "");
    struct words ids =
        text_split(cli->arena,
                   text_join(cli->arena, options.operands.items, options.operands.count, ","), ",");
    if (!ids.count)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv rdel %s", cli->verb->usage);
    for (size_t i = 0; i < ids.count; i++)
        ask_record(cli, ids.items[i]);
    /* PBS deletes the jobs with the reservation. */
    for (size_t i = 0; i < ids.count; i++)
        print_outcome_briefly(cli, alter_delete(cli, ids.items[i], JOB_POLICY__CANCEL), "");
}
