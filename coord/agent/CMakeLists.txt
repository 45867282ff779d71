# resv carries this program to the nodes, where no library but libc may be needed.
resv_library(agent USES resv_base)
resv_program(resv-agent resv_agent)
