/* PBS's vnodes, as hosts. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/amount.h"
#include "sched/driver.h"
#include "sched/node_groups.h"
#include "sched/pbs/rows.h"
#include "sched/pbs/text.h"

#define AVAILABLE "resources_available."
#define QUANTITY_MAX 1e17

struct pbs_vnode {
    UT_hash_handle hh;
    struct pbs_host *host;
};

/* A host while it is being read. */
struct draft {
    struct pbs_host host;
    const struct pbs_row **vnodes;
    size_t vnode_count;
};

struct quantity {
    bool is_given, is_size;
    double value; /* a size is in bytes */
};

static void clear_indexes(void *pointer)
{
    struct pbs_server *server = pointer;
    HASH_CLEAR(hh, server->hosts);
    HASH_CLEAR(hh, server->vnodes);
}

const struct pbs_host *pbs_find_host(const struct pbs_server *server, const char *name)
{
    struct pbs_host *host;
    HASH_FIND_STR(server->hosts, name, host);
    return host;
}

/* 4, 0.5, 16gb or 2mw. A value such as @OTHER is shared with that vnode, and counts there. */
static struct quantity read_quantity(const char *text)
{
    static const char prefixes[] = "kmgtp";
    if (!text_is_digit(text[0]))
        return (struct quantity){0};
    char *unit;
    double value = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    for (const char *op = prefixes; prefix && op <= prefix; op++)
        value *= 1024;
    unit += prefix != NULL;
    bool is_words = strcasecmp(unit, "w") == 0, is_size = is_words || strcasecmp(unit, "b") == 0;
    if (!is_size && (prefix || unit[0]))
        return (struct quantity){0};
    return (struct quantity){true, is_size, MIN(value * (is_words ? 8 : 1), QUANTITY_MAX)};
}

static const char *available(struct arena *arena, const struct pbs_row *vnode, const char *resource)
{
    return pbs_row_value(vnode, arena_printf(arena, AVAILABLE "%s", resource));
}

static struct quantity total_of(struct arena *arena, const struct draft *draft,
                                const char *resource)
{
    struct quantity total = {0};
    for (size_t i = 0; i < draft->vnode_count; i++) {
        struct quantity part = read_quantity(available(arena, draft->vnodes[i], resource));
        if (part.is_given)
            total =
                (struct quantity){true, part.is_size, MIN(total.value + part.value, QUANTITY_MAX)};
    }
    return total;
}

static char *write_quantity(struct arena *arena, struct quantity quantity)
{
    return quantity.is_size
               ? arena_printf(arena, "%llukb", (unsigned long long)(quantity.value / 1024))
               : arena_printf(arena, "%.15g", quantity.value);
}

/* The host's own value for a resource that is no amount; NULL if it has none that a chunk can name.
 */
static const char *trait_of(struct arena *arena, const struct draft *draft,
                            const struct pbs_default *resource)
{
    for (size_t i = draft->vnode_count; i-- > 0;) {
        struct words values =
            text_split(arena, available(arena, draft->vnodes[i], resource->name), ",");
        if (words_have(values.items, values.count, resource->in_chunk))
            return NULL;
        if (values.count && !strpbrk(values.items[0], "@:+='\" "))
            return values.items[0];
    }
    return strcasecmp(resource->in_chunk, "true") == 0 ? "False" : NULL;
}

/* What a chunk must say of that resource, or NULL. One that no host has, such as mpiprocs, only
 * limits the reservation's queue: there must be enough for a default chunk on each CPU. */
static const char *share_of(struct arena *arena, const struct draft *draft,
                            const struct pbs_default *resource, bool some_host_has_it)
{
    struct quantity total = total_of(arena, draft, resource->name),
                    usual = read_quantity(resource->in_chunk);
    if (total.is_given)
        return write_quantity(arena, total);
    if (!usual.is_given)
        return resource->in_chunk[0] ? trait_of(arena, draft, resource) : NULL;
    usual.value *= some_host_has_it ? 0 : total_of(arena, draft, "ncpus").value;
    usual.value = MIN(usual.value, QUANTITY_MAX);
    return write_quantity(arena, usual);
}

