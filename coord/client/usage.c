#include "client/usage.h"

Reply *client_usage(const struct client *client, struct arena *arena, int64_t start, int64_t end)
{
    Request *request = client_request(arena, REQUEST__BODY_USAGE, "");
    request->usage = PB_NEW(arena, usage_query);
    request->usage->start = start;
    request->usage->end = end;
    return client_send(client, arena, request);
}
