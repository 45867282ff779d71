#include "plan/spec.h"

#include "base/hostset.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "plan/access.h"
#include "plan/fit.h"
#include "plan/licenses.h"
#include "plan/record.h"

/* A slot's wants, offers and shards are each copied a few times on their way. */
#define WEIGHT_PER_PARTITION 3000
#define WEIGHT_PER_BYTE 12

bool spec_check_text(const char *what, const char *text, size_t limit, struct error *error)
{
    if (strlen(text) > limit)
        return error_set(error, "the %s is longer than %zu bytes; shorten it", what, limit);
    if (!text_is_plain(text))
        return error_set(error,
                         "the %s '%s' has control characters or is not UTF-8; use plain text", what,
                         text);
    return true;
}

static bool check_word(const char *what, const char *word, const char *others, struct error *error)
{
    if (!spec_check_text(what, word, NAME_LENGTH_MAX, error))
        return false;
    bool good = word[0] && word[0] != '-' && word[0] != '+';
    for (const char *at = word; *at; at++)
        good &= text_is_word_character(*at, others);
    return good || error_set(error,
                             "bad %s '%s': use letters, digits and any of %s, and no sign at the "
                             "start",
                             what, word, others);
}

bool spec_check_user(const char *user, struct error *error)
{
    return user[0] == '@' ? error_set(error, "'%.60s' is a group; name one user", user)
                          : check_word("user", user, "._-$@", error);
}

bool spec_check_address(const char *address, struct error *error)
{
    return check_word("mail address", address, "._-+@", error);
}

static bool check_user_or_group(const char *name, struct error *error)
{
    return check_word(name[0] == '@' ? "group" : "user", name + (name[0] == '@'), "._-$@", error);
}

static bool check_managers(const Spec *spec, struct error *error)
{
    if (spec->n_managers > NAMES_MAX)
        return error_set(error, "at most %d managers can be named; use a @group", NAMES_MAX);
    if (spec->n_managers && spec->kind == KIND__MAINTENANCE)
        return error_set(error, "only operators change maintenance, so it takes no managers");
    PB_EACH (char, manager, spec, managers)
        if (!check_user_or_group(manager, error))
            return false;
    return true;
}

bool spec_check_access(const Access *access, struct error *error)
{
    if (access->n_users > NAMES_MAX || access->n_accounts > NAMES_MAX)
        return error_set(error, "at most %d users and accounts can be named; use a @group",
                         NAMES_MAX);
    bool denies = access_denies(access);
    PB_EACH (char, user, access, users) {
        if ((user[0] == ACCESS_DENIAL) != denies)
            return error_set(error, "a reservation names either those who may use it or those who "
                                    "may not; give one whole list, with --users or --deny-users");
        if (denies ? !spec_check_user(user + 1, error) : !check_user_or_group(user, error))
            return false;
    }
    PB_EACH (char, account, access, accounts)
        if (!check_word("account", account, "._-", error))
            return false;
    return true;
}

static bool check_share(struct arena *arena, const Need *need, const Share *share,
                        struct hostset_size *hosts, struct error *error)
{
    uint64_t before = hosts->names;
    if (need_share(need, share->partition) != share)
        return error_set(error, "partition '%s' is named twice; name it once", share->partition);
    if (!id_is_peer_name(share->partition) && (share->partition[0] || !share->hosts[0]))
        return error_set(error, "bad partition name '%s'", share->partition);
    if (!hostset_measure(arena, share->hosts, hosts, error) ||
        (share->job[0] && !check_word("job", share->job, "._-[]+,", error)))
        return false;
    if (!spec_check_text("reservation's name", share->native, NAME_LENGTH_MAX, error))
        return false;
    bool named = hosts->names > before || share->job[0];
    if (need_has_no_nodes(need) && share->native[0] && !named && !share->count)
        return true;
    if (named == (share->count > 0) || named != need_is_named(need) || need_has_no_nodes(need) ||
        share->count > HOSTS_MAX)
        return error_set(error, "give each partition from 1 to %d nodes, or give each its hosts",
                         HOSTS_MAX);
    return true;
}

