/* Measures the traffic of an idle site. */
#pragma once

#include <stddef.h>

/* Heartbeats included, once the peers have greeted each other. */
double quiet_messages_per_peer_second(size_t peers);
