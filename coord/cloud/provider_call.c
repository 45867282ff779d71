#include "cloud/provider_call.h"

#include "cloud/crypto.h"
#include "config/pools.h"

char *provider_call_address(struct provider_call *call, const char *address)
{
    bool is_address = address[0] != '-' && strlen(address) <= 255;
    for (const char *at = address; *at; at++)
        is_address &= text_is_word_character(*at, ".:-_");
    return arena_strdup(call->arena, is_address ? address : "");
}

void provider_call_add_instance(struct provider_call *call, const char *id, const char *node,
                                const char *address, bool pending)
{
    Instance *instance = PB_NEW(call->arena, instance);
    instance->id = text_escape(call->arena, id, "");
    instance->node = text_escape(call->arena, node, "");
    instance->address = provider_call_address(call, address);
    instance->pending = pending;
    PB_ADD(call->arena, call->answer, instances, instance);
}

const char *provider_call_type(const struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    return provider->types[call->request->choice % provider->n_types];
}

bool provider_call_is_spot(const struct provider_call *call)
{
    return call->pool->provider->spot && call->request->choice < call->pool->provider->n_types;
}

char *provider_call_user_data(const struct provider_call *call)
{
    const char *const fills[][2] = {{"{node}", call->request->instances[0]->node},
                                    {"{pool}", call->pool->name},
                                    {"{partition}", call->partition}};
    const char *text = call->session->user_data;
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        text = text_replace(call->arena, text, fills[i][0], fills[i][1]);
    return crypto_base64(call->arena, text, strlen(text));
}

struct words provider_call_tags(const struct provider_call *call)
{
    struct words tags = {0};
    words_add_copies(call->arena, &tags, PB_WORDS(call->pool->provider, tags));
    words_add(call->arena, &tags,
              arena_printf(call->arena, TAG_NODE "=%s", call->request->instances[0]->node));
    return tags;
}

const char *provider_call_node_of(const struct provider_call *call, struct words tags)
{
    for (size_t i = 0; i < OWNER_TAGS; i++)
        if (!words_have(tags.items, tags.count, call->pool->provider->tags[i]))
            return NULL;
    for (size_t i = 0; i < tags.count; i++)
        if (text_starts(tags.items[i], TAG_NODE "="))
            return tags.items[i] + strlen(TAG_NODE "=");
    return NULL;
}

void provider_call_send(struct provider_call *call, struct http_request request, http_done_fn *done)
{
    request.timeout_ms = (int64_t)call->pool->call_timeout_ms;
    http_send(call->http, &request, done, call);
}
