/* scontrol's options and actions, and the names that it knows reservations by. */
#include "cli/compat/scontrol.h"

#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

#include "base/id.h"
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_site.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/naming.h"
#include "plan/record.h"

bool scontrol_is_word(const char *typed, const char *word, size_t least)
{
    return strlen(typed) >= least && strncasecmp(typed, word, strlen(typed)) == 0;
}

static const char *key_of(struct cli *cli, const char *word)
{
    return arena_strndup(cli->arena, word, strcspn(word, "="));
}

/* Those with the code 'a' are accepted and ignored: they change nothing about reservations. */
static void read_options(struct scontrol *line)
{
    static const struct option options[] = {{"all", no_argument, NULL, 'a'},
                                            {"cluster", required_argument, NULL, 'M'},
                                            {"clusters", required_argument, NULL, 'M'},
                                            {"details", no_argument, NULL, 'a'},
                                            {"federation", no_argument, NULL, 'a'},
                                            {"future", no_argument, NULL, 'a'},
                                            {"hide", no_argument, NULL, 'a'},
                                            {"json", optional_argument, NULL, 'j'},
                                            {"local", no_argument, NULL, 'a'},
                                            {"oneliner", no_argument, NULL, 'o'},
                                            {"quiet", no_argument, NULL, 'Q'},
                                            {"sibling", no_argument, NULL, 'a'},
                                            {"verbose", no_argument, NULL, 'a'},
                                            {0}};
    struct cli *cli = line->cli;
    struct words argv = {0};
    words_add(cli->arena, &argv, "scontrol");
    words_add_copies(cli->arena, &argv, cli->passed_on);
    optind = opterr = 0;
    for (int at = 1, code;
         (code = getopt_long((int)argv.count, argv.items, "-adFM:oQv", options, NULL)) != -1;
         at = optind) {
        if (code == 1)
            words_add(cli->arena, &line->words, optarg);
        line->cluster = code == 'M' ? optarg : line->cluster;
        line->refused = code == '?' ? argv.items[at] : line->refused;
        line->one_line |= code == 'o';
        line->is_quiet |= code == 'Q';
        cli->json |= code == 'j';
    }
    for (size_t i = (size_t)optind; i < argv.count; i++)
        words_add(cli->arena, &line->words, argv.items[i]);
}

static enum scontrol_action action_of(struct cli *cli, const char *action, struct words words)
{
    bool names_reservation = false, names_job = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *key = key_of(cli, words.items[i]);
        bool is_entity =
            scontrol_is_word(key, "ReservationName", 1) || scontrol_is_word(key, "Reservations", 1);
        if (scontrol_is_word(action, "show", 3))
            return is_entity ? SCONTROL_SHOW : SCONTROL_OTHER;
        names_reservation |= is_entity && strlen(key) >= 3;
        if (scontrol_is_word(action, "delete", 3))
            return names_reservation ? SCONTROL_DELETE : SCONTROL_OTHER;
        /* A job can be given a reservation too. */
        names_job |= scontrol_is_word(key, "JobId", 3) || scontrol_is_word(key, "JobName", 3) ||
                     scontrol_is_word(key, "StepId", 4);
    }
    return !names_reservation || names_job         ? SCONTROL_OTHER
           : scontrol_is_word(action, "create", 2) ? SCONTROL_CREATE
           : scontrol_is_word(action, "update", 1) ? SCONTROL_UPDATE
                                                   : SCONTROL_OTHER;
}

static struct scontrol read_line(struct cli *cli)
{
    struct scontrol line = {cli, .cluster = getenv("SLURM_CLUSTERS")};
    read_options(&line);
    if (!line.words.count)
        return line;
    const char *action = line.words.items[0];
    line.words = (struct words){line.words.items + 1, line.words.count - 1};
    line.action = action_of(cli, action, line.words);
    if (line.action && line.cluster)
        line.cluster = line.cluster[0] ? scontrol_partition_of(&line, line.cluster) : NULL;
    return line;
}

const char *scontrol_name(const struct scontrol *line, const Record *record)
{
    const Slot *slot = record_current_slot(record, line->cli->now);
    const char *name = record->spec->name;
    if (record->spec->exact_name)
        return name;
    for (size_t i = 0; slot && i < slot->n_shards; i++) {
        const Shard *shard = slot->shards[i];
        if (shard->native[0] && scontrol_covers(line, shard->partition) &&
            scontrol_is_slurm(line, shard->partition))
            return shard->native;
    }
    return name[0] && !strchr(name, ' ') ? name : record->id;
}

static bool has_native(const Record *record, const char *name)
{
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            if (text_equal(shard->native, name))
                return true;
    return false;
}

/* Adopted natives keep their names, which need not be their reservation's. `named` has the name as
 * its own, and may be NULL. */
