/* Booking the nodes of a job that runs under PBS. */
#pragma once

#include "cli/cli.h"

/* PBS lets only a job's owner make a reservation of it. So this process does that, for each share
 * with a job of PBS, and changes the request to adopt the result. A failure fails the run. */
void pbs_convert_jobs(struct cli *cli, Create *create);
