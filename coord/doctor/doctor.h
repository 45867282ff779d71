/* What is wrong with a site, and its cure. The command and the web page both show it. */
#pragma once

#include "client/client.h"
#include "config/config.h"
#include "sched/rights.h"

struct doctor_findings {
    struct finding *items; /* one with no cure is a note: worth knowing, but no fault */
    size_t count;
    size_t problem_count;
    bool is_partial; /* the caller may not see or try all that it checks */
    Reply *failed;   /* NULL unless the examination had to stop */
};

/* Blocks. It reads the cluster file into `config`, which must be that of this host's peer. Trial
 * bookings are for those whom `access` names, or else for the caller. Results live in the arena. */
struct doctor_findings doctor_examine(struct arena *arena, const struct client *client,
                                      struct config *config, const Access *access);

/* The caller owns the result. */
json_object *doctor_render(const struct doctor_findings *findings);