/* A reservation's queue is limited to the sum of its chunks, with the server's defaults filled in.
 * So a chunk names all of each resource that has a default. It must name no other: a job that left
 * that one out would be given the queue's whole limit, and no second job would start. */
static void describe_whole_hosts(struct arena *arena, struct pbs_server *server)
{
    static char *const given[] = {"ncpus", "host", "vnode"};
    for (size_t i = 0; i < server->default_count; i++) {
        const struct pbs_default *resource = &server->defaults[i];
        if (words_have(given, COUNT_OF(given), resource->name))
            continue;
        bool some_host_has_it = false;
        for (struct pbs_host *host = server->hosts; host && !some_host_has_it; host = host->hh.next)
            some_host_has_it = total_of(arena, (struct draft *)host, resource->name).is_given;
        for (struct pbs_host *host = server->hosts; host; host = host->hh.next) {
            const char *share = share_of(arena, (struct draft *)host, resource, some_host_has_it);
            /* A colon would end the resource in the middle of the chunk. */
            if (share && !strchr(share, ':') && !strchr(resource->name, ':'))
                host->whole =
                    arena_printf(server->arena, "%s:%s=%s", host->whole, resource->name, share);
        }
    }
}

static void add_label(struct arena *arena, NodeGroup *group, const char *key, const char *values)
{
    struct words each = text_split(arena, values, ",");
    for (size_t i = 0; i < each.count; i++) {
        char *label = text_escape(arena, arena_printf(arena, "%s=%s", key, each.items[i]), "");
        if (!words_have(group->labels, group->n_labels, label))
            PB_ADD(arena, group, labels, label);
    }
}

static void add_labels(struct arena *arena, NodeGroup *group, const struct pbs_row *vnode)
{
    static char *const not_labels[] = {"host", "vnode", "ncpus", "ngpus", "mem", "vmem", "hpmem"};
    for (size_t i = 0; i < vnode->fields.count; i++) {
        if (!text_starts(vnode->fields.items[i], AVAILABLE))
            continue;
        char *values = arena_strdup(arena, vnode->fields.items[i] + strlen(AVAILABLE));
        const char *key = strsep(&values, "=");
        if (!words_have(not_labels, COUNT_OF(not_labels), key))
            add_label(arena, group, key, text_or_empty(values));
    }
    /* PBS puts a node into the default partition when it is first used. */
    if (!text_equal(pbs_row_value(vnode, "partition"), "pbs-default"))
        add_label(arena, group, "partition", pbs_row_value(vnode, "partition"));
}

static void add_condition(struct arena *arena, NodeGroup *group, const struct pbs_row *vnode)
{
    static const char *const silent[] = {"down",          "Stale",        "stale",
                                         "state-unknown", "unresolvable", "sleep"};
    struct words states = text_split(arena, pbs_row_value(vnode, "state"), ",");
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        group->silent |= words_have(states.items, states.count, silent[i]);
    char *barred = words_have(states.items, states.count, "maintenance") ? "in maintenance"
                   : pbs_row_value(vnode, "queue")[0]                    ? "tied to a queue"
                   : strcasecmp(pbs_row_value(vnode, "resv_enable"), "false") == 0
                       ? "closed to reservations"
                       : NULL;
    if (words_have(states.items, states.count, "offline") &&
        group->drain != NODE_GROUP__DRAIN__OTHER) {
        group->drain = driver_drain_of(pbs_row_value(vnode, "comment"));
        group->update = driver_update_drain_of(pbs_row_value(vnode, "comment"));
        group->unusable = "drained";
    } else if (barred) {
        group->drain = NODE_GROUP__DRAIN__OTHER;
        group->unusable = barred;
    } else if (group->silent && !group->unusable[0]) {
        group->unusable = "down";
    }
}

