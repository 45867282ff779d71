/* Durations, sizes of memory and money, as people type them. */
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

/* Money is counted in millionths of the site's currency. */
#define MONEY_UNIT 1000000

static inline uint64_t money_for(uint64_t hourly, int64_t seconds)
{
    long double cost = (long double)hourly * (long double)seconds / HOUR + 0.5L;
    return cost < 1e18L ? (uint64_t)cost : UINT64_C(1000000000000000000);
}

/* 12.50, or more digits for less than a cent. */
char *money_format(struct arena *arena, uint64_t millionths);