static Record *find_by_native(struct scontrol *line, const char *name, Record *named)
{
    struct cli *cli = line->cli;
    struct site_list list = client_list(cli_client(cli), cli->arena, false, cli->now);
    list.records = records_without_requests(list.records);
    struct records all = ask_check_list(cli, list), found = {0};
    scontrol_foreign(line);
    if (named)
        ARENA_PUSH(cli->arena, found.items, found.count, named);
    for (size_t i = 0; i < all.count; i++) {
        Record *record = all.items[i];
        if (has_native(record, name) && scontrol_covers_record(line, record) &&
            text_equal(scontrol_name(line, record), name) &&
            !(named && text_equal(named->id, record->id)))
            ARENA_PUSH(cli->arena, found.items, found.count, record);
    }
    found.count = naming_resolve(found.items, found.count, list.reply->caller, NAMING_TO_USE);
    if (found.count > 1)
        cli_fail(cli, EXIT_BAD_INPUT, "ambiguous_name",
                 "both %s and %s are called %.80s; give one of these ids, or a cluster with -M",
                 found.items[0]->id, found.items[1]->id, name);
    return found.count ? found.items[0] : NULL;
}

static Record *find_by_name(struct scontrol *line, const char *name)
{
    struct cli *cli = line->cli;
    char id[ID_LENGTH_MAX + 1];
    const Reply *reply =
        client_show(cli_client(cli), cli->arena, id_of_native(name, id) ? id : name);
    if (reply->failure->status && !text_equal(reply->failure->code, "not_found"))
        cli_fail_as(cli, reply);
    Record *record = reply->failure->status ? NULL : ask_record_in(cli, reply);
    if (record && record->phase == PHASE__LIVE && scontrol_covers_record(line, record) &&
        (record_end(record) > cli->now || record->spec->series->endless) &&
        (text_equal(name, record->id) || text_equal(name, record->spec->name) ||
         has_native(record, name)))
        return record;
    return NULL;
}

Record *scontrol_find(struct scontrol *line, const char *name)
{
    Record *record = name[0] ? find_by_name(line, name) : NULL;
    /* Any user can book a name, so theirs must not hide a native that had it before. */
    bool may_hide = record && record->creator_role == CREATOR_ROLE__SELF_SERVICE &&
                    text_equal(name, record->spec->name);
    return record && !may_hide ? record : find_by_native(line, name, record);
}

bool scontrol_is_taken(struct cli *cli, const char *name)
{
    return find_by_name(&(struct scontrol){cli}, name);
}

static void check_is_not_foreign(struct scontrol *line, const char *name)
{
    struct cli *cli = line->cli;
    PB_EACH (JobReport, report, scontrol_foreign(line), job_reports) {
        PB_EACH (Native, native, report, natives) {
            if (!text_equal(native->name, name) || !scontrol_covers(line, report->partition))
                continue;
            if (cli->link)
                compat_run_real(cli, "scontrol", cli->link);
            cli_fail(cli, EXIT_REFUSED, "not_found",
                     "%.80s was made in %s's scheduler, not by resv; change it there, or take it "
                     "over with 'resv adopt %.80s@%s'",
                     name, report->partition, name, report->partition);
        }
    }
}

Record *scontrol_find_own(struct scontrol *line, const char *name)
{
    struct cli *cli = line->cli;
    Record *record = scontrol_find(line, name);
    if (!record) {
        check_is_not_foreign(line, name);
        cli_fail(cli, EXIT_REFUSED, "not_found",
                 "Requested reservation is invalid: Reservation %.80s not found", name);
    }
    struct words partitions = record_partitions(cli->arena, record);
    if (line->cluster && partitions.count > 1)
        compat_refuse(
            cli, arena_printf(cli->arena, "-M %s", line->cluster),
            arena_printf(cli->arena, "%s has nodes in %s, and changes as a whole; leave -M out",
                         name, text_join(cli->arena, partitions.items, partitions.count, ", ")));
    return record;
}

/* "res NAME" or "res=NAME". NULL for "res" alone. */
static const char *named_one(const struct scontrol *line)
{
    const char *value = strchr(line->words.items[0], '=');
    size_t most = value ? 1 : 2;
    if (line->words.count > most)
        compat_refuse(line->cli, line->words.items[most], "name one reservation");
    return value ? value + 1 : line->words.count > 1 ? line->words.items[1] : NULL;
}

void verb_scontrol(struct cli *cli)
{
    struct scontrol line = read_line(cli);
    if (!line.action && cli->link)
        compat_run_real(cli, "scontrol", cli->link);
    if (!line.action || (line.action == SCONTROL_DELETE && !named_one(&line)))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv scontrol %s", cli->verb->usage);
    if (line.refused)
        compat_refuse(cli, line.refused, "resv has nothing like it");
    if (line.action == SCONTROL_CREATE) {
        scontrol_create(&line);
    } else if (line.action == SCONTROL_UPDATE) {
        scontrol_update(&line);
    } else if (line.action == SCONTROL_SHOW) {
        scontrol_show(&line, named_one(&line));
    } else {
        const Record *record = scontrol_find_own(&line, named_one(&line));
        print_outcome_briefly(cli, alter_delete(cli, record->id, JOB_POLICY__REFUSE), "");
    }
}
