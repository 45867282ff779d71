/* A client's end of resvd's Unix socket. These calls block. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

/* A descriptor, or -1 with errno set. It waits longer than any of the daemon's own deadlines. */
int client_connect(const char *path);

/* Makes it wait that long instead, for each part of an answer. */
bool client_set_timeout(int socket, int seconds);

/* NULL if no answer came, in which case the request may have been carried out. */
Reply *client_call(struct arena *arena, int socket, const Request *request, struct error *error);

/* A request whose body, if that is an Empty, is complete. */
Request *client_request(struct arena *arena, Request__BodyCase body, const char *id);
