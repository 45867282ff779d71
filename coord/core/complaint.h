/* What a scheduler says against the steps for one entry, and when that counts as a difference from
 * what resv says. */
#pragma once

#include "core/moves.h"

/* Zeroed, there is none. */
struct complaint {
    struct link link;  /* among the scheduler's, while it stands */
    uint32_t failures; /* passes in a row that left the scheduler otherwise than wished */
    char *tag, *words; /* of the last failure; on the heap */
    char *failing; /* the tags of the committed natives that fail, each between spaces; likewise */
};

/* Logs it, unless the words are the same as last time. */
void complaint_note(struct core *core, struct complaint *complaint, const char *tag,
                    const char *words);

/* Notes how the last step for a committed native went. */
void complaint_mark(struct core *core, struct complaint *complaint, const char *tag, bool fails);

/* Whether the complaint stands, and is about this native. */
bool complaint_concerns(struct core *core, const struct complaint *complaint, const char *tag);

/* Counts a pass that failed. With `for_good` the complaint stands at once. Returns whether it did
 * not stand before, so that another try is due at once. */
bool complaint_count(struct core *core, struct complaint *complaint, bool for_good);

static inline bool complaint_stands(const struct complaint *complaint)
{
    return link_is_listed(&complaint->link);
}

/* Returns whether it stood. */
bool complaint_clear(struct complaint *complaint);

/* Adds those that stand, until there are `limit` lines. */
void complaint_list(struct core *core, struct words *lines, size_t limit);
