/* Answers to requests, from a client here or from a peer. */
#pragma once

#include "core/state.h"

struct origin {
    struct peer *peer; /* NULL for a client of this peer */
    uint64_t ticket;
};

/* These live in the step's arena. */
Reply *reply_new(struct core *core);
Reply *reply_record(struct core *core, const Record *record);
__attribute__((format(printf, 4, 5))) Reply *
reply_failure(struct core *core, Failure__Status status, const char *code, const char *format, ...);
Reply *reply_bad_input(struct core *core, const struct error *error);

void reply_send(struct core *core, struct origin origin, const Reply *reply);
