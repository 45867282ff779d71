/* The routes of the API by which a browser signs in and out. The server keeps nothing: the cookie
 * is a token. */
#pragma once

#include "web/api.h"

struct answer session_show(const struct api_call *call);
struct answer session_start(const struct api_call *call);
struct answer session_end(const struct api_call *call);

/* Its `caller` says who resvd takes the signed-in user for. */
Reply *session_ask_who(const struct api_call *call);
