#pragma once

#include "cli/submit/job.h"

/* submit --as-one. The first of the jobs runs the user's script, as `resv run` does its command. */
void submit_as_one(struct cli *cli, struct routes routes, const struct job *job);
