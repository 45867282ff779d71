/* What a user's arguments for sbatch, and the #SBATCH lines of their script, ask for. */
#pragma once

#include "base/text.h"

struct sbatch_wishes {
    uint32_t nodes; /* at least; 0 if they do not say */
    char *hosts;    /* --nodelist, or NULL */
    char *exports;  /* --export, or NULL */
    bool names_queue, has_script;
    size_t option_count;   /* of the arguments: those before the script */
    const char *forbidden; /* an option that would send the job elsewhere, or NULL */
};

/* Reads the script if the arguments name one; otherwise `script`, which may be NULL. */
struct sbatch_wishes sbatch_read(struct arena *arena, struct words arguments, const char *script);
