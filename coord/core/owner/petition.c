#include "owner/petition.h"

#include "base/moment.h"
#include "owner/history.h"
#include "owner/lifecycle.h"
#include "plan/record.h"
#include "plan/spec.h"

static void close_as(Record *draft, Phase phase, int64_t now)
{
    draft->phase = phase;
    draft->closed_at = now;
}

void petition_answer(struct core *core, const Request *request, Record *draft)
{
    draft->petition->answered_by = request->caller->user;
    draft->petition->remark = request->alter->remark;
    if (request->alter->answer == ANSWER__REJECT) {
        close_as(draft, PHASE__REJECTED, core->clock->now);
        return;
    }
    draft->phase = PHASE__LIVE;
    draft->granted_by = request->caller->user;
    draft->named_at_ms = draft->spec->name[0] ? (uint64_t)core->clock->wall_ms : 0;
}

/* "8 nodes (10 were asked for), 2027-03-01 08:00 to 12:00 UTC" */
static char *describe_approval(struct arena *arena, const Record *request, const Record *draft)
{
    const Slot *slot = draft->slots[0], *asked = request->slots[0];
    uint32_t count = slot_node_count(slot), wanted = spec_most_nodes(arena, request->spec->need);
    struct text text = {.arena = arena};
    text_add(&text, need_describe_size(arena, draft->spec->need, count));
    if (count != wanted)
        text_addf(&text, " (asked for: %u)", wanted);
    text_addf(&text, ", %s", moment_window(arena, slot->start, slot->end));
    if (!request->petition->earliest && (slot->start != asked->start || slot->end != asked->end))
        text_addf(&text, " (asked for: %s)", moment_window(arena, asked->start, asked->end));
    if (draft->petition->remark[0])
        text_addf(&text, ": %s", draft->petition->remark);
    return text.bytes;
}

void petition_complete(struct core *core, const Request *request, const Record *current,
                       Record *draft)
{
    bool approves = request->alter->answer == ANSWER__APPROVE;
    const char *action = approves ? "approve" : "reject",
               *detail = !approves        ? request->alter->remark
                         : draft->n_slots ? describe_approval(core->arena, current, draft)
                                          : "";
    history_add(core, draft, request->caller, action, detail);
    draft->history[draft->n_history - 1]->fingerprint = request->alter->fingerprint;
    history_queue_event(core, draft, action, NULL, detail);
    if (!approves)
        return;
    /* From here on only those who have asked for mail get any. */
    draft->petition->is_approved = true;
    PB_EACH (Slot, slot, draft, slots)
        lifecycle_reset_reminders(core, draft, slot);
    history_queue_event(core, draft, "confirm", NULL, "");
    history_note_health(core, draft, NULL, "");
    path_note_if(core, PATH_APPROVED, !request->dry_run);
}

bool petition_lapse(struct core *core, Record *draft)
{
    if (draft->phase != PHASE__REQUESTED || core->clock->passed < draft->petition->lapses_at)
        return false;
    close_as(draft, PHASE__LAPSED, core->clock->passed);
    history_add_event(core, draft, "lapse", NULL, "no operator answered in time");
    return true;
}
