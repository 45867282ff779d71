#include "cloud/provider.h"

#include <stdlib.h>
#include <time.h>

#include "base/quantity.h"
#include "cloud/provider_call.h"

#define COMMANDS_MAX 16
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
    struct login *login = call->login;
    /* Whatever became of the requests for credentials, the call itself was never made. */
    if (login && login->signing_in == call && outcome != CLOUD_ANSWER__OUTCOME__REFUSED &&
        outcome != CLOUD_ANSWER__OUTCOME__THROTTLED)
        outcome = CLOUD_ANSWER__OUTCOME__UNREACHED;
    call->answer->outcome = outcome;
    call->answer->why = provider_call_quote(call, why);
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

static void act(struct provider_call *call)
{
    const struct session *session = call->session;
    CloudCall__Action action = call->request->action;
    call->answer->batch_max = session->batch_max;
    call->answer->warning =
        provider_call_quote(call, text_or_empty(session->user_data_error ? session->user_data_error
                                                                         : session->warning));
    if (action == CLOUD_CALL__ACTION__CHECK)
        provider_call_add_finding(call, "credentials", "")->note = provider_call_quote(
            call, arena_printf(call->arena, "%s, at %s", session->identity, session->endpoint));
    if (action == CLOUD_CALL__ACTION__CHECK && call->pool->provider->user_data_file[0])
        provider_call_add_finding(call, "user data", text_or_empty(session->user_data_error));
    if (action == CLOUD_CALL__ACTION__START && session->user_data_error)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "%s", session->user_data_error);
    else if (action == CLOUD_CALL__ACTION__START && call->request->n_instances > session->batch_max)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__TOKEN_SPENT,
                          "the pool can no longer start so many at once");
    else
        call->vendor->act(call);
}

static void act_with_session(struct provider_call *call, struct session *session)
{
    session->users++;
    call->session = session;
    act(call);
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
    act(call);
}

static void read_files(uv_work_t *work)
{
    struct provider_call *call = CONTAINER_OF(work, struct provider_call, work);
    struct session *session = call->session;
    if (!user_data_read(session->arena, call->pool, call->partition, &session->user_data,
                        &call->error))
        session->user_data_error = arena_strdup(session->arena, call->error.text);
    session->batch_max =
        user_data_batch_max(call->arena, &session->user_data, call->pool, call->partition);
    /* The session outlives this call, and may point into its provider. */
    if (call->vendor->read_credentials(session, pb_copy(session->arena, call->pool->provider),
                                       &call->error))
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
    if (login->session && (login->session->expires_at <= time(NULL) ||
                           call->request->action == CLOUD_CALL__ACTION__CHECK))
        release_session(&login->session);
    if (login->session) {
        act_with_session(call, login->session);
    } else if (login->signing_in) {
        list_append(&login->waiting, &call->link);
    } else {
        struct arena *arena = arena_create();
        login->signing_in = call;
        call->session = ARENA_NEW(arena, struct session);
        *call->session = (struct session){arena, 1, time(NULL) + SESSION_SECONDS};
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
    bool only_reads = call->request->action == CLOUD_CALL__ACTION__LIST ||
                      call->request->action == CLOUD_CALL__ACTION__CHECK;
    call->commands = only_reads ? providers->listings : providers->changes;
    uv_timer_init(providers->loop, &call->timer);
    PB_EACH (Pool, pool, config->core.policy, pools)
        if (text_equal(pool->name, call->request->pool) && call->request->choice < pool->n_choices)
            call->pool = pb_copy(arena, pool);
    for (size_t i = 0; call->pool && i < COUNT_OF(vendors); i++)
        if (text_equal(vendors[i]->type, call->pool->provider->type))
            call->vendor = vendors[i];
    if (!call->vendor || (config->core.policy->observes && !only_reads))
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__THROTTLED,
                          "the configuration has just changed");
    else if (call->vendor->read_credentials)
        begin_with_session(call);
    else
        call->vendor->act(call);
}

bool providers_check_files(const struct config *config, struct error *error)
{
    struct arena *arena = arena_create();
    struct user_data data;
    bool good = true;
    PB_EACH (Pool, pool, config->core.policy, pools)
        good = good && (user_data_read(arena, pool, config->core.partition, &data, error) ||
                        error_prefix(error, "pool %s: ", pool->name));
    arena_destroy(arena);
    return good;
}
