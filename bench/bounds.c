/* No request may stall a peer's loop, exhaust its memory, or get it counted as dead. */
#include <fnmatch.h>
#include <pthread.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "bench/large_requests.h"
#include "bench/trials.h"

#define CLIENTS 100

struct client_thread {
    pthread_t thread;
    pthread_barrier_t *gate;
    const struct large_request *request;
    struct sender sender;
    const Failure *failure;
};

struct answers {
    double right, busy, wrong;
    const char *example; /* of a wrong one */
};

static void *send_one(void *context)
{
    struct client_thread *client = context;
    pthread_barrier_wait(client->gate);
    client->failure = client->request->send(&client->sender)->failure;
    return NULL;
}

static struct answers send_all(const struct large_request *request, struct sender sender)
{
    struct client_thread clients[CLIENTS];
    struct answers answers = {0};
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, CLIENTS);
    for (uint32_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client_thread){.gate = &gate, .request = request, .sender = sender};
        clients[i].sender.arena = arena_create();
        clients[i].sender.number = i;
        INVARIANT(pthread_create(&clients[i].thread, NULL, send_one, &clients[i]) == 0);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        pthread_join(clients[i].thread, NULL);
        const Failure *failure = clients[i].failure;
        if (text_equal(failure->code, request->code)) {
            answers.right++;
        } else if (text_equal(failure->code, "too_many")) {
            answers.busy++;
        } else {
            answers.wrong++;
            answers.example = arena_printf(sender.arena, "%s: %s", failure->code, failure->message);
        }
        arena_destroy(clients[i].sender.arena);
    }
    pthread_barrier_destroy(&gate);
    return answers;
}

static struct words first_hosts(const struct client *client, struct arena *arena)
{
    const Reply *reply = client_nodes(client, arena);
    PB_EACH (PartitionNodes, partition, reply, partitions)
        if (text_equal(partition->partition, "p1") && partition->n_uses == 1)
            return hostlist_names(arena, partition->uses[0]->group->nodes);
    child_give_up("p1 does not list its nodes");
}

static void report(struct bench *bench, const char *name, struct site_load load,
                   struct answers answers)
{
    json_object *json = json_object_new_object();
    const struct {
        const char *key;
        double figure;
    } figures[] = {{"stall_ms", load.stall_ms}, {"peak_mb", load.peak_mb},
                   {"cpu_ms", load.cpu_ms},     {"peers_lost", load.peers_lost},
                   {"right", answers.right},    {"too_many", answers.busy}};
    text_addf(&bench->table, "%-20s", name);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        json_put(json, figures[i].key, json_object_new_double(figures[i].figure));
        text_addf(&bench->table, " %10.0f", figures[i].figure);
    }
    text_addf(&bench->table, "  %.200s\n", answers.wrong ? answers.example : "");
    json_put(bench->json, arena_printf(bench->arena, "bounds_%s", name), json);
}

/* Peers with a request's backdrop. */
struct stage {
    struct site *site;
    struct client client;
    struct sender sender;
    enum backdrop backdrop;
};

/* A peer reports only the longest stall of its whole run, so each request gets new peers. But the
 * crowd is slow to book, and its requests change nothing, so they share theirs. */
static void set_stage(struct bench *bench, struct stage *stage, enum backdrop backdrop)
{
    if (backdrop == BACKDROP_CROWD && stage->backdrop == BACKDROP_CROWD)
        return;
    if (stage->site)
        site_stop(stage->site);
    arena_reset(bench->scratch);
    stage->site = site_start(
        bench, (struct site_plan){3, LARGE_PARTITION_NODES, .memory_bytes = TRIAL_MEMORY_BYTES});
    stage->client = site_client(stage->site);
    stage->sender =
        (struct sender){bench->scratch, &stage->client, .start = stage->site->next_start,
                        .hosts = first_hosts(&stage->client, bench->scratch)};
    stage->backdrop = backdrop;
    large_requests_book_backdrop(stage->site, &stage->sender, backdrop);
}

static struct site_load try_request(const struct stage *stage, const struct large_request *request,
                                    struct answers *answers)
{
    double before_ms = stage->backdrop ? site_await_rest(stage->site) : site_cpu_ms(stage->site);
    *answers = send_all(request, stage->sender);
    site_await_rest(stage->site);
    struct site_load load = site_load(stage->site, stage->sender.arena);
    load.cpu_ms -= before_ms;
    return load;
}

void trial_bounds(struct bench *bench)
{
    double stall_ms = 0, peers_lost = 0, wrong = 0, unserved = 0;
    struct stage stage = {0};
    text_addf(&bench->table, "%-20s %10s %10s %10s %10s %10s %10s\n", "100 clients at once",
              "stall ms", "peak MB", "CPU ms", "peers lost", "right", "too_many");
    for (size_t i = 0; i < LARGE_REQUEST_COUNT; i++) {
        const struct large_request *request = &LARGE_REQUESTS[i];
        if (bench->request && fnmatch(bench->request, request->name, 0) != 0)
            continue;
        struct answers answers;
        set_stage(bench, &stage, request->backdrop);
        struct site_load load = try_request(&stage, request, &answers);
        report(bench, request->name, load, answers);
        stall_ms = MAX(stall_ms, load.stall_ms);
        peers_lost += load.peers_lost;
        wrong += answers.wrong;
        unserved += answers.right == 0;
    }
    if (!stage.site)
        child_give_up("there is no request '%s'; docs/performance.md lists them", bench->request);
    site_stop(stage.site);
    figures_mark(bench, "large requests: longest stall, ms of CPU", stall_ms, TRIAL_STALL_MS_MAX);
    figures_mark(bench, "large requests: peers counted as dead", peers_lost, 0);
    figures_mark(bench, "large requests: wrong answers", wrong, 0);
    figures_mark(bench, "large requests: kinds that no client got done", unserved, 0);
}
