/* What a scheduler says against the steps for one entry, and when that counts as a difference from
 * what resv says. */
#pragma once

#include "runtime/context.h"

/* Zeroed, there is none. */
struct op_failures {
    struct link link;  /* among the scheduler's, while it stands */
    uint32_t count;    /* passes in a row that left the scheduler otherwise than wished */
    char *tag, *words; /* of the last failure; on the heap */
    char *failing; /* the tags of the committed natives that fail, each between spaces; likewise */
};

/* Logs it, unless the words are the same as last time. */
void op_failures_note(struct core *core, struct op_failures *failures, const char *tag,
                      const char *words);

/* Notes how the last step for a committed native went. */
void op_failures_mark(struct core *core, struct op_failures *failures, const char *tag, bool fails);

/* Whether the complaint stands, and is about this native. */
bool op_failures_concern(struct core *core, const struct op_failures *failures, const char *tag);

/* Counts a pass that failed. With `for_good` the complaint stands at once. Returns whether it did
 * not stand before, so that another try is due at once. */
bool op_failures_count(struct core *core, struct op_failures *failures, bool for_good);

static inline bool op_failures_stand(const struct op_failures *failures)
{
    return link_is_listed(&failures->link);
}

/* Returns whether it stood. */
bool op_failures_clear(struct op_failures *failures);

/* Adds those that stand, until there are `limit` lines. */
void op_failures_list(struct core *core, struct words *lines, size_t limit);
