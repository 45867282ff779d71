#include "core/core.h"

#include "api/door.h"
#include "api/indexes.h"
#include "core/layers.h"
#include "nodes/cloud.h"
#include "nodes/health.h"
#include "nodes/node_controller.h"
#include "nodes/node_ops.h"
#include "nodes/updates.h"
#include "owner/owner_tasks.h"
#include "owner/record_controller.h"
#include "partition/accounting.h"
#include "partition/admission.h"
#include "partition/inventory_update.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/reply.h"
#include "runtime/runtime.h"
#include "runtime/shell_call.h"

struct core *core_create(const struct core_config *config, uint64_t seed)
{
    struct core *core = runtime_create(config, seed, &RUNTIME_HOOKS);
    paxos_create(core, &PAXOS_HOOKS);
    partition_create(core, &PARTITION_HOOKS);
    node_controller_create(core);
    record_controller_create(core);
    indexes_create(core);
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    task_end_all(core);
    for (struct entry *entry; (entry = entry_first(core));)
        layers_destroy_entry(core, entry);
    indexes_destroy(core);
    record_controller_destroy(core);
    node_controller_destroy(core);
    partition_destroy(core);
    paxos_destroy(core);
    runtime_destroy(core);
}

static void start(struct core *core)
{
    identity_start(core);
    partition_start(core);
    record_controller_review_all(core);
    node_ops_review_soon(core);
}

static void handle(struct core *core, const struct event *event)
{
    switch (event->kind) {
    case EVENT_START:
        start(core);
        break;
    case EVENT_TICK:
        break;
    case EVENT_HANGUP:
        peers_on_hangup(core, peers_find(core, event->name));
        break;
    case EVENT_ENVELOPE:
        runtime_on_envelope(core, event->name, event->bytes);
        break;
    case EVENT_REQUEST:
        door_on_request(core, event->ticket, event->request);
        break;
    case EVENT_SYNCED:
        outbox_on_synced(core);
        break;
    case EVENT_STORE_FAILED:
        reply_on_store_failed(core, event->text);
        break;
    case EVENT_INVENTORY:
        inventory_on_poll(core, event->inventory, event->text);
        break;
    case EVENT_NATIVE_OP_DONE:
        reconcile_on_op_done(core, event);
        break;
    case EVENT_NODE_OP_DONE:
        node_controller_on_op_done(core, event);
        break;
    case EVENT_NOTIFIED:
        owner_tasks_on_notified(core, event);
        break;
    case EVENT_EXPANDED:
        owner_tasks_on_expanded(core, event);
        break;
    case EVENT_CONFIGURED:
        runtime_configure(core, event->config);
        node_controller_configure(core);
        polling_refresh(core);
        record_controller_review_all(core);
        node_ops_review_soon(core);
        break;
    case EVENT_CLOUD:
        cloud_on_answer(core, event->cloud);
        break;
    case EVENT_PROBED:
        (event->probe->action == PROBE__ACTION__UPDATE ? updates_on_acted : health_on_probed)(
            core, event->probe, event->text);
        break;
    case EVENT_ADMISSION:
        admission_on_answer(core, event);
        break;
    case EVENT_JOB_HISTORY:
        accounting_on_history(core, event->job_history, event->text);
        break;
    case EVENT_RULE_EXPANDED:
    case EVENT_PATCHED:
    case EVENT_ADMITTED:
        shell_call_on_answer(core, event);
        break;
    }
}

struct effects core_step(struct core *core, const struct event *event)
{
    runtime_begin_step(core, event);
    handle(core, event);
    return runtime_end_step(core);
}

int64_t core_wake_at(const struct core *core)
{
    return runtime_wake_at(core);
}

const uint64_t *core_paths(const struct core *core)
{
    return runtime_paths(core);
}
