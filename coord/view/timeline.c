#include "view/timeline.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "plan/amount.h"
#include "plan/record.h"

struct timeline timeline_collect(struct arena *arena, struct records records,
                                 struct words partitions, int64_t start, int64_t end)
{
    struct timeline timeline = {start, end};
    for (size_t i = 0; i < records.count; i++) {
        const Record *record = records.items[i];
        PB_EACH (Slot, slot, record, slots) {
            bool is_here = false;
            PB_EACH (Shard, shard, slot, shards)
                is_here |= filter_allows(partitions, shard->partition);
            if (is_here && record->phase != PHASE__DELETED && slot->start < end &&
                slot->end > start)
                ARENA_PUSH(arena, timeline.windows, timeline.count,
                           ((struct timeline_window){record, slot}));
        }
    }
    return timeline;
}

size_t timeline_column(const struct timeline *timeline, size_t columns, int64_t moment)
{
    moment = MIN(MAX(moment, timeline->start), timeline->end - 1);
    return (size_t)((moment - timeline->start) * (int64_t)columns /
                    (timeline->end - timeline->start));
}

/* A moment at which the load rises or falls. */
struct edge {
    int64_t at;
    struct timeline_load change;
};

static int by_time(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return (a->at > b->at) - (a->at < b->at);
}

static struct edge *edges_of(struct arena *arena, const struct timeline *timeline,
                             const char *partition, size_t *count)
{
    struct edge *edges = NULL;
    *count = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const Slot *slot = timeline->windows[i].slot;
        const Shard *shard = slot_shard(slot, partition);
        /* Maintenance of a queue has an empty shard wherever that queue may yet appear. */
        if (!shard || (!shard_has_anything(shard) && !shard_is_absent(shard)))
            continue;
        const Spec *spec = timeline->windows[i].record->spec;
        int64_t weight = (int64_t)shard_weight(shard),
                maintenance = spec->kind == KIND__MAINTENANCE && !spec->floats_ahead;
        ARENA_PUSH(arena, edges, *count, ((struct edge){slot->start, {weight, maintenance}}));
        ARENA_PUSH(arena, edges, *count, ((struct edge){slot->end, {-weight, -maintenance}}));
    }
    if (*count)
        qsort(edges, *count, sizeof *edges, by_time);
    return edges;
}

struct timeline_load *timeline_peaks(struct arena *arena, const struct timeline *timeline,
                                     const char *partition, size_t columns)
{
    struct timeline_load *peaks = ARENA_ARRAY(arena, struct timeline_load, columns), load = {0};
    size_t count;
    const struct edge *edges = edges_of(arena, timeline, partition, &count);
    for (size_t i = 0; i + 1 < count; i++) {
        int64_t from = MAX(edges[i].at, timeline->start), to = MIN(edges[i + 1].at, timeline->end);
        load.weight += edges[i].change.weight;
        load.maintenance_windows += edges[i].change.maintenance_windows;
        for (size_t column = timeline_column(timeline, columns, from);
             from < to && column <= timeline_column(timeline, columns, to - 1); column++)
            peaks[column] = (struct timeline_load){
                MAX(peaks[column].weight, load.weight),
                MAX(peaks[column].maintenance_windows, load.maintenance_windows)};
    }
    return peaks;
}

static void put_resources(struct arena *arena, json_object *item, const Slot *slot)
{
    json_put_counts(arena, item, "licenses", slot_licenses(arena, slot));
    if (!slot->shards[0]->amount[0])
        return;
    json_put_share(arena, item, slot->shards[0]->amount);
    json_object *weights = json_put_object(item, "node_equivalents");
    PB_EACH (Shard, shard, slot, shards)
        json_put_decimal(arena, weights, shard->partition,
                         (double)shard_weight(shard) / NODE_WEIGHT);
}

json_object *render_timeline(struct arena *arena, const struct timeline *timeline, int64_t now)
{
    json_object *json = json_object_new_object();
    json_put_time(arena, json, "start", timeline->start);
    json_put_time(arena, json, "end", timeline->end);
    json_object *windows = json_put_array(json, "windows");
    for (size_t i = 0; i < timeline->count; i++) {
        const Record *record = timeline->windows[i].record;
        const Slot *slot = timeline->windows[i].slot;
        json_object *item = json_add_object(windows);
        json_put_text(item, "id", record->id);
        json_put_text(item, "name", record->spec->name);
        json_put_text(item, "kind", kind_name(record->spec->kind));
        json_put_text(item, "state", slot_state(arena, record, slot, now));
        if (slot->number)
            json_put_number(item, "occurrence", slot->number);
        json_put_time(arena, item, "start", slot->start);
        json_put_time(arena, item, "end", slot->end);
        json_put(item, "node_counts", render_node_counts(slot));
        json_put_people(arena, item, record);
        put_resources(arena, item, slot);
    }
    return json;
}
