/* Messages, requests and replies in words, for --trace. */
#pragma once

#include "proto/pb.h"

/* NULL for a heartbeat. */
char *story_of_message(struct arena *arena, const Message *message);
char *story_of_request(struct arena *arena, const Request *request);
char *story_of_reply(struct arena *arena, const Reply *reply);
char *story_of_stamp(struct arena *arena, const Stamp *stamp);
