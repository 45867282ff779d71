#include "patch/changes.h"

#include "base/limits.h"
#include "plan/access.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "series/series.h"

void patch_set_nodes(NeedChange *change, const Need *need)
{
    change->min_nodes = need->min_nodes;
    change->max_nodes = need->max_nodes;
    change->whole = need->whole;
    PB_SHARE(change, need, shares);
}

bool patch_part_is_empty(struct arena *scratch, const void *change)
{
    return pb_equal(scratch, change,
                    pb_new(scratch, ((const ProtobufCMessage *)change)->descriptor));
}

static char *changed_text(const TextChange *change, char *old)
{
    return change->is_set ? change->value : old;
}

static uint64_t changed_number(const NumberChange *change, uint64_t old)
{
    return change->is_set ? change->value : old;
}

static bool changed_flag(const FlagChange *change, bool old)
{
    return change->is_set ? change->value : old;
}

static struct words changed_list(struct arena *arena, const ListChange *change, struct words old)
{
    struct words from = change->is_set ? PB_WORDS(change, values) : old, removed = {0}, list = {0};
    PB_EACH (char, word, change, remove)
        words_add(arena, &removed, word);
    words_sort(&removed);
    for (size_t i = 0; i < from.count; i++)
        if (!words_have_sorted(removed, from.items[i]))
            words_add(arena, &list, from.items[i]);
    PB_EACH (char, word, change, add)
        words_add(arena, &list, word);
    return list;
}

/* For a list whose order means nothing. One that is left alone stays exactly as it is. */
static struct words changed_set(struct arena *arena, const ListChange *change, struct words old)
{
    struct words set = changed_list(arena, change, old);
    if (change->is_set || change->n_add)
        words_sort(&set);
    return set;
}

static bool change_series(struct arena *arena, const SpecChange *change, Series *series,
                          struct error *error)
{
    struct zone zone;
    if (strlen(change->rule->value) > REASON_LENGTH_MAX)
        return error_set(error, "the rule is longer than %d bytes; shorten it", REASON_LENGTH_MAX);
    if (change->rule->is_set && !series_set_rule(arena, series, change->rule->value, error))
        return false;
    if (!change->zone->is_set || !series->rule[0])
        return true;
    series->zone = change->zone->value;
    return series_find_zone(series->zone, &zone, error);
}

bool patch_change_spec(struct arena *arena, const SpecChange *change, Spec *spec,
                       struct error *error)
{
    Access *access = spec->access;
    if (change->remind->value > TIME_MAX || change->release_idle->value > TIME_MAX)
        return error_set(error, "the time for reminders, or for release when idle, is too long");
    if (access_denies(access) && !change->users->is_set &&
        (change->users->n_add || change->users->n_remove))
        return error_set(
            error,
            "it admits everyone but some; give one whole list, with --users or --deny-users");
    spec->name = changed_text(change->name, spec->name);
    spec->reason = changed_text(change->reason, spec->reason);
    spec->declared_in = changed_text(change->declared_in, spec->declared_in);
    spec->remind = (int64_t)changed_number(change->remind, (uint64_t)spec->remind);
    spec->release_idle =
        (int64_t)changed_number(change->release_idle, (uint64_t)spec->release_idle);
    spec->keeps_end = changed_flag(change->keeps_end, spec->keeps_end);
    spec->allow_absent = changed_flag(change->allow_absent, spec->allow_absent);
    access->magnetic = changed_flag(change->magnetic, access->magnetic);
    access->flex = changed_flag(change->flex, access->flex);
    PB_SET_WORDS(access, users, changed_set(arena, change->users, PB_WORDS(access, users)));
    PB_SET_WORDS(access, accounts,
                 changed_set(arena, change->accounts, PB_WORDS(access, accounts)));
    PB_SET_WORDS(spec, mail, changed_set(arena, change->mail, PB_WORDS(spec, mail)));
    PB_SET_WORDS(spec, managers, changed_set(arena, change->managers, PB_WORDS(spec, managers)));
    return spec_check_text("file's name", change->declared_in->value, NAME_LENGTH_MAX, error) &&
           change_series(arena, change, spec->series, error);
}

bool patch_change_need(struct arena *arena, const NeedChange *change, Need *need,
                       struct error *error)
{
    Filter *filter = need->filter;
    if (change->cpus->value > HOSTS_MAX || change->gpus->value > HOSTS_MAX)
        return error_set(error, "a node can be asked for at most %d CPUs or GPUs", HOSTS_MAX);
    if (patch_names_nodes(change) || change->drops_nodes) {
        need->min_nodes = change->min_nodes;
        need->max_nodes = change->max_nodes;
        need->whole = change->whole;
        PB_SHARE(need, change, shares);
    }
    need->spread = changed_flag(change->spread, need->spread);
    PB_SET_WORDS(need, partitions,
                 changed_set(arena, change->partitions, PB_WORDS(need, partitions)));
    filter->cpus = (uint32_t)changed_number(change->cpus, filter->cpus);
    filter->gpus = (uint32_t)changed_number(change->gpus, filter->gpus);
    filter->memory_mb = changed_number(change->memory_mb, filter->memory_mb);
    filter->queue = changed_text(change->queue, filter->queue);
    filter->require = changed_text(change->require, filter->require);
    filter->amount = changed_text(change->amount, filter->amount);
    need->licenses = changed_text(change->licenses, need->licenses);
    PB_SET_WORDS(filter, prefer, changed_list(arena, change->prefer, PB_WORDS(filter, prefer)));
    PB_SET_WORDS(filter, tolerate,
                 changed_list(arena, change->tolerate, PB_WORDS(filter, tolerate)));
    return !change->licenses->is_set || need->licenses[0] || !need_has_no_nodes(need) ||
           error_set(error, "it has only licences, so that would leave nothing; delete it");
}
