#include "cli/compat/scontrol_place.h"

#include <strings.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_resources.h"
#include "cli/compat/scontrol_site.h"
#include "client/create.h"
#include "plan/record.h"
#include "plan/spec.h"

static bool says_all(const struct settings *settings)
{
    return settings->nodes && strcasecmp(settings->nodes, "ALL") == 0;
}

const Reply *place_dry_run(struct cli *cli, const Patch *patch, bool is_maintenance,
                           const Slot *slot)
{
    struct order order = {pb_copy(cli->arena, patch), is_maintenance};
    order.patch->spec->rule->is_set = false;
    order.patch->start = MAX(slot->start, cli->now);
    order.patch->end = slot->end;
    return client_book(cli_client(cli), cli->arena, &order, cli->now, true);
}

static bool lacks_room(const Reply *reply)
{
    return text_equal(reply->failure->code, "does_not_fit");
}

static void set_selection(struct scontrol *line, struct selection selection)
{
    selection_to_change(line->cli->arena, &selection, line->patch->need);
}

static void set_count(struct scontrol *line, uint32_t count)
{
    line->patch->need->min_nodes = line->patch->need->max_nodes = count;
}

/* NULL leaves the queue as it is. */
static void set_queue(struct scontrol *line, const char *queue)
{
    line->patch->need->queue->is_set = queue != NULL;
    line->patch->need->queue->value = text_or_empty(queue);
}

static void keep_to_cluster(struct scontrol *line)
{
    compat_read_value(line->cli, "-M", "partitions", line->cluster, line->patch);
}

/* Every node of the queue, or else of the cluster or the site. */
static void take_all(struct scontrol *line, const char *queue, bool is_maintenance)
{
    struct cli *cli = line->cli;
    const Reply *reply = scontrol_nodes(line);
    if (queue) {
        set_selection(line, scontrol_hosts_in(line, scontrol_home(line, queue), queue));
        return;
    }
    PB_EACH (char, peer, reply, silent)
        if (scontrol_covers(line, peer))
            cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                     "Nodes=ALL: %s does not answer; name one cluster with -M", peer);
    PB_EACH (PartitionNodes, nodes, reply, partitions)
        PB_EACH (NodeUse, use, nodes, uses)
            if (use->group->pool[0] && !is_maintenance && scontrol_covers(line, nodes->partition))
                compat_refuse(cli, "Nodes=ALL",
                              "resv would start every cloud node; add PartitionName, or list the "
                              "nodes");
    set_selection(line, scontrol_hosts_in(line, line->cluster, NULL));
}

static bool is_in_default_queues(struct scontrol *line, const Slot *slot)
{
    struct arena *arena = line->cli->arena;
    PB_EACH (Shard, shard, slot, shards) {
        const char *queue = scontrol_default_queue(line, shard->partition);
        struct selection all = scontrol_hosts_in(line, shard->partition, queue);
        if (!all.count ||
            hostlist_subtract(arena, hostlist_names(arena, shard->nodes), all.groups[0].hosts)
                .count)
            return false;
    }
    return true;
}

/* The default queue of this cluster, or if that is too full, those of several. Their names may
 * differ, and a need has only one queue. So resv, which prefers them, chooses, and its choice is
 * checked. */
static void keep_to_default_queues(struct scontrol *line, const Slot *slot)
{
    struct cli *cli = line->cli;
    const char *queue = scontrol_default_queue(
        line, line->cluster ? line->cluster : cli_config(cli)->core.partition);
    if (!queue)
        return;
    set_queue(line, queue);
    if (line->cluster || !lacks_room(place_dry_run(cli, line->patch, false, slot)))
        return;
    set_queue(line, NULL);
    const Reply *reply = place_dry_run(cli, line->patch, false, slot);
    if (reply->failure->status || !is_in_default_queues(line, ask_record_in(cli, reply)->slots[0]))
        set_queue(line, queue);
}

static void add_up_to(struct cli *cli, struct words *hosts, const char *more, uint32_t count)
{
    hostlist_sort(hosts);
    struct words fresh = hostlist_subtract(cli->arena, hostlist_names(cli->arena, more), *hosts);
    fresh.count = MIN(fresh.count, count - hosts->count);
    words_add_copies(cli->arena, hosts, fresh);
}

