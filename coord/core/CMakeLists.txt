# The layers of the core, the lowest first. DESIGN.md, "Layout".
resv_library(interface FOLDER interface USES resv_proto)
resv_library(runtime FOLDER runtime USES resv_interface PRIVATE_HEADERS state.h)
resv_library(paxos FOLDER paxos USES resv_runtime PRIVATE_HEADERS state.h value_cache.h)
resv_library(partition FOLDER partition USES resv_paxos resv_plan
  PRIVATE_HEADERS state.h adoption.h native_state.h bookers.h claims.h diagnosis.h drift.h freed.h guard.h
    hold_nodes.h impacts.h job_limits.h job_runs.h names.h natives.h occupancy.h op_failures.h op_plan.h
    op_planner.h op_rename.h op_series.h other_jobs.h pass.h recovery.h shard_report.h slices.h)
resv_library(nodes FOLDER nodes USES resv_partition
  PRIVATE_HEADERS state.h capacity.h capacity_demand.h demand.h health_drains.h health_state.h launch.h lead_time.h
    pool_failures.h pool_state.h turn_plan.h turn_state.h turns.h)
resv_library(placement FOLDER placement USES resv_partition
  PRIVATE_HEADERS state.h allocate.h budget_check.h hold_fanout.h keep_shape.h maintenance_impact.h
    resolve_request.h search.h)
resv_library(owner FOLDER owner USES resv_placement
  PRIVATE_HEADERS state.h harm.h jury_change.h petition.h repair.h troubles.h update_control.h)
resv_library(api FOLDER api USES resv_owner resv_nodes
  PRIVATE_HEADERS state.h create.h forward.h lookup.h memberships.h queries.h reports.h rights.h user_count.h validate.h
    weight.h)
resv_library(core NO_SUBFOLDERS USES resv_interface resv_plan HIDES resv_api PRIVATE_HEADERS layers.h)
