/* The whole site, in Prometheus's text format. */
#pragma once

#include "view/records.h"

/* From the answers to a status and a cloud request, and the site's tally, which may be NULL. */
char *render_metrics(struct arena *arena, const Reply *status, const Reply *cloud,
                     const Tally *tally);
