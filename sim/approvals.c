#include "sim/approvals.h"

#include "base/invariant.h"
#include "patch/changes.h"
#include "sim/host.h"
#include "sim/requests.h"

#define MANAGER "mia"
#define MANAGERS_GROUP "crew"

static char *const OPERATORS[] = {"ana", "olga"};
static char *BOB[] = {"bob"};

static struct host *any_host(struct world *world)
{
    return &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
}

void approvals_draw(struct world *world, Request *request)
{
    Create *create = request->create;
    if (!world->has_users || create->spec->kind >= KIND__MAINTENANCE)
        return;
    create->is_request = world_chance(world, 350);
    if (create->is_request && create->earliest)
        create->before = create->slots[0]->start + world_between(world, 1, 200);
    if (world_chance(world, 100))
        create->for_user = "bob";
    if (world_chance(world, 400))
        PB_ADD(world->arena, create->spec, managers, "@" MANAGERS_GROUP);
}

Request *approvals_answer(struct world *world, const char *id, Answer answer, char *by)
{
    Request *request = request_extend(world, id, 0);
    request->caller->user = by;
    request->patch->answer = answer;
    request->patch->fingerprint = answer;
    request->patch->remark = answer == ANSWER__REJECT ? "no" : "";
    return request;
}

static void as_manager(struct world *world, Request *request)
{
    request->caller->user = MANAGER;
    request->caller->is_operator = false;
    PB_ADD(world->arena, request->caller, groups, MANAGERS_GROUP);
}

static void ask_for_nodes(struct world *world, Patch *patch)
{
    patch->need->min_nodes = patch->need->max_nodes = (uint32_t)world_between(world, 1, 4);
}

/* Both operators answer at once, each at some peer. */
static void answer(struct world *world, const Record *record,
                   void (*then)(struct world *world, struct call *call))
{
    size_t count = (size_t)world_between(world, 1, 2);
    for (size_t i = 0; i < count && i < COUNT_OF(OPERATORS); i++) {
        Request *request = approvals_answer(
            world, record->id, world_chance(world, 850) ? ANSWER__APPROVE : ANSWER__REJECT,
            OPERATORS[i]);
        if (world_chance(world, 300))
            ask_for_nodes(world, request->patch);
        if (world_chance(world, 100))
            as_manager(world, request);
        host_call(any_host(world), request)->then = then;
    }
}

static Request *manage(struct world *world, const Record *record)
{
    int64_t dice = world_between(world, 0, 4);
    Request *request =
        dice ? request_extend(world, record->id, dice == 1) : request_delete(world, record->id);
    if (dice == 2)
        request->patch->duration = world_between(world, 1, 300);
    else if (dice == 3)
        ask_for_nodes(world, request->patch);
    else if (dice == 4)
        patch_set_list(request->patch->spec->users, (struct words){BOB, 1});
    as_manager(world, request);
    return request;
}

bool approvals_act(struct world *world, const Record *record,
                   void (*then)(struct world *world, struct call *call))
{
    if (!world->has_users || !record)
        return false;
    if (record->petition->lapses_at &&
        world_chance(world, record->phase == PHASE__REQUESTED ? 650 : 50))
        answer(world, record, then);
    else if (!record->last_slot_number && world_chance(world, record->spec->n_managers ? 300 : 30))
        host_call(any_host(world), manage(world, record))->then = then;
    else
        return false;
    return true;
}

static uint32_t count_nodes(const Slot *slot)
{
    uint32_t count = 0;
    PB_EACH (Shard, shard, slot, shards)
        count += shard->node_count;
    return count;
}

static const char *check_manager(const Record *before, const Record *record)
{
    const HistoryEntry *last = record->n_history ? record->history[record->n_history - 1] : NULL;
    if (!last || !text_equal(last->user, MANAGER))
        return NULL;
    if (!record->spec->n_managers)
        return "was changed by someone who does not manage it";
    if (!before || before->n_history + 1 != record->n_history ||
        before->revision + 1 != record->revision)
        return NULL;
    const Slot *old = before->slots[0], *slot = record->slots[0];
    return slot->start < old->start || slot->end > old->end || count_nodes(slot) > count_nodes(old)
               ? "was enlarged by its manager"
               : NULL;
}

static const char *check_request(struct world *world, const Record *record)
{
    size_t approvals = 0, answers = 0, shards = 0;
    PB_EACH (HistoryEntry, item, record, history) {
        bool approves = text_equal(item->action, "approve"),
             answers_it = approves || text_equal(item->action, "reject");
        if (answers_it && !words_have(OPERATORS, COUNT_OF(OPERATORS), item->user))
            return "was answered by a user";
        approvals += approves;
        answers += answers_it || text_equal(item->action, "lapse");
    }
    PB_EACH (Slot, slot, record, slots)
        shards += slot->n_shards;
    if (answers > 1)
        return "has had two answers";
    if (!approvals && (shards || record->phase == PHASE__LIVE))
        return "is booked without an approval";
    if (record->phase == PHASE__LAPSED &&
        record->petition->lapses_at > (world_time_ms(world) + SIM_CLOCK_ERROR_MS) / 1000)
        return "has lapsed early";
    return NULL;
}

const char *approvals_problem(struct world *world, const Record *before, const Record *record)
{
    const char *problem = record->petition->lapses_at ? check_request(world, record) : NULL;
    return problem ? problem : check_manager(before, record);
}

const char *approvals_problem_of_reply(const Request *request, const Record *record)
{
    if (request->body_case != REQUEST__BODY_PATCH || !request->patch->answer)
        return NULL;
    PB_EACH (HistoryEntry, item, record, history)
        if (text_equal(item->user, request->caller->user) &&
            text_equal(item->action,
                       request->patch->answer == ANSWER__APPROVE ? "approve" : "reject"))
            return NULL;
    return "took an answer that its history does not have";
}
