/* The shell around one simulated core. It keeps the core's disk, and carries out its effects. */
#pragma once

#include "sim/world.h"

/* Loads what is on the disk. Does nothing if it runs already, or is retired. */
void host_start(struct host *host);

/* The batch that was being written reaches the disk or does not, as `keeps_unsynced` says. */
void host_crash(struct host *host, bool keeps_unsynced);

void host_back_up(struct host *host);

/* Whether the witness's disk has seen writes of the host that its backup lacks. */
bool host_has_seen_past_backup(const struct host *witness, const struct host *host);

enum replacement {
    DISK_EMPTY, /* and the operator does not say so */
    DISK_DECLARED_LOST,
    DISK_FROM_BACKUP,
    DISK_ROLLED_BACK, /* the backup as it is, as from a snapshot of the machine */
};

/* The host must be down. */
void host_replace_disk(struct host *host, enum replacement replacement);

/* Call this after the host's list of members, or its nodes, changed. */
void host_reconfigure(struct host *host);

/* Fills in the clocks. The host must be running. */
void host_step(struct host *host, struct event event);
void host_tick(struct host *host);

/* Copies the request. */
struct call *host_call(struct host *host, const Request *request);

/* Frees all that it has. */
void host_release(struct host *host);
