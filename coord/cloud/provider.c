#include "cloud/provider.h"

#include <stdlib.h>
#include <time.h>

#include "base/files.h"
#include "base/quantity.h"
#include "cloud/provider_call.h"

#define COMMANDS_MAX 16
#define USER_DATA_MAX 32768
/* Credentials are read again after this long, since their files may get new keys. */
#define SESSION_SECONDS (5 * MINUTE)

/* One pool's session, and the calls that wait for a new one. */
struct login {
    struct login *next;
    char *pool;
    struct session *session;
    struct provider_call *signing_in;
    struct link waiting;
};

struct providers {
    uv_loop_t *loop;
    struct http *http;
    struct runner *listings, *changes;
    struct login *logins;
};

struct providers *providers_create(uv_loop_t *loop, struct http *http)
{
    struct providers *providers = must_alloc(sizeof *providers);
    *providers = (struct providers){loop, http, runner_create(loop, COMMANDS_MAX),
                                    runner_create(loop, COMMANDS_MAX), NULL};
    return providers;
}

static void release_session(struct session **session)
{
    if (*session && --(*session)->users == 0)
        arena_destroy((*session)->arena);
    *session = NULL;
}

void providers_forget_credentials(struct providers *providers)
{
    for (struct login *login = providers->logins; login; login = login->next)
        release_session(&login->session);
}

static void on_closed(uv_handle_t *timer)
{
    struct provider_call *call = CONTAINER_OF(timer, struct provider_call, timer);
    call->done(call->context, call->answer);
    release_session(&call->session);
    arena_destroy(call->arena);
}

void provider_call_end(struct provider_call *call, CloudAnswer__Outcome outcome, const char *format,
                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *why = arena_vprintf(call->arena, format, arguments);
    va_end(arguments);
    /* An error may quote the request. */
    const char *secrets[] = {call->session ? call->session->secret : NULL,
                             call->session ? call->session->token : NULL};
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        why = secrets[i] && secrets[i][0] ? text_replace(call->arena, why, secrets[i], "(secret)")
                                          : why;
    call->answer->outcome = outcome;
    call->answer->why = text_shorten(call->arena, why, 400);
    struct login *login = call->login;
    if (login && login->signing_in == call) {
        login->signing_in = NULL;
        LIST_EACH (struct provider_call, other, &login->waiting, link) {
            link_remove(&other->link);
            provider_call_end(other, outcome, "%s", call->answer->why);
        }
    } else if (login && outcome == CLOUD_ANSWER__OUTCOME__REFUSED &&
               login->session == call->session) {
        release_session(&login->session);
    }
    uv_close((uv_handle_t *)&call->timer, on_closed);
}

static void act_with_session(struct provider_call *call, struct session *session)
{
    session->users++;
    call->session = session;
    call->vendor->act(call);
}

void provider_call_signed_in(struct provider_call *call)
{
    struct login *login = call->login;
    login->signing_in = NULL;
    login->session = call->session;
    call->session->users++;
    LIST_EACH (struct provider_call, other, &login->waiting, link) {
        link_remove(&other->link);
        act_with_session(other, call->session);
    }
    call->vendor->act(call);
}

static void read_files(uv_work_t *work)
{
    struct provider_call *call = CONTAINER_OF(work, struct provider_call, work);
    const Provider *provider = call->pool->provider;
    struct session *session = call->session;
    session->user_data =
        provider->user_data_file[0]
            ? files_read_text(session->arena, provider->user_data_file, USER_DATA_MAX, &call->error)
            : "";
    /* The session outlives this call, and may point into its provider. */
    if (session->user_data &&
        call->vendor->read_credentials(session, pb_copy(session->arena, provider), &call->error))
        call->error.text[0] = '\0';
}

static void on_files_read(uv_work_t *work, int status)
{
    (void)status;
    struct provider_call *call = CONTAINER_OF(work, struct provider_call, work);
    if (call->error.text[0])
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "%s", call->error.text);
    else
        call->vendor->sign_in(call);
}

static void begin_with_session(struct provider_call *call)
{
    struct login **place = &call->providers->logins;
    while (*place && !text_equal((*place)->pool, call->pool->name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->pool = must_strdup(call->pool->name);
    }
    struct login *login = call->login = *place;
    if (login->session && login->session->expires_at <= time(NULL))
        release_session(&login->session);
    if (login->session) {
        act_with_session(call, login->session);
    } else if (login->signing_in) {
        list_append(&login->waiting, &call->link);
    } else {
        struct arena *arena = arena_create();
        login->signing_in = call;
        call->session = ARENA_NEW(arena, struct session);
        *call->session = (struct session){arena, 1, time(NULL) + SESSION_SECONDS, .user_data = ""};
        uv_queue_work(call->loop, &call->work, read_files, on_files_read);
    }
}

void providers_call(struct providers *providers, const struct config *config, Bytes packed,
                    providers_done_fn *done, void *context)
{
    static const struct vendor *const vendors[] = {&VENDOR_EXEC, &VENDOR_EC2, &VENDOR_OCI};
    struct arena *arena = arena_create();
    struct provider_call *call = ARENA_NEW(arena, struct provider_call);
    *call = (struct provider_call){providers,
                                   arena,
                                   providers->loop,
                                   providers->http,
                                   .partition = arena_strdup(arena, config->core.partition),
                                   .answer = PB_NEW(arena, cloud_answer),
                                   .done = done,
                                   .context = context};
    call->request = call->answer->call = PB_UNPACK(arena, cloud_call, packed);
    call->commands = call->request->action == CLOUD_CALL__ACTION__LIST ? providers->listings
                                                                       : providers->changes;
    uv_timer_init(providers->loop, &call->timer);
    PB_EACH (Pool, pool, config->core.policy, pools)
        if (text_equal(pool->name, call->request->pool) && call->request->choice < pool->n_choices)
            call->pool = pb_copy(arena, pool);
    for (size_t i = 0; call->pool && i < COUNT_OF(vendors); i++)
        if (text_equal(vendors[i]->type, call->pool->provider->type))
            call->vendor = vendors[i];
    if (!call->vendor ||
        (config->core.policy->observes && call->request->action != CLOUD_CALL__ACTION__LIST))
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__THROTTLED,
                          "the configuration has just changed");
    else if (call->vendor->read_credentials)
        begin_with_session(call);
    else
        call->vendor->act(call);
}
