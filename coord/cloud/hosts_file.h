/* The block of a hosts file that has a partition's cloud nodes. The rest of the file is kept. */
#pragma once

#include <uv.h>

#include "config/config.h"

/* It lives as long as the process. */
struct hosts_file *hosts_file_create(uv_loop_t *loop);

/* Writes the block off the loop, if a file is configured. A failure is logged, and tried again. */
void hosts_file_update(struct hosts_file *file, const struct config *config, const char *lines);

/* The text with the partition's block replaced or added. NULL if the block has no end mark. */
char *hosts_file_compose(struct arena *arena, const char *text, const char *partition,
                         const char *lines);
