/* The costliest requests that the limits allow. Each is sent by many clients at once. */
#pragma once

#include "bench/site.h"

#define LARGE_PARTITION_NODES 10000

/* What one client needs to send a request. */
struct sender {
    struct arena *arena;
    const struct client *client;
    uint32_t number;    /* of the client, from 0 */
    int64_t start;      /* of the first occurrence of the stored series */
    struct words hosts; /* of the first partition */
};

struct large_request {
    const char *name;
    Reply *(*send)(const struct sender *sender);
    const char *code; /* of the right answer; "" for success */
    bool needs_series;
};

extern const struct large_request LARGE_REQUESTS[];
extern const size_t LARGE_REQUEST_COUNT;

/* Books the series that some requests need: 2,000 days, with 1,000 nodes for an hour in each. */
Reply *large_requests_book_series(const struct sender *sender);
