/* Learns a value that another peer has found to be chosen, which may end this peer's own ballot. */
#pragma once

#include "runtime/peers.h"

/* `record` is `bytes`, decoded. Safe to repeat, and with values older than the newest. */
void decision_learn(struct core *core, const Record *record, Bytes bytes);

void decision_on_chosen(struct core *core, const struct peer *from, const Message *message);
