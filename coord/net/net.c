#include "net/net.h"

#include <uthash.h>
#include <zmq.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/log.h"
#include "net/resolver.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define ZAP_FRAMES 7
#define ZAP_KEY_FRAME 6
#define MESSAGES_PER_TURN 64
#define TURN_NS 5000000
#define QUEUED_MESSAGES_MAX 1000
#define HANDSHAKE_MS 5000
#define RECONNECT_MS 50
#define RECONNECT_MS_MAX 200
#define REFUSAL_LOG_MS 10000
#define BIND_ATTEMPTS 50
#define LISTEN_AGAIN_MS 1000
#define REDIAL_MS 15000
#define ENDPOINT_BYTES 128

struct link_to {
    UT_hash_handle hh, by_key;
    char *name, *address, *key;
    void *socket;    /* NULL until it is needed */
    size_t attempts; /* to connect again; each tries the next of its addresses */
    uint64_t dialled_in_at;
    char endpoint[ENDPOINT_BYTES]; /* of the socket */
    int heard_on;                  /* the descriptor of its last message; 0 if none */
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
    bool has_own_listen; /* it is set apart from the cluster file */
    bool listens_everywhere, has_said_why_not;
    bool must_listen_again;
    struct resolver *resolver;
    uv_timer_t listen_timer;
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

static void *open_socket(struct net *net, int type)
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

static void disconnect(struct link_to *link)
{
    if (link && link->socket)
        zmq_close(link->socket);
    if (link)
        link->socket = NULL;
}

/* A peer that is heard never counts as down, even if nothing reaches it. But it then dials in again
 * and again. It may have moved, or be reachable only at another of its addresses. */
static void on_dialled_in(struct net *net, struct link_to *link)
{
    uint64_t now = uv_now(net->loop);
    bool is_repeat = link->dialled_in_at && now - link->dialled_in_at < REDIAL_MS;
    /* It takes two of its connections to cause one of ours, so two peers cannot keep this up. */
    link->dialled_in_at = is_repeat ? 0 : now;
    if (is_repeat && resolver_find(net->resolver, link->address)->endpoints.count > 1)
        net_reconnect(net, link->name);
    else
        resolver_refresh(net->resolver, link->address);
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
        int descriptor = zmq_msg_get(&frames[1], ZMQ_SRCFD);
        if (descriptor != link->heard_on)
            on_dialled_in(net, link);
        link->heard_on = descriptor;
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
    uint64_t until_ns = uv_hrtime() + TURN_NS;
    bool busy = true;
    for (int turns = 0; busy && turns < MESSAGES_PER_TURN && uv_hrtime() < until_ns; turns++) {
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
    if (busy)
        uv_idle_start(&net->idle, on_idle);
    else
        uv_idle_stop(&net->idle);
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
    void *socket = open_socket(net, ZMQ_PAIR);
    INVARIANT(socket != NULL);
    set_number(socket, ZMQ_RCVHWM, 0); /* A full monitor would block ZeroMQ's own thread. */
    INVARIANT(zmq_socket_monitor(net->router.socket, endpoint, ZMQ_EVENT_DISCONNECTED) == 0 &&
              zmq_connect(socket, endpoint) == 0);
    watch(net, &net->monitor, socket);
}

/* Returns 0 or an errno. ZeroMQ closes an old socket on another thread, so after one the port may
 * be busy for a moment. */
static int bind_to(void *socket, const char *endpoint, bool follows_another)
{
    set_number(socket, ZMQ_IPV6, strpbrk(endpoint, "[*") != NULL);
    for (int attempt = 1; zmq_bind(socket, endpoint) != 0; attempt++) {
        if (zmq_errno() != EADDRINUSE || !follows_another || attempt == BIND_ATTEMPTS)
            return zmq_errno();
        uv_sleep(2);
    }
    return 0;
}

/* Returns 0 if it listens on any of them and none is in use, and else an errno. */
static int listen_on(struct net *net, struct words endpoints)
{
    bool follows_another = net->router.socket != NULL;
    if (follows_another) {
        zmq_socket_monitor(net->router.socket, NULL, 0);
        close_input(&net->router);
        close_input(&net->monitor);
    }
    void *socket = open_socket(net, ZMQ_ROUTER);
    INVARIANT(socket != NULL);
    set_number(socket, ZMQ_CURVE_SERVER, 1);
    set_number(socket, ZMQ_ROUTER_HANDOVER, 1);
    set_key(socket, ZMQ_CURVE_SECRETKEY, net->keys.secret);
    int result = EADDRNOTAVAIL;
    for (size_t i = 0; i < endpoints.count && result != EADDRINUSE; i++) {
        int status = bind_to(socket, endpoints.items[i], follows_another);
        result = result || status == EADDRINUSE ? status : 0;
    }
    if (result) {
        zmq_close(socket);
        return result;
    }
    watch(net, &net->router, socket);
    monitor_router(net);
    return 0;
}

/* Debian's /etc/hosts gives a host's own name the address 127.0.1.1, where no other host reaches
 * it. */
static bool is_out_of_reach(struct net *net, const struct resolved *own)
{
    bool has_remote_peer = false;
    for (const struct link_to *link = net->links; link && own->is_loopback && !own->is_number;
         link = link->hh.next) {
        const struct resolved *other = resolver_find(net->resolver, link->address);
        has_remote_peer |= other->endpoints.count && !other->is_loopback;
    }
    return has_remote_peer && !net->has_own_listen;
}

static void on_listen_due(uv_timer_t *timer);

/* Listens where it should by what is known now. Returns false only for a failure that waiting is
 * unlikely to cure. It tries again after any failure. */
static bool review_listening(struct net *net, struct error *error)
{
    const struct resolved *own = resolver_find(net->resolver, net->listen);
    bool everywhere = is_out_of_reach(net, own);
    if (net->router.socket && !net->must_listen_again && everywhere == net->listens_everywhere)
        return true;
    char any[sizeof "tcp://*:65535"];
    snprintf(any, sizeof any, "tcp://*%s", strrchr(net->listen, ':'));
    int status = listen_on(net, everywhere ? (struct words){(char *[]){any}, 1} : own->endpoints);
    bool may_come = status == EADDRNOTAVAIL || status == ENODEV;
    net->listens_everywhere = everywhere;
    net->must_listen_again = false;
    if (!status && everywhere)
        log_line(LOG_LEVEL_WARNING,
                 "%s is a loopback address here, which other peers cannot reach; listening on all "
                 "addresses instead. Set \"listen\" to choose one",
                 net->listen);
    else if (!status && net->has_said_why_not)
        log_line(LOG_LEVEL_INFO, "listening on %s now", net->listen);
    if (!status) {
        net->has_said_why_not = false;
        return true;
    }
    error_set(error, "cannot listen on %s: %s", net->listen,
              own->endpoints.count ? zmq_strerror(status) : text_or_empty(own->error));
    if (may_come && !net->has_said_why_not && (own->endpoints.count || own->error)) {
        log_line(LOG_LEVEL_ERROR,
                 "%s; no other peer can reach this one until that works. If it is wrong, fix the "
                 "cluster file or set \"listen\"",
                 error->text);
        net->has_said_why_not = true;
    }
    uv_timer_start(&net->listen_timer, on_listen_due, LISTEN_AGAIN_MS, 0);
    return may_come;
}

static bool has_moved(struct net *net, const struct link_to *link)
{
    struct words known = resolver_find(net->resolver, link->address)->endpoints;
    return !words_have(known.items, known.count, link->endpoint);
}

static void on_resolved(void *context)
{
    struct net *net = context;
    struct error error;
    for (struct link_to *link = net->links; link; link = link->hh.next)
        if (link->socket && has_moved(net, link))
            disconnect(link);
    review_listening(net, &error);
}

static void on_listen_due(uv_timer_t *timer)
{
    struct net *net = CONTAINER_OF(timer, struct net, listen_timer);
    resolver_refresh(net->resolver, net->listen);
    on_resolved(net);
}

static struct link_to *find(struct link_to *links, const char *name)
{
    struct link_to *link;
    HASH_FIND_STR(links, name, link);
    return link;
}

static const char *listen_address(const struct net_config *config)
{
    return config->listen[0] ? config->listen
                             : cluster_find(config->cluster, config->name)->address;
}

bool net_configure(struct net *net, const struct net_config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct link_to *old_links = net->links;
    const char *listen = listen_address(config);
    bool same_keys = text_equal(net->keys.secret, config->keys.secret);
    net->must_listen_again = !same_keys || !text_equal(net->listen, listen);
    net->has_own_listen = config->listen[0];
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
        resolver_find(net->resolver, link->address);
        if (old && same_keys && text_equal(old->address, peer->address) &&
            text_equal(old->key, peer->key)) {
            link->socket = old->socket;
            memcpy(link->endpoint, old->endpoint, sizeof link->endpoint);
            link->attempts = old->attempts;
            link->heard_on = old->heard_on;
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
    return review_listening(net, error);
}

struct net *net_create(uv_loop_t *loop, const struct net_config *config, net_receive_fn *receive,
                       void *context, struct error *error)
{
    struct net *net = must_alloc(sizeof *net);
    *net = (struct net){.loop = loop, .zmq = zmq_ctx_new(), .receive = receive, .context = context};
    INVARIANT(net->zmq && zmq_ctx_set(net->zmq, ZMQ_MAX_SOCKETS, PEERS_MAX + 64) == 0);
    void *zap = open_socket(net, ZMQ_REP);
    INVARIANT(zap && zmq_bind(zap, ZAP_ENDPOINT) == 0);
    watch(net, &net->zap, zap);
    net->resolver = resolver_create(loop, on_resolved, net);
    resolver_prime(net->resolver, listen_address(config));
    uv_timer_init(loop, &net->listen_timer);
    uv_idle_init(loop, &net->idle);
    uv_prepare_init(loop, &net->prepare);
    uv_prepare_start(&net->prepare, before_sleep);
    return net_configure(net, config, error) ? net : NULL;
}

static void connect_to(struct net *net, struct link_to *link)
{
    struct words endpoints = resolver_find(net->resolver, link->address)->endpoints;
    if (!endpoints.count || !(link->socket = open_socket(net, ZMQ_DEALER)))
        return;
    const char *endpoint = endpoints.items[link->attempts % endpoints.count];
    snprintf(link->endpoint, sizeof link->endpoint, "%s", endpoint);
    set_number(link->socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    set_number(link->socket, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    set_number(link->socket, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MS_MAX);
    set_key(link->socket, ZMQ_CURVE_SERVERKEY, link->key);
    set_key(link->socket, ZMQ_CURVE_PUBLICKEY, net->keys.public);
    set_key(link->socket, ZMQ_CURVE_SECRETKEY, net->keys.secret);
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
    struct link_to *link = find(net->links, to);
    if (!link)
        return;
    disconnect(link);
    link->attempts++;
    resolver_refresh(net->resolver, link->address);
}
