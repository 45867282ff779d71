/* The lower bounds for a booking's latency: a bare LMDB commit, and a ZeroMQ round trip with
 * CURVE. */
#pragma once

/* About the size of a stored entry, and of a record on the wire. */
#define PAYLOAD_BYTES 400

struct baseline;

/* Its store goes into the folder. It lives as long as the process. */
struct baseline *baseline_create(const char *folder);

/* Each does its work once. */
void baseline_commit(struct baseline *baseline);
void baseline_round_trip(struct baseline *baseline);
