#include "plan/amount.h"

#include <inttypes.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "plan/counts.h"

#define EXAMPLE "as in cpus=8,gpus=2,memory=32G, or gpus=a100:2 for a type"
#define TEXT_LENGTH_MAX 400

enum key {
    CPUS,
    CORES,
    GPUS,
    MEMORY,
    KEY_COUNT
};

/* The schedulers' own words are taken too. Returns KEY_COUNT for any other. */
static enum key key_of(const char *word)
{
    static const char *const names[KEY_COUNT][4] = {[CPUS] = {"cpus", "cpu", "ncpus"},
                                                    [CORES] = {"cores", "core"},
                                                    [GPUS] = {"gpus", "gpu", "ngpus", "gres/gpu"},
                                                    [MEMORY] = {"memory", "mem"}};
    for (enum key key = 0; key < KEY_COUNT; key++)
        for (size_t i = 0; i < COUNT_OF(names[key]) && names[key][i]; i++)
            if (strcasecmp(word, names[key][i]) == 0)
                return key;
    return KEY_COUNT;
}

static bool is_type(const char *type)
{
    bool is_word = type[0] && strlen(type) <= GPU_TYPE_LENGTH_MAX;
    for (const char *at = type; *at; at++)
        is_word &= text_is_word_character(*at, at == type ? "" : "._-");
    return is_word;
}

static bool read_type(const char *type, struct amount *amount, struct error *error)
{
    bool is_word = is_type(type);
    if (is_word)
        memcpy(amount->gpu_type, type, strlen(type) + 1);
    return is_word || error_set(error, "bad type of GPU '%.60s': write it " EXAMPLE, type);
}

/* KEY=VALUE, or gpus=TYPE:COUNT, or gpus:TYPE=COUNT. */
static bool read_item(struct arena *arena, const char *item, struct amount *amount, unsigned *seen,
                      struct error *error)
{
    char *rest = arena_strdup(arena, item);
    enum key key = key_of(text_trim(arena, strsep(&rest, "=:")));
    if (key == KEY_COUNT || !rest)
        return error_set(error, "bad share '%.60s': give cpus, cores, gpus or memory, " EXAMPLE,
                         item);
    if (*seen & 1U << key)
        return error_set(error, "'%.60s' repeats what is given before it; give each once", item);
    *seen |= 1U << key;
    if (key == GPUS && strpbrk(rest, "=:") &&
        !read_type(text_trim(arena, strsep(&rest, "=:")), amount, error))
        return false;
    const char *value = text_trim(arena, rest);
    if (key == MEMORY)
        return memory_parse(value, &amount->memory_mb, error);
    uint64_t number = 0;
    if (!text_to_number(value, HOSTS_MAX, &number))
        return error_set(error, "bad number in '%.60s': write a whole number up to %d", item,
                         HOSTS_MAX);
    *(key == CPUS    ? &amount->cpus
      : key == CORES ? &amount->cores
                     : &amount->gpus) = (uint32_t)number;
    return true;
}

static bool read_all(struct arena *arena, const char *text, struct amount *amount, unsigned *seen,
                     struct error *error)
{
    if (strlen(text) > TEXT_LENGTH_MAX)
        return error_set(error, "the share is longer than %d bytes", TEXT_LENGTH_MAX);
    struct words items = text_split(arena, text, ",");
    for (size_t i = 0; i < items.count; i++)
        if (text_trim(arena, items.items[i])[0] &&
            !read_item(arena, text_trim(arena, items.items[i]), amount, seen, error))
            return false;
    return true;
}

static bool complete(struct amount *amount, unsigned seen, struct error *error)
{
    if (seen & 1U << CPUS && seen & 1U << CORES)
        return error_set(error, "give cpus or cores, and not both");
    if (!amount->cpus && !amount->cores &&
        (seen & (1U << CPUS | 1U << CORES) || (!amount->gpus && !amount->memory_mb)))
        return error_set(error, "a share needs at least one CPU, or no job could run in it");
    if (!amount->cpus && !amount->cores)
        amount->cpus = MAX(amount->gpus, 1);
    return true;
}

