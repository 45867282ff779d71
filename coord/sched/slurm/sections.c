#include "sched/slurm/sections.h"

#include "base/hash.h"
#include "base/invariant.h"

#define PROMPT "scontrol: "

static const char *const COMMANDS[SECTION_COUNT] = {
    [SECTION_NODES] = "show nodes",          [SECTION_RESERVATIONS] = "show reservation",
    [SECTION_PARTITIONS] = "show partition", [SECTION_CONFIG] = "show config",
    [SECTION_LICENSES] = "show licenses",    [SECTION_BURST_BUFFER] = "show burstbuffer",
};

/* The mark's name comes out expanded, which tells it from readline's echo of the command. */
char *slurm_sections_input(struct arena *arena, const char *mark)
{
    struct text input = {.arena = arena};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        text_addf(&input, "%s\nshow hostnames %s[1]\n", COMMANDS[i], mark);
    return text_string(&input);
}

static char *skip(char *text, const char *prefix)
{
    return text_starts(text, prefix) ? text + strlen(prefix) : text;
}

static void cut_off(char *text, const char *suffix)
{
    if (strlen(text) >= strlen(suffix) && text_equal(text + strlen(text) - strlen(suffix), suffix))
        text[strlen(text) - strlen(suffix)] = '\0';
}

bool slurm_sections_cut(struct arena *arena, char *output, const char *mark,
                        char *sections[SECTION_COUNT])
{
    const char *end_line = arena_printf(arena, "%s1\n", mark);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        char *end = strstr(output, end_line);
        if (!end)
            return false;
        *end = '\0';
        sections[i] = skip(skip(output, PROMPT), arena_printf(arena, "%s\n", COMMANDS[i]));
        cut_off(sections[i], arena_printf(arena, "show hostnames %s[1]\n", mark));
        cut_off(sections[i], PROMPT);
        output = end + strlen(end_line);
    }
    return true;
}

uint64_t slurm_hash_load(const char *nodes)
{
    static const char *const keys[] = {" CPUAlloc=", " LastBusyTime="};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        for (const char *at = nodes; (at = strstr(at, keys[i])); at++)
            hash = hash_bytes(hash, at, 1 + strcspn(at + 1, " \n"));
    return hash;
}

uint64_t slurm_hash_reservations(const char *reservations)
{
    uint64_t hash = 0;
    for (const char *line = reservations, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        size_t length = (size_t)(end - line);
        hash = hash_bytes(hash, line,
                          memmem(line, length, "TIME_FLOAT", strlen("TIME_FLOAT"))
                              ? strcspn(line, " \n")
                              : length);
    }
    return hash;
}
