/* rstat: reservations as pbs_rstat prints them. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"

static char *short_time(struct cli *cli, int64_t moment)
{
    struct tm now, then;
    localtime_r(&(time_t){cli->now}, &now);
    localtime_r(&(time_t){moment}, &then);
    int days = then.tm_yday - now.tm_yday;
    return format_time_as(cli->arena, moment,
                          then.tm_year != now.tm_year                       ? "%a %b %d %Y %H:%M"
                          : !days                                           ? "Today %H:%M"
                          : days >= -now.tm_wday && days <= 6 - now.tm_wday ? "%a %H:%M"
                                                                            : "%a %b %d %H:%M");
}

struct pbs_state {
    const char *state, *letters, *name;
    int number;
};

static const struct pbs_state *state_of(struct cli *cli, const Record *record)
{
    static const struct pbs_state states[] = {{"confirmed", "CO", "CONFIRMED", 2},
                                              {"running", "RN", "RUNNING", 5},
                                              {"degraded", "DG", "DEGRADED", 10},
                                              {"finished", "FN", "FINISHED", 6},
                                              {NULL, "DE", "DELETED", 8}};
    const struct pbs_state *state = states;
    while (state->state && !text_equal(state->state, record_state(cli->arena, record, cli->now)))
        state++;
    return state;
}

static char *queues_of(struct cli *cli, const Slot *slot)
{
    struct words queues = {0};
    PB_EACH (Shard, shard, slot, shards)
        if (shard_has_anything(shard))
            words_add_copies(cli->arena, &queues,
                             shard->n_natives
                                 ? PB_WORDS(shard, natives)
                                 : (struct words){&shard->native, shard->native[0] != '\0'});
    return queues.count ? text_join(cli->arena, queues.items, queues.count, ",") : "-";
}

static void print_resources(struct cli *cli, const Slot *slot, struct words hosts)
{
    struct arena *arena = cli->arena;
    const struct amount *amount = amount_read(arena, slot->n_shards ? slot->shards[0]->amount : "");
    struct counts licenses = counts_read(arena, slot_licenses(arena, slot));
    struct text each = {.arena = arena};
    if (amount)
        text_addf(&each, ":ncpus=%u", MAX(amount->cpus, amount->cores));
    if (amount && amount->gpus)
        text_addf(&each, ":ngpus=%u", amount->gpus);
    if (amount && amount->memory_mb)
        text_addf(&each, ":mem=%" PRIu64 "mb", amount->memory_mb);
    for (size_t i = 0; i < licenses.count; i++)
        cli_print(cli, "Resource_List.%s = %u\n", licenses.items[i].name, licenses.items[i].count);
    cli_print(cli, "Resource_List.nodect = %zu\n", hosts.count);
    if (hosts.count || !licenses.count)
        cli_print(cli, "Resource_List.select = 1:host=%s%s\nResource_List.place = %s\n",
                  text_join(arena, hosts.items, hosts.count,
                            arena_printf(arena, "%s+1:host=", text_string(&each))),
                  text_string(&each), amount ? "free:shared" : "exclhost");
}

static void print_in_full(struct cli *cli, const Record *record, const Slot *slot)
{
    static const char format[] = "%a %b %d %H:%M:%S %Y";
    const Spec *spec = record->spec;
    struct words hosts = {0}, users = {0}, groups = {0};
    int64_t length = slot->end - slot->start;
    PB_EACH (Shard, shard, slot, shards)
        words_add_copies(cli->arena, &hosts, hostlist_names(cli->arena, shard->nodes));
    PB_EACH (char, user, spec->access, users)
        words_add(cli->arena, user[0] == '@' ? &groups : &users, user + (user[0] == '@'));
    /* In PBS's lists a bare plus admits everyone else. */
    if (access_denies(spec->access))
        words_add(cli->arena, &users, "+");
    cli_print(cli,
              "Reserve_Name = %s\nReserve_Owner = %s@%s\nreserve_state = RESV_%s\nreserve_substate "
              "= %d\n",
              spec->name[0] ? spec->name : "NULL", record->creator,
              strrchr(record->id, strchr(record->id, '@') ? '@' : '.') + 1,
              state_of(cli, record)->name, state_of(cli, record)->number);
    cli_print(cli,
              "reserve_start = %s\nreserve_end = %s\nreserve_duration = %" PRId64 "\nqueue = %s\n",
              format_time_as(cli->arena, slot->start, format),
              format_time_as(cli->arena, slot->end, format), length, queues_of(cli, slot));
    print_resources(cli, slot, hosts);
    cli_print(cli, "Resource_List.walltime = %02" PRId64 ":%02d:%02d\nresv_nodes = (%s)\n",
              length / HOUR, (int)(length / MINUTE % 60), (int)(length % 60),
              text_join(cli->arena, hosts.items, hosts.count, ")+("));
    if (users.count)
        cli_print(cli, "Authorized_Users = %s\n",
                  text_join(cli->arena, users.items, users.count, ","));
    if (groups.count)
        cli_print(cli, "Authorized_Groups = %s\n",
                  text_join(cli->arena, groups.items, groups.count, ","));
    if (spec->series->rule[0])
        cli_print(cli, "reserve_rrule = %s\nreserve_index = %u\nreserve_count = %u\n",
                  spec->series->rule, slot->number, record->last_slot_number);
    cli_print(cli, "server = %s\n\n", print_shares(cli, slot));
}

