/* The issuer's work: from a client's request to the first record. DESIGN.md, "Create". */
#pragma once

#include "core/reply.h"

/* Copies the request, and answers it in the end. */
void create_start(struct core *core, struct origin origin, const Request *request);

/* While this is so, the issuer itself will decide the id. */
bool create_is_holding(const struct entry *entry);

/* The id has a chosen record, or (NULL) is final. */
void create_on_decided(struct create *create, const Record *record);

/* How many windows this user's unanswered requests may add. */
uint32_t create_count_under_way(struct core *core, const char *user);
