#include "partition/hold_share.h"

#include "partition/claims.h"
#include "partition/hold_refusal.h"
#include "partition/inventory.h"
#include "partition/op_replace.h"
#include "partition/state.h"

/* Nodes whose cores differ all get as many cores as the smallest cores need. */
static bool fits_when_rounded(struct core *core, const struct view *view, const Want *want,
                              const nodeset *nodes)
{
    struct view unlimited = *view;
    Want exact = *want;
    unlimited.max_share = 0;
    exact.accounts = "";
    return roaring_bitmap_is_subset(nodes, vacancy_find(core->arena, &unlimited, &exact).free);
}

/* Returns why the native would have to be made again, or NULL. */
static const char *why_replaced(struct core *core, const char *id, const Want *want,
                                const nodeset *nodes)
{
    const struct occupant *own = claims_find_committed(core, id, want->slot);
    if (!own)
        return NULL;
    if (nodeset_is_empty(own->nodes) != nodeset_is_empty(nodes))
        return "add nodes to licences, or take them all away";
    if (!text_equal(amount_write(core->arena, own->amount), want->filter->amount))
        return "change how much of a node is reserved";
    if (own->amount && !roaring_bitmap_equals(own->nodes, nodes))
        return "change the nodes of a share";
    return own->amount && op_replace_may_collide(core, id, nodes, own->end, want->end)
               ? "extend a share into the time of another on its nodes"
               : NULL;
}

Held *hold_share_settle(struct core *core, const struct view *view, Want *want,
                        const nodeset *nodes)
{
    struct arena *arena = core->arena;
    const struct amount *asked = amount_read(arena, want->filter->amount);
    if (asked) {
        want->filter = arena_memdup(arena, want->filter, sizeof *want->filter);
        struct amount *rounded = amount_round(arena, asked, view->machine, nodes);
        /* A native that has its GPUs without a type is not made again for that. */
        const struct occupant *own = claims_find_committed(core, view->id, want->slot);
        if (!want->adopts[0] &&
            !(own && text_equal(amount_write(arena, own->amount), amount_write(arena, rounded))))
            amount_name_gpu_type(arena, rounded, view->machine, nodes);
        want->filter->amount = amount_write(arena, rounded);
        if (!fits_when_rounded(core, view, want, nodes))
            return hold_refusal(core, HELD__VERDICT__DENIED,
                                "the free nodes have different cores; choose one kind with --queue "
                                "or --require");
    }
    struct slot_jobs jobs = inventory_slot_jobs(core, view->id, want->slot);
    const char *why = view->fixes_cores && jobs.count > jobs.waiting
                          ? why_replaced(core, view->id, want, nodes)
                          : NULL;
    return why ? hold_prohibition(core, "has_jobs",
                                  arena_printf(arena,
                                               "its scheduler cannot %s while jobs run in it; wait "
                                               "for them, or book a second reservation",
                                               why))
               : NULL;
}
