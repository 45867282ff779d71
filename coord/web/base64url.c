#include "web/base64url.h"

#include <openssl/evp.h>

char *base64url_encode(struct arena *arena, const void *bytes, size_t length)
{
    char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    text[strcspn(text, "=")] = '\0';
    return text_replace(arena, text_replace(arena, text, "+", "-"), "/", "_");
}

char *base64url_decode_text(struct arena *arena, const char *encoded)
{
    const char *standard = text_replace(arena, text_replace(arena, encoded, "-", "+"), "_", "/");
    const char *padded =
        arena_printf(arena, "%s%.*s", standard, (int)(-strlen(encoded) % 4), "===");
    char *text = arena_alloc(arena, strlen(padded) + 1);
    if (EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)padded, (int)strlen(padded)) <
        0)
        return NULL;
    return text_equal(base64url_encode(arena, text, strlen(text)), encoded) ? text : NULL;
}
