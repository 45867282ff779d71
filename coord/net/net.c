#include "net/net.h"

#include <netdb.h>
#include <uthash.h>
#include <zmq.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/log.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define ZAP_FRAMES 7
#define ZAP_KEY_FRAME 6
#define MESSAGES_PER_TURN 64
#define QUEUED_MESSAGES_MAX 1000
#define HANDSHAKE_MS 5000
#define RECONNECT_MS 50
#define RECONNECT_MS_MAX 200
#define REFUSAL_LOG_MS 10000
#define BIND_ATTEMPTS 50

struct link_to {
    UT_hash_handle hh, by_key;
    char *name, *address, *key;
    void *socket; /* NULL until it is needed */
    int heard_on; /* the descriptor of its last message; 0 if none */
};

/* A ZeroMQ socket's descriptor only signals that something may have changed. So it sets a flag, and
 * the socket is then read before each sleep until it is empty. The flag saves a system call for
 * each idle socket. */
struct input {
    void *socket;
    uv_poll_t *poll;
    bool may_have_input;
};

struct net {
    uv_loop_t *loop;
    void *zmq;
    struct input router, zap, monitor;
    uv_prepare_t prepare;
    uv_idle_t idle;
    net_receive_fn *receive;
    void *context;

    struct arena *arena; /* of the configuration */
    struct key_pair keys;
    char *listen;
    struct link_to *links, *links_by_key;
    uint64_t refusal_logged_at;
    unsigned monitors;
};

static void set_number(void *socket, int option, int value)
{
    INVARIANT(zmq_setsockopt(socket, option, &value, sizeof value) == 0);
}

static void set_key(void *socket, int option, const char *key)
{
    INVARIANT(zmq_setsockopt(socket, option, key, KEY_TEXT_LENGTH + 1) == 0);
}

static void *open_socket(struct net *net, int type, const char *address)
{
    void *socket = zmq_socket(net->zmq, type);
    if (!socket)
        return NULL;
    int64_t most = MESSAGE_BYTES_MAX;
    INVARIANT(zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &most, sizeof most) == 0);
    set_number(socket, ZMQ_LINGER, 0);
    set_number(socket, ZMQ_SNDHWM, QUEUED_MESSAGES_MAX);
    set_number(socket, ZMQ_RCVHWM, type == ZMQ_DEALER ? 1 : QUEUED_MESSAGES_MAX);
    set_number(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS);
    set_number(socket, ZMQ_TCP_KEEPALIVE, 1);
    set_number(socket, ZMQ_IPV6, address[0] == '[');
    return socket;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    ((struct input *)poll->data)->may_have_input = true;

    (void)status;
    (void)events;
}

