/* One reservation, for people: what it is, when, for whom, and how to send a job to it. */
#pragma once

#include "cli/cli.h"
#include "view/activity.h"

/* With --verbose it also says which peers manage and store it. */
void print_record(struct cli *cli, const Record *record, struct activity activity);

/* Warns of the nodes that a rolling update, which is over, has not reached or has left drained. */
void print_update_remains(struct cli *cli, const Record *record);
