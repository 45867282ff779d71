/* Libraries that are loaded at their first use. libcurl and libcrypto would add 5 MB to every peer,
 * and most peers have no use for them. */
#pragma once

/* The function of that name, with its declared type. Ends the process if the library is missing. */
#define LATE(library, function) ((__typeof__(&(function)))late_symbol(library, #function))

void *late_symbol(const char *library, const char *name);
