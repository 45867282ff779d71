#include "core/layers.h"

#include "api/change_log.h"
#include "api/door.h"
#include "api/indexes.h"
#include "api/privacy.h"
#include "api/tally.h"
#include "nodes/cloud.h"
#include "nodes/health.h"
#include "nodes/node_controller.h"
#include "nodes/node_ops.h"
#include "nodes/updates.h"
#include "owner/owner_tasks.h"
#include "owner/record_controller.h"
#include "owner/recovered_record.h"
#include "partition/holds.h"
#include "partition/offers.h"
#include "partition/partition_entry.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "paxos/acceptor.h"
#include "paxos/commit_broadcast.h"
#include "paxos/decision.h"
#include "paxos/learner.h"
#include "paxos/proposer.h"
#include "paxos/undecided.h"
#include "plan/access.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/fanout.h"
#include "runtime/identity.h"
#include "runtime/persist.h"

static const struct route {
    handler_fn *handle;
    bool needs_id;
    bool needs_newest_store; /* it is dropped while the peers are greeted, and is sent again */
} ROUTES[] = {
    [MESSAGE__BODY_PING] = {peers_on_ping, false},
    [MESSAGE__BODY_PONG] = {identity_on_pong, false},
    [MESSAGE__BODY_INQUIRY] = {offers_on_inquiry, false},
    [MESSAGE__BODY_OFFER] = {fanout_on_answer, false},
    [MESSAGE__BODY_WITHDRAW] = {offers_on_withdraw, false},
    [MESSAGE__BODY_FREED] = {owner_tasks_on_freed, false},
    [MESSAGE__BODY_HOLD] = {holds_on_hold, false, true},
    [MESSAGE__BODY_HELD] = {fanout_on_answer, false},
    [MESSAGE__BODY_PREPARE] = {acceptor_on_prepare, true, true},
    [MESSAGE__BODY_PROMISE] = {proposer_on_promise, true},
    [MESSAGE__BODY_WRITE] = {acceptor_on_write, true, true},
    [MESSAGE__BODY_ACCEPTED] = {proposer_on_accepted, true},
    [MESSAGE__BODY_REJECTED] = {proposer_on_rejected, true},
    [MESSAGE__BODY_CHOSEN] = {decision_on_chosen, true},
    [MESSAGE__BODY_LEARNED] = {commit_broadcast_on_learned, true},
    [MESSAGE__BODY_FINAL] = {learner_on_final, true},
    [MESSAGE__BODY_ASK] = {undecided_on_ask, true, true},
    [MESSAGE__BODY_QUERY] = {acceptor_on_query, true, true},
    [MESSAGE__BODY_REPORT] = {fanout_on_answer, true},
    [MESSAGE__BODY_AWAIT] = {holds_on_await, true},
    [MESSAGE__BODY_APPLIED] = {fanout_on_answer, true},
    [MESSAGE__BODY_TROUBLE] = {owner_tasks_on_trouble, true},
    [MESSAGE__BODY_FORWARD] = {door_on_forward, true},
    [MESSAGE__BODY_LOCAL] = {door_on_local, false},
    [MESSAGE__BODY_REPLY] = {fanout_on_answer, false},
    [MESSAGE__BODY_UPDATE_REPORT] = {owner_tasks_on_update_report, true},
};

static void dispatch(struct core *core, const struct peer *from, const Message *message)
{
    const struct route *route =
        (size_t)message->body_case < COUNT_OF(ROUTES) ? &ROUTES[message->body_case] : NULL;
    if (route && route->handle &&
        (message->id[0] ? id_parse(message->id, NULL) : !route->needs_id) &&
        (!route->needs_newest_store || peers_have_answered(core)))
        route->handle(core, from, message);
}

static void create_entry(struct entry *entry)
{
    paxos_create_entry(entry);
    partition_entry_create(entry);
    indexes_create_entry(entry);
}

static void store_entry(struct core *core, const struct entry *entry, StoredEntry *stored)
{
    paxos_store_entry(core, entry, stored);
    partition_entry_store(core, entry, stored);
    indexes_store_entry(entry, stored);
}

void layers_destroy_entry(struct core *core, struct entry *entry)
{
    paxos_end_work(entry);
    owner_tasks_end(core, entry);
    partition_entry_destroy(core, entry);
    paxos_destroy_entry(core, entry);
    tally_update(core, entry, NULL);
    indexes_destroy_entry(core, entry);
    entry_destroy(core, entry);
}

