/* The ids that are over and forgotten: one bit each, for ever. */
#pragma once

#include "core/state.h"

struct final_page {
    UT_hash_handle hh;
    struct link unsaved;
    uint8_t bits[256];
    char name[]; /* ISSUER/PAGE */
};

bool finals_have(struct core *core, const char *id);
void finals_add(struct core *core, const char *id);
bool finals_load(struct core *core, const char *name, Bytes bits);
void finals_destroy(struct core *core);
