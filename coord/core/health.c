#include "core/health.h"

#include <stdlib.h>

#include "base/hash.h"
#include "core/claims.h"
#include "core/cloud.h"
#include "core/entry.h"
#include "core/inventory.h"
#include "core/observe.h"
#include "core/outbox.h"
#include "core/persist.h"
#include "core/upkeep.h"

/* The shell runs fewer at a time. This bounds what waits there. */
#define PROBES_OUT_MAX 256
#define FAILURE_LENGTH_MAX 120

/* One check on one node. */
struct patient {
    UT_hash_handle hh;
    struct ward *ward;
    struct timer timer;
    struct link waiting; /* for its turn */
    uint32_t number;

    /* Stored: see StoredHealth. The strings are NULL or on the heap. */
    char *check_failure, *step_failure, *reservation, *user;
    bool prepared, drains;

    bool covered; /* by the check, and present */
    bool probing, passed /* in this run */;
    int64_t check_at, retry_at;
    const struct claim *tenant; /* during a review */
    char *due;                  /* the tag of the slot that has the node now, or NULL */
    char *due_user;
    char name[];
};

struct ward {
    struct ward *next;
    char *name;
    const HealthCheck *check; /* NULL if it is no longer configured */
    struct patient *patients;
    uint32_t drained;
    bool capped;
};

struct health {
    struct ward *wards;
    struct link waiting;
    uint32_t probes_out;
    uint64_t groups_hash; /* of the nodes for which the patients were admitted */
    bool marks_changed;
};

static struct ward *ward_of(struct core *core, const char *name)
{
    if (!core->health)
        core->health = must_alloc(sizeof *core->health);
    struct ward **place = &core->health->wards;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    if (!*place) {
        *place = must_alloc(sizeof **place);
        (*place)->name = must_strdup(name);
    }
    return *place;
}

static struct patient *find(const struct ward *ward, const char *node)
{
    struct patient *patient;
    HASH_FIND_STR(ward->patients, node, patient);
    return patient;
}

static struct patient *patient_of(struct ward *ward, const char *node)
{
    struct patient *patient = find(ward, node);
    if (!patient) {
        patient = must_alloc(sizeof *patient + strlen(node) + 1);
        patient->ward = ward;
        memcpy(patient->name, node, strlen(node));
        HASH_ADD_STR(ward->patients, name, patient);
    }
    return patient;
}

#define EACH_WARD(ward, core) \
    for (struct ward *ward = (core)->health ? (core)->health->wards : NULL; ward; ward = ward->next)
#define EACH_PATIENT(patient, ward) \
    for (struct patient *patient = (ward)->patients; patient; patient = patient->hh.next)

void health_configure(struct core *core)
{
    EACH_WARD (ward, core)
        ward->check = NULL;
    PB_EACH (HealthCheck, check, core->config.policy, checks)
        ward_of(core, check->name)->check = check;
    if (core->health)
        core->health->groups_hash = 0;
}

void health_destroy(struct core *core)
{
    for (struct ward *ward = core->health ? core->health->wards : NULL, *later; ward;
         ward = later) {
        struct patient *patient = ward->patients;
        HASH_CLEAR(hh, ward->patients);
        for (struct patient *next; patient; patient = next) {
            char *texts[] = {patient->check_failure, patient->step_failure, patient->reservation,
                             patient->user,          patient->due,          patient->due_user};
            for (size_t i = 0; i < COUNT_OF(texts); i++)
                free(texts[i]);
            next = patient->hh.next;
            timer_cancel(core, &patient->timer);
            free(patient);
        }
        later = ward->next;
        free(ward->name);
        free(ward);
    }
    free(core->health);
}

static void save(struct core *core, const struct patient *patient, enum urgency urgency)
{
    StoredHealth stored = STORED_HEALTH__INIT;
    stored.check_failure = text_or_empty(patient->check_failure);
    stored.step_failure = text_or_empty(patient->step_failure);
    stored.reservation = text_or_empty(patient->reservation);
    stored.user = text_or_empty(patient->user);
    stored.prepared = patient->prepared;
    stored.drains = patient->drains;
    persist_item(core, HEALTH_PREFIX,
                 arena_printf(core->arena, "%s/%s", patient->ward->name, patient->name), &stored,
                 urgency);
}