char *amount_parse(struct arena *arena, const char *text, struct error *error)
{
    struct amount amount = {0};
    unsigned seen = 0;
    if (!read_all(arena, text, &amount, &seen, error) || (seen && !complete(&amount, seen, error)))
        return NULL;
    return seen ? amount_write(arena, &amount) : "";
}

bool amount_check(struct arena *arena, const char *text, struct error *error)
{
    const char *parsed = text[0] ? amount_parse(arena, text, error) : "";
    return parsed && (text_equal(parsed, text) ||
                      error_set(error, "bad share '%.60s': write it as '%s'", text, parsed));
}

struct amount *amount_read(struct arena *arena, const char *text)
{
    struct amount *amount = text[0] ? ARENA_NEW(arena, struct amount) : NULL;
    struct error error;
    return amount && read_all(arena, text, amount, &(unsigned){0}, &error) ? amount : NULL;
}

char *amount_write(struct arena *arena, const struct amount *amount)
{
    struct text text = {.arena = arena};
    if (!amount)
        return "";
    if (amount->cpus || !amount->cores)
        text_addf(&text, "cpus=%u", amount->cpus);
    if (amount->cores)
        text_addf(&text, "%scores=%u", text.length ? "," : "", amount->cores);
    /* A scheduler may print a type that could not be read back. Those GPUs count as any type. */
    const char *type = is_type(amount->gpu_type) ? amount->gpu_type : "";
    if (amount->gpus)
        text_addf(&text, ",gpus=%s%s%u", type, type[0] ? ":" : "", amount->gpus);
    if (amount->memory_mb)
        text_addf(&text, ",memory=%" PRIu64 "M", amount->memory_mb);
    return text.bytes;
}

char *amount_describe(struct arena *arena, const char *text)
{
    const struct amount *amount = amount_read(arena, text);
    struct text words = {.arena = arena};
    if (!amount)
        return "";
    if (amount->cpus || !amount->cores)
        text_addf(&words, "%u CPU%s", amount->cpus, text_plural(amount->cpus));
    else
        text_addf(&words, "%u core%s", amount->cores, text_plural(amount->cores));
    if (amount->gpus)
        text_addf(&words, "%s%u %s%sGPU%s", amount->memory_mb ? ", " : " and ", amount->gpus,
                  amount->gpu_type, amount->gpu_type[0] ? " " : "", text_plural(amount->gpus));
    if (amount->memory_mb)
        text_addf(&words, " and %s", memory_format(arena, amount->memory_mb));
    return words.bytes;
}

static uint64_t cores_on(const struct amount *amount, const NodeGroup *group)
{
    uint64_t threads = MAX(group->threads, 1);
    return amount->cores ? amount->cores : (amount->cpus + threads - 1) / threads;
}

uint64_t amount_cpus_on(const struct amount *amount, const NodeGroup *group)
{
    return amount ? cores_on(amount, group) * MAX(group->threads, 1) : group->cpus;
}

const char *amount_lacking_on(const struct amount *amount, const NodeGroup *group)
{
    if (amount_cpus_on(amount, group) + group->system_cpus > group->cpus)
        return "CPUs";
    if (amount->gpus >
        (amount->gpu_type[0] ? counts_of(group->gpu_types, amount->gpu_type) : group->gpus))
        return "GPUs";
    return amount->memory_mb > group->memory_mb ? "memory" : NULL;
}

struct amount amount_round_on(const struct amount *amount, const NodeGroup *group)
{
    struct amount rounded = *amount;
    uint32_t cores = MAX((uint32_t)cores_on(amount, group), amount->gpus ? group->sockets : 0);
    rounded.cpus = cores * MAX(group->threads, 1);
    rounded.cores = group->threads ? cores : 0;
    return rounded;
}

