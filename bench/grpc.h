/* Blocking gRPC calls on one kept connection to loopback, with no TLS. One thread for each. */
#pragma once

#include "proto/pb.h"

/* NULL if nothing listens there. */
struct grpc *grpc_connect(int port, int timeout_ms);
void grpc_close(struct grpc *grpc);

/* The packed answer, valid until the next call. Its data is NULL after an error or a time-out. */
Bytes grpc_call(struct grpc *grpc, const char *path, const void *message);
