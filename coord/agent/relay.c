#include "agent/relay.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/clock.h"
#include "agent/network.h"
#include "base/list.h"

#define WAITING_MS 60000
#define SPARE_UNPROVEN 256
#define SPARE_DESCRIPTORS 64
#define EVENTS_AT_ONCE 256
#define CHUNKS_AT_ONCE 16

struct connection {
    enum {
        UNPROVEN,
        AGENT,
        CALLER, /* that waits for its session */
        JOINED,
    } state;
    struct link link; /* in the relay's list for its state */
    int socket;
    int64_t since_ms;
    struct challenge challenge;
    struct hello hello;
    size_t hello_length;
    uint32_t number; /* an agent's place in the roster, or a caller's call */
    struct connection *other;
    bool has_sent_all;
};

struct relay {
    const struct run *run;
    int listener, epoll;
    struct roster roster;
    struct link unproven, callers, others; /* the oldest first */
    size_t unproven_count;
    uint32_t last_call;
};

/* Edges only, since a joined connection may have to leave data unread. */
static void watch(const struct relay *relay, int operation, struct connection *connection)
{
    epoll_ctl(relay->epoll, operation, connection->socket,
              &(struct epoll_event){EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = connection}});
}

struct relay *relay_create(const struct run *run, int listener)
{
    struct relay *relay = ARENA_NEW(run->arena, struct relay);
    *relay = (struct relay){run, listener, epoll_create1(EPOLL_CLOEXEC)};
    struct roster *roster = &relay->roster;
    for (size_t i = 0; i < run->job_count; i++)
        roster->expected += run->jobs[i].node_count;
    roster->nodes = ARENA_ARRAY(run->arena, struct node, roster->expected);
    roster->arrived = ARENA_ARRAY(run->arena, uint64_t, run->job_count);
    size_t needed = 3 * roster->expected + SPARE_DESCRIPTORS;
    if (network_raise_limit() < needed)
        run_fail(RUN_NOT_STARTED, "%zu nodes need %zu open files on this host; raise 'ulimit -Hn'",
                 roster->expected, needed);
    epoll_ctl(relay->epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN});
    return relay;
}

int relay_descriptor(const struct relay *relay)
{
    return relay->epoll;
}

const struct roster *relay_roster(const struct relay *relay)
{
    return &relay->roster;
}

static void drop(struct relay *relay, struct connection *connection)
{
    relay->unproven_count -= connection->state == UNPROVEN;
    if (connection->state == AGENT) {
        relay->roster.nodes[connection->number].socket = -1;
        relay->roster.gone++;
    }
    /* A child that is just starting may still share the socket. */
    epoll_ctl(relay->epoll, EPOLL_CTL_DEL, connection->socket, NULL);
    close(connection->socket);
    link_remove(&connection->link);
    free(connection);
}