static bool add_vnode(struct arena *arena, struct pbs_server *server, const struct pbs_row *vnode,
                      struct error *error)
{
    struct arena *kept = server->arena;
    const char *given = available(arena, vnode, "host"), *name = given[0] ? given : vnode->name;
    if (!hostlist_is_name(arena, name))
        return error_set(error, "cannot use '%s' as the name of a host",
                         text_shorten(arena, name, 80));
    struct pbs_host *host = (struct pbs_host *)pbs_find_host(server, name);
    if (!host) {
        host = &ARENA_NEW(kept, struct draft)->host;
        host->name = arena_strdup(kept, name);
        host->mom =
            arena_printf(kept, "%s:%s", pbs_row_value(vnode, "Mom"), pbs_row_value(vnode, "Port"));
        host->scheduler = "";
        HASH_ADD_KEYPTR(hh, server->hosts, host->name, strlen(host->name), host);
    }
    struct draft *draft = (struct draft *)host;
    ARENA_PUSH(arena, draft->vnodes, draft->vnode_count, vnode);
    const char *scheduler = pbs_row_value(vnode, "partition");
    if (scheduler[0] && !text_equal(scheduler, "pbs-default"))
        host->scheduler = arena_strdup(kept, scheduler);
    words_add_copies(kept, &host->reservations,
                     text_split(arena, pbs_row_value(vnode, "resv"), ", "));
    struct pbs_vnode *entry = ARENA_NEW(kept, struct pbs_vnode);
    const char *key = arena_strdup(kept, vnode->name);
    entry->host = host;
    HASH_ADD_KEYPTR(hh, server->vnodes, key, strlen(key), entry);
    return true;
}

static NodeGroup *likeness_of(struct arena *arena, const struct draft *draft)
{
    NodeGroup *group = PB_NEW(arena, node_group);
    group->cpus = (uint32_t)MIN(total_of(arena, draft, "ncpus").value, UINT16_MAX);
    group->gpus = (uint32_t)MIN(total_of(arena, draft, "ngpus").value, UINT16_MAX);
    group->memory_mb = (uint64_t)total_of(arena, draft, "mem").value >> 20;
    for (size_t i = 0; i < draft->vnode_count; i++) {
        add_labels(arena, group, draft->vnodes[i]);
        add_condition(arena, group, draft->vnodes[i]);
    }
    return group;
}

static void note_resources(const struct pbs_server *server, Inventory *inventory)
{
    Unsupported *unsupported = inventory->unsupported;
    inventory->licenses = server->licenses;
    unsupported->gpu_type =
        "PBS has no types of GPU; leave out TYPE, and choose hosts with --require";
    unsupported->bare_licenses = "PBS reserves a server's resources only together with hosts; add "
                                 "--nodes 1 --share cpus=1";
    unsupported->urgent_licenses = "PBS cannot give licences to an urgent reservation; book them "
                                   "separately";
    unsupported->replacing = "--replace-busy is for Slurm only; leave out PBS with --partitions";
    unsupported->floating = "--floating is for Slurm only; leave out PBS with --partitions";
    if (!server->is_manager)
        unsupported->urgency = "its resvd's user must be a manager or operator of PBS for --urgent";
}

/* It names no queues for the nodes: each reservation is a queue of its own. */
bool pbs_read_nodes(struct arena *arena, struct pbs_server *server, const char *text,
                    Inventory *inventory, struct error *error)
{
    struct pbs_rows vnodes = {0};
    inventory->hides = server->hides_jobs ? "query_other_jobs is off" : "";
    note_resources(server, inventory);
    if (!pbs_rows_read(arena, text, "Name=", "Mom=", &vnodes) || vnodes.count > HOSTS_MAX)
        return error_set(error, "cannot read what pbsnodes says: %s",
                         text_shorten(arena, text, 80));
    arena_defer(server->arena, clear_indexes, server);
    for (size_t i = 0; i < vnodes.count; i++)
        if (!add_vnode(arena, server, &vnodes.items[i], error))
            return false;
    struct node_groups node_groups = {arena, NULL};
    for (struct pbs_host *host = server->hosts; host; host = host->hh.next) {
        const NodeGroup *group = likeness_of(arena, (struct draft *)host);
        host->whole = arena_printf(server->arena, "ncpus=%u", group->cpus);
        host->cpus = group->cpus;
        host->bookable = !group->unusable[0];
        server->most_cpus = MAX(server->most_cpus, group->cpus);
        node_groups_add(&node_groups, arena, host->name, group);
    }
    node_groups_finish(&node_groups, inventory);
    describe_whole_hosts(arena, server);
    return true;
}

