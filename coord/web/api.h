/* Version 1 of the API. openapi.json describes it, and docs/api.md shows its use. */
#pragma once

#include "client/client.h"
#include "web/sign_in.h"

#define API_PREFIX "/api/v1/"

struct api_call {
    const struct web_request *request;
    const struct sign_in_rules *rules;
    struct identity identity;
    struct client client; /* it acts for that user */
    const char *peer;
    const char *id; /* from the path */
};

/* What a route's work is like. Each kind has its own limit on how many run at once. */
enum api_work {
    API_READS_SITE, /* it may hold the whole site's list in memory */
    API_READS_ONE,
    API_CHANGES,
    API_WORK_KINDS,
};

struct api_route {
    const char *method, *path; /* the path follows the prefix, and '*' stands for an id or a name */
    enum api_work work;
    struct answer (*answer)(const struct api_call *call); /* NULL for the event stream */
    const char *released; /* the path of the older route whose content it has, if any */
};

/* Finds the route and its id, and checks that the caller may try it. NULL comes with `refusal`. */
const struct api_route *api_admit(struct api_call *call, struct answer *refusal);

/* Asks resvd, and so blocks. */
struct answer api_answer(const struct api_route *route, const struct api_call *call);

struct answer api_not_signed_in(struct arena *arena, const char *why);
