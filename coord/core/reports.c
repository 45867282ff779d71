#include "core/reports.h"

#include "base/quantity.h"
#include "base/version.h"
#include "core/claims.h"
#include "core/cloud.h"
#include "core/complaint.h"
#include "core/create.h"
#include "core/entry.h"
#include "core/health.h"
#include "core/inventory.h"
#include "core/jury.h"
#include "core/polling.h"
#include "core/reconcile.h"
#include "core/upkeep.h"
#include "core/usage.h"
#include "plan/queues.h"

#define PAGE_ENTRIES 1000
#define PAGE_BYTES (2 << 20)
#define STATUS_LINES_MAX 20
#define SURVEY_JOBS_MAX 100000

static void list_shelf(struct core *core, const List *list, Reply *reply)
{
    bool by_name = list->name[0];
    const struct shelf *shelf = by_name ? entry_find_shelf(core->by_name, list->name)
                                        : entry_find_shelf(core->by_creator, list->creator);
    /* The newest are the ones that matter if there are too many. */
    for (const struct link *link = shelf ? shelf->tabs.previous : NULL;
         link && link != &shelf->tabs && reply->n_records < PAGE_ENTRIES; link = link->previous) {
        const struct tab *tab = CONTAINER_OF(link, const struct tab, link);
        const struct entry *entry = by_name ? CONTAINER_OF(tab, const struct entry, by_name)
                                            : CONTAINER_OF(tab, const struct entry, by_creator);
        if (entry->chosen)
            PB_ADD(core->arena, reply, records, entry->chosen->bytes);
        else
            PB_ADD(core->arena, reply, undecided, pb_text(entry->id));
    }
    reply->creating = by_name ? 0 : create_count_under_way(core, list->creator);
}

static struct entry *resume_at(struct core *core, const List *list)
{
    PB_EACH (Cursor, cursor, list, cursors) {
        if (!text_equal(cursor->peer, core->self->name))
            continue;
        struct entry *entry = entry_find(core, cursor->id);
        if (entry)
            return entry;
        for (entry = core->entries; entry && entry->position < cursor->position;)
            entry = entry->hh.next;
        return entry;
    }
    return core->entries;
}

static void list_page(struct core *core, const List *list, Reply *reply)
{
    struct entry *entry = resume_at(core, list);
    for (size_t seen = 0, bytes = 0; entry && seen < PAGE_ENTRIES && bytes < PAGE_BYTES;
         entry = entry->hh.next, seen++) {
        const Record *record = entry_record(core, entry);
        /* After a crash, a write may have been acknowledged and no peer know that it was chosen. */
        if (entry->accepted)
            PB_ADD(core->arena, reply, undecided, entry->id);
        /* A closed record is sent too if another peer might still list an older one as live. */
        if (!record || (!list->with_past && record->phase != PHASE__LIVE && record->n_jury == 1 &&
                        record->revision <= 2))
            continue;
        PB_ADD(core->arena, reply, records, entry->chosen->bytes);
        bytes += entry->chosen->bytes.len;
    }
    if (entry) {
        Cursor *cursor = PB_NEW(core->arena, cursor);
        cursor->id = entry->id;
        cursor->position = entry->position;
        PB_ADD(core->arena, reply, cursors, cursor);
    }
}

