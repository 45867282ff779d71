#include "cloud/provider.h"

#include <stdlib.h>
#include <time.h>

#include "base/files.h"
#include "base/quantity.h"
#include "cloud/crypto.h"
#include "cloud/provider_call.h"
#include "config/pools.h"

#define COMMANDS_MAX 16
#define USER_DATA_MAX 32768
/* Files may be rewritten with new keys. */
#define SESSION_SECONDS (5 * MINUTE)

/* One pool's session, and the calls that wait for a new one. */
struct account {
    struct account *next;
    char *pool;
    struct session *session;
    struct errand *signing_in;
    struct link waiting;
};

struct providers {
    uv_loop_t *loop;
    struct http *http;
    struct runner *listings, *changes;
    struct account *accounts;
};

struct providers *providers_create(uv_loop_t *loop, struct http *http)
{
    struct providers *providers = must_alloc(sizeof *providers);
    *providers = (struct providers){loop, http, runner_create(loop, COMMANDS_MAX),
                                    runner_create(loop, COMMANDS_MAX), NULL};
    return providers;
}

static void let_go(struct session **session)
{
    if (*session && --(*session)->users == 0)
        arena_destroy((*session)->arena);
    *session = NULL;
}

void providers_forget_credentials(struct providers *providers)
{
    for (struct account *account = providers->accounts; account; account = account->next)
        let_go(&account->session);
}

static void on_closed(uv_handle_t *timer)
{
    struct errand *errand = CONTAINER_OF(timer, struct errand, timer);
    errand->done(errand->context, errand->answer);
    let_go(&errand->session);
    arena_destroy(errand->arena);
}

void errand_end(struct errand *errand, CloudAnswer__Outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *why = arena_vprintf(errand->arena, format, arguments);
    va_end(arguments);
    /* An error may quote the request. */
    const char *secrets[] = {errand->session ? errand->session->secret : NULL,
                             errand->session ? errand->session->token : NULL};
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        why = secrets[i] && secrets[i][0] ? text_replace(errand->arena, why, secrets[i], "(secret)")
                                          : why;
    errand->answer->outcome = outcome;
    errand->answer->why = text_shorten(errand->arena, why, 400);
    struct account *account = errand->account;
    if (account && account->signing_in == errand) {
        account->signing_in = NULL;
        LIST_EACH (struct errand, other, &account->waiting, link) {
            link_remove(&other->link);
            errand_end(other, outcome, "%s", errand->answer->why);
        }
    } else if (account && outcome == CLOUD_ANSWER__OUTCOME__REFUSED &&
               account->session == errand->session) {
        let_go(&account->session);
    }
    uv_close((uv_handle_t *)&errand->timer, on_closed);
}

static void act_in(struct errand *errand, struct session *session)
{
    session->users++;
    errand->session = session;
    errand->vendor->act(errand);
}

void errand_signed_in(struct errand *errand)
{
    struct account *account = errand->account;
    account->signing_in = NULL;
    account->session = errand->session;
    errand->session->users++;
    LIST_EACH (struct errand, other, &account->waiting, link) {
        link_remove(&other->link);
        act_in(other, errand->session);
    }
    errand->vendor->act(errand);
}

static void read_files(uv_work_t *work)
{
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    const Provider *provider = errand->pool->provider;
    struct session *session = errand->session;
    session->user_data = provider->user_data_file[0]
                             ? files_read_text(session->arena, provider->user_data_file,
                                               USER_DATA_MAX, &errand->error)
                             : "";
    /* The session outlives this call, and may point into its provider. */
    if (session->user_data && errand->vendor->read_credentials(
                                  session, pb_copy(session->arena, provider), &errand->error))
        errand->error.text[0] = '\0';
}

static void on_files_read(uv_work_t *work, int status)
{
    (void)status;
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    if (errand->error.text[0])
        errand_end(errand, CLOUD_ANSWER__OUTCOME__REFUSED, "%s", errand->error.text);
    else
        errand->vendor->sign_in(errand);
}