static void remove_entry(struct core *core, struct entry *entry)
{
    const char *id = arena_strdup(core->arena, entry->id);
    layers_destroy_entry(core, entry);
    persist_entry_removal(core, id);
}

static void review_entry(struct core *core, struct entry *entry)
{
    if (!record_controller_review(core, entry))
        remove_entry(core, entry);
}

static void on_peer_lost(struct core *core, const struct peer *peer)
{
    record_controller_review_owned_by(core, peer, false);
}

/* Either side may have missed messages, so the records that either owns are reviewed. */
static void on_peer_back(struct core *core, const struct peer *peer, bool was_away)
{
    record_controller_review_owned_by(core, peer, true);
    record_controller_review_owned_by(core, core->self, was_away);
}

static void on_greeted(struct core *core)
{
    reconcile_resume(core);
    node_ops_review_soon(core);
}

const struct runtime_hooks RUNTIME_HOOKS = {
    .on_new_entry = create_entry,
    .store_entry = store_entry,
    .review_entry = review_entry,
    .on_message = dispatch,
    .on_answer = privacy_on_answer,
    .on_peer_lost = on_peer_lost,
    .on_peer_back = on_peer_back,
    .on_new_incarnation = record_controller_review_all,
    .on_greeted = on_greeted,
    .on_time_changed = reconcile_on_time_changed,
};

/* A peer that has an entry also keeps its closed record, so that the entry expires with the
 * record's history period. */
static bool keeps(struct core *core, const struct entry *entry, const Record *record)
{
    return partition_entry_needs(core, entry, record) ||
           (update_part(record, core->self->name) && !record_is_closed(record)) ||
           (entry && record_is_closed(record));
}

static struct words audience(struct arena *arena, const Record *record)
{
    struct words partitions = record_partitions(arena, record);
    PB_EACH (UpdatePart, part, record->update, parts)
        words_add(arena, &partitions, part->partition);
    return partitions;
}

static void on_value(struct core *core, struct entry *entry, const Record *record, bool is_chosen)
{
    indexes_update(core, entry, record, is_chosen);
    if (!is_chosen)
        return;
    tally_update(core, entry, record);
    record_controller_on_record(core, entry, record);
    if (!record)
        return;
    change_log_note(core, entry);
    updates_on_record(core, record);
}

static void on_final(struct core *core, struct entry *entry)
{
    if (!partition_entry_outlasts_id(entry)) {
        remove_entry(core, entry);
        return;
    }
    paxos_end_work(entry);
    owner_tasks_end(core, entry);
    paxos_clear_entry(core, entry);
    indexes_set_retry_key(core, entry, NULL, 0);
    partition_entry_on_final(core, entry);
}

/* Until the first poll, an unknown id may still turn out to be a reservation of the lost store. */
static bool is_busy(struct core *core)
{
    return core->identity->recovers_natives && !polling_status(core).seen;
}

static Record *next_value(struct core *core, struct entry *entry, const Record *current)
{
    return owner_tasks_draft(core, entry, current, true);
}

/* Earlier releases would misread these records. */
static struct jury_needs jury_needs(const Record *record)
{
    bool is_full = record_needs_full_jury(record);
    return (struct jury_needs){is_full, is_full || access_needs_operator(record->spec->access) ||
                                                record_has_resource_extensions(record)
                                            ? PROTOCOL_WITH_RESOURCES
                                            : 0};
}

static bool may_show(const Record *record, uint32_t protocol)
{
    return protocol >= PROTOCOL_WITH_RESOURCES || !record_has_resource_extensions(record);
}

const struct paxos_hooks PAXOS_HOOKS = {
    .may_show = may_show,
    .unpack = record_unpack,
    .audience = audience,
    .jury_needs = jury_needs,
    .expires_at = record_end,
    .is_due_between = record_is_due_between,
    .keeps = keeps,
    .on_value = on_value,
    .on_chosen = partition_entry_on_chosen,
    .on_final = on_final,
    .is_busy = is_busy,
    .recover_value = record_controller_recover,
    .on_jury_lost = recovered_record_follow,
    .on_takeover = record_controller_on_takeover,
    .next_value = next_value,
    .on_idle = owner_tasks_run_hooks,
};

const struct partition_hooks PARTITION_HOOKS = {
    .on_change = node_controller_on_change,
    .unhealthy_nodes = health_overlay,
    .nodes_not_ready = cloud_not_ready,
    .describe_cloud = cloud_describe_shard,
    .follows_nodes = node_ops_are_needed,
};
