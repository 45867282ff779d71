/* Counted things, such as licences, as one text: "ansys:4,matlab:2". The names are sorted, each
 * comes once, and no count is 0. So equal lists are equal texts. Results live in the arena. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define COUNT_MAX 1000000000

struct counted {
    char *name;
    uint32_t count;
};

struct counts {
    struct counted *items;
    size_t count;
};

/* Any text will do. A name with no count has 1. */
struct counts counts_read(struct arena *arena, const char *list);

/* Sorts the items in place, and adds up those of one name. */
char *counts_write(struct arena *arena, struct counts counts);

void counts_add(struct arena *arena, struct counts *counts, const char *name, uint64_t count);

/* 0 if the list lacks the name. */
uint32_t counts_of(const char *list, const char *name);

/* Whether `list` has at least as much of each thing as `part`. */
bool counts_cover(struct arena *scratch, const char *list, const char *part);

/* Of each thing, the smaller of the two counts. */
char *counts_least(struct arena *arena, const char *a, const char *b);

/* "4 ansys, 2 matlab" */
char *counts_describe(struct arena *arena, const char *list);
