/* cluster.json: the peers' names, addresses and public keys. The same file on every peer. */
#pragma once

#include "document/document.h"

#define KEY_TEXT_LENGTH 40 /* a CURVE key in Z85 */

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

bool cluster_write(const char *file, const struct cluster *cluster, struct error *error);

/* NULL if there is none. */
struct cluster_peer *cluster_find(const struct cluster *cluster, const char *name);

/* Checks the name and address, and that the name, address and key are not taken. */
bool cluster_add(struct arena *arena, struct cluster *cluster, struct cluster_peer peer,
                 struct error *error);

/* HOST:PORT or [IPV6]:PORT. */
bool cluster_check_address(const char *address, struct error *error);

struct key_pair {
    char public[KEY_TEXT_LENGTH + 1], secret[KEY_TEXT_LENGTH + 1];
};

struct key_pair key_generate(void);
bool key_write(const char *file, const struct key_pair *pair, struct error *error);

/* Refuses a file that anyone but its owner can read or write. */
bool key_read(const char *file, struct key_pair *pair, struct error *error);
