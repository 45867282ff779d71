/* How long a cloud takes to accept the launches of many nodes. It has no side effects. */
#pragma once

#include "proto/pb.h"

/* Up to this many nodes are started each by a call of its own, even where batches are possible. */
#define LAUNCH_SINGLES_MAX 8

uint32_t launch_call_count(uint32_t nodes, uint32_t batch_max);

/* By the pool's rate limits, with a margin for others who use the account. */
int64_t launch_seconds(const Pool *pool, uint32_t nodes, uint32_t batch_max);
