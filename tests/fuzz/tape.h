/* A tape of what peer alpha was sent: items of one byte for the source, two for the length
 * (big-endian), and a packed message. */
#pragma once

#include "proto/pb.h"

enum source {
    SOURCE_BETA, /* an Envelope */
    SOURCE_GAMMA,
    SOURCE_CLIENT, /* a Request */
    SOURCE_COUNT,
};

/* Takes the first item off `rest`. False if there is none. */
static inline bool tape_next(Bytes *rest, unsigned *source, Bytes *item)
{
    if (rest->len < 3)
        return false;
    size_t length = (size_t)rest->data[1] << 8 | rest->data[2];
    *source = rest->data[0];
    *item = (Bytes){length < rest->len - 3 ? length : rest->len - 3, rest->data + 3};
    *rest = (Bytes){rest->len - 3 - item->len, item->data + item->len};
    return true;
}
