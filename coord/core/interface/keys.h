/* The keys of the store. Their leading digits make them load in the order needed. */
#pragma once

#define CORE_IDENTITY_KEY "0identity"  /* Identity */
#define RUNS_KEY "0runs"               /* StoredRuns */
#define NODES_KEY "1nodes"             /* a host list */
#define PEER_PREFIX "2peer/"           /* NAME: StoredPeer */
#define TOMBSTONE_PREFIX "3final/"     /* ISSUER/PAGE: one bit for each id that is final */
#define CORE_ENTRY_PREFIX "4entry/"    /* ID: StoredEntry */
#define BOOTS_PREFIX "5boots/"         /* POOL: StoredBoots */
#define CAPACITY_PREFIX "5capacity/"   /* POOL: StoredCapacity */
#define CLOUD_PREFIX "5cloud/"         /* POOL/NODE: StoredInstance */
#define HEALTH_PREFIX "6health/"       /* CHECK/NODE: StoredHealth */
#define TURN_PREFIX "6turn/"           /* NODE: StoredTurn */
#define TOTAL_PREFIX "7total/"         /* DAY/DETAIL/HASH: UsageRow */
#define USAGE_PREFIX "7usage/"         /* DAY/ACCOUNTS: StoredUsage. It is only read */
#define ACCOUNTING_KEY "8accounting"   /* StoredAccounting */
#define OCCUPANCY_PREFIX "8occupancy/" /* ID: StoredOccupancy */
#define RUN_PREFIX "8run/"             /* START/JOB: StoredRun */
#define SPENDING_PREFIX "9spent/"      /* PAYER: StoredSpending */
