#include "bench/site.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "view/json.h"

#define TRIES_MAX 60000
#define RETRY_US 2000

/* Peers are at rest if for REST_US they write nothing, and use at most REST_CPU_MS. */
#define REST_US 300000
#define REST_CPU_MS 30
#define REST_TRIES_MAX 600

char *site_config(const struct site *site, size_t index)
{
    return arena_printf(site->arena, "%s/p%zu/resvd.json", site->folder, index + 1);
}

const char *const *site_command(const struct site *site, struct arena *arena, const char *arguments)
{
    struct words argv = {0};
    words_add(arena, &argv, arena_printf(arena, "%s/resv", site->programs));
    words_add_copies(arena, &argv, text_split(arena, arguments, " "));
    words_add(arena, &argv, arena_printf(arena, "--config=%s/p1/resvd.json", site->folder));
    words_add(arena, &argv, NULL);
    return (const char *const *)argv.items;
}

static void merge(json_object *into, json_object *more)
{
    json_object_object_foreach(more, key, value)
    {
        json_object *old = json_object_object_get(into, key);
        if (json_object_is_type(old, json_type_object))
            merge(old, value);
        else
            json_put(into, key, json_object_get(value));
    }
}

static void configure(const struct site *site, size_t index, const char *settings)
{
    json_object *config = json_object_from_file(site_config(site, index)),
                *more = json_tokener_parse(settings);
    INVARIANT(config && more);
    merge(config, more);
    json_object_to_file(site_config(site, index), config);
    json_object_put(config);
    json_object_put(more);
}

static void write_files(struct site *site, struct site_plan plan)
{
    struct arena *arena = site->arena;
    const int *ports = child_ports(arena, site->count);
    struct words init = {0};
    words_add(arena, &init, arena_printf(arena, "%s/resv", site->programs));
    words_add(arena, &init, "init");
    words_add(arena, &init, site->folder);
    if (!plan.confs)
        words_add(arena, &init, arena_printf(arena, "--nodes=%u", plan.nodes));
    for (size_t i = 0; i < site->count; i++) {
        words_add(arena, &init, arena_printf(arena, "--peer=p%zu=127.0.0.1:%d", i + 1, ports[i]));
        if (plan.confs)
            words_add(arena, &init, arena_printf(arena, "--slurm=p%zu=%s", i + 1, plan.confs[i]));
    }
    words_add(arena, &init, NULL);
    child_run(arena, (const char *const *)init.items, NULL);
    for (size_t i = 0; plan.settings && i < site->count; i++)
        configure(site, i, plan.settings);
    if (!plan.has_http)
        return;
    site->http_port = child_ports(arena, 1)[0];
    configure(site, 0, arena_printf(arena, "{\"http\": \"127.0.0.1:%d\"}", site->http_port));
}

int site_connect(const struct site *site, struct arena *arena, size_t index)
{
    return client_connect(arena_printf(arena, "%s/p%zu/resvd.sock", site->folder, index + 1));
}

static void launch(struct site *site, size_t index)
{
    const char *argv[] = {arena_printf(site->arena, "%s/resvd", site->programs), "--config",
                          site_config(site, index), NULL};
    site->pids[index] =
        child_start(argv, arena_printf(site->arena, "%s/p%zu.log", site->folder, index + 1));
    if (site->memory_bytes)
        child_cap_memory(site->pids[index], site->memory_bytes);
}

static bool sees_all(struct site *site, struct arena *arena, size_t index)
{
    if (site->sockets[index] <= 0 && (site->sockets[index] = site_connect(site, arena, index)) < 0)
        return false;
    const Reply *reply =
        site_ask(site->sockets[index], arena, client_request(arena, REQUEST__BODY_STATUS, ""));
    PB_EACH (PeerStatus, peer, reply, peers)
        if (!peer->up || !peer->node_count)
            return false;
    return true;
}

static void await(struct site *site, size_t index)
{
    struct arena *arena = arena_create();
    for (int tries = 0; !sees_all(site, arena, index); tries++) {
        if (tries == TRIES_MAX)
            child_give_up("the peers do not start; their logs are in %s", site->folder);
        arena_reset(arena);
        usleep(RETRY_US);
    }
    arena_destroy(arena);
}

struct site *site_start(const struct bench *bench, struct site_plan plan)
{
    static unsigned sites;
    struct arena *arena = bench->arena;
    struct site *site = ARENA_NEW(arena, struct site);
    site->arena = arena;
    site->folder = arena_printf(arena, "%s/site%u", bench->folder, ++sites);
    site->programs = plan.programs ? plan.programs : bench->programs;
    site->count = plan.peers;
    site->memory_bytes = plan.memory_bytes;
    site->pids = ARENA_ARRAY(arena, pid_t, plan.peers);
    site->sockets = ARENA_ARRAY(arena, int, plan.peers);
    site->next_start = time(NULL) + DAY;
    write_files(site, plan);
    for (size_t i = 0; i < site->count; i++)
        launch(site, i);
    for (size_t i = 0; i < MIN(site->count, 3); i++)
        await(site, i);
    return site;
}

