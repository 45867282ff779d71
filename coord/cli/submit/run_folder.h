/* The private folder through which a run's processes find each other. */
#pragma once

#include "agent/run.h"
#include "cli/cli.h"

/* A run with a new key, and a folder that has the agent in it. It ends the command on failure.
 * Until run_folder_keep, the folder is removed when this process or a fork of it exits. */
struct run *run_folder_create(struct cli *cli, const char *reservation);

void run_folder_keep(void);
