/* The fields of a reservation as people write them, by name: on the command line, in the file of
 * `resv apply`, or in a scheduler's own words. Times are not among them. */
#pragma once

#include "base/moment.h"
#include "patch/changes.h"

/* Sets the field in the patch from every value that was given for it, and borrows them. Does
 * nothing for no values, or for a name that is no field. The error does not name the field.
 *
 * An empty value clears a list, except for a new reservation, where it is refused: an unset
 * variable in a script must not come to mean "any". */
bool field_read(struct arena *arena, const char *name, struct words values, bool is_new,
                Patch *patch, struct error *error);

/* The names in the values, split at commas and white space, and sorted. */
struct words field_split_names(struct arena *arena, struct words values);

/* The occurrence that the text means: the one at `moment`, which is what the text reads as, or if
 * the text is only a date, the one on that day in the zone. */
OccurrenceChoice *field_choose_occurrence(struct arena *arena, const char *text, int64_t moment,
                                          struct zone zone);