/* For messages that are far smaller than a socket's buffer. */
static bool tell(int socket, const void *message, size_t length)
{
    return send(socket, message, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static void accept_connection(struct relay *relay)
{
    int socket = accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool is_full = (socket < 0 && errno == EMFILE) ||
                   relay->unproven_count >= 2 * relay->roster.expected + SPARE_UNPROVEN;
    if (is_full && relay->unproven_count)
        drop(relay, LIST_FIRST(struct connection, &relay->unproven, link));
    if (socket < 0)
        return;
    struct connection *connection = must_alloc(sizeof *connection);
    *connection = (struct connection){
        .socket = socket, .since_ms = monotonic_ms(), .challenge = challenge_make()};
    list_append(&relay->unproven, &connection->link);
    relay->unproven_count++;
    watch(relay, EPOLL_CTL_ADD, connection);
    tell(socket, &connection->challenge, sizeof connection->challenge);
}

static const struct node *find_node(const struct roster *roster, const char *name)
{
    for (const struct node *node = roster->nodes; node < roster->nodes + roster->count; node++)
        if (text_equal(node->name, name))
            return node;
    return NULL;
}

static bool admit_agent(struct relay *relay, struct connection *agent)
{
    struct roster *roster = &relay->roster;
    uint32_t job = agent->hello.number;
    if (job >= relay->run->job_count || roster->arrived[job] == relay->run->jobs[job].node_count)
        return false;
    roster->arrived[job]++;
    agent->state = AGENT;
    agent->number = (uint32_t)roster->count;
    roster->nodes[roster->count++] =
        (struct node){arena_strdup(relay->run->arena, agent->hello.name), job, agent->socket};
    network_keep_alive(agent->socket);
    return true;
}

static bool admit_caller(struct relay *relay, struct connection *caller)
{
    const struct node *node = find_node(&relay->roster, caller->hello.name);
    caller->number = ++relay->last_call;
    if (!node || !tell(node->socket, &caller->number, sizeof caller->number))
        return false;
    caller->state = CALLER;
    return true;
}

static bool admit_session(struct relay *relay, struct connection *session)
{
    LIST_EACH (struct connection, caller, &relay->callers, link) {
        if (caller->number != session->hello.number)
            continue;
        caller->state = session->state = JOINED;
        caller->other = session;
        session->other = caller;
        list_append(&relay->others, &caller->link);
        watch(relay, EPOLL_CTL_MOD, caller);
        return true;
    }
    return false;
}

/* Whether the connection is to be kept. */
static bool read_hello(struct relay *relay, struct connection *connection)
{
    struct hello *hello = &connection->hello;
    ssize_t count = read(connection->socket, (char *)hello + connection->hello_length,
                         sizeof *hello - connection->hello_length);
    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    if ((connection->hello_length += (size_t)count) < sizeof *hello)
        return true;
    const uint8_t *key = relay->run->key;
    struct sockaddr_in address = {0};
    getsockname(connection->socket, &address, &(socklen_t){sizeof address});
    if (hello->proof != proof_make(key, PROVER_CLIENT, connection->challenge, hello, address) ||
        hello->name[sizeof hello->name - 1])
        return false;
    struct welcome welcome = {
        .is_accepted = hello->role == ROLE_NODE     ? admit_agent(relay, connection)
                       : hello->role == ROLE_CALLER ? admit_caller(relay, connection)
                                                    : admit_session(relay, connection),
        .proof = proof_make(key, PROVER_COORDINATOR, connection->challenge, hello, address)};
    tell(connection->socket, &welcome, sizeof welcome);
    if (!welcome.is_accepted)
        return false;
    relay->unproven_count--;
    list_append(connection->state == CALLER ? &relay->callers : &relay->others, &connection->link);
    watch(relay, EPOLL_CTL_MOD, connection);
    return true;
}

/* It reads only what the other side has taken, so it needs no buffers. False if either is broken.
 */
static bool pass_on(const struct relay *relay, struct connection *from)
{
    char chunk[1 << 16];
    for (int i = 0; i < CHUNKS_AT_ONCE; i++) {
        ssize_t count = recv(from->socket, chunk, sizeof chunk, MSG_PEEK);
        if (count == 0) {
            if (!from->has_sent_all)
                shutdown(from->other->socket, SHUT_WR);
            from->has_sent_all = true;
            return true;
        }
        if (count < 0 ||
            (count = send(from->other->socket, chunk, (size_t)count, MSG_NOSIGNAL)) < 0)
            return errno == EAGAIN;
        recv(from->socket, chunk, (size_t)count, MSG_TRUNC);
    }
    /* The others have their turn first. */
    watch(relay, EPOLL_CTL_MOD, from);
    return true;
}

static bool serve_connection(struct relay *relay, struct connection *connection)
{
    char byte;
    switch (connection->state) {
    case UNPROVEN:
        return read_hello(relay, connection);
    case AGENT:
        return read(connection->socket, &byte, 1) < 0 && errno == EAGAIN;
    case CALLER:
        return true;
    default:
        return pass_on(relay, connection) && pass_on(relay, connection->other) &&
               !(connection->has_sent_all && connection->other->has_sent_all);
    }
}

static void drop_stale(struct relay *relay, struct link *list)
{
    LIST_EACH (struct connection, oldest, list, link) {
        if (monotonic_ms() - oldest->since_ms < WAITING_MS)
            return;
        drop(relay, oldest);
    }
}

/* One event at a time, since each may free a connection that the next would name. */
void relay_serve(struct relay *relay)
{
    struct epoll_event event;
    for (int i = 0; i < EVENTS_AT_ONCE && epoll_wait(relay->epoll, &event, 1, 0) == 1; i++) {
        struct connection *connection = event.data.ptr;
        if (!connection) {
            accept_connection(relay);
        } else if (!serve_connection(relay, connection)) {
            if (connection->other)
                drop(relay, connection->other);
            drop(relay, connection);
        }
    }
    drop_stale(relay, &relay->unproven);
    drop_stale(relay, &relay->callers);
}

void relay_close(struct relay *relay, bool is_orderly)
{
    shutdown(relay->listener, SHUT_RDWR);
    epoll_ctl(relay->epoll, EPOLL_CTL_DEL, relay->listener, NULL);
    LIST_EACH (struct connection, connection, &relay->unproven, link)
        drop(relay, connection);
    for (size_t i = 0; i < relay->roster.count; i++) {
        int socket = relay->roster.nodes[i].socket;
        if (is_orderly)
            tell(socket, &(uint32_t){CALL_GOODBYE}, sizeof(uint32_t));
        shutdown(socket, SHUT_WR);
    }
}
