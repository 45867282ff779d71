/* What a patch does to the nodes that are asked for. */
#include "base/hostset.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "patch/changes.h"
#include "patch/edit.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "plan/update.h"

/* The hosts that are handed back in one partition. */
struct released {
    const char *partition; /* "" for any */
    struct hostset hosts;
};

struct release {
    struct released *items;
    size_t count;
};

static Need *own_need(struct edit *edit, Slot *slot)
{
    if (!slot->has_own_need)
        slot->own_need = pb_copy(edit->arena, edit->alter->spec->need);
    slot->has_own_need = true;
    return slot->own_need;
}

static struct released *released_in(struct release release, const char *partition)
{
    for (size_t i = 0; i < release.count; i++)
        if (text_equal(release.items[i].partition, partition))
            return &release.items[i];
    return NULL;
}

/* The ranges are left out of order; see hostset_of_ranges. */
static void add_ranges(struct arena *arena, struct hostset *all, const char *list)
{
    struct hostset more = hostset_parse(arena, list);
    for (size_t i = 0; i < more.count; i++)
        ARENA_PUSH(arena, all->ranges, all->count, more.ranges[i]);
}

static bool read_release(struct edit *edit, struct release *release)
{
    struct hostset_size size = {0};
    struct error error;
    PB_EACH (Share, share, edit->patch, release) {
        if (!hostset_measure(edit->arena, share->hosts, &size, &error))
            return edit_bad_input(edit, "%s", error.text);
        if (!released_in(*release, share->partition))
            ARENA_PUSH(edit->arena, release->items, release->count,
                       ((struct released){share->partition}));
        if (release->count > PEERS_MAX)
            return edit_bad_input(edit, "at most %d partitions can be named", PEERS_MAX);
        add_ranges(edit->arena, &released_in(*release, share->partition)->hosts, share->hosts);
    }
    for (struct released *item = release->items; item < release->items + release->count; item++)
        item->hosts = hostset_of_ranges(item->hosts.ranges, item->hosts.count);
    return size.names || edit_bad_input(edit, "name at least one host to hand back");
}

/* Checks that the slots have all these hosts. */
static bool check_released(struct edit *edit, Slot *const *slots, size_t count,
                           const struct released *released)
{
    struct hostset had = {0};
    for (size_t i = 0; i < count; i++) {
        const Slot *booked = edit->record->spec->when_idle
                                 ? update_or_current_slot(edit->arena, edit->record, edit->now)
                                 : record_slot(edit->record, slots[i]->number);
        for (size_t k = 0; booked && k < booked->n_shards; k++) {
            const Shard *shard = booked->shards[k];
            if (shard_is_absent(shard) && !shard->nodes[0])
                return failure_refuse(
                    edit->arena, edit->failure, "partition_unavailable",
                    "%s has not said yet which hosts it has; hand hosts back when it is up",
                    shard->partition);
            if (!released->partition[0] || text_equal(released->partition, shard->partition))
                add_ranges(edit->arena, &had, shard->nodes);
        }
    }
    struct hostset unknown =
        hostset_minus(edit->arena, released->hosts, hostset_of_ranges(had.ranges, had.count));
    return !unknown.count ||
           failure_refuse(edit->arena, edit->failure, "unknown_host",
                          "%s does not have %.200s; see 'resv hosts %s', or give all its hosts "
                          "back with --end now",
                          edit->record->id, hostset_fold(edit->arena, unknown), edit->record->id);
}

