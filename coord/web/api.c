#include "web/api.h"

#include "base/invariant.h"
#include "web/booking.h"
#include "web/doctor_route.h"
#include "web/routes.h"
#include "web/session.h"

static struct answer list_reservations(const struct api_call *call)
{
    return route_page(&call->client, call->request);
}

static struct answer show_occupancy(const struct api_call *call)
{
    return route_occupancy(&call->client, call->request);
}

/* The first path that matches counts. */
static const struct api_route ROUTES[] = {
    {"GET", "reservations", API_READS_SITE, list_reservations},
    {"POST", "reservations", API_CHANGES, booking_create},
    {"POST", "reservations/*/approve", API_CHANGES, booking_approve},
    {"POST", "reservations/*/reject", API_CHANGES, booking_reject},
    {"GET", "reservations/*/history", API_READS_ONE, .released = "/api/history/"},
    {"GET", "reservations/*/jobs", API_READS_ONE, .released = "/api/jobs/"},
    {"GET", "reservations/*", API_READS_ONE, .released = "/api/show/"},
    {"PATCH", "reservations/*", API_CHANGES, booking_alter},
    {"DELETE", "reservations/*", API_CHANGES, booking_delete},
    {"GET", "availability", API_READS_ONE, booking_search},
    {"GET", "timeline", API_READS_SITE, .released = "/api/timeline"},
    {"GET", "occupancy", API_READS_SITE, show_occupancy},
    {"GET", "cloud", API_READS_ONE, .released = "/api/cloud"},
    {"GET", "doctor", API_READS_SITE, doctor_route_answer},
    {"GET", "usage", API_READS_SITE, .released = "/api/usage"},
    {"GET", "status", API_READS_ONE, .released = "/api/status"},
    {"GET", "nodes", API_READS_SITE, .released = "/api/nodes"},
    {"GET", "session", API_READS_ONE, session_show},
    {"POST", "session", API_READS_ONE, session_start},
    {"DELETE", "session", API_READS_ONE, session_end},
    {"GET", "events", API_READS_ONE},
};

/* NULL unless the path fits the pattern. Otherwise what stands for its '*', or "". */
static const char *match(struct arena *arena, const char *pattern, const char *path)
{
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_equal(pattern, path) ? "" : NULL;
    size_t before = (size_t)(star - pattern), after = strlen(star + 1), length = strlen(path);
    if (length <= before + after || strncmp(pattern, path, before) != 0 ||
        !text_equal(path + length - after, star + 1))
        return NULL;
    return arena_strndup(arena, path + before, length - before - after);
}

static const struct api_route *find_route(struct api_call *call, struct answer *refusal)
{
    const struct web_request *request = call->request;
    struct arena *arena = request->arena;
    const char *method = request_only_reads(request) ? "GET" : request->method, *pattern = NULL;
    struct text allowed = {.arena = arena};
    for (const struct api_route *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        if (!pattern && (call->id = match(arena, route->path, request->path + strlen(API_PREFIX))))
            pattern = route->path;
        if (!pattern || !text_equal(route->path, pattern))
            continue;
        if (text_equal(route->method, method))
            return route;
        text_separate(&allowed, ", ");
        text_add(&allowed, route->method);
    }
    if (!pattern) {
        *refusal = answer_error(arena, 404, "not_found",
                                "there is no such path; see " API_PREFIX "openapi.json");
        return NULL;
    }
    *refusal = answer_error(arena, 405, "bad_method",
                            arena_printf(arena, "this path takes %s", allowed.bytes));
    answer_add_header(arena, refusal, "Allow", allowed.bytes);
    return NULL;
}

struct answer api_not_signed_in(struct arena *arena, const char *why)
{
    struct answer answer = answer_error(arena, 401, "not_signed_in", why);
    answer_add_header(arena, &answer, "WWW-Authenticate", "Bearer realm=\"resv\"");
    return answer;
}

/* NULL if the identity will do. */
static const char *why_not_signed_in(const struct api_route *route, const struct api_call *call)
{
    if (call->identity.token.session_expires_at && route->answer != session_start)
        return "this token is a link's, which only signs a browser in; get one with 'resv token'";
    if (call->identity.token.user || request_only_reads(call->request) ||
        route->answer == session_end)
        return NULL;
    return call->rules->key.length
               ? "sign in first: send the output of 'resv token' as 'Authorization: Bearer TOKEN'"
           : call->rules->proxy_header[0]
               ? "sign in first, at the site's proxy"
               : "this server only reads, since its resvd.json has no \"auth\"";
}

const struct api_route *api_admit(struct api_call *call, struct answer *refusal)
{
    const struct api_route *route = find_route(call, refusal);
    if (!route)
        return NULL;
    const char *why = why_not_signed_in(route, call);
    if (why) {
        *refusal = api_not_signed_in(call->request->arena, why);
        return NULL;
    }
    if (!request_only_reads(call->request) && call->identity.proof != PROOF_TOKEN &&
        sign_in_may_be_forged(call->rules, call->request)) {
        *refusal = answer_error(call->request->arena, 403, "cross_site",
                                "with a cookie or a proxy's sign-in, a change must come from this "
                                "server's own page, and a POST must have the type " TYPE_JSON);
        return NULL;
    }
    return route;
}

struct answer api_answer(const struct api_route *route, const struct api_call *call)
{
    if (route->answer)
        return route->answer(call);
    return route_query_v1(&call->client, call->peer, call->request,
                          arena_printf(call->request->arena, "%s%s", route->released, call->id));
}
