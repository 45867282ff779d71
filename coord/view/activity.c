#include "view/activity.h"

#include <time.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "plan/record.h"

static OtherJobs add_others(struct arena *arena, const Reply *reply, const Slot *slot)
{
    OtherJobs sum = OTHER_JOBS__INIT;
    sum.is_known = true;
    PB_EACH (Shard, shard, slot, shards) {
        const OtherJobs *part = NULL;
        PB_EACH (JobReport, report, reply, job_reports)
            part = text_equal(report->partition, shard->partition) ? report->others : part;
        sum.is_known &=
            (part && part->is_known) || (!shard_has_anything(shard) && !shard_is_absent(shard));
        if (!part)
            continue;
        sum.count += part->count;
        sum.node_count += part->node_count;
        sum.last_end = MAX(sum.last_end, part->last_end);
        PB_EACH (Job, job, part, jobs)
            PB_ADD(arena, &sum, jobs, job);
    }
    return sum;
}

struct activity activity_add_up(struct arena *arena, const Reply *reply)
{
    struct activity activity = {ACTIVITY__INIT, reply && !reply->n_silent, OTHER_JOBS__INIT};
    const Record *record =
        reply && reply->n_records ? PB_UNPACK(arena, record, reply->records[0]) : NULL;
    if (record && record->spec->kind == KIND__MAINTENANCE && record->n_slots) {
        activity.is_maintenance = true;
        activity.others = add_others(arena, reply, record_current_slot(record, time(NULL)));
        return activity;
    }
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

static void put_others(struct arena *arena, json_object *reservation, struct activity activity)
{
    const OtherJobs *others = &activity.others;
    json_put(reservation, "empty",
             others->is_known || others->count ? json_object_new_boolean(!others->count) : NULL);
    json_object *json = json_put_object(reservation, "other_jobs");
    json_put_number(json, "count", others->count);
    json_put_number(json, "node_count", others->node_count);
    json_put_time(arena, json, "last_end", others->last_end);
    json_object *jobs = json_put_array(json, "jobs");
    PB_EACH (Job, job, others, jobs)
        json_object_array_add(jobs, render_job(arena, job));
}

void activity_put(struct arena *arena, json_object *reservation, struct activity activity)
{
    const Activity *sum = &activity.sum;
    if (activity.is_maintenance)
        put_others(arena, reservation, activity);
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
