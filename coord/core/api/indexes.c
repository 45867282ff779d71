#include "api/indexes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/state.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/record.h"

/* Time is cut into buckets of a day, and again into ever longer ones. A record is filed by its
 * start, among the shortest buckets that are as long as it is. So it ends by the end of the next.
 */
#define BUCKET_GROWTH 4
#define LOOKUP_LENGTH_MAX (1000 * DAY)

struct retry_key {
    UT_hash_handle hh;
    struct entry *entry;
    uint64_t fingerprint;
    char key[];
};

struct index_bucket {
    UT_hash_handle hh;
    struct link links;
    char key[];
};

void indexes_create(struct core *core)
{
    core->api = must_alloc(sizeof *core->api);
    core->api->tallied_from = TIME_MAX;
}

void indexes_destroy(struct core *core)
{
    free(core->api->changed_ids);
    free(core->api);
}

void indexes_create_entry(struct entry *entry)
{
    entry->api = must_alloc(sizeof *entry->api);
    entry->api->entry = entry;
}

void indexes_store_entry(const struct entry *entry, StoredEntry *stored)
{
    if (entry->api->retry_key) {
        stored->retry_key = entry->api->retry_key->key;
        stored->fingerprint = entry->api->retry_key->fingerprint;
    }
}

void indexes_load_entry(struct core *core, struct entry *entry, const StoredEntry *stored)
{
    if (stored->retry_key[0])
        indexes_set_retry_key(core, entry, stored->retry_key, stored->fingerprint);
}

void indexes_destroy_entry(struct core *core, struct entry *entry)
{
    indexes_update(core, entry, NULL, true);
    indexes_set_retry_key(core, entry, NULL, 0);
    free(entry->api);
    entry->api = NULL;
}

static struct index_bucket *find_bucket(struct index_bucket *index, const char *key)
{
    struct index_bucket *bucket;
    HASH_FIND_STR(index, key, bucket);
    return bucket;
}

/* An empty key takes the link out of the index. */
static void index_under(struct index_bucket **index, struct index_link *link, const char *key)
{
    struct index_bucket *old = link->bucket;
    if (old && text_equal(old->key, key))
        return;
    link_remove(&link->link);
    if (old && list_is_empty(&old->links)) {
        HASH_DEL(*index, old);
        free(old);
    }
    link->bucket = key[0] ? find_bucket(*index, key) : NULL;
    if (key[0] && !link->bucket) {
        link->bucket = must_alloc(sizeof *link->bucket + strlen(key) + 1);
        memcpy(link->bucket->key, key, strlen(key));
        HASH_ADD_STR(*index, key, link->bucket);
    }
    if (link->bucket)
        list_append(&link->bucket->links, &link->link);
}

/* Closed records are indexed apart, so that any number of them hides no live one. */
static char *name_key(struct arena *arena, const char *name, bool is_live)
{
    return name[0] ? arena_printf(arena, "%c%s", is_live ? '+' : '-', name) : "";
}

/* Requests are indexed apart, so that they hide no reservation. */
static char *creator_key(struct arena *arena, const char *user, bool is_request)
{
    return arena_printf(arena, "%c%s", is_request ? '?' : '+', user);
}

static char *bucket_key(struct arena *arena, int64_t length, int64_t number)
{
    return arena_printf(arena, "%" PRId64 "/%" PRId64, length / DAY, number);
}

static char *time_key(struct arena *arena, const Record *record)
{
    if (!record || !record->n_slots)
        return "";
    int64_t start = record->slots[0]->start, length = DAY;
    PB_EACH (Slot, slot, record, slots)
        while (slot->end - start > length)
            length *= BUCKET_GROWTH;
    return bucket_key(arena, length, start / length);
}

void indexes_update(struct core *core, struct entry *entry, const Record *record, bool is_chosen)
{
    bool counts = record && (!is_chosen || !record_is_closed(record)),
         is_request = record && record_is_unapproved(record);
    index_under(&core->api->by_name, &entry->api->by_name,
                record ? name_key(core->arena, record->spec->name, counts) : "");
    index_under(&core->api->by_creator, &entry->api->by_creator,
                counts || is_request ? creator_key(core->arena, record->creator, is_request) : "");
    index_under(&core->api->by_time, &entry->api->by_time, time_key(core->arena, record));
}

/* `offset` is that of the index's link in struct api_entry. */
static void add_entries(struct arena *arena, struct entries *entries, size_t offset,
                        const struct index_bucket *bucket, size_t limit, bool last_first)
{
    for (const struct link *link = !bucket      ? NULL
                                   : last_first ? bucket->links.previous
                                                : bucket->links.next;
         link && link != &bucket->links && entries->count < limit;
         link = last_first ? link->previous : link->next)
        ARENA_PUSH(arena, entries->items, entries->count,
                   ((const struct api_entry *)((const char *)link - offset))->entry);
}

struct entries indexes_by_name(struct core *core, const char *name, size_t limit)
{
    struct entries entries = {0};
    struct arena *arena = core->arena;
    add_entries(arena, &entries, offsetof(struct api_entry, by_name.link),
                find_bucket(core->api->by_name, name_key(arena, name, true)), limit, false);
    add_entries(arena, &entries, offsetof(struct api_entry, by_name.link),
                find_bucket(core->api->by_name, name_key(arena, name, false)), limit, true);
    return entries;
}

struct entries indexes_by_creator(struct core *core, const char *user, bool are_requests,
                                  size_t limit)
{
    struct entries entries = {0};
    add_entries(core->arena, &entries, offsetof(struct api_entry, by_creator.link),
                find_bucket(core->api->by_creator, creator_key(core->arena, user, are_requests)),
                limit, true);
    return entries;
}

bool indexes_by_time(struct core *core, int64_t start, int64_t end, size_t limit,
                     struct entries *entries)
{
    *entries = (struct entries){0};
    if (end - start > LOOKUP_LENGTH_MAX)
        return false;
    for (int64_t length = DAY; length < TIME_MAX * BUCKET_GROWTH; length *= BUCKET_GROWTH)
        for (int64_t number = start / length - 1; number <= end / length; number++)
            add_entries(core->arena, entries, offsetof(struct api_entry, by_time.link),
                        find_bucket(core->api->by_time, bucket_key(core->arena, length, number)),
                        limit + 1, false);
    return entries->count <= limit;
}

static struct retry_key *find_retry_key(struct core *core, const char *key)
{
    struct retry_key *found;
    HASH_FIND_STR(core->api->retry_keys, key, found);
    return found;
}

struct entry *indexes_find_retry_key(struct core *core, const char *key, uint64_t *fingerprint)
{
    const struct retry_key *found = find_retry_key(core, key);
    if (found && fingerprint)
        *fingerprint = found->fingerprint;
    return found ? found->entry : NULL;
}

static void remove_retry_key(struct core *core, struct retry_key *key)
{
    if (!key)
        return;
    key->entry->api->retry_key = NULL;
    HASH_DEL(core->api->retry_keys, key);
    free(key);
}

void indexes_set_retry_key(struct core *core, struct entry *entry, const char *key,
                           uint64_t fingerprint)
{
    remove_retry_key(core, entry->api->retry_key);
    if (!key)
        return;
    remove_retry_key(core, find_retry_key(core, key));
    struct retry_key *added = entry->api->retry_key = must_alloc(sizeof *added + strlen(key) + 1);
    memcpy(added->key, key, strlen(key));
    added->entry = entry;
    added->fingerprint = fingerprint;
    HASH_ADD_STR(core->api->retry_keys, key, added);
}
