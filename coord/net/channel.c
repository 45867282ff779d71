#include "net/channel.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>
#include <zmq.h>

#include "base/invariant.h"

#define KEY_BYTES 32
#define HEADER_BYTES 4
#define PSK_LABEL "resv login psk 1"

/* These two keep each call short, whatever the other side sends. */
#define PSK_LOOKUPS_MAX 2
#define RECORDS_PER_CALL 64

struct channel {
    SSL *tls;
    struct key_pair own;
    char peer_key[KEY_TEXT_LENGTH + 1]; /* the server's */
    uint8_t header[HEADER_BYTES];
    size_t header_received, body_received;
    Bytes queued;
    const char *failure;
    int psk_lookups;
};

static SSL_CTX *shared_context;

static void create_context(void)
{
    SSL_CTX *context = shared_context = SSL_CTX_new(TLS_method());
    INVARIANT(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
              SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
              SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
}

/* False for a public key that gives no secret, such as zero. */
static bool agree(const char *secret_key, const char *public_key, uint8_t shared[KEY_BYTES])
{
    uint8_t secret[KEY_BYTES], public[KEY_BYTES];
    size_t length = KEY_BYTES;
    INVARIANT(zmq_z85_decode(secret, secret_key) && zmq_z85_decode(public, public_key));
    EVP_PKEY *own = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, secret, KEY_BYTES),
             *other = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, public, KEY_BYTES);
    EVP_PKEY_CTX *context = own ? EVP_PKEY_CTX_new(own, NULL) : NULL;
    bool good = context && other && EVP_PKEY_derive_init(context) > 0 &&
                EVP_PKEY_derive_set_peer(context, other) > 0 &&
                EVP_PKEY_derive(context, shared, &length) > 0;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(own);
    EVP_PKEY_free(other);
    return good;
}

/* Returns the PSK's length, or 0 if there is none. */
static unsigned derive_psk(const struct channel *channel, const char *client_key, uint8_t *psk)
{
    struct {
        char label[sizeof PSK_LABEL], client[KEY_TEXT_LENGTH], peer[KEY_TEXT_LENGTH];
        uint8_t shared[KEY_BYTES];
    } input = {PSK_LABEL};
    memcpy(input.client, client_key, sizeof input.client);
    memcpy(input.peer, channel->peer_key, sizeof input.peer);
    const char *other = SSL_is_server(channel->tls) ? client_key : channel->peer_key;
    return agree(channel->own.secret, other, input.shared) &&
                   SHA256((uint8_t *)&input, sizeof input, psk)
               ? SHA256_DIGEST_LENGTH
               : 0;
}

static unsigned find_psk(SSL *tls, const char *identity, uint8_t *psk, unsigned room)
{
    struct channel *channel = SSL_get_app_data(tls);
    return room >= SHA256_DIGEST_LENGTH && identity && key_is_valid(identity) &&
                   channel->psk_lookups++ < PSK_LOOKUPS_MAX
               ? derive_psk(channel, identity, psk)
               : 0;
}

static unsigned offer_psk(SSL *tls, const char *hint, char *identity, unsigned identity_room,
                          uint8_t *psk, unsigned room)
{
    (void)hint;
    const struct channel *channel = SSL_get_app_data(tls);
    INVARIANT(identity_room >= sizeof channel->own.public && room >= SHA256_DIGEST_LENGTH);
    memcpy(identity, channel->own.public, sizeof channel->own.public);
    return derive_psk(channel, identity, psk);
}

static struct channel *create(int socket, struct key_pair own, const char *peer_key)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_context);
    struct channel *channel = must_alloc(sizeof *channel);
    *channel = (struct channel){.tls = SSL_new(shared_context), .own = own, .failure = ""};
    memcpy(channel->peer_key, peer_key, KEY_TEXT_LENGTH);
    INVARIANT(channel->tls && SSL_set_fd(channel->tls, socket) &&
              SSL_set_app_data(channel->tls, channel));
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return channel;
}

struct channel *channel_to_client(int socket, const struct key_pair *own)
{
    struct channel *channel = create(socket, *own, own->public);
    SSL_set_psk_server_callback(channel->tls, find_psk);
    SSL_set_accept_state(channel->tls);
    return channel;
}

struct channel *channel_to_peer(int socket, const char *public_key)
{
    struct channel *channel = create(socket, key_generate(), public_key);
    /* No authority is trusted, so a server that shows a certificate in place of the PSK fails. */
    SSL_set_verify(channel->tls, SSL_VERIFY_PEER, NULL);
    SSL_set_psk_client_callback(channel->tls, offer_psk);
    SSL_set_connect_state(channel->tls);
    return channel;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    close(channel_socket(channel));
    SSL_free(channel->tls);
    free(channel->queued.data);
    free(channel);
}

int channel_socket(const struct channel *channel)
{
    return SSL_get_fd(channel->tls);
}

static enum channel_status status_after_failure(struct channel *channel)
{
    int cause = errno, kind = SSL_get_error(channel->tls, 0);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return kind == SSL_ERROR_WANT_READ ? CHANNEL_WANTS_READ : CHANNEL_WANTS_WRITE;
    bool has_ended = kind != SSL_ERROR_SSL ||
                     ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    channel->failure = kind == SSL_ERROR_SYSCALL && cause ? strerror(cause)
                       : has_ended                        ? "it closed the connection"
                       : SSL_session_reused(channel->tls)
                           ? "the connection was corrupted"
                           : "it has another key, or that is not its port for clients";
    ERR_clear_error();
    return CHANNEL_FAILED;
}

void channel_queue(struct channel *channel, Bytes frame)
{
    INVARIANT(!channel->queued.data);
    uint32_t length = htonl((uint32_t)frame.len);
    channel->queued = (Bytes){HEADER_BYTES + frame.len, must_alloc(HEADER_BYTES + frame.len)};
    memcpy(channel->queued.data, &length, HEADER_BYTES);
    if (frame.len)
        memcpy(channel->queued.data + HEADER_BYTES, frame.data, frame.len);
}

enum channel_status channel_flush(struct channel *channel)
{
    size_t count;
    ERR_clear_error();
    if (!SSL_write_ex(channel->tls, channel->queued.data, channel->queued.len, &count))
        return status_after_failure(channel);
    free(channel->queued.data);
    channel->queued = (Bytes){0};
    return CHANNEL_DONE;
}

/* A read that leaves room has used up its record, so the rest is still in the socket. */
static enum channel_status fill(struct channel *channel, Bytes buffer, size_t *received)
{
    ERR_clear_error();
    for (size_t count, records = 0; *received < buffer.len && records++ < RECORDS_PER_CALL;
         *received += count)
        if (!SSL_read_ex(channel->tls, buffer.data + *received, buffer.len - *received, &count))
            return status_after_failure(channel);
    return *received < buffer.len ? CHANNEL_WANTS_READ : CHANNEL_DONE;
}

enum channel_status channel_receive_length(struct channel *channel, size_t *length)
{
    enum channel_status status =
        fill(channel, (Bytes){HEADER_BYTES, channel->header}, &channel->header_received);
    uint32_t number;
    memcpy(&number, channel->header, HEADER_BYTES);
    *length = ntohl(number);
    return status;
}

enum channel_status channel_receive_body(struct channel *channel, Bytes body)
{
    enum channel_status status = fill(channel, body, &channel->body_received);
    if (status == CHANNEL_DONE)
        channel->header_received = channel->body_received = 0;
    return status;
}

const char *channel_failure(const struct channel *channel)
{
    return channel->failure;
}
