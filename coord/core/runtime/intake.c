#include "runtime/intake.h"

#include <stdlib.h>

#include "runtime/state.h"

#define LIGHT_WEIGHT_MAX (256 << 10)
#define WAIT_MS_MAX 45000

struct heavy_request {
    struct link link;  /* while it waits */
    UT_hash_handle hh; /* while it is under way */
    uint64_t ticket;
    struct lane *lane;
    size_t weight;
    int64_t deadline_ms;
    intake_fn *start;
    Bytes bytes;
};

static bool fits(const struct heavy_request *heavy)
{
    return heavy->lane->weight + heavy->weight <= INTAKE_WEIGHT_MAX;
}

static void count_as_under_way(struct intake *intake, struct heavy_request *heavy)
{
    heavy->lane->weight += heavy->weight;
    HASH_ADD(hh, intake->under_way, ticket, sizeof heavy->ticket, heavy);
}

static void review(struct core *core, struct timer *timer);

static void schedule(struct core *core)
{
    struct intake *intake = &core->runtime->intake;
    const struct lane *lanes[] = {&intake->reads, &intake->changes};
    int64_t delay_ms = NEVER;
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        const struct heavy_request *first =
            LIST_FIRST(struct heavy_request, &lanes[i]->waiting, link);
        if (first)
            delay_ms = MIN(delay_ms, fits(first) ? 0 : first->deadline_ms - core->clock->now_ms);
    }
    if (delay_ms == NEVER)
        timer_cancel(core, &intake->timer);
    else
        timer_set(core, &intake->timer, delay_ms, review);
}

static void start_first(struct core *core, struct lane *lane)
{
    struct heavy_request *first = LIST_FIRST(struct heavy_request, &lane->waiting, link);
    if (!first || (!fits(first) && core->clock->now_ms < first->deadline_ms))
        return;
    bool waited_too_long = !fits(first);
    const Request *request = PB_UNPACK(core->arena, request, first->bytes);
    INVARIANT(request != NULL);
    free(first->bytes.data);
    link_remove(&first->link);
    count_as_under_way(&core->runtime->intake, first);
    first->start(core, first->ticket, request, waited_too_long);
}

static void review(struct core *core, struct timer *timer)
{
    (void)timer;
    start_first(core, &core->runtime->intake.reads);
    start_first(core, &core->runtime->intake.changes);
    schedule(core);
}

void intake_admit(struct core *core, uint64_t ticket, const Request *request, size_t weight,
                  bool is_change, intake_fn *start)
{
    struct intake *intake = &core->runtime->intake;
    if (weight <= LIGHT_WEIGHT_MAX) {
        start(core, ticket, request, false);
        return;
    }
    struct heavy_request *heavy = must_alloc(sizeof *heavy);
    *heavy = (struct heavy_request){.ticket = ticket,
                                    .lane = is_change ? &intake->changes : &intake->reads,
                                    .weight = MIN(weight, INTAKE_WEIGHT_MAX),
                                    .deadline_ms = core->clock->now_ms + WAIT_MS_MAX,
                                    .start = start};
    if (list_is_empty(&heavy->lane->waiting) && fits(heavy)) {
        count_as_under_way(intake, heavy);
        start(core, ticket, request, false);
        return;
    }
    Bytes bytes = pb_pack(core->arena, request);
    heavy->bytes = (Bytes){bytes.len, must_memdup(bytes.data, bytes.len)};
    list_append(&heavy->lane->waiting, &heavy->link);
    path_note(core, PATH_REQUEST_QUEUED);
    schedule(core);
}

void intake_release(struct core *core, uint64_t ticket)
{
    struct intake *intake = &core->runtime->intake;
    struct heavy_request *heavy;
    HASH_FIND(hh, intake->under_way, &ticket, sizeof ticket, heavy);
    if (!heavy)
        return;
    heavy->lane->weight -= heavy->weight;
    HASH_DEL(intake->under_way, heavy);
    free(heavy);
    schedule(core);
}

void intake_destroy(struct core *core)
{
    struct intake *intake = &core->runtime->intake;
    while (intake->under_way)
        intake_release(core, intake->under_way->ticket);
    struct lane *lanes[] = {&intake->reads, &intake->changes};
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        LIST_EACH (struct heavy_request, heavy, &lanes[i]->waiting, link) {
            link_remove(&heavy->link);
            free(heavy->bytes.data);
            free(heavy);
        }
    }
}
