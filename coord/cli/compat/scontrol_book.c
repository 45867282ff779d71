/* scontrol's create and update. */
#include <inttypes.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/book.h"
#include "cli/compat/compat.h"
#include "cli/compat/scontrol_place.h"
#include "cli/compat/scontrol_resources.h"
#include "cli/print.h"
#include "plan/record.h"

#define UPDATE_ATTEMPTS_MAX 20

/* Slurm takes a start that is this long past. */
#define LATE_START_SECONDS (10 * MINUTE)

/* Slurm would put the first occurrence on a day that the rule leaves out, which resv cannot. */
static void check_first_day(struct cli *cli, const struct settings *settings, int64_t start)
{
    struct tm fields;
    int day = localtime_r(&(time_t){start}, &fields)->tm_wday;
    bool is_weekend = day == 0 || day == 6;
    if (settings->repeat &&
        (is_weekend ? text_equal(settings->repeat, "weekdays") : !!strstr(settings->repeat, "SA")))
        compat_refuse(
            cli, settings->repeats,
            format_time_as(cli->arena, start, "StartTime is a %A; start on one of its days"));
}

static Slot *read_window(struct cli *cli, const struct settings *settings)
{
    Slot *slot = PB_NEW(cli->arena, slot);
    if (!settings->start || (!settings->end && !settings->length) || settings->length_sign)
        cli_bad_input(cli, "a reservation needs StartTime, and EndTime or Duration");
    slot->start = settings->start;
    slot->end = settings->end ? settings->end : slot->start + settings->length;
    if (settings->length && slot->start + settings->length != slot->end)
        cli_bad_input(cli, "StartTime + Duration does not equal EndTime; give two of them");
    if (slot->start < cli->now - LATE_START_SECONDS)
        cli_bad_input(cli, "StartTime: %s is in the past; give a later time, or 'now'",
                      print_time(cli, slot->start));
    if (slot->end <= MAX(slot->start, cli->now))
        cli_bad_input(cli, "the end, %s, is past or not after StartTime",
                      print_time(cli, slot->end));
    check_first_day(cli, settings, slot->start);
    if (slot->start < cli->now - MINUTE && !settings->repeat)
        slot->start = cli->now;

    return slot;
}

/* resv books maintenance over running jobs, and Slurm only with IGNORE_JOBS. */
static void check_running_jobs(struct scontrol *line, const struct settings *settings,
                               const Slot *slot)
{
    struct cli *cli = line->cli;
    if (!settings->maintenance || settings->ignores_jobs)
        return;
    const Reply *reply = place_dry_run(cli, line->patch, true, slot);
    if (!reply->failure->status && reply->n_jobs)
        cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                 "Requested nodes are busy: job %s on %s still runs then; add Flags=IGNORE_JOBS, "
                 "or start later",
                 reply->jobs[0]->id, reply->jobs[0]->partition);
}

/* resv books it as maintenance, which takes the nodes from other reservations until it is deleted.
 * The line must have allowed that. */
static void order_floating(struct cli *cli, const struct settings *settings, bool may_overlap,
                           struct order *order)
{
    Patch *patch = order->patch;
    if (settings->end || settings->repeat || patch->start < cli->now + MINUTE)
        compat_refuse(
            cli, settings->floats,
            "give a Duration, a StartTime of now+1minutes or later, and no repeating flag");
    order->floats_ahead = patch->start - cli->now;
    patch->duration = patch->end - patch->start;
    patch->start = patch->end = 0;
    const Reply *reply =
        may_overlap ? NULL : client_book(cli_client(cli), cli->arena, order, cli->now, true);
    if (reply && reply->n_impacts)
        cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                 "%s: it would take %s from the reservation %s; add Flags=OVERLAP to allow that",
                 settings->floats, reply->impacts[0]->nodes,
                 reply->impacts[0]->id[0] ? reply->impacts[0]->id : reply->impacts[0]->name);
}

/* A line that fits among the free nodes is an ordinary reservation, whatever its flags allow. */
static Reply *book_or_go_over(struct cli *cli, const struct settings *settings, struct order order)
{
    Reply *reply = book_order(cli, &order);
    const char *flag = settings->overlaps ? settings->overlaps : settings->ignores_jobs;
    if (!flag || settings->maintenance || !text_equal(reply->failure->code, "does_not_fit") ||
        !patch_names_nodes(order.patch->need))
        return reply;
    if (settings->repeat || settings->resources || settings->replaces_busy)
        compat_refuse(
            cli, flag,
            arena_printf(
                cli->arena,
                "only a single reservation of fixed, whole nodes goes over others' work, and %s",
                reply->failure->message));
    order.over_jobs = settings->ignores_jobs;
    order.over_reservations = settings->overlaps;
    return book_order(cli, &order);
}

