/* cluster.json: the peers' names, addresses and public keys. The same file on every peer. */
#pragma once

#include "config/keys.h"
#include "document/document.h"

struct cluster_peer {
    char *name, *address, *key;
    bool retired;
};

struct cluster {
    char *name; /* It marks the site's instances and natives. By default it is derived from the
                   first key. NULL in a new site */
    struct cluster_peer *peers;
    size_t count;
};

/* Errors go to the document. */
struct cluster cluster_from(struct value root);

/* Reads only a list of peers, whose items may have these keys. The result has no name. */
struct cluster cluster_of_peers(struct value list, const char *keys);

bool cluster_write(const char *file, const struct cluster *cluster, struct error *error);

/* NULL if there is none. */
struct cluster_peer *cluster_find(const struct cluster *cluster, const char *name);

/* Checks the name and address, and that the name, address and key are not taken. */
bool cluster_add(struct arena *arena, struct cluster *cluster, struct cluster_peer peer,
                 struct error *error);

/* HOST:PORT or [IPV6]:PORT. */
bool cluster_check_address(const char *address, struct error *error);

/* The same, or *:PORT for all of this host's addresses. */
bool cluster_check_listen(const char *address, struct error *error);

/* Whether it is written as an address that only its own host reaches. */
bool cluster_is_loopback(const char *address);

/* Where others reach a server that listens at `listen`. If that stands for all of its host's
 * addresses, the host is taken from `known`, which is another valid address of it. */
const char *cluster_reachable_address(struct arena *arena, const char *listen, const char *known);

/* Calls getaddrinfo for a valid HOST:PORT, with these flags, and returns its status. */
struct addrinfo;
int cluster_resolve_address(const char *address, int flags, struct addrinfo **found);
