#include "web/session.h"

static json_object *render_session(const struct api_call *call, struct identity identity,
                                   bool is_operator)
{
    static const char *const proofs[] = {
        [PROOF_TOKEN] = "token", [PROOF_COOKIE] = "cookie", [PROOF_PROXY] = "proxy"};
    json_object *json = json_object_new_object();
    json_put_text(json, "user", identity.token.user);
    json_put_flag(json, "operator", is_operator);
    json_put_text(json, "by", proofs[identity.proof]);
    json_put_time(call->request->arena, json, "expires", identity.token.expires_at);
    json_put_flag(json, "read_only", !sign_in_is_possible(call->rules));
    return json;
}

/* A list says who resvd takes the caller for. This one is short: their own requests, from one peer.
 */
Reply *session_ask_who(const struct api_call *call)
{
    struct arena *arena = call->request->arena;
    Request *request = client_request(arena, REQUEST__BODY_LIST, "");
    Cursor *cursor = PB_NEW(arena, cursor);
    request->list = PB_NEW(arena, list);
    request->list->creator = pb_text(call->client.user);
    request->list->only_requests = true;
    cursor->peer = pb_text(call->peer);
    PB_ADD(arena, request->list, cursors, cursor);
    return client_send(&call->client, arena, request);
}

static struct answer describe(const struct api_call *call, struct identity identity)
{
    struct arena *arena = call->request->arena;
    const Reply *reply = identity.token.user ? session_ask_who(call) : PB_NEW(arena, reply);
    return reply->failure->status
               ? answer_failure(arena, reply, NULL)
               : answer_json(arena, 200,
                             render_session(call, identity, reply->caller->is_operator));
}

struct answer session_show(const struct api_call *call)
{
    return describe(call, call->identity);
}

static struct answer set_cookie(const struct api_call *call, struct identity identity)
{
    struct answer answer = describe(call, identity);
    if (answer.status == 200)
        answer_add_header(call->request->arena, &answer, "Set-Cookie",
                          sign_in_cookie(call->rules, call->request, identity.token));
    return answer;
}

/* Only a link says that its session outlasts it, so no token can be renewed this way. */
struct answer session_start(const struct api_call *call)
{
    struct token token = call->identity.token;
    if (call->identity.proof != PROOF_TOKEN)
        return session_show(call);
    return set_cookie(
        call, (struct identity){PROOF_COOKIE,
                                {token.user, token.session_expires_at ? token.session_expires_at
                                                                      : token.expires_at}});
}

struct answer session_end(const struct api_call *call)
{
    return set_cookie(call, (struct identity){PROOF_NONE});
}
