/* Base64, SHA-256 and RSA, through OpenSSL. Results and keys live in the arena. */
#pragma once

#include "base/text.h"

char *crypto_base64(struct arena *arena, const void *bytes, size_t length);
char *crypto_sha256_base64(struct arena *arena, const char *text);

/* NULL if it is no private key in PEM, or the pass phrase is wrong. */
void *crypto_read_key(struct arena *arena, const char *pem, const char *pass_phrase);

/* Takes a good part of a second. *public is its public half, in Base64. */
void *crypto_new_key(struct arena *arena, char **public);

/* PKCS #1 v1.5 with SHA-256, in Base64. "" if the key cannot do that. */
char *crypto_sign(struct arena *arena, void *key, const char *text);

struct certificate {
    char *subject;     /* as in "/CN=a/OU=b" */
    char *fingerprint; /* SHA-256, in hex with colons */
    char *base64;
};

bool crypto_read_certificate(struct arena *arena, const char *pem, struct certificate *certificate);
