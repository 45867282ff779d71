#include "partition/occupancy.h"

#include <stdlib.h>

#include "partition/adoption.h"
#include "partition/names.h"
#include "runtime/persist.h"

#define NATIVES_MAX 16
/* Of one reservation, while the scheduler's history cannot be read. */
#define PAST_CLAIMS_MAX 1000

struct past_claim {
    struct occupant occupant;
    struct past_claim *next; /* an older one */
};

struct occupancy *occupancy_find(struct core *core, const char *id)
{
    struct occupancy *occupancy;
    HASH_FIND_STR(core->partition->accounting.occupancies, id, occupancy);
    return occupancy;
}

static struct occupancy *add(struct core *core, const char *id)
{
    struct occupancy *occupancy = must_alloc(sizeof *occupancy + strlen(id) + 1);
    memcpy(occupancy->id, id, strlen(id));
    HASH_ADD_STR(core->partition->accounting.occupancies, id, occupancy);
    list_append(&core->partition->accounting.expiry_turns, &occupancy->in_turn);
    return occupancy;
}

/* When the first of the entry's claims counts from; NEVER if none does. */
static int64_t first_claimed(const struct entry *entry)
{
    int64_t first = NEVER;
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        first = claim_is_committed(claim) ? MIN(first, claim_counts_from(claim)) : first;
    return first;
}

static void note_resources(struct core *core, struct occupancy *occupancy,
                           const struct entry *entry)
{
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next) {
        const struct occupant *own = &claim->occupant;
        if (!claim_is_committed(claim) || own->start > core->clock->now)
            continue;
        struct footprint share =
            own->amount ? amount_footprint(own->amount, core->partition->machine, own->nodes)
                        : (struct footprint){0};
        occupancy->cpu_weight = share.cpus ? MAX(share.weight / share.cpus, 1) : 0;
        occupancy->has_no_nodes = nodeset_is_empty(own->nodes);
    }
}

struct occupancy *occupancy_of(struct core *core, const struct entry *entry)
{
    struct occupancy *occupancy = occupancy_find(core, entry->id);
    bool is_new = !occupancy;
    if (is_new) {
        occupancy = add(core, entry->id);
        occupancy->since = MIN(first_claimed(entry), core->clock->now);
    }
    note_resources(core, occupancy, entry);
    if (entry->partition->creator) {
        text_keep(&occupancy->name, entry->partition->name);
        text_keep(&occupancy->creator, entry->partition->creator);
    }
    if (is_new)
        occupancy_save(core, occupancy);
    return occupancy;
}

void occupancy_save(struct core *core, const struct occupancy *occupancy)
{
    struct arena *arena = core->arena;
    StoredOccupancy stored = STORED_OCCUPANCY__INIT;
    stored.name = text_or_empty(occupancy->name);
    stored.creator = text_or_empty(occupancy->creator);
    stored.since = occupancy->since;
    stored.cpu_weight = occupancy->cpu_weight;
    stored.has_no_nodes = occupancy->has_no_nodes;
    stored.node_seconds = occupancy->node_seconds;
    stored.used_node_seconds = occupancy->used_node_seconds;
    PB_SET_WORDS(&stored, natives, text_split(arena, text_or_empty(occupancy->natives), " "));
    for (const struct past_claim *claim = occupancy->claims; claim; claim = claim->next) {
        StoredPastClaim *item = PB_NEW(arena, stored_past_claim);
        item->nodes = machine_fold(arena, core->partition->machine, claim->occupant.nodes);
        item->start = claim->occupant.start;
        item->end = claim->occupant.end;
        PB_ADD(arena, &stored, claims, item);
    }
    persist_item(core, OCCUPANCY_PREFIX, occupancy->id, &stored, LAZY);
}

static void add_past_claim(struct core *core, struct occupancy *occupancy, int64_t start,
                           int64_t end, const nodeset *nodes)
{
    struct past_claim *claim = must_alloc(sizeof *claim);
    claim->occupant = (struct occupant){start,         end,           nodeset_keep(nodes),
                                        occupancy->id, occupancy->id, .use = USE_COMMITTED};
    claim->next = occupancy->claims;
    occupancy->claims = claim;
    occupancy->last_at = MAX(occupancy->last_at, end);
    calendar_add(core->partition->accounting.past_claims, &claim->occupant);
}

static void drop_past_claim(struct core *core, struct past_claim **place)
{
    struct past_claim *claim = *place;
    *place = claim->next;
    calendar_remove(core->partition->accounting.past_claims, &claim->occupant);
    nodeset_free(claim->occupant.nodes);
    free(claim);
}

void occupancy_add_claim(struct core *core, const struct claim *claim, int64_t ended_at,
                         uint64_t node_seconds)
{
    /* A job may have started in this very second. */
    int64_t start = claim_counts_from(claim),
            end = MIN(claim->occupant.end, MAX(core->clock->now + 1, ended_at));
    if (start >= end)
        return;
    struct occupancy *occupancy = occupancy_of(core, claim->entry);
    size_t kept = 0;
    for (struct past_claim **place = &occupancy->claims; *place;) {
        if ((*place)->occupant.end < core->partition->accounting.settled ||
            ++kept >= PAST_CLAIMS_MAX)
            drop_past_claim(core, place);
        else
            place = &(*place)->next;
    }
    add_past_claim(core, occupancy, start, end, claim->occupant.nodes);
    occupancy->since = MIN(occupancy->since, start);
    occupancy->node_seconds += node_seconds;
    occupancy_save(core, occupancy);
}

