/* Durations and sizes of memory, as people type them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* 90m, 2h30m, 1.5h, "2 hours", 02:00:00, 1-12:00:00. Zero is accepted. Refuses what Slurm and PBS
 * would read differently. */
bool duration_parse(const char *text, int64_t *seconds, struct error *error);

/* 1d2h30m */
char *duration_format(struct arena *arena, int64_t seconds);

/* 256G, 512MB, 1.5TiB: powers of 1024, as in both schedulers. Refuses a bare number. */
bool memory_parse(const char *text, uint64_t *megabytes, struct error *error);
char *memory_format(struct arena *arena, uint64_t megabytes);
