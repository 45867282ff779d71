/* Describes messages, requests and replies, for --trace. */
#pragma once

#include "proto/pb.h"

/* NULL for a heartbeat. */
char *narrate_message(struct arena *arena, const Message *message);
char *narrate_request(struct arena *arena, const Request *request);
char *narrate_reply(struct arena *arena, const Reply *reply);
char *narrate_stamp(struct arena *arena, const Stamp *stamp);
