#include "client/connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"

#define ANSWER_SECONDS 120

bool client_set_timeout(int socket, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    return setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
           setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0;
}

int client_connect(const char *path)
{
    struct arena *arena = arena_create();
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "%s", files_socket_name(arena, path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool good = fd >= 0 && client_set_timeout(fd, ANSWER_SECONDS) &&
                connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    int failure = errno;
    if (!good && fd >= 0)
        close(fd);
    arena_destroy(arena);
    errno = failure;
    return good ? fd : -1;
}

static bool send_request(struct arena *arena, int socket, const Request *request)
{
    Bytes body = pb_pack(arena, request);
    uint32_t length = htonl((uint32_t)body.len);
    struct text frame = {.arena = arena};
    text_append(&frame, (char *)&length, sizeof length);
    text_append(&frame, (char *)body.data, body.len);
    for (size_t sent = 0; sent < frame.length;) {
        ssize_t count = send(socket, frame.bytes + sent, frame.length - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        sent += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static bool receive_all(int socket, void *bytes, size_t length, struct error *error)
{
    for (size_t received = 0; received < length;) {
        ssize_t count = recv(socket, (char *)bytes + received, length - received, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return error_set(error, "%s",
                             count < 0 && errno == EAGAIN ? "resvd gave no answer in time"
                                                          : "resvd went away before it answered");
        received += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static Reply *receive_reply(struct arena *arena, int socket, struct error *error)
{
    uint32_t length = 0;
    if (!receive_all(socket, &length, sizeof length, error))
        return NULL;
    Bytes body = {ntohl(length), NULL};
    if (body.len <= DECODED_BYTES_MAX &&
        !receive_all(socket, body.data = arena_alloc(arena, body.len), body.len, error))
        return NULL;
    Reply *reply = body.data ? PB_UNPACK(arena, reply, body) : NULL;
    if (!reply)
        error_set(error, "resvd's answer does not decode");
    return reply;
}

Reply *client_call(struct arena *arena, int socket, const Request *request, struct error *error)
{
    /* A daemon that turns the request away does not read it all, but it does say why. */
    send_request(arena, socket, request);
    return receive_reply(arena, socket, error);
}

Request *client_request(struct arena *arena, Request__BodyCase body, const char *id)
{
    Request *request = PB_NEW(arena, request);
    request->id = pb_text(id);
    request->body_case = body;
    request->show = PB_NEW(arena, empty); /* The bodies are a union, so this sets any Empty one. */
    return request;
}
