/* Sets of host names, kept as ranges. The cost of every operation grows with the number of ranges,
 * and not with the number of hosts: n[1-1000000] is seven ranges. Results live in the arena, and
 * may borrow the names of the operands. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Names that differ only in their last number, whose values are consecutive and have one width. */
struct host_range {
    const char *name;      /* any name with this text before and after the number */
    uint32_t start, width; /* of the number. A name without one has width 0, at its end */
    uint64_t low, high;
};

/* The ranges are in the order of host_range_compare, and none touches another. */
struct hostset {
    struct host_range *ranges;
    size_t count;
};

/* What some lists would take, together. Repeats count. */
struct hostset_size {
    uint64_t names, bytes, ranges;
};

/* Checks the list's syntax, and adds it to *size without building anything. Returns false if the
 * sum is more than a request may name. */
bool hostset_measure(struct arena *arena, const char *list, struct hostset_size *size,
                     struct error *error);

/* For lists that were checked before. A bad one has no names. */
struct hostset hostset_parse(struct arena *arena, const char *list);

/* Borrows the names. */
struct hostset hostset_of_names(struct arena *arena, struct words names);

/* Sorts and joins the ranges in place. */
struct hostset hostset_of_ranges(struct host_range *ranges, size_t count);

uint64_t hostset_count(struct hostset set);
struct hostset hostset_union(struct arena *arena, struct hostset a, struct hostset b);
struct hostset hostset_minus(struct arena *arena, struct hostset a, struct hostset b);
struct hostset hostset_and(struct arena *arena, struct hostset a, struct hostset b);

/* Removes the first `count` hosts from *set, or all that it has, and returns them. */
struct hostset hostset_take(struct arena *arena, struct hostset *set, uint64_t count);

/* A short list with exactly these names, such as r[1-2]n[1-4]-ib. */
char *hostset_fold(struct arena *arena, struct hostset set);

/* The items of a list that has brackets only around the last number of a name. */
struct words hostset_items(struct arena *arena, struct hostset set);

/* Borrows the name. */
struct host_range host_range_of(const char *name);
char *host_range_name(struct arena *arena, const struct host_range *range, uint64_t number);

static inline const char *host_range_suffix(const struct host_range *range)
{
    return range->name + range->start + range->width;
}

/* Orders ranges by the text around their numbers. The second also orders them by width, and is 0 if
 * their numbers can be compared. The third also orders them by their first number. */
int host_range_compare_text(const struct host_range *a, const struct host_range *b);
int host_range_compare_form(const struct host_range *a, const struct host_range *b);
int host_range_compare(const struct host_range *a, const struct host_range *b);

/* Whether all names of the first come before all of the second. */
bool host_range_is_before(const struct host_range *a, const struct host_range *b);
