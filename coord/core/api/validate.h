/* Whether a request is well formed, within its bounds, and such as resv's own clients could have
 * meant. Each returns NULL, or the refusal. */
#pragma once

#include "runtime/context.h"

/* All that can be told from the request alone, but for an alter's content. */
Reply *validate_request(struct core *core, const Request *request);

/* `current` is live, and at the alter's revision. */
Reply *validate_alter(struct core *core, const Request *request, const Record *current);

/* The starts of a create, or of an alter of `current`, that its rule has to have. They are in
 * order, in the step's arena. */
struct starts {
    int64_t *items;
    size_t count;
};

struct starts validate_starts_on_rule(struct core *core, const Request *request,
                                      const Record *current);

/* Whether the rule's expansion has them all. */
Reply *validate_against_rule(struct core *core, struct starts starts, const Expansion *expansion);
