/* What qstat and pbsnodes print with -F dsv.
 *
 * Their JSON cannot be used: a value such as .5 comes unquoted, and a byte above 127 comes as '^'
 * and some other byte, which may be a quote, a backslash or a line end. But every control character
 * in a value has such a '^' before it, so no value can hold this delimiter. */
#pragma once

#include "base/text.h"

#define PBS_DELIMITER "\x1e\x1f"
#define PBS_AS_ROWS "-F dsv -D " PBS_DELIMITER

struct pbs_row {
    char *name;
    struct words fields; /* KEY=VALUE */
};

struct pbs_rows {
    struct pbs_row *items;
    size_t count;
};

/* `header` goes before a row's name, and `first_field` is how its first field starts.
 * False if the text is neither empty nor such rows. */
bool pbs_rows_read(struct arena *arena, const char *text, const char *header,
                   const char *first_field, struct pbs_rows *rows);

/* Borrowed from the row; "" if it has none. It may hold any bytes. */
char *pbs_row_value(const struct pbs_row *row, const char *key);
