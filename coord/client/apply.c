#include "client/apply.h"

#include "base/hostlist.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/amount.h"
#include "plan/record.h"
#include "view/format.h"

/* A declaration, and the reservation that has its name. */
struct match {
    struct arena *arena;
    const struct declaration *wanted;
    const Record *record;
    int64_t now;
};

/* Earlier releases did not note who was an operator, so for their records the set's name has to
 * do. */
static bool is_managed(const Record *record, const Caller *caller, const char *set)
{
    if (text_equal(record->creator, caller->user))
        return true;
    if (record->creator_role == CREATOR_ROLE__UNRECORDED)
        return caller->is_operator && text_equal(record->spec->declared_in, set);
    return caller->is_operator && record->creator_role == CREATOR_ROLE__OPERATOR;
}

/* A reservation that has begun cannot start again, so any start that is past will do. */
static bool has_same_start(struct match match)
{
    int64_t wanted = match.wanted->order.patch->start;
    if (match.wanted->spec->series->rule[0])
        return wanted == match.record->spec->series->first_start;
    int64_t start = match.record->slots[0]->start;
    return wanted == start || (wanted <= match.now && start <= match.now);
}

static bool has_same_days(struct match match)
{
    const Series *is = match.record->spec->series, *should = match.wanted->spec->series;
    return has_same_start(match) && text_equal(should->rule, is->rule) &&
           text_equal(should->zone, is->zone);
}

static bool has_same_window(struct match match)
{
    const Patch *wanted = match.wanted->order.patch;
    const Series *series = match.record->spec->series;
    return has_same_days(match) &&
           (series->rule[0] ? wanted->end - wanted->start == series->duration
                            : wanted->end == match.record->slots[0]->end);
}

/* The daemon stores named hosts by partition. This puts them back into one list, if the declaration
 * names any without a partition. */
static Need *as_declared(struct arena *arena, const Need *need, const Need *declared)
{
    Need *plain = pb_copy(arena, need);
    struct words hosts = {0};
    if (!need_share(declared, "") || !need_is_named(need) || !need->n_shares)
        return plain;
    PB_EACH (Share, share, need, shares)
        words_add_copies(arena, &hosts, hostlist_names(arena, share->hosts));
    plain->n_shares = 1;
    plain->shares[0]->partition = "";
    plain->shares[0]->hosts = hostlist_fold(arena, hosts, HOSTLIST_SHORT);
    return plain;
}

static bool has_same_nodes(struct match match)
{
    const Need *should = match.wanted->spec->need;
    Need *is = as_declared(match.arena, match.record->spec->need, should);
    is->filter->amount = should->filter->amount;
    is->licenses = should->licenses;
    return pb_equal(match.arena, is, as_declared(match.arena, should, should));
}

static bool has_same_need(struct match match)
{
    const Need *is = match.record->spec->need, *should = match.wanted->spec->need;
    return has_same_nodes(match) && text_equal(is->filter->amount, should->filter->amount) &&
           text_equal(is->licenses, should->licenses);
}

/* Maintenance may name no one, and then keeps those whom it has. */
static const Access *wanted_access(struct match match)
{
    const Access *access = match.wanted->spec->access;
    return access->n_users || access->n_accounts ? access : match.record->spec->access;
}

static char *joined(struct arena *arena, struct words words)
{
    return text_join(arena, words.items, words.count, ",");
}

static char *describe_window(struct arena *arena, int64_t start, int64_t end, const Series *series)
{
    return arena_printf(arena, "%s%s%s", moment_window(arena, start, end),
                        series->rule[0] ? " " : "", series->rule);
}

static char *describe_wanted_window(struct arena *arena, const struct declaration *wanted)
{
    return describe_window(arena, wanted->order.patch->start, wanted->order.patch->end,
                           wanted->spec->series);
}

static void note(struct arena *arena, struct words *differences, const char *what, const char *is,
                 const char *should)
{
    if (!text_equal(is, should))
        words_add(arena, differences,
                  arena_printf(arena, "%s: %s -> %s", what, is[0] ? is : "none",
                               should[0] ? should : "none"));
}

