/* The key "auth": how users of the HTTP server prove who they are. */
#pragma once

#include "document/document.h"

/* What is not given is "". */
struct auth_config {
    char *jwt_key_file;
    char *proxy_header, *proxy_secret_file;
    char *url; /* where browsers find the page, with no slash at its end */
    int64_t max_lifespan;
};

/* The value may be absent. It reads no secret, since users read the configuration too. */
struct auth_config auth_config_read(struct value value);

/* These read a secret from its file into the arena, and refuse a file that is open to everyone. A
 * key is all of the file's bytes, and a proxy's secret is its one line. NULL is a failure. */
struct text *auth_read_key(struct arena *arena, const char *file, struct error *error);
char *auth_read_proxy_secret(struct arena *arena, const char *file, struct error *error);

/* Reads the secrets that are configured. Gives a few bits of a hash of the key, by which peers can
 * compare theirs, or 0. */
bool auth_check(const struct auth_config *auth, uint32_t *key_digest, struct error *error);
