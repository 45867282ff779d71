#include "cloud/provider_call.h"

#include <inttypes.h>

#include "base/hash.h"
#include "config/pools.h"

#define QUOTED_LENGTH_MAX 400

char *provider_call_address(struct provider_call *call, const char *address)
{
    bool is_address = address[0] != '-' && strlen(address) <= 255;
    for (const char *at = address; *at; at++)
        is_address &= text_is_word_character(*at, ".:-_");
    return arena_strdup(call->arena, is_address ? address : "");
}

Instance *provider_call_add_instance(struct provider_call *call, const char *id, const char *node,
                                     const char *address)
{
    Instance *instance = PB_NEW(call->arena, instance);
    instance->id = text_escape(call->arena, id, "");
    instance->node = text_escape(call->arena, node, "");
    instance->address = provider_call_address(call, address);
    PB_ADD(call->arena, call->answer, instances, instance);
    return instance;
}

Finding *provider_call_add_finding(struct provider_call *call, const char *what,
                                   const char *problem)
{
    Finding *finding = PB_NEW(call->arena, finding);
    finding->what = pb_text(what);
    finding->problem = provider_call_quote(call, problem);
    PB_ADD(call->arena, call->answer, findings, finding);
    return finding;
}

void provider_call_note_capacity(struct provider_call *call)
{
    const CloudAnswer *answer = call->answer;
    const char *site = call->request->capacity->id, *problem = answer->capacity_error;
    if (!problem[0] && site[0] && !(answer->n_capacities && answer->capacities[0]->is_active))
        problem = arena_printf(call->arena, "%s is not active", site);
    if (call->request->lists_capacity)
        provider_call_add_finding(call, "capacity reservation", problem)->note =
            site[0] && !problem[0]
                ? arena_printf(call->arena, "%u of its %u places are free",
                               answer->capacities[0]->available, answer->capacities[0]->count)
                : "";
}

char *provider_call_quote(const struct provider_call *call, const char *text)
{
    for (size_t i = 0; call->session && i < call->session->secrets.count; i++)
        if (call->session->secrets.items[i][0])
            text = text_replace(call->arena, text, call->session->secrets.items[i], "(secret)");
    return text_shorten(call->arena, text, QUOTED_LENGTH_MAX);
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
    struct words nodes = {0};
    PB_EACH (Instance, instance, call->request, instances)
        words_add(call->arena, &nodes, instance->node);
    return user_data_fill(call->arena, &call->session->user_data, call->pool, call->partition,
                          nodes);
}

struct words provider_call_tags(const struct provider_call *call)
{
    struct words tags = {0};
    words_add_copies(call->arena, &tags, PB_WORDS(call->pool->provider, tags));
    words_add(call->arena, &tags,
              call->request->batch[0]
                  ? arena_printf(call->arena, TAG_BATCH "=%s", call->request->batch)
                  : arena_printf(call->arena, TAG_NODE "=%s", call->request->instances[0]->node));
    return tags;
}

static char *kind_tag(const struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    const ShapeSize *size =
        provider->n_sizes ? provider->sizes[0] : PB_NEW(call->arena, shape_size);
    const char *kind = arena_printf(call->arena, "%s %s %s %u %u", provider->types[0],
                                    provider->availability_domain[0] ? provider->availability_domain
                                                                     : provider->subnet,
                                    provider->placement_group, size->ocpus, size->memory_gb);
    return arena_printf(call->arena, TAG_KIND "=%016" PRIx64, hash_text(0, kind));
}

struct words provider_call_capacity_tags(const struct provider_call *call)
{
    struct words tags = {0};
    words_add_copies(call->arena, &tags, PB_WORDS(call->pool->provider, tags));
    words_add(call->arena, &tags, kind_tag(call));
    return tags;
}

bool provider_call_is_unfit(const struct provider_call *call, struct words tags)
{
    return !call->request->capacity->id[0] && provider_tag(tags, TAG_KIND) &&
           !words_have(tags.items, tags.count, kind_tag(call));
}

bool provider_call_owns(const struct provider_call *call, struct words tags)
{
    for (size_t i = 0; i < OWNER_TAGS; i++)
        if (!words_have(tags.items, tags.count, call->pool->provider->tags[i]))
            return false;
    return true;
}

const char *provider_tag(struct words tags, const char *key)
{
    for (size_t i = 0; i < tags.count; i++)
        if (text_starts(tags.items[i], key) && tags.items[i][strlen(key)] == '=')
            return tags.items[i] + strlen(key) + 1;
    return NULL;
}

CloudAnswer__Outcome provider_outcome_of(const struct http_response *response)
{
    if (!response->status && response->is_unsent)
        return CLOUD_ANSWER__OUTCOME__UNREACHED;
    if (response->status == 429)
        return CLOUD_ANSWER__OUTCOME__THROTTLED;
    return response->status / 100 == 4 ? CLOUD_ANSWER__OUTCOME__REFUSED
                                       : CLOUD_ANSWER__OUTCOME__UNKNOWN;
}

void provider_call_send(struct provider_call *call, struct http_request request, http_done_fn *done,
                        void *context)
{
    request.timeout_ms = (int64_t)call->pool->call_timeout_ms;
    request.ca_file = call->session->ca_file;
    http_send(call->http, &request, done, context);
}

bool provider_call_has_metadata(struct provider_call *call, const struct http_response *response)
{
    if (response->status != 200)
        provider_call_end(
            call, provider_outcome_of(response), "cannot get the instance's credentials: %s",
            response->status ? arena_printf(call->arena, "status %ld", response->status)
                             : response->failure);
    return response->status == 200;
}
