/* Base64 for URLs, without padding (RFC 4648, section 5). Results live in the arena. */
#pragma once

#include "base/text.h"

char *base64url_encode(struct arena *arena, const void *bytes, size_t length);

/* NULL unless it is exactly the encoding of a text with no zero byte. */
char *base64url_decode_text(struct arena *arena, const char *encoded);
