#include "nodes/health.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/hash.h"
#include "nodes/cloud.h"
#include "nodes/node_ops.h"
#include "nodes/state.h"
#include "partition/inventory.h"
#include "partition/observe.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "paxos/register.h"
#include "plan/record.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"

/* The shell runs fewer at a time. This bounds what waits there. */
#define PROBES_OUT_MAX 256
#define FAILURE_LENGTH_MAX 120

/* One check on one node. */
struct node_check {
    UT_hash_handle hh;
    struct check_state *check;
    struct timer timer;
    struct link waiting; /* for its turn */
    uint32_t number;

    /* Stored: see StoredHealth. The strings are NULL or on the heap. */
    char *check_failure, *step_failure, *reservation, *user;
    bool prepared, drains;

    bool covered; /* by the check, and present */
    bool probing, passed /* in this run */;
    int64_t check_at, retry_at;
    const struct occupant *claim; /* that has the node, during a review */
    char *due;                    /* the tag of the slot that has the node now, or NULL */
    char *due_user;
    char name[];
};

struct check_state {
    struct check_state *next;
    char *name;
    const HealthCheck *config; /* NULL if it is no longer configured */
    struct node_check *nodes;
    uint32_t drained;
    bool capped;
};

struct health {
    struct check_state *checks;
    struct link waiting;
    uint32_t probes_out;
    uint64_t groups_hash; /* of the nodes for which the patients were admitted */
    bool marks_changed;
};

static struct check_state *check_of(struct core *core, const char *name)
{
    if (!core->nodes->health)
        core->nodes->health = must_alloc(sizeof *core->nodes->health);
    struct check_state **place = &core->nodes->health->checks;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
    }
    return *place;
}

static struct node_check *find(const struct check_state *check, const char *node)
{
    struct node_check *node_check;
    HASH_FIND_STR(check->nodes, node, node_check);
    return node_check;
}

static struct node_check *node_check_of(struct check_state *check, const char *node)
{
    struct node_check *node_check = find(check, node);
    if (!node_check) {
        node_check = must_alloc(sizeof *node_check + strlen(node) + 1);
        node_check->check = check;
        memcpy(node_check->name, node, strlen(node));
        HASH_ADD_STR(check->nodes, name, node_check);
    }
    return node_check;
}

#define EACH_CHECK(check, core) \
    for (struct check_state *check = (core)->nodes->health ? (core)->nodes->health->checks : NULL; \
         check; check = check->next)
#define EACH_NODE_CHECK(node_check, check) \
    for (struct node_check *node_check = (check)->nodes; node_check; \
         node_check = node_check->hh.next)

void health_configure(struct core *core)
{
    EACH_CHECK (check, core)
        check->config = NULL;
    PB_EACH (HealthCheck, config, core->config->policy, checks)
        check_of(core, config->name)->config = config;
    if (core->nodes->health)
        core->nodes->health->groups_hash = 0;
}

void health_destroy(struct core *core)
{
    for (struct check_state *check = core->nodes->health ? core->nodes->health->checks : NULL,
                            *later;
         check; check = later) {
        struct node_check *node_check = check->nodes;
        HASH_CLEAR(hh, check->nodes);
        for (struct node_check *next; node_check; node_check = next) {
            char *texts[] = {node_check->check_failure, node_check->step_failure,
                             node_check->reservation,   node_check->user,
                             node_check->due,           node_check->due_user};
            for (size_t i = 0; i < COUNT_OF(texts); i++)
                free(texts[i]);
            next = node_check->hh.next;
            timer_cancel(core, &node_check->timer);
            free(node_check);
        }
        later = check->next;
        free(check->name);
        free(check);
    }
    free(core->nodes->health);
}

static void save(struct core *core, const struct node_check *node_check, enum urgency urgency)
{
    StoredHealth stored = STORED_HEALTH__INIT;
    stored.check_failure = text_or_empty(node_check->check_failure);
    stored.step_failure = text_or_empty(node_check->step_failure);
    stored.reservation = text_or_empty(node_check->reservation);
    stored.user = text_or_empty(node_check->user);
    stored.prepared = node_check->prepared;
    stored.drains = node_check->drains;
    persist_item(core, HEALTH_PREFIX,
                 arena_printf(core->arena, "%s/%s", node_check->check->name, node_check->name),
                 &stored, urgency);
}

