/* The local times of a recurrence rule (RFC 5545, 3.3.10). libical only parses the rule: its
 * iterator gets everyday rules wrong, such as every second Sunday, and can search for seconds.
 *
 * Times here are seconds as a clock shows them, in no zone. */
#pragma once

#include <libical/ical.h>

#include "base/arena.h"

struct rule_search {
    int64_t first;    /* the start of the series, which also supplies what the rule leaves out */
    int64_t from, to; /* every time between these is visited, and perhaps some after */
    bool (*visit)(void *context, int64_t shown); /* returns false to stop */
    void *context;
};

/* Visits the times in order. The rule repeats at most hourly, and has BYSETPOS only if it is
 * monthly or yearly. COUNT is applied, but UNTIL is not, since that may need the zone. */
void rule_times_visit(struct arena *arena, const struct icalrecurrencetype *rule,
                      struct rule_search search);
