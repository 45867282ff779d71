#include "runtime/intake.h"

#include <stdlib.h>

#include "base/hash.h"
#include "runtime/state.h"

#define LIGHT_WEIGHT_MAX (256 << 10)
#define WAIT_MS_MAX 45000

struct heavy_request {
    struct link link;  /* while it waits */
    UT_hash_handle hh; /* while it is under way */
    UT_hash_handle by_target;
    uint64_t ticket;
    uint64_t target; /* a hash of the id or name that a patch changes; else 0 */
    struct lane *lane;
    size_t weight;
    int64_t deadline_ms;
    intake_fn *start;
    Bytes bytes;
};

/* Of several patches to one record only one can win, and the others would start again. */
static bool has_rival(const struct intake *intake, const struct heavy_request *heavy)
{
    const struct heavy_request *rival;
    HASH_FIND(by_target, intake->patches, &heavy->target, sizeof heavy->target, rival);
    return rival != NULL;
}

/* Returns the request that may start now, or NULL. Only one that waits for a rival is overtaken. */
static struct heavy_request *next_to_start(const struct intake *intake, const struct lane *lane)
{
    LIST_EACH (struct heavy_request, heavy, &lane->waiting, link)
        if (!has_rival(intake, heavy))
            return lane->weight + heavy->weight <= INTAKE_WEIGHT_MAX ? heavy : NULL;
    return NULL;
}

static void count_as_under_way(struct intake *intake, struct heavy_request *heavy)
{
    heavy->lane->weight += heavy->weight;
    HASH_ADD(hh, intake->under_way, ticket, sizeof heavy->ticket, heavy);
    if (heavy->target)
        HASH_ADD(by_target, intake->patches, target, sizeof heavy->target, heavy);
}

static void review(struct core *core, struct timer *timer);

static void schedule(struct core *core)
{
    struct intake *intake = &core->runtime->intake;

    int64_t delay_ms = NEVER;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct heavy_request *first =
            LIST_FIRST(struct heavy_request, &intake->lanes[i].waiting, link);
        if (first)
            delay_ms = MIN(delay_ms, next_to_start(intake, &intake->lanes[i])
                                         ? 0
                                         : first->deadline_ms - core->clock->now_ms);
    }
    if (delay_ms == NEVER)
        timer_cancel(core, &intake->timer);
    else
        timer_set(core, &intake->timer, delay_ms, review);
}

static void start_first(struct core *core, struct lane *lane)
{
    struct heavy_request *oldest = LIST_FIRST(struct heavy_request, &lane->waiting, link);
    struct heavy_request *next = next_to_start(&core->runtime->intake, lane);
    bool waited_too_long = oldest != next && core->clock->now_ms >= oldest->deadline_ms;
    struct heavy_request *first = waited_too_long ? oldest : next;
    if (!first)
        return;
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
    for (size_t i = 0; i < LANE_COUNT; i++)
        start_first(core, &core->runtime->intake.lanes[i]);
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
    size_t lane = !is_change                     ? LANE_READS
                  : request->caller->is_operator ? LANE_OPERATORS
                                                 : LANE_CHANGES;
    bool is_patch = request->body_case == REQUEST__BODY_PATCH && !request->dry_run;
    *heavy = (struct heavy_request){.ticket = ticket,
                                    .target = is_patch ? hash_text(0, request->id) | 1 : 0,
                                    .lane = &intake->lanes[lane],
                                    .weight = MIN(weight, INTAKE_WEIGHT_MAX),
                                    .deadline_ms = core->clock->now_ms + WAIT_MS_MAX,
                                    .start = start};
    list_append(&heavy->lane->waiting, &heavy->link);
    if (next_to_start(intake, heavy->lane) == heavy) {
        link_remove(&heavy->link);
        count_as_under_way(intake, heavy);
        start(core, ticket, request, false);
        return;
    }
    Bytes bytes = pb_pack(core->arena, request);
    heavy->bytes = (Bytes){bytes.len, must_memdup(bytes.data, bytes.len)};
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
    if (heavy->target)
        HASH_DELETE(by_target, intake->patches, heavy);
    free(heavy);
    schedule(core);
}

void intake_destroy(struct core *core)
{
    struct intake *intake = &core->runtime->intake;
    while (intake->under_way)
        intake_release(core, intake->under_way->ticket);

    for (size_t i = 0; i < LANE_COUNT; i++) {
        LIST_EACH (struct heavy_request, heavy, &intake->lanes[i].waiting, link) {
            link_remove(&heavy->link);
            free(heavy->bytes.data);
            free(heavy);
        }
    }
}
