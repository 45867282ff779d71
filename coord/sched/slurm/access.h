/* Slurm's rules for who may be named in a reservation, and whose jobs a queue takes. Pure. */
#pragma once

#include "sched/slurm/facts.h"

/* A user who is named, or is a member of a named group. One who is both is listed for each. */
struct slurm_person {
    char *name;
    int64_t uid;
    const char *group;   /* NULL if the user is named */
    struct words groups; /* the user's, among those that queues ask for */
};

struct slurm_question {
    const struct slurm_facts *facts;
    const Access *access;
    const char *booker; /* the self-service user who pays; NULL if there is none */
    struct slurm_person *people;
    size_t count;
    struct slurm_accounting accounting; /* of these people and the booker, if asked for */
    const char *qos_failure;            /* why their QOS could not be read; NULL if they were */
    /* Where only accounts are named: the members of the groups that queues ask for. */
    bool knows_queue_members;
    struct slurm_person *queue_members;
    size_t queue_member_count;
};

struct slurm_verdict {
    Admission *admission;
    /* The access list for Slurm: users or groups, but not both, and only those that it takes. NULL
     * if there is no such list. There still is one after a refusal that concerns only members of
     * groups. */
    Access *translated;
};

/* The users and groups must exist. */
struct slurm_verdict slurm_judge(struct arena *arena, const struct slurm_question *question);

/* Whether slurm_judge needs the associations, and their QOS. */
bool slurm_asks_for_associations(const struct slurm_question *question);
bool slurm_asks_for_qos(const struct slurm_facts *facts);

/* Whether Slurm compares this access with its associations. With slurmdbd it does so for accounts
 * even where it enforces nothing. */
bool slurm_checks_access(const struct slurm_facts *facts, const Access *access);

/* Whether the translation of this access depends on the members of groups, or on associations. */
bool slurm_must_translate(const struct slurm_facts *facts, const Access *access);

/* Translates an access that depends on neither. An empty one becomes root alone, which closes the
 * reservation. */
Access *slurm_translate_plainly(struct arena *arena, const Access *access);

/* The users of an access, or its groups without the @. */
struct words slurm_users_of(struct arena *arena, const Access *access);
struct words slurm_groups_of(struct arena *arena, const Access *access);