static bool is_tag_of(const char *name, const char *id)
{
    char found[ID_LENGTH_MAX + 1];
    return id_of_native(name, found) && text_equal(found, id);
}

void occupancy_add_native(struct core *core, const struct entry *entry, const char *name)
{
    if (is_tag_of(name, entry->id) || entry->partition->kind == KIND__MAINTENANCE ||
        (!occupancy_find(core, entry->id) && first_claimed(entry) > core->clock->now))
        return;
    struct occupancy *occupancy = occupancy_of(core, entry);
    struct words names = text_split(core->arena, text_or_empty(occupancy->natives), " ");
    if (words_have(names.items, names.count, name))
        return;
    words_add(core->arena, &names, name);
    size_t surplus = names.count > NATIVES_MAX;
    text_keep(&occupancy->natives,
              text_join(core->arena, names.items + surplus, names.count - surplus, " "));
    occupancy_save(core, occupancy);
}

struct occupants occupancy_claims_since(struct core *core, int64_t start)
{
    struct arena *arena = core->arena;
    int64_t end = core->clock->now + 1;
    start = MIN(start, core->clock->now);
    struct occupants found = {0},
                     past = calendar_during(arena, core->partition->accounting.past_claims, start,
                                            end),
                     live = calendar_during(arena, core->partition->calendar, start, end);
    for (size_t i = 0; i < past.count + live.count; i++) {
        const struct occupant *claim = i < past.count ? past.items[i] : live.items[i - past.count];
        if (claim->use != USE_COMMITTED || claim->maintenance)
            continue;
        struct occupant *copy = arena_memdup(arena, claim, sizeof *claim);
        copy->start = i < past.count ? claim->start : claim_counts_from(claim_of(claim));
        ARENA_PUSH(arena, found.items, found.count, copy);
    }
    return found;
}

static bool has_had_native(struct core *core, const char *id, const char *name)
{
    const struct entry *entry = entry_find(core, id);
    const struct occupancy *occupancy = occupancy_find(core, id);
    struct words former =
        text_split(core->arena, occupancy ? text_or_empty(occupancy->natives) : "", " ");
    for (const struct name *own = entry ? entry->partition->names : NULL; own; own = own->next)
        if (!own->gone && text_equal(own->text, name))
            return true;
    return is_tag_of(name, id) || words_have(former.items, former.count, name) ||
           (entry && entry->partition->adoption &&
            text_equal(entry->partition->adoption->name, name));
}

/* A job may name several reservations, with commas between. */
static bool may_be_named(struct core *core, const char *id, const Job *job)
{
    struct words names = text_split(core->arena, job->native, ",");
    bool found = !names.count;
    for (size_t i = 0; !found && i < names.count; i++)
        found = has_had_native(core, id, names.items[i]);
    return found;
}

/* The best claim is the last that began by the job's start, or else the first after it. */
static bool is_better(const struct occupant *claim, const struct occupant *best, const Job *job)
{
    if (!best)
        return true;
    return claim->start <= job->start ? claim->start > best->start || best->start > job->start
                                      : claim->start < best->start;
}

struct occupancy *occupancy_of_job(struct core *core, struct occupants claims, const Job *job)
{
    const nodeset *nodes = machine_parse(core->arena, core->partition->machine, job->nodes);
    const struct occupant *best = NULL;
    for (size_t i = 0; i < claims.count; i++) {
        const struct occupant *claim = claims.items[i];
        if (job->start < claim->end && MAX(job->end, job->start + 1) > claim->start &&
            is_better(claim, best, job) && roaring_bitmap_intersect(nodes, claim->nodes) &&
            may_be_named(core, claim->holder, job))
            best = claim;
    }
    const struct entry *entry = best ? entry_find(core, best->holder) : NULL;
    return entry ? occupancy_of(core, entry) : best ? occupancy_find(core, best->holder) : NULL;
}

void occupancy_destroy(struct core *core, struct occupancy *occupancy)
{
    INVARIANT(list_is_empty(&occupancy->runs));
    while (occupancy->claims)
        drop_past_claim(core, &occupancy->claims);
    link_remove(&occupancy->in_turn);
    HASH_DEL(core->partition->accounting.occupancies, occupancy);
    free(occupancy->name);
    free(occupancy->creator);
    free(occupancy->natives);
    free(occupancy);
}

void occupancy_remove(struct core *core, struct occupancy *occupancy)
{
    persist_item(core, OCCUPANCY_PREFIX, occupancy->id, PB_NEW(core->arena, empty), LAZY);
    occupancy_destroy(core, occupancy);
}

bool occupancy_load(struct core *core, const char *id, Bytes value)
{
    const StoredOccupancy *stored = PB_UNPACK(core->arena, stored_occupancy, value);
    if (!stored || !id_parse(id, NULL) || occupancy_find(core, id))
        return false;
    struct occupancy *occupancy = add(core, id);
    text_keep(&occupancy->name, stored->name);
    text_keep(&occupancy->creator, stored->creator);
    text_keep(&occupancy->natives, text_join(core->arena, stored->natives, stored->n_natives, " "));
    occupancy->since = stored->since;
    occupancy->cpu_weight = stored->cpu_weight;
    occupancy->has_no_nodes = stored->has_no_nodes;
    occupancy->node_seconds = stored->node_seconds;
    occupancy->used_node_seconds = stored->used_node_seconds;
    for (size_t i = stored->n_claims; i--;) {
        const StoredPastClaim *claim = stored->claims[i];
        if (claim->start >= claim->end)
            return false;
        add_past_claim(core, occupancy, claim->start, claim->end,
                       machine_enrol(core->arena, core->partition->machine, claim->nodes));
    }
    return true;
}
