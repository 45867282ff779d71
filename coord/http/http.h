/* HTTP requests on the loop, through libcurl. Nothing here logs, since requests carry secrets. */
#pragma once

#include <uv.h>

#include "base/text.h"

/* Leave unused fields NULL. Requests to loopback never go through a proxy. */
struct http_request {
    const char *method, *url, *body;
    struct words headers; /* "Name: value" */
    const char *unix_socket;
    const char *aws_scope, *aws_key, *aws_secret; /* for AWS SigV4: "aws:amz:REGION:SERVICE" */
    bool direct;                                  /* never through a proxy */
    int64_t timeout_ms;
    const char *ca_file; /* the only authorities to trust; or empty */
};

/* Borrowed for the callback only. */
struct http_response {
    long status;         /* 0 unless a whole answer came */
    const char *failure; /* why none did */
    bool timed_out;
    bool is_unsent; /* not a byte of the request went out */
    const char *body;
    void *easy; /* libcurl's handle, for http_header */
};

typedef void http_done_fn(void *context, const struct http_response *response);

/* It lives as long as the process. */
struct http *http_create(uv_loop_t *loop);

/* Copies the request. `done` is called once, and never from within this. */
void http_send(struct http *http, const struct http_request *request, http_done_fn *done,
               void *context);

/* The value of a header of the response; "" if there is none. */
char *http_header(struct arena *arena, const struct http_response *response, const char *name);

/* Percent-encodes the text for a query or a form. */
char *http_escape(struct arena *arena, const char *text);
