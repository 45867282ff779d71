#include "client/dial.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>
#include <uv.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "net/credential.h"

#define HEAD_START_MS 1000
#define GREETING_MS 6000
#define GREETING_BYTES_MAX 4096
#define ATTEMPTS_MAX (GREETING_MS / HEAD_START_MS + 1)

/* A host that has halted sends no reset, so the kernel probes it. */
#define PROBE_SECONDS 1
#define HOST_SILENCE_MS 5000

/* Longer than any of the daemon's own deadlines. */
#define ANSWER_MS 120000

struct attempt {
    struct channel *channel;
    size_t peer;
    int64_t deadline_ms;
    enum channel_status status;
    Bytes greeting;
};

struct dialling {
    struct arena *arena;
    const struct cluster *peers;
    const char **troubles, **failures; /* the second are of each peer's last attempt */
    size_t first, tried, peer;
    const struct addrinfo *next_address; /* of that peer */
    struct attempt attempts[ATTEMPTS_MAX];
    size_t count;
    int64_t next_at_ms;
};

static int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

static struct pollfd awaited(const struct channel *channel, enum channel_status status)
{
    return (struct pollfd){channel_socket(channel),
                           status == CHANNEL_WANTS_READ ? POLLIN : POLLOUT};
}

static void free_addresses(void *found)
{
    freeaddrinfo(found);
}

/* NULL once all have been tried. */
static const struct addrinfo *take_address(struct dialling *dialling)
{
    while (!dialling->next_address && dialling->tried < dialling->peers->count) {
        size_t peer = dialling->peer =
            (dialling->first + dialling->tried++) % dialling->peers->count;
        struct addrinfo *found;
        if (dialling->troubles[peer])
            continue;
        int status = cluster_resolve_address(dialling->peers->peers[peer].address, 0, &found);
        if (status) {
            dialling->failures[peer] = gai_strerror(status);
            continue;
        }
        arena_defer(dialling->arena, free_addresses, found);
        dialling->next_address = found;
    }
    const struct addrinfo *address = dialling->next_address;
    dialling->next_address = address ? address->ai_next : NULL;
    return address;
}

/* -1 with errno set on failure. */
static int start_connecting(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

static void watch_host(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){HOST_SILENCE_MS}, sizeof(int));
}

static void start_attempt(struct dialling *dialling)
{
    for (const struct addrinfo *address; (address = take_address(dialling));) {
        int socket = start_connecting(address);
        if (socket < 0) {
            dialling->failures[dialling->peer] = strerror(errno);
            continue;
        }
        dialling->attempts[dialling->count++] =
            (struct attempt){channel_to_peer(socket, dialling->peers->peers[dialling->peer].key),
                             dialling->peer, now_ms() + GREETING_MS};
        dialling->next_at_ms = now_ms() + HEAD_START_MS;
        return;
    }
    dialling->next_at_ms = INT64_MAX;
}

/* Takes what has come of a frame. Returns what went wrong, or NULL. */
static const char *receive(struct arena *arena, struct channel *channel, size_t most, Bytes *frame,
                           enum channel_status *status)
{
    *status = channel_receive_length(channel, &frame->len);
    if (*status == CHANNEL_DONE && frame->len > most)
        return "its answer is too large";
    if (*status == CHANNEL_DONE && !frame->data)
        frame->data = arena_alloc(arena, frame->len);
    if (*status == CHANNEL_DONE)
        *status = channel_receive_body(channel, *frame);
    return *status == CHANNEL_FAILED ? channel_failure(channel) : NULL;
}

/* Sets the greeting once it has come. Returns what went wrong, or NULL. */
static const char *advance(struct arena *arena, struct attempt *attempt, const Greeting **greeting)
{
    const char *failure =
        receive(arena, attempt->channel, GREETING_BYTES_MAX, &attempt->greeting, &attempt->status);
    if (failure || attempt->status != CHANNEL_DONE)
        return failure || now_ms() < attempt->deadline_ms ? failure : "it does not answer";
    const Greeting *decoded = PB_UNPACK(arena, greeting, attempt->greeting);
    if (!decoded || decoded->challenge.len != CHALLENGE_BYTES || decoded->horizon <= 0)
        return "its greeting does not decode";
    *greeting = decoded;
    return NULL;
}

static struct dialled advance_all(struct dialling *dialling)
{
    struct dialled result = {0};
    size_t kept = 0;
    for (struct attempt *each = dialling->attempts; each < dialling->attempts + dialling->count;
         each++) {
        const char *failure =
            result.channel ? NULL : advance(dialling->arena, each, &result.greeting);
        if (failure) {
            dialling->failures[each->peer] = failure;
            dialling->next_at_ms = 0;
            channel_destroy(each->channel);
        } else if (result.greeting && !result.channel) {
            result.channel = each->channel;
            result.peer = each->peer;
        } else {
            dialling->attempts[kept++] = *each;
        }
    }
    dialling->count = kept;
    return result;
}

static void await_attempts(const struct dialling *dialling)
{
    struct pollfd sockets[ATTEMPTS_MAX];
    int64_t until_ms = dialling->count < ATTEMPTS_MAX ? dialling->next_at_ms : INT64_MAX;
    for (size_t i = 0; i < dialling->count; i++) {
        sockets[i] = awaited(dialling->attempts[i].channel, dialling->attempts[i].status);
        until_ms = MIN(until_ms, dialling->attempts[i].deadline_ms);
    }
    int64_t wait_ms = until_ms - now_ms();
    if (dialling->count && wait_ms > 0)
        poll(sockets, dialling->count, (int)wait_ms);
}

struct dialled dial(struct arena *arena, const struct cluster *peers, size_t first,
                    const char **troubles)
{
    struct dialling dialling = {arena, peers, troubles,
                                ARENA_ARRAY(arena, const char *, peers->count), first};
    struct dialled result = {0};
    while (!result.channel && (dialling.count || dialling.next_at_ms != INT64_MAX)) {
        await_attempts(&dialling);
        if (dialling.count < ATTEMPTS_MAX && now_ms() >= dialling.next_at_ms)
            start_attempt(&dialling);
        result = advance_all(&dialling);
    }
    for (size_t i = 0; i < dialling.count; i++)
        channel_destroy(dialling.attempts[i].channel);
    for (size_t i = 0; i < peers->count; i++)
        if (dialling.failures[i] && !(result.channel && i == result.peer))
            troubles[i] = dialling.failures[i];
    if (result.channel)
        watch_host(channel_socket(result.channel));
    return result;
}

static bool await(const struct channel *channel, enum channel_status status)
{
    struct pollfd socket = awaited(channel, status);
    return poll(&socket, 1, ANSWER_MS) != 0;
}

const char *dial_send(struct channel *channel, Bytes frame)
{
    channel_queue(channel, frame);
    for (enum channel_status status; (status = channel_flush(channel)) != CHANNEL_DONE;) {
        if (status == CHANNEL_FAILED)
            return channel_failure(channel);
        if (!await(channel, status))
            return "it does not read the request";
    }
    return NULL;
}

const char *dial_receive(struct arena *arena, struct channel *channel, Bytes *frame)
{
    *frame = (Bytes){0};
    for (enum channel_status status;;) {
        const char *failure = receive(arena, channel, DECODED_BYTES_MAX, frame, &status);
        if (failure || status == CHANNEL_DONE)
            return failure;
        if (!await(channel, status))
            return "it took too long";
    }
}
