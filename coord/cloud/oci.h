/* What the files of the Oracle provider share. */
#pragma once

#include "cloud/provider_call.h"
#include "view/json.h"

/* In oci_keys.c. It finds credentials where the oci command finds them, and blocks. */
bool oci_read_credentials(struct session *session, const Provider *provider, struct error *error);

/* With instance credentials, trades the instance's certificate for a token. */
void oci_sign_in(struct provider_call *call);

/* In oci_request.c. Adds the headers that sign the request. The URL must have a path. */
void oci_sign(struct arena *arena, struct http_request *request, const char *key_id, void *key,
              bool with_host, int64_t now);

/* In Oracle's words, if it has answered. */
const char *oci_describe_failure(struct arena *arena, const struct http_response *response);

/* If it is no success, the outcome and the reason are in call->answer. */
struct oci_answer {
    long status;
    bool succeeded;
    json_object *json; /* NULL unless it has succeeded, and has a body */
};

typedef void oci_answered_fn(struct provider_call *call, struct oci_answer answer);

/* Takes over the body, which may be NULL. */
void oci_send(struct provider_call *call, const char *method, const char *path, json_object *body,
              oci_answered_fn *then);

/* Gets all pages of what the pool's compartment has at that path, which ends in ? or &. */
void oci_list(struct provider_call *call, const char *path, oci_answered_fn *then);

/* "KIND/ID" */
char *oci_path(struct provider_call *call, const char *kind, const char *id);

/* Tags as KEY=VALUE, from and to an object's free-form tags. */
struct words oci_tags_of(struct arena *arena, json_object *item);
void oci_put_tags(struct arena *arena, json_object *body, struct words tags);

/* Adds nothing if the shape has no size of its own. */
void oci_put_size(json_object *body, const char *key, const ShapeSize *size);

/* In oci_capacity.c. The first adds to the answer's capacities, or sets its capacity_error. */
void oci_list_capacity(struct provider_call *call, void (*then)(struct provider_call *call));
void oci_reserve(struct provider_call *call);
void oci_release(struct provider_call *call);

/* In oci_check.c. */
void oci_check(struct provider_call *call);
