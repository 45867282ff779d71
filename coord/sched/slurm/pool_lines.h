/* The lines of slurm.conf that a peer's cloud pools need. The last value of a key wins in that
 * file, so these lines leave out or repeat what the site has set. */
#pragma once

#include "proto/pb.h"
#include "sched/slurm/conf.h"

struct slurm_pools {
    const char *partition;
    const Policy *policy;
    const char *resume_program, *suspend_program; /* paths */
};

struct slurm_pool_lines {
    char *text;
    struct words conflicts; /* a sentence for each setting of the site that must change first */
};

/* It may read the site's own ResumeProgram and SuspendProgram. The result lives in the arena. */
struct slurm_pool_lines slurm_pool_lines(struct arena *arena, struct slurm_conf site,
                                         const struct slurm_pools *pools);
