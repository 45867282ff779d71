/* scontrol show reservation. Slurm's own line for a native gives the layout of its version, and
 * what only Slurm knows, such as the number of cores. The record gives the rest. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_settings.h"
#include "cli/compat/scontrol_sheet.h"
#include "cli/compat/scontrol_site.h"
#include "plan/amount.h"
#include "plan/burst_buffer.h"
#include "plan/counts.h"
#include "plan/native.h"
#include "plan/record.h"

/* The fields that every version has. */
static const char BLANK[] =
    "ReservationName= StartTime= EndTime= Duration= Nodes= NodeCnt= CoreCnt= Features=(null) "
    "PartitionName=(null) Flags= TRES= Users= Groups= Accounts= Licenses=(null) State= "
    "BurstBuffer=(null) MaxStartDelay=(null)";

struct listing {
    struct scontrol *line;
    struct sheet *sheets;
    size_t count;
    struct asked {
        const char *partition;
        struct words lines;
    } * asked;
    size_t asked_count;
};

/* What some shards have together. */
struct extent {
    struct words hosts, queues;
    uint64_t cores, cpus;
    struct counts gpus, licenses; /* by their names as TRES */
};

/* NULL if its Slurm shows no such native. */
static const char *line_from_slurm(struct listing *listing, const Shard *shard)
{
    struct arena *arena = listing->line->cli->arena;
    const char *start = arena_printf(arena, "ReservationName=%s StartTime=", shard->native);
    size_t at = 0;
    while (at < listing->asked_count && !text_equal(listing->asked[at].partition, shard->partition))
        at++;
    if (at == listing->asked_count)
        ARENA_PUSH(
            arena, listing->asked, listing->asked_count,
            ((struct asked){shard->partition,
                            scontrol_ask_slurm(listing->line, shard->partition, "reservation")}));
    for (size_t i = 0; i < listing->asked[at].lines.count; i++)
        if (text_starts(listing->asked[at].lines.items[i], start))
            return listing->asked[at].lines.items[i];
    return NULL;
}

/* Where no Slurm says otherwise, each CPU counts as a core. */
static void add_hosts(struct scontrol *line, const char *partition, const char *list,
                      const char *share, struct extent *extent)
{
    struct arena *arena = line->cli->arena;
    const struct amount *amount = amount_read(arena, share);
    struct words hosts = hostlist_names(arena, list);
    words_add_copies(arena, &extent->hosts, hosts);
    PB_EACH (PartitionNodes, nodes, scontrol_nodes(line), partitions) {
        for (size_t i = 0; text_equal(nodes->partition, partition) && i < nodes->n_uses; i++) {
            const NodeGroup *group = nodes->uses[i]->group;
            struct words alike = hostlist_names(arena, group->nodes);
            hostlist_sort(&alike);
            uint64_t cpus = (hosts.count - hostlist_subtract(arena, hosts, alike).count) *
                            amount_cpus_on(amount, group);
            extent->cpus += cpus;
            extent->cores += cpus;
        }
    }
}

/* Slurm lists a licence under TRES only if it keeps accounts of it. */
static void add_licenses(struct arena *arena, const char *tres, struct extent *extent)
{
    struct words items = text_split(arena, tres, ",");
    for (size_t i = 0; i < items.count; i++) {
        const char *name = strsep(&items.items[i], "=");
        if (items.items[i] && text_starts(name, "license/"))
            counts_add(arena, &extent->licenses, name, strtoull(items.items[i], NULL, 10));
    }
}

static void add_shard(struct listing *listing, const Shard *shard, struct extent *extent,
                      const char **layout)
{
    struct arena *arena = listing->line->cli->arena;
    const char *text = line_from_slurm(listing, shard);
    struct sheet native = sheet_read(arena, text_or_empty(text));
    const char *cpus = strstr(sheet_get(native, "TRES"), "cpu="),
               *queue = text ? sheet_get(native, "PartitionName")
                             : text_or_empty(shard->n_queues ? shard->queues[0] : NULL);
    const struct amount *amount = amount_read(arena, shard->amount);
    if (amount && amount->gpu_type[0])
        counts_add(arena, &extent->gpus, arena_printf(arena, "gres/gpu:%s", amount->gpu_type),
                   (uint64_t)amount->gpus * shard->node_count);
    counts_add(arena, &extent->gpus, "gres/gpu",
               amount ? (uint64_t)amount->gpus * shard->node_count : 0);
    add_licenses(arena, sheet_get(native, "TRES"), extent);
    *layout = *layout ? *layout : text;
    if (queue[0])
        words_add(arena, &extent->queues, queue);
    if (!cpus || strtoull(sheet_get(native, "NodeCnt"), NULL, 10) != shard->node_count) {
        add_hosts(listing->line, shard->partition, shard->nodes, shard->amount, extent);
        return;
    }
    words_add_copies(arena, &extent->hosts, hostlist_names(arena, shard->nodes));
    extent->cores += strtoull(sheet_get(native, "CoreCnt"), NULL, 10);
    extent->cpus += strtoull(cpus + strlen("cpu="), NULL, 10);
}