struct amount *amount_round(struct arena *arena, const struct amount *amount,
                            const struct machine *machine, const nodeset *nodes)
{
    if (!amount)
        return NULL;
    struct amount *rounded = arena_memdup(arena, amount, sizeof *amount);
    uint32_t cores = 0, threads = UINT32_MAX;
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        if (!roaring_bitmap_intersect(members, nodes))
            continue;
        cores = MAX(cores, amount_round_on(amount, group).cpus / MAX(group->threads, 1));
        threads = MIN(threads, group->threads);
    }
    if (cores) {
        rounded->cpus = cores * MAX(threads, 1);
        rounded->cores = threads ? cores : 0;
    }
    return rounded;
}

void amount_name_gpu_type(struct arena *arena, struct amount *amount, const struct machine *machine,
                          const nodeset *nodes)
{
    const Unsupported *unsupported = machine_unsupported(machine);
    for (size_t i = 0; amount->gpus && !amount->gpu_type[0] && i < unsupported->n_gpu_types; i++) {
        const char *type = unsupported->gpu_types[i];
        bool is_only = true;
        for (size_t k = 0; k < machine_group_count(machine); k++) {
            const nodeset *members;
            const NodeGroup *group = machine_group(machine, k, &members);
            is_only &= !roaring_bitmap_intersect(members, nodes) ||
                       counts_of(group->gpu_types, type) == group->gpus;
        }
        const struct amount *typed =
            amount_read(arena, arena_printf(arena, "cpus=1,gpus=%s:1", type));
        if (is_only && typed)
            memcpy(amount->gpu_type, typed->gpu_type, sizeof amount->gpu_type);
    }
}

bool amount_covers(const struct amount *have, const struct amount *want)
{
    if (!have || !want)
        return !have;
    return (want->cores ? (have->cores ? have->cores : have->cpus) >= want->cores
                        : have->cpus >= want->cpus) &&
           have->gpus >= want->gpus && have->memory_mb >= want->memory_mb &&
           (!want->gpu_type[0] || text_equal(have->gpu_type, want->gpu_type));
}

char *amount_why_unsupported(struct arena *arena, const struct amount *amount,
                             const struct machine *machine)
{
    const Unsupported *unsupported = machine_unsupported(machine);
    if (!amount || unsupported->shares[0])
        return amount ? unsupported->shares : "";
    if (amount->memory_mb && unsupported->memory[0])
        return unsupported->memory;
    if (amount->gpus && unsupported->gpus[0])
        return unsupported->gpus;
    if (!amount->gpus || !amount->gpu_type[0] || !unsupported->gpu_type[0] ||
        words_have(unsupported->gpu_types, unsupported->n_gpu_types, amount->gpu_type))
        return "";
    const char *nearest = text_nearest(
        amount->gpu_type, (const char *const *)unsupported->gpu_types, unsupported->n_gpu_types);
    return arena_printf(arena, "%s%s%s",
                        text_replace(arena, unsupported->gpu_type, "TYPE", amount->gpu_type),
                        nearest ? ", or write " : "", text_or_empty(nearest));
}

static uint64_t fraction(uint64_t part, uint64_t whole)
{
    return part >= whole ? (part ? NODE_WEIGHT : 0)
                         : (uint64_t)((long double)part * NODE_WEIGHT / (long double)whole);
}

uint64_t amount_weight_on(const struct amount *amount, const NodeGroup *group)
{
    if (!amount)
        return NODE_WEIGHT;
    uint64_t cpus = fraction(amount_cpus_on(amount, group), group->cpus),
             gpus = fraction(amount->gpus, group->gpus),
             memory = fraction(amount->memory_mb, group->memory_mb);
    return MAX(MAX(cpus, 1), MAX(gpus, memory));
}

struct footprint amount_footprint(const struct amount *amount, const struct machine *machine,
                                  const nodeset *nodes)
{
    struct footprint footprint = {0};
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        uint64_t count = roaring_bitmap_and_cardinality(members, nodes);
        footprint.weight += count * amount_weight_on(amount, group);
        footprint.cpus += count * amount_cpus_on(amount, group);
    }
    /* A whole node counts even after it has left the scheduler. */
    footprint.weight = amount ? footprint.weight : nodeset_count(nodes) * NODE_WEIGHT;
    return footprint;
}
