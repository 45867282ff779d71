/* The parts of a patch that set fields. A new reservation is the same changes, made to an empty
 * Spec. Text and lists are borrowed throughout. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

static inline void patch_set_text(TextChange *change, const char *value)
{
    change->is_set = true;
    change->value = pb_text(value);
}

static inline void patch_set_number(NumberChange *change, uint64_t value)
{
    change->is_set = true;
    change->value = value;
}

static inline void patch_set_flag(FlagChange *change, bool value)
{
    change->is_set = true;
    change->value = value;
}

static inline void patch_set_list(ListChange *change, struct words values)
{
    change->is_set = true;
    PB_SET_WORDS(change, values, values);
}

/* Whether it says which nodes: a count, shares, or whole partitions. */
static inline bool patch_names_nodes(const NeedChange *change)
{
    return change->min_nodes || change->max_nodes || change->n_shares || change->whole;
}

/* Takes the count, the shares and `whole` from the need. */
void patch_set_nodes(NeedChange *change, const Need *need);

/* Whether a Patch, or a part of one, says nothing. */
bool patch_part_is_empty(struct arena *scratch, const void *change);

/* False for a bad rule or zone, or a number that is out of range. The rest is for spec_check. */
bool patch_change_spec(struct arena *arena, const SpecChange *change, Spec *spec,
                       struct error *error);
bool patch_change_need(struct arena *arena, const NeedChange *change, Need *need,
                       struct error *error);