bool health_load(struct core *core, const char *name, Bytes value)
{
    const StoredHealth *stored = PB_UNPACK(core->arena, stored_health, value);
    const char *slash = strchr(name, '/');
    if (!stored || !slash)
        return false;
    struct node_check *node_check = node_check_of(
        check_of(core, arena_strndup(core->arena, name, (size_t)(slash - name))), slash + 1);
    text_keep(&node_check->check_failure, stored->check_failure);
    text_keep(&node_check->step_failure, stored->step_failure);
    text_keep(&node_check->reservation, stored->reservation);
    text_keep(&node_check->user, stored->user);
    node_check->prepared = stored->prepared;
    node_check->drains = stored->drains;
    node_check->check->drained += node_check->drains;
    return true;
}

static const char *failure_of(const struct node_check *node_check)
{
    return node_check->step_failure ? node_check->step_failure : node_check->check_failure;
}

/* Marks or unmarks the node, as far as the check's share allows. */
static void judge(struct core *core, struct node_check *node_check)
{
    struct check_state *check = node_check->check;
    bool fails = failure_of(node_check) && !core->config->policy->observes;
    if (fails == node_check->drains)
        return;
    uint64_t share = (uint64_t)nodeset_count(machine_present(partition_machine(core))) *
                     (fails ? check->config->max_percent : 0) / 100;
    if (fails && check->drained >= MAX(share, check->config->max_percent > 0)) {
        if (!check->capped)
            outbox_log(core, LOG_LEVEL_ERROR,
                       "check %s has drained as many nodes as it may (max_drained); those that "
                       "fail now stay in service",
                       check->name);
        path_note_if(core, PATH_DRAIN_CAPPED, !check->capped);
        check->capped = true;
        return;
    }
    node_check->drains = fails;
    check->drained = fails ? check->drained + 1 : check->drained - 1;
    check->capped &= check->drained > 0;
    path_note_if(core, PATH_NODE_UNHEALTHY, fails);
    core->nodes->health->marks_changed = true;
    save(core, node_check, URGENT);
    node_ops_review_soon(core);
}

static void probe(struct core *core, struct node_check *node_check, Probe__Action action)
{
    Probe *request = PB_NEW(core->arena, probe);
    request->action = action;
    request->check = node_check->check->name;
    request->node = node_check->name;
    request->reservation = action ? text_or_empty(node_check->reservation) : "";
    request->user = action ? text_or_empty(node_check->user) : "";
    node_check->probing = true;
    core->nodes->health->probes_out++;
    outbox_add(core, (struct effect){EFFECT_PROBE, .bytes = pb_pack(core->arena, request)});
}

static void clear(struct core *core, struct node_check *node_check)
{
    text_keep(&node_check->reservation, NULL);
    text_keep(&node_check->user, NULL);
    text_keep(&node_check->step_failure, NULL);
    node_check->prepared = false;
    save(core, node_check, LAZY);
}

static bool is_stale(const struct node_check *node_check)
{
    return node_check->reservation &&
           !text_equal(node_check->reservation, text_or_empty(node_check->due));
}

/* Begins the step that is due, if any. */
static bool run_due_step(struct core *core, struct node_check *node_check)
{
    const HealthCheck *config = node_check->check->config;
    if (core->config->policy->observes || core->clock->now_ms < node_check->retry_at)
        return false;
    if (is_stale(node_check) && config->has_cleanup) {
        probe(core, node_check, PROBE__ACTION__CLEANUP);
        return true;
    }
    if (is_stale(node_check))
        clear(core, node_check);
    if (!node_check->due || node_check->prepared)
        return false;
    text_keep(&node_check->reservation, node_check->due);
    text_keep(&node_check->user, node_check->due_user);
    node_check->prepared = !config->has_prepare;
    save(core, node_check, URGENT); /* so that a restart knows to clean up */
    if (config->has_prepare)
        probe(core, node_check, PROBE__ACTION__PREPARE);
    return config->has_prepare;
}

static void on_timer(struct core *core, struct timer *timer);

static void run_next_probe(struct core *core, struct node_check *node_check)
{
    const HealthCheck *config = node_check->check->config;
    if (node_check->probing || !config || !node_check->covered ||
        cloud_is_off(core, node_check->number))
        return;
    if (core->nodes->health->probes_out >= PROBES_OUT_MAX) {
        if (!link_is_listed(&node_check->waiting))
            list_append(&core->nodes->health->waiting, &node_check->waiting);
        return;
    }
    if (run_due_step(core, node_check) || !config->has_check)
        return;
    /* The first checks are spread out, so that they do not all come at once for ever after. */
    if (!node_check->check_at)
        node_check->check_at =
            core->clock->now_ms +
            random_draw_between(
                core, 0, MIN((int64_t)config->interval_ms, HASH_COUNT(node_check->check->nodes)));
    if (core->clock->now_ms >= node_check->check_at)
        probe(core, node_check, PROBE__ACTION__CHECK);
    else
        timer_set(core, &node_check->timer, node_check->check_at - core->clock->now_ms, on_timer);
}

