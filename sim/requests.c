#include "sim/requests.h"

Request *request_read(struct world *world, Request__BodyCase body, const char *id)
{
    Request *request = PB_NEW(world->arena, request);
    request->id = arena_strdup(world->arena, id);
    request->caller->user = "ana";
    request->caller->is_operator = true;
    request->body_case = body;
    if (body == REQUEST__BODY_LIST)
        request->list = PB_NEW(world->arena, list);
    else
        request->show = PB_NEW(world->arena, empty);
    return request;
}

Request *request_create(struct world *world, uint32_t nodes, int64_t start, int64_t length)
{
    Request *request = request_read(world, REQUEST__BODY_CREATE, "");
    Create *create = request->create = PB_NEW(world->arena, create);
    Slot *slot = PB_NEW(world->arena, slot);
    slot->start = SIM_EPOCH_MS / 1000 + start;
    slot->end = slot->start + length;
    PB_ADD(world->arena, create, slots, slot);
    create->spec->need->min_nodes = create->spec->need->max_nodes = nodes;
    create->retry_key = create->spec->name =
        arena_printf(world->arena, "name-%zu", world->call_count);
    return request;
}

Share *request_add_share(struct world *world, Need *need, const char *partition, uint32_t count,
                         const char *hosts)
{
    Share *share = PB_NEW(world->arena, share);
    share->partition = arena_strdup(world->arena, partition);
    share->count = count;
    share->hosts = arena_strdup(world->arena, hosts);
    need->min_nodes = need->max_nodes = 0;
    need->whole = false;
    PB_ADD(world->arena, need, shares, share);
    return share;
}

Request *request_alter(struct world *world, const Record *record)
{
    Request *request = request_read(world, REQUEST__BODY_ALTER, record->id);
    Alter *alter = request->alter = PB_NEW(world->arena, alter);
    alter->revision = record->revision;
    alter->spec = pb_copy(world->arena, record->spec);
    alter->spec->reason = arena_printf(world->arena, "change-%zu", world->call_count);
    PB_EACH (Slot, slot, record, slots) {
        if (slot->ended)
            continue;
        Slot *window = pb_copy(world->arena, slot);
        window->n_shards = 0;
        PB_ADD(world->arena, alter, slots, window);
    }
    return request;
}

Request *request_extend(struct world *world, const char *id, int64_t seconds)
{
    Request *request = request_read(world, REQUEST__BODY_PATCH, id);
    request->patch = PB_NEW(world->arena, patch);
    request->patch->extend = seconds;
    request->patch->fingerprint = (uint64_t)seconds;
    request->patch->retry_key = arena_printf(world->arena, "patch-%zu", world->call_count);
    return request;
}

Request *request_delete(struct world *world, const char *id)
{
    Request *request = request_read(world, REQUEST__BODY_DELETE, id);
    request->delete_ = PB_NEW(world->arena, delete);
    request->delete_->job_policy = JOB_POLICY__CANCEL;
    return request;
}
