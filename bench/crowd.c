#include "bench/crowd.h"

#include <pthread.h>
#include <unistd.h>

#include "base/invariant.h"
#include "bench/figures.h"

struct run {
    struct crowd crowd;
    size_t count;
    atomic_size_t begun;
};

static void *drive_etcd(void *context)
{
    struct run *run = context;
    struct grpc *client = grpc_connect(run->crowd.etcd->ports[run->crowd.etcd->leader], 30000);
    while (run->begun++ < run->count)
        if (!client || !etcd_put_new(client))
            child_give_up("etcd refuses a transaction");
    grpc_close(client);
    return NULL;
}

static void *drive_resv(void *context)
{
    struct run *run = context;
    struct arena *arena = arena_create();
    int socket = site_connect(run->crowd.site, arena, 0);
    while (run->begun++ < run->count) {
        arena_reset(arena);
        const Record *record =
            site_record(socket, arena, site_next_request(run->crowd.site, arena, run->crowd.nodes));
        if (!run->crowd.deletes)
            continue;
        Request *request = client_request(arena, REQUEST__BODY_DELETE, record->id);
        request->delete_ = PB_NEW(arena, delete);
        site_ask(socket, arena, request);
    }
    close(socket);
    arena_destroy(arena);
    return NULL;
}

double crowd_run(struct crowd crowd, size_t count)
{
    struct run run = {crowd, count};
    pthread_t threads[CROWD_CLIENTS];
    double began = figures_now_ms();
    for (size_t i = 0; i < CROWD_CLIENTS; i++)
        INVARIANT(pthread_create(&threads[i], NULL, crowd.etcd ? drive_etcd : drive_resv, &run) ==
                  0);
    for (size_t i = 0; i < CROWD_CLIENTS; i++)
        pthread_join(threads[i], NULL);
    return (double)count * 1000 / (figures_now_ms() - began);
}
