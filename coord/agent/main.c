/* The program that resv writes into a run's folder. The name that it is called by says what it
 * does, and where it lies says for which run. */
#include <limits.h>
#include <stdlib.h>

#include "agent/caller.h"
#include "agent/job.h"
#include "agent/node.h"

#define USAGE 2

int main(int argc, char **argv)
{
    static struct run run; /* Static, so that its memory is reachable at any exit. */
    static char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        run_fail(RUN_CANNOT_CONNECT, "the run is over");
    *strrchr(path, '/') = '\0';
    run = (struct run){.arena = arena_create(), .folder = path};
    run_load(&run);
    struct words arguments = {argv + 1, (size_t)argc - 1};
    if (text_equal(basename(argv[0]), "rsh"))
        return caller_rsh(&run, arguments);
    if (text_equal(basename(argv[0]), "launch"))
        return caller_launch(&run, arguments);
    uint64_t job;
    bool has_job = argc > 2 && text_to_number(argv[2], UINT32_MAX, &job) && job < run.job_count;
    if (has_job && argc == 3 && text_equal(argv[1], "job"))
        job_lead(&run, job);
    if (has_job && argc == 4 && text_equal(argv[1], "node"))
        return node_serve(&run, (uint32_t)job, argv[3]);
    run_fail(USAGE, "usage: agent job NUMBER | agent node NUMBER NAME");
}
