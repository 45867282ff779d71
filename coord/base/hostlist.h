/* Host lists in Slurm's syntax. Spelling is kept: n9, n09 and n009 are three hosts.
 * These functions spell out every name. For a list from a request, use hostset.h. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends the names, in the order written and repeats included, to *names.
 * Commas and white space separate. An empty list has no names. */
bool hostlist_expand(struct arena *arena, const char *list, struct words *names,
                     struct error *error);

/* For lists that were checked before. A bad one has no names. */
struct words hostlist_names(struct arena *arena, const char *list);

/* Whether it is one host, spelled out. */
bool hostlist_is_name(struct arena *arena, const char *name);

/* Sorts in place, numbers by value, and drops repeats. */
void hostlist_sort(struct words *names);

enum hostlist_style {
    HOSTLIST_SHORT,    /* r[1-2]n[1-4]-ib */
    HOSTLIST_PORTABLE, /* brackets only at the end, as older Slurm requires */
};

/* A list that expands to exactly these names, each once. */
char *hostlist_fold(struct arena *arena, struct words names, enum hostlist_style style);

/* The sorted names of `a` that are not in `b`. */
struct words hostlist_subtract(struct arena *arena, struct words a, struct words b);
