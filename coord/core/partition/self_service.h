/* This peer's limits for users who are not operators. Each check returns NULL, or the reason for
 * refusing, in the step's arena. */
#pragma once

#include "runtime/context.h"

char *self_service_check_nodes(struct core *core, const char *user, uint32_t nodes);
char *self_service_check_length(struct core *core, const char *user, int64_t seconds);
char *self_service_check_start(struct core *core, const char *user, int64_t start);

/* The limit is for each licence of the list. */
char *self_service_check_licenses(struct core *core, const char *user, const char *licenses);

/* The user has `booked` windows, and asks for `more`. */
char *self_service_check_active(struct core *core, const char *user, uint64_t booked,
                                uint64_t more);

struct span {
    int64_t start, end;
};

/* The least notice applies to the part of `asked` that lies outside `had`, which may be empty. */
char *self_service_check_notice(struct core *core, const char *user, struct span asked,
                                struct span had);

/* This peer's budget, in the step's arena. */
Budget *self_service_budget(struct core *core);
