/* Headers, cookies, tokens and cursors. Each line of the input is "NAME: VALUE". */
#include "web/sign_in.h"

#include <openssl/hmac.h>

#include "fuzz.h"
#include "web/base64url.h"
#include "web/paging.h"

#define NOW 1800000000
#define KEY "a key that the fuzzer cannot sign with"

static void try_headers(struct arena *arena, struct words lines, const struct text *key)
{
    struct sign_in_rules rules = {*key, "X-Remote-User", "secret", "http://resv.example.org/a"};
    struct web_request request = {arena, "POST", "/", .now = NOW};
    for (size_t i = 0; i < lines.count; i++) {
        char *value = arena_strdup(arena, lines.items[i]);
        words_add(arena, &request.headers.names, strsep(&value, ":"));
        words_add(arena, &request.headers.values, text_or_empty(value));
    }
    struct identity identity;
    struct error error;
    sign_in_identify(&rules, &request, &identity, &error);
    sign_in_may_be_forged(&rules, &request);
    INVARIANT(identity.proof == PROOF_NONE ||
              (identity.proof == PROOF_PROXY &&
               text_equal(request_header(&request, "X-Resv-Proxy-Secret"), "secret")));
}

/* Only a signed token is decoded, so the two lines are signed as its header and claims. */
static void try_signed(struct arena *arena, const char *header, const char *claims,
                       const struct text *key)
{
    const char *text = arena_printf(arena, "%s.%s", base64url_encode(arena, header, strlen(header)),
                                    base64url_encode(arena, claims, strlen(claims)));
    unsigned char digest[32];
    HMAC(EVP_sha256(), key->bytes, (int)key->length, (const unsigned char *)text, strlen(text),
         digest, NULL);
    struct token token;
    struct error error;
    if (token_verify(
            arena, key,
            arena_printf(arena, "%s.%s", text, base64url_encode(arena, digest, sizeof digest)), NOW,
            &token, &error))
        INVARIANT(token.expires_at > NOW && token_is_user_name(token.user));
}

static void try_cursor(struct arena *arena, const char *text)
{
    struct list_cursor cursor, again;
    if (list_cursor_parse(arena, text, &cursor))
        INVARIANT(list_cursor_parse(arena, list_cursor_format(arena, cursor), &again) &&
                  again.start == cursor.start && text_equal(again.id, cursor.id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    const struct text key = {arena, KEY, strlen(KEY)};
    const char *text = arena_strndup(arena, size ? (const char *)data : "", size);
    struct words lines = text_split(arena, text, "\n");
    try_headers(arena, lines, &key);
    if (lines.count == 2)
        try_signed(arena, lines.items[0], lines.items[1], &key);
    try_cursor(arena, text);
    try_cursor(arena, base64url_encode(arena, text, strlen(text)));
    arena_destroy(arena);
    return 0;
}
