/* Checks that a request is well-formed, without a calendar. Each check returns false and sets the
 * error if it is not. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

bool spec_check(struct arena *arena, const Spec *spec, struct error *error);

bool spec_check_need(struct arena *arena, const Need *need, Kind kind, struct error *error);

/* Slots must be in order and must not overlap. */
bool spec_check_slots(struct arena *arena, const Spec *spec, Slot *const *slots, size_t count,
                      struct error *error);

/* Checks that no user, group or account could be taken for syntax by a scheduler's commands. */
bool spec_check_user(const char *user, struct error *error);
bool spec_check_address(const char *address, struct error *error);
bool spec_check_access(const Access *access, struct error *error);

bool spec_check_text(const char *what, const char *text, size_t limit, struct error *error);

/* The most nodes that it can take; UINT32_MAX for whole partitions. A job's nodes are not counted.
 */
uint32_t spec_most_nodes(struct arena *arena, const Need *need);

/* Estimates the bytes of memory that it takes to place one slot with this need, in a site of that
 * many peers. */
size_t spec_weight(const Spec *spec, const Need *need, size_t peers);
