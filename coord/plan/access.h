/* How jobs enter a reservation, beyond being on its lists. */
#pragma once

#include "proto/pb.h"

#define ACCESS_DENIAL '-'

/* Whether its users are those who are kept out, so that everyone else is admitted. Slurm and
 * spec_check_access allow a sign on all the names or on none. */
static inline bool access_denies(const Access *access)
{
    return access->n_users && access->users[0][0] == ACCESS_DENIAL;
}

/* Whether it reaches the jobs or the nodes of people who did not ask for it. Only operators grant
 * that, and earlier releases would misread it. */
static inline bool access_needs_operator(const Access *access)
{
    return access->magnetic || access->flex || access_denies(access);
}

#define ACCESS_EXTENSIONS "--magnetic, --flex and --deny-users"

/* The users who are kept out, without their sign. None unless it denies. */
struct words access_denied(struct arena *arena, const Access *access);

/* The users and groups that are named as admitted. None if it denies. */
struct words access_admitted(const Access *access);

/* Its users for people to read, as in "ana, @lab" or "everyone but bob". "" if it names none. */
char *access_describe_users(struct arena *arena, const Access *access, const char *separator);

bool access_has_same_lists(struct arena *scratch, const Access *one, const Access *other);
