#include "plan/burst_buffer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"

uint64_t burst_buffer_bytes(const char *size)
{
    static const char prefixes[] = "KMGTP";
    const char *unit = size + strspn(size, "0123456789");
    size_t length = strcspn(unit, " \n");
    const char *prefix = length ? strchr(prefixes, toupper((unsigned char)unit[0])) : NULL;
    bool is_decimal = length == 2 && strncasecmp(unit + 1, "B", 1) == 0;
    if (length && !(prefix && (length == 1 || is_decimal ||
                               (length == 3 && strncasecmp(unit + 1, "iB", 2) == 0))))
        return 0;
    uint64_t bytes = unit > size ? strtoull(size, NULL, 10) : 0;
    for (const char *at = prefixes; prefix && at <= prefix; at++)
        if (__builtin_mul_overflow(bytes, is_decimal ? 1000 : 1024, &bytes))
            return 0;
    return bytes <= COUNT_MAX * BURST_BUFFER_UNIT ? bytes : 0;
}

char *burst_buffer_add(struct arena *arena, const char *licenses, uint64_t bytes)
{
    struct counts counts = counts_read(arena, licenses);
    counts_add(arena, &counts, BURST_BUFFER_LICENSE,
               (bytes + BURST_BUFFER_UNIT - 1) / BURST_BUFFER_UNIT);
    return counts_write(arena, counts);
}

struct slurm_counted burst_buffer_split(struct arena *arena, const char *licenses)
{
    struct counts all = counts_read(arena, licenses), others = {0};
    uint32_t gigabytes = counts_of(licenses, BURST_BUFFER_LICENSE);
    for (size_t i = 0; i < all.count; i++)
        if (!text_equal(all.items[i].name, BURST_BUFFER_LICENSE))
            counts_add(arena, &others, all.items[i].name, all.items[i].count);
    return (struct slurm_counted){counts_write(arena, others),
                                  gigabytes ? arena_printf(arena, "%uGB", gigabytes) : ""};
}
