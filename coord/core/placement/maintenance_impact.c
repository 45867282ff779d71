#include "placement/maintenance_impact.h"

#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"

#define IMPACTS_MAX 1000
#define AVOIDED_BYTES_MAX (4 << 20) /* of the host lists in all inquiries */
#define INQUIRY_MS 8000

struct slots {
    Slot **items;
    size_t count;
};

struct impact_inquiry {
    struct task task;
    struct booking *booking;
    void (*done)(struct booking *booking);
    Impact **impacts; /* those that can move */
    size_t count;
};

/* Counts the partition's free nodes for one affected reservation, once those before it have
 * moved. */
static uint32_t left_for(const struct impact_inquiry *inquiry, const struct question *question,
                         const uint32_t *taken, size_t index)
{
    const Impact *impact = inquiry->impacts[index];
    const Offer *offer = question->answer ? question->answer->offer : NULL;
    bool allowed = need_allows(impact->need, question->name) &&
                   (!impact->need->n_shares || text_equal(question->name, impact->partition));
    if (!allowed || !offer || offer->n_slots != inquiry->count)
        return 0;
    uint32_t free = offer->slots[index]->free;
    for (size_t i = 0; i < index; i++)
        if (inquiry->impacts[i]->start < impact->end && inquiry->impacts[i]->end > impact->start)
            free -= MIN(free, taken[i]);
    return free;
}

static void on_offers(void *task, const struct fanout *fanout)
{
    struct impact_inquiry *inquiry = task;
    struct arena *arena = inquiry->booking->task.arena;
    uint32_t *taken = ARENA_ARRAY(arena, uint32_t, fanout->count * inquiry->count);
    for (size_t k = 0; k < inquiry->count; k++) {
        Impact *impact = inquiry->impacts[k];
        struct text places = {.arena = arena};
        uint32_t missing = impact->node_count;
        for (int own = 1; own >= 0; own--) {
            for (size_t i = 0; i < fanout->count && missing; i++) {
                uint32_t *row = taken + i * inquiry->count;
                if (text_equal(fanout->questions[i].name, impact->partition) != own)
                    continue;
                row[k] = MIN(missing, left_for(inquiry, &fanout->questions[i], row, k));
                missing -= row[k];
                if (row[k]) {
                    text_separate(&places, ", ");
                    text_add(&places, fanout->questions[i].name);
                }
            }
        }
        for (size_t i = 0; missing && i < fanout->count; i++)
            taken[i * inquiry->count + k] = 0;
        impact->outcome =
            missing ? "is degraded: no other nodes are free"
                    : arena_printf(arena, "moves to free nodes in %s", text_string(&places));
    }
    task_end(inquiry);
    inquiry->done(inquiry->booking);
}

/* Returns the windows of the maintenance that the affected reservation overlaps. */
static struct slots slots_over(const Record *maintenance, const Impact *impact)
{
    size_t first = 0;
    for (size_t high = maintenance->n_slots; first < high;) {
        size_t middle = (first + high) / 2;
        if (maintenance->slots[middle]->end <= impact->start)
            first = middle + 1;
        else
            high = middle;
    }
    size_t last = first;
    while (last < maintenance->n_slots && maintenance->slots[last]->start < impact->end)
        last++;
    return (struct slots){maintenance->slots + first, last - first};
}

static size_t avoided_bytes(const Record *maintenance, const Impact *impact)
{
    struct slots over = slots_over(maintenance, impact);
    size_t bytes = 0;
    for (size_t i = 0; i < over.count; i++)
        PB_EACH (Shard, shard, over.items[i], shards)
            bytes += strlen(shard->nodes) + 1;
    return bytes;
}

static Want *want_for(struct core *core, const Record *maintenance, const Impact *impact,
                      const char *partition)
{
    Want *want = PB_NEW(core->arena, want);
    struct text avoid = {.arena = core->arena};
    want->start = impact->start;
    want->end = impact->end;
    want->filter = impact->need->filter;
    struct slots over = slots_over(maintenance, impact);
    for (size_t i = 0; i < over.count; i++) {
        const Shard *shard = slot_shard(over.items[i], partition);
        if (shard) {
            text_separate(&avoid, ",");
            text_add(&avoid, shard->nodes);
        }
    }
    want->avoid = text_string(&avoid);
    return want;
}

void maintenance_impact_start(struct booking *booking, void (*done)(struct booking *booking))
{
    struct core *core = booking->task.core;
    struct impact_inquiry *inquiry = task_start(core, &booking->task, sizeof *inquiry);
    inquiry->booking = booking;
    inquiry->done = done;
    size_t bytes = 0;
    PB_EACH (Impact, impact, booking->outcome, impacts) {
        if (impact->outcome[0] || inquiry->count == IMPACTS_MAX || bytes > AVOIDED_BYTES_MAX)
            continue;
        ARENA_PUSH(inquiry->task.arena, inquiry->impacts, inquiry->count, impact);
        bytes += avoided_bytes(booking->draft, impact);
    }
    struct words partitions = peers_active(core);
    struct fanout *fanout = fanout_new(&inquiry->task, MESSAGE__BODY_OFFER, INQUIRY_MS, on_offers);
    for (size_t i = 0; inquiry->count && i < partitions.count; i++) {
        Message *message = message_new(core, "", MESSAGE__BODY_INQUIRY);
        message->inquiry = PB_NEW(core->arena, inquiry);
        for (size_t k = 0; k < inquiry->count; k++)
            PB_ADD(core->arena, message->inquiry, wants,
                   want_for(core, booking->draft, inquiry->impacts[k], partitions.items[i]));
        fanout_add(fanout, partitions.items[i], message);
    }
    fanout_start(fanout);
}
