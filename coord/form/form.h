/* A JSON object whose keys are the flags of a command: an entry of `resv apply`, or the body of an
 * HTTP request. No key can name a file.
 *
 * As with a document, the first mistake is kept, and a reader checks once, at the end. Results live
 * in the document's arena. */
#pragma once

#include "base/moment.h"
#include "client/create.h"
#include "document/document.h"

/* The keys that form_read_fields takes for a new reservation. */
#define FORM_FIELD_KEYS \
    "name nodes hosts repeat reason users accounts managers mail remind partitions queue cpus " \
    "memory gpus require prefer tolerate release-idle spread deny-users magnetic flex share " \
    "licenses"

/* The keys of an entry of `resv apply`. */
#define FORM_ENTRY_KEYS FORM_FIELD_KEYS " maintenance all start end duration tz allow-absent"

struct form {
    struct arena *arena;
    struct value value;
    const char *origin; /* goes before a message about it */
    int64_t now;
    json_object *spellings; /* of a request: how it wrote each key. NULL in a file */
};

static inline bool form_has_failed(const struct form *form)
{
    return form->value.document->failed;
}

/* `key` is "" for a mistake in the whole. */
void form_refuse(const struct form *form, const char *key, const char *why);

/* The key as it was written. */
const char *form_spelling(const struct form *form, const char *key);

/* A text, a number, or a list of texts. None if the key is absent. */
struct words form_values(const struct form *form, const char *key);

/* An empty list counts as absent. */
bool form_has(const struct form *form, const char *key);

/* These give NULL, false or 0 if the key is absent. */
const char *form_text(const struct form *form, const char *key);
bool form_flag(const struct form *form, const char *key);
int64_t form_time(const struct form *form, const char *key, struct zone zone);
int64_t form_length(const struct form *form, const char *key);

/* That of the key "tz", or else the one of that name. */
struct zone form_zone(const struct form *form, const char *fallback);

/* Refuses the second key if both are there. */
void form_exclude(const struct form *form, const char *one, const char *other);

/* All but the times. Unless the reservation is new, an empty list clears the field. */
void form_read_fields(const struct form *form, bool is_new, Patch *patch);

/* Whether it is maintenance, and whether it says which nodes. */
void form_read_kind(const struct form *form, struct order *order);

/* The key whose value alone makes a reservation invalid, or NULL. */
const char *form_find_invalid_key(const struct form *form);