/* A series needs a name that all its occurrences have. Slurm's is the first account or user, and a
 * number that has not been used. */
static char *make_name(struct cli *cli, const SpecChange *change)
{
    struct words people = change->accounts->n_values ? PB_WORDS(change->accounts, values)
                                                     : PB_WORDS(change->users, values),
                 taken = {0};
    words_sort(&people);
    const char *stem =
        arena_printf(cli->arena, "%.40s_", people.items[0] + (people.items[0][0] == '@'));
    struct records records = ask_records(cli, true);
    uint64_t highest = 0, number = 0;
    char *name;
    for (size_t i = 0; i < records.count; i++) {
        name = records.items[i]->spec->name;
        words_add(cli->arena, &taken, name);
        if (text_starts(name, stem) && text_to_number(name + strlen(stem), UINT32_MAX, &number))
            highest = MAX(highest, number);
    }
    words_sort(&taken);
    do
        name = arena_printf(cli->arena, "%s%" PRIu64, stem, ++highest);
    while (words_have_sorted(taken, name));
    return name;
}

static void print_created(struct cli *cli, const Reply *reply)
{
    const Record *record = ask_record_in(cli, reply);
    const Slot *slot = record_current_slot(record, cli->now);
    print_outcome_briefly(cli, (struct request_outcome){OUTCOME_BOOKED, reply},
                          arena_printf(cli->arena, "Reservation created: %s\n",
                                       record->spec->name[0] ? record->spec->name : record->id));
    if (slot && slot->n_shards > 1 && !cli->json)
        cli_warn(cli, "it has nodes in several clusters, %s; -M keeps to one",
                 print_shares(cli, slot));
}

void scontrol_create(struct scontrol *line)
{
    struct cli *cli = line->cli;
    struct settings settings = settings_read(line);
    Patch *patch = line->patch = PB_NEW(cli->arena, patch);
    bool may_overlap = settings.maintenance || settings.overlaps;
    settings.maintenance = settings.maintenance ? settings.maintenance : settings.floats;
    bool names_hosts = settings.nodes ||
                       (!settings.node_count && !resources_are_totals(&settings)) ||
                       settings.maintenance;
    settings_apply(cli, &settings, PB_NEW(cli->arena, spec), names_hosts, patch);
    Slot *slot = read_window(cli, &settings);
    if (settings.name && scontrol_is_taken(cli, settings.name))
        cli_fail(cli, EXIT_REFUSED, "exists", "Duplicate reservation name: %s", settings.name);
    place_new(line, &settings, slot);
    if (names_hosts)
        check_running_jobs(line, &settings, slot);
    if (settings.name || settings.repeat)
        patch_set_text(patch->spec->name,
                       settings.name ? settings.name : make_name(cli, patch->spec));
    patch_set_flag(patch->spec->keeps_end, settings.end && !settings.length);
    patch->start = slot->start;
    patch->end = slot->end;
    struct order order = {patch, .is_maintenance = settings.maintenance != NULL,
                          .has_exact_name = patch->spec->name->is_set,
                          .replaces_busy = settings.replaces_busy != NULL};
    if (settings.floats)
        order_floating(cli, &settings, may_overlap, &order);
    cli->is_quiet = line->is_quiet;
    print_created(cli, book_or_go_over(cli, &settings, order));
}

/* Duration wins over EndTime, and a length that has run out ends it now. `keeps_end` comes with the
 * reservation's value. */