/* As many free nodes as it still lacks, or fewer. */
static void add_free_hosts(struct scontrol *line, const char *home, const Slot *slot,
                           uint32_t count, struct words *hosts)
{
    struct cli *cli = line->cli;
    Patch *trial = pb_copy(cli->arena, line->patch);
    trial->need->min_nodes = 1;
    trial->need->max_nodes = count - (uint32_t)hosts->count;
    compat_read_value(cli, "-M", "partitions", home, trial);
    const Reply *reply = place_dry_run(cli, trial, false, slot);
    if (!reply->failure->status)
        add_up_to(cli, hosts, ask_record_in(cli, reply)->slots[0]->shards[0]->nodes, count);
}

/* Maintenance by count, in Slurm's order: free nodes, then reserved ones, then any. It starts from
 * `hosts`. */
static void choose_hosts(struct scontrol *line, const char *home, const char *queue,
                         const Slot *slot, uint32_t count, struct words hosts)
{
    struct cli *cli = line->cli;
    hosts.count = MIN(hosts.count, count);
    if (queue)
        set_queue(line, queue);
    if (hosts.count < count)
        add_free_hosts(line, home, slot, count, &hosts);
    for (int rank = 0; rank < 3 && !line->patch->need->require->is_set; rank++)
        PB_EACH (PartitionNodes, nodes, scontrol_nodes(line), partitions)
            PB_EACH (NodeUse, use, nodes, uses)
                if (text_equal(nodes->partition, home) &&
                    (!queue || words_have(use->group->queues, use->group->n_queues, queue)) &&
                    rank == (text_equal(use->state, "busy") ? 2 : use->group->unusable[0] != 0))
                    add_up_to(cli, &hosts, use->group->nodes, count);
    if (hosts.count < count)
        cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                 "NodeCnt=%u: %s has only %zu such nodes%s%s; ask for fewer, or list them", count,
                 home, hosts.count, queue ? " in the queue " : "", text_or_empty(queue));
    set_selection(line, (struct selection){&(struct selected){pb_text(home), hosts}, 1, count});
}

static struct selection read_hosts(struct cli *cli, const char *list)
{
    struct selection selection = {0};
    struct error error;
    if (!selection_add_hosts(cli->arena, &selection, list, &error))
        cli_bad_input(cli, "Nodes: %s", error.text);
    if (!selection.total)
        cli_bad_input(cli, "Nodes names no host");
    return selection;
}

static void check_agreement(struct cli *cli, const struct settings *settings, const char *queue)
{
    bool is_list =
        settings->nodes && text_is_word_character(settings->nodes[0], "[") && !says_all(settings);
    if (settings->nodes && settings->node_count &&
        !(is_list && read_hosts(cli, settings->nodes).total == settings->node_count))
        compat_refuse(cli, "NodeCnt", "give Nodes or NodeCnt, not both");
    if (settings->whole_queue && !(queue && says_all(settings)))
        compat_refuse(cli, settings->whole_queue, "it goes with PartitionName and Nodes=ALL");
}

static uint32_t count_asked(struct cli *cli, const NeedChange *change)
{
    Need *need = PB_NEW(cli->arena, need);
    need->max_nodes = change->max_nodes;
    PB_SHARE(need, change, shares);
    return spec_most_nodes(cli->arena, need);
}

static void place_count(struct scontrol *line, const struct settings *settings, const Slot *slot,
                        uint32_t count)
{
    set_count(line, count);
    resources_set_share(line->cli, settings, count, line->patch);
    if (!settings->queue)
        keep_to_default_queues(line, slot);
}

/* Cores with no number of nodes go on as few as have room for equal parts. */
static void place_totals(struct scontrol *line, const struct settings *settings, const Slot *slot)
{
    uint64_t most = scontrol_hosts_in(line, line->cluster, settings->queue).total;
    for (uint32_t count = 1; count <= MIN(most, MAX(settings->cores, settings->gpus)); count++) {
        if (!resources_divide_evenly(settings, count))
            continue;
        place_count(line, settings, slot, count);
        if (!lacks_room(place_dry_run(line->cli, line->patch, false, slot)))
            return;
    }
    place_count(line, settings, slot, 1);
}

