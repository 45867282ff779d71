/* The queue of effects. An effect leaves only after the urgent writes before it have been
 * synced. */
#pragma once

#include "runtime/peers.h"

/* A message in the step's arena, with its body yet to be set. */
Message *message_new(struct core *core, const char *id, Message__BodyCase body);

/* Returns a new message with the id and ticket of `question`. */
Message *message_answer(struct core *core, const Message *question, Message__BodyCase body);

static inline bool message_is_heartbeat(const Message *message)
{
    return message->body_case == MESSAGE__BODY_PING || message->body_case == MESSAGE__BODY_PONG;
}

/* Copies the message. A message to this peer usually arrives in the same step, without a sync,
 * since its effects wait for the sync instead. Does nothing for a NULL or retired peer. */
void outbox_send(struct core *core, const struct peer *to, const Message *message);

/* For a message whose body is Empty. */
void outbox_send_empty(struct core *core, const struct peer *to, Message *message);

/* Also waits for lazy writes, without making them urgent. */
void outbox_send_when_saved(struct core *core, const struct peer *to, const Message *message);

/* Copies name and bytes. */
void outbox_add(struct core *core, struct effect effect);

/* For an effect that depends on no write. */
void outbox_add_now(struct core *core, struct effect effect);

__attribute__((format(printf, 3, 4))) void outbox_log(struct core *core, enum log_level level,
                                                      const char *format, ...);

void outbox_on_synced(struct core *core);

/* Drops the replies to clients that wait for the store, and calls `on_stuck` for each. */
void outbox_on_store_failed(struct core *core, const char *why,
                            void (*on_stuck)(struct core *core, uint64_t ticket));

/* Counts the messages sent to other peers, except heartbeats. */
uint64_t outbox_message_count(const struct core *core);

/* Ends the step. Starts the next batch if it is due, and returns the effects that may leave. */
struct effects outbox_flush(struct core *core);

/* Drops the messages that have not left, or with `all` every effect. */
void outbox_discard(struct core *core, bool all);
