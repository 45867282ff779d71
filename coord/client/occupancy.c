#include "client/occupancy.h"

static Reply *read_page(const struct client *client, struct arena *arena, OccupancyQuery *query)
{
    Request *request = client_request(arena, REQUEST__BODY_NODES, "");
    request->occupancy = query;
    return client_send(client, arena, request);
}

/* False if the partition stops answering. */
static bool read_rest(const struct client *client, struct arena *arena, OccupancyQuery query,
                      PartitionNodes *partition)
{
    Occupancy *whole = partition->occupancy;
    query.period = pb_copy(arena, query.period);
    query.partitions = &partition->partition;
    query.n_partitions = 1;
    while (whole->until < query.period->end) {
        query.period->start = whole->until;
        const Reply *reply = read_page(client, arena, &query);
        const Occupancy *page = reply->n_partitions ? reply->partitions[0]->occupancy : NULL;
        if (!page || !page->n_steps || page->until <= whole->until)
            return false;
        PB_EACH (OccupancyStep, step, page, steps)
            PB_ADD(arena, whole, steps, step);
        whole->until = page->until;
    }
    return true;
}

Reply *client_occupancy(const struct client *client, struct arena *arena, OccupancyQuery query)
{
    Reply *reply = read_page(client, arena, &query);
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        if (partition->occupancy->until) {
            if (!read_rest(client, arena, query, partition))
                PB_ADD(arena, reply, silent, partition->partition);
            continue;
        }
        partition->occupancy->error = "its resvd is of an earlier release; upgrade it";
        PB_EACH (NodeUse, use, partition, uses)
            partition->occupancy->node_count += query.queue[0] ? 0 : use->group->node_count;
    }
    return reply;
}
