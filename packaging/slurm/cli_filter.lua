-- Slurm's cli_filter, for a site that has none of its own. See docs/routing.md.
-- luacheck: read globals slurm, globals slurm_cli_setup_defaults slurm_cli_pre_submit slurm_cli_post_submit
local has_resv, resv = pcall(dofile, "@CMAKE_INSTALL_PREFIX@/share/resv/resv_filter.lua")

function slurm_cli_setup_defaults()
    return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
    -- This file goes to every host with slurm.conf, and some of those have no resv.
    return has_resv and resv.route(options, offset) or slurm.SUCCESS
end

function slurm_cli_post_submit()
    return slurm.SUCCESS
end
