/* What the HTTP server does with a request: signs its user in, applies the limits, and follows
 * its route. Threads may share it. */
#pragma once

#include "config/config.h"
#include "web/api.h"
#include "web/stream.h"

#define BODY_BYTES_MAX (256 << 10)

struct service;

/* It copies what it needs, and lives as long as the process. NULL on failure. */
struct service *service_create(const struct config *config, struct error *error);

/* If a secret cannot be read, it fails, and no one can sign in until it succeeds. */
bool service_configure(struct service *service, const struct config *config, struct error *error);

/* One request. It lives in the request's arena. */
struct exchange {
    struct web_request request;
    const char *address;   /* of the client */
    struct answer answer;  /* its status is 0 until it is known */
    struct stream *stream; /* in place of the answer's body; the caller must close it */

    /* Private to service.c. */
    struct api_call call;
    const struct api_route *route;
    const char *caller;
};

/* Call this when the headers are in. If it sets the answer, the body is not needed. */
void service_admit(struct service *service, struct exchange *exchange);

/* Takes a piece of the body, and sets the answer if that grows too large. */
void service_take_body(struct exchange *exchange, const char *bytes, size_t length);

/* Call this when the request is whole. It blocks until the answer is known. */
void service_answer(struct service *service, struct exchange *exchange);

/* Goes up when the secrets change. A stream must not outlast those that it was opened under. */
unsigned service_count_rekeyings(struct service *service);
