/* What an operator needs to know before answering requests. */
#pragma once

#include "client/client.h"

struct request_review {
    const Record *request;
    const Record *booked;     /* what an approval would book now; NULL if it would be refused */
    const Reply *refusal;     /* NULL if it fits */
    struct records displaces; /* other requests that fit now, and would not after it */
    bool has_unchecked;       /* it shares nodes with more requests than were tried */
};

/* Tries each request with dry runs, and returns a review for each. A refusal whose status is
 * UNKNOWN means that the request could not be tried. */
struct request_review *client_review_requests(const struct client *client, struct arena *arena,
                                              struct records requests);
