/* metrics: the whole site, in Prometheus's text format. Label values are names that need no
 * escaping. */
#include <inttypes.h>

#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/verbs.h"
#include "plan/record.h"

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
        {"usable_nodes", "Those that are neither down nor drained."},
        {"claims", "Entries in its calendar."},
        {"undecided_claims", "Claims that wait for their jury."},
        {"syncs_total", "Writes of its store."},
        {"messages_total", "Messages to other peers, heartbeats aside."},
        {"scheduler_calls_total", "Looks at its scheduler, and steps in it."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        declare(text, metrics[i][0], metrics[i][1]);
        PB_EACH (PeerStatus, peer, status, peers) {
            const uint64_t values[COUNT_OF(metrics)] = {
                peer->up != 0,          !peer->scheduler_error[0],
                !peer->store_error[0],  peer->node_count,
                peer->usable_count,     peer->claims,
                peer->undecided_claims, peer->syncs,
                peer->messages,         peer->scheduler_calls};
            if (!peer->retired && (peer->up || i == 0))
                text_addf(text, "resv_%s{peer=\"%s\"} %" PRIu64 "\n", metrics[i][0], peer->name,
                          values[i]);
        }
    }
}

static void add_reservations(struct cli *cli, struct text *text)
{
    static const char *const states[] = {"confirmed", "running", "degraded"};
    size_t count, counts[COUNT_OF(states)] = {0};
    Record **records = ask_list(cli, false, &count);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < COUNT_OF(states); k++)
            counts[k] += text_equal(record_state(cli->arena, records[i], cli->now), states[k]);
    declare(text, "reservations", "Reservations that are not over.");
    for (size_t k = 0; k < COUNT_OF(states); k++)
        text_addf(text, "resv_reservations{state=\"%s\"} %zu\n", states[k], counts[k]);
}

static void add_pools(struct text *text, const Reply *cloud)
{
    static const char *const metrics[][2] = {
        {"wanted_nodes", "Cloud nodes that are wanted."},
        {"ready_nodes", "Cloud nodes that are up."},
        {"leaked_instances", "Instances that should be gone."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        declare(text, metrics[i][0], metrics[i][1]);
        PB_EACH (PoolReport, pool, cloud, pools) {
            uint32_t values[COUNT_OF(metrics)] = {0, 0, pool->leaked};
            PB_EACH (CloudNodeReport, node, pool, busy) {
                values[0] += node->wanted[0] != '\0';
                values[1] += node->ready != 0;
            }
            text_addf(text, "resv_%s{peer=\"%s\",pool=\"%s\"} %u\n", metrics[i][0], pool->partition,
                      pool->name, values[i]);
        }
    }
}

void verb_metrics(struct cli *cli)
{
    struct text text = {.arena = cli->arena};
    add_peers(&text, ask(cli, client_request(cli->arena, REQUEST__BODY_STATUS, "")));
    add_reservations(cli, &text);
    add_pools(&text, ask(cli, client_request(cli->arena, REQUEST__BODY_CLOUD, "")));
    cli_print_document(cli, "metrics", text.bytes);
}
