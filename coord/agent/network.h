/* The TCP connections of a run, all of which lead to its coordinator. */
#pragma once

#include "agent/proof.h"

/* Listens where RESV_RUN_ADDRESS and RESV_RUN_PORTS allow, and writes the file `address`. The
 * socket does not block. On failure it ends the process. */
int network_listen(const struct run *run);

/* Returns a blocking socket on which both ends have proved themselves. The first call tries each of
 * the coordinator's addresses, and sets *address; later ones use that. Start with it zeroed. On
 * failure it ends the process. */
int network_dial(const struct run *run, struct sockaddr_in *address, enum role role,
                 uint32_t number, const char *name);

/* The connection breaks if the other host is silent for a minute. */
void network_keep_alive(int socket);

/* These block, and also serve for pipes and files. False at the end or on failure. */
bool network_read(int file, void *bytes, size_t length);
bool network_write(int file, const void *bytes, size_t length);

/* Allows this process all the descriptors that it may have, and returns how many that is. */
uint64_t network_raise_limit(void);
