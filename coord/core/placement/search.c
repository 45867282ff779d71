#include "placement/search.h"

#include "plan/licenses.h"
#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/peers.h"

#define PAGE_MS 8000
#define HINT_PAGES_MAX 4

struct search {
    struct task task;
    struct booking *booking;
    struct words partitions;
    int64_t from, before;
    enum strictness strictness;
    enum search_effort effort;
    size_t pages;
    void (*done)(void *booking, int64_t start);
};

/* A position in one partition's availability. */
struct cursor {
    const char *partition;
    const Offer *offer;
    size_t at;
};

static void ask(struct search *search);

static bool has_licenses(const Need *need, const struct cursor *cursors, size_t count, bool ever)
{
    struct arena *scratch = arena_create();
    struct license_bid *bids = ARENA_ARRAY(scratch, struct license_bid, count + 1);
    bool by_count = need->max_nodes && !ever;
    for (size_t i = 0; i < count; i++) {
        const Availability *availability = cursors[i].offer->availability;
        bids[i] = (struct license_bid){
            cursors[i].partition,
            ever                                       ? cursors[i].offer->slots[0]->all_licenses
            : cursors[i].at < availability->n_licenses ? availability->licenses[cursors[i].at]
                                                       : "",
            .nodes = by_count ? availability->free[cursors[i].at]
                              : !need_is_named(need) || cursors[i].offer->slots[0]->eligible};
    }
    bool has = licenses_choose(scratch, bids, count, need->licenses,
                               by_count ? need->max_nodes : UINT32_MAX);
    arena_destroy(scratch);
    return has;
}

/* Whether the slot fits at the cursors. With `ever`, whether it would fit if every node that can
 * come free did. */
static bool fits(const struct search *search, const struct cursor *cursors, size_t count, bool ever)
{
    const Need *need = slot_need(search->booking->draft, search->booking->plans->slot);
    uint64_t total = 0;
    size_t shares_met = 0;
    for (const struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        uint32_t free = cursor->offer->availability->free[cursor->at];
        const Share *share = need_share(need, cursor->partition);
        uint32_t wanted = share ? share->count : need->max_nodes;
        free = ever ? wanted - MIN(wanted, cursor->offer->availability->out_of_reach) : free;
        if (!ever && need_is_named(need) && free < cursor->offer->slots[0]->eligible)
            return false;
        shares_met += share && free >= share->count;
        total += free;
    }
    return (need_is_named(need) ||
            (need->n_shares ? shares_met == need->n_shares : total >= need->min_nodes)) &&
           (!need->licenses[0] || has_licenses(need, cursors, count, ever));
}

/* The search is repeated with special nodes, and then with several queues, only if it found nothing
 * without them. */
static void finish(struct search *search, int64_t start)
{
    if (!start && search->strictness) {
        search->strictness--;
        search->from = search->booking->plans->slot->start;
        search->pages = 0;
        ask(search);
        return;
    }
    task_end(search);
    search->done(search->booking, start);
}

static void on_page(void *task, const struct fanout *fanout)
{
    struct search *search = task;
    struct cursor *cursors = ARENA_ARRAY(search->task.core->arena, struct cursor, fanout->count);
    size_t count = 0;
    int64_t until = search->before;
    for (size_t i = 0; i < fanout->count; i++) {
        const Offer *offer =
            fanout->questions[i].answer ? fanout->questions[i].answer->offer : NULL;
        bool is_too_old = record_has_resource_extensions(search->booking->draft) &&
                          fanout->questions[i].peer->protocol < PROTOCOL_WITH_RESOURCES;
        if (!offer || is_too_old || !offer->n_slots || !offer->availability->n_free ||
            offer->availability->n_free != offer->availability->n_starts)
            continue;
        cursors[count++] = (struct cursor){fanout->questions[i].name, offer, 0};
        until = offer->availability->until ? MIN(until, offer->availability->until) : until;
    }
    if (!fits(search, cursors, count, true)) {
        finish(search, 0);
        return;
    }
    for (int64_t start = search->from, next; start < until; start = next) {
        next = until;
        for (struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
            const Availability *availability = cursor->offer->availability;
            while (cursor->at + 1 < availability->n_starts &&
                   availability->starts[cursor->at + 1] <= start)
                cursor->at++;
            if (cursor->at + 1 < availability->n_starts)
                next = MIN(next, availability->starts[cursor->at + 1]);
        }
        if (fits(search, cursors, count, false)) {
            finish(search, start);
            return;
        }
    }
    if (until >= search->before || until <= search->from ||
        (search->effort == SEARCH_BRIEFLY && ++search->pages == HINT_PAGES_MAX)) {
        finish(search, 0);
        return;
    }
    search->from = until;
    ask(search);
}

static void ask(struct search *search)
{
    struct core *core = search->task.core;
    const struct booking *booking = search->booking;
    struct fanout *fanout = fanout_new(&search->task, MESSAGE__BODY_OFFER, PAGE_MS, on_page);
    for (size_t i = 0; i < search->partitions.count; i++) {
        Message *message = booking_inquiry(booking);
        message->inquiry->availability = true;
        message->inquiry->before = search->before;
        Want *want = booking_want(booking, booking->plans, search->partitions.items[i]);
        want->end += search->from - want->start;
        want->start = search->from;
        want->strictness = search->strictness;
        PB_ADD(core->arena, message->inquiry, wants, want);
        fanout_add(fanout, search->partitions.items[i], message);
    }
    fanout_start(fanout);
}

void search_start(struct booking *booking, struct words partitions, int64_t before,
                  enum search_effort effort, void (*done)(void *booking, int64_t start))
{
    struct search *search = task_start(booking->task.core, &booking->task, sizeof *search);
    const Slot *slot = booking->plans->slot;
    int64_t last = TIME_MAX - (slot->end - slot->start);
    words_add_copies(search->task.arena, &search->partitions, partitions);
    search->booking = booking;
    search->from = slot->start;
    search->before = before ? MIN(before, last) : last;
    search->effort = effort;
    search->strictness = booking->counts_all || need_is_named(slot_need(booking->draft, slot))
                             ? STRICTNESS_NONE
                             : STRICTNESS_PLAIN;
    search->done = done;
    ask(search);
}
