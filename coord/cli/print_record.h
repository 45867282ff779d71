/* One reservation, for people: what it is, when, for whom, and how to send a job to it. */
#pragma once

#include "cli/cli.h"
#include "view/activity.h"

/* With --verbose it also says which peers manage and store it. */
void print_record(struct cli *cli, const Record *record, struct activity activity);