static bool check_resources(struct arena *arena, const Need *need, Kind kind, struct error *error)
{
    if (!licenses_check(arena, need->licenses, error))
        return false;
    if (kind == KIND__MAINTENANCE && (need->filter->amount[0] || need->licenses[0]))
        return error_set(error, "maintenance takes whole nodes, and no licences");
    if (kind == KIND__JOB && need->filter->amount[0])
        return error_set(error, "--job takes the job's nodes whole; book --hosts with --share");
    if (need_has_no_nodes(need) &&
        (need->min_nodes || need->filter->amount[0] || fit_is_selective(need->filter)))
        return error_set(error, "--share, --queue and the other demands on nodes need --nodes or "
                                "--hosts");
    struct counts licenses = counts_read(arena, need->licenses);
    for (size_t i = 0; i < licenses.count; i++) {
        const char *partition = license_partition(arena, licenses.items[i].name);
        if (partition[0] && !need_allows(need, partition))
            return error_set(error,
                             "jobs can use only their own partition's licences, and %s is left "
                             "out; give it nodes too, or book its licences separately",
                             partition);
    }
    return true;
}

bool spec_check_need(struct arena *arena, const Need *need, Kind kind, struct error *error)
{
    struct hostset_size hosts = {0};
    if (need->n_shares > PEERS_MAX || need->n_partitions > PEERS_MAX)
        return error_set(error, "at most %d partitions can be named", PEERS_MAX);
    PB_EACH (Share, share, need, shares) {
        if (!check_share(arena, need, share, &hosts, error))
            return false;
        if (share->partition[0] && !need_allows(need, share->partition))
            return error_set(error,
                             "partition %s is asked for nodes, but --partitions leaves it out",
                             share->partition);
        if (share->job[0] && kind != KIND__JOB)
            return error_set(error, "a job's nodes cannot be repeated or put under maintenance");
    }
    if (need_has_no_nodes(need) ? !need->licenses[0]
                                : need->whole + (need->n_shares > 0) + (need->max_nodes > 0) != 1)
        return error_set(error, "say which nodes in one way: --nodes, --hosts or --job");
    if (need->max_nodes &&
        (!need->min_nodes || need->min_nodes > need->max_nodes || need->max_nodes > HOSTS_MAX))
        return error_set(error, "the number of nodes must be from 1 to %d, the smaller first",
                         HOSTS_MAX);
    if (kind == KIND__MAINTENANCE ? !need_is_named(need) : need->whole)
        return error_set(error, "maintenance takes hosts or whole partitions, and only it takes "
                                "whole partitions");
    return fit_check(arena, need->filter, error) && check_resources(arena, need, kind, error) &&
           (!need->filter->queue[0] || check_word("queue", need->filter->queue, "._-", error));
}

static bool check_maintenance(const Spec *spec, struct error *error)
{
    if ((spec->rolling || spec->allow_absent || spec->until_released) &&
        spec->kind != KIND__MAINTENANCE)
        return error_set(error,
                         "--rolling, --allow-absent and --until-released are for maintenance only");
    if (spec->rolling && (spec->allow_absent || spec->series->rule[0]))
        return error_set(error, "--rolling cannot be combined with --allow-absent or --repeat");
    if (spec->until_released && (spec->series->rule[0] || (spec->rolling && !spec->when_idle)))
        return error_set(error, "--until-released cannot be combined with --repeat, nor with "
                                "--rolling unless that has --when-idle");
    if (!spec->when_idle)
        return (!spec->action[0] && !spec->max_failed && !spec->least_out) ||
               error_set(error, "--action and --max-failed are for --rolling with --when-idle");
    if (!spec->rolling || spec->rolling > SLOTS_MAX)
        return error_set(error, "--when-idle needs --rolling, with from 1 to %d nodes at a time",
                         SLOTS_MAX);
    if (spec->least_out > OPEN_LENGTH)
        return error_set(error, "that is too long for each node to stay out; use --until-released");
    return !spec->action[0] || check_word("action", spec->action, "._-", error);
}

static bool check_urgency(const Spec *spec, struct error *error)
{
    if (spec->eviction && !spec->over_jobs)
        return error_set(error, "only an --urgent reservation requeues or cancels others' jobs");
    if (!spec_is_urgent(spec))
        return true;
    if (spec->kind != KIND__ADVANCE)
        return error_set(error, "--urgent cannot be combined with --repeat, --job or maintenance");
    return (!spec->need->filter->amount[0] && !need_has_no_nodes(spec->need)) ||
           error_set(error, "--urgent takes whole nodes; give --nodes or --hosts, and no --share");
}

static bool check_replacing(const Spec *spec, struct error *error)
{
    const Need *need = spec->need;
    if (!spec->replaces_busy)
        return true;
    if (need_is_named(need) || need_has_no_nodes(need) || need->filter->amount[0])
        return error_set(error, "a reservation that replaces busy nodes takes a number of whole "
                                "nodes; give --nodes, and "
                                "no --hosts or --share");
    return !spec_is_urgent(spec) ||
           error_set(error, "--replace-busy cannot be combined with --urgent");
}

