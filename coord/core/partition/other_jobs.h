/* The running jobs that maintenance has to wait for. */
#pragma once

#include "base/nodeset.h"
#include "runtime/context.h"

/* Those on these nodes, but for the jobs in the reservation with that id, which may be "". The
 * result lives in the step's arena. */
OtherJobs *other_jobs_on(struct core *core, const nodeset *nodes, const char *id);
