/* Checks that a request is well-formed and within bounds, since no client is trusted. Each check
 * returns NULL, or the refusal, in the step's arena. */
#pragma once

#include "runtime/context.h"

/* Checks all that can be told from the request alone, except an alter's content. */
Reply *validate_request(struct core *core, const Request *request);

/* `current` must be live, and at the alter's revision. */
Reply *validate_alter(struct core *core, const Request *request, const Record *current);

/* The starts of a create, or of an alter of `current`, that must match its recurrence rule. They
 * are sorted, in the step's arena. */
struct starts {
    int64_t *items;
    size_t count;
};

struct starts validate_starts_on_rule(struct core *core, const Request *request,
                                      const Record *current);

/* Checks that the rule's expansion contains all the starts. */
Reply *validate_against_rule(struct core *core, struct starts starts, const Expansion *expansion);

/* Refuses a request that would lapse at once. */
bool validate_lapse(struct core *core, const Create *asked, struct error *error);
