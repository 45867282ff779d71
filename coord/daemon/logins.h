/* The server for resv on other hosts. It has a port of its own, which takes only clients' requests.
 * Each connection proves its user with munge, and carries one request: see proto/login.proto. */
#pragma once

#include "config/config.h"
#include "daemon/clients.h"

/* It lives as long as the process, and is NULL on failure. Requests go to `clients`. Without the
 * key "clients" it does not listen. */
struct logins *logins_create(uv_loop_t *loop, struct clients *clients, const struct config *config,
                             const struct key_pair *keys, struct error *error);

/* Copies what it needs. Applies to later connections. */
void logins_configure(struct logins *logins, const struct config *config,
                      const struct key_pair *keys);
