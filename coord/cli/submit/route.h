/* Asking the daemon where a reservation's jobs can go, and telling the user. */
#pragma once

#include "cli/cli.h"
#include "route/targets.h"

/* The targets of the reservation that the first argument names, within --partitions. It ends the
 * command if there are none. From then on, resv's cli_filter leaves alone the jobs that this
 * process submits. */
struct routes route_find(struct cli *cli);

/* The same targets, from the reply to a job query. */
struct routes route_read(struct cli *cli, const Reply *reply);

/* As routes_rank, but it ends the command with an error if the job fits nowhere. */
struct routes route_rank(struct cli *cli, struct routes routes);

/* Says so if the job has to wait for nodes that are out of order. */
void target_warn_if_short(struct cli *cli, const struct target *target);

json_object *render_target(const struct target *target);
