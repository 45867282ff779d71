#include "owner/jury_change.h"

#include "owner/history.h"
#include "paxos/jury.h"
#include "plan/record.h"

bool jury_change_begin(struct core *core, Record *draft)
{
    if (record_is_closed(draft) || draft->n_next_jury)
        return false;
    struct juries wanted = juries_wanted(core, draft, record_partitions(core->arena, draft));
    if (juries_equal(wanted, JURIES_OF(draft)) || !juries_are_reachable(core, wanted))
        return false;
    draft->next_jury = wanted.jury;
    draft->n_next_jury = wanted.n_jury;
    return true;
}

bool jury_change_finish(struct core *core, Record *draft)
{
    if (!draft->n_next_jury)
        return false;
    draft->jury = draft->next_jury;
    draft->n_jury = draft->n_next_jury;
    draft->next_jury = NULL;
    draft->n_next_jury = 0;
    if (!juries_have_seat(JURIES_OF(draft), core->self))
        draft->owner = draft->jury[0]->peer;
    struct words members = juries_members(core, JURIES_OF(draft));
    history_add(core, draft, NULL, "jury",
                text_join(core->arena, members.items, MIN(members.count, JURY_MAX), ","));
    return true;
}