void site_start_peer(struct site *site, size_t index)
{
    launch(site, index);
    await(site, index);
}

void site_stop_peer(struct site *site, size_t index, int signal)
{
    child_stop(&site->pids[index], signal);
    if (site->sockets[index] > 0)
        close(site->sockets[index]);
    site->sockets[index] = 0;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)info, (void)type, (void)where;
    return remove(path);
}

void site_remove_folder(const char *folder)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void site_stop(struct site *site)
{
    for (size_t i = 0; i < site->count; i++)
        site_stop_peer(site, i, SIGKILL);
    site_remove_folder(site->folder);
}

Reply *site_ask(int socket, struct arena *arena, const Request *request)
{
    struct error error;
    Reply *reply = client_call(arena, socket, request, &error);
    if (!reply || reply->failure->status)
        child_give_up("%s", reply ? reply->failure->message : error.text);
    return reply;
}

Record *site_record(int socket, struct arena *arena, const Request *request)
{
    return PB_UNPACK(arena, record, site_ask(socket, arena, request)->records[0]);
}

Request *site_create_request(struct arena *arena, uint32_t nodes, int64_t start, int64_t length)
{
    Request *request = client_request(arena, REQUEST__BODY_CREATE, "");
    Slot *slot = PB_NEW(arena, slot);
    slot->start = start;
    slot->end = start + length;
    request->create = PB_NEW(arena, create);
    request->create->spec->need->min_nodes = request->create->spec->need->max_nodes = nodes;
    PB_ADD(arena, request->create, slots, slot);
    return request;
}

Request *site_next_request(struct site *site, struct arena *arena, uint32_t nodes)
{
    return site_create_request(arena, nodes, atomic_fetch_add(&site->next_start, HOUR), HOUR);
}

Request *site_next_named_request(struct site *site, struct arena *arena, size_t partitions,
                                 uint32_t each)
{
    Request *request = site_next_request(site, arena, 0);
    for (size_t i = 0; i < partitions; i++) {
        Share *share = PB_NEW(arena, share);
        share->partition = arena_printf(arena, "p%zu", i + 1);
        share->count = each;
        PB_ADD(arena, request->create->spec->need, shares, share);
    }
    return request;
}

struct client site_client(const struct site *site)
{
    return (struct client){arena_printf(site->arena, "%s/p1/resvd.sock", site->folder),
                           site_config(site, 0)};
}

double site_cpu_ms(const struct site *site)
{
    double sum = 0;
    for (size_t i = 0; i < site->count; i++)
        sum += child_exact_cpu_ms(site->pids[i]);
    return sum;
}

struct site_load site_load(struct site *site, struct arena *arena)
{
    struct site_load load = {.cpu_ms = site_cpu_ms(site)};
    for (size_t i = 0; i < site->count; i++) {
        int socket = site_connect(site, arena, i);
        if (socket < 0)
            child_give_up("p%zu has died; its log is in %s", i + 1, site->folder);
        const Reply *reply =
            site_ask(socket, arena, client_request(arena, REQUEST__BODY_STATUS, ""));
        close(socket);
        PB_EACH (PeerStatus, peer, reply, peers) {
            if (!text_equal(peer->name, arena_printf(arena, "p%zu", i + 1)))
                continue;
            load.stall_ms = MAX(load.stall_ms, (double)peer->longest_stall_us / 1000);
            load.peers_lost += (double)peer->peers_lost;
        }
        double peak_mb = child_kilobytes(site->pids[i], "VmHWM:") / 1024;
        load.peak_mb = MAX(load.peak_mb, peak_mb);
    }
    return load;
}

static uint64_t count_syncs(const struct site *site)
{
    struct arena *arena = arena_create();
    struct client client = site_client(site);
    const Reply *reply = client_status(&client, arena);
    uint64_t syncs = 0;
    PB_EACH (PeerStatus, peer, reply, peers)
        syncs += peer->syncs;
    arena_destroy(arena);
    return syncs;
}

double site_await_rest(const struct site *site)
{
    for (int tries = 0; tries < REST_TRIES_MAX; tries++) {
        double before = site_cpu_ms(site);
        uint64_t syncs = count_syncs(site);
        usleep(REST_US);
        if (count_syncs(site) == syncs && site_cpu_ms(site) - before <= REST_CPU_MS)
            return before;
    }
    child_give_up("the peers do not come to rest; their logs are in %s", site->folder);
}

uint64_t site_messages(struct site *site, struct arena *arena)
{
    struct client client = site_client(site);
    const Reply *reply = client_status(&client, arena);
    uint64_t messages = 0;
    PB_EACH (PeerStatus, peer, reply, peers)
        messages += peer->messages;
    return messages;
}
