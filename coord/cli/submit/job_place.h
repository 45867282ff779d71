/* Which partition a job's bare id refers to, when several schedulers may have one with it. */
#pragma once

#include "cli/submit/route.h"

/* How likely it is that an id means a job that has it. */
enum likelihood {
    NOT_MEANT, /* there is none, or it is someone else's and outside the reservation */
    OWN_OLD,   /* the user's, and over before the reservation was booked */
    INSIDE,    /* someone else's, in the reservation */
    OWN,
};

/* `likelihoods` has one for each of `places`. It ends the command with an error unless one place is
 * the likeliest. */
const char *job_place_choose(struct cli *cli, struct routes places,
                             const enum likelihood *likelihoods, const char *id);