static void watch(struct net *net, struct input *input, void *socket)
{
    int fd;
    size_t size = sizeof fd;
    INVARIANT(zmq_getsockopt(socket, ZMQ_FD, &fd, &size) == 0);
    *input = (struct input){socket, must_alloc(sizeof *input->poll), true};
    input->poll->data = input;
    INVARIANT(uv_poll_init(net->loop, input->poll, fd) == 0);
    uv_poll_start(input->poll, UV_READABLE, on_readable);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static bool has_input(struct input *input)
{
    int events = 0;
    size_t size = sizeof events;
    if (input->may_have_input && zmq_getsockopt(input->socket, ZMQ_EVENTS, &events, &size) == 0)
        input->may_have_input = events & ZMQ_POLLIN;
    return events & ZMQ_POLLIN;
}

/* Keeps the first `most` frames, which the caller closes, and returns how many there were. */
static size_t receive_frames(void *socket, zmq_msg_t *frames, size_t most)
{
    zmq_msg_t spare;
    size_t count = 0;
    zmq_msg_init(&spare);
    for (size_t i = 0; i < most; i++)
        zmq_msg_init(&frames[i]);
    for (bool more = true; more; count++) {
        zmq_msg_t *frame = count < most ? &frames[count] : &spare;
        if (zmq_msg_recv(frame, socket, ZMQ_DONTWAIT) < 0)
            break;
        more = zmq_msg_more(frame);
    }
    zmq_msg_close(&spare);
    return count;
}

static void close_frames(zmq_msg_t *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        zmq_msg_close(&frames[i]);
}

static struct link_to *find_by_key(struct net *net, const char *key)
{
    struct link_to *link;
    HASH_FIND(by_key, net->links_by_key, key, strlen(key), link);
    return link;
}

/* Without an answer here, CURVE would admit any key. The key becomes the connection's user id. */
static void authenticate(struct net *net)
{
    enum {
        ID = 1,
        ADDRESS = 3
    };
    zmq_msg_t frames[ZAP_FRAMES];
    char key[KEY_TEXT_LENGTH + 1] = "";
    size_t count = receive_frames(net->zap.socket, frames, ZAP_FRAMES);
    if (count == ZAP_FRAMES && zmq_msg_size(&frames[ZAP_KEY_FRAME]) == 32)
        zmq_z85_encode(key, zmq_msg_data(&frames[ZAP_KEY_FRAME]), 32);
    bool known = find_by_key(net, key) != NULL;
    if (!known &&
        (!net->refusal_logged_at || uv_now(net->loop) - net->refusal_logged_at > REFUSAL_LOG_MS)) {
        log_line(
            LOG_LEVEL_WARNING,
            "refused a connection from %.*s: its key is not that of a peer in the cluster file",
            (int)zmq_msg_size(&frames[ADDRESS]), (char *)zmq_msg_data(&frames[ADDRESS]));
        net->refusal_logged_at = uv_now(net->loop);
    }
    if (count) {
        zmq_send(net->zap.socket, "1.0", 3, ZMQ_SNDMORE);
        zmq_send(net->zap.socket, zmq_msg_data(&frames[ID]), zmq_msg_size(&frames[ID]),
                 ZMQ_SNDMORE);
        zmq_send(net->zap.socket, known ? "200" : "400", 3, ZMQ_SNDMORE);
        zmq_send(net->zap.socket, "", 0, ZMQ_SNDMORE);
        zmq_send(net->zap.socket, key, known ? KEY_TEXT_LENGTH : 0, ZMQ_SNDMORE);
        zmq_send(net->zap.socket, "", 0, 0);
    }
    close_frames(frames, ZAP_FRAMES);
}

static void deliver(struct net *net)
{
    zmq_msg_t frames[2];
    const char *key = receive_frames(net->router.socket, frames, 2) == 2
                          ? zmq_msg_gets(&frames[1], "User-Id")
                          : NULL;
    /* Looked up each time, so that a key that was withdrawn stops working at once. */
    struct link_to *link = key ? find_by_key(net, key) : NULL;
    if (link && zmq_msg_size(&frames[1])) {
        link->heard_on = zmq_msg_get(&frames[1], ZMQ_SRCFD);
        net->receive(net->context, link->name,
                     (Bytes){zmq_msg_size(&frames[1]), zmq_msg_data(&frames[1])});
    }
    close_frames(frames, 2);
}

/* The monitor's first frame is a 16-bit event and the descriptor that was closed. */
static void report_hangup(struct net *net)
{
    zmq_msg_t frame;
    int32_t descriptor = -1;
    receive_frames(net->monitor.socket, &frame, 1);
    if (zmq_msg_size(&frame) == sizeof(uint16_t) + sizeof descriptor)
        memcpy(&descriptor, (char *)zmq_msg_data(&frame) + sizeof(uint16_t), sizeof descriptor);
    zmq_msg_close(&frame);
    for (struct link_to *link = net->links; link; link = link->hh.next)
        if (link->heard_on == descriptor) {
            link->heard_on = 0;
            net->receive(net->context, link->name, (Bytes){0});
        }
}

static void on_idle(uv_idle_t *idle)
{
    (void)idle;
}

static void before_sleep(uv_prepare_t *prepare)
{
    struct net *net = CONTAINER_OF(prepare, struct net, prepare);
    int turns = 0;
    for (bool busy = true; busy && turns < MESSAGES_PER_TURN; turns += busy) {
        busy = false;
        if (has_input(&net->zap)) {
            authenticate(net);
            busy = true;
        }
        if (has_input(&net->router)) {
            deliver(net);
            busy = true;
        } else if (has_input(&net->monitor)) {
            report_hangup(net);
            busy = true;
        }
    }
    if (turns == MESSAGES_PER_TURN)
        uv_idle_start(&net->idle, on_idle);
    else
        uv_idle_stop(&net->idle);
}

/* ZeroMQ binds to numbers only. */
static char *resolve(struct arena *arena, const char *address, struct error *error)
{
    const char *port = strrchr(address, ':');
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    char host[NI_MAXHOST];
    if (address[0] == '[')
        return arena_printf(arena, "tcp://%s", address);
    int status =
        getaddrinfo(arena_strndup(arena, address, (size_t)(port - address)), NULL, &hints, &found);
    if (status) {
        error_set(error, "cannot listen on %s: %s; fix the address, or set \"listen\"", address,
                  gai_strerror(status));
        return NULL;
    }
    getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    return arena_printf(arena, "tcp://%s%s", host, port);
}

static void close_input(struct input *input)
{
    uv_close((uv_handle_t *)input->poll, free_handle);
    zmq_close(input->socket);
    *input = (struct input){0};
}

static void monitor_router(struct net *net)
{
    const char *endpoint = arena_printf(net->arena, "inproc://monitor%u", ++net->monitors);
    void *socket = open_socket(net, ZMQ_PAIR, "");
    INVARIANT(socket != NULL);
    set_number(socket, ZMQ_RCVHWM, 0); /* A full monitor would block ZeroMQ's own thread. */
    INVARIANT(zmq_socket_monitor(net->router.socket, endpoint, ZMQ_EVENT_DISCONNECTED) == 0 &&
              zmq_connect(socket, endpoint) == 0);
    watch(net, &net->monitor, socket);
}

static bool listen_again(struct net *net, struct error *error)
{
    bool rebinding = net->router.socket != NULL;
    if (rebinding) {
        zmq_socket_monitor(net->router.socket, NULL, 0);
        close_input(&net->router);
        close_input(&net->monitor);
    }
    const char *endpoint = resolve(net->arena, net->listen, error);
    if (!endpoint)
        return false;
    void *socket = open_socket(net, ZMQ_ROUTER, net->listen);
    INVARIANT(socket != NULL);
    set_number(socket, ZMQ_CURVE_SERVER, 1);
    set_number(socket, ZMQ_ROUTER_HANDOVER, 1);
    set_key(socket, ZMQ_CURVE_SECRETKEY, net->keys.secret);
    /* ZeroMQ closes the old socket on another thread, so the port may be busy for a moment. */
    for (int attempt = 1; zmq_bind(socket, endpoint) != 0; attempt++) {
        if (!rebinding || attempt == BIND_ATTEMPTS) {
            error_set(error, "cannot listen on %s: %s", net->listen, zmq_strerror(zmq_errno()));
            zmq_close(socket);
            return false;
        }
        uv_sleep(2);
    }
    watch(net, &net->router, socket);
    monitor_router(net);
    return true;
}

static struct link_to *find(struct link_to *links, const char *name)
{
    struct link_to *link;
    HASH_FIND_STR(links, name, link);
    return link;
}

static void disconnect(struct link_to *link)
{
    if (link && link->socket)
        zmq_close(link->socket);
    if (link)
        link->socket = NULL;
}

bool net_configure(struct net *net, const struct net_config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct link_to *old_links = net->links;
    const char *listen =
        config->listen[0] ? config->listen : cluster_find(config->cluster, config->name)->address;
    bool same_keys = text_equal(net->keys.secret, config->keys.secret);
    bool keeps_listening = net->router.socket && same_keys && text_equal(net->listen, listen);
    HASH_CLEAR(by_key, net->links_by_key);
    net->links = NULL;
    for (const struct cluster_peer *peer = config->cluster->peers;
         peer < config->cluster->peers + config->cluster->count; peer++) {
        if (peer->retired || text_equal(peer->name, config->name))
            continue;
        struct link_to *link = ARENA_NEW(arena, struct link_to), *old = find(old_links, peer->name);
        link->name = arena_strdup(arena, peer->name);
        link->address = arena_strdup(arena, peer->address);
        link->key = arena_strdup(arena, peer->key);
        if (old && same_keys && text_equal(old->address, peer->address) &&
            text_equal(old->key, peer->key)) {
            link->socket = old->socket;
            old->socket = NULL;
        }
        HASH_ADD_KEYPTR(hh, net->links, link->name, strlen(link->name), link);
        HASH_ADD_KEYPTR(by_key, net->links_by_key, link->key, KEY_TEXT_LENGTH, link);
    }
    for (struct link_to *link = old_links; link; link = link->hh.next)
        disconnect(link);
    HASH_CLEAR(hh, old_links);
    arena_destroy(net->arena);
    net->arena = arena;
    net->keys = config->keys;
    net->listen = arena_strdup(arena, listen);
    return keeps_listening || listen_again(net, error);
}

struct net *net_create(uv_loop_t *loop, const struct net_config *config, net_receive_fn *receive,
                       void *context, struct error *error)
{
    struct net *net = must_alloc(sizeof *net);
    *net = (struct net){.loop = loop, .zmq = zmq_ctx_new(), .receive = receive, .context = context};
    INVARIANT(net->zmq && zmq_ctx_set(net->zmq, ZMQ_MAX_SOCKETS, PEERS_MAX + 64) == 0);
    void *zap = open_socket(net, ZMQ_REP, "");
    INVARIANT(zap && zmq_bind(zap, ZAP_ENDPOINT) == 0);
    watch(net, &net->zap, zap);
    uv_idle_init(loop, &net->idle);
    uv_prepare_init(loop, &net->prepare);
    uv_prepare_start(&net->prepare, before_sleep);
    return net_configure(net, config, error) ? net : NULL;
}

static void connect_to(struct net *net, struct link_to *link)
{
    char endpoint[sizeof "tcp://" + NI_MAXHOST];
    if (!(link->socket = open_socket(net, ZMQ_DEALER, link->address)))
        return;
    set_number(link->socket, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    set_number(link->socket, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MS_MAX);
    set_key(link->socket, ZMQ_CURVE_SERVERKEY, link->key);
    set_key(link->socket, ZMQ_CURVE_PUBLICKEY, net->keys.public);
    set_key(link->socket, ZMQ_CURVE_SECRETKEY, net->keys.secret);
    snprintf(endpoint, sizeof endpoint, "tcp://%s", link->address);
    if (zmq_connect(link->socket, endpoint) != 0)
        disconnect(link);
}

void net_send(struct net *net, const char *to, Bytes message)
{
    struct link_to *link = find(net->links, to);
    if (link && !link->socket)
        connect_to(net, link);
    /* Its queue is full, or ZeroMQ has given the connection up after a refused handshake. */
    if (link && link->socket && zmq_send(link->socket, message.data, message.len, ZMQ_DONTWAIT) < 0)
        disconnect(link);
}

void net_reconnect(struct net *net, const char *to)
{
    disconnect(find(net->links, to));
}
