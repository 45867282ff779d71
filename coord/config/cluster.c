#include "config/cluster.h"

#include <inttypes.h>
#include <netdb.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/id.h"
#include "base/invariant.h"

bool cluster_check_address(const char *address, struct error *error)
{
    const char *colon = strrchr(address, ':');
    uint64_t port = 0;
    bool good = colon && colon > address && text_to_number(colon + 1, UINT16_MAX, &port) && port;
    bool bracketed = good && address[0] == '[' && colon[-1] == ']';
    for (const char *at = address + bracketed; good && at < colon - bracketed; at++)
        good = text_is_word_character(*at, bracketed ? ":.%" : "-_.");
    return good ||
           error_set(error, "bad address '%.80s': write HOST:PORT, as in head1:7401", address);
}

bool cluster_check_listen(const char *address, struct error *error)
{
    uint64_t port = 0;
    return (text_starts(address, "*:") && text_to_number(address + 2, UINT16_MAX, &port) && port) ||
           cluster_check_address(address, error);
}

bool cluster_is_loopback(const char *address)
{
    return text_starts(address, "127.") || text_starts(address, "[::1]:") ||
           text_starts(address, "localhost") || text_starts(address, "ip6-localhost:");
}

const char *cluster_reachable_address(struct arena *arena, const char *listen, const char *known)
{
    if (!text_starts(listen, "*:") && !text_starts(listen, "0.0.0.0:") &&
        !text_starts(listen, "[::]:"))
        return listen;
    return arena_printf(arena, "%.*s%s", (int)(strrchr(known, ':') - known), known,
                        strrchr(listen, ':'));
}

struct cluster_peer *cluster_find(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->count; i++)
        if (text_equal(cluster->peers[i].name, name))
            return &cluster->peers[i];
    return NULL;
}

bool cluster_add(struct arena *arena, struct cluster *cluster, struct cluster_peer peer,
                 struct error *error)
{
    if (!id_is_peer_name(peer.name))
        return error_set(error,
                         "bad peer name '%.80s': use a letter, then letters, digits, '-' and '_', "
                         "at most %d in all",
                         peer.name, PEER_NAME_MAX);
    if (!cluster_check_address(peer.address, error))
        return false;
    if (!key_is_valid(peer.key))
        return error_set(error, "%s's key is not %d characters of Z85; copy it again", peer.name,
                         KEY_TEXT_LENGTH);
    if (cluster->count == PEERS_MAX)
        return error_set(error, "a site can have at most %d peers", PEERS_MAX);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct cluster_peer *other = &cluster->peers[i];
        if (text_equal(other->name, peer.name))
            return error_set(error, "there is a peer %s already%s; choose another name", peer.name,
                             other->retired ? ", retired, and names are never used again" : "");
        if (text_equal(other->key, peer.key) ||
            (!other->retired && !peer.retired && text_equal(other->address, peer.address)))
            return error_set(error, "%s and %s have the same %s; each needs its own", other->name,
                             peer.name, text_equal(other->key, peer.key) ? "key" : "address");
    }
    ARENA_PUSH(arena, cluster->peers, cluster->count, peer);
    return true;
}

static char *default_name(struct arena *arena, const struct cluster *cluster)
{
    return arena_printf(arena, "site-%010" PRIx64,
                        hash_text(0, cluster->count ? cluster->peers[0].key : "") >> 24);
}

struct cluster cluster_of_peers(struct value list, const char *keys)
{
    struct cluster cluster = {0};
    for (size_t i = 0, count = value_length(list); i < count && !list.document->failed; i++) {
        struct value item = value_item(list, i);
        struct error error;
        value_is_object(item, keys);
        struct cluster_peer peer = {0};
        peer.name = value_text(value_at(item, "name"), NULL);
        peer.address = value_text(value_at(item, "address"), NULL);
        peer.key = value_text(value_at(item, "key"), NULL);
        peer.retired = value_flag(value_at(item, "retired"));
        if (!cluster_add(list.document->arena, &cluster, peer, &error))
            value_fail(value_at(item, "name"), "%s", error.text);
    }
    return cluster;
}

struct cluster cluster_from(struct value root)
{
    struct value peers = value_at(root, "peers");
    value_is_object(root, "peers name");
    struct cluster cluster = cluster_of_peers(peers, "name address key retired");
    if (!cluster.count)
        value_fail(peers, "there are no peers; make the file with 'resv init'");
    cluster.name = value_text(value_at(root, "name"), default_name(root.document->arena, &cluster));
    if (!id_is_peer_name(cluster.name))
        value_fail(value_at(root, "name"),
                   "use a letter, then letters, digits, '-' and '_', at most %d in all",
                   PEER_NAME_MAX);
    return cluster;
}

bool cluster_write(const char *file, const struct cluster *cluster, struct error *error)
{
    /* Names, addresses and Z85 have no character that JSON would escape. */
    struct text text = {.arena = arena_create()};
    text_add(&text, "{\n");
    if (cluster->name && !text_equal(cluster->name, default_name(text.arena, cluster)))
        text_addf(&text, "  \"name\": \"%s\",\n", cluster->name);
    text_add(&text, "  \"peers\": [");
    for (size_t i = 0; i < cluster->count; i++) {
        const struct cluster_peer *peer = &cluster->peers[i];
        text_addf(&text, "%s\n    { \"name\": \"%s\", \"address\": \"%s\", \"key\": \"%s\"%s }",
                  i ? "," : "", peer->name, peer->address, peer->key,
                  peer->retired ? ", \"retired\": true" : "");
    }
    text_add(&text, "\n  ]\n}\n");
    bool good = files_write(file, text.bytes, 0644, error);
    arena_destroy(text.arena);
    return good;
}

int cluster_resolve_address(const char *address, int flags, struct addrinfo **found)
{
    const char *port = strrchr(address, ':');
    size_t bracket = address[0] == '[';
    struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    struct arena *arena = arena_create();
    int status =
        getaddrinfo(arena_strndup(arena, address + bracket, (size_t)(port - address) - 2 * bracket),
                    port + 1, &hints, found);
    arena_destroy(arena);
    return status;
}
