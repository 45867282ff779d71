/* Asks what was reserved, and what was used. */
#pragma once

#include "client/client.h"

/* The reply names the peers that gave no answer. */
Reply *client_usage(const struct client *client, struct arena *arena, int64_t start, int64_t end);
