#include "bench/web.h"

#include <curl/curl.h>

#define TIMEOUT_SECONDS 120L

static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes, (void)context;
    return size * count;
}

static size_t stop_at_booking(char *bytes, size_t size, size_t count, void *is_open)
{
    if (memmem(bytes, size * count, "retry:", strlen("retry:")))
        sem_post(is_open);
    return memmem(bytes, size * count, "\"create\"", strlen("\"create\"")) ? 0 : size * count;
}

static void fetch(const struct site *site, unsigned visitor, const char *path,
                  curl_write_callback take, void *context)
{
    struct arena *arena = arena_create();
    CURL *curl = curl_easy_init();
    struct curl_slist *headers =
        curl_slist_append(NULL, arena_printf(arena, "X-Forwarded-For: 127.1.%u.%u",
                                             visitor / 256 % 256, visitor % 256));
    curl_easy_setopt(curl, CURLOPT_URL,
                     arena_printf(arena, "http://127.0.0.1:%d%s", site->http_port, path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, context);
    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
        child_give_up("%s: %s", path, curl_easy_strerror(code));
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    arena_destroy(arena);
}

void web_get(const struct site *site, unsigned visitor, const char *path)
{
    fetch(site, visitor, path, discard, NULL);
}

void web_await_booking(const struct site *site, unsigned visitor, sem_t *is_open)
{
    fetch(site, visitor, "/api/v1/events", stop_at_booking, is_open);
}
