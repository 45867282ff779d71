#include "net/credential.h"

#include <munge.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/invariant.h"
#include "config/keys.h"

#define LABEL "resv login 1"

/* Also how far the two hosts' clocks may differ. */
#define TTL_SECONDS 60

struct payload {
    char label[sizeof LABEL], peer_key[KEY_TEXT_LENGTH];
    uint8_t challenge[CHALLENGE_BYTES], request_hash[REQUEST_HASH_BYTES];
};

static struct payload payload_for(const struct audience *audience)
{
    struct payload payload = {LABEL};
    memcpy(payload.peer_key, audience->peer_key, sizeof payload.peer_key);
    memcpy(payload.challenge, audience->challenge, sizeof payload.challenge);
    return payload;
}

static munge_ctx_t open_context(const char *munge_socket)
{
    munge_ctx_t context = munge_ctx_create();
    INVARIANT(context && (!munge_socket[0] || munge_ctx_set(context, MUNGE_OPT_SOCKET,
                                                            munge_socket) == EMUNGE_SUCCESS));
    return context;
}

static const char *describe(munge_ctx_t context, munge_err_t status)
{
    const char *detail = munge_ctx_strerror(context);
    return detail ? detail : munge_strerror(status);
}

char *credential_make(struct arena *arena, const char *munge_socket,
                      const struct audience *audience, Bytes request, struct error *error)
{
    struct payload payload = payload_for(audience);
    SHA256(request.data, request.len, payload.request_hash);
    munge_ctx_t context = open_context(munge_socket);
    munge_ctx_set(context, MUNGE_OPT_TTL, TTL_SECONDS);
    char *made = NULL;
    munge_err_t status = munge_encode(&made, context, &payload, sizeof payload);
    char *text = status ? NULL : arena_strdup(arena, made);
    if (status)
        error_set(error, "%s", describe(context, status));
    free(made);
    munge_ctx_destroy(context);
    return text;
}

static enum credential_verdict explain(munge_ctx_t context, munge_err_t status, struct error *error)
{
    switch (status) {
    case EMUNGE_SOCKET:
    case EMUNGE_TIMEOUT:
    case EMUNGE_NO_MEMORY:
        error_set(error, "%s", describe(context, status));
        return CREDENTIAL_UNCHECKED;
    case EMUNGE_CRED_INVALID:
        error_set(error, "it was made with another munge key. Both hosts need the same munge.key");
        break;
    case EMUNGE_CRED_EXPIRED:
    case EMUNGE_CRED_REWOUND:
        error_set(error, "it %s. The clocks of both hosts must agree to within a minute",
                  status == EMUNGE_CRED_EXPIRED ? "has expired" : "is dated in the future");
        break;
    case EMUNGE_CRED_REPLAYED:
        error_set(error, "it has been used before");
        break;
    default:
        error_set(error, "munged does not take it: %s", munge_strerror(status));
    }
    return CREDENTIAL_BAD;
}

enum credential_verdict credential_check(const char *munge_socket, const struct audience *audience,
                                         const char *text, struct credential *credential,
                                         struct error *error)
{
    munge_ctx_t context = open_context(munge_socket);
    struct payload expected = payload_for(audience);
    void *payload = NULL;
    int length = 0;
    munge_err_t status = munge_decode(text, context, &payload, &length, &credential->uid, NULL);
    enum credential_verdict verdict = status ? explain(context, status, error) : CREDENTIAL_BAD;
    if (!status && length == sizeof expected &&
        memcmp(payload, &expected, offsetof(struct payload, request_hash)) == 0) {
        memcpy(credential->request_hash, ((struct payload *)payload)->request_hash,
               REQUEST_HASH_BYTES);
        verdict = CREDENTIAL_GOOD;
    } else if (!status) {
        error_set(error, "it was not made for this connection");
    }
    free(payload);
    munge_ctx_destroy(context);
    return verdict;
}

bool credential_covers(const struct credential *credential, Bytes request)
{
    uint8_t hash[REQUEST_HASH_BYTES];
    return SHA256(request.data, request.len, hash) &&
           memcmp(hash, credential->request_hash, sizeof hash) == 0;
}
