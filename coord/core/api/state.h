/* The state of the api layer, for its own files. */
#pragma once

#include <uthash.h>

#include "runtime/entry.h"

/* Puts an entry in the bucket of its name, its creator or its time. */
struct index_link {
    struct link link;
    struct index_bucket *bucket;
    struct entry *entry;
};

struct api_entry {
    struct index_link by_name, by_creator, by_time;
    struct retry_key *retry_key; /* stored */
};

struct api {
    struct index_bucket *by_name, *by_creator, *by_time;
    struct retry_key *retry_keys;
    struct link creates;
    struct watched *watched;
    struct known_accounts *known_accounts;
};
