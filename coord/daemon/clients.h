/* The server on the Unix socket. It identifies each client, reads one request at a time, and limits
 * each user so that none can crowd out the others. */
#pragma once

#include <uthash.h>
#include <uv.h>

#include "base/error.h"
#include "base/text.h"
#include "proto/pb.h"

/* The request has its caller filled in. It must be answered, and stays valid until then. */
typedef void clients_request_fn(void *context, uint64_t ticket, const Request *request);

/* The result lives as long as the process, and is NULL on failure. Replaces a socket that no one
 * listens on. */
struct clients *clients_create(uv_loop_t *loop, const char *path, clients_request_fn *on_request,
                               void *context, struct error *error);

/* Copies the names and @groups. Applies to later requests. */
void clients_set_operators(struct clients *clients, struct words operators);

/* A request while it is in the core. */
struct ticket {
    UT_hash_handle hh;
    uint64_t number;
    void (*on_answer)(struct ticket *ticket, Bytes reply); /* the reply is borrowed */
};

/* Decodes a request, and passes it on as that caller's. Other servers than the socket's use this
 * too. The ticket is answered once, perhaps before this returns, and must live until then. Returns
 * whether the request decoded. */
bool clients_submit(struct clients *clients, struct ticket *ticket, Bytes request,
                    const Caller *caller);

/* Neither calls on_request before it returns. */
void clients_answer(struct clients *clients, uint64_t ticket, Bytes reply);
void clients_fail(struct clients *clients, uint64_t ticket, Failure__Status status,
                  const char *code, const char *message);
