/* The file that a pool gives to each of its instances. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "proto/pb.h"

struct user_data {
    struct text bytes; /* empty if the pool has none */
    bool is_gzipped;   /* it is then passed on as it is */
};

/* Blocks. Fails if the pool's cloud would refuse it for any of its nodes. */
bool user_data_read(struct arena *arena, const Pool *pool, const char *partition,
                    struct user_data *data, struct error *error);

/* For a call that starts these nodes, in Base64; "" if there is none. */
char *user_data_fill(struct arena *arena, const struct user_data *data, const Pool *pool,
                     const char *partition, struct words nodes);

/* How many nodes one call can start with it: one if it names its node, or if nothing says
 * that the image can learn its name in a batch. */
uint32_t user_data_batch_max(struct arena *arena, const struct user_data *data, const Pool *pool,
                             const char *partition);