/* Returns whether the line is for licences alone. */
static bool check_licenses_only(struct cli *cli, const struct settings *settings)
{
    bool has_nodes = settings->nodes || settings->node_count || settings->resources;
    bool has_licenses = settings->licenses || settings->names_burst_buffer;
    if (settings->any_nodes && (has_nodes || !has_licenses))
        compat_refuse(
            cli, settings->any_nodes,
            "it is for Licenses with no nodes; Flags=FLEX lets jobs run on other nodes too");
    if (settings->any_nodes && (settings->queue || settings->features))
        compat_refuse(cli, settings->queue ? "PartitionName" : "Features",
                      "licences alone have no nodes");
    return has_licenses && !has_nodes && !settings->queue;
}

void place_new(struct scontrol *line, const struct settings *settings, Slot *slot)
{
    struct cli *cli = line->cli;
    const char *queue = settings->queue;
    check_agreement(cli, settings, queue);
    if (check_licenses_only(cli, settings)) {
        keep_to_cluster(line);
        return;
    }
    if ((!settings->nodes && !settings->node_count && !queue && !resources_are_totals(settings)) ||
        (queue && !queue[0]))
        cli_bad_input(cli, "say which nodes: give Nodes, NodeCnt or PartitionName");
    if (settings->nodes && strchr("+-", settings->nodes[0]))
        cli_bad_input(cli, "Nodes names no host, or has a sign, which is for update");
    if (settings->maintenance && settings->node_count && !settings->nodes) {
        const char *home = scontrol_home(line, queue);
        choose_hosts(line, home, queue ? queue : scontrol_default_queue(line, home), slot,
                     settings->node_count, (struct words){0});
        return;
    }
    set_queue(line, queue);
    keep_to_cluster(line);
    if (settings->nodes && !says_all(settings)) {
        set_selection(line, read_hosts(cli, settings->nodes));
    } else if (settings->node_count) {
        place_count(line, settings, slot, settings->node_count);
    } else if (!settings->nodes && resources_are_totals(settings)) {
        place_totals(line, settings, slot);
    } else if (queue || !settings->maintenance) {
        take_all(line, queue, settings->maintenance);
    } else {
        line->patch->need->whole = true;
    }
    resources_set_share(cli, settings, count_asked(cli, line->patch->need), line->patch);
}

static struct selection hosts_of(struct cli *cli, const Slot *slot)
{
    struct selection selection = {0};
    PB_EACH (Shard, shard, slot, shards) {
        struct words hosts = hostlist_names(cli->arena, shard->nodes);
        if (shard_is_absent(shard) && !hosts.count)
            cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                     "%s has not said yet which hosts it has; change the nodes when it is up",
                     shard->partition);
        hostlist_sort(&hosts);
        selection.total += hosts.count;
        ARENA_PUSH(cli->arena, selection.groups, selection.count,
                   ((struct selected){shard->partition, hosts}));
    }
    return selection;
}

/* Takes those of `b` out of `a`. Hosts with no partition are the same in any. */
static void subtract(struct cli *cli, struct selection *a, struct selection b)
{
    a->total = 0;
    for (struct selected *own = a->groups; own < a->groups + a->count; own++) {
        for (struct selected *other = b.groups; other < b.groups + b.count; other++) {
            hostlist_sort(&other->hosts);
            if (!own->partition[0] || !other->partition[0] ||
                text_equal(own->partition, other->partition))
                own->hosts = hostlist_subtract(cli->arena, own->hosts, other->hosts);
        }
        a->total += own->hosts.count;
    }
}

/* Lists that each start with a sign, as in "+n[1-2],-n7". */
static struct selection edit_hosts(struct scontrol *line, const Slot *slot, const char *lists)
{
    struct cli *cli = line->cli;
    struct selection hosts = hosts_of(cli, slot);
    struct words edits = text_split(
        cli->arena,
        text_replace(cli->arena, text_replace(cli->arena, lists, ",+", "\n+"), ",-", "\n-"), "\n");
    for (size_t i = 0; i < edits.count; i++) {
        struct selection given = read_hosts(cli, edits.items[i] + 1),
                         unknown = read_hosts(cli, edits.items[i] + 1);
        subtract(cli, &unknown, hosts);
        subtract(cli, &unknown, scontrol_hosts_in(line, line->cluster, NULL));
        if (unknown.total)
            cli_fail(cli, EXIT_REFUSED, "unknown_host",
                     "Invalid node name specified in '%.200s'; see 'resv nodes'",
                     edits.items[i] + 1);
        if (edits.items[i][0] == '-') {
            subtract(cli, &hosts, given);
            continue;
        }
        subtract(cli, &given, hosts);
        for (size_t k = 0; k < given.count; k++)
            ARENA_PUSH(cli->arena, hosts.groups, hosts.count, given.groups[k]);
        hosts.total += given.total;
    }
    if (!hosts.total)
        compat_refuse(cli, "Nodes", "no node would be left; delete the reservation");
    return hosts;
}

