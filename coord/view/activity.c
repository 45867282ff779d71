#include "view/activity.h"

#include "base/quantity.h"

struct activity activity_add_up(const Reply *reply)
{
    struct activity activity = {ACTIVITY__INIT, reply && !reply->n_silent};
    Activity *sum = &activity.sum;
    for (size_t i = 0; reply && i < reply->n_job_reports; i++) {
        const Activity *part = reply->job_reports[i]->activity;
        activity.is_whole &= part->source && !reply->job_reports[i]->error[0];
        if (!part->source)
            continue;
        sum->source = part->source;
        sum->nodes += part->nodes;
        sum->busy_nodes += part->busy_nodes;
        sum->running_jobs += part->running_jobs;
        sum->waiting_jobs += part->waiting_jobs;
        sum->node_seconds += part->node_seconds;
        sum->used_node_seconds += part->used_node_seconds;
    }
    return activity;
}

void activity_put(struct arena *arena, json_object *reservation, struct activity activity)
{
    const Activity *sum = &activity.sum;
    if (!sum->source)
        return;
    json_object *json = json_put_object(reservation, "activity");
    json_put_number(json, "nodes", sum->nodes);
    json_put_number(json, "busy_nodes", sum->busy_nodes);
    json_put_number(json, "running_jobs", sum->running_jobs);
    json_put_number(json, "waiting_jobs", sum->waiting_jobs);
    json_put_decimal(arena, json, "node_hours", (double)sum->node_seconds / HOUR);
    json_put_decimal(arena, json, "used_node_hours", (double)sum->used_node_seconds / HOUR);
    json_put_flag(json, "complete", activity.is_whole);
}
