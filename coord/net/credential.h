/* Munge credentials that serve one request. The payload names the peer's key, the challenge of one
 * connection, and the request's hash. So a credential is of no use at another peer, on another
 * connection or for another request, whatever munged remembers, and Slurm's are of no use here.
 *
 * Making and checking one wait for munged. An empty `munge_socket` is munge's default. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "proto/pb.h"

#define CHALLENGE_BYTES 16
#define CREDENTIAL_BYTES_MAX 2048
#define REQUEST_HASH_BYTES 32

/* The one connection that a credential is good on. */
struct audience {
    const char *peer_key;
    uint8_t challenge[CHALLENGE_BYTES];
};

struct credential {
    uid_t uid;
    uint8_t request_hash[REQUEST_HASH_BYTES];
};

enum credential_verdict {
    CREDENTIAL_GOOD,
    CREDENTIAL_BAD,
    CREDENTIAL_UNCHECKED, /* munged did not answer */
};

/* For this process's user. NULL on failure. */
char *credential_make(struct arena *arena, const char *munge_socket,
                      const struct audience *audience, Bytes request, struct error *error);

enum credential_verdict credential_check(const char *munge_socket, const struct audience *audience,
                                         const char *text, struct credential *credential,
                                         struct error *error);

bool credential_covers(const struct credential *credential, Bytes request);