static void begin_with_session(struct errand *errand)
{
    struct account **place = &errand->providers->accounts;
    while (*place && !text_equal((*place)->pool, errand->pool->name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->pool = must_strdup(errand->pool->name);
    }
    struct account *account = errand->account = *place;
    if (account->session && account->session->expires_at <= time(NULL))
        let_go(&account->session);
    if (account->session) {
        act_in(errand, account->session);
    } else if (account->signing_in) {
        list_append(&account->waiting, &errand->link);
    } else {
        struct arena *arena = arena_create();
        account->signing_in = errand;
        errand->session = ARENA_NEW(arena, struct session);
        *errand->session =
            (struct session){arena, 1, time(NULL) + SESSION_SECONDS, .user_data = ""};
        uv_queue_work(errand->loop, &errand->work, read_files, on_files_read);
    }
}

void providers_call(struct providers *providers, const struct config *config, Bytes call,
                    providers_done_fn *done, void *context)
{
    static const struct vendor *const vendors[] = {&VENDOR_EXEC, &VENDOR_EC2, &VENDOR_OCI};
    struct arena *arena = arena_create();
    struct errand *errand = ARENA_NEW(arena, struct errand);
    *errand = (struct errand){providers,
                              arena,
                              providers->loop,
                              providers->http,
                              .partition = arena_strdup(arena, config->core.partition),
                              .answer = PB_NEW(arena, cloud_answer),
                              .done = done,
                              .context = context};
    errand->call = errand->answer->call = PB_UNPACK(arena, cloud_call, call);
    errand->commands =
        errand->call->action == CLOUD_CALL__ACTION__LIST ? providers->listings : providers->changes;
    uv_timer_init(providers->loop, &errand->timer);
    PB_EACH (Pool, pool, config->core.policy, pools)
        if (text_equal(pool->name, errand->call->pool) && errand->call->choice < pool->n_choices)
            errand->pool = pb_copy(arena, pool);
    for (size_t i = 0; errand->pool && i < COUNT_OF(vendors); i++)
        if (text_equal(vendors[i]->type, errand->pool->provider->type))
            errand->vendor = vendors[i];
    if (!errand->vendor ||
        (config->core.policy->observes && errand->call->action != CLOUD_CALL__ACTION__LIST))
        errand_end(errand, CLOUD_ANSWER__OUTCOME__THROTTLED, "the configuration has just changed");
    else if (errand->vendor->read_credentials)
        begin_with_session(errand);
    else
        errand->vendor->act(errand);
}

char *errand_address(struct errand *errand, const char *address)
{
    bool is_address = address[0] != '-' && strlen(address) <= 255;
    for (const char *at = address; *at; at++)
        is_address &= text_is_word_character(*at, ".:-_");
    return arena_strdup(errand->arena, is_address ? address : "");
}

void errand_add_instance(struct errand *errand, const char *id, const char *node,
                         const char *address, bool pending)
{
    Instance *instance = PB_NEW(errand->arena, instance);
    instance->id = text_escape(errand->arena, id, "");
    instance->node = text_escape(errand->arena, node, "");
    instance->address = errand_address(errand, address);
    instance->pending = pending;
    PB_ADD(errand->arena, errand->answer, instances, instance);
}

const char *errand_type(const struct errand *errand)
{
    const Provider *provider = errand->pool->provider;
    return provider->types[errand->call->choice % provider->n_types];
}

bool errand_is_spot(const struct errand *errand)
{
    return errand->pool->provider->spot && errand->call->choice < errand->pool->provider->n_types;
}

char *errand_user_data(const struct errand *errand)
{
    const char *const fills[][2] = {{"{node}", errand->call->instances[0]->node},
                                    {"{pool}", errand->pool->name},
                                    {"{partition}", errand->partition}};
    const char *text = errand->session->user_data;
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        text = text_replace(errand->arena, text, fills[i][0], fills[i][1]);
    return crypto_base64(errand->arena, text, strlen(text));
}

struct words errand_tags(const struct errand *errand)
{
    struct words tags = {0};
    words_add_copies(errand->arena, &tags, PB_WORDS(errand->pool->provider, tags));
    words_add(errand->arena, &tags,
              arena_printf(errand->arena, TAG_NODE "=%s", errand->call->instances[0]->node));
    return tags;
}

const char *errand_node_of(const struct errand *errand, struct words tags)
{
    for (size_t i = 0; i < OWNER_TAGS; i++)
        if (!words_have(tags.items, tags.count, errand->pool->provider->tags[i]))
            return NULL;
    for (size_t i = 0; i < tags.count; i++)
        if (text_starts(tags.items[i], TAG_NODE "="))
            return tags.items[i] + strlen(TAG_NODE "=");
    return NULL;
}

void errand_send(struct errand *errand, struct http_request request, http_done_fn *done)
{
    request.timeout_ms = (int64_t)errand->pool->call_timeout_ms;
    http_send(errand->http, &request, done, errand);
}
