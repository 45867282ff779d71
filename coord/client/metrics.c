/* Gathers what the metrics show. */
#include "view/metrics.h"
#include "client/client.h"
#include "plan/record.h"

/* NULL unless every peer has counted what it owns. */
static Tally *add_up_tallies(const struct client *client, struct arena *arena, const Reply *status)
{
    Request *request = client_request(arena, REQUEST__BODY_LIST, "");
    Tally *sum = PB_NEW(arena, tally);
    size_t active = 0;
    PB_EACH (PeerStatus, peer, status, peers) {
        if (!peer->retired && (!peer->up || peer->recovering))
            return NULL;
        active += !peer->retired;
    }
    request->list = PB_NEW(arena, list);
    request->list->only_counts = true;
    const Reply *reply = client_send(client, arena, request);
    PB_EACH (Tally, tally, reply, tallies) {
        sum->confirmed += tally->confirmed;
        sum->running += tally->running;
        sum->degraded += tally->degraded;
        sum->requested += tally->requested;
    }
    return !reply->failure->status && reply->n_tallies == active ? sum : NULL;
}

static Tally *count_records(struct arena *arena, struct records records, int64_t now)
{
    Tally *tally = PB_NEW(arena, tally);
    for (size_t i = 0; i < records.count; i++) {
        const char *state = record_state(arena, records.items[i], now);
        tally->confirmed += text_equal(state, "confirmed");
        tally->running += text_equal(state, "running");
        tally->degraded += text_equal(state, "degraded");
        tally->requested += text_equal(state, "requested");
    }
    return tally;
}

struct site_list client_metrics(const struct client *client, struct arena *arena, int64_t now,
                                char **text)
{
    Reply *status = client_status(client, arena);
    Reply *cloud = status->failure->status ? status : client_cloud(client, arena);
    *text = NULL;
    if (cloud->failure->status)
        return (struct site_list){cloud};
    const Tally *tally = add_up_tallies(client, arena, status);
    struct site_list list =
        tally ? (struct site_list){status} : client_list(client, arena, false, now);
    /* The metrics are how an operator hears of a wrong clock. */
    if (text_equal(list.reply->failure->code, CLOCK_WRONG))
        list = (struct site_list){status};
    else if (!tally)
        tally = count_records(arena, list.records, now);
    if (!list.reply->failure->status)
        *text = render_metrics(arena, status, cloud, tally);
    return list;
}
