#include "partition/job_limits.h"

/* The time that the scheduler may take to start the job. */
#define START_SECONDS 30

bool job_limits_is_default(struct core *core, const struct claim *claim, const Job *job)
{
    struct words names = claim_queues(core->arena, claim);
    const nodeset *nodes;
    for (size_t i = 0; job->needs_its_time && i < machine_queue_count(core->partition->machine);
         i++) {
        const Queue *queue = machine_queue(core->partition->machine, i, &nodes);
        if (queue->default_time == job->time_limit &&
            words_have(names.items, names.count, queue->name))
            return true;
    }
    return false;
}

static int64_t next_booking(struct core *core, const struct occupant *own)
{
    struct occupants others = calendar_on_nodes(core->arena, core->partition->calendar, own->nodes);
    int64_t next = NEVER;
    for (size_t i = 0; i < others.count; i++)
        if (others.items[i]->use != USE_HELD && others.items[i]->start >= own->end)
            next = MIN(next, others.items[i]->start);
    return next;
}

int64_t job_limits_fit(struct core *core, const struct claim *claim, const Job *job, bool is_series)
{
    const struct occupant *own = &claim->occupant;
    int64_t next = next_booking(core, own), has = job->time_limit ? job->time_limit : TIME_MAX;
    if (next == NEVER || core->clock->host + has <= next)
        return 0;
    int64_t length = own->end - (is_series ? own->start : core->clock->host),
            limit = (length + MINUTE - 1) / MINUTE * MINUTE;
    if (!is_series)
        limit = MIN(limit, (next - core->clock->host - START_SECONDS) / MINUTE * MINUTE);
    return limit > 0 && limit < has ? limit : 0;
}
