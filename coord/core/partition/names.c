#include "partition/names.h"

#include <stdlib.h>

#include "partition/inventory.h"
#include "partition/native_state.h"
#include "partition/occupancy.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "runtime/peers.h"
#include "runtime/persist.h"

/* A scheduler that crashes may lose its last few seconds of changes. Both periods are far longer
 * than that, and the first also gives it time to restart. */
#define GONE_KEPT_SECONDS 3600
#define END_SAVED_SECONDS 60

static struct name *find(struct core *core, const char *text)
{
    struct name *name;
    HASH_FIND_STR(core->partition->scheduler.names, text, name);
    return name;
}

static const char *tag_of(const struct name *name)
{
    return name->tag ? name->tag : name->text;
}

static struct name *add(struct core *core, struct entry *entry, const char *text)
{
    struct name *name = must_alloc(sizeof *name + strlen(text) + 1);
    memcpy(name->text, text, strlen(text));
    name->entry = entry;
    name->next = entry->partition->names;
    entry->partition->names = name;
    HASH_ADD_STR(core->partition->scheduler.names, text, name);
    return name;
}

static void destroy(struct core *core, struct name **place)
{
    struct name *name = *place;
    *place = name->next;
    HASH_DEL(core->partition->scheduler.names, name);
    free(name->tag);
    free(name);
}

static void forget(struct core *core, struct name *name)
{
    struct name **place = &name->entry->partition->names;
    while (*place != name)
        place = &(*place)->next;
    if (!name->gone)
        occupancy_add_native(core, name->entry, name->text);
    persist_entry(core, name->entry, LAZY);
    destroy(core, place);
}

static void set_gone(struct core *core, struct name *name, bool gone)
{
    if (name->gone == gone)
        return;
    name->gone = gone;
    if (gone)
        occupancy_add_native(core, name->entry, name->text);
    name->changed_at = core->clock->now;
    persist_entry(core, name->entry, LAZY);
}

static bool is_long_gone(const struct core *core, const struct name *name)
{
    return name->gone && core->clock->now - name->changed_at > GONE_KEPT_SECONDS;
}

const char *names_key(const struct core *core, const Native *native)
{
    return core->config->capabilities.chooses_names ? native->tag : native->name;
}

struct name *names_find(struct core *core, const Native *native)
{
    return find(core, names_key(core, native));
}

/* Other characters are separators in lists of reservations, or in the scheduler's output. */
static bool is_well_formed(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!text_is_word_character(*at, at == name ? "_" : "._-+@:#%/~"))
            return false;
    return name[0] && strlen(name) <= NAME_LENGTH_MAX;
}

char *names_refusal(struct core *core, const char *id, const char *text)
{
    char other_id[ID_LENGTH_MAX + 1];
    const struct name *name = find(core, text);
    const struct entry *user = name && !text_equal(name->entry->id, id) ? name->entry : NULL;
    if (!is_well_formed(text) || (id_of_native(text, other_id) && !text_equal(text, id)))
        return arena_printf(core->arena, "its scheduler cannot take the name '%s'", text);
    if (user && ((user->partition->claims &&
                  text_equal(text_or_empty(user->partition->native_name), text)) ||
                 native_state_has_name(core, user, text)))
        return arena_printf(core->arena, "%s has the name %s there", user->id, text);
    if (inventory_is_name_taken(core, text))
        return arena_printf(core->arena, "its scheduler has a reservation named %s already", text);
    return NULL;
}

bool names_is_undecided(struct core *core, const char *id, const char *text)
{
    const struct name *name = find(core, text);
    if (!name || text_equal(name->entry->id, id) || native_state_is_stuck(name->entry))
        return false;
    for (const struct claim *claim = name->entry->partition->claims; claim; claim = claim->next)
        if (claim_is_committed(claim))
            return false;
    return name->entry->partition->claims ||
           (native_state_is_busy(name->entry) && native_state_has_name(core, name->entry, text));
}

const char *names_choose(struct core *core, const char *id, const char *name, bool is_exact,
                         bool is_series)
{
    const struct core_config *config = core->config;
    if (config->calendar_only || config->capabilities.chooses_names ||
        !(config->names_natives || is_exact))
        return NULL;
    return !names_refusal(core, id, name) ? name : is_series && id[0] ? id : NULL;
}

/* Whether the scheduler driver has itself verified that the native belongs to this entry. */
static bool is_verified_by_driver(const struct core *core, const struct entry *entry,
                                  const Native *native)
{
    return !text_equal(native->tag, native->name) &&
           (!core->config->capabilities.chooses_names || entry->partition->adoption);
}

