/* Slurm's output, read into an Inventory. Pure, apart from the local zone for repeating
 * reservations. Each returns false on a line that it cannot read, and may cut the text up. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

/* scontrol -o show nodes */
bool slurm_read_nodes(struct arena *arena, char *text, Inventory *inventory, struct error *error);

/* scontrol -o show reservation, with SLURM_TIME_FORMAT=%s */
bool slurm_read_reservations(struct arena *arena, char *text, Inventory *inventory,
                             struct error *error);

/* scontrol -o show partition */
bool slurm_read_queues(struct arena *arena, char *text, Inventory *inventory, struct error *error);

/* scontrol show config */
bool slurm_read_settings(struct arena *arena, char *text, Inventory *inventory,
                         struct error *error);

/* squeue -h -o SLURM_JOB_FORMAT. It has no field that a user can put a line break in. */
#define SLURM_JOB_FORMAT "%A|%i|%u|%T|%e|%N|%v"
bool slurm_read_jobs(struct arena *arena, char *text, Inventory *inventory, struct error *error);
