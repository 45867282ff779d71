/* The keys that say who may book and see what. docs/access.md describes them. */
#pragma once

#include "config/config.h"

/* Reads operators, self_service, requests, private and own_policy. */
void rights_config_read(struct config *config, struct value root);
