#include "backup/preview.h"

#include <uthash.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "plan/access.h"
#include "plan/native.h"
#include "plan/record.h"
#include "sched/driver.h"
#include "sched/translation.h"
#include "storage/store.h"

/* A shard that the backup has in this partition. */
struct wanted {
    UT_hash_handle hh, by_name;
    const Record *record;
    Native *native;
    bool is_found;
};

struct preview {
    struct arena *arena;
    int64_t now;
    restore_time_fn *format_time;
    void *context;
    const char *partition;
    struct wanted *by_tag, *by_name;
    struct words ended; /* the ids of those that are over for good */
    Inventory *adopted, *seen;
    struct error error;
    struct restore_preview *result;
};

static void add_wanted(struct preview *preview, const Record *record, const Slot *slot,
                       const Shard *shard)
{
    struct arena *arena = preview->arena;
    struct wanted *wanted = ARENA_NEW(arena, struct wanted);
    Native *native = wanted->native = PB_NEW(arena, native);
    wanted->record = record;
    native->tag = record_native_tag(arena, record->id, slot->number);
    native->name = shard->native[0] ? shard->native : native->tag;
    native->nodes = shard->nodes;
    native->start = slot->start;
    native->end = slot->end;
    native->access = record->spec->access;
    native->maintenance = record->spec->kind == KIND__MAINTENANCE;
    native_float_as(native, record->spec, preview->now);
    HASH_ADD_KEYPTR(hh, preview->by_tag, native->tag, strlen(native->tag), wanted);
    if (slot == record_current_slot(record, preview->now))
        HASH_ADD_KEYPTR(by_name, preview->by_name, native->name, strlen(native->name), wanted);
}

static bool load_item(void *context, const char *key, Bytes value, struct error *error)
{
    (void)error;
    struct preview *preview = context;
    struct arena *arena = preview->arena;
    const StoredEntry *entry =
        text_starts(key, CORE_ENTRY_PREFIX) ? PB_UNPACK(arena, stored_entry, value) : NULL;
    if (!entry)
        return true;
    char *id = arena_strdup(arena, key + strlen(CORE_ENTRY_PREFIX));
    const Record *record = entry->chosen.len ? record_unpack(arena, entry->chosen) : NULL;
    if (entry->adopted[0]) {
        Native *native = PB_NEW(arena, native);
        native->tag = id;
        native->name = entry->adopted;
        PB_ADD(arena, preview->adopted, natives, native);
    }
    if (entry->is_final || (record && record->phase != PHASE__LIVE))
        words_add(arena, &preview->ended, id);
    for (size_t i = 0; record && i < record->n_slots; i++) {
        const Shard *shard = slot_shard(record->slots[i], preview->partition);
        if (shard && shard_has_anything(shard) && slot_is_booked(record, record->slots[i]))
            add_wanted(preview, record, record->slots[i], shard);
    }
    return true;
}

static void on_polled(void *context, const Inventory *inventory, const char *why)
{
    struct preview *preview = context;
    if (inventory)
        preview->seen = pb_copy(preview->arena, inventory);
    else
        error_set(&preview->error, "%s", why);
}

static bool poll_scheduler(struct preview *preview, const struct scheduler_config *config)
{
    /* It stays reachable, since a driver lives as long as the process. */
    static struct driver *driver;
    driver = driver_create(uv_default_loop(), config);
    driver->poll(driver, pb_pack(preview->arena, preview->adopted), POLL_ALL, on_polled, preview);
    while (!preview->seen && !preview->error.text[0] && uv_run(uv_default_loop(), UV_RUN_ONCE))
        continue;
    return preview->seen != NULL;
}

static void add_change(struct preview *preview, const char *id, const Native *native,
                       enum restore_action action, const char *why)
{
    struct restore_change change = {arena_strdup(preview->arena, id), native, action, why};
    ARENA_PUSH(preview->arena, preview->result->changes, preview->result->count, change);
}

static bool is_local(const struct preview *preview, const Record *record)
{
    return record->n_jury == 1 && !record->n_next_jury &&
           text_equal(record->jury[0]->peer, preview->partition);
}

static char *folded(struct arena *arena, const char *nodes)
{
    return hostlist_fold(arena, hostlist_names(arena, nodes), HOSTLIST_SHORT);
}

