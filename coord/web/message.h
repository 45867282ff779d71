/* A request and its answer, apart from the library that carries them. */
#pragma once

#include "view/json.h"

#define TYPE_JSON "application/json"
#define TYPE_PLAIN "text/plain; charset=utf-8"

/* Headers, or the parameters of a URL, as they came but decoded. A name with no value has "". */
struct pairs {
    struct words names, values;
};

struct web_request {
    struct arena *arena;
    const char *method, *path;
    struct pairs parameters, headers;
    struct text body;
    int64_t now;
};

/* NULL if it is absent. Several of one name are joined with commas, as RFC 9110 allows. */
const char *request_header(const struct web_request *request, const char *name);

/* Whether its method is GET or HEAD. */
bool request_only_reads(const struct web_request *request);

struct answer {
    unsigned status;
    const char *type, *body;
    const char *lacks; /* why the body may be incomplete; NULL if it is whole */
    struct pairs headers;
};

void answer_add_header(struct arena *arena, struct answer *answer, const char *name,
                       const char *value);

/* Frees the object. */
struct answer answer_json(struct arena *arena, unsigned status, json_object *json);

/* The reply's failure, with the status that fits it. `field` is the one at fault, and may be NULL.
 */
struct answer answer_failure(struct arena *arena, const Reply *reply, const char *field);

/* A failure that the server finds itself. */
struct answer answer_error(struct arena *arena, unsigned status, const char *code,
                           const char *message);
struct answer answer_bad_input(struct arena *arena, const char *field, const char *message);
