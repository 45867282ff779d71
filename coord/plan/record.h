/* Read-only queries on a record. Results are borrowed from it, or live in the arena. */
#pragma once

#include "base/text.h"
#include "proto/pb.h"

/* NULL unless the bytes are a record that the core can rely on. */
Record *record_unpack(struct arena *arena, Bytes bytes);

/* Whether it is neither live nor waiting for an answer, and so will never change again. */
static inline bool record_is_closed(const Record *record)
{
    return record->phase != PHASE__LIVE && record->phase != PHASE__REQUESTED;
}

/* Whether its owner still has work to do: it is not closed, or has events to deliver. */
static inline bool record_is_open(const Record *record)
{
    return !record_is_closed(record) || record->n_pending_events > 0;
}

/* Whether it is a request, or was one and has never been booked. */
static inline bool record_is_unapproved(const Record *record)
{
    return record->petition->lapses_at && !record->petition->is_approved;
}

/* Whether its creator has booked it within the limits for ordinary users. */
static inline bool record_is_self_service(const Record *record)
{
    return record->creator_role == CREATOR_ROLE__SELF_SERVICE && !record->granted_by[0];
}

/* Whether it has no shards to choose its jury by. */
static inline bool record_needs_full_jury(const Record *record)
{
    return record->phase == PHASE__REQUESTED || record->spec->when_idle;
}

static inline bool spec_is_urgent(const Spec *spec)
{
    return spec->over_jobs || spec->over_reservations;
}

/* What users call each Eviction, in its order. */
#define EVICTION_WORDS "keep requeue cancel"

/* What a release with only whole nodes would misread. */
#define RESOURCE_EXTENSIONS "--share, --licenses, --urgent, --replace-busy and --floating"

bool spec_has_resource_extensions(const Spec *spec, Slot *const *slots, size_t count);

static inline bool record_has_resource_extensions(const Record *record)
{
    return spec_has_resource_extensions(record->spec, record->slots, record->n_slots);
}

/* The length of a slot that has no set end. Schedulers need an end, and can store this one. */
#define OPEN_LENGTH (INT64_C(3650) * 24 * 3600)

static inline bool slot_is_open_ended(const Record *record, const Slot *slot)
{
    return (record->spec->until_released || record->spec->when_idle) &&
           slot->end - slot->start >= OPEN_LENGTH;
}

/* Whether the slot's shards name claims. */
static inline bool slot_is_booked(const Record *record, const Slot *slot)
{
    return record->phase == PHASE__LIVE && !slot->released;
}

/* Whether the slot is being ended now. A window cannot be empty, so one that is ended in its first
 * second keeps that second. */
static inline bool slot_ends_at_once(const Slot *slot, int64_t now)
{
    return slot->start <= now && (slot->end <= now || slot->end == slot->start + 1);
}

/* A witness takes part in maintenance of the whole site with nothing, in case it gains nodes. */
static inline bool shard_has_anything(const Shard *shard)
{
    return shard->node_count || shard->licenses[0];
}

static inline bool shard_is_absent(const Shard *shard)
{
    return shard->claim->version == 0;
}

static inline bool shard_has_same_assurance(const Shard *a, const Shard *b)
{
    return a->assurance == b->assurance && text_equal(a->unassured, b->unassured);
}

/* If `seen` names its natives, borrows those names, its queues and its largest job. Returns whether
 * the shard changed. */
bool shard_take_names(Shard *shard, const Shard *seen);

/* NULL if there is none. */
Slot *record_slot(const Record *record, uint32_t number);
Shard *slot_shard(const Slot *slot, const char *partition);

/* The slot that runs or is next, else the last. NULL if there are none. */
Slot *record_current_slot(const Record *record, int64_t now);

/* The end of the last slot. */
int64_t record_end(const Record *record);

/* Whether it is closed, or will be once its owner sees that its time has passed. */
bool record_is_over(const Record *record, int64_t now);

/* Whether whoever has read it can submit jobs to it. */
static inline bool record_takes_jobs(const Record *record, int64_t now)
{
    return record->id[0] && record->phase == PHASE__LIVE && !record->is_hidden &&
           !record->spec->floats_ahead && record_end(record) > now;
}

/* Whether a booked slot begins or ends, or a request lapses, after the first time, up to the
 * second. */
bool record_is_due_between(const Record *record, int64_t after, int64_t until);

/* In UTC: "2027-03-01 08:00 to 12:00 UTC", or "from 2027-03-01 08:00 UTC on". */
char *slot_describe_window(struct arena *arena, const Record *record, const Slot *slot);