/* Adds the shard's other hosts to `kept` as a share. Returns whether any is handed back. */
static bool release_from_shard(struct edit *edit, const Shard *shard, struct release release,
                               NeedChange *kept)
{
    struct arena *scratch = arena_create();
    struct hostset all = hostset_parse(scratch, shard->nodes), rest = all;
    const struct released *lists[] = {released_in(release, ""),
                                      released_in(release, shard->partition)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        rest = lists[i] ? hostset_minus(scratch, rest, lists[i]->hosts) : rest;
    if (rest.count) {
        Share *share = PB_NEW(edit->arena, share);
        share->partition = arena_strdup(edit->arena, shard->partition);
        share->hosts = arena_strdup(edit->arena, hostset_fold(scratch, rest));
        PB_ADD(edit->arena, kept, shares, share);
    }
    bool has_fewer = hostset_count(rest) < hostset_count(all);
    arena_destroy(scratch);
    return has_fewer;
}

/* From now on the slot asks for exactly the hosts that it keeps. With none it is given up. */
static void release_from_slot(struct edit *edit, Slot *slot, struct release release)
{
    const Slot *booked = record_slot(edit->record, slot->number);
    NeedChange *kept = PB_NEW(edit->arena, need_change);
    struct error error;
    bool has_fewer = false;
    for (size_t i = 0; booked && i < booked->n_shards; i++)
        has_fewer |= release_from_shard(edit, booked->shards[i], release, kept);
    if (has_fewer && kept->n_shares)
        patch_change_need(edit->arena, kept,
                          slot->number ? own_need(edit, slot) : edit->alter->spec->need, &error);
    else if (has_fewer)
        edit_remove_slot(edit, slot);
}

static bool release_hosts(struct edit *edit)
{
    Alter *alter = edit->alter;
    Slot *only = edit->only;
    struct release release = {0};
    if (!read_release(edit, &release))
        return false;
    /* A series hands hosts back for its present occurrence, and not for good. */
    if (!only && alter->spec->series->rule[0] && alter->n_slots)
        only = alter->slots[0];
    for (size_t i = 0; i < release.count; i++)
        if (!check_released(edit, only ? &only : alter->slots, only ? 1 : alter->n_slots,
                            &release.items[i]))
            return false;
    /* The owner applies this to the update's progress, which changes too often to be patched. */
    if (alter->spec->when_idle) {
        PB_SHARE(alter, edit->patch, release);
        return true;
    }
    for (size_t i = alter->n_slots; i--;)
        if (!only || alter->slots[i] == only)
            release_from_slot(edit, alter->slots[i], release);
    return true;
}

/* The needs that a change to all occurrences reaches. */
static Need **all_needs(struct edit *edit, size_t *count)
{
    Need **needs = NULL;
    *count = 0;
    ARENA_PUSH(edit->arena, needs, *count, edit->alter->spec->need);
    PB_EACH (Slot, slot, edit->alter, slots)
        if (slot->has_own_need)
            ARENA_PUSH(edit->arena, needs, *count, slot->own_need);
    return needs;
}

static bool change_needs(struct edit *edit)
{
    const NeedChange *change = edit->patch->need;
    struct error error;
    size_t count = 1;
    PB_EACH (Share, share, change, shares)
        if (share->job[0] || share->native[0])
            return edit_bad_input(edit, "a job's nodes, or a scheduler's reservation, can only be "
                                        "taken by a new reservation");
    if (edit->record->spec->rolling && !edit->record->spec->when_idle && !edit->only)
        return edit_bad_input(edit, "each batch of rolling maintenance has its own hosts; use "
                                    "--release, or add --occurrence");
    Need *only = edit->only ? own_need(edit, edit->only) : NULL,
         **needs = only ? &only : all_needs(edit, &count);
    if (protobuf_c_message_get_packed_size(&change->base) * count > RECORD_BYTES_MAX)
        return edit_bad_input(edit,
                              "that is too much to store for each of %zu occurrences; write "
                              "host lists with ranges",
                              count);
    for (size_t i = 0; i < count; i++)
        if (!patch_change_need(edit->arena, change, needs[i], &error))
            return edit_bad_input(edit, "%s", error.text);
    return true;
}

/* It asks for as many nodes as before, but no longer by name. */
static bool move_to_partition(struct edit *edit)
{
    size_t count;
    Need **needs = all_needs(edit, &count);
    if (edit->record->spec->kind == KIND__MAINTENANCE)
        return edit_bad_input(
            edit, "maintenance is for its own nodes and cannot move; use 'resv alter %s --hosts'",
            edit->record->id);
    if (strlen(edit->patch->move_to) > NAME_LENGTH_MAX)
        return edit_bad_input(edit, "bad partition name '%.60s'", edit->patch->move_to);
    for (size_t i = 0; i < count; i++) {
        Need *need = needs[i];
        struct arena *scratch = arena_create();
        if (!need->max_nodes)
            need->min_nodes = need->max_nodes = spec_most_nodes(scratch, need);
        arena_destroy(scratch);
        need->licenses = licenses_for(edit->arena, need->licenses, NULL);
        need->n_shares = need->n_partitions = 0;
        need->partitions = NULL;
        PB_ADD(edit->arena, need, partitions, edit->patch->move_to);
    }
    return true;
}

bool edit_nodes(struct edit *edit)
{
    const Patch *patch = edit->patch;
    bool changes = !patch_part_is_empty(edit->arena, patch->need), moves = patch->move_to[0];
    if (changes + moves + (patch->n_release > 0) > 1 || (moves && edit->only))
        return edit_bad_input(edit, "new demands on the nodes, handing hosts back, and moving the "
                                    "whole reservation do not go together; do one at a time");
    if (changes)
        return change_needs(edit);
    return moves ? move_to_partition(edit) : !patch->n_release || release_hosts(edit);
}
