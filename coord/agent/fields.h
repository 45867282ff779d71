/* Strings in a row, each ended by a zero byte: the form of the plan, and of a remote command. */
#pragma once

#include "base/text.h"

void fields_add(struct text *bytes, const char *field);
void fields_add_number(struct text *bytes, uint64_t number);
void fields_add_list(struct text *bytes, struct words list);

/* Those that are yet to be read. They are borrowed. Past the end, all fields are empty. */
struct fields {
    char *next;
    size_t left;
};

char *fields_take(struct fields *fields);
uint64_t fields_take_number(struct fields *fields);
struct words fields_take_list(struct arena *arena, struct fields *fields);
