/* Effects, and when they may leave: only after every write made before them has been synced. */
#pragma once

#include "runtime/peers.h"

/* A message in the step's arena, with its body yet to be set. */
Message *message_new(struct core *core, const char *id, Message__BodyCase body);

/* The answer to `question`. */
Message *message_answer(struct core *core, const Message *question, Message__BodyCase body);

/* Copies the message. One to this peer arrives later in the same step, without waiting for a sync:
 * whatever comes of it waits instead. Does nothing for a NULL or retired peer. */
void outbox_send(struct core *core, const struct peer *to, const Message *message);

/* For a message whose body is Empty. */
void outbox_send_empty(struct core *core, const struct peer *to, Message *message);

/* Also waits for lazy writes, and does not hurry them. */
void outbox_send_when_saved(struct core *core, const struct peer *to, const Message *message);

/* Copies name and bytes. */
void outbox_add(struct core *core, struct effect effect);

/* For an effect that depends on no write. */
void outbox_add_now(struct core *core, struct effect effect);

__attribute__((format(printf, 3, 4))) void outbox_log(struct core *core, enum log_level level,
                                                      const char *format, ...);

void outbox_on_synced(struct core *core);

/* The answers that wait for the store are dropped, and `on_stuck` is told of each. */
void outbox_on_store_failed(struct core *core, const char *why,
                            void (*on_stuck)(struct core *core, uint64_t ticket));

/* Sent to other peers, heartbeats aside. */
uint64_t outbox_message_count(const struct core *core);

/* Ends the step: starts the next batch if it is due, and lets go what no longer waits. */
struct effects outbox_flush(struct core *core);

/* Forgets the messages that have not left, or with `all` every effect. */
void outbox_discard(struct core *core, bool all);
