/* Tracks the scheduler's errors for one entry's operations. Errors that repeat become persistent,
 * and only those are reported to users. */
#pragma once

#include "runtime/context.h"

/* A zeroed struct means no failure. */
struct op_failures {
    struct link link;    /* in the scheduler's list while the failure is persistent */
    uint32_t count;      /* how many passes in a row have failed */
    char *tag, *message; /* of the last failure; on the heap */
    char *failing; /* on the heap: the tags of the failing committed natives, each between spaces */
};

/* Stores the error, and logs it unless it is the same as last time. */
void op_failures_note(struct core *core, struct op_failures *failures, const char *tag,
                      const char *message);

/* Notes whether the last operation on a committed native failed. */
void op_failures_mark(struct core *core, struct op_failures *failures, const char *tag, bool fails);

/* Whether the failure is persistent and concerns this native. */
bool op_failures_concern(struct core *core, const struct op_failures *failures, const char *tag);

/* Counts a failed pass. With `for_good` the failure becomes persistent at once. Returns true if it
 * was not persistent before, in which case the caller retries at once. */
bool op_failures_count(struct core *core, struct op_failures *failures, bool for_good);

static inline bool op_failures_are_persistent(const struct op_failures *failures)
{
    return link_is_listed(&failures->link);
}

/* Returns whether the failure was persistent. */
bool op_failures_clear(struct op_failures *failures);

/* Adds a line for each persistent failure, until there are `limit` lines. */
void op_failures_list(struct core *core, struct words *lines, size_t limit);
