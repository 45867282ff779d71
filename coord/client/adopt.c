#include "client/adopt.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "patch/occurrences.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "plan/spec.h"

struct joining {
    struct arena *arena;
    struct adopt_request request;
    int64_t now;
    Failure *failure;
    Create *create;
    const Native *first;
    struct counts licenses;
    bool has_unlike_amounts, needs_its_amount;
};

struct adopt_obstacle adopt_find_obstacle(struct arena *arena, const Native *native)
{
    const char *unkept = arena_printf(arena, "has what resv cannot keep: %s", native->unkept);
    if (native->of_other_site)
        return (struct adopt_obstacle){"belongs to another resv site", "change it there"};
    if (!native->nodes[0] && !native->licenses[0])
        return (struct adopt_obstacle){native->unkept[0] ? unkept : "has no nodes",
                                       "leave it to the scheduler"};
    if (native->repeats && native->recurrence != NATIVE__RECURRENCE__FLOATING)
        return (struct adopt_obstacle){
            arena_printf(arena, "repeats%s%s", native->unkept[0] ? ": " : "", native->unkept),
            "only a single window can be adopted, so delete it, and book the series with --repeat"};
    if (!native->unkept[0])
        return (struct adopt_obstacle){NULL, NULL};
    return (struct adopt_obstacle){
        unkept, arena_printf(arena, "take that off with 'scontrol update'%s, or leave it to Slurm",
                             strstr(native->unkept, "PURGE_COMP")
                                 ? " (resv's --release-idle does what PURGE_COMP does)"
                                 : "")};
}

/* PBS, whose natives are the approximate ones, also writes R5 as R5.server. */
static bool has_name(struct arena *arena, const Native *native, const char *name)
{
    return text_equal(native->name,
                      native->approximate ? arena_strndup(arena, name, strcspn(name, ".")) : name);
}

/* Sets the share's partition. */
static const Native *find_native(struct joining *joining, const char *typed, Share *share)
{
    struct arena *arena = joining->arena;
    const Reply *foreign = joining->request.foreign;
    const char *at = strrchr(typed, '@'),
               *name = at ? arena_strndup(arena, typed, (size_t)(at - typed)) : typed;
    const Native *found = NULL;
    PB_EACH (JobReport, report, foreign, job_reports) {
        PB_EACH (Native, native, report, natives) {
            if (!has_name(arena, native, name) || (at && !text_equal(at + 1, report->partition)))
                continue;
            if (found && !text_equal(share->partition, report->partition)) {
                failure_set(arena, joining->failure, FAILURE__STATUS__BAD_INPUT, "ambiguous_name",
                            "both %s and %s have a reservation %s; write %s@PARTITION",
                            share->partition, report->partition, native->name, native->name);
                return NULL;
            }
            found = found ? found : native;
            share->partition = report->partition;
        }
    }
    if (!found)
        failure_refuse(
            arena, joining->failure, "not_found",
            "no scheduler%s has a reservation '%.80s' of its own; 'resv adopt' lists them",
            foreign->n_silent ? " that answers" : "", typed);
    return found;
}

/* A job must match both the users and the accounts, so a list that only one of the two has would
 * shut the other's users out. PBS has no accounts. */
static bool check_access(struct joining *joining, const Native *native)
{
    const Native *first = joining->first;
    const SpecChange *given = joining->request.patch->spec;
    if (native->access->magnetic != first->access->magnetic ||
        native->access->flex != first->access->flex ||
        (!given->users->is_set && (access_denies(native->access) || access_denies(first->access)) &&
         !access_has_same_lists(joining->arena, native->access, first->access)))
        return failure_bad_input(joining->arena, joining->failure,
                                 "%s and %s differ in MAGNETIC, FLEX or whom they deny; make them "
                                 "alike with 'scontrol update', or adopt them one by one",
                                 first->name, native->name);
    bool users_differ = !native->access->n_users != !first->access->n_users,
         accounts_differ = !native->access->n_accounts != !first->access->n_accounts &&
                           !native->approximate && !first->approximate;
    if ((users_differ && !given->users->is_set) || (accounts_differ && !given->accounts->is_set))
        return failure_bad_input(joining->arena, joining->failure,
                                 "only one of %s and %s names %s; say whom the joined one is for "
                                 "with --users and --accounts",
                                 first->name, native->name, users_differ ? "users" : "accounts");
    return true;
}

/* PBS's chunks can also be taken as whole hosts. */
static bool needs_its_amount(const Native *native)
{
    return native->amount[0] && (!native->approximate || native->licenses[0]);
}

