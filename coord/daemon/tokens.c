#include "daemon/tokens.h"

#include <time.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "patch/failure.h"
#include "process/blocking.h"
#include "web/token.h"

#define TOKEN_LIFESPAN_DEFAULT HOUR
#define SESSION_LIFESPAN_DEFAULT (8 * HOUR)
#define LINK_LIFESPAN (5 * MINUTE)

/* A token that is being made. The key's file is read off the loop. */
struct issuing {
    uv_work_t work;
    struct arena *arena;
    struct shell *shell;
    uint64_t ticket;
    const TokenRequest *request;
    const char *key_file, *page;
    int64_t lifespan;
    Reply *reply;
};

/* "" if this peer knows of no page. */
static char *page_address(struct arena *arena, const struct config *config)
{
    if (config->auth.url[0] || !config->http[0])
        return arena_strdup(arena, config->auth.url);
    const char *port = strrchr(config->http, ':');
    bool is_any = text_starts(config->http, "0.0.0.0:") || text_starts(config->http, "[::]:") ||
                  text_starts(config->http, "*:");
    const char *host =
        is_any ? cluster_find(&config->cluster, config->core.partition)->address : config->http;
    return arena_printf(arena, "http://%.*s%s", (int)(strrchr(host, ':') - host), host, port);
}

static bool check(const struct issuing *issuing, const struct config *config)
{
    struct arena *arena = issuing->arena;
    Failure *failure = issuing->reply->failure;
    if (!issuing->key_file[0])
        return failure_refuse(arena, failure, "no_auth",
                              "%s issues no tokens; an operator can add \"auth\" with a "
                              "\"jwt_key\" to its resvd.json",
                              config->core.partition);
    if (issuing->request->for_link && !issuing->page[0])
        return failure_refuse(arena, failure, "no_auth",
                              "%s knows of no web page; an operator can add \"http\", or a \"url\" "
                              "under \"auth\", to its resvd.json",
                              config->core.partition);
    if (!token_is_user_name(issuing->request->user))
        return failure_bad_input(arena, failure, "'%.60s' is not the name of a user",
                                 issuing->request->user);
    return (issuing->lifespan > 0 && issuing->lifespan <= config->auth.max_lifespan) ||
           failure_bad_input(
               arena, failure,
               "a token lasts at most %s (auth max_lifespan); give a shorter --lifespan",
               duration_format(arena, config->auth.max_lifespan));
}

static void sign(uv_work_t *work)
{
    struct issuing *issuing = CONTAINER_OF(work, struct issuing, work);
    struct arena *arena = issuing->arena;
    Reply *reply = issuing->reply;
    struct error error;
    const struct text *key = auth_read_key(arena, issuing->key_file, &error);
    if (!key) {
        failure_refuse(arena, reply->failure, "no_auth", "resvd cannot issue tokens: %s",
                       error.text);
        return;
    }
    int64_t now = time(NULL);
    struct token token = {issuing->request->user, now + issuing->lifespan};
    if (issuing->request->for_link) {
        token.session_expires_at = token.expires_at;
        token.expires_at = MIN(token.expires_at, now + LINK_LIFESPAN);
    }
    reply->token = token_sign(arena, key, token, now);
    reply->token_expires_at = token.expires_at;
    /* A browser sends no server what follows the '#', so the token reaches no log. */
    if (issuing->request->for_link)
        reply->link = arena_printf(arena, "%s/#token=%s", issuing->page, reply->token);
}

static void finish(uv_work_t *work, int status)
{
    (void)status;
    struct issuing *issuing = CONTAINER_OF(work, struct issuing, work);
    clients_answer(issuing->shell->clients, issuing->ticket,
                   pb_pack(issuing->arena, issuing->reply));
    arena_destroy(issuing->arena);
}

void tokens_answer(struct shell *shell, const struct effect *effect)
{
    const struct config *config = shell->config;
    struct arena *arena = arena_create();
    struct issuing *issuing = ARENA_NEW(arena, struct issuing);
    const TokenRequest *request = PB_UNPACK(arena, token_request, effect->bytes);
    INVARIANT(request != NULL);
    int64_t usual = request->for_link ? SESSION_LIFESPAN_DEFAULT : TOKEN_LIFESPAN_DEFAULT;
    *issuing = (struct issuing){
        .arena = arena,
        .shell = shell,
        .ticket = effect->ticket,
        .request = request,
        .key_file = arena_strdup(arena, config->auth.jwt_key_file),
        .page = page_address(arena, config),
        .lifespan = request->lifespan ? request->lifespan : MIN(usual, config->auth.max_lifespan),
        .reply = PB_NEW(arena, reply)};
    if (check(issuing, config))
        blocking_queue(shell->loop, BLOCKING_CALLERS, &issuing->work, sign, finish);
    else
        finish(&issuing->work, 0);
}