/* A scheduler may list the members in place of a group, and PBS has no accounts. */
static bool has_access(struct arena *arena, const Native *have, const Access *wanted)
{
    Access *same = pb_copy(arena, wanted);
    struct words everyone = {0};
    same->n_accounts = have->approximate ? 0 : same->n_accounts;
    if (pb_equal(arena, have->access, same))
        return true;
    translation_expand_groups(arena, wanted, &everyone);
    PB_SET_WORDS(same, users, everyone);
    return pb_equal(arena, have->access, same);
}

/* How the backup differs from the scheduler; "" if it does not. */
static char *compare(const struct preview *preview, const struct wanted *wanted, const Native *have)
{
    struct arena *arena = preview->arena;
    const Native *want = wanted->native;
    struct words differences = {0}, access = {0};
    if (!native_starts_as(have, want, preview->now))
        words_add(arena, &differences,
                  arena_printf(arena, "the start %s",
                               preview->format_time(preview->context, want->start)));
    if (!native_ends_as(have, want))
        words_add(
            arena, &differences,
            arena_printf(arena, "the end %s", preview->format_time(preview->context, want->end)));
    if (!text_equal(folded(arena, have->nodes), folded(arena, want->nodes)))
        words_add(arena, &differences,
                  arena_printf(arena, "the nodes %s", text_shorten(arena, want->nodes, 60)));
    if (want->access->n_users)
        words_add(arena, &access, access_describe_users(arena, want->access, ","));
    words_add_copies(arena, &access, PB_WORDS(want->access, accounts));
    if (!has_access(arena, have, want->access) && !record_access_is_optional(wanted->record))
        words_add(arena, &differences,
                  arena_printf(
                      arena, "access for %s",
                      text_shorten(arena, text_join(arena, access.items, access.count, ","), 60)));
    return text_join(arena, differences.items, differences.count, ", ");
}

static void judge_native(struct preview *preview, const Native *native)
{
    struct wanted *wanted;
    char id[ID_LENGTH_MAX + 1];
    bool has_id = id_of_native(native->tag, id);
    HASH_FIND_STR(preview->by_tag, native->tag, wanted);
    if (!has_id && !native->of_other_site)
        HASH_FIND(by_name, preview->by_name, native->name, strlen(native->name), wanted);
    if (wanted) {
        const char *differences = compare(preview, wanted, native);
        wanted->is_found = true;
        preview->result->unchanged += !differences[0];
        if (differences[0])
            add_change(preview, wanted->record->id, native,
                       is_local(preview, wanted->record) ? RESTORE_KEEP : RESTORE_FOLLOW_PEERS,
                       arena_printf(preview->arena, "the backup has %s", differences));
    } else if (has_id && words_have(preview->ended.items, preview->ended.count, id)) {
        add_change(preview, id, native, RESTORE_REMOVE, "in the backup it is over");
    } else if (has_id) {
        bool is_issuer = text_equal(strchr(id, '.') + 1, preview->partition);
        add_change(preview, id, native, RESTORE_TAKE_BACK,
                   is_issuer ? "the new store lacks it"
                             : "the new store lacks it, and another peer may have it");
    }
}

static void compare_all(struct preview *preview)
{
    PB_EACH (Native, native, preview->seen, natives)
        if (native->end > preview->now)
            judge_native(preview, native);
    for (const struct wanted *wanted = preview->by_tag; wanted; wanted = wanted->hh.next)
        if (!wanted->is_found && wanted->native->end > preview->now)
            add_change(preview, wanted->record->id, wanted->native,
                       is_local(preview, wanted->record) ? RESTORE_PUT_BACK : RESTORE_FOLLOW_PEERS,
                       "the scheduler lacks it");
}

enum restore_preview_status restore_preview_make(struct arena *arena,
                                                 const struct restore_question *question,
                                                 struct restore_preview *result,
                                                 struct error *error)
{
    const struct config *config = question->config;
    struct preview preview = {arena,
                              question->now,
                              question->format_time,
                              question->context,
                              config->core.partition,
                              .adopted = PB_NEW(arena, inventory),
                              .result = result};
    enum restore_preview_status status = PREVIEW_DONE;
    *result = (struct restore_preview){0};
    if (question->backup &&
        !store_inspect(question->backup, STORE_BACKUP, load_item, &preview, error)) {
        status = PREVIEW_BAD_STORE;
    } else if (!config->core.calendar_only && !poll_scheduler(&preview, &config->scheduler)) {
        *error = preview.error;
        status = PREVIEW_SCHEDULER_DOWN;
    } else if (preview.seen) {
        compare_all(&preview);
    }
    HASH_CLEAR(by_name, preview.by_name);
    HASH_CLEAR(hh, preview.by_tag);
    return status;
}
