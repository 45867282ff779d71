/* client.json, the file of a host with no daemon. docs/login.md describes the keys. */
#pragma once

#include "config/config.h"

#define CLIENT_DEFAULT_FILE "/etc/resv/client.json"

bool client_file_is(struct value root);

/* Errors go to the document. What only a peer has is left empty. */
void client_file_read(struct config *config, struct value root);

/* Sets the partition to the one that this host's scheduler commands go to, if the scheduler's
 * configuration here tells. It reads that file. */
void client_file_find_home(struct config *config);