bool health_load(struct core *core, const char *name, Bytes value)
{
    const StoredHealth *stored = PB_UNPACK(core->arena, stored_health, value);
    const char *slash = strchr(name, '/');
    if (!stored || !slash)
        return false;
    struct patient *patient = patient_of(
        ward_of(core, arena_strndup(core->arena, name, (size_t)(slash - name))), slash + 1);
    text_keep(&patient->check_failure, stored->check_failure);
    text_keep(&patient->step_failure, stored->step_failure);
    text_keep(&patient->reservation, stored->reservation);
    text_keep(&patient->user, stored->user);
    patient->prepared = stored->prepared;
    patient->drains = stored->drains;
    patient->ward->drained += patient->drains;
    return true;
}

static const char *failure_of(const struct patient *patient)
{
    return patient->step_failure ? patient->step_failure : patient->check_failure;
}

/* Marks or unmarks the node, as far as the check's share allows. */
static void judge(struct core *core, struct patient *patient)
{
    struct ward *ward = patient->ward;
    bool fails = failure_of(patient) && !core->config.policy->observes;
    if (fails == patient->drains)
        return;
    uint64_t share = (uint64_t)nodeset_count(machine_present(core->machine)) *
                     (fails ? ward->check->max_percent : 0) / 100;
    if (fails && ward->drained >= MAX(share, ward->check->max_percent > 0)) {
        if (!ward->capped)
            outbox_log(core, LOG_LEVEL_ERROR,
                       "check %s has drained as many nodes as it may (max_drained); those that "
                       "fail now stay in service",
                       ward->name);
        core->paths[PATH_DRAIN_CAPPED] += !ward->capped;
        ward->capped = true;
        return;
    }
    patient->drains = fails;
    ward->drained = fails ? ward->drained + 1 : ward->drained - 1;
    ward->capped &= ward->drained > 0;
    core->paths[PATH_NODE_UNHEALTHY] += fails;
    core->health->marks_changed = true;
    save(core, patient, URGENT);
    upkeep_soon(core);
}

static void probe(struct core *core, struct patient *patient, Probe__Action action)
{
    Probe *request = PB_NEW(core->arena, probe);
    request->action = action;
    request->check = patient->ward->name;
    request->node = patient->name;
    request->reservation = action ? text_or_empty(patient->reservation) : "";
    request->user = action ? text_or_empty(patient->user) : "";
    patient->probing = true;
    core->health->probes_out++;
    outbox_add(core, (struct effect){EFFECT_PROBE, .bytes = pb_pack(core->arena, request)});
}

static void discharge(struct core *core, struct patient *patient)
{
    text_keep(&patient->reservation, NULL);
    text_keep(&patient->user, NULL);
    text_keep(&patient->step_failure, NULL);
    patient->prepared = false;
    save(core, patient, LAZY);
}

static bool is_stale(const struct patient *patient)
{
    return patient->reservation && !text_equal(patient->reservation, text_or_empty(patient->due));
}

/* Begins the step that is due, if any. */
static bool take_step(struct core *core, struct patient *patient)
{
    const HealthCheck *check = patient->ward->check;
    if (core->config.policy->observes || core->now_ms < patient->retry_at)
        return false;
    if (is_stale(patient) && check->has_cleanup) {
        probe(core, patient, PROBE__ACTION__CLEANUP);
        return true;
    }
    if (is_stale(patient))
        discharge(core, patient);
    if (!patient->due || patient->prepared)
        return false;
    text_keep(&patient->reservation, patient->due);
    text_keep(&patient->user, patient->due_user);
    patient->prepared = !check->has_prepare;
    save(core, patient, URGENT); /* so that a restart knows to clean up */
    if (check->has_prepare)
        probe(core, patient, PROBE__ACTION__PREPARE);
    return check->has_prepare;
}

static void on_timer(struct core *core, struct timer *timer);

static void attend(struct core *core, struct patient *patient)
{
    const HealthCheck *check = patient->ward->check;
    if (patient->probing || !check || !patient->covered || cloud_is_off(core, patient->number))
        return;
    if (core->health->probes_out >= PROBES_OUT_MAX) {
        if (!link_is_listed(&patient->waiting))
            list_append(&core->health->waiting, &patient->waiting);
        return;
    }
    if (take_step(core, patient) || !check->has_check)
        return;
    /* The first checks are spread out, so that they do not all come at once for ever after. */
    if (!patient->check_at)
        patient->check_at = core->now_ms + random_between(&core->random, 0,
                                                          MIN((int64_t)check->interval_ms,
                                                              HASH_COUNT(patient->ward->patients)));
    if (core->now_ms >= patient->check_at)
        probe(core, patient, PROBE__ACTION__CHECK);
    else
        timer_set(core, &patient->timer, patient->check_at - core->now_ms, on_timer);
}

