resv_library(sim USES resv_core resv_patch)
resv_program(resv-sim resv_sim resv_view)