static void move_window(struct cli *cli, const struct settings *settings, FlagChange *keeps_end,
                        Slot *slot)
{
    int64_t length = slot->end - slot->start;
    if (settings->start && settings->start != slot->start && slot->start <= cli->now)
        cli_fail(cli, EXIT_REFUSED, "started", "Reservation already started; leave StartTime out");
    if (settings->start && settings->start != slot->start && settings->start < cli->now - MINUTE)
        cli_bad_input(cli, "StartTime: %s is in the past; give a later time, or 'now'",
                      print_time(cli, settings->start));
    if (settings->end && settings->end < cli->now - MINUTE)
        cli_bad_input(cli, "EndTime: %s is in the past; to end it at once, write EndTime=now",
                      print_time(cli, settings->end));
    slot->start = settings->start ? settings->start : slot->start;
    if (settings->end || settings->length || settings->length_sign)
        patch_set_flag(keeps_end, !settings->length && !settings->length_sign);
    length = keeps_end->value ? slot->end - slot->start : length;
    length = settings->end ? settings->end - slot->start : length;
    if (settings->length_sign)
        length = length / MINUTE * MINUTE + settings->length_sign * settings->length;
    else if (settings->length)
        length = settings->length;
    slot->end = MAX(slot->start + length, cli->now);
    if (slot->end <= slot->start && slot->start > cli->now)
        cli_bad_input(cli, "the end, %s, would not be after StartTime", print_time(cli, slot->end));
}

/* A change to a series holds from its present occurrence on, even if that runs. */
static void set_window(struct scontrol *line, const struct settings *settings, const Record *record,
                       const Slot *present, const Slot *wanted)
{
    Patch *patch = line->patch;
    bool is_series = record->spec->series->rule[0];
    if (settings->repeat && !is_series)
        compat_refuse(line->cli, settings->repeats, "it is not a series; book a new one");
    check_first_day(line->cli, settings, wanted->start);
    patch->start = wanted->start != present->start ? wanted->start : 0;
    if (!patch->start && wanted->end == present->end)
        return;
    patch->includes_running = is_series;
    if (!is_series && (!record->last_slot_number || settings->end))
        patch->end = wanted->end;
    else
        patch->duration = MAX(wanted->end - wanted->start, 1);
}

static void check_fixed_flags(struct cli *cli, const struct settings *settings, const Spec *spec)
{
    if (settings->overlaps && !settings->maintenance && spec->kind != KIND__MAINTENANCE &&
        !spec->over_reservations)
        compat_refuse(cli, settings->overlaps,
                      "a reservation cannot become urgent; book a new one");
    if (settings->floats || (settings->replaces_busy && !spec->replaces_busy))
        compat_refuse(cli, settings->floats ? settings->floats : settings->replaces_busy,
                      "only a new reservation takes it");
    const char *key = settings->start    ? "StartTime"
                      : settings->end    ? "EndTime"
                      : settings->length ? "Duration"
                                         : settings->maintenance;
    if (spec->floats_ahead && key)
        compat_refuse(cli, key, "it floats; book a new reservation, and then delete this one");
}

/* Slurm's rules, and += and -=, count from what the reservation has. So the patch is only for this
 * revision of it, and no change by someone else is lost. */
static Patch *make_patch(struct scontrol *line, const struct settings *settings,
                         const Record *record)
{
    struct cli *cli = line->cli;
    const Spec *spec = record->spec;
    const Slot *present = record_current_slot(record, cli->now);
    Patch *patch = line->patch = PB_NEW(cli->arena, patch);
    if (record->phase != PHASE__LIVE || !present || present->ended)
        cli_fail(cli, EXIT_REFUSED, "over", "%s has no occurrence that could be changed",
                 record->id);
    check_fixed_flags(cli, settings, spec);
    if (spec->rolling && (settings->nodes || settings->node_count))
        compat_refuse(cli, settings->nodes ? "Nodes" : "NodeCnt",
                      "each batch of rolling maintenance has its own hosts; use 'resv alter'");
    settings_apply(cli, settings, spec,
                   spec->kind == KIND__MAINTENANCE ||
                       (settings->nodes ? settings->nodes[0] != '\0'
                                        : !settings->node_count && need_is_named(spec->need)),
                   patch);
    Slot *wanted = pb_copy(cli->arena, present);
    patch->spec->keeps_end->value = spec->keeps_end;
    move_window(cli, settings, patch->spec->keeps_end, wanted);
    place_update(line, settings, spec, wanted);
    set_window(line, settings, record, present, wanted);
    patch_set_number(patch->revision, record->revision);
    return patch;
}

static Patch *make_skip(struct scontrol *line, const Record *record)
{
    const Slot *slot = record_current_slot(record, line->cli->now);
    Patch *patch = PB_NEW(line->cli->arena, patch);
    size_t keys = 0;
    for (size_t i = 0; i < line->words.count; i++)
        keys += strchr(line->words.items[i], '=') != NULL;
    if (keys > 1 || !slot || !record->last_slot_number)
        compat_refuse(line->cli, "Skip", "give it alone, for a series");
    patch->skip = true;
    patch->occurrence->at = slot->start;
    return patch;
}