static void on_timer(struct core *core, struct timer *timer)
{
    attend(core, CONTAINER_OF(timer, struct patient, timer));
}

static void note_result(struct core *core, struct patient *patient, char **place,
                        const char *failure)
{
    if (!*place == !failure)
        return;
    text_keep(place, failure ? text_shorten(core->arena, failure, FAILURE_LENGTH_MAX) : NULL);
    outbox_log(core, failure ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s %s check %s%s%s",
               patient->name, failure ? "fails" : "passes", patient->ward->name,
               failure ? ": " : " again", text_or_empty(*place));
    if (failure && core->config.policy->observes)
        observe_log(core, arena_printf(core->arena, "drain %s", patient->name));
    save(core, patient, LAZY);
}

void health_on_probed(struct core *core, const Probe *done, const char *failure)
{
    struct patient *patient = patient_of(ward_of(core, done->check), done->node);
    const HealthCheck *check = patient->ward->check;
    int64_t later = core->now_ms + (check ? (int64_t)check->interval_ms : 0);
    patient->probing = false;
    core->health->probes_out--;
    if (check && done->action == PROBE__ACTION__CHECK) {
        patient->check_at = later;
        patient->passed |= !failure;
        note_result(core, patient, &patient->check_failure, failure);
    } else if (check && patient->reservation) {
        bool prepares = done->action == PROBE__ACTION__PREPARE;
        patient->retry_at = failure ? later : 0;
        note_result(core, patient, &patient->step_failure,
                    failure
                        ? arena_printf(core->arena, "%s for %s: %s",
                                       prepares ? "prepare" : "cleanup", done->reservation, failure)
                        : NULL);
        patient->prepared = prepares && !failure;
        core->paths[PATH_NODE_PREPARED] += patient->prepared;
        if (prepares || failure)
            save(core, patient, LAZY);
        else
            discharge(core, patient);
    }
    if (check)
        judge(core, patient);
    struct patient *next = LIST_FIRST(struct patient, &core->health->waiting, waiting);
    if (next) {
        link_remove(&next->waiting);
        attend(core, next);
    }
    attend(core, patient);
}

static void admit_patients(struct core *core, struct ward *ward)
{
    const nodeset *covered = machine_present(core->machine);
    if (ward->check && ward->check->nodes[0])
        covered = nodeset_and(core->arena, covered,
                              machine_parse(core->arena, core->machine, ward->check->nodes));
    const uint32_t *numbers = nodeset_members(core->arena, covered);
    for (uint32_t i = 0, count = ward->check ? nodeset_count(covered) : 0; i < count; i++)
        patient_of(ward, machine_name(core->machine, numbers[i]));
    EACH_PATIENT (patient, ward) {
        patient->number = machine_number(core->machine, patient->name);
        patient->covered = ward->check && roaring_bitmap_contains(covered, patient->number);
    }
}

static void find_tenants(struct core *core, const struct ward *ward)
{
    struct occupants present =
        calendar_during(core->arena, core->calendar, core->now, core->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *occupant = present.items[i];
        if (occupant->use != USE_COMMITTED || occupant->maintenance)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, occupant->nodes);
        for (uint32_t k = nodeset_count(occupant->nodes); k--;) {
            struct patient *patient = find(ward, machine_name(core->machine, numbers[k]));
            if (patient)
                patient->tenant = claim_of(occupant);
        }
    }
}

