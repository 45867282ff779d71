/* Answers to requests, from a client here or from a peer. */
#pragma once

#include "runtime/peers.h"

struct origin {
    const struct peer *peer; /* NULL for a client of this peer */
    uint64_t ticket;
};

/* These live in the step's arena. */
Reply *reply_new(struct core *core);
Reply *reply_record(struct core *core, const Record *record);
__attribute__((format(printf, 4, 5))) Reply *
reply_failure(struct core *core, Failure__Status status, const char *code, const char *format, ...);
Reply *reply_bad_input(struct core *core, const struct error *error);

void reply_send(struct core *core, struct origin origin, const Reply *reply);

/* Tells the clients whose answers wait for the store that their outcome is unknown. */
void reply_on_store_failed(struct core *core, const char *why);
