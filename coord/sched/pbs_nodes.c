/* PBS's server and nodes. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "render/json.h"
#include "sched/driver.h"
#include "sched/kin.h"
#include "sched/pbs_text.h"

struct pbs_vnode {
    UT_hash_handle hh;
    struct pbs_host *host;
};

static void clear_indexes(void *pointer)
{
    struct pbs_server *server = pointer;
    HASH_CLEAR(hh, server->hosts);
    HASH_CLEAR(hh, server->vnodes);
}

struct pbs_server *pbs_server_create(const char *user)
{
    struct arena *arena = arena_create();
    struct pbs_server *server = ARENA_NEW(arena, struct pbs_server);
    *server = (struct pbs_server){arena, 1, arena_strdup(arena, user), .default_queue = ""};
    arena_defer(arena, clear_indexes, server);
    return server;
}

const struct pbs_host *pbs_find_host(const struct pbs_server *server, const char *name)
{
    struct pbs_host *host;
    HASH_FIND_STR(server->hosts, name, host);
    return host;
}

bool pbs_read_server(struct pbs_server *server, const char *text, struct error *error)
{
    struct arena *arena = server->arena;
    json_object *all = json_get(json_read(arena, text), "Server");
    struct words names = json_keys(arena, all);
    if (!names.count)
        return error_set(error, "cannot read what qstat says of the server: %.80s", text);
    json_object *own = json_get(all, names.items[0]);
    struct words trusted = text_split(arena,
                                      arena_printf(arena, "%s,%s", json_get_text(own, "managers"),
                                                   json_get_text(own, "operators")),
                                      ",");
    server->is_manager = text_equal(server->user, "root");
    for (size_t i = 0; i < trusted.count; i++)
        server->is_manager |= text_equal(strsep(&trusted.items[i], "@"), server->user);
    server->is_scheduling = strcasecmp(json_get_text(own, "scheduling"), "false") != 0;
    server->default_queue = text_escape(arena, json_get_text(own, "default_queue"), "");
    return true;
}

/* 16gb, 65536000kb, or bytes. */
static uint64_t megabytes(const char *text)
{
    char *unit;
    uint64_t amount = MIN(strtoull(text, &unit, 10), UINT64_C(1) << 50);
    const char *place = *unit ? strchr("kmgtp", *unit | 0x20) : NULL;
    int shift = 10 * (place ? 5 - (int)strlen(place) + 1 : 0) - 20;
    return shift < 0 ? amount >> -shift : MIN(amount, UINT32_MAX) << shift;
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

static void add_resources(struct arena *arena, NodeGroup *group, json_object *vnode)
{
    static char *const not_labels[] = {"host", "vnode", "ncpus", "ngpus", "mem", "vmem", "hpmem"};
    json_object *resources = json_get(vnode, "resources_available");
    struct words keys = json_keys(arena, resources);
    /* A value such as @OTHER is shared with that vnode, and counts there. */
    group->cpus += (uint32_t)MIN(strtoull(json_get_text(resources, "ncpus"), NULL, 10), UINT16_MAX);
    group->gpus += (uint32_t)MIN(strtoull(json_get_text(resources, "ngpus"), NULL, 10), UINT16_MAX);
    group->memory_mb += megabytes(json_get_text(resources, "mem"));
    for (size_t i = 0; i < keys.count; i++)
        if (!words_have(not_labels, COUNT_OF(not_labels), keys.items[i]))
            add_label(arena, group, keys.items[i], json_get_text(resources, keys.items[i]));
    add_label(arena, group, "partition", json_get_text(vnode, "partition"));
}

static void add_condition(struct arena *arena, NodeGroup *group, json_object *vnode)
{
    static const char *const silent[] = {"down",          "Stale",        "stale",
                                         "state-unknown", "unresolvable", "sleep"};
    struct words states = text_split(arena, json_get_text(vnode, "state"), ",");
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        group->silent |= words_have(states.items, states.count, silent[i]);
    char *barred = words_have(states.items, states.count, "maintenance") ? "in maintenance"
                   : json_get_text(vnode, "queue")[0]                    ? "tied to a queue"
                   : strcasecmp(json_get_text(vnode, "resv_enable"), "false") == 0
                       ? "closed to reservations"
                       : NULL;
    if (words_have(states.items, states.count, "offline") &&
        group->drain != NODE_GROUP__DRAIN__OTHER) {
        group->drain = driver_drain_of(json_get_text(vnode, "comment"));
        group->unusable = "drained";
    } else if (barred) {
        group->drain = NODE_GROUP__DRAIN__OTHER;
        group->unusable = barred;
    } else if (group->silent && !group->unusable[0]) {
        group->unusable = "down";
    }
}

static struct pbs_host *host_of(struct arena *arena, struct pbs_server *server, const char *name,
                                json_object *vnode)
{
    const char *given = json_get_text(json_get(vnode, "resources_available"), "host");
    struct pbs_host *host = (struct pbs_host *)pbs_find_host(server, given[0] ? given : name);
    if (!host) {
        host = ARENA_NEW(server->arena, struct pbs_host);
        *host = (struct pbs_host){.name = arena_strdup(server->arena, given[0] ? given : name),
                                  .mom = arena_printf(server->arena, "%s:%s",
                                                      json_get_text(vnode, "Mom"),
                                                      json_get_text(vnode, "Port")),
                                  .scheduler = "",
                                  .group = PB_NEW(arena, node_group)};
        HASH_ADD_KEYPTR(hh, server->hosts, host->name, strlen(host->name), host);
    }
    const char *scheduler = json_get_text(vnode, "partition");
    if (scheduler[0] && !text_equal(scheduler, "pbs-default"))
        host->scheduler = arena_strdup(server->arena, scheduler);
    struct pbs_vnode *entry = ARENA_NEW(server->arena, struct pbs_vnode);
    const char *key = arena_strdup(server->arena, name);
    entry->host = host;
    HASH_ADD_KEYPTR(hh, server->vnodes, key, strlen(key), entry);
    return host;
}

bool pbs_read_nodes(struct arena *arena, struct pbs_server *server, const char *text,
                    Inventory *inventory, struct error *error)
{
    json_object *root = json_read(arena, text), *vnodes = json_get(root, "nodes");
    struct words names = json_keys(arena, vnodes);
    if ((text[0] && !root) || names.count > HOSTS_MAX)
        return error_set(error, "cannot read what pbsnodes says: %.80s", text);
    for (size_t i = 0; i < names.count; i++) {
        json_object *vnode = json_get(vnodes, names.items[i]);
        struct pbs_host *host = host_of(arena, server, names.items[i], vnode);
        if (!hostlist_is_name(arena, host->name))
            return error_set(error, "cannot use '%.80s' as the name of a host", host->name);
        add_resources(arena, host->group, vnode);
        add_condition(arena, host->group, vnode);
    }
    struct kins kins = {arena, NULL};
    for (struct pbs_host *host = server->hosts; host; host = host->hh.next) {
        NodeGroup *group = host->group;
        size_t kept = 0;
        /* PBS puts a node into the default partition when it is first used. */
        for (size_t i = 0; i < group->n_labels; i++)
            if (!text_equal(group->labels[i], "partition=pbs-default"))
                group->labels[kept++] = group->labels[i];
        group->n_labels = kept;
        host->cpus = group->cpus;
        host->bookable = !group->unusable[0];
        host->group = NULL;
        kins_add(&kins, arena, host->name, group);
    }
    kins_finish(&kins, inventory);
    inventory->default_queue = arena_strdup(arena, server->default_queue);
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