static PeerStatus *status(struct core *core)
{
    PeerStatus *status = PB_NEW(core->arena, peer_status);
    status->version = RESV_VERSION;
    status->incarnation = core->identity.incarnation;
    status->scheduler = core->config.gateway->type;
    status->scheduler_error = polling_trouble(core);
    status->store_error = core->outbox.store_error.text;
    status->node_count = nodeset_count(machine_present(core->machine));
    status->usable_count = nodeset_count(machine_usable(core->machine));
    status->stored = HASH_COUNT(core->entries);
    status->claims = core->claim_count;
    status->undecided_claims = core->held_count;
    status->recovering = core->identity.takes_back || core->now_ms < core->recovers_until;
    status->syncs = core->outbox.synced;
    status->messages = core->outbox.messages;
    status->scheduler_calls = core->scheduler.calls + core->scheduler.polls;
    status->observes = core->config.policy->observes;
    status->clock_ms = (uint64_t)core->wall_ms;
    status->cluster_digest = core->config.cluster_digest;
    struct words would = {0};
    if (status->observes) {
        upkeep_list_would(core, &would, STATUS_LINES_MAX);
        reconcile_list_would(core, &would, STATUS_LINES_MAX);
    }
    PB_SET_WORDS(status, would, would);
    struct words differences = {0}, lookalikes = core->scheduler.lookalikes;
    words_add_copies(core->arena, &differences, core->scheduler.extended);
    complaint_list(core, &differences, STATUS_LINES_MAX);
    PB_SET_WORDS(status, differences, differences);
    lookalikes.count = status->recovering ? 0 : MIN(lookalikes.count, STATUS_LINES_MAX);
    PB_SET_WORDS(status, lookalikes, lookalikes);
    PB_SET_WORDS(status, unhealthy, health_list_failures(core, STATUS_LINES_MAX));
    return status;
}

static NodeGroup *part_of(struct core *core, const NodeGroup *group, const nodeset *nodes)
{
    NodeGroup *part = arena_memdup(core->arena, group, sizeof *group);
    part->nodes = machine_fold(core->arena, core->machine, nodes);
    part->node_count = nodeset_count(nodes);
    return part;
}

