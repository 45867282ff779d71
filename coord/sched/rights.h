/* Whether a scheduler gives the daemon's user the rights that its configuration needs. The check
 * runs the scheduler's commands as the caller, and blocks. */
#pragma once

#include "sched/scheduler.h"

struct finding {
    const char *code; /* part of the JSON of `resv doctor`, so it never changes */
    const char *text;
    const char *cure; /* NULL if it is worth knowing, but is no fault */
};

/* The caller fills in the first part, and a scheduler's check_rights the second, in the arena.
 * A scheduler that does not answer gives no findings. */
struct rights_check {
    struct arena *arena;
    const struct scheduler_config *config;
    const Policy *policy;
    const char *user; /* the daemon's */
    bool is_root;

    struct finding *findings;
    size_t count;
    bool cannot_book;
    bool is_partial; /* the scheduler hides some of it from the caller */
};

__attribute__((format(printf, 4, 5))) void rights_report(struct rights_check *check,
                                                         const char *code, const char *cure,
                                                         const char *format, ...);
