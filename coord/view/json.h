/* Reservations as JSON, for scripts and hooks. docs/reference.md lists the fields. */
#pragma once

#include <json.h>

#include "proto/pb.h"

/* The caller owns the result. A record with no id is one that a dry run would book. */
json_object *render_record(struct arena *arena, const Record *record, int64_t now);

json_object *render_job(struct arena *arena, const Job *job);
json_object *render_texts(char *const *texts, size_t count);
json_object *render_node_counts(const Slot *slot); /* by partition */

/* These add to an object or array, which takes over what is added. */
void json_put(json_object *object, const char *key, json_object *value);
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_number(json_object *object, const char *key, uint64_t number);
void json_put_decimal(struct arena *arena, json_object *object, const char *key, double number);
void json_put_flag(json_object *object, const char *key, bool flag);
void json_put_time(struct arena *arena, json_object *object, const char *key, int64_t moment);
/* These two add nothing for an empty text. The second's key is "share". */
void json_put_counts(struct arena *arena, json_object *object, const char *key, const char *list);
void json_put_share(struct arena *arena, json_object *object, const char *text);
/* Whom it admits: "users", "accounts" and perhaps "denied_users". */
void json_put_people(struct arena *arena, json_object *object, const Record *record);

json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);
json_object *json_add_object(json_object *array);

/* The text, with a line end, in the arena. Frees the object. */
char *json_finish(struct arena *arena, json_object *object, bool indented);

/* For reading what other programs print. All take NULL, and what they return is borrowed. */

/* NULL unless it is JSON. It lives in the arena. */
json_object *json_read(struct arena *arena, const char *text);
json_object *json_get(json_object *object, const char *key);
const char *json_get_text(json_object *object, const char *key); /* "" if there is none */
struct words json_keys(struct arena *arena, json_object *object);