/* A reservation that somebody made in a scheduler, with the id that `resv adopt` takes. */
static Record *foreign_record(struct cli *cli, char *partition, const Native *native)
{
    Record *record = record_from_native(cli->arena, native, partition);
    record->id = arena_printf(cli->arena, "%s@%s", native->name, partition);
    record->creator = "-";
    record->spec->name = "";
    return record;
}

/* The JSON lists only resv's own reservations. */
static Record **list_all(struct cli *cli, size_t *count)
{
    Record **records = ask_list(cli, false, count);
    if (cli->json)
        return records;
    const Reply *reply = ask_check(cli, client_foreign(cli_client(cli), cli->arena));
    PB_EACH (JobReport, report, reply, job_reports) {
        const JobReport *others = compat_foreign_natives(cli, report);
        PB_EACH (Native, native, others, natives)
            ARENA_PUSH(cli->arena, records, *count, foreign_record(cli, report->partition, native));
    }
    return records;
}

void verb_rstat(struct cli *cli)
{
    char form = 'S';
    Record **records = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cli->passed_on.count; i++) {
        const char *word = cli->passed_on.items[i];
        if (word[0] != '-')
            ARENA_PUSH(cli->arena, records, count, ask_record(cli, word));
        else if (!word[1] || word[1 + strspn(word + 1, "BfFS")])
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "unknown option '%.60s'\nusage: resv rstat %s",
                     word, cli->verb->usage);
        else
            form = word[strlen(word) - 1];
    }
    records = count ? records : list_all(cli, &count);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    if (form == 'S' && count && !json)
        cli_print(cli,
                  "%-10s %-8s %-8s %-5s %17s / Duration / "
                  "%-17s\n---------------------------------------------------------------------\n",
                  "Resv ID", "Queue", "User", "State", "Start", "End");
    for (size_t i = 0; i < count; i++) {
        const Record *record = records[i];
        const Slot *slot = record_current_slot(record, cli->now);
        /* Unlike PBS it cuts no id or queue short, since scripts go on to use them. */
        if (json)
            json_object_array_add(json, render_record(cli->arena, record, cli->now));
        else if (form != 'S')
            cli_print(cli, "Resv ID: %s\n", record->id);
        else if (slot)
            cli_print(cli, "%-10s %-8s %-8.8s %-5s %17.17s / %" PRId64 " / %-17.17s\n", record->id,
                      queues_of(cli, slot),
                      access_admitted(record->spec->access).count ? record->spec->access->users[0]
                                                                  : record->creator,
                      state_of(cli, record)->letters, short_time(cli, slot->start),
                      slot->end - slot->start, short_time(cli, slot->end));
        if (!json && slot && (form == 'f' || form == 'F'))
            print_in_full(cli, record, slot);
    }
    if (json)
        cli_print_json(cli, json);
}
