#include "web/token.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "view/json.h"
#include "web/base64url.h"

#define HEADER "{\"alg\":\"HS256\",\"typ\":\"JWT\"}"
#define TOKEN_LENGTH_MAX 4096
#define AUDIENCE "resv"

bool token_is_user_name(const char *name)
{
    return name[0] && name[0] != '@' && name[0] != '-' && strlen(name) <= NAME_LENGTH_MAX &&
           text_is_plain(name) && !strpbrk(name, ", ");
}

bool token_secrets_equal(const char *given, const char *secret)
{
    unsigned char a[SHA256_DIGEST_LENGTH], b[SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)given, strlen(given), a) &&
           SHA256((const unsigned char *)secret, strlen(secret), b) &&
           CRYPTO_memcmp(a, b, sizeof a) == 0;
}

static char *signature_of(struct arena *arena, const struct text *key, const char *text,
                          size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    INVARIANT(HMAC(EVP_sha256(), key->bytes, (int)key->length, (const unsigned char *)text, length,
                   digest, NULL) != NULL);
    return base64url_encode(arena, digest, sizeof digest);
}

char *token_sign(struct arena *arena, const struct text *key, struct token token, int64_t now)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "sub", token.user);
    json_put_number(json, "iat", (uint64_t)now);
    json_put_number(json, "exp", (uint64_t)token.expires_at);
    if (token.session_expires_at)
        json_put_number(json, "session_exp", (uint64_t)token.session_expires_at);
    const char *claims = json_finish(arena, json, false);
    const char *text = arena_printf(arena, "%s.%s", base64url_encode(arena, HEADER, strlen(HEADER)),
                                    base64url_encode(arena, claims, strlen(claims) - 1));
    return arena_printf(arena, "%s.%s", text, signature_of(arena, key, text, strlen(text)));
}

static json_object *read_part(struct arena *arena, const char *from, const char *to)
{
    const char *text =
        base64url_decode_text(arena, arena_strndup(arena, from, (size_t)(to - from)));
    return text ? json_read(arena, text) : NULL;
}

/* 0 if it is absent, and -1 if it is no time. */
static int64_t time_claim(json_object *claims, const char *name)
{
    json_object *value = json_get(claims, name);
    if (!json_object_is_type(value, json_type_int) && !json_object_is_type(value, json_type_double))
        return value ? -1 : 0;
    double seconds = json_object_get_double(value);
    return seconds >= 0 && seconds < (double)TIME_MAX ? (int64_t)seconds : -1;
}

static bool is_for_resv(json_object *claims)
{
    json_object *audience = json_get(claims, "aud");
    if (!json_object_is_type(audience, json_type_array))
        return !audience || text_equal(json_get_text(claims, "aud"), AUDIENCE);
    for (size_t i = 0; i < json_object_array_length(audience); i++)
        if (text_equal(
                text_or_empty(json_object_get_string(json_object_array_get_idx(audience, i))),
                AUDIENCE))
            return true;
    return false;
}

static bool read_claims(json_object *claims, int64_t now, struct token *token, struct error *error)
{
    json_object *subject = json_get(claims, "sub");
    int64_t valid_from = time_claim(claims, "nbf");
    *token = (struct token){json_get_text(claims, "sub"), time_claim(claims, "exp"),
                            time_claim(claims, "session_exp")};
    if (strlen(token->user) != (size_t)json_object_get_string_len(subject) ||
        !token_is_user_name(token->user))
        return error_set(error, "the token names no user in \"sub\"");
    if (token->expires_at <= 0 || token->session_expires_at < 0)
        return error_set(error, "the token does not say in \"exp\" when it expires");
    if (token->expires_at <= now)
        return error_set(error, "the token has expired");
    if (valid_from < 0 || valid_from > now)
        return error_set(error, "the token is not valid yet");
    return is_for_resv(claims) || error_set(error, "the token's \"aud\" is not \"" AUDIENCE "\"");
}

/* Nothing is decoded before the signature is found good. */
bool token_verify(struct arena *arena, const struct text *key, const char *text, int64_t now,
                  struct token *token, struct error *error)
{
    const char *first = strchr(text, '.'), *last = strrchr(text, '.');
    if (first == last || strlen(text) > TOKEN_LENGTH_MAX ||
        !token_secrets_equal(last + 1, signature_of(arena, key, text, (size_t)(last - text))))
        return error_set(error, "the token is not signed with this site's key");
    json_object *header = read_part(arena, text, first);
    if (!text_equal(json_get_text(header, "alg"), "HS256") || json_get(header, "crit"))
        return error_set(error, "the token's header must name HS256, and no extension");
    return read_claims(read_part(arena, first + 1, last), now, token, error);
}
