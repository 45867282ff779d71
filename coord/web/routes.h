/* The routes that only read. docs/monitoring.md lists them. */
#pragma once

#include "client/client.h"
#include "web/message.h"
#include "web/parameters.h"

/* These ask resvd, and so block. `peer` is the one that the client talks to. */
struct answer route_query(const struct client *client, const char *peer,
                          const struct web_request *request);

/* Gives the content of the route at `path` in version 1 of the API, which has other statuses. */
struct answer route_query_v1(const struct client *client, const char *peer,
                             const struct web_request *request, const char *path);

/* One page of the list, for version 1. */
struct answer route_page(const struct client *client, const struct web_request *request);

/* The answer to /api/v1/occupancy. */
struct answer route_occupancy(const struct client *client, const struct web_request *request);