/* What the reservation would be after the patch, as a patch for a new one. */
static Patch *patch_for_twin(struct cli *cli, const Record *result)
{
    const Spec *spec = result->spec;
    Patch *patch = PB_NEW(cli->arena, patch);
    patch->start = MAX(result->slots[0]->start, cli->now);
    patch->end = result->slots[0]->end;
    PB_EACH (Shard, shard, result->slots[0], shards) {
        Share *share = PB_NEW(cli->arena, share);
        share->partition = shard->partition;
        share->hosts = shard->nodes;
        PB_ADD(cli->arena, patch->need, shares, share);
    }
    if (spec->need->filter->queue[0])
        patch_set_text(patch->need->queue, spec->need->filter->queue);
    patch_set_list(patch->spec->users, PB_WORDS(spec->access, users));
    patch_set_list(patch->spec->accounts, PB_WORDS(spec->access, accounts));
    patch_set_flag(patch->spec->magnetic, spec->access->magnetic);
    patch_set_flag(patch->spec->flex, spec->access->flex);
    patch_set_list(patch->spec->mail, PB_WORDS(spec, mail));
    patch_set_text(patch->spec->reason, spec->reason);
    patch_set_number(patch->spec->release_idle, (uint64_t)spec->release_idle);
    patch_set_flag(patch->spec->keeps_end, spec->keeps_end);
    return patch;
}

/* A reservation cannot change its kind. So maintenance is booked on top of it first, and takes its
 * name once it is gone. The nodes are never open in between. */
static void turn_into_maintenance(struct scontrol *line, const struct settings *settings,
                                  const Record *record)
{
    struct cli *cli = line->cli;
    const struct client *client = cli_client(cli);
    if (record->spec->kind != KIND__ADVANCE || record_has_resource_extensions(record))
        compat_refuse(
            cli, settings->maintenance,
            "only a single reservation of whole nodes can become maintenance; book a new one");
    if (ask_check(cli, client_delete(client, cli->arena, record->id, JOB_POLICY__REFUSE, "", true))
            ->n_jobs)
        compat_refuse(cli, settings->maintenance, "it has jobs; book maintenance beside it");
    const Record *result =
        ask_record_in(cli, client_patch(client, cli->arena, record->id,
                                        make_patch(line, settings, record), true));
    struct order order = {patch_for_twin(cli, result), .is_maintenance = true,
                          .has_exact_name = true};
    const Reply *booked = book_order(cli, &order);
    const char *id = ask_record_in(cli, booked)->id;
    if (!cli_has(cli, FLAG_DRY_RUN)) {
        const Reply *deleted = alter_delete(cli, record->id, JOB_POLICY__REFUSE).reply;
        if (deleted->failure->status == FAILURE__STATUS__REFUSED)
            alter_delete(cli, id, JOB_POLICY__REFUSE);
        if (deleted->failure->status)
            cli_fail_as(cli, deleted);
        Patch *naming = PB_NEW(cli->arena, patch);
        patch_set_text(naming->spec->name, record->spec->name);
        booked = record->spec->name[0] ? alter_send(cli, id, naming).reply : booked;
    }
    print_outcome_briefly(cli, (struct request_outcome){OUTCOME_CHANGED, booked},
                          "Reservation updated.\n");
    if (!record->spec->name[0])
        cli_warn(cli, "it has no name, and its id is now %s", id);
}

void scontrol_update(struct scontrol *line)
{
    struct cli *cli = line->cli;
    struct settings settings = settings_read(line);
    struct request_outcome outcome;
    if (!settings.name)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "say which one: add ReservationName=NAME");
    const Record *record = scontrol_find_own(line, settings.name);
    cli->is_quiet = line->is_quiet;
    if (settings.maintenance && record->spec->kind != KIND__MAINTENANCE) {
        turn_into_maintenance(line, &settings, record);
        return;
    }
    for (int attempt = 1;; attempt++) {
        outcome = alter_send(cli, record->id,
                             settings.skips ? make_skip(line, record)
                                            : make_patch(line, &settings, record));
        if (!text_equal(outcome.reply->failure->code, RECORD_OUTDATED) ||
            attempt == UPDATE_ATTEMPTS_MAX)
            break;
        record = ask_record(cli, record->id);
    }
    print_outcome_briefly(cli, outcome, "Reservation updated.\n");
}