const char *names_recognise(struct core *core, const Native *native)
{
    char id[ID_LENGTH_MAX + 1];
    if (!native->tag[0])
        return NULL;
    struct name *name = names_find(core, native);
    const struct entry *entry = id_of_native(native->tag, id) ? entry_find(core, id) : NULL;
    if (name && !is_long_gone(core, name) &&
        (core->partition->scheduler.has_restarted || core->identity->recovers_natives))
        set_gone(core, name, false);
    if (name && name->former_end && native->end == name->end &&
        core->clock->now - name->changed_at > END_SAVED_SECONDS) {
        name->former_end = 0;
        persist_entry(core, name->entry, LAZY);
    }
    if (entry && entry->partition->has_natives && is_verified_by_driver(core, entry, native))
        return native->tag;
    if (name && (!name->gone || native_state_distrusts_poll(core, name->entry)))
        return tag_of(name);
    if (name)
        forget(core, name);
    /* Stores of format 2, and those from a backup, do not list all their names. */
    return entry && entry->partition->has_natives &&
                   (!entry->partition->lists_names || core->identity->recovers_natives)
               ? native->tag
               : NULL;
}

const char *names_tag_of(struct core *core, const char *text)
{
    const struct name *name = find(core, text);
    return name ? tag_of(name) : NULL;
}

static void take(struct core *core, struct entry *entry, const Native *native)
{
    const char *key = names_key(core, native);
    struct name *name = find(core, key);
    if (name && name->entry == entry && text_equal(tag_of(name), native->tag)) {
        set_gone(core, name, false);
        return;
    }
    if (name) {
        native_state_share_late_commands(core, entry, name->entry);
        forget(core, name);
    }
    text_keep(&add(core, entry, key)->tag, text_equal(key, native->tag) ? NULL : native->tag);
    persist_entry(core, entry, LAZY);
}

void names_take(struct core *core, struct entry *entry, const Native *native)
{
    if (!inventory_is_name_taken(core, names_key(core, native)))
        take(core, entry, native);
}

void names_recall(struct core *core, struct entry *entry, const Native *native)
{
    if (!names_find(core, native))
        take(core, entry, native);
}

void names_settle(struct core *core, struct entry *entry, const Inventory *have,
                  struct words coming)
{
    struct words present = {0};
    words_add_copies(core->arena, &present, coming);
    PB_EACH (Native, native, have, natives) {
        take(core, entry, native);
        words_add(core->arena, &present, names_key(core, native));
    }
    words_sort(&present);
    for (struct name **place = &entry->partition->names; *place;) {
        struct name *name = *place;
        if (is_long_gone(core, name)) {
            destroy(core, place);
            continue;
        }
        if (!words_have_sorted(present, name->text))
            set_gone(core, name, true);
        place = &name->next;
    }
    if (!entry->partition->lists_names && !core->identity->recovers_natives) {
        entry->partition->lists_names = true;
        persist_entry(core, entry, LAZY);
    }
}

void names_give_up(struct core *core, const Native *native)
{
    struct name *name = names_find(core, native);
    if (name)
        set_gone(core, name, true);
}

void names_note_end(struct core *core, const Native *native)
{
    struct name *name = native->maintenance ? names_find(core, native) : NULL;
    if (!name || name->end == native->end)
        return;
    name->former_end = name->end;
    name->end = native->end;
    name->changed_at = core->clock->now;
    persist_entry(core, name->entry, LAZY);
}

bool names_is_extended(struct core *core, const Native *native)
{
    const struct name *name = native->maintenance ? names_find(core, native) : NULL;
    /* A scheduler that crashes may go back to the previous end, which is no extension. */
    if (!name || !name->end || native->end <= name->end || native->end == name->former_end)
        return false;
    /* Nor is a native that lies wholly later, such as the placeholder of a rename. */
    if (native->start > name->end)
        return false;
    const Record *record = register_chosen(core, name->entry);
    if (!record || (record->phase != PHASE__LIVE && record->phase != PHASE__FINISHED))
        return false;
    const Slot *slot = record_slot(record, record_slot_of_tag(tag_of(name), record->id));
    if (!slot)
        return name->end <= core->clock->now;
    return slot_shard(slot, core->self->name) && slot->end >= name->end && slot->end < native->end;
}

void names_store(struct core *core, const struct entry *entry, StoredEntry *stored)
{
    stored->lists_names = entry->partition->lists_names;
    stored->native_name = text_or_empty(entry->partition->native_name);
    for (const struct name *name = entry->partition->names; name; name = name->next) {
        StoredName *item = PB_NEW(core->arena, stored_name);
        item->name = pb_text(name->text);
        item->tag = text_or_empty(name->tag);
        item->gone = name->gone;
        item->end = name->end;
        item->former_end = name->former_end;
        item->changed_at = name->changed_at;
        PB_ADD(core->arena, stored, names, item);
    }
}

void names_load(struct core *core, struct entry *entry, const StoredEntry *stored)
{
    entry->partition->lists_names = stored->lists_names;
    text_keep(&entry->partition->native_name, stored->native_name);
    PB_EACH (StoredName, item, stored, names) {
        if (find(core, item->name))
            continue;
        struct name *name = add(core, entry, item->name);
        text_keep(&name->tag, item->tag);
        name->gone = item->gone;
        name->end = item->end;
        name->former_end = item->former_end;
        name->changed_at = item->changed_at;
    }
}

void names_discard(struct core *core, struct entry *entry)
{
    while (entry->partition->names)
        destroy(core, &entry->partition->names);
    text_keep(&entry->partition->native_name, NULL);
}
