#include "view/outcome.h"

#include "plan/record.h"
#include "view/activity.h"

const char *outcome_for_jobs(struct request_outcome outcome)
{
    if (outcome.kind != OUTCOME_CHANGED)
        return "still running when it starts, and left to run";
    return outcome.job_policy == JOB_POLICY__CANCEL ? "cancelled"
           : outcome.job_policy == JOB_POLICY__DETACH
               ? "left as ordinary jobs where they are"
               : "that would lose their reservation, which takes --jobs cancel or --jobs detach";
}

const char *outcome_of_impact(const Impact *impact)
{
    return impact->outcome[0] ? impact->outcome : "moves to other nodes if any are free";
}

static void add_impact(struct arena *arena, json_object *array, const Impact *impact)
{
    json_object *item = json_add_object(array);
    json_put_text(item, "id", impact->id[0] ? impact->id : NULL);
    json_put_text(item, "name", impact->name);
    json_put_text(item, "partition", impact->partition);
    json_put_text(item, "nodes", impact->nodes);
    json_put_time(arena, item, "start", impact->start);
    json_put_text(item, "outcome", outcome_of_impact(impact));
}

json_object *render_outcome(struct arena *arena, struct request_outcome outcome,
                            const Record *record, int64_t now)
{
    const Reply *reply = outcome.reply;
    json_object *json = render_record(arena, record, now);
    activity_put(arena, json, activity_add_up(arena, outcome.activity));
    bool is_maintenance = outcome.kind == OUTCOME_MAINTENANCE_BOOKED;
    if (outcome.is_dry_run)
        json_put_flag(json, "dry_run", true);
    if (reply->hidden_jobs)
        json_put_number(json, "hidden_jobs", reply->hidden_jobs);
    bool goes_over =
        is_maintenance || (spec_is_urgent(record->spec) && outcome.kind == OUTCOME_BOOKED);
    json_object *impacts =
        goes_over || reply->n_impacts ? json_put_array(json, "affected_reservations") : NULL;
    for (size_t i = 0; impacts && i < reply->n_impacts; i++)
        add_impact(arena, impacts, reply->impacts[i]);
    json_object *jobs = goes_over || reply->n_jobs ? json_put_array(json, "affected_jobs") : NULL;
    PB_EACH (Job, job, reply, jobs) {
        json_object *item = render_job(arena, job);
        json_put_text(item, "outcome", job->effect[0] ? job->effect : outcome_for_jobs(outcome));
        json_put_flag(item, "harmed", !job->unharmed && !is_maintenance);
        json_object_array_add(jobs, item);
    }
    return json;
}

static void add_suggestion(struct arena *arena, json_object *array, const Suggestion *suggestion)
{
    json_object *item = json_add_object(array);
    struct text shares = {.arena = arena};
    PB_EACH (Share, share, suggestion, shares) {
        text_separate(&shares, ",");
        text_addf(&shares, "%s:%u", share->partition, share->count);
    }
    if (suggestion->start)
        json_put_time(arena, item, "start", suggestion->start);
    if (suggestion->request)
        json_put_flag(item, "request", true);
    if (shares.length)
        json_put_text(item, "nodes", shares.bytes);
    else if (suggestion->nodes)
        json_put_number(item, "nodes", suggestion->nodes);
}

json_object *render_in_the_way(struct arena *arena, const Reply *refusal)
{
    json_object *array = json_object_new_array();
    PB_EACH (Impact, impact, refusal, impacts) {
        json_object *item = json_add_object(array);
        json_put_text(item, "id", impact->id[0] ? impact->id : NULL);
        json_put_text(item, "name", impact->name);
        json_put_text(item, "partition", impact->partition);
        json_put_text(item, "nodes", impact->nodes);
        json_put_number(item, "node_count", impact->node_count);
        json_put_time(arena, item, "start", impact->start);
        json_put_time(arena, item, "end", impact->end);
    }
    return array;
}

json_object *render_failure(struct arena *arena, const Reply *reply)
{
    const Failure *failure = reply->failure;
    json_object *json = json_object_new_object(), *error = json_put_object(json, "error");
    json_put_text(error, "code", failure->code);
    json_put_text(error, "message", failure->message);
    json_object *jobs = reply->n_jobs ? json_put_array(error, "jobs") : NULL;
    PB_EACH (Job, job, reply, jobs)
        json_object_array_add(jobs, render_job(arena, job));
    if (reply->n_impacts)
        json_put(error, "in_the_way", render_in_the_way(arena, reply));
    json_object *suggestions = failure->n_suggestions ? json_put_array(error, "suggestions") : NULL;
    PB_EACH (Suggestion, suggestion, failure, suggestions)
        add_suggestion(arena, suggestions, suggestion);
    return json;
}