static PartitionNodes *nodes(struct core *core)
{
    static const char *const states[] = {"maintenance", "reserved", "busy", "free"};
    struct arena *arena = core->arena;
    nodeset *in_state[] = {nodeset_new(arena), nodeset_new(arena), nodeset_new(arena),
                           nodeset_copy(arena, machine_present(core->machine))};
    struct occupants present = calendar_during(arena, core->calendar, core->now, core->now + 1);
    for (size_t i = 0; i < present.count; i++) {
        const struct occupant *occupant = present.items[i];
        if (occupant->use != USE_WANTED && occupant->use != USE_SHORTAGE)
            nodeset_add_all(in_state[occupant->maintenance      ? 0
                                     : occupant->use == USE_JOB ? 2
                                                                : 1],
                            occupant->nodes);
    }
    PartitionNodes *result = PB_NEW(arena, partition_nodes);
    for (size_t i = 0; i < machine_group_count(core->machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(core->machine, i, &members);
        nodeset *rest = nodeset_copy(arena, members);
        for (size_t k = 0; k < COUNT_OF(states) && !nodeset_is_empty(rest); k++) {
            const nodeset *these =
                nodeset_and(arena, rest, group->unusable[0] ? rest : in_state[k]);
            if (nodeset_is_empty(these))
                continue;
            NodeUse *use = PB_NEW(arena, node_use);
            use->group = part_of(core, group, these);
            use->state = group->unusable[0] ? group->unusable : pb_text(states[k]);
            PB_ADD(arena, result, uses, use);
            nodeset_remove_all(rest, these);
        }
    }
    return result;
}

static bool has_predecessor(struct core *core, const struct claim *claim)
{
    const struct occupant *own = &claim->occupant;
    struct occupants before =
        calendar_during(core->arena, core->calendar, own->start - HOUR, own->start);
    for (size_t i = 0; i < before.count; i++) {
        const struct occupant *other = before.items[i];
        if (other->use == USE_COMMITTED && claim_of(other)->entry != claim->entry &&
            other->end <= own->start && roaring_bitmap_intersect(other->nodes, own->nodes))
            return true;
    }
    return false;
}

static void describe_nodes(struct core *core, const struct claim *claim, JobReport *survey)
{
    struct arena *arena = core->arena;
    const nodeset *nodes = claim->occupant.nodes, *members;
    for (size_t i = 0; i < machine_group_count(core->machine); i++) {
        const NodeGroup *group = machine_group(core->machine, i, &members);
        if (roaring_bitmap_intersect(members, nodes))
            PB_ADD(arena, survey, groups, part_of(core, group, nodeset_and(arena, members, nodes)));
    }
    for (size_t i = 0; i < machine_queue_count(core->machine); i++) {
        const Queue *queue = machine_queue(core->machine, i, &members);
        if (roaring_bitmap_intersect(members, nodes))
            PB_ADD(arena, survey, queues, (Queue *)queue);
    }
    struct words names = claim_queues(arena, claim);
    if (!names.count) {
        struct queues all = queues_open(arena, core->machine, PB_NEW(arena, filter), NULL, 1, 0);
        names = queues_cover(arena, &all, nodes, names);
    }
    if (names.count != 1 || !text_equal(names.items[0], machine_default_queue(core->machine)))
        survey->queue = text_join(arena, names.items, names.count, ",");
}

static JobReport *survey(struct core *core, const char *id)
{
    JobReport *survey = PB_NEW(core->arena, job_report);
    survey->gateway = (Gateway *)core->config.gateway;
    survey->error = polling_trouble(core);
    survey->jobs = inventory_jobs_of(core, id, &survey->n_jobs);
    survey->n_jobs = MIN(survey->n_jobs, SURVEY_JOBS_MAX);
    struct entry *entry = entry_find(core, id);
    const Record *record = entry ? entry_record(core, entry) : NULL;
    const struct claim *next = NULL, *to_begin = NULL;
    for (const struct claim *claim = entry ? entry->claims : NULL; claim; claim = claim->next) {
        const Slot *slot = record ? record_slot(record, claim->occupant.slot) : NULL;
        if (!(slot && slot->begun) &&
            (!to_begin || claim->occupant.start < to_begin->occupant.start))
            to_begin = claim;
        if (claim_is_committed(claim) && claim->occupant.end > core->now &&
            (!next || claim->occupant.start < next->occupant.start))
            next = claim;
    }
    survey->predecessor = to_begin && has_predecessor(core, to_begin);
    if (next)
        describe_nodes(core, next, survey);
    if (inventory_natives_of(core, id))
        PB_SHARE(survey, inventory_natives_of(core, id), natives);
    survey->last_job_at = entry ? reconcile_last_job_at(entry) : 0;
    return survey;
}

static JobReport *survey_foreign(struct core *core)
{
    JobReport *found = survey(core, "");
    const Inventory *all = inventory_foreign(core);
    char id[ID_LENGTH_MAX + 1];
    PB_SHARE(found, all, natives);
    PB_EACH (Job, job, all, jobs)
        if (job->native[0] && !job->stranded && !id_of_native(job->native, id) &&
            found->n_jobs < SURVEY_JOBS_MAX)
            PB_ADD(core->arena, found, jobs, job);
    return found;
}

void reports_answer(struct core *core, struct peer *from, const Message *message)
{
    const Request *request = message->local;
    Reply *reply = reply_new(core);
    if (request->body_case == REQUEST__BODY_LIST &&
        (request->list->name[0] || request->list->creator[0]))
        list_shelf(core, request->list, reply);
    else if (request->body_case == REQUEST__BODY_LIST)
        list_page(core, request->list, reply);
    else if (request->body_case == REQUEST__BODY_STATUS)
        PB_ADD(core->arena, reply, peers, status(core));
    else if (request->body_case == REQUEST__BODY_NODES)
        PB_ADD(core->arena, reply, partitions, nodes(core));
    else if (request->body_case == REQUEST__BODY_JOB_QUERY)
        PB_ADD(core->arena, reply, job_reports, survey(core, message->id));
    else if (request->body_case == REQUEST__BODY_FOREIGN)
        PB_ADD(core->arena, reply, job_reports, survey_foreign(core));
    else if (request->body_case == REQUEST__BODY_CLOUD)
        cloud_report(core, reply);
    else if (request->body_case == REQUEST__BODY_USAGE)
        usage_report(core, request->usage, reply);
    reply_send(core, (struct origin){from, message->ticket}, reply);
}

void reports_on_local(struct core *core, struct peer *from, const Message *message)
{
    Request__BodyCase body = message->local->body_case;
    bool needs_scheduler = body == REQUEST__BODY_NODES || body == REQUEST__BODY_JOB_QUERY ||
                           body == REQUEST__BODY_FOREIGN;
    if (!needs_scheduler || !polling_defer(core, from, message))
        reports_answer(core, from, message);
}