struct words pbs_hosts_of(struct arena *arena, const struct pbs_server *server, const char *vnodes)
{
    struct words names = text_split(arena, vnodes, "()+"), hosts = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *name = strsep(&names.items[i], ":");
        struct pbs_vnode *vnode;
        HASH_FIND_STR(server->vnodes, name, vnode);
        if (vnode)
            words_add(arena, &hosts, arena_strdup(arena, vnode->host->name));
    }
    hostlist_sort(&hosts);
    return hosts;
}

/* A default counts once for each CPU, so that as many jobs of one CPU can run. */
char *pbs_chunk_for(struct arena *arena, const struct pbs_server *server,
                    const struct pbs_host *host, const char *share)
{
    const struct amount *amount = amount_read(arena, share);
    if (!amount)
        return host->whole;
    struct text chunk = {.arena = arena};
    text_addf(&chunk, "ncpus=%u", amount->cpus);
    if (amount->gpus)
        text_addf(&chunk, ":ngpus=%u", amount->gpus);
    if (amount->memory_mb)
        text_addf(&chunk, ":mem=%" PRIu64 "mb", amount->memory_mb);
    struct words parts = text_split(arena, host->whole, ":");
    for (size_t i = 1; i < parts.count; i++) {
        char *value = parts.items[i], *name = strsep(&value, "=");
        struct quantity whole = read_quantity(value), part = whole;
        part.value = (double)(uint64_t)(whole.value * amount->cpus / MAX(host->cpus, 1));
        for (size_t k = 0; k < server->default_count; k++) {
            struct quantity usual = read_quantity(server->defaults[k].in_chunk);
            if (usual.is_given && text_equal(server->defaults[k].name, name))
                part.value = MIN(whole.value, usual.value * amount->cpus);
        }
        if (!strstr(chunk.bytes, arena_printf(arena, ":%s=", name)))
            text_addf(&chunk, ":%s=%s", name, whole.is_given ? write_quantity(arena, part) : value);
    }
    return chunk.bytes;
}

struct holding {
    UT_hash_handle hh;
    const struct pbs_host *host;
    double cpus, gpus, bytes;
};

static void add_resources(struct holding *holding, char *resources)
{
    for (char *value; (value = strsep(&resources, ":"));) {
        const char *name = strsep(&value, "=");
        double *sum = text_equal(name, "ncpus")   ? &holding->cpus
                      : text_equal(name, "ngpus") ? &holding->gpus
                      : text_equal(name, "mem")   ? &holding->bytes
                                                  : NULL;
        if (sum && value)
            *sum = MIN(*sum + read_quantity(value).value, QUANTITY_MAX);
    }
}

char *pbs_amount_of(struct arena *arena, const struct pbs_server *server, const char *vnodes,
                    const char *place, bool *is_even)
{
    struct words chunks = text_split(arena, strstr(place, "excl") ? "" : vnodes, "()+");
    struct holding *holdings = NULL, *holding, most = {0};
    for (size_t i = 0; i < chunks.count; i++) {
        const char *name = strsep(&chunks.items[i], ":");
        struct pbs_vnode *vnode;
        HASH_FIND_STR(server->vnodes, name, vnode);
        if (!vnode)
            continue;
        HASH_FIND_PTR(holdings, &vnode->host, holding);
        if (!holding) {
            holding = ARENA_NEW(arena, struct holding);
            holding->host = vnode->host;
            HASH_ADD_PTR(holdings, host, holding);
        }
        add_resources(holding, chunks.items[i]);
        most = (struct holding){.cpus = MAX(most.cpus, holding->cpus),
                                .gpus = MAX(most.gpus, holding->gpus),
                                .bytes = MAX(most.bytes, holding->bytes)};
    }
    for (holding = holdings; holding && is_even; holding = holding->hh.next)
        *is_even &= holding->cpus >= most.cpus && holding->gpus >= most.gpus &&
                    holding->bytes >= most.bytes;
    bool has_any = holdings != NULL;
    HASH_CLEAR(hh, holdings);
    struct amount amount = {.cpus = (uint32_t)MIN(most.cpus, UINT16_MAX),
                            .gpus = (uint32_t)MIN(most.gpus, UINT16_MAX),
                            .memory_mb = ((uint64_t)most.bytes + (1U << 20) - 1) >> 20};
    return has_any ? amount_write(arena, &amount) : "";
}
