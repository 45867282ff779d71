/* The syntax of host lists, for hostlist.c and hostset.c. */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

/* A longer number is only text. */
#define HOST_DIGITS_MAX 18

struct host_numbers {
    uint64_t low, high;
    size_t width;
};

/* Literal text, then the numbers in the brackets after it, if any. */
struct host_segment {
    const char *literal;
    size_t length;
    struct host_numbers *ranges;
    size_t range_count;
};

/* One item of a list, such as r[1-2]n[01-16]. Its last segment has no brackets. */
struct host_pattern {
    struct host_segment segments[HOST_BRACKETS_MAX + 1];
    size_t count;
    uint64_t names;
    size_t longest;
};

/* Moves *at past any separators, and returns whether an item follows. */
bool host_list_has_more(const char **at);

/* Reads the item at *at, and moves past it. The pattern borrows the text. */
bool host_pattern_read(struct arena *arena, const char **at, struct host_pattern *pattern,
                       struct error *error);

/* Returns false if a list of this many names and bytes is too large. */
bool host_list_check_size(uint64_t names, uint64_t bytes, struct error *error);

/* Writes the number with at least `width` digits and no NUL. Returns how many it wrote. */
size_t host_spell_number(char *out, uint64_t value, size_t width);

/* Orders names with their numbers by value, and shorter numbers first: n9 < n09 < n10. That keeps
 * each padding's names together. */
int host_compare_names(const char *a, const char *b);
