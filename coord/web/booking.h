/* The routes of the API that book, change and look for room. */
#pragma once

#include "web/api.h"

struct answer booking_create(const struct api_call *call);
struct answer booking_alter(const struct api_call *call);
struct answer booking_approve(const struct api_call *call);
struct answer booking_reject(const struct api_call *call);
struct answer booking_delete(const struct api_call *call);
struct answer booking_search(const struct api_call *call);
