#include "sched/slurm/tres.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/burst_buffer.h"
#include "plan/counts.h"
#include "sched/slurm/text.h"

#define TYPED_GPU "gres/gpu:"

struct allocation {
    UT_hash_handle hh;
    int64_t unexplained; /* CPUs beyond the even parts of its jobs */
};

struct slurm_allocations {
    struct allocation *by_node;
};

struct amount slurm_read_tres(struct arena *arena, const char *list, uint32_t nodes)
{
    struct words items = text_split(arena, list, ",");
    struct amount amount = {0};
    uint64_t all = 0, typed = 0;
    const char *type = "";
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i], *key = strsep(&value, "=");
        uint64_t count = slurm_number(text_or_empty(value), UINT32_MAX);
        if (text_equal(key, "cpu")) {
            amount.cpus = (uint32_t)count;
        } else if (text_equal(key, "gres/gpu")) {
            all = count;
        } else if (text_starts(key, TYPED_GPU)) {
            type = typed ? "" : key + strlen(TYPED_GPU);
            typed += count;
        }
    }
    amount.gpus = (uint32_t)MIN((MAX(all, typed) + MAX(nodes, 1) - 1) / MAX(nodes, 1), HOSTS_MAX);
    if (typed >= all && strlen(type) <= GPU_TYPE_LENGTH_MAX)
        memcpy(amount.gpu_type, type, strlen(type));
    return amount;
}

char *slurm_read_license_list(struct arena *arena, const char *list)
{
    if (!list[0] || text_equal(list, "(null)"))
        return "";
    char *plain = text_escape(arena, list, "");
    for (char *at = plain; *at; at++)
        *at = (char)(strchr(";|", *at) ? ',' : strchr("*=", *at) ? ':' : *at);
    return counts_write(arena, counts_read(arena, plain));
}

char *slurm_read_licenses(struct arena *arena, const char *text)
{
    struct words lines = text_split(arena, text, "\n");
    struct counts counts = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = slurm_field(arena, lines.items[i], " LicenseName=");
        if (!strpbrk(name, ",:"))
            counts_add(arena, &counts, name,
                       slurm_number(slurm_field(arena, lines.items[i], " Total="), UINT32_MAX));
    }
    return counts_write(arena, counts);
}

char *slurm_add_burst_buffer(struct arena *arena, const char *licenses, const char *text)
{
    uint64_t largest = 0;
    for (const char *at = text; (at = strstr(at, " TotalSpace=")); at++)
        largest = MAX(largest, burst_buffer_bytes(at + strlen(" TotalSpace=")));
    return burst_buffer_add(arena, licenses, largest - largest % BURST_BUFFER_UNIT);
}

static void clear(void *allocations)
{
    HASH_CLEAR(hh, ((struct slurm_allocations *)allocations)->by_node);
}

struct slurm_allocations *slurm_read_allocations(struct arena *arena, const char *text)
{
    struct slurm_allocations *allocations = ARENA_NEW(arena, struct slurm_allocations);
    arena_defer(arena, clear, allocations);
    for (const char *line = text, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *field = memmem(line, (size_t)(end - line), " CPUAlloc=", strlen(" CPUAlloc="));
        uint64_t cpus = field ? strtoull(field + strlen(" CPUAlloc="), NULL, 10) : 0;
        if (!cpus || !text_starts(line, "NodeName="))
            continue;
        const char *name = line + strlen("NodeName=");
        size_t length = strcspn(name, " ");
        const char *key = arena_strndup(arena, name, length);
        struct allocation *allocation = ARENA_NEW(arena, struct allocation);
        allocation->unexplained = (int64_t)MIN(cpus, HOSTS_MAX);
        HASH_ADD_KEYPTR(hh, allocations->by_node, key, length, allocation);
    }
    return allocations;
}

/* Takes `cpus` from what is unexplained on each of the job's nodes. Returns the most that is left.
 */
static int64_t explain(struct arena *scratch, struct slurm_allocations *allocations, const Job *job,
                       uint32_t cpus)
{
    struct words names = hostlist_names(scratch, job->nodes);
    int64_t most = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct allocation *allocation;
        HASH_FIND_STR(allocations->by_node, names.items[i], allocation);
        if (allocation) {
            allocation->unexplained -= cpus;
            most = MAX(most, allocation->unexplained);
        }
    }
    return most;
}

void slurm_raise_uneven_jobs(struct arena *arena, struct slurm_allocations *allocations,
                             Inventory *inventory)
{
    struct arena *scratch = arena_create();
    for (int raises = 0; raises <= 1; raises++) {
        PB_EACH (Job, job, inventory, jobs) {
            arena_reset(scratch);
            struct amount *amount =
                raises && job->node_count < 2 ? NULL : amount_read(scratch, job->amount);
            int64_t more =
                amount ? explain(scratch, allocations, job, raises ? 0 : amount->cpus) : 0;
            if (!raises || !more || job->cpus < job->node_count)
                continue;
            amount->cpus =
                (uint32_t)MIN(MIN(amount->cpus + more, HOSTS_MAX), job->cpus - job->node_count + 1);
            job->amount = amount_write(arena, amount);
        }
    }
    arena_destroy(scratch);
}
