#include "config/auth.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/quantity.h"

#define KEY_BYTES_MIN 32
#define SECRET_BYTES_MAX 4096
#define MAX_LIFESPAN_DEFAULT (30 * DAY)

static bool has_only(const char *text, const char *others)
{
    while (text_is_word_character(*text, others) && *text)
        text++;
    return !*text;
}

static char *read_url(struct value value)
{
    char *url = value_text(value, "");
    const char *rest = text_starts(url, "https://")  ? url + strlen("https://")
                       : text_starts(url, "http://") ? url + strlen("http://")
                                                     : "";
    if (value.json && (!rest[0] || rest[0] == '/' || !has_only(rest, "-._~:/[]%")))
        value_fail(value, "write the page's address, as in \"https://resv.example.org\"");
    for (size_t length = strlen(url); length && url[length - 1] == '/';)
        url[--length] = '\0';
    return url;
}

struct auth_config auth_config_read(struct value value)
{
    struct value key = value_at(value, "jwt_key"), proxy = value_at(value, "proxy"),
                 header = value_at(proxy, "header"), most = value_at(value, "max_lifespan");
    if (value_is_object(value, "jwt_key proxy url max_lifespan") && !key.json && !proxy.json)
        value_fail(value, "give \"jwt_key\", \"proxy\" or both");
    bool has_proxy = value_is_object(proxy, "header secret_file");
    struct auth_config auth = {.jwt_key_file = value_path(key, "")};
    auth.proxy_header = value_text(header, has_proxy ? "X-Remote-User" : "");
    if (has_proxy && (!auth.proxy_header[0] || !has_only(auth.proxy_header, "-_")))
        value_fail(header, "write the name of an HTTP header, such as \"X-Remote-User\"");
    auth.proxy_secret_file = value_path(value_at(proxy, "secret_file"), has_proxy ? NULL : "");
    auth.url = read_url(value_at(value, "url"));
    auth.max_lifespan = value_seconds(most, MAX_LIFESPAN_DEFAULT);
    if (auth.max_lifespan <= 0)
        value_fail(most, "it must be more than zero");
    return auth;
}

static struct text *read_secret(struct arena *arena, const char *file, struct error *error)
{
    struct text *bytes = ARENA_NEW(arena, struct text);
    struct stat info;
    bytes->arena = arena;
    if (stat(file, &info) == 0 && (info.st_mode & (S_IWGRP | S_IRWXO))) {
        error_set(error, "others can read or write the secret %s (mode %o); run: chmod 600 %s",
                  file, info.st_mode & 0777, file);
        return NULL;
    }
    return files_read_bytes(file, SECRET_BYTES_MAX, bytes, error) ? bytes : NULL;
}

struct text *auth_read_key(struct arena *arena, const char *file, struct error *error)
{
    struct text *key = read_secret(arena, file, error);
    if (!key || key->length >= KEY_BYTES_MIN)
        return key;
    error_set(error, "the jwt_key %s has under %d bytes; make one with: head -c %d /dev/urandom",
              file, KEY_BYTES_MIN, KEY_BYTES_MIN);
    return NULL;
}

char *auth_read_proxy_secret(struct arena *arena, const char *file, struct error *error)
{
    struct text *bytes = read_secret(arena, file, error);
    if (!bytes)
        return NULL;
    char *secret = text_trim(arena, text_string(bytes));
    if (secret[0] && text_is_plain(secret) && strlen(text_string(bytes)) == bytes->length)
        return secret;
    error_set(error,
              "the proxy's secret %s must be one line of text; make one with: openssl rand -hex 32",
              file);
    return NULL;
}

bool auth_check(const struct auth_config *auth, uint32_t *key_digest, struct error *error)
{
    struct arena *arena = arena_create();
    const struct text *key =
        auth->jwt_key_file[0] ? auth_read_key(arena, auth->jwt_key_file, error) : NULL;
    *key_digest = key ? (uint32_t)hash_bytes(0, key->bytes, key->length) | 1 : 0;
    bool good =
        (key || !auth->jwt_key_file[0]) &&
        (!auth->proxy_header[0] || auth_read_proxy_secret(arena, auth->proxy_secret_file, error));
    arena_destroy(arena);
    return good;
}
