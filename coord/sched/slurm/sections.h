/* One scontrol that shows all that a poll needs, given the commands on its standard input. Pure. */
#pragma once

#include "base/text.h"

enum slurm_section {
    SECTION_NODES,
    SECTION_RESERVATIONS,
    SECTION_PARTITIONS,
    SECTION_CONFIG,
    SECTION_LICENSES,
    SECTION_BURST_BUFFER, /* it is empty if there is none */
    SECTION_COUNT
};

/* The input for `scontrol -o -a`. `mark` is a host name that nothing else in the output has. */
char *slurm_sections_input(struct arena *arena, const char *mark);

/* Cuts the output up. A command that failed leaves its section empty. False if the output stops
 * short. */
bool slurm_sections_cut(struct arena *arena, char *output, const char *mark,
                        char *sections[SECTION_COUNT]);

/* It changes when a job starts or ends, unless one takes the place of another of its size on a node
 * that stays busy. */
uint64_t slurm_hash_load(const char *nodes);

/* Leaves out floating reservations, whose times differ at every look. */
uint64_t slurm_hash_reservations(const char *reservations);
