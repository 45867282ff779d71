/* JSON Web Tokens (RFC 7519), signed with HS256 and nothing else. Results live in the arena. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct token {
    const char *user;           /* the claim "sub" */
    int64_t expires_at;         /* "exp" */
    int64_t session_expires_at; /* "session_exp"; 0 unless it is a link's, which only signs in */
};

bool token_is_user_name(const char *name);

char *token_sign(struct arena *arena, const struct text *key, struct token token, int64_t now);

/* The error never quotes the token. */
bool token_verify(struct arena *arena, const struct text *key, const char *text, int64_t now,
                  struct token *token, struct error *error);

/* Takes the same time wherever they differ. */
bool token_secrets_equal(const char *given, const char *secret);
