#include "paxos/audit.h"

#include "paxos/read.h"
#include "paxos/state.h"

#define AUDIT_SOON_MS 1000
#define AUDIT_AGAIN_MS 2000

struct audit {
    struct task task;
    char id[ID_LENGTH_MAX + 1];
};

static void unlink_audit(void *task)
{
    review_end_background(((struct task *)task)->core);
}

static void on_read(void *task, enum found found, const Record *record)
{
    (void)record;
    struct audit *audit = task;
    struct core *core = audit->task.core;
    struct entry *entry = entry_find(core, audit->id);
    task_end(audit);
    if (!entry)
        return;
    struct paxos_entry *paxos = entry->paxos;
    paxos->auditing = false;
    paxos->audited |= found == FOUND_NEWEST;
    /* An audit that was asked for meanwhile stays due. */
    if (paxos->audit_at > core->clock->now_ms)
        paxos->audit_at = found == FOUND_NEWEST ? 0 : core->clock->now_ms + AUDIT_AGAIN_MS;
    review_soon(core, entry);
}

static void start(struct core *core, struct entry *entry)
{
    struct audit *audit = task_start(core, NULL, sizeof *audit);
    audit->task.unlink = unlink_audit;
    memcpy(audit->id, entry->id, strlen(entry->id));
    read_audit(&audit->task, entry->id, on_read);
    review_begin_background(core);
    entry->paxos->auditing = true;
    entry->paxos->audit_at = core->clock->now_ms + READ_MS_MAX + AUDIT_AGAIN_MS;
}

void audit_review(struct core *core, struct entry *entry, struct wake *wake)
{
    struct paxos_entry *paxos = entry->paxos;
    int64_t period_ms = core->config->audit_ms;
    if (!paxos->audit_at || paxos->audit_at == NEVER)
        paxos->audit_at = core->clock->now_ms + random_draw_between(core, period_ms / 2, period_ms);
    if (paxos->auditing)
        return;
    if (core->clock->now_ms >= paxos->audit_at)
        start(core, entry);
    else
        wake_at(wake, paxos->audit_at);
}

void audit_now(struct core *core, struct entry *entry)
{
    entry->paxos->audit_at = core->clock->now_ms;
}

void audit_bring_forward(struct core *core, struct entry *entry)
{
    entry->paxos->audit_at = MIN(entry->paxos->audit_at, core->clock->now_ms + AUDIT_SOON_MS);
}

void audit_soon(struct core *core, struct entry *entry)
{
    if (entry->paxos->auditing)
        return;
    if (!entry->paxos->audit_at)
        entry->paxos->audit_at = NEVER;
    audit_bring_forward(core, entry);
}

bool audit_is_scheduled(const struct entry *entry)
{
    return entry->paxos->audit_at && entry->paxos->audit_at != NEVER;
}

void audit_never(struct entry *entry)
{
    entry->paxos->audit_at = NEVER;
}

bool audit_is_off(const struct entry *entry)
{
    return entry->paxos->audit_at == NEVER;
}

bool audit_has_passed(const struct entry *entry)
{
    return entry->paxos->audited;
}
