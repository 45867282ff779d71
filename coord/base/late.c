#include "base/late.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/log.h"

void *late_symbol(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW), *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol) {
        log_line(LOG_LEVEL_ERROR, "%s; install %s", dlerror(), library);
        exit(1);
    }
    return symbol;
}