uint32_t slot_node_count(const Slot *slot);
Need *slot_need(const Record *record, const Slot *slot);

/* An occurrence that has been given hosts or a share of its own keeps its nodes. */
bool slot_replaces_busy(const Record *record, const Slot *slot);

/* In millionths of a node, since it may have only a part of each. */
uint64_t shard_weight(const Shard *shard);

/* Those of all its shards together. */
char *slot_licenses(struct arena *arena, const Slot *slot);

/* The most nodes that one job can have. */
uint32_t shard_largest_job(const Shard *shard);
uint32_t slot_largest_job(const Slot *slot);

/* Whether it is maintenance that admits only whoever booked it. That user need not be able to run
 * jobs everywhere. */
bool record_access_is_optional(const Record *record);

/* Returns the cost of its cloud nodes for all its windows, in millionths. */
uint64_t record_cost(const Record *record);

/* The most that it costs from now on to keep capacity for it while it does not run. */
uint64_t record_capacity_cost(const Record *record, int64_t now);

/* The jury that it has, or is changing to. */
struct words record_jurors(struct arena *arena, const Record *record);

/* Whether the need says which nodes, rather than how many. */
bool need_is_named(const Need *need);

/* Whether it is for licences alone. It then has shares only to name natives that it adopts. */
static inline bool need_has_no_nodes(const Need *need)
{
    return !need->whole && !need->max_nodes &&
           (!need->n_shares || (need->shares[0]->native[0] && !need->shares[0]->hosts[0] &&
                                !need->shares[0]->job[0] && !need->shares[0]->count));
}

bool need_allows(const Need *need, const char *partition);
Share *need_share(const Need *need, const char *partition);

/* "4 nodes", "8 CPUs of each of 2 nodes, 4 ansys" or "4 ansys". */
char *need_describe_size(struct arena *arena, const Need *need, uint32_t nodes);

/* The hosts that it names for this partition, or for none in particular. */
char *need_hosts(struct arena *arena, const Need *need, const char *partition);

/* The partitions that have claims, those with the most nodes first. */
struct words record_partitions(struct arena *arena, const Record *record);

/* Why slots that have not ended lack nodes; "" if none does. */
char *record_trouble(struct arena *arena, const Record *record);

enum standing {
    STANDING_OVER, /* it is closed, or its time has passed */
    STANDING_CONFIRMED,
    STANDING_RUNNING,
    STANDING_DEGRADED,
    STANDING_REQUESTED,
    STANDING_COUNT
};

enum standing record_standing(struct arena *arena, const Record *record, int64_t now);

/* "confirmed", "running", "degraded", "finished", "deleted" or "aborted"; or for a request
 * "requested", "rejected" or "lapsed". */
const char *record_state(struct arena *arena, const Record *record, int64_t now);

/* The same for one of its slots: an occurrence or a batch has its own. */
const char *slot_state(struct arena *arena, const Record *record, const Slot *slot, int64_t now);

/* Sorts by id and leaves the newest of each at the front. Returns how many that is. */
size_t records_keep_newest(Record **records, size_t count);

void slots_sort(Slot **slots, size_t count);

/* "advance", "standing", "maintenance" or "job". */
const char *kind_name(Kind kind);

/* Returns resv's tag for the native of this slot: the id, with the slot's number if it has one. */
char *record_native_tag(struct arena *arena, const char *id, uint32_t slot);

/* Returns the slot's number in a tag. A side native's tag gives 0. */
uint32_t record_slot_of_tag(const char *tag, const char *id);

/* Whether the request with this token has been carried out. */
bool record_has_token(const Record *record, uint64_t token);

/* The letter with which the ids of that kind begin. */
char kind_letter(Kind kind);

/* Use this only where nothing but the id is known: in a store of an earlier format, or for a native
 * after a lost disk. */
Kind kind_of_bare_id(const char *id);

/* The failure's code for a change that was made from an older revision. */
#define RECORD_OUTDATED "changed_meanwhile"

/* The code of a request that was not served, since its client went by a wrong clock. */
#define CLOCK_WRONG "clock_wrong"

/* Refuses a change of a record that is over, or is not at that revision. Only a request takes an
 * answer, and it takes no other change. Returns false on refusing. */
bool record_check_changeable(struct arena *arena, const Record *record, Answer answer, bool is_over,
                             uint64_t revision, int64_t now, Failure *failure);
