/* Whether a scheduler's reservation has the window that is wanted. Pure. */
#pragma once

#include "proto/pb.h"

/* Within this of now, a start is "now" and an end is "over": schedulers refuse to be told either.
 */
#define NATIVE_MARGIN_SECONDS 1

/* How much later than asked an approximate native may start, if it is asked to start now. */
#define NATIVE_LATE_SECONDS 15

/* An approximate native of maintenance may also be a second shorter at each end. */
bool native_starts_as(const Native *have, const Native *want, int64_t now);
bool native_ends_as(const Native *have, const Native *want);

/* NULL if there is none. While one is renamed there are two, and this is the one with the window.
 */
const Native *native_with_tag(const Inventory *inventory, const char *tag);

/* The tag of the reservation that has adopted the native of that name; NULL if none has. */
char *native_adopter(const Inventory *adopted, const char *name);
