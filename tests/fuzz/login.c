/* What either end of a login node's connection reads: bytes in place of the handshake, bytes in
 * place of records, a frame, and the messages in a frame. */
#include <signal.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "generated/login.pb-c.h"
#include "net/channel.h"

#define ROUNDS_MAX 100

struct ends {
    struct channel *sender, *receiver;
};

static struct ends open_ends(const struct key_pair *keys, bool is_from_client)
{
    int sockets[2];
    INVARIANT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    struct channel *client = channel_to_peer(sockets[0], keys->public),
                   *peer = channel_to_client(sockets[1], keys);
    return is_from_client ? (struct ends){client, peer} : (struct ends){peer, client};
}

static void pass_frame(struct arena *arena, struct ends ends, Bytes frame)
{
    Bytes received = {frame.len, arena_alloc(arena, frame.len)};
    bool is_sent = false, is_received = false;
    channel_queue(ends.sender, frame);
    for (int round = 0; !is_received; round++) {
        size_t length;
        INVARIANT(round < ROUNDS_MAX);
        is_sent = is_sent || channel_flush(ends.sender) == CHANNEL_DONE;
        if (channel_receive_length(ends.receiver, &length) != CHANNEL_DONE)
            continue;
        INVARIANT(length == frame.len);
        is_received = channel_receive_body(ends.receiver, received) == CHANNEL_DONE;
    }
    INVARIANT(pb_bytes_equal(frame, received));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    signal(SIGPIPE, SIG_IGN);
    struct arena *arena = arena_create();
    struct key_pair keys = key_generate();
    Bytes input = {size - 1, arena_memdup(arena, data + 1, size - 1)};
    struct ends ends = open_ends(&keys, data[0] & 1);
    if (data[0] & 2)
        pass_frame(arena, ends, input);
    size_t length;
    send(channel_socket(ends.sender), input.data, input.len, 0);
    INVARIANT(channel_receive_length(ends.receiver, &length) != CHANNEL_DONE);
    channel_destroy(ends.sender);
    channel_destroy(ends.receiver);

    PB_UNPACK(arena, greeting, input);
    const LoginAnswer *answer = PB_UNPACK(arena, login_answer, input);
    if (answer)
        PB_UNPACK(arena, reply, answer->reply);
    arena_destroy(arena);
    return 0;
}