static bool lies_in(struct scontrol *line, struct selection hosts, const char *queue)
{
    hosts.groups = arena_memdup(line->cli->arena, hosts.groups, hosts.count * sizeof *hosts.groups);
    subtract(line->cli, &hosts, scontrol_hosts_in(line, NULL, queue));
    return !hosts.total;
}

/* Slurm moves no node for a new PartitionName, and takes named ones from any queue. */
static void settle_queue(struct scontrol *line, const struct settings *settings, const Spec *spec,
                         struct selection hosts)
{
    struct cli *cli = line->cli;
    const char *queue = settings->queue ? settings->queue : spec->need->filter->queue;
    bool fits = !queue[0] || lies_in(line, hosts, queue);
    if (settings->queue && !fits)
        compat_refuse(cli, arena_printf(cli->arena, "PartitionName=%s", queue),
                      "not all of the nodes are in that queue; give Nodes that are");
    if (settings->queue || !fits)
        set_queue(line, fits ? queue : "");
}

/* New nodes come from the queue that it has. */
static void resize(struct scontrol *line, const struct settings *settings, const Spec *spec,
                   Slot *slot, uint32_t count)
{
    struct cli *cli = line->cli;
    const Shard *only = slot->n_shards == 1 ? slot->shards[0] : NULL;
    const char *queue = settings->queue ? settings->queue : spec->need->filter->queue;
    if (!queue[0] && only && only->n_queues == 1)
        queue = only->queues[0];
    set_queue(line, NULL);
    if (spec->kind != KIND__MAINTENANCE) {
        set_count(line, count);
        set_queue(line, queue);
        keep_to_cluster(line);
    } else if (only) {
        choose_hosts(line, only->partition,
                     queue[0] ? queue : scontrol_default_queue(line, only->partition), slot, count,
                     hosts_of(cli, slot).groups[0].hosts);
        set_queue(line, NULL);
    } else {
        compat_refuse(cli, "NodeCnt", "this maintenance is in several clusters; give Nodes");
    }
}

void place_update(struct scontrol *line, const struct settings *settings, const Spec *spec,
                  Slot *slot)
{
    struct cli *cli = line->cli;
    const char *nodes = settings->nodes,
               *queue = settings->queue ? settings->queue : spec->need->filter->queue;
    check_agreement(cli, settings, queue[0] ? queue : NULL);
    if (says_all(settings)) {
        /* Without the flag, Slurm's ALL depends on whether the reservation had it before. */
        if (queue[0] && !settings->whole_queue && (settings->queue || need_is_named(spec->need)))
            compat_refuse(cli, "Nodes=ALL",
                          "add Flags=PART_NODES for all of its queue, or PartitionName= for all "
                          "nodes");
        queue = settings->whole_queue ? queue : "";
        take_all(line, queue[0] ? queue : NULL, spec->kind == KIND__MAINTENANCE);
        set_queue(line, queue);
    } else if (nodes && nodes[0]) {
        struct selection hosts =
            strchr("+-", nodes[0]) ? edit_hosts(line, slot, nodes) : read_hosts(cli, nodes);
        set_selection(line, hosts);
        settle_queue(line, settings, spec, hosts);
        keep_to_cluster(line);
    } else {
        if (settings->queue)
            settle_queue(line, settings, spec, hosts_of(cli, slot));
        if (nodes || settings->node_count)
            resize(line, settings, spec, slot,
                   nodes ? slot_node_count(slot) : settings->node_count);
    }
    if (settings->any_nodes && !need_has_no_nodes(spec->need))
        compat_refuse(cli, settings->any_nodes,
                      "it has nodes; Flags=FLEX lets jobs run on others too");
    resources_set_share(cli, settings,
                        patch_names_nodes(line->patch->need) ? count_asked(cli, line->patch->need)
                                                             : slot_node_count(slot),
                        line->patch);
}