static struct words find_differences(struct match match)
{
    struct arena *arena = match.arena;
    const Spec *is = match.record->spec, *should = match.wanted->spec;
    const Access *access = wanted_access(match);
    const Series *series = is->series;
    const Slot *slot = record_current_slot(match.record, match.now);
    struct words found = {0};
    if (!has_same_window(match))
        note(arena, &found, "when",
             series->rule[0] ? describe_window(arena, series->first_start,
                                               series->first_start + series->duration, series)
                             : describe_window(arena, slot->start, slot->end, series),
             arena_printf(arena, "%s %s", describe_wanted_window(arena, match.wanted),
                          should->series->zone));
    note(arena, &found, "share", amount_describe(arena, is->need->filter->amount),
         amount_describe(arena, should->need->filter->amount));
    note(arena, &found, "licenses", is->need->licenses, should->need->licenses);
    if (!has_same_nodes(match))
        note(arena, &found, "nodes", slot ? format_shares(arena, slot) : "", "as the file asks");
    note(arena, &found, "users", joined(arena, PB_WORDS(is->access, users)),
         joined(arena, PB_WORDS(access, users)));
    note(arena, &found, "accounts", joined(arena, PB_WORDS(is->access, accounts)),
         joined(arena, PB_WORDS(access, accounts)));
    note(arena, &found, "magnetic", is->access->magnetic ? "yes" : "no",
         should->access->magnetic ? "yes" : "no");
    note(arena, &found, "flex", is->access->flex ? "yes" : "no",
         should->access->flex ? "yes" : "no");
    note(arena, &found, "managers", joined(arena, PB_WORDS(is, managers)),
         joined(arena, PB_WORDS(should, managers)));
    note(arena, &found, "mail", joined(arena, PB_WORDS(is, mail)),
         joined(arena, PB_WORDS(should, mail)));
    note(arena, &found, "reason", is->reason, should->reason);
    note(arena, &found, "remind", duration_format(arena, is->remind),
         duration_format(arena, should->remind));
    note(arena, &found, "release-idle", duration_format(arena, is->release_idle),
         duration_format(arena, should->release_idle));
    note(arena, &found, "file", is->declared_in, should->declared_in);
    return found;
}

static void set_whole_need(NeedChange *change, const Need *need, const Need *old)
{
    /* A resvd of an earlier release cannot take a patch that mentions these. */
    if (need->filter->amount[0] || old->filter->amount[0])
        patch_set_text(change->amount, need->filter->amount);
    if (need->licenses[0] || old->licenses[0])
        patch_set_text(change->licenses, need->licenses);
    change->drops_nodes = need_has_no_nodes(need);
    patch_set_nodes(change, need);
    patch_set_list(change->partitions, PB_WORDS(need, partitions));
    patch_set_flag(change->spread, need->spread);
    patch_set_number(change->cpus, need->filter->cpus);
    patch_set_number(change->memory_mb, need->filter->memory_mb);
    patch_set_number(change->gpus, need->filter->gpus);
    patch_set_text(change->queue, need->filter->queue);
    patch_set_text(change->require, need->filter->require);
    patch_set_list(change->prefer, PB_WORDS(need->filter, prefer));
    patch_set_list(change->tolerate, PB_WORDS(need->filter, tolerate));
}

static void set_window(Patch *patch, struct match match)
{
    const Patch *wanted = match.wanted->order.patch;
    const Series *series = match.wanted->spec->series;
    if (!series->rule[0]) {
        patch->start = wanted->start > match.now ? wanted->start
                       : has_same_start(match)   ? 0
                                                 : match.now;
        patch->end = wanted->end;
        return;
    }
    patch->duration = wanted->end - wanted->start;
    if (has_same_days(match))
        return;
    patch->start = wanted->start;
    patch_set_text(patch->spec->rule, series->rule);
    patch_set_text(patch->spec->zone, series->zone);
}

/* What the declaration leaves out goes back to its default. */
static Patch *make_patch(struct match match)
{
    const Spec *should = match.wanted->spec;
    const Access *access = wanted_access(match);
    Patch *patch = PB_NEW(match.arena, patch);
    patch_set_text(patch->spec->reason, should->reason);
    patch_set_list(patch->spec->users, PB_WORDS(access, users));
    patch_set_list(patch->spec->accounts, PB_WORDS(access, accounts));
    /* A resvd of an earlier release cannot take a patch that mentions these. */
    if (should->access->magnetic != match.record->spec->access->magnetic)
        patch_set_flag(patch->spec->magnetic, should->access->magnetic);
    if (should->access->flex != match.record->spec->access->flex)
        patch_set_flag(patch->spec->flex, should->access->flex);
    if (should->n_managers || match.record->spec->n_managers)
        patch_set_list(patch->spec->managers, PB_WORDS(should, managers));
    patch_set_list(patch->spec->mail, PB_WORDS(should, mail));
    patch_set_number(patch->spec->remind, (uint64_t)should->remind);
    patch_set_number(patch->spec->release_idle, (uint64_t)should->release_idle);
    patch_set_text(patch->spec->declared_in, should->declared_in);
    patch_set_flag(patch->spec->allow_absent, should->allow_absent);
    if (!has_same_need(match))
        set_whole_need(patch->need, should->need, match.record->spec->need);
    if (!has_same_window(match))
        set_window(patch, match);
    return patch;
}

