/* The names of a partition's nodes and their numbers. Host lists and sets of numbers are converted
 * range by range, so the cost does not grow with the number of nodes. */
#pragma once

#include "base/hostset.h"
#include "base/nodeset.h"

struct node_names;

/* The caller owns the result. */
struct node_names *node_names_create(void);
void node_names_destroy(struct node_names *names);

bool node_names_have(const struct node_names *names, const char *name);

/* Gives a new name the next number. A name lasts as long as `names`. */
uint32_t node_names_number(struct node_names *names, const char *name);
const char *node_names_name(const struct node_names *names, uint32_t number);

/* Leaves out names that have no number, and sets *is_whole to whether there were none. */
nodeset *node_names_parse(struct arena *arena, struct node_names *names, const char *list,
                          bool *is_whole);
char *node_names_fold(struct arena *arena, struct node_names *names, const nodeset *nodes);