static bool check_joinable(struct joining *joining, const Native *native)
{
    struct arena *arena = joining->arena;
    const Patch *patch = joining->request.patch;
    const Native *first = joining->first;
    bool same_start =
        native->start == first->start || MAX(native->start, first->start) <= joining->now;
    const char *differing = !same_start && !patch->start               ? "start"
                            : native->end != first->end && !patch->end ? "end"
                                                                       : NULL;
    if (differing)
        return failure_bad_input(arena, joining->failure,
                                 "%s and %s %s at different times; say which with --%s",
                                 first->name, native->name, differing, differing);
    if (native->maintenance != first->maintenance)
        return failure_bad_input(arena, joining->failure,
                                 "only one of %s and %s is maintenance; adopt them one by one",
                                 first->name, native->name);
    joining->has_unlike_amounts |= !text_equal(native->amount, first->amount);
    joining->needs_its_amount |= needs_its_amount(first) || needs_its_amount(native);
    if ((joining->has_unlike_amounts && joining->needs_its_amount) ||
        !native->nodes[0] != !first->nodes[0])
        return failure_bad_input(
            arena, joining->failure,
            "%s and %s do not have the same part of each node; adopt them one by one", first->name,
            native->name);
    if (native->start <= joining->now &&
        (patch->start ? patch->start : first->start) > joining->now)
        return failure_bad_input(arena, joining->failure,
                                 "%s has started, so its start cannot change", native->name);
    return check_access(joining, native);
}

static bool add_native(struct joining *joining, const char *typed, struct words *warnings)
{
    struct arena *arena = joining->arena;
    Spec *spec = joining->create->spec;
    Share *share = PB_NEW(arena, share);
    const Native *native = find_native(joining, typed, share);
    if (!native)
        return false;
    struct adopt_obstacle obstacle = adopt_find_obstacle(arena, native);
    if (obstacle.why)
        return failure_refuse(arena, joining->failure, "cannot_adopt", "%s %s; %s", typed,
                              obstacle.why, obstacle.cure);
    joining->first = joining->first ? joining->first : native;
    if (!check_joinable(joining, native))
        return false;
    if (need_share(spec->need, share->partition))
        return failure_bad_input(
            arena, joining->failure,
            "two of them are in %s, and only one from each partition can be joined",
            share->partition);
    if (strstr(native->description, ",ALL_NODES"))
        words_add(arena, warnings,
                  arena_printf(
                      arena,
                      "%s keeps the nodes that it has; nodes that are added later will not join it",
                      native->name));
    share->native = native->name;
    share->hosts = native->nodes;
    PB_ADD(arena, spec->need, shares, share);
    struct counts licenses = counts_read(arena, native->licenses);
    for (size_t i = 0; i < licenses.count; i++)
        counts_add(arena, &joining->licenses,
                   arena_printf(arena, "%s:%s", share->partition, licenses.items[i].name),
                   licenses.items[i].count);
    PB_EACH (char, user, native->access, users)
        PB_ADD(arena, spec->access, users, user);
    PB_EACH (char, account, native->access, accounts)
        PB_ADD(arena, spec->access, accounts, account);
    return true;
}

static struct words sorted(struct words words)
{
    words_sort(&words);
    return words;
}

static bool fill_in(struct joining *joining)
{
    struct arena *arena = joining->arena;
    const Patch *patch = joining->request.patch;
    const Native *first = joining->first;
    Spec *spec = joining->create->spec;
    Slot *slot = PB_NEW(arena, slot);
    struct error error;
    slot->start = patch->start ? patch->start : first->start;
    slot->end = patch->end ? patch->end : first->end;
    PB_ADD(arena, joining->create, slots, slot);
    PB_SET_WORDS(spec->access, users, sorted(PB_WORDS(spec->access, users)));
    PB_SET_WORDS(spec->access, accounts, sorted(PB_WORDS(spec->access, accounts)));
    spec->access->magnetic = first->access->magnetic;
    spec->access->flex = first->access->flex;
    spec->kind = first->maintenance ? KIND__MAINTENANCE : KIND__ADVANCE;
    spec->name = first->approximate ? "" : first->name; /* PBS's names are only numbers. */
    spec->reason = text_shorten(arena, first->comment, REASON_LENGTH_MAX / 2);
    spec->remind = REMIND_DEFAULT;
    spec->need->licenses = counts_write(arena, joining->licenses);
    const char *amount = joining->has_unlike_amounts ? "" : first->amount;
    spec->need->filter->amount = text_or_empty(amount_parse(arena, amount, &error));
    if (amount[0] && !spec->need->filter->amount[0])
        return failure_refuse(arena, joining->failure, "cannot_adopt", "%s: %s", first->name,
                              error.text);
    return (patch_change_spec(arena, patch->spec, spec, &error) &&
            spec_check(arena, spec, &error)) ||
           failure_bad_input(arena, joining->failure,
                             "%s; --users, --accounts and --name replace what it has", error.text);
}

Create *adopt_make_create(struct arena *arena, struct adopt_request request, int64_t now,
                          struct words *warnings, Failure *failure)
{
    struct joining joining = {arena, request, now, failure, PB_NEW(arena, create)};
    INVARIANT(request.names.count > 0);
    if (request.patch->start && !patch_check_start(arena, request.patch->start, now, failure))
        return NULL;
    for (size_t i = 0; i < request.names.count; i++)
        if (!add_native(&joining, request.names.items[i], warnings))
            return NULL;
    return fill_in(&joining) ? joining.create : NULL;
}
