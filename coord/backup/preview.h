/* What resvd would do in its scheduler if it started from a backup. */
#pragma once

#include "config/config.h"

enum restore_action {
    RESTORE_PUT_BACK,
    RESTORE_REMOVE,
    RESTORE_KEEP,
    RESTORE_TAKE_BACK,
    RESTORE_FOLLOW_PEERS,
};

/* A native in which the backup and the scheduler differ. */
struct restore_change {
    const char *id;
    const Native *native;
    enum restore_action action;
    const char *why;
};

struct restore_preview {
    struct restore_change *changes;
    size_t count, unchanged;
};

typedef char *restore_time_fn(void *context, int64_t moment);

struct restore_question {
    const struct config *config; /* with its cluster file read, unless it is only a calendar */
    const char *backup;          /* a file that has been checked; NULL for an empty store */
    int64_t now;
    restore_time_fn *format_time; /* for the times in `why` */
    void *context;
};

enum restore_preview_status {
    PREVIEW_DONE,
    PREVIEW_BAD_STORE,
    PREVIEW_SCHEDULER_DOWN,
};

/* Polls the scheduler once, on libuv's default loop, and changes nothing. The result lives in the
 * arena. */
enum restore_preview_status restore_preview_make(struct arena *arena,
                                                 const struct restore_question *question,
                                                 struct restore_preview *result,
                                                 struct error *error);