static char *joined(struct arena *arena, struct words words)
{
    return text_join(arena, words.items, words.count, ",");
}

static char *tres_of(struct arena *arena, struct extent extent, bool has_licenses)
{
    struct counts gpus = counts_read(arena, counts_write(arena, extent.gpus)),
                  counts = counts_read(arena, counts_write(arena, extent.licenses));
    struct words items = {0};
    if (extent.hosts.count || !has_licenses)
        words_add(arena, &items, arena_printf(arena, "cpu=%" PRIu64, extent.cpus));
    for (size_t i = gpus.count; i--;)
        words_add(arena, &items,
                  arena_printf(arena, "%s=%u", gpus.items[i].name, gpus.items[i].count));
    for (size_t i = 0; i < counts.count; i++)
        words_add(arena, &items,
                  arena_printf(arena, "%s=%u", counts.items[i].name, counts.items[i].count));
    return joined(arena, items);
}

static void fill(struct cli *cli, struct sheet *sheet, const Native *native, struct extent extent)
{
    struct arena *arena = cli->arena;
    struct words users = {0}, groups = {0};
    PB_EACH (char, user, native->access, users)
        words_add(arena, user[0] == '@' ? &groups : &users, user + (user[0] == '@'));
    words_sort(&extent.queues);
    const char *const values[][2] = {
        {"ReservationName", native->name},
        {"StartTime", arena_printf(arena, "%" PRId64, native->start)},
        {"EndTime", arena_printf(arena, "%" PRId64, native->end)},
        {"Duration", sheet_length(arena, native->end - native->start)},
        {"Nodes", hostlist_fold(arena, extent.hosts, HOSTLIST_PORTABLE)},
        {"NodeCnt", arena_printf(arena, "%zu", extent.hosts.count)},
        {"CoreCnt", arena_printf(arena, "%" PRIu64, extent.cores)},
        {"PartitionName", joined(arena, extent.queues)},
        {"TRES", tres_of(arena, extent, native->licenses[0])},
        {"Users", joined(arena, users)},
        {"Groups", joined(arena, groups)},
        {"Accounts", joined(arena, PB_WORDS(native->access, accounts))},
        {"State", native->start <= cli->now && cli->now <= native->end ? "ACTIVE" : "INACTIVE"}};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        sheet_set(arena, sheet, values[i][0], values[i][1]);
    struct slurm_counted counted = burst_buffer_split(arena, native->licenses);
    if (counted.licenses[0])
        sheet_set(arena, sheet, "Licenses", counted.licenses);
    if (counted.burst_buffer[0])
        sheet_set(arena, sheet, "BurstBuffer", counted.burst_buffer);
}

/* Those that Slurm would show for such a request, in its order. */
static char *flags_of(struct cli *cli, const Spec *spec, const Need *need)
{
    const char *repeat = settings_flag_of_rule(cli, spec->series->rule);
    struct words flags = {0};
    if (spec->kind == KIND__MAINTENANCE && !spec->floats_ahead)
        words_add(cli->arena, &flags, "MAINT");
    if (spec->access->flex)
        words_add(cli->arena, &flags, "FLEX");
    if (spec->over_reservations)
        words_add(cli->arena, &flags, "OVERLAP");
    if (spec->kind == KIND__MAINTENANCE || spec->over_jobs)
        words_add(cli->arena, &flags, "IGNORE_JOBS");
    if (repeat)
        words_add(cli->arena, &flags, repeat);
    if (need_is_named(need))
        words_add(cli->arena, &flags, need->whole ? "SPEC_NODES,ALL_NODES" : "SPEC_NODES");
    if (need_has_no_nodes(need) && need->licenses[0])
        words_add(cli->arena, &flags, "ANY_NODES");
    if (spec->floats_ahead)
        words_add(cli->arena, &flags, "TIME_FLOAT");
    if (spec->replaces_busy)
        words_add(cli->arena, &flags, "REPLACE");
    if (spec->release_idle)
        words_add(cli->arena, &flags,
                  arena_printf(cli->arena, "PURGE_COMP=%s",
                               sheet_length(cli->arena, spec->release_idle)));
    if (spec->access->magnetic)
        words_add(cli->arena, &flags, "MAGNETIC");
    return joined(cli->arena, flags);
}

