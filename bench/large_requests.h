/* The costliest requests that the limits allow. Each is sent by many clients at once. */
#pragma once

#include "bench/site.h"

#define LARGE_PARTITION_NODES 10000

/* What one client needs to send a request. */
struct sender {
    struct arena *arena;
    const struct client *client;
    uint32_t number;    /* of the client, from 0 */
    int64_t start;      /* of the backdrop */
    struct words hosts; /* of the first partition */
};

/* What is booked before the request is sent. */
enum backdrop {
    BACKDROP_NONE,
    BACKDROP_SERIES,      /* 2,000 days, with 1,000 nodes for an hour in each */
    BACKDROP_WIDE_SERIES, /* the same, with every node of the site */
    BACKDROP_CROWD,       /* 50,000 small reservations, one after another */
};

struct large_request {
    const char *name;
    Reply *(*send)(const struct sender *sender);
    const char *code; /* of the right answer; "" for success */
    enum backdrop backdrop;
};

extern const struct large_request LARGE_REQUESTS[];
extern const size_t LARGE_REQUEST_COUNT;

/* Exits if it cannot. */
void large_requests_book_backdrop(struct site *site, const struct sender *sender,
                                  enum backdrop backdrop);
