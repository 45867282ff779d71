/* The Unix socket: who a client is, one request at a time, and the limits that keep one user from
 * crowding out the others. */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "base/text.h"
#include "proto/pb.h"

/* The request has its caller filled in, and stays valid until it is answered, as it must be. */
typedef void clients_request_fn(void *context, uint64_t ticket, const Request *request);

/* It lives as long as the process. NULL on failure. Replaces a socket that no one listens on. */
struct clients *clients_create(uv_loop_t *loop, const char *path, clients_request_fn *on_request,
                               void *context, struct error *error);

/* Copies the names and @groups. Applies to later requests. */
void clients_set_operators(struct clients *clients, struct words operators);

/* Neither leads to a new request from within the call. */
void clients_answer(struct clients *clients, uint64_t ticket, Bytes reply);
void clients_fail(struct clients *clients, uint64_t ticket, Failure__Status status,
                  const char *code, const char *message);
