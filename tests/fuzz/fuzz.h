#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/invariant.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
