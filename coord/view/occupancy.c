#include "view/occupancy.h"

static void add_step(struct arena *arena, json_object *steps, const OccupancyStep *step)
{
    json_object *item = json_add_object(steps);
    json_put_time(arena, item, "start", step->start);
    json_put_number(item, "free", step->free);
    json_put_number(item, "reserved", step->reserved);
    json_put_number(item, "maintenance", step->maintenance);
    json_put_number(item, "foreign", step->foreign);
    json_put_number(item, "jobs", step->jobs);
    json_put_number(item, "restricted", step->restricted);
    json_put_number(item, "down", step->down);
}

static json_object *add_partition(struct arena *arena, json_object *array, const char *name,
                                  const Occupancy *occupancy)
{
    json_object *item = json_add_object(array);
    json_put_text(item, "partition", name);
    json_put_number(item, "node_count", occupancy->node_count);
    json_put(item, "queues", render_texts(occupancy->queues, occupancy->n_queues));
    json_put_text(item, "unknown", occupancy->error[0] ? occupancy->error : NULL);
    json_put_time(arena, item, "until", occupancy->n_steps ? occupancy->until : 0);
    json_object *steps = json_put_array(item, "steps");
    PB_EACH (OccupancyStep, step, occupancy, steps)
        add_step(arena, steps, step);
    return item;
}

json_object *render_occupancy(struct arena *arena, const Reply *reply)
{
    json_object *json = json_object_new_array();
    struct words answered = {0};
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        add_partition(arena, json, partition->partition, partition->occupancy);
        words_add(arena, &answered, partition->partition);
    }
    Occupancy *none = PB_NEW(arena, occupancy);
    none->error = "it does not answer";
    PB_EACH (char, peer, reply, silent)
        if (!words_have(answered.items, answered.count, peer))
            json_put(add_partition(arena, json, peer, none), "node_count", NULL);
    return json;
}
