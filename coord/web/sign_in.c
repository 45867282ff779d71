#include "web/sign_in.h"

#include <inttypes.h>
#include <strings.h>

#define BEARER "Bearer "
#define SECRET_HEADER "X-Resv-Proxy-Secret"

/* Browsers take the second only over TLS, and let no other host of the domain set it. */
#define PLAIN_COOKIE "resv_session"
#define SECURE_COOKIE "__Host-resv_session"

static bool starts_in_any_case(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_tls(const struct sign_in_rules *rules, const struct web_request *request)
{
    return text_starts(rules->url, "https:") ||
           text_equal(text_or_empty(request_header(request, "X-Forwarded-Proto")), "https");
}

/* NULL if there is none. */
static const char *find_cookie(const struct sign_in_rules *rules, const struct web_request *request)
{
    const char *name = has_tls(rules, request) ? SECURE_COOKIE "=" : PLAIN_COOKIE "=";
    struct words cookies =
        text_split(request->arena, text_or_empty(request_header(request, "Cookie")), ";");
    for (size_t i = 0; i < cookies.count; i++) {
        const char *cookie = text_trim(request->arena, cookies.items[i]);
        if (text_starts(cookie, name) && cookie[strlen(name)])
            return cookie + strlen(name);
    }
    return NULL;
}

static bool believe_proxy(const struct sign_in_rules *rules, const struct web_request *request,
                          const char *user, struct identity *identity, struct error *error)
{
    if (!token_secrets_equal(text_or_empty(request_header(request, SECRET_HEADER)),
                             rules->proxy_secret))
        return error_set(error, "%s counts only with the proxy's secret in " SECRET_HEADER,
                         rules->proxy_header);
    if (!token_is_user_name(user))
        return error_set(error, "%s must name one user", rules->proxy_header);
    *identity = (struct identity){PROOF_PROXY, {user}};
    return true;
}

bool sign_in_identify(const struct sign_in_rules *rules, const struct web_request *request,
                      struct identity *identity, struct error *error)
{
    const char *user = rules->proxy_header[0] ? request_header(request, rules->proxy_header) : NULL;
    const char *authorization = text_or_empty(request_header(request, "Authorization"));
    bool is_bearer = starts_in_any_case(authorization, BEARER);
    const char *text = is_bearer ? text_trim(request->arena, authorization + strlen(BEARER))
                                 : find_cookie(rules, request);
    struct token token;
    *identity = (struct identity){PROOF_NONE};
    if (user && user[0])
        return believe_proxy(rules, request, user, identity, error);
    if (!text || !rules->key.length)
        return true;
    if (!token_verify(request->arena, &rules->key, text, request->now, &token, error)) {
        identity->has_bad_cookie = !is_bearer;
        return false;
    }
    *identity = (struct identity){is_bearer ? PROOF_TOKEN : PROOF_COOKIE, token};
    return true;
}

static bool is_own_origin(const struct sign_in_rules *rules, const struct web_request *request,
                          const char *origin)
{
    const char *host = strstr(origin, "://"), *own_host = request_header(request, "Host");
    if (!host)
        return false;
    if (starts_in_any_case(rules->url, origin) && host[3] &&
        strchr("/", rules->url[strlen(origin)]))
        return true;
    return own_host && strcasecmp(host + 3, own_host) == 0 &&
           (text_starts(origin, "https:") || !has_tls(rules, request));
}

/* Browsers say where a request comes from. Even one that does not cannot send JSON, PATCH or
 * DELETE to another site without asking it first, and this server never agrees. */
bool sign_in_may_be_forged(const struct sign_in_rules *rules, const struct web_request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site"),
               *origin = request_header(request, "Origin"),
               *type = text_or_empty(request_header(request, "Content-Type"));
    if (text_equal(request->method, "POST") && !starts_in_any_case(type, TYPE_JSON))
        return true;
    return site ? !text_equal(site, "same-origin")
                : origin && !is_own_origin(rules, request, origin);
}

char *sign_in_cookie(const struct sign_in_rules *rules, const struct web_request *request,
                     struct token token)
{
    bool is_secure = has_tls(rules, request);
    return arena_printf(
        request->arena, "%s=%s; Max-Age=%" PRId64 "; Path=/; HttpOnly; SameSite=Strict%s",
        is_secure ? SECURE_COOKIE : PLAIN_COOKIE,
        token.user ? token_sign(request->arena, &rules->key, token, request->now) : "",
        token.user ? token.expires_at - request->now : 0, is_secure ? "; Secure" : "");
}
