#include "bench/baseline.h"

#include <lmdb.h>
#include <pthread.h>
#include <zmq.h>

#include "base/invariant.h"
#include "config/cluster.h"

struct baseline {
    MDB_env *env;
    uint64_t commits;
    void *server, *client;
    char payload[PAYLOAD_BYTES];
};

static void *echo(void *server)
{
    char bytes[PAYLOAD_BYTES];
    while (zmq_recv(server, bytes, sizeof bytes, 0) >= 0)
        zmq_send(server, bytes, sizeof bytes, 0);
    return NULL;
}

struct baseline *baseline_create(const char *folder)
{
    struct baseline *baseline = must_alloc(sizeof *baseline);
    INVARIANT(mdb_env_create(&baseline->env) == 0 &&
              mdb_env_set_mapsize(baseline->env, 1 << 30) == 0 &&
              mdb_env_open(baseline->env, folder, 0, 0600) == 0);

    /* Two contexts, as two processes would have. */
    struct key_pair server = key_generate(), client = key_generate();
    char endpoint[64];
    size_t size = sizeof endpoint;
    int yes = 1;
    baseline->server = zmq_socket(zmq_ctx_new(), ZMQ_DEALER);
    baseline->client = zmq_socket(zmq_ctx_new(), ZMQ_DEALER);
    zmq_setsockopt(baseline->server, ZMQ_CURVE_SERVER, &yes, sizeof yes);
    zmq_setsockopt(baseline->server, ZMQ_CURVE_SECRETKEY, server.secret, sizeof server.secret);
    zmq_setsockopt(baseline->client, ZMQ_CURVE_SERVERKEY, server.public, sizeof server.public);
    zmq_setsockopt(baseline->client, ZMQ_CURVE_PUBLICKEY, client.public, sizeof client.public);
    zmq_setsockopt(baseline->client, ZMQ_CURVE_SECRETKEY, client.secret, sizeof client.secret);
    pthread_t thread;
    INVARIANT(zmq_bind(baseline->server, "tcp://127.0.0.1:*") == 0 &&
              zmq_getsockopt(baseline->server, ZMQ_LAST_ENDPOINT, endpoint, &size) == 0 &&
              zmq_connect(baseline->client, endpoint) == 0 &&
              pthread_create(&thread, NULL, echo, baseline->server) == 0);
    return baseline;
}

void baseline_commit(struct baseline *baseline)
{
    MDB_txn *txn;
    MDB_dbi dbi;
    baseline->commits++;
    MDB_val key = {sizeof baseline->commits, &baseline->commits},
            value = {PAYLOAD_BYTES, baseline->payload};
    INVARIANT(mdb_txn_begin(baseline->env, NULL, 0, &txn) == 0 &&
              mdb_dbi_open(txn, NULL, 0, &dbi) == 0 && mdb_put(txn, dbi, &key, &value, 0) == 0 &&
              mdb_txn_commit(txn) == 0);
}

void baseline_round_trip(struct baseline *baseline)
{
    INVARIANT(zmq_send(baseline->client, baseline->payload, PAYLOAD_BYTES, 0) == PAYLOAD_BYTES &&
              zmq_recv(baseline->client, baseline->payload, PAYLOAD_BYTES, 0) == PAYLOAD_BYTES);
}
