/* What the files of this folder share. */
#pragma once

#include "doctor/doctor.h"

struct doctor {
    struct arena *arena;
    const struct client *client;
    struct config *config;
    const Access *access;
    int64_t now;
    struct doctor_findings findings;
    bool lacks_rights; /* this host's resvd does, in its scheduler */
};

/* Reports a problem. `code` is part of the JSON, and never changes. */
__attribute__((format(printf, 4, 5))) void doctor_report(struct doctor *doctor, const char *code,
                                                         const char *cure, const char *format, ...);

/* Reports what is worth knowing, but is no fault. */
__attribute__((format(printf, 3, 4))) void doctor_note(struct doctor *doctor, const char *code,
                                                       const char *format, ...);

/* Tries a booking on each partition, and whether the users of reservations are still admitted. They
 * are dry runs, so nothing is left behind, and only admit hooks hear of them. */
void doctor_try_bookings(struct doctor *doctor, const Reply *status, Record *const *records,
                         size_t count);

/* Compares the peers' rules for users with each other, and with their schedulers' privacy. */
void doctor_check_policies(struct doctor *doctor, const Reply *status);
