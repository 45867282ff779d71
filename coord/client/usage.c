#include "client/usage.h"

#include "plan/record.h"

Reply *client_usage(const struct client *client, struct arena *arena, int64_t start, int64_t end,
                    UsageQuery__Detail detail)
{
    Request *request = client_request(arena, REQUEST__BODY_USAGE, "");
    request->usage = PB_NEW(arena, usage_query);
    request->usage->start = start;
    request->usage->end = end;
    request->usage->detail = detail;
    return client_send(client, arena, request);
}

Reply *client_activity(const struct client *client, struct arena *arena, const Record *record,
                       int64_t now)
{
    const Slot *slot = record_current_slot(record, now);
    bool is_maintenance = record->spec->kind == KIND__MAINTENANCE;
    if (record->phase != PHASE__LIVE || record->is_hidden || !slot || !slot->n_shards ||
        (slot->start > now && !is_maintenance) || slot->end <= now)
        return NULL;
    Reply *reply = client_jobs(client, arena, record->id);
    return reply->failure->status ? NULL : reply;
}
