/* The state of the api layer, for its own files. */
#pragma once

#include <uthash.h>

#include "plan/record.h"
#include "runtime/entry.h"

/* Puts an entry in the bucket of its name, its creator or its time. */
struct index_link {
    struct link link;
    struct index_bucket *bucket;
};

#define CHANGES_KEPT 8192

struct api_entry {
    struct entry *entry;
    bool is_counted; /* it is open, and this peer owns it */
    enum standing counted_as;
    struct index_link by_name, by_creator, by_time;
    struct retry_key *retry_key; /* stored */
};

struct api {
    struct index_bucket *by_name, *by_creator, *by_time;
    struct retry_key *retry_keys;
    uint64_t tallies[STANDING_COUNT];
    int64_t tallied_from, tallied_until; /* the entries were counted at times between these */
    uint64_t change_count;
    char (*changed_ids)[ID_LENGTH_MAX +
                        1]; /* a ring; NULL until a client first follows the changes */
    struct link creates;
    struct watched *watched;
    struct known_accounts *known_accounts;
};
