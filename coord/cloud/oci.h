/* The Oracle provider's two halves: oci_keys.c finds credentials and signs, and oci.c makes the
 * calls. */
#pragma once

#include "cloud/provider_call.h"

bool oci_read_credentials(struct session *session, const Provider *provider, struct error *error);

/* With instance credentials, trades the instance's certificate for a token. */
void oci_sign_in(struct provider_call *call);

/* Adds the headers that sign the request. The URL must have a path. */
void oci_sign(struct arena *arena, struct http_request *request, const char *key_id, void *key,
              int64_t now);
