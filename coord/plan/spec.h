/* Whether a request makes sense, before anyone looks at a calendar. Pure. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

bool spec_check(struct arena *arena, const Spec *spec, struct error *error);

bool spec_check_need(struct arena *arena, const Need *need, Kind kind, struct error *error);

/* Slots must be in order and must not overlap. */
bool spec_check_slots(struct arena *arena, const Spec *spec, Slot *const *slots, size_t count,
                      struct error *error);

/* Users, groups and accounts: text that a scheduler's commands cannot take for syntax. */
bool spec_check_access(const Access *access, struct error *error);

bool spec_check_text(const char *what, const char *text, size_t limit, struct error *error);

/* The most nodes that it can take; UINT32_MAX for whole partitions. A job's nodes are not counted.
 */
uint32_t spec_most_nodes(struct arena *arena, const Need *need);
