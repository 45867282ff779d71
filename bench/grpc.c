#include "bench/grpc.h"

#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/invariant.h"
#include "bench/child.h"

#define FRAME_HEADER_BYTES 5

struct grpc {
    int socket;
    nghttp2_session *session;
    int32_t stream; /* 0 once it is closed */
    uint8_t out[2048], in[2048];
    size_t out_length, in_length;
};

static ssize_t give_request(nghttp2_session *session, int32_t stream, uint8_t *into, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)session, (void)stream, (void)source;
    const struct grpc *grpc = context;
    INVARIANT(room >= grpc->out_length);
    memcpy(into, grpc->out, grpc->out_length);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)grpc->out_length;
}

static int take_answer(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                       size_t length, void *context)
{
    (void)session, (void)flags;
    struct grpc *grpc = context;
    if (stream == grpc->stream && grpc->in_length + length <= sizeof grpc->in) {
        memcpy(grpc->in + grpc->in_length, data, length);
        grpc->in_length += length;
    }
    return 0;
}

static int on_closed(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    (void)session, (void)code;
    struct grpc *grpc = context;
    grpc->stream = stream == grpc->stream ? 0 : grpc->stream;
    return 0;
}

struct grpc *grpc_connect(int port, int timeout_ms)
{
    struct sockaddr_in address = child_address(port);
    struct timeval timeout = {timeout_ms / 1000, (long)(timeout_ms % 1000) * 1000};
    int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    INVARIANT(link >= 0);
    if (connect(link, (struct sockaddr *)&address, sizeof address) != 0) {
        close(link);
        return NULL;
    }
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct grpc *grpc = must_alloc(sizeof *grpc);
    nghttp2_session_callbacks *callbacks;
    grpc->socket = link;
    INVARIANT(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_answer);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_closed);
    INVARIANT(nghttp2_session_client_new(&grpc->session, callbacks, grpc) == 0 &&
              nghttp2_submit_settings(grpc->session, 0, NULL, 0) == 0);
    nghttp2_session_callbacks_del(callbacks);
    return grpc;
}

void grpc_close(struct grpc *grpc)
{
    if (!grpc)
        return;
    nghttp2_session_del(grpc->session);
    close(grpc->socket);
    free(grpc);
}

/* All frames go in one write. */
static bool exchange(struct grpc *grpc)
{
    uint8_t buffer[8192];
    const uint8_t *frame;
    size_t filled = 0;
    for (ssize_t length; (length = nghttp2_session_mem_send(grpc->session, &frame)) > 0;
         filled += (size_t)length) {
        INVARIANT(filled + (size_t)length <= sizeof buffer);
        memcpy(buffer + filled, frame, (size_t)length);
    }
    if (filled && send(grpc->socket, buffer, filled, MSG_NOSIGNAL) < 0)
        return false;
    ssize_t got = read(grpc->socket, buffer, sizeof buffer);
    return got > 0 && nghttp2_session_mem_recv(grpc->session, buffer, (size_t)got) == got;
}

Bytes grpc_call(struct grpc *grpc, const char *path, const void *message)
{
    const char *fields[][2] = {{":method", "POST"},
                               {":scheme", "http"},
                               {":path", path},
                               {":authority", "localhost"},
                               {"content-type", "application/grpc"},
                               {"te", "trailers"}};
    nghttp2_nv headers[COUNT_OF(fields)];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        headers[i] = (nghttp2_nv){(uint8_t *)fields[i][0], (uint8_t *)fields[i][1],
                                  strlen(fields[i][0]), strlen(fields[i][1])};
    size_t length = message ? protobuf_c_message_pack(message, grpc->out + FRAME_HEADER_BYTES) : 0;
    memcpy(grpc->out + 1, &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    grpc->out_length = FRAME_HEADER_BYTES + length;
    grpc->in_length = 0;
    grpc->stream =
        nghttp2_submit_request(grpc->session, NULL, headers, COUNT_OF(headers),
                               &(nghttp2_data_provider){.read_callback = give_request}, NULL);
    while (grpc->stream > 0 && exchange(grpc))
        continue;
    if (grpc->stream || grpc->in_length < FRAME_HEADER_BYTES)
        return (Bytes){0};
    return (Bytes){grpc->in_length - FRAME_HEADER_BYTES, grpc->in + FRAME_HEADER_BYTES};
}
