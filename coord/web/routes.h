/* What a path leads to. docs/monitoring.md lists them. */
#pragma once

#include "process/process.h"

struct answer {
    unsigned status;
    const char *type, *body;
};

/* Either `command` has the arguments for resv, or `answer` is complete. It lives in the arena. */
struct route {
    struct answer answer;
    struct words command;
    bool is_health;
};

struct route route_find(struct arena *arena, const char *path);

/* Borrows from the ending. */
struct answer route_answer(struct arena *arena, const struct route *route,
                           const struct ending *ending);
