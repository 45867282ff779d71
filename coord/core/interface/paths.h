/* Rare paths through the core. The simulator counts them, to show what its runs really reach. */
#pragma once

#define PATHS(X) \
    X(PLACED_AGAIN, "placed_again") \
    X(CONTENDED, "contended") \
    X(ASKED_AFRESH, "asked_again_after_a_fresh_poll") \
    X(WAVE, "asked_a_first_wave") \
    X(HOLD_DENIED, "hold_denied_by_scheduler") \
    X(HOLD_TOO_OLD, "hold_too_old") \
    X(RETRY_KEY_FOUND, "retry_key_found") \
    X(OWNER_REPLACED, "owner_replaced") \
    X(ABORTED_BY_JURY, "aborted_by_jury") \
    X(BALLOT_LOST, "ballot_lost") \
    X(JURY_FOLLOWED, "jury_followed") \
    X(JURY_CHANGED, "jury_changed") \
    X(JURY_REFOUNDED, "jury_refounded") \
    X(CHANGE_VOIDED, "change_voided") \
    X(CHANGE_RECOGNISED, "change_recognised") \
    X(CLAIM_ASKED, "claim_asked") \
    X(AUDIT_FOUND_NEWER, "audit_found_newer") \
    X(ANSWERED_FINAL, "answered_final") \
    X(FORGOTTEN, "forgotten") \
    X(APPROVED, "request_approved") \
    X(LAPSED, "request_lapsed") \
    X(BUDGET_RACE, "budget_refused_after_hold") \
    X(READ_BROADCAST, "read_broadcast") \
    X(NATIVE_PUT_BACK, "native_put_back") \
    X(NATIVE_FOLDED, "side_native_made") \
    X(STEP_UNKNOWN, "scheduler_outcome_unknown") \
    X(TAKEN_BACK, "taken_back_from_scheduler") \
    X(SHARD_RETAKEN, "shard_held_again") \
    X(DEGRADED, "degraded") \
    X(REPAIRED, "repaired") \
    X(BUSY_REPLACED, "busy_node_replaced") \
    X(SPLIT, "repair_split_a_shard") \
    X(REJOINED, "split_undone") \
    X(RENAMED, "native_renamed") \
    X(JOBS_PASSED, "jobs_passed_on") \
    X(JOB_LIMITED, "job_time_limited") \
    X(JOBS_EVICTED, "jobs_evicted") \
    X(NATIVE_REPLACED, "native_replaced") \
    X(UNDONE, "change_by_hand_undone") \
    X(NAME_TAKEN, "name_was_taken") \
    X(ABSENT_TAKEN_UP, "absent_taken_up") \
    X(SERIES_EXTENDED, "series_extended") \
    X(OCCURRENCE_MISSED, "occurrence_missed") \
    X(BEGIN_WAITED, "begin_waited_for_end") \
    X(RELEASED_IDLE, "released_idle") \
    X(INSTANCE_STARTED, "instance_started") \
    X(INSTANCE_FOUND, "instance_found_unexpected") \
    X(INSTANCE_REPLACED, "instance_replaced") \
    X(INSTANCE_SURPLUS, "second_instance_destroyed") \
    X(START_UNKNOWN, "start_outcome_unknown") \
    X(POOL_SHORT, "pool_without_capacity") \
    X(POOL_HALTED, "pool_halted") \
    X(BATCH_STARTED, "batch_started") \
    X(CAPACITY_RESERVED, "capacity_reserved") \
    X(CAPACITY_RELEASED, "capacity_released") \
    X(NODE_UNHEALTHY, "node_drained_for_health") \
    X(DRAIN_CAPPED, "drain_held_back_by_cap") \
    X(NODE_PREPARED, "node_prepared") \
    X(TURN_DONE, "node_updated") \
    X(TURN_DECLINED, "turn_declined") \
    X(TURN_FAILED, "node_failed_its_update") \
    X(ACTION_REPEATED, "action_run_again_after_restart") \
    X(UPDATE_STOPPED, "update_stopped") \
    X(WAITED_FOR_JOBS, "maintenance_put_after_jobs") \
    X(ADOPTED, "native_adopted") \
    X(JOB_FOUND_LATE, "job_known_only_from_history") \
    X(CLOCK_DOUBTED, "clock_doubted") \
    X(TIME_CORRECTED, "time_corrected") \
    X(CLOCK_CONTRADICTED, "juror_contradicted_a_clock") \
    X(OLD_STORE_FOUND, "old_store_found") \
    X(ID_DRAWN, "id_drawn_while_alone") \
    X(MESSAGE_QUEUED, "message_waited_for_a_step") \
    X(SLICED, "work_done_in_slices") \
    X(REQUEST_QUEUED, "request_waited_for_memory") \
    X(PATCHED_AGAIN, "patch_applied_again") \
    X(LIMITED_ELSEWHERE, "refused_by_another_partitions_rules")

#define PATH_CONSTANT(constant, name) PATH_##constant,
enum path {
    PATHS(PATH_CONSTANT) PATH_COUNT
};
