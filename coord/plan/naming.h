/* Decides which reservation a name means. Anyone may choose a name that is in use, so another
 * user's choice must not change what it means to those who had it first. It has no side effects. */
#pragma once

#include "proto/pb.h"

enum naming_purpose {
    NAMING_TO_USE,
    NAMING_TO_CHANGE,
    NAMING_TO_ANSWER
};

/* All `records` must have the name. Moves those that the caller may mean to the front, and returns
 * their number. More than one means that the name is ambiguous.
 *
 * Live reservations win over closed ones, of which only the last to close counts. For an operator,
 * those of operators win. For a user, their own win, then for a change those that they manage, then
 * their own requests, then those of operators, then those of whoever took the name first. An answer
 * means a request, and a repeat under a retry key means what it meant before. */
size_t naming_resolve(Record **records, size_t count, const Caller *caller,
                      enum naming_purpose purpose);
