/* The state of Paxos, for its own files. */
#pragma once

#include "paxos/paxos.h"
#include "proto/stamp.h"

/* A value as it was received. */
struct packed_value {
    struct stamp stamp;
    Bytes bytes;
};

struct paxos_entry {
    /* The fields down to `pointer` are stored. */
    struct stamp promise;
    struct packed_value *chosen;   /* the newest value known to be chosen */
    struct packed_value *accepted; /* NULL unless newer than `chosen` */
    Bytes pointer;                 /* a packed Pointer, or empty */

    const Record *decoded; /* `chosen`, decoded; valid during step `decoded_in` */
    uint64_t decoded_in;

    /* Work in progress; mostly NULL. */
    struct first_write *first_write;
    struct proposer *proposer;
    struct commit_broadcast *broadcast;

    int64_t ask_at, election_at;
    int64_t audit_at; /* 0 if not scheduled yet; NEVER if audits are off */
    uint8_t asks;
    bool auditing;
    bool audited; /* an audit since the last restart found the value to be the newest */
};

struct cached_value {
    struct arena *arena;
    Bytes bytes;
    const Record *record;
    uint64_t used_in;
};

struct paxos {
    const struct paxos_hooks *hooks;
    struct cached_value cache[32], large_cache[3];
};

/* These copy the bytes, and do not write to the store. A NULL value clears. */
void register_set_chosen(struct core *core, struct entry *entry, const Record *value, Bytes bytes);
void register_set_accepted(struct core *core, struct entry *entry, const Record *value,
                           Bytes bytes);
void register_set_pointer(struct core *core, struct entry *entry, const Pointer *pointer);

/* The accepted value if there is one, else the chosen one, else NULL. */
const struct packed_value *register_highest(const struct entry *entry);
