/* Reservations that others have made in a scheduler. */
#pragma once

#include "cli/cli.h"

/* For `create --job`: PBS lets only a job's owner make a reservation of it, so this process does
 * that, and the request then adopts it. */
void adopt_jobs_of_pbs(struct cli *cli, Request *request);
