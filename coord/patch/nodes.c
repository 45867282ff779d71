/* What a patch does to the nodes that are asked for. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/limits.h"
#include "patch/changes.h"
#include "patch/edit.h"
#include "plan/record.h"
#include "plan/spec.h"

/* A host that is handed back. */
struct released {
    const char *host, *partition; /* "" for any partition */
    bool is_found;
};

struct release {
    struct released *hosts; /* sorted */
    size_t count;
};

static Need *own_need(struct edit *edit, Slot *slot)
{
    if (!slot->has_own_need)
        slot->own_need = pb_copy(edit->arena, edit->alter->spec->need);
    slot->has_own_need = true;
    return slot->own_need;
}

static int by_host(const void *left, const void *right)
{
    const struct released *a = left, *b = right;
    int order = strcmp(a->host, b->host);
    return order ? order : strcmp(a->partition, b->partition);
}

static bool read_release(struct edit *edit, struct release *release)
{
    struct words hosts = {0};
    struct error error;
    size_t budget = arena_used(edit->arena) + DECODED_BYTES_MAX;
    PB_EACH (Share, share, edit->patch, release) {
        if (!hostlist_expand(edit->arena, share->hosts, &hosts, &error))
            return edit_bad_input(edit, "%s", error.text);
        if (hosts.count > HOSTS_MAX || arena_used(edit->arena) > budget)
            return edit_bad_input(edit, "the list of hosts to hand back is too long");
        while (release->count < hosts.count)
            ARENA_PUSH(edit->arena, release->hosts, release->count,
                       ((struct released){hosts.items[release->count], share->partition}));
    }
    if (!release->count)
        return edit_bad_input(edit, "name at least one host to hand back");
    qsort(release->hosts, release->count, sizeof *release->hosts, by_host);
    size_t kept = 1;
    for (size_t i = 1; i < release->count; i++)
        if (by_host(&release->hosts[kept - 1], &release->hosts[i]) != 0)
            release->hosts[kept++] = release->hosts[i];
    release->count = kept;
    return true;
}

static bool mark_found(struct release release, const char *host, const char *partition)
{
    struct released *found = bsearch(&(struct released){host, partition}, release.hosts,
                                     release.count, sizeof *found, by_host);
    if (found)
        found->is_found = true;
    return found;
}

/* Adds the shard's other hosts to `kept` as a share. Returns how many are handed back. */
static size_t release_from_shard(struct edit *edit, const Shard *shard, struct release release,
                                 NeedChange *kept)
{
    struct arena *scratch = arena_create();
    struct words all = hostlist_names(scratch, shard->nodes), rest = {0};
    for (size_t i = 0; i < all.count; i++) {
        bool is_bare = mark_found(release, all.items[i], "");
        if (!mark_found(release, all.items[i], shard->partition) && !is_bare)
            words_add(scratch, &rest, all.items[i]);
    }
    if (rest.count) {
        Share *share = PB_NEW(edit->arena, share);
        share->partition = arena_strdup(edit->arena, shard->partition);
        share->hosts = arena_strdup(edit->arena, hostlist_fold(scratch, rest, HOSTLIST_SHORT));
        PB_ADD(edit->arena, kept, shares, share);
    }
    arena_destroy(scratch);
    return all.count - rest.count;
}

/* From now on the slot asks for exactly the hosts that it keeps. With none it is given up. */
static bool release_from_slot(struct edit *edit, Slot *slot, struct release release)
{
    const Slot *booked = record_slot(edit->record, slot->number);
    NeedChange *kept = PB_NEW(edit->arena, need_change);
    struct error error;
    size_t count = 0;
    for (size_t i = 0; booked && i < booked->n_shards; i++) {
        const Shard *shard = booked->shards[i];
        if (shard_is_absent(shard) && !shard->nodes[0])
            return failure_refuse(
                edit->arena, edit->failure, "partition_unavailable",
                "%s has not said yet which hosts it has; hand hosts back when it is up",
                shard->partition);
        count += release_from_shard(edit, shard, release, kept);
    }
    if (count && kept->n_shares)
        patch_change_need(edit->arena, kept,
                          slot->number ? own_need(edit, slot) : edit->alter->spec->need, &error);
    else if (count)
        edit_remove_slot(edit, slot);
    return true;
}

static bool release_hosts(struct edit *edit)
{
    Alter *alter = edit->alter;
    const Slot *only = edit->only;
    struct release release = {0};
    struct words unknown = {0};
    if (!read_release(edit, &release))
        return false;
    /* A series hands hosts back for its present occurrence, and not for good. */
    if (!only && alter->spec->series->rule[0] && alter->n_slots)
        only = alter->slots[0];
    for (size_t i = alter->n_slots; i--;)
        if ((!only || alter->slots[i] == only) &&
            !release_from_slot(edit, alter->slots[i], release))
            return false;
    for (size_t i = 0; i < release.count; i++)
        if (!release.hosts[i].is_found)
            words_add(edit->arena, &unknown, release.hosts[i].host);
    return !unknown.count ||
           failure_refuse(edit->arena, edit->failure, "unknown_host",
                          "%s does not have %.200s; see 'resv hosts %s'", edit->record->id,
                          hostlist_fold(edit->arena, unknown, HOSTLIST_SHORT), edit->record->id);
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
    if (edit->record->spec->rolling && !edit->only)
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
