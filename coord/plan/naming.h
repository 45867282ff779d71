/* Which reservation a name means. Anyone may choose a name that is in use, so a stranger's choice
 * must not change what it means to those who had it. Pure. */
#pragma once

#include "proto/pb.h"

/* `records` all have the name. Leaves at the front those that the caller may mean, and returns how
 * many: more than one makes the name ambiguous.
 *
 * Live reservations go before closed ones, of which only the last to close counts. Operators mean
 * those of operators. A user means their own, else those of operators, else those of whoever took
 * the name first. */
size_t naming_resolve(Record **records, size_t count, const Caller *caller);
