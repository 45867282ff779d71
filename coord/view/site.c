#include "view/site.h"

static void put_peer(struct arena *scratch, json_object *json, const PeerStatus *peer)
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
    json_put_text(json, "clock_error", peer->clock_error[0] ? peer->clock_error : NULL);
    json_put_flag(json, "recovering", peer->recovering);
    json_put_text(json, "mode", peer->observes ? "observe" : "active");
    json_put(json, "would", render_texts(peer->would, peer->n_would));
    json_put(json, "unhealthy", render_texts(peer->unhealthy, peer->n_unhealthy));
    json_put_number(json, "node_count", peer->node_count);
    json_put_number(json, "usable_count", peer->usable_count);
    json_put_counts(scratch, json, "licenses", peer->licenses);
    json_put_number(json, "stored", peer->stored);
    json_put_number(json, "claims", peer->claims);
    json_put_number(json, "undecided_claims", peer->undecided_claims);
    json_put_number(json, "syncs", peer->syncs);
    json_put_number(json, "messages", peer->messages);
    json_put_number(json, "scheduler_calls", peer->scheduler_calls);
    json_put_number(json, "peers_lost", peer->peers_lost);
    json_put_number(json, "longest_stall_ms", peer->longest_stall_us / 1000);
    json_put_number(json, "dropped_log_lines", peer->dropped_log_lines);
}

json_object *render_status(const Reply *status, const char *self)
{
    json_object *json = json_object_new_object();
    struct arena *scratch = arena_create();
    json_put_text(json, "peer", self);
    json_object *peers = json_put_array(json, "peers"), *retired = json_put_array(json, "retired");
    PB_EACH (PeerStatus, peer, status, peers) {
        if (peer->retired)
            json_object_array_add(retired, json_object_new_string(peer->name));
        else
            put_peer(scratch, json_add_object(peers), peer);
    }
    arena_destroy(scratch);
    return json;
}

static void put_use(struct arena *scratch, json_object *json, const char *partition,
                    const NodeUse *use)
{
    const NodeGroup *group = use->group;
    json_put_text(json, "partition", partition);
    json_put_text(json, "nodes", group->nodes);
    json_put_number(json, "node_count", group->node_count);
    json_put_text(json, "state", use->state);
    json_put_number(json, "cpus", group->cpus);
    json_put_number(json, "memory_mb", group->memory_mb);
    json_put_number(json, "gpus", group->gpus);
    json_put_counts(scratch, json, "gpu_types", group->gpu_types);
    json_put(json, "queues", render_texts(group->queues, group->n_queues));
    json_put(json, "labels", render_texts(group->labels, group->n_labels));
    json_put(json, "taints", render_texts(group->taints, group->n_taints));
    json_put_text(json, "pool", group->pool[0] ? group->pool : NULL);
}

json_object *render_nodes(const Reply *nodes, struct words partitions)
{
    struct arena *scratch = arena_create();
    json_object *json = json_object_new_array();
    PB_EACH (PartitionNodes, partition, nodes, partitions)
        PB_EACH (NodeUse, use, partition, uses)
            if (filter_allows(partitions, partition->partition))
                put_use(scratch, json_add_object(json), partition->partition, use);
    arena_destroy(scratch);
    return json;
}

const char *status_trouble(const Reply *status, const char *peer)
{
    PB_EACH (PeerStatus, found, status, peers)
        if (text_equal(found->name, peer))
            return found->store_error[0] ? found->store_error : found->scheduler_error;
    return "it gives no status";
}
