/* status and nodes. */
#include <inttypes.h>

#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"

static char *describe_problems(struct cli *cli, const PeerStatus *peer)
{
    struct words notes = {0};
    if (!peer->up && peer->protocol &&
        (peer->protocol < PROTOCOL_VERSION_OLDEST || peer->protocol > PROTOCOL_VERSION))
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "speaks protocol %u", peer->protocol));
    if (peer->scheduler_error[0])
        words_add(cli->arena, &notes, peer->scheduler_error);
    if (peer->store_error[0])
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "cannot write its store: %s", peer->store_error));
    if (peer->observes)
        words_add(cli->arena, &notes, "only observes");
    if (peer->recovering)
        words_add(cli->arena, &notes, "recovering from a lost or restored disk");
    if (peer->undecided_claims)
        words_add(cli->arena, &notes,
                  arena_printf(cli->arena, "%" PRIu64 " undecided claim%s", peer->undecided_claims,
                               text_plural(peer->undecided_claims)));
    return text_join(cli->arena, notes.items, notes.count, "; ");
}

static void put_peer(json_object *json, const PeerStatus *peer)
{
    json_put_text(json, "name", peer->name);
    json_put_flag(json, "up", peer->up);
    if (peer->protocol)
        json_put_number(json, "protocol", peer->protocol);
    if (!peer->up)
        return;
    json_put_text(json, "version", peer->version);
    json_put_number(json, "incarnation", peer->incarnation);
    json_put_text(json, "scheduler", peer->scheduler);
    json_put_flag(json, "scheduler_up", !peer->scheduler_error[0]);
    json_put_text(json, "scheduler_error", peer->scheduler_error[0] ? peer->scheduler_error : NULL);
    json_put_text(json, "store_error", peer->store_error[0] ? peer->store_error : NULL);
    json_put_flag(json, "recovering", peer->recovering);
    json_put_text(json, "mode", peer->observes ? "observe" : "active");
    json_put(json, "would", render_texts(peer->would, peer->n_would));
    json_put(json, "unhealthy", render_texts(peer->unhealthy, peer->n_unhealthy));
    json_put_number(json, "node_count", peer->node_count);
    json_put_number(json, "usable_count", peer->usable_count);
    json_put_number(json, "stored", peer->stored);
    json_put_number(json, "claims", peer->claims);
    json_put_number(json, "undecided_claims", peer->undecided_claims);
    json_put_number(json, "syncs", peer->syncs);
    json_put_number(json, "messages", peer->messages);
    json_put_number(json, "scheduler_calls", peer->scheduler_calls);
}

void verb_status(struct cli *cli)
{
    const Reply *reply = ask(cli, client_request(cli->arena, REQUEST__BODY_STATUS, ""));
    json_object *json = json_object_new_object();
    json_put_text(json, "peer", cli_config(cli)->core.partition);
    json_object *peers = json_put_array(json, "peers"), *retired = json_put_array(json, "retired");
    struct table table = {.cli = cli};
    table_row(&table, "PEER\tSTATE\tSCHEDULER\tNODES\tUSABLE\tSHARDS\tVERSION\tNOTE");
    PB_EACH (PeerStatus, peer, reply, peers) {
        if (peer->retired)
            json_object_array_add(retired, json_object_new_string(peer->name));
        else
            put_peer(json_add_object(peers), peer);
        bool is_witness = !peer->node_count && scheduler_is_calendar_only(peer->scheduler);
        if (peer->up)
            table_row(&table, "%s\tup\t%s\t%u\t%u\t%" PRIu64 "\t%s\t%s", peer->name,
                      is_witness ? "witness" : peer->scheduler, peer->node_count,
                      peer->usable_count, peer->claims, peer->version,
                      describe_problems(cli, peer));
        else
            table_row(&table, "%s\t%s\t\t\t\t\t\t%s", peer->name,
                      peer->retired ? "retired" : "down", describe_problems(cli, peer));
    }
    if (cli->json) {
        cli_print_json(cli, json);
        return;
    }
    json_object_put(json);
    table_print(&table, "", true);
    PB_EACH (PeerStatus, peer, reply, peers) {
        if (peer->n_would)
            cli_print(cli, "\n%s would:\n  %s\n", peer->name,
                      text_join(cli->arena, peer->would, peer->n_would, "\n  "));
        if (peer->n_unhealthy)
            cli_print(cli, "\nFailing in %s:\n  %s\n", peer->name,
                      text_join(cli->arena, peer->unhealthy, peer->n_unhealthy, "\n  "));
    }
}

static void put_use(json_object *json, const char *partition, const NodeUse *use)
{
    const NodeGroup *group = use->group;
    json_put_text(json, "partition", partition);
    json_put_text(json, "nodes", group->nodes);
    json_put_number(json, "node_count", group->node_count);
    json_put_text(json, "state", use->state);
    json_put_number(json, "cpus", group->cpus);
    json_put_number(json, "memory_mb", group->memory_mb);
    json_put_number(json, "gpus", group->gpus);
    json_put(json, "queues", render_texts(group->queues, group->n_queues));
    json_put(json, "labels", render_texts(group->labels, group->n_labels));
    json_put(json, "taints", render_texts(group->taints, group->n_taints));
    json_put_text(json, "pool", group->pool[0] ? group->pool : NULL);
}

void verb_nodes(struct cli *cli)
{
    struct arena *arena = cli->arena;
    const Reply *reply = ask(cli, client_request(arena, REQUEST__BODY_NODES, ""));
    struct words only = input_partitions(cli);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    struct table table = {.cli = cli};
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    table_row(&table,
              "PARTITION\tSTATE\tNODES\tCPUS\tMEMORY\tGPUS\tQUEUES\tLABELS\tTAINTS\tPOOL\tHOSTS");
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        if (!input_allows(only, partition->partition))
            continue;
        PB_EACH (NodeUse, use, partition, uses) {
            const NodeGroup *group = use->group;
            if (json)
                put_use(json_add_object(json), partition->partition, use);
            table_row(
                &table, "%s\t%s\t%u\t%u\t%s\t%s\t%s\t%s\t%s\t%s\t%s", partition->partition,
                use->state, group->node_count, group->cpus,
                group->memory_mb ? memory_format(arena, group->memory_mb) : "",
                group->gpus ? arena_printf(arena, "%u", group->gpus) : "",
                text_join(arena, group->queues, group->n_queues, ","),
                text_shorten(arena, text_join(arena, group->labels, group->n_labels, ","), 40),
                text_join(arena, group->taints, group->n_taints, ","), group->pool,
                text_shorten(arena, group->nodes, 120));
        }
    }
    if (json)
        cli_print_json(cli, json);
    else if (table.count > 1)
        table_print(&table, "", true);
    else
        cli_print(cli, "No nodes.\n");
}
