#include "sched/scheduler.h"

#include <unistd.h>

#include "base/invariant.h"

#define COMMAND_TIMEOUT_MS 20000

#define ADDRESS_OF(name, type, unused) &SCHEDULER_##name,
static const struct scheduler *const SCHEDULERS[] = {&SCHEDULER_BUILTIN,
                                                     BATCH_SCHEDULERS(ADDRESS_OF, NULL)};

const struct scheduler *scheduler_of_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(SCHEDULERS); i++)
        if (text_equal(SCHEDULERS[i]->type, type))
            return SCHEDULERS[i];
    return NULL;
}

bool scheduler_is_calendar_only(const char *type)
{
    const struct scheduler *scheduler = scheduler_of_type(type);
    return scheduler && scheduler->is_calendar_only;
}

static const struct scheduler *read_type(struct value type)
{
    struct text types = {.arena = type.document->arena};
    for (size_t i = 0; i < COUNT_OF(SCHEDULERS); i++) {
        text_separate(&types, " ");
        text_add(&types, SCHEDULERS[i]->type);
    }
    if (!type.json)
        value_fail(type, "this key is missing; write one of: %s", types.bytes);
    return SCHEDULERS[value_choice(type, types.bytes)];
}

const struct scheduler *scheduler_read_config(struct value object, struct scheduler_config *config)
{
    if (!value_is_object(object, NULL))
        value_fail(object, "this key is missing; for a witness write {\"type\": \"%s\"}",
                   SCHEDULER_BUILTIN.type);
    const struct scheduler *scheduler = read_type(value_at(object, "type"));
    value_is_object(object, scheduler->keys);
    *config = (struct scheduler_config){.type = scheduler->type, .site = ""};
    config->conf = value_path(value_at(object, "conf"), "");
    config->bin = value_path(value_at(object, "bin"), "");
    config->cluster = value_text(value_at(object, "cluster"), "");
    config->timeout_ms = value_milliseconds(value_at(object, "timeout"), COMMAND_TIMEOUT_MS);
    config->own_keys = scheduler->read_keys ? scheduler->read_keys(object) : NULL;
    return scheduler;
}

char *scheduler_program(struct arena *arena, const struct scheduler_config *config,
                        const char *name)
{
    return config->bin[0] ? arena_printf(arena, "%s/%s", config->bin, name) : pb_text(name);
}

Gateway *scheduler_gateway(struct arena *arena, const struct scheduler_config *config)
{
    const struct scheduler *scheduler = scheduler_of_type(config->type);
    Gateway *gateway = PB_NEW(arena, gateway);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    gateway->type = pb_text(config->type);
    gateway->conf = config->conf;
    gateway->bin = config->bin;
    gateway->host = text_escape(arena, host, "");
    gateway->cluster = config->cluster;
    if (scheduler->complete_gateway)
        scheduler->complete_gateway(arena, gateway);
    return gateway;
}

const char *scheduler_submit_command(struct arena *arena, const Record *record, const Shard *shard,
                                     const PeerStatus *peer, bool is_on_server)
{
    const struct scheduler *scheduler = scheduler_of_type(peer->scheduler);
    if (!scheduler || !scheduler->direct_command)
        return "";
    if (!shard->native[0] || shard->n_natives > 1 || (!is_on_server && !peer->cluster[0]))
        return arena_printf(arena, "resv submit %s -M %s --", record->id, shard->partition);
    return scheduler->direct_command(arena, shard, is_on_server ? NULL : peer->cluster);
}
