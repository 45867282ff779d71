#include "cloud/crypto.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>

#include "base/invariant.h"

#define NEW_KEY_BITS 2048
#define SUBJECT_MAX 2048

char *crypto_base64(struct arena *arena, const void *bytes, size_t length)
{
    char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

char *crypto_sha256_base64(struct arena *arena, const char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    INVARIANT(EVP_Digest(text, strlen(text), digest, &length, EVP_sha256(), NULL));
    return crypto_base64(arena, digest, length);
}

static void release_key(void *key)
{
    EVP_PKEY_free(key);
}

void *crypto_read_key(struct arena *arena, const char *pem, const char *pass_phrase)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    /* With no pass phrase at all, OpenSSL would ask the terminal. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, text_or_empty(pass_phrase));
    BIO_free(input);
    arena_defer(arena, release_key, key);
    return key;
}

/* Frees the bytes. */
static char *der_to_base64(struct arena *arena, unsigned char *der, int length)
{
    char *text = crypto_base64(arena, der, (size_t)MAX(length, 0));
    OPENSSL_free(der);
    return text;
}

void *crypto_new_key(struct arena *arena, char **public)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)NEW_KEY_BITS);
    unsigned char *der = NULL;
    INVARIANT(key != NULL);
    arena_defer(arena, release_key, key);
    int length = i2d_PUBKEY(key, &der);
    *public = der_to_base64(arena, der, length);
    return key;
}

char *crypto_sign(struct arena *arena, void *key, const char *text)
{
    size_t length = (size_t)EVP_PKEY_get_size(key);
    unsigned char *signature = arena_alloc(arena, length);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good =
        EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, signature, &length, (const unsigned char *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    return crypto_base64(arena, signature, good ? length : 0);
}

bool crypto_read_certificate(struct arena *arena, const char *pem, struct certificate *certificate)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    X509 *read = PEM_read_bio_X509(input, NULL, NULL, "");
    BIO_free(input);
    if (!read)
        return false;
    unsigned char digest[EVP_MAX_MD_SIZE], *der = NULL;
    unsigned size = 0;
    struct text fingerprint = {.arena = arena};
    X509_digest(read, EVP_sha256(), digest, &size);
    for (unsigned i = 0; i < size; i++)
        text_addf(&fingerprint, "%s%02x", i ? ":" : "", digest[i]);
    int length = i2d_X509(read, &der);
    *certificate = (struct certificate){
        text_or_empty(X509_NAME_oneline(X509_get_subject_name(read),
                                        arena_alloc(arena, SUBJECT_MAX), SUBJECT_MAX)),
        text_string(&fingerprint), der_to_base64(arena, der, length)};
    X509_free(read);
    return true;
}
