#include "cli/submit/job.h"

#include <unistd.h>

#include "base/files.h"
#include "cli/submit/child.h"

/* For a target whose scheduler is unknown or runs no jobs, the first scheduler's reading will do.
 */
struct job_request *job_request_at(const struct job *job, const struct target *target)
{
    return job->requests[batch_index(batch_of(target->report))];
}

/* The reading of the scheduler that the arguments are meant for; NULL if they suit any. */
static const struct job_request *find_addressed(const struct job *job)
{
    for (size_t i = BATCH_COUNT; i-- > 0;)
        if (job->requests[i]->is_addressed)
            return job->requests[i];
    return NULL;
}

/* The reading of the only scheduler that the script has directives for, or NULL. */
static const struct job_request *find_by_directives(const struct job *job)
{
    const struct job_request *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < BATCH_COUNT; i++)
        if (job->requests[i]->has_directives) {
            found = job->requests[i];
            count++;
        }
    return count == 1 ? found : NULL;
}

struct routes job_keep_suitable(struct cli *cli, struct routes routes, const struct job *job,
                                bool by_directives)
{
    const struct job_request *meant = find_addressed(job);
    if (!meant && by_directives)
        meant = find_by_directives(job);
    struct routes kept = {routes.record, routes.slot, NULL, 0};
    for (size_t i = 0; i < routes.count; i++)
        if (job_request_at(job, &routes.targets[i]) == meant)
            ARENA_PUSH(cli->arena, kept.targets, kept.count, routes.targets[i]);
    return kept.count ? kept : routes;
}

static struct job read_job(struct cli *cli, const char *script)
{
    struct job job = {.script = script};
    for (size_t i = 0; i < BATCH_COUNT; i++)
        job.requests[i] = BATCHES[i]->read(cli->arena, cli->passed_on, script);
    return job;
}

/* NULL if there is none. */
static const char *read_piped_script(struct arena *arena)
{
    struct text bytes = {.arena = arena};
    return !isatty(STDIN_FILENO) && child_read_file(NULL, &bytes) ? files_decode_text(bytes) : NULL;
}

static struct job find_job(struct cli *cli)
{
    struct job job = read_job(cli, NULL);
    const struct job_request *addressed = find_addressed(&job);
    for (size_t i = 0; i < BATCH_COUNT; i++)
        if (job.requests[i]->has_script && (!addressed || addressed == job.requests[i]))
            return job;
    const char *script = read_piped_script(cli->arena);
    if (!script || !script[0])
        cli_bad_input(cli,
                      "there is no job: after '--' give a script or --wrap, or pipe a script in");
    return read_job(cli, script);
}

/* That of a target with this scheduler; NULL if there is none. */
static const JobReport *find_report(struct routes routes, const struct batch *batch)
{
    for (size_t i = routes.count; i-- > 0;)
        if (batch_of(routes.targets[i].report) == batch)
            return routes.targets[i].report;
    return NULL;
}

struct job job_read(struct cli *cli, struct routes routes)
{
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        const JobReport *report = find_report(routes, BATCHES[i]);
        if (report && BATCHES[i]->prepare_arguments)
            BATCHES[i]->prepare_arguments(cli, report);
    }
    struct job job = find_job(cli);
    const struct job_request *addressed = find_addressed(&job);
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        bool may_get_job =
            find_report(routes, BATCHES[i]) && (!addressed || addressed == job.requests[i]);
        if (BATCHES[i]->apply_options)
            BATCHES[i]->apply_options(cli, job.requests[i], may_get_job);
    }
    return job;
}
