/* The route that runs `resv doctor` for an operator. */
#pragma once

#include "web/api.h"

struct answer examination_run(const struct api_call *call);
