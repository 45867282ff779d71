/* Who a request comes from. What they may do is for resvd to say. Results live in the request's
 * arena. */
#pragma once

#include "web/message.h"
#include "web/token.h"

/* The key "auth", with its files read. What is not given is "", or has no length. */
struct sign_in_rules {
    struct text key;
    const char *proxy_header, *proxy_secret, *url;
};

static inline bool sign_in_is_possible(const struct sign_in_rules *rules)
{
    return rules->key.length || rules->proxy_header[0];
}

struct identity {
    enum proof {
        PROOF_NONE,
        PROOF_TOKEN,
        PROOF_COOKIE,
        PROOF_PROXY,
    } proof;
    struct token token; /* its user is NULL for no one; a proxy's has no expiry */
    bool has_bad_cookie;
};

/* False if the request has a proof that is not good. The identity is then no one's. */
bool sign_in_identify(const struct sign_in_rules *rules, const struct web_request *request,
                      struct identity *identity, struct error *error);

/* Whether another site's page could have made a browser send this. A browser adds a cookie, or its
 * sign-in at a proxy, to such a request too. */
bool sign_in_may_be_forged(const struct sign_in_rules *rules, const struct web_request *request);

/* The value of Set-Cookie that starts a session, or for a token with no user, ends it. */
char *sign_in_cookie(const struct sign_in_rules *rules, const struct web_request *request,
                     struct token token);