static void review_patient(struct core *core, struct patient *patient)
{
    const struct claim *tenant = patient->tenant;
    const char *tag =
        tenant ? record_native_tag(core->arena, tenant->entry->id, tenant->occupant.slot) : "";
    patient->tenant = NULL;
    if (!text_equal(tag, text_or_empty(patient->due))) {
        const Record *record = tenant ? entry_record(core, tenant->entry) : NULL;
        const Access *access = record ? record->spec->access : NULL;
        text_keep(&patient->due, tag);
        text_keep(&patient->due_user, !record ? NULL
                                      : access->n_users == 1 && access->users[0][0] != '@'
                                          ? access->users[0]
                                          : record->creator);
        patient->retry_at = 0;
    }
    /* What was wrong with an instance has gone with it. */
    bool absent = !patient->covered || cloud_is_off(core, patient->number);
    if (absent ? patient->check_failure || patient->reservation
               : patient->check_failure && !patient->ward->check->has_check) {
        text_keep(&patient->check_failure, NULL);
        discharge(core, patient);
    }
    patient->passed |= absent || !patient->ward->check->has_check;
    judge(core, patient);
    if (!timer_is_set(&patient->timer) || is_stale(patient) || (patient->due && !patient->prepared))
        attend(core, patient);
}

/* NULL unless some check has the node marked. *cleared says whether all have seen it pass. */
static const struct patient *accuser_of(struct core *core, const char *node, bool *cleared)
{
    *cleared = true;
    EACH_WARD (ward, core) {
        const struct patient *patient = find(ward, node);
        if (patient && patient->drains)
            return patient;
        *cleared &= !patient || (patient->passed && !failure_of(patient));
    }
    return NULL;
}

static void reconcile_drains(struct core *core)
{
    bool cleared;
    EACH_WARD (ward, core) {
        for (struct patient *patient = ward->drained ? ward->patients : NULL; patient;
             patient = patient->hh.next) {
            const NodeGroup *group =
                patient->drains ? machine_group_of(core->machine, patient->number) : NULL;
            if (group && !group->drain && !group->silent &&
                accuser_of(core, patient->name, &cleared) == patient)
                upkeep_step(core, NODE_OP__ACTION__DRAIN, patient->name,
                            arena_printf(core->arena, "%s: %s", ward->name, failure_of(patient)));
        }
    }
    for (size_t i = 0; i < machine_group_count(core->machine); i++) {
        const nodeset *nodes;
        if (machine_group(core->machine, i, &nodes)->drain != NODE_GROUP__DRAIN__HEALTH)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, nodes);
        for (uint32_t k = 0; k < nodeset_count(nodes); k++)
            if (!accuser_of(core, machine_name(core->machine, numbers[k]), &cleared) && cleared)
                upkeep_step(core, NODE_OP__ACTION__UNDRAIN, machine_name(core->machine, numbers[k]),
                            NULL);
    }
}

void health_review(struct core *core)
{
    struct health *health = core->health;
    if (!health || !core->scheduler.seen)
        return;
    EACH_WARD (ward, core) {
        if (health->groups_hash != core->scheduler.groups_hash)
            admit_patients(core, ward);
        if (ward->check && (ward->check->has_prepare || ward->check->has_cleanup))
            find_tenants(core, ward);
        EACH_PATIENT (patient, ward)
            review_patient(core, patient);
    }
    health->groups_hash = core->scheduler.groups_hash;
    /* A fresh look, so that a drain that a person has just made is not overwritten or lifted. */
    if (health->marks_changed)
        upkeep_look_again(core);
    else if (upkeep_is_current(core))
        reconcile_drains(core);
    health->marks_changed = false;
}

NodeGroup *health_overlay(struct core *core)
{
    NodeGroup *overlay = PB_NEW(core->arena, node_group);
    struct text names = {.arena = core->arena};
    EACH_WARD (ward, core)
        for (const struct patient *patient = ward->drained ? ward->patients : NULL; patient;
             patient = patient->hh.next)
            if (patient->drains)
                text_addf(&names, "%s,", patient->name);
    overlay->nodes = text_string(&names);
    overlay->unusable = "drained";
    return overlay;
}

bool health_has_to_clean(struct core *core, uint32_t node)
{
    EACH_WARD (ward, core) {
        const struct patient *patient = find(ward, machine_name(core->machine, node));
        if (patient && patient->reservation && !patient->step_failure &&
            !core->config.policy->observes)
            return true;
    }
    return false;
}

struct words health_list_failures(struct core *core, size_t limit)
{
    struct words lines = {0};
    EACH_WARD (ward, core)
        EACH_PATIENT (patient, ward)
            if (failure_of(patient) && lines.count < limit)
                words_add(core->arena, &lines,
                          arena_printf(core->arena, "%s: %s: %s%s", patient->name, ward->name,
                                       failure_of(patient),
                                       patient->drains ? "" : " (not drained)"));
    return lines;
}