static bool check_floating(const Spec *spec, struct error *error)
{
    if (!spec->floats_ahead)
        return true;
    if (spec->kind != KIND__MAINTENANCE || spec->rolling || spec->series->rule[0])
        return error_set(error, "--floating is for maintenance, without --rolling or --repeat");
    return (spec->floats_ahead >= MINUTE && spec->floats_ahead <= 365 * DAY) ||
           error_set(error, "--floating must be from a minute to a year");
}

bool spec_check(struct arena *arena, const Spec *spec, struct error *error)
{
    if (!spec_check_text("name", spec->name, NAME_LENGTH_MAX, error) ||
        !spec_check_text("reason", spec->reason, REASON_LENGTH_MAX, error) ||
        !spec_check_text("rule", spec->series->rule, REASON_LENGTH_MAX, error) ||
        !spec_check_text("zone", spec->series->zone, NAME_LENGTH_MAX, error) ||
        !spec_check_text("file's name", spec->declared_in, REASON_LENGTH_MAX, error) ||
        !spec_check_access(spec->access, error) || !check_managers(spec, error) ||
        !spec_check_need(arena, spec->need, spec->kind, error))
        return false;
    if (spec->when_idle && access_needs_operator(spec->access))
        return error_set(error,
                         "a rolling update takes no jobs, so " ACCESS_EXTENSIONS " are not for it");
    if (id_parse(spec->name, NULL))
        return error_set(error, "the name '%s' looks like an id; choose another", spec->name);
    if (spec->n_mail > NAMES_MAX)
        return error_set(error, "at most %d mail addresses can be named", NAMES_MAX);
    PB_EACH (char, address, spec, mail)
        if (!spec_check_address(address, error))
            return false;
    if (spec->series->endless && (!spec->series->rule[0] || spec->series->duration <= 0))
        return error_set(error, "an endless series needs a rule and a duration");
    return check_urgency(spec, error) && check_replacing(spec, error) &&
           check_floating(spec, error) && check_maintenance(spec, error);
}

bool spec_check_slots(struct arena *arena, const Spec *spec, Slot *const *slots, size_t count,
                      struct error *error)
{
    if (count > SLOTS_MAX || (count == 0 && !spec->series->endless))
        return error_set(error, "a reservation has from 1 to %d windows", SLOTS_MAX);
    for (size_t i = 0; i < count; i++) {
        const Slot *slot = slots[i];
        if (slot->end <= slot->start)
            return error_set(error, "the end, %s, is not after the start, %s",
                             moment_iso(arena, slot->end), moment_iso(arena, slot->start));
        if (slot->end > TIME_MAX)
            return error_set(error, "the end is after the year 3000");
        if (i && slot->start < slots[i - 1]->end)
            return error_set(error,
                             "the occurrence at %s starts before the one before it ends; "
                             "shorten them, or move it",
                             moment_iso(arena, slot->start));
    }
    return true;
}

uint32_t spec_most_nodes(struct arena *arena, const Need *need)
{
    uint64_t count = need->max_nodes;
    PB_EACH (Share, share, need, shares)
        count += share->count + hostset_count(hostset_parse(arena, share->hosts));
    return need->whole ? UINT32_MAX : (uint32_t)MIN(count, UINT32_MAX);
}

/* A few bytes can name many ranges, which each window has to go through. So a range counts as a
 * byte at least. */
static size_t hosts_bytes(const char *list)
{
    struct arena *scratch = arena_create();
    struct hostset_size size = {0};
    struct error error;
    hostset_measure(scratch, list, &size, &error);
    arena_destroy(scratch);
    return MAX(strlen(list), (size_t)size.ranges);
}

size_t spec_weight(const Spec *spec, const Need *need, size_t peers)
{
    size_t asked = need->n_shares && !need_share(need, "") ? need->n_shares
                   : need->n_partitions                    ? need->n_partitions
                                                           : peers;
    size_t to_each =
               protobuf_c_message_get_packed_size(&need->filter->base) + 4 * strlen(need->licenses),
           to_one = 0;
    PB_EACH (char, account, spec->access, accounts)
        to_each += strlen(account);
    PB_EACH (Share, share, need, shares)
        *(share->partition[0] ? &to_one : &to_each) +=
            hosts_bytes(share->hosts) + strlen(share->job);
    return asked * WEIGHT_PER_PARTITION + (asked * to_each + to_one) * WEIGHT_PER_BYTE;
}
