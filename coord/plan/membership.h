/* Whom a reservation concerns. It has no side effects. */
#pragma once

#include "proto/pb.h"

/* Whether the list of users and @groups has that user, whose groups must be sorted. */
bool membership_is_listed(struct words list, const char *user, struct words groups);

/* Whether the access names the user or, if it names no users, an account of theirs. If it denies,
 * whether it does not name the user. */
bool membership_is_admitted(const Memberships *user, const Access *access);

/* Whether the user has booked it, manages it, or may run jobs in it. */
bool membership_concerns(const Memberships *user, const Record *record);
