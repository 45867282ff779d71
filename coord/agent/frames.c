#include "agent/frames.h"

#include "agent/network.h"
#include "base/invariant.h"

struct header {
    uint32_t type, length;
};

bool frame_send(int socket, enum frame_type type, const void *bytes, size_t length)
{
    struct header header = {type, (uint32_t)length};
    return network_write(socket, &header, sizeof header) && network_write(socket, bytes, length);
}

bool frame_receive(int socket, enum frame_type *type, struct text *body)
{
    struct header header;
    char chunk[FRAME_CHUNK_BYTES];
    if (!network_read(socket, &header, sizeof header))
        return false;
    *type = header.type;
    for (body->length = 0; body->length < header.length;) {
        size_t count = MIN(header.length - body->length, sizeof chunk);
        if (!network_read(socket, chunk, count))
            return false;
        text_append(body, chunk, count);
    }
    return true;
}
