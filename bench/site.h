/* Real resvd processes on loopback. The peers are p1, p2 and so on. */
#pragma once

#include <stdatomic.h>

#include "bench/child.h"
#include "bench/figures.h"
#include "client/client.h"

struct site_plan {
    size_t peers;
    uint32_t nodes;       /* of each, on the built-in scheduler */
    char *const *confs;   /* or a slurm.conf for each */
    const char *settings; /* a JSON object with more keys for each resvd.json; or NULL */
    const char *programs; /* the folder of resv and resvd; NULL for the bench's */
    bool has_http;        /* at the first peer */
    size_t memory_bytes;  /* the most that each may allocate; 0 for no cap */
};

struct site {
    struct arena *arena;
    const char *folder, *programs;
    int http_port;
    size_t count, memory_bytes;
    pid_t *pids; /* 0 while it is stopped */
    int *sockets;
    _Atomic int64_t next_start;
};

/* In a new folder under the bench's. Returns when the peers see each other; exits if they do not.
 */
struct site *site_start(const struct bench *bench, struct site_plan plan);

/* Also removes its folder. */
void site_stop(struct site *site);
void site_remove_folder(const char *folder);

/* Returns when it answers. */
void site_start_peer(struct site *site, size_t index);
void site_stop_peer(struct site *site, size_t index, int signal);

char *site_config(const struct site *site, size_t index);

/* The command line of `resv` at the first peer, which ends with NULL. Spaces separate the
 * arguments. */
const char *const *site_command(const struct site *site, struct arena *arena,
                                const char *arguments);

int site_connect(const struct site *site, struct arena *arena, size_t index);

/* Exits with a message unless the request succeeds. The reply lives in `arena`. */
Reply *site_ask(int socket, struct arena *arena, const Request *request);

/* The same, for a request that answers with a record. */
Record *site_record(int socket, struct arena *arena, const Request *request);

/* Returns a create request by node count. */
Request *site_create_request(struct arena *arena, uint32_t nodes, int64_t start, int64_t length);

/* Returns one for the next unused hour. Any thread may call it. */
Request *site_next_request(struct site *site, struct arena *arena, uint32_t nodes);

/* Returns one that asks for `each` nodes in each of the first `partitions`. */
Request *site_next_named_request(struct site *site, struct arena *arena, size_t partitions,
                                 uint32_t each);

/* A client of the first peer. */
struct client site_client(const struct site *site);

/* What the peers have used since they started. The stall and the peak are of the worst peer. */
struct site_load {
    double stall_ms, peak_mb, cpu_ms, peers_lost;
} site_load(struct site *site, struct arena *arena);

/* The CPU time of all peers. The second waits until they have no work left. */
double site_cpu_ms(const struct site *site);
double site_await_rest(const struct site *site);

/* Returns how many messages all peers have sent. */
uint64_t site_messages(struct site *site, struct arena *arena);
