#include "partition/other_jobs.h"

#include <stdlib.h>

#include "partition/inventory.h"
#include "partition/polling.h"
#include "partition/state.h"

#define JOBS_LISTED_MAX 20

static int last_first(const void *left, const void *right)
{
    const struct occupant *a = *(struct occupant *const *)left,
                          *b = *(struct occupant *const *)right;
    return a->end != b->end ? (a->end < b->end) - (a->end > b->end)
                            : strcmp(a->job->id, b->job->id);
}

OtherJobs *other_jobs_on(struct core *core, const nodeset *nodes, const char *id)
{
    struct arena *arena = core->arena;
    OtherJobs *others = PB_NEW(arena, other_jobs);
    nodeset *busy = nodeset_new(arena);
    /* A job's item begins at 0. It may end before now, if the job is late and the poll is old. */
    struct occupants jobs = calendar_obstacles(arena, core->partition->calendar, 0, 1);
    for (size_t i = 0; i < jobs.count; i++) {
        struct occupant *job = jobs.items[i];
        if (job->use != USE_JOB || (id[0] && text_equal(job->holder, id)) ||
            !roaring_bitmap_intersect(job->nodes, nodes))
            continue;
        nodeset_add_all(busy, job->nodes);
        jobs.items[others->count++] = job;
    }
    others->is_known = !polling_trouble(core)[0];
    others->node_count = nodeset_count(nodeset_and(arena, busy, nodes));
    if (!others->count)
        return others;
    qsort(jobs.items, others->count, sizeof(struct occupant *), last_first);
    others->last_end = jobs.items[0]->end;
    for (size_t i = 0; i < MIN(others->count, JOBS_LISTED_MAX); i++) {
        const Job *job = inventory_find_job(core, jobs.items[i]->job->id);
        if (job)
            PB_ADD(arena, others, jobs, (Job *)job);
    }
    return others;
}
