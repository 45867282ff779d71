/* The key "auth": how users of the HTTP server prove who they are. */
#pragma once

#include "document/document.h"

struct auth_config {
    char *jwt_key_file; /* "" if there are no tokens */
};

/* The value may be absent. */
struct auth_config auth_config_read(struct value value);
