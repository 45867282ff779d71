/* The route that runs `resv doctor` for an operator. */
#pragma once

#include "web/api.h"

struct answer doctor_route_answer(const struct api_call *call);
