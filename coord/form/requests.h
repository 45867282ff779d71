/* What a form asks for, when it is the body or the query of an HTTP request. Each reader refuses
 * the keys that it does not know. Times are in UTC unless the form says otherwise. */
#pragma once

#include "form/form.h"

/* An empty text is an empty form. In keys, '_' becomes '-'. A mistake's message goes to `error`. */
struct form form_parse(struct arena *arena, const char *text, size_t length, int64_t now,
                       struct error *error);

/* Adds a key from a URL or a header. */
void form_add(const struct form *form, const char *name, const char *text);

/* As `create` and `maint`. */
struct order form_read_order(const struct form *form);

/* As `free`. */
Patch *form_read_search(const struct form *form);

/* Whether the form has a time whose zone is that of the reservation's series, if it is one. */
bool form_needs_series_zone(const struct form *form);

/* As `alter`, `approve` or `reject`. */
Patch *form_read_change(const struct form *form, Answer answer, const char *default_zone);

/* As `delete`. Unless the patch skips an occurrence, only its job policy counts. */
Patch *form_read_deletion(const struct form *form, const char *default_zone);
