#include "bench/etcd.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/invariant.h"
#include "bench/baseline.h"
#include "bench/child.h"
#include "generated/etcd.pb-c.h"
#include "process/process.h"

#define TRIES_MAX 3000

static bool leads(int port)
{
    struct grpc *client = grpc_connect(port, 1000);
    Bytes answer =
        client ? grpc_call(client, "/etcdserverpb.Maintenance/Status", NULL) : (Bytes){0};
    EtcdStatus *status = answer.data ? etcd_status__unpack(NULL, answer.len, answer.data) : NULL;
    bool is_leader = status && status->header && status->leader == status->header->member;
    etcd_status__free_unpacked(status, NULL);
    grpc_close(client);
    return is_leader;
}

bool etcd_start(struct etcd *etcd, struct arena *arena, const char *folder)
{
    struct command version = {text_split(arena, "etcd --version", " "), .output_limit = 4096};
    if (!process_run(arena, &version).succeeded)
        return false;
    const int *ports = etcd->ports = child_ports(arena, (size_t)2 * ETCD_MEMBERS);
    struct text members = {.arena = arena};
    for (size_t i = 0; i < ETCD_MEMBERS; i++)
        text_addf(&members, "%sm%zu=http://127.0.0.1:%d", i ? "," : "", i, ports[ETCD_MEMBERS + i]);
    for (size_t i = 0; i < ETCD_MEMBERS; i++) {
        const char *clients = arena_printf(arena, "http://127.0.0.1:%d", ports[i]),
                   *peers = arena_printf(arena, "http://127.0.0.1:%d", ports[ETCD_MEMBERS + i]);
        const char *argv[] = {"etcd",
                              "--name",
                              arena_printf(arena, "m%zu", i),
                              "--data-dir",
                              arena_printf(arena, "%s/etcd-%d", folder, ports[i]),
                              "--listen-client-urls",
                              clients,
                              "--advertise-client-urls",
                              clients,
                              "--listen-peer-urls",
                              peers,
                              "--initial-advertise-peer-urls",
                              peers,
                              "--initial-cluster",
                              members.bytes,
                              NULL};
        etcd->pids[i] = child_start(argv, arena_printf(arena, "%s/etcd.log", folder));
    }
    for (size_t tries = 0; !leads(ports[etcd->leader = tries % ETCD_MEMBERS]); tries++) {
        if (tries == TRIES_MAX)
            child_give_up("etcd does not start; its log is in %s", folder);
        usleep(10000);
    }
    return true;
}

void etcd_stop(struct etcd *etcd)
{
    for (size_t i = 0; i < ETCD_MEMBERS; i++)
        child_stop(&etcd->pids[i], SIGKILL);
}

bool etcd_put_new(struct grpc *client)
{
    static atomic_uint_least64_t keys;
    static uint8_t value[PAYLOAD_BYTES];
    uint64_t key = htobe64(++keys);
    EtcdCompare compare = ETCD_COMPARE__INIT;
    EtcdPut put = ETCD_PUT__INIT;
    EtcdOperation operation = ETCD_OPERATION__INIT;
    EtcdTransaction transaction = ETCD_TRANSACTION__INIT;
    compare.key = put.key = (Bytes){sizeof key, (uint8_t *)&key};
    put.value = (Bytes){sizeof value, value};
    operation.put = &put;
    transaction.compare = &compare;
    transaction.success = &operation;
    Bytes answer = grpc_call(client, "/etcdserverpb.KV/Txn", &transaction);
    EtcdOutcome *outcome = answer.data ? etcd_outcome__unpack(NULL, answer.len, answer.data) : NULL;
    bool succeeded = outcome && outcome->succeeded;
    etcd_outcome__free_unpacked(outcome, NULL);
    return succeeded;
}