static void on_timer(struct core *core, struct timer *timer)
{
    run_next_probe(core, CONTAINER_OF(timer, struct node_check, timer));
}

static void note_result(struct core *core, struct node_check *node_check, char **place,
                        const char *failure)
{
    if (!*place == !failure)
        return;
    text_keep(place, failure ? text_shorten(core->arena, failure, FAILURE_LENGTH_MAX) : NULL);
    outbox_log(core, failure ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s %s check %s%s%s",
               node_check->name, failure ? "fails" : "passes", node_check->check->name,
               failure ? ": " : " again", text_or_empty(*place));
    if (failure && core->config->policy->observes)
        observe_log(core, arena_printf(core->arena, "drain %s", node_check->name));
    save(core, node_check, LAZY);
}

void health_on_probed(struct core *core, const Probe *done, const char *failure)
{
    struct node_check *node_check = node_check_of(check_of(core, done->check), done->node);
    const HealthCheck *config = node_check->check->config;
    int64_t later = core->clock->now_ms + (config ? (int64_t)config->interval_ms : 0);
    node_check->probing = false;
    core->nodes->health->probes_out--;
    if (config && done->action == PROBE__ACTION__CHECK) {
        node_check->check_at = later;
        node_check->passed |= !failure;
        note_result(core, node_check, &node_check->check_failure, failure);
    } else if (config && node_check->reservation) {
        bool prepares = done->action == PROBE__ACTION__PREPARE;
        node_check->retry_at = failure ? later : 0;
        note_result(core, node_check, &node_check->step_failure,
                    failure
                        ? arena_printf(core->arena, "%s for %s: %s",
                                       prepares ? "prepare" : "cleanup", done->reservation, failure)
                        : NULL);
        node_check->prepared = prepares && !failure;
        path_note_if(core, PATH_NODE_PREPARED, node_check->prepared);
        if (prepares || failure)
            save(core, node_check, LAZY);
        else
            clear(core, node_check);
    }
    if (config)
        judge(core, node_check);
    struct node_check *next = LIST_FIRST(struct node_check, &core->nodes->health->waiting, waiting);
    if (next) {
        link_remove(&next->waiting);
        run_next_probe(core, next);
    }
    run_next_probe(core, node_check);
}

static void update_coverage(struct core *core, struct check_state *check)
{
    const nodeset *covered = machine_present(partition_machine(core));
    if (check->config && check->config->nodes[0])
        covered =
            nodeset_and(core->arena, covered,
                        machine_parse(core->arena, partition_machine(core), check->config->nodes));
    const uint32_t *numbers = nodeset_members(core->arena, covered);
    for (uint32_t i = 0, count = check->config ? nodeset_count(covered) : 0; i < count; i++)
        node_check_of(check, machine_name(partition_machine(core), numbers[i]));
    EACH_NODE_CHECK (node_check, check) {
        node_check->number = partition_node_number(core, node_check->name);
        node_check->covered = check->config && roaring_bitmap_contains(covered, node_check->number);
    }
}

static void find_claims(struct core *core, const struct check_state *check)
{
    struct occupants present = calendar_during(core->arena, partition_calendar(core),
                                               core->clock->now, core->clock->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *occupant = present.items[i];
        if (occupant->use != USE_COMMITTED || occupant->maintenance)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, occupant->nodes);
        for (uint32_t k = nodeset_count(occupant->nodes); k--;) {
            struct node_check *node_check =
                find(check, machine_name(partition_machine(core), numbers[k]));
            if (node_check)
                node_check->claim = occupant;
        }
    }
}

