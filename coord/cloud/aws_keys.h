/* Finds AWS credentials where the aws command finds them, in the same order. What that command
 * would use and resv cannot is refused by name, so resv never signs as someone else. aws_profile.c
 * reads the variables and files, and aws_sign_in.c makes the requests that those call for. */
#pragma once

#include "cloud/provider_call.h"

struct aws_role {
    char *arn, *external_id, *session_name, *duration;
};

/* Where the first keys come from, and the roles that are assumed with them. */
struct aws_chain {
    enum aws_source {
        AWS_SOURCE_KEYS, /* the session has them */
        AWS_SOURCE_PROCESS,
        AWS_SOURCE_WEB_IDENTITY, /* its token stands in for keys, for the first role */
        AWS_SOURCE_CONTAINER,
        AWS_SOURCE_INSTANCE,
    } source;
    struct words process;
    char *url;              /* of the container's credentials */
    char *token;            /* of the web identity, or for that URL */
    struct aws_role *roles; /* the last is assumed first */
    size_t role_count;
    char *sts_endpoint;
};

/* Blocks. */
bool aws_read_credentials(struct session *session, const Provider *provider, struct error *error);

/* Follows the session's chain. Then it calls `then`, or has ended the call. */
void aws_sign_in(struct provider_call *call, void (*then)(struct provider_call *call));

/* Copies them. */
void aws_set_keys(struct session *session, const char *key_id, const char *secret,
                  const char *token);
