#include "view/metrics.h"

#include <inttypes.h>

#include "base/invariant.h"

/* Label values are names of peers and pools, which need no escaping. */
static void declare(struct text *text, const char *name, const char *help)
{
    text_addf(text, "# HELP resv_%s %s\n# TYPE resv_%s %s\n", name, help, name,
              strstr(name, "_total") ? "counter" : "gauge");
}

static void add_peers(struct text *text, const Reply *status)
{
    static const char *const metrics[][2] = {
        {"peer_up", "Whether the peer answers."},
        {"scheduler_up", "Whether its scheduler answers."},
        {"store_writable", "Whether it can write its store."},
        {"nodes", "Nodes in its partition."},
        {"usable_nodes", "Nodes that are neither down nor drained."},
        {"claims", "Entries in its calendar."},
        {"undecided_claims", "Claims that wait for their jury."},
        {"syncs_total", "Writes of its store."},
        {"messages_total", "Messages to other peers, heartbeats aside."},
        {"scheduler_calls_total", "Polls of its scheduler, and changes made there."},
        {"clock_trusted", "Whether it goes by its host's clock."},
        {"peers_lost_total", "Times that it has counted another peer as down."},

        {"dropped_log_lines_total", "Lines that nothing was reading."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        declare(text, metrics[i][0], metrics[i][1]);
        PB_EACH (PeerStatus, peer, status, peers) {
            const uint64_t values[COUNT_OF(metrics)] = {
                peer->up != 0,          !peer->scheduler_error[0],
                !peer->store_error[0],  peer->node_count,
                peer->usable_count,     peer->claims,
                peer->undecided_claims, peer->syncs,
                peer->messages,         peer->scheduler_calls,
                !peer->clock_error[0],  peer->peers_lost,

                peer->dropped_log_lines};
            if (!peer->retired && (peer->up || i == 0))
                text_addf(text, "resv_%s{peer=\"%s\"} %" PRIu64 "\n", metrics[i][0], peer->name,
                          values[i]);
        }
    }
    declare(text, "longest_stall_seconds",
            "The most CPU time that one turn of its loop has taken.");
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->retired && peer->up)
            text_addf(text, "resv_longest_stall_seconds{peer=\"%s\"} %.3f\n", peer->name,
                      (double)peer->longest_stall_us / 1e6);
}

static void add_reservations(struct text *text, const Tally *tally)
{
    static const char *const states[] = {"confirmed", "running", "degraded", "requested"};
    const uint64_t counts[COUNT_OF(states)] = {tally->confirmed, tally->running, tally->degraded,
                                               tally->requested};
    declare(text, "reservations", "Reservations that are not over.");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        text_addf(text, "resv_reservations{state=\"%s\"} %" PRIu64 "\n", states[i], counts[i]);
}

static void add_pools(struct text *text, const Reply *cloud)
{
    static const char *const metrics[][2] = {
        {"wanted_nodes", "Cloud nodes that are wanted."},
        {"ready_nodes", "Cloud nodes that are up."},
        {"leaked_instances", "Instances that should be gone."},
        {"late_nodes", "Cloud nodes that are not up, though their reservation has begun."},
        {"pool_failing", "Whether the pool has an error, or cannot start instances."},
        {"pool_halted", "Whether the pool has stopped starting instances for good."},
        {"reserved_capacity", "Places in the pool's capacity reservation."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        declare(text, metrics[i][0], metrics[i][1]);
        PB_EACH (PoolReport, pool, cloud, pools) {
            uint32_t values[COUNT_OF(metrics)] = {0,
                                                  0,
                                                  pool->leaked,
                                                  pool->late,
                                                  pool->error[0] || pool->shortage[0],
                                                  pool->is_halted != 0,
                                                  pool->capacity->count};
            PB_EACH (CloudNodeReport, node, pool, busy) {
                values[0] += node->wanted[0] != '\0';
                values[1] += node->ready != 0;
            }
            text_addf(text, "resv_%s{peer=\"%s\",pool=\"%s\"} %u\n", metrics[i][0], pool->partition,
                      pool->name, values[i]);
        }
    }
}

char *render_metrics(struct arena *arena, const Reply *status, const Reply *cloud,
                     const Tally *tally)
{
    struct text text = {.arena = arena};
    add_peers(&text, status);
    if (tally)
        add_reservations(&text, tally);
    add_pools(&text, cloud);
    return text_string(&text);
}
