/* Space in Slurm's burst buffer is counted as a licence, one for each gigabyte. */
#pragma once

#include "plan/counts.h"

#define BURST_BUFFER_LICENSE "burst_buffer_gb"
#define BURST_BUFFER_UNIT UINT64_C(1000000000)

/* Reads a size as Slurm does, up to a space or the end: "GB" is decimal, and "G" and "GiB" are
 * binary. 0 for anything else, such as a size in a named pool. */
uint64_t burst_buffer_bytes(const char *size);

/* As in counts.h: the list with that much more space, rounded up. */
char *burst_buffer_add(struct arena *arena, const char *licenses, uint64_t bytes);

/* Slurm's values for Licenses and BurstBuffer. Either may be empty. */
struct slurm_counted {
    char *licenses, *burst_buffer;
} burst_buffer_split(struct arena *arena, const char *licenses);
