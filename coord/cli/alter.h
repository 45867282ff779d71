/* Changing a reservation, for every front end of the command. */
#pragma once

#include "cli/cli.h"
#include "view/outcome.h"

/* Sends the patch, with --jobs and --dry-run. If it would harm jobs, a person at a terminal is
 * asked first. The outcome's reply may be a failure. */
struct request_outcome alter_send(struct cli *cli, const char *id, Patch *patch);

/* Likewise, but no one is asked. */
struct request_outcome alter_delete(struct cli *cli, const char *id, JobPolicy job_policy);