static void add_record(struct listing *listing, const Record *record)
{
    struct cli *cli = listing->line->cli;
    const Spec *spec = record->spec;
    const Slot *slot = record_current_slot(record, cli->now);
    const char *layout = NULL;
    struct extent extent = {0};
    if (!slot)
        return;
    const Filter *filter = slot_need(record, slot)->filter;
    PB_EACH (Shard, shard, slot, shards)
        if (scontrol_covers(listing->line, shard->partition))
            add_shard(listing, shard, &extent, &layout);
    if (filter->queue[0])
        extent.queues = text_split(cli->arena, filter->queue, ",");
    struct sheet sheet = sheet_read(cli->arena, layout ? layout : BLANK);
    Native shown = {.name = pb_text(scontrol_name(listing->line, record)),
                    .start = slot->start,
                    .end = slot->end,
                    .access = spec->access,
                    .licenses = listing->line->cluster
                                    ? slot_shard(slot, listing->line->cluster)->licenses
                                    : slot_licenses(cli->arena, slot)};
    native_float_as(&shown, spec, cli->now);
    fill(cli, &sheet, &shown, extent);
    sheet_set(cli->arena, &sheet, "Features",
              text_replace(cli->arena, text_replace(cli->arena, filter->require, " ", ""), ",",
                           strchr(filter->require, '(') ? "," : "&"));
    sheet_set(cli->arena, &sheet, "Flags", flags_of(cli, spec, slot_need(record, slot)));
    sheet_remove(&sheet, "Comment");
    if (spec->reason[0])
        sheet_set(cli->arena, &sheet, "Comment", spec->reason);
    ARENA_PUSH(cli->arena, listing->sheets, listing->count, sheet);
}

static void add_foreign(struct listing *listing, const JobReport *report, const Native *native)
{
    struct cli *cli = listing->line->cli;
    struct sheet sheet =
        sheet_read(cli->arena, native->description[0] ? native->description : BLANK);
    if (!native->description[0]) {
        struct extent extent = {0};
        add_hosts(listing->line, report->partition, native->nodes, native->amount, &extent);
        fill(cli, &sheet, native, extent);
        sheet_set(cli->arena, &sheet, "Flags",
                  native->maintenance ? "MAINT,SPEC_NODES" : "SPEC_NODES");
    }
    ARENA_PUSH(cli->arena, listing->sheets, listing->count, sheet);
}

static void add_all_foreign(struct listing *listing, const char *name)
{
    const Reply *reply = scontrol_foreign(listing->line);
    PB_EACH (JobReport, report, reply, job_reports) {
        if (!scontrol_covers(listing->line, report->partition))
            continue;
        const JobReport *others = compat_foreign_natives(listing->line->cli, report);
        PB_EACH (Native, native, others, natives)
            if (!name || text_equal(name, native->name))
                add_foreign(listing, report, native);
    }
}

static void print_records(struct scontrol *line, Record *const *records, size_t count)
{
    struct cli *cli = line->cli;
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < count; i++)
        if (scontrol_covers_record(line, records[i]))
            json_object_array_add(json, render_record(cli->arena, records[i], cli->now));
    cli_print_json(cli, json);
}

void scontrol_show(struct scontrol *line, const char *name)
{
    struct cli *cli = line->cli;
    struct listing listing = {line};
    Record *named = name ? scontrol_find(line, name) : NULL;
    size_t count = named != NULL;
    Record **records = name ? &named : ask_list(cli, false, &count);
    if (cli->json && !cli->link) {
        if (name && !named)
            cli_fail(cli, EXIT_REFUSED, "not_found", "Reservation %.80s not found", name);
        print_records(line, records, count);
        return;
    }
    scontrol_foreign(line);
    for (size_t i = 0; i < count; i++)
        if (scontrol_covers_record(line, records[i]))
            add_record(&listing, records[i]);
    if (!named)
        add_all_foreign(&listing, name);
    if (cli->json) {
        sheet_print_json(cli, listing.sheets, listing.count);
        return;
    }
    for (size_t i = 0; i < listing.count; i++)
        sheet_print(cli, listing.sheets[i], line->one_line);
    if (!listing.count && !line->is_quiet && name)
        cli_print(cli, "Reservation %s not found\n", name);
    else if (!listing.count && !line->is_quiet)
        cli_print(cli, "No reservations in the system\n");
    if (!listing.count && name)
        exit(EXIT_REFUSED);
}
