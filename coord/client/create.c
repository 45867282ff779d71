#include "client/create.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "patch/occurrences.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "series/series.h"

#define AVAILABILITY_SLOTS_MAX 6

static Kind kind_of(const struct order *order, const Spec *spec)
{
    if (order->is_maintenance)
        return KIND__MAINTENANCE;
    PB_EACH (Share, share, spec->need, shares)
        if (share->job[0])
            return KIND__JOB;
    return spec->series->rule[0] ? KIND__STANDING : KIND__ADVANCE;
}

Spec *order_to_spec(struct arena *arena, const struct order *order, Failure *failure)
{
    Spec *spec = PB_NEW(arena, spec);
    struct error error;
    spec->remind = REMIND_DEFAULT;
    spec->rolling = order->rolling;
    spec->when_idle = order->when_idle;
    spec->action = text_or_empty(order->action);
    spec->max_failed = order->max_failed;
    spec->until_released = order->patch->until_released || order->floats_ahead;
    spec->floats_ahead = order->floats_ahead;
    spec->replaces_busy = order->replaces_busy;
    spec->exact_name = order->has_exact_name;
    spec->over_jobs = order->over_jobs;
    spec->over_reservations = order->over_reservations;
    spec->eviction = order->eviction;
    if (!patch_change_spec(arena, order->patch->spec, spec, &error) ||
        !patch_change_need(arena, order->patch->need, spec->need, &error)) {
        failure_bad_input(arena, failure, "%s", error.text);
        return NULL;
    }
    if (spec->series->rule[0] && !spec->series->zone[0])
        spec->series->zone = series_local_zone(arena);
    spec->kind = kind_of(order, spec);
    return spec;
}

static void add_slot(struct arena *arena, Create *create, int64_t start, int64_t length)
{
    Slot *slot = PB_NEW(arena, slot);
    slot->start = start;
    slot->end = start + length;
    PB_ADD(arena, create, slots, slot);
}

/* A rolling update's length is that of each node's turn. Other maintenance's is what is expected.
 */
static void add_open_slot(struct arena *arena, const Patch *patch, int64_t start, Create *create)
{
    Spec *spec = create->spec;
    int64_t length = patch->end ? patch->end - start : patch->duration;
    if (spec->when_idle)
        spec->least_out = patch->duration;
    else
        spec->expected_length = MAX(length, 0);
    add_slot(arena, create, start,
             length < 0 || (spec->when_idle && patch->end) ? length : OPEN_LENGTH);
}

static bool add_slots(const struct client *client, struct arena *arena, const Patch *patch,
                      int64_t now, Create *create, Failure *failure)
{
    Series *series = create->spec->series;
    int64_t start = patch->start ? patch->start : now,
            length = patch->end ? patch->end - start : patch->duration;
    bool has_end = patch->end || patch->duration,
         is_open = create->spec->until_released || create->spec->when_idle;
    create->until_job_ends = create->spec->kind == KIND__JOB && !has_end;
    if (!has_end && !is_open && !create->until_job_ends)
        return failure_bad_input(
            arena, failure, "say how long: add --duration, as in --duration 4h, or --end%s",
            create->spec->kind == KIND__MAINTENANCE ? ", or --until-released" : "");
    if (!patch_check_start(arena, start, now, failure))
        return false;
    if (is_open) {
        add_open_slot(arena, patch, start, create);
        return true;
    }
    if (!series->rule[0] || length <= 0) {
        /* The daemon puts the job's end in place of this one. */
        add_slot(arena, create, start, create->until_job_ends ? MINUTE : length);
        return true;
    }
    series->first_start = start;
    series->duration = length;
    const Expansion *expansion =
        patch_expand_series(arena, series, now, client_settings(client).horizon, failure);
    for (size_t i = 0; expansion && i < expansion->n_starts; i++)
        add_slot(arena, create, expansion->starts[i], length);
    return expansion;
}

Create *order_to_create(const struct client *client, struct arena *arena, const struct order *order,
                        int64_t now, Failure *failure)
{
    const Patch *patch = order->patch;
    Create *create = PB_NEW(arena, create);
    struct error error;
    create->earliest = patch->earliest;
    create->before = patch->before;
    create->retry_key = patch->retry_key;
    create->fingerprint = patch->fingerprint;
    create->is_request = order->is_request;
    create->is_search = order->is_search;
    create->for_user = text_or_empty(order->for_user);
    /* The duration of a rolling update is that of each node, so it may have an end too. */
    Patch times = *patch;
    times.duration = order->when_idle && patch->end ? 0 : patch->duration;
    if (!(create->spec = order_to_spec(arena, order, failure)) ||
        !patch_check_times(arena, &times, now, failure) ||
        !add_slots(client, arena, patch, now, create, failure))
        return NULL;
    if (spec_check(arena, create->spec, &error) &&
        spec_check_slots(arena, create->spec, create->slots, create->n_slots, &error))
        return create;
    failure_bad_input(arena, failure, "%s", error.text);
    return NULL;
}

Reply *client_book(const struct client *client, struct arena *arena, const struct order *order,
                   int64_t now, bool is_dry_run)
{
    Reply *failed = PB_NEW(arena, reply);
    Create *create = order_to_create(client, arena, order, now, failed->failure);
    return create ? client_create(client, arena, create, is_dry_run) : failed;
}

static bool failed_with(const Reply *reply, const char *code)
{
    return text_equal(reply->failure->code, code);
}

struct availability_report client_availability(const struct client *client, struct arena *arena,
                                               const Patch *patch, int64_t now)
{
    struct order order = {pb_copy(arena, patch), .is_search = true};
    struct availability_report report = {0};
    NeedChange *need = order.patch->need;
    /* Licences with no demands on nodes are looked for alone. */
    NeedChange rest = *need;
    rest.licenses = PB_NEW(arena, text_change);
    rest.partitions = PB_NEW(arena, list_change);
    bool is_open = !patch_names_nodes(need) &&
                   !(need->licenses->value[0] && patch_part_is_empty(arena, &rest));
    order.patch->earliest = true;
    if (is_open) {
        need->min_nodes = 1;
        need->max_nodes = HOSTS_MAX;
    }
    do {
        report.reply = client_book(client, arena, &order, now, true);
        /* An ordinary user may not ask for that many, and is shown what they may have. */
        if (is_open && failed_with(report.reply, "not_allowed") &&
            client_settings(client).self_service_nodes &&
            client_settings(client).self_service_nodes < need->max_nodes) {
            need->max_nodes = client_settings(client).self_service_nodes;
            report.reply = client_book(client, arena, &order, now, true);
        }
        const Record *record = client_record_in(arena, report.reply);
        if (!record || !record->n_slots) {
            report.count = failed_with(report.reply, "does_not_fit") ? report.count : 0;
            break;
        }
        ARENA_PUSH(arena, report.slots, report.count, record->slots[0]);
        order.patch->start = record->slots[0]->start;
        need->min_nodes = slot_node_count(record->slots[0]) + 1;
    } while (is_open && need->min_nodes <= need->max_nodes &&
             report.count < AVAILABILITY_SLOTS_MAX);
    return report;
}
