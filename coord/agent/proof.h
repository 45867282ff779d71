/* How both ends of a connection show that they know the run's key, without sending it.
 *
 *   coordinator: challenge    client: hello    coordinator: welcome
 *
 * The messages are sent as they lie in memory, since both ends are one build of one program. */
#pragma once

#include <netinet/in.h>

#include "agent/run.h"

#define NODE_NAME_MAX 256

enum role {
    ROLE_NODE,    /* an agent, of job `number`, on the node `name` */
    ROLE_CALLER,  /* wants a command run on the node `name` */
    ROLE_SESSION, /* of an agent, for call `number` */
};

struct challenge {
    uint64_t random[2];
};

struct hello {
    uint32_t role, number;
    char name[NODE_NAME_MAX];
    struct challenge challenge;
    uint64_t proof;
};

struct welcome {
    uint64_t is_accepted, proof;
};

enum prover {
    PROVER_CLIENT,
    PROVER_COORDINATOR,
};

struct challenge challenge_make(void);

/* It covers the coordinator's address, so one who listens at another cannot pass it on. */
uint64_t proof_make(const uint8_t key[RUN_KEY_BYTES], enum prover prover,
                    struct challenge challenge, const struct hello *hello,
                    struct sockaddr_in coordinator);

/* SipHash-2-4. The agent cannot count on libcrypto. */
uint64_t siphash(const uint8_t key[RUN_KEY_BYTES], const uint8_t *bytes, size_t length);