static void review_node(struct core *core, struct node_check *node_check)
{
    const struct occupant *claim = node_check->claim;
    const char *tag = claim ? record_native_tag(core->arena, claim->holder, claim->slot) : "";
    node_check->claim = NULL;
    if (!text_equal(tag, text_or_empty(node_check->due))) {
        const Record *record =
            claim ? register_chosen(core, entry_find(core, claim->holder)) : NULL;
        const Access *access = record ? record->spec->access : NULL;
        text_keep(&node_check->due, tag);
        text_keep(&node_check->due_user, !record ? NULL
                                         : access->n_users == 1 && access->users[0][0] != '@'
                                             ? access->users[0]
                                             : record->creator);
        node_check->retry_at = 0;
    }
    /* What was wrong with an instance has gone with it. */
    bool absent = !node_check->covered || cloud_is_off(core, node_check->number);
    if (absent ? node_check->check_failure || node_check->reservation
               : node_check->check_failure && !node_check->check->config->has_check) {
        text_keep(&node_check->check_failure, NULL);
        clear(core, node_check);
    }
    node_check->passed |= absent || !node_check->check->config->has_check;
    judge(core, node_check);
    if (!timer_is_set(&node_check->timer) || is_stale(node_check) ||
        (node_check->due && !node_check->prepared))
        run_next_probe(core, node_check);
}

/* NULL unless some check has the node marked. *cleared says whether all have seen it pass. */
static const struct node_check *failing_check_of(struct core *core, const char *node, bool *cleared)
{
    *cleared = true;
    EACH_CHECK (check, core) {
        const struct node_check *node_check = find(check, node);
        if (node_check && node_check->drains)
            return node_check;
        *cleared &= !node_check || (node_check->passed && !failure_of(node_check));
    }
    return NULL;
}

static void reconcile_drains(struct core *core)
{
    bool cleared;
    EACH_CHECK (check, core) {
        for (struct node_check *node_check = check->drained ? check->nodes : NULL; node_check;
             node_check = node_check->hh.next) {
            const NodeGroup *group =
                node_check->drains ? machine_group_of(partition_machine(core), node_check->number)
                                   : NULL;
            if (group && !group->drain && !group->silent &&
                failing_check_of(core, node_check->name, &cleared) == node_check)
                node_ops_add(
                    core, NODE_OP__ACTION__DRAIN, node_check->name,
                    arena_printf(core->arena, "%s: %s", check->name, failure_of(node_check)));
        }
    }
    for (size_t i = 0; i < machine_group_count(partition_machine(core)); i++) {
        const nodeset *nodes;
        if (machine_group(partition_machine(core), i, &nodes)->drain != NODE_GROUP__DRAIN__HEALTH)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, nodes);
        for (uint32_t k = 0; k < nodeset_count(nodes); k++)
            if (!failing_check_of(core, machine_name(partition_machine(core), numbers[k]),
                                  &cleared) &&
                cleared)
                node_ops_add(core, NODE_OP__ACTION__UNDRAIN,
                             machine_name(partition_machine(core), numbers[k]), NULL);
    }
}

void health_review(struct core *core)
{
    struct health *health = core->nodes->health;
    if (!health || !polling_status(core).seen)
        return;
    EACH_CHECK (check, core) {
        if (health->groups_hash != inventory_nodes_hash(core))
            update_coverage(core, check);
        if (check->config && (check->config->has_prepare || check->config->has_cleanup))
            find_claims(core, check);
        EACH_NODE_CHECK (node_check, check)
            review_node(core, node_check);
    }
    health->groups_hash = inventory_nodes_hash(core);
    /* A fresh look, so that a drain that a person has just made is not overwritten or lifted. */
    if (health->marks_changed)
        node_ops_poll_again(core);
    else if (node_ops_are_settled(core))
        reconcile_drains(core);
    health->marks_changed = false;
}

NodeGroup *health_overlay(struct core *core)
{
    NodeGroup *overlay = PB_NEW(core->arena, node_group);
    struct text names = {.arena = core->arena};
    EACH_CHECK (check, core)
        for (const struct node_check *node_check = check->drained ? check->nodes : NULL; node_check;
             node_check = node_check->hh.next)
            if (node_check->drains)
                text_addf(&names, "%s,", node_check->name);
    overlay->nodes = text_string(&names);
    overlay->unusable = "drained";
    return overlay;
}

bool health_has_to_clean(struct core *core, uint32_t node)
{
    EACH_CHECK (check, core) {
        const struct node_check *node_check =
            find(check, machine_name(partition_machine(core), node));
        if (node_check && node_check->reservation && !node_check->step_failure &&
            !core->config->policy->observes)
            return true;
    }
    return false;
}

struct words health_list_failures(struct core *core, size_t limit)
{
    struct words lines = {0};
    EACH_CHECK (check, core)
        EACH_NODE_CHECK (node_check, check)
            if (failure_of(node_check) && lines.count < limit)
                words_add(core->arena, &lines,
                          arena_printf(core->arena, "%s: %s: %s%s", node_check->name, check->name,
                                       failure_of(node_check),
                                       node_check->drains ? "" : " (not drained)"));
    return lines;
}
