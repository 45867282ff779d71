#include "sim/network.h"

#include "base/invariant.h"
#include "sim/checker.h"
#include "sim/host.h"
#include "sim/narration.h"

#define LATE_MS_MAX 3000

/* Shorter than any envelope that has a record or a hold in it. */
#define RECORDLESS_BYTES_MAX 90

static uint8_t *cut_between(const struct host *from, const struct host *to)
{
    return &from->world->cut[from->index * from->world->host_count + to->index];
}

void network_cut(struct host *from, struct host *to, int change)
{
    *cut_between(from, to) = (uint8_t)MAX(*cut_between(from, to) + change, 0);
}

void network_isolate(struct host *host)
{
    for (size_t i = 0; i < host->world->host_count; i++) {
        network_cut(host, &host->world->hosts[i], 1);
        network_cut(&host->world->hosts[i], host, 1);
    }
}

void network_heal(struct world *world)
{
    memset(world->cut, 0, world->host_count * world->host_count);
}

static void trace(struct host *from, struct host *to, Bytes bytes, const char *verb)
{
    struct world *world = from->world;
    const Envelope *envelope = world->traces ? PB_UNPACK(world->scratch, envelope, bytes) : NULL;
    for (size_t i = 0; envelope && i < envelope->n_messages; i++) {
        const char *line = narrate_message(world->scratch, envelope->messages[i]);
        if (line)
            world_trace(world, to, "%s from %s: %s", verb, from->name, line);
    }
}

/* No promise holds for an old store that meets only peers which have seen nothing newer. */
static bool is_kept_from(const struct host *old, const struct host *other)
{
    return old->old_incarnation && !other->knows_rollback;
}

void network_deliver(struct host *from, struct host *to, Bytes envelope)
{
    if (!to->core || is_kept_from(from, to) || is_kept_from(to, from))
        return;
    trace(from, to, envelope, "gets");
    host_step(to, (struct event){EVENT_ENVELOPE, .name = from->name, .bytes = envelope});
}

/* The data is the sender's index, then the envelope. A late one may reach a later run. */
static void on_arrival(struct world *world, struct host *to, const void *data, size_t size)
{
    if (to->paused_until > world->now_ms)
        world_schedule(world, to->paused_until - world->now_ms, on_arrival, to, data, size);
    else
        network_deliver(&world->hosts[*(const size_t *)data], to,
                        (Bytes){size - sizeof(size_t), (uint8_t *)data + sizeof(size_t)});
}

static Bytes inspect(struct host *from, struct host *to, Bytes bytes)
{
    struct world *world = from->world;
    Envelope *envelope = PB_UNPACK(world->scratch, envelope, bytes);
    size_t kept = 0;
    INVARIANT(envelope != NULL);
    for (size_t i = 0; i < envelope->n_messages; i++) {
        checker_on_message(to, envelope->messages[i]);
        if (!world->filter || world->filter(world->filter_context, from, to, envelope->messages[i]))
            envelope->messages[kept++] = envelope->messages[i];
    }
    if (kept == envelope->n_messages)
        return bytes;
    envelope->n_messages = kept;
    return kept ? pb_pack(world->scratch, envelope) : (Bytes){0};
}

void network_send(struct host *from, struct host *to, Bytes envelope)
{
    struct world *world = from->world;
    const struct fault_rates *fault_rates = &world->fault_rates;
    world->envelopes++;
    if (world->filter || envelope.len > RECORDLESS_BYTES_MAX)
        envelope = inspect(from, to, envelope);
    if (!envelope.len)
        return;
    if (*cut_between(from, to) || world_chance(world, fault_rates->loss)) {
        trace(from, to, envelope, "misses");
        return;
    }
    char *data = arena_alloc(world->scratch, sizeof from->index + envelope.len);
    memcpy(data, &from->index, sizeof from->index);
    memcpy(data + sizeof from->index, envelope.data, envelope.len);
    int copies = 1 + world_chance(world, fault_rates->duplication);
    for (int i = 0; i < copies; i++) {
        bool late = i > 0 || world_chance(world, fault_rates->delay);
        int64_t delay_ms =
            late ? world_between(world, 1, world_chance(world, 500) ? 50 : LATE_MS_MAX) : 1;
        world_schedule(world, delay_ms, on_arrival, to, data, sizeof from->index + envelope.len);
    }
}
