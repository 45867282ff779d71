/* The files that are built into the program: the page, and the API's description. */
#pragma once

#include "web/message.h"

/* The body is NULL unless the path is one of them. */
struct answer file_find(const char *path);
