#include "agent/frames.h"

#include "agent/network.h"
#include "base/invariant.h"

/* More than the kernel allows for a command and its variables. */
#define FRAME_BYTES_MAX (8 << 20)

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
    if (!network_read(socket, &header, sizeof header) || header.length > FRAME_BYTES_MAX)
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

static uint64_t sign_next(struct signed_stream *stream, enum frame_type type, const void *bytes,
                          size_t length)
{
    const uint64_t covered[] = {stream->last, type, siphash(stream->key, bytes, length)};
    return stream->last = siphash(stream->key, (const uint8_t *)covered, sizeof covered);
}

bool frame_send_signed(struct signed_stream *stream, enum frame_type type, const void *bytes,
                       size_t length)
{
    uint64_t signature = sign_next(stream, type, bytes, length);
    return frame_send(stream->socket, type, bytes, length) &&
           network_write(stream->socket, &signature, sizeof signature);
}

bool frame_receive_signed(struct signed_stream *stream, enum frame_type *type, struct text *body)
{
    uint64_t signature;
    return frame_receive(stream->socket, type, body) &&
           network_read(stream->socket, &signature, sizeof signature) &&
           signature == sign_next(stream, *type, text_string(body), body->length);
}