static bool check_match(struct match match, Failure *failure)
{
    const Spec *is = match.record->spec, *should = match.wanted->spec;
    if (is->kind != should->kind || !is->series->rule[0] != !should->series->rule[0] ||
        is->rolling || spec_is_urgent(is) || is->replaces_busy || is->floats_ahead)
        return failure_refuse(
            match.arena, failure, "exists",
            "%s%s has that name and is of another kind; give this one another name",
            match.wanted->origin, match.record->id);
    if (is->declared_in[0] && !text_equal(is->declared_in, should->declared_in))
        return failure_refuse(match.arena, failure, "exists",
                              "%s%s has that name and belongs to the file named '%s'",
                              match.wanted->origin, match.record->id, is->declared_in);
    return true;
}

/* One that is in the set already goes before any other with the name. */
static bool find_match(struct match *match, struct records records, Failure *failure)
{
    const Spec *should = match->wanted->spec;
    struct records named = {0}, declared = {0};
    for (size_t i = 0; i < records.count; i++) {
        const Spec *is = records.items[i]->spec;
        struct records *group =
            text_equal(is->declared_in, should->declared_in) ? &declared : &named;
        if (text_equal(is->name, should->name))
            ARENA_PUSH(match->arena, group->items, group->count, records.items[i]);
    }
    named = declared.count ? declared : named;
    if (named.count > 1)
        return failure_set(match->arena, failure, FAILURE__STATUS__BAD_INPUT, "ambiguous_name",
                           "%sboth %s and %s have that name; rename or delete one",
                           match->wanted->origin, named.items[0]->id, named.items[1]->id);
    match->record = named.count ? named.items[0] : NULL;
    return !match->record || check_match(*match, failure);
}

static void plan_alter(struct match match, struct apply_plan *plan)
{
    struct apply_step step = {APPLY_ALTER,  match.wanted->spec->name, match.wanted->origin,
                              match.record, {make_patch(match)},      find_differences(match)};
    if (step.differences.count)
        ARENA_PUSH(match.arena, plan->steps, plan->count, step);
}

/* A single reservation that should have begun is booked from now, and one that is over is not. */
static void plan_create(struct match match, struct apply_plan *plan)
{
    const struct declaration *wanted = match.wanted;
    struct apply_step step = {APPLY_CREATE, wanted->spec->name, wanted->origin, NULL,
                              wanted->order};
    Patch *patch = step.order.patch = pb_copy(match.arena, wanted->order.patch);
    if (!wanted->spec->series->rule[0] && patch->end <= match.now)
        return;
    if (!wanted->spec->series->rule[0] && patch->start <= match.now)
        patch->start = 0;
    words_add(match.arena, &step.differences, describe_wanted_window(match.arena, wanted));
    ARENA_PUSH(match.arena, plan->steps, plan->count, step);
}

static void plan_deletes(struct arena *arena, struct declarations all, struct records records,
                         struct apply_plan *plan)
{
    struct words names = {0};
    for (size_t i = 0; i < all.count; i++)
        words_add(arena, &names, all.items[i].spec->name);
    words_sort(&names);
    for (size_t i = 0; i < records.count; i++) {
        const Spec *spec = records.items[i]->spec;
        if (text_equal(spec->declared_in, all.name) && !words_have_sorted(names, spec->name))
            ARENA_PUSH(arena, plan->steps, plan->count,
                       ((struct apply_step){APPLY_DELETE, spec->name, "", records.items[i]}));
    }
}

/* Deletes come first and creates last, so that each finds the room that the others leave. */
bool apply_make_plan(struct arena *arena, struct declarations all, const struct site_list *list,
                     int64_t now, struct apply_plan *plan, Failure *failure)
{
    const Caller *caller = list->reply->caller;
    struct records managed = {0};
    struct apply_plan creates = {0};
    *plan = (struct apply_plan){0};
    if (list->silent.count || list->undecided)
        return failure_refuse(arena, failure, "partition_unavailable",
                              "not every peer answers, so what the site has is not known. Nothing "
                              "was changed; see 'resv status'");
    for (size_t i = 0; i < list->records.count; i++)
        if (is_managed(list->records.items[i], caller, all.name))
            ARENA_PUSH(arena, managed.items, managed.count, list->records.items[i]);
    plan_deletes(arena, all, managed, plan);
    for (size_t i = 0; i < all.count; i++) {
        struct match match = {arena, &all.items[i], NULL, now};
        if (!find_match(&match, managed, failure))
            return false;
        if (match.record)
            plan_alter(match, plan);
        else
            plan_create(match, &creates);
    }
    for (size_t i = 0; i < creates.count; i++)
        ARENA_PUSH(arena, plan->steps, plan->count, creates.steps[i]);
    return true;
}
