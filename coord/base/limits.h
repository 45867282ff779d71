/* Every bound that input can run into. docs/reference.md states them for users. */
#pragma once

#include <stdint.h>

#define PEER_NAME_MAX 31
#define PEERS_MAX 4096
#define JURY_MAX 5
#define HOST_NAME_LENGTH_MAX 255
#define HOSTS_MAX 1000000
#define HOST_BYTES_MAX (64 << 20) /* all names of one list, spelled out */
#define HOST_BRACKETS_MAX 8
#define HOST_RANGES_MAX 50000 /* in the lists of one request: see base/hostset.h */
#define NAME_LENGTH_MAX 200   /* reservations, users, accounts, queues, retry keys, addresses */
#define REASON_LENGTH_MAX 2000
#define NAMES_MAX 1000            /* users, accounts or addresses of one reservation */
#define PREFERENCES_MAX 64        /* and as many tolerations */
#define PREFERENCE_BYTES_MAX 8000 /* of all preferences and tolerations together */
#define POOL_CHOICES_MAX 64
#define LICENSES_MAX 64 /* of one reservation */
#define GPU_TYPE_LENGTH_MAX 63
#define SLOTS_MAX 2000
#define IN_THE_WAY_MAX 20 /* what a refused approval lists for each partition */
#define BUDGET_DAYS_MAX 731
#define BUDGET_AHEAD_DAYS_MAX 3660
#define PAYERS_MAX 16 /* accounts of one self-service booking, where there is a budget */
#define REQUESTED_BYTES_MAX (256 << 10) /* the record of a request */
#define CLOSED_REQUESTS_PER_DAY_MAX 100
#define ACTION_TIMEOUT_MS_DEFAULT (INT64_C(20) * 60 * 1000)
#define PATCH_ATTEMPTS_MAX 20 /* while others keep changing the record */
#define HISTORY_LINES_MAX 200
#define UNDONE_LINES_MAX 20 /* that a partition keeps for a history */
#define RECORD_BYTES_MAX (8 << 20)
#define REQUEST_BYTES_MAX (4 << 20)
#define REQUEST_DECODED_BYTES_MAX (12 << 20)
#define LOGIN_REQUEST_BYTES_MAX ((size_t)1 << 20)
#define LOGIN_TOO_LARGE \
    "the request is over 1 MB, the most from a login node; write host lists with ranges"
#define MESSAGE_BYTES_MAX (64 << 20)
#define DECODED_BYTES_MAX ((size_t)256 << 20)
#define CONFIG_BYTES_MAX (16 << 20)
#define CONFIG_DEPTH_MAX 32
#define CONNECTIONS_PER_USER_MAX 128
#define OPERATOR_CONNECTIONS_MAX 2048
#define COMMAND_OUTPUT_MAX (64 << 20)

#define TIME_MAX INT64_C(32503680000) /* the year 3000 */
#define TIME_FOREVER (INT64_C(1) << 40)
