-- Sends a job that names one of resv's reservations to a cluster where it fits. `resv cli-filter` makes
-- the choice, and this module only passes on the job's options and sets those that come back.
-- luacheck: read globals slurm
local resv = { program = "@CMAKE_INSTALL_PREFIX@/bin/resv" }

local NEEDS = {
    "nodes", "ntasks", "ntasks-per-node", "tasks-per-node", "cpus-per-task", "mincpus", "overcommit",
    "mem", "mem-per-cpu", "gpus", "gpus-per-node", "gpus-per-task", "gres", "constraint",
    "nodelist", "nodefile", "exclude", "partition", "qos", "time", "time-min", "dependency",
}
local SETTINGS = { "reservation", "clusters", "partition", "dependency" }
local REFUSALS = { ["1"] = true, ["2"] = true }
local NO_ANSWER = "3"

-- Slurm shows the components of a heterogeneous job one by one, so this keeps what is known of it.
local job

local function quote(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
end

-- An option that is not set still has a value, such as one node. Only the JSON tells them apart.
local function needs_of(options)
    local set, words = slurm.json_cli_options(options) or "", {}
    for _, name in ipairs(NEEDS) do
        if set:find('"' .. name .. '":', 1, true) and options[name] then
            words[#words + 1] = quote("--" .. name .. "=" .. options[name])
        end
    end
    local name = options["job-name"] or options.wrap and "wrap" or options.argv[1] or options.type
    words[#words + 1] = quote("--job-name=" .. (options["job-name"] or name:match("[^/]*$")))
    return table.concat(words, " ")
end

-- Returns resv's NAME=VALUE lines as a table, with its exit status and its other lines. Lua 5.1 has no
-- other way to learn the status.
local function ask(name, needs, clusters)
    local words = { quote(resv.program), "cli-filter --", quote(name), needs }
    words[#words + 1] = clusters and quote("--clusters=" .. clusters)
    local pipe = io.popen(table.concat(words, " ") .. ' 2>&1 </dev/null; echo "status=$?"')
    local answer = {}
    if pipe then
        for line in pipe:lines() do
            local key, value = line:match("^(%l+)=(.*)")
            answer[key or #answer + 1] = value or line
        end
        pipe:close()
    end
    return answer
end

-- All components go to one cluster. sbatch and salloc take it from the last one, so the job can still
-- move, if what the earlier ones were told holds there too.
local function ask_for_component(options, name)
    local needs = needs_of(options)
    if name == job.name then
        needs = job.needs .. " : " .. needs
        if options.type ~= "srun" and job.may_move then
            local answer = ask(name, needs, job.typed_clusters)
            if answer.reservation == job.native then
                answer.clusters = answer.clusters or options.clusters and answer.destination
                return answer, needs
            end
        end
    end
    return ask(name, needs, options.clusters or job.has_begun and "" or nil), needs
end

local function is_for_resv(options)
    local place = (os.getenv("SLURM_JOB_ID") or "") .. "@" .. (os.getenv("SLURM_CLUSTER_NAME") or "")
    local is_step = options.type == "srun" and options.jobid ~= "unset"
    return (options.reservation or "") ~= "" and options.type ~= "scrontab" and not is_step
        and os.getenv("RESV_ROUTED_IN") ~= place
end

local function route_component(options)
    -- A component inherits what was set for the one before.
    local name = options.reservation == job.native and job.name or options.reservation
    local answer, needs = ask_for_component(options, name)
    local is_refused = answer.id and REFUSALS[answer.status]
    for _, line in ipairs(answer) do
        (answer.id and slurm.log_info or slurm.log_verbose)("%s", line)
    end
    if answer.status == "0" then
        for _, key in ipairs(SETTINGS) do
            if answer[key] then
                options[key] = answer[key]
            end
        end
    elseif answer.status == NO_ANSWER then
        slurm.log_info("resv gave no answer about %s, so the job goes as you typed it", name)
    elseif is_refused and job.has_begun then
        slurm.log_info("The earlier components have fixed the cluster. To choose another, give -M.")
    end
    job.may_move = answer.reservation and not answer.partition
        and (not job.has_begun or job.may_move and name == job.name)
    job.name, job.native, job.needs = name, answer.reservation, needs
    return is_refused and slurm.ERROR or slurm.SUCCESS
end

--- Call this from slurm_cli_pre_submit, after the site's own changes to the job.
---@param options table the job's options, which it may change
---@param offset number the component of a heterogeneous job, from 0
---@return number slurm.ERROR if resv refuses the job, and otherwise slurm.SUCCESS
function resv.route(options, offset)
    if offset == 0 or not job then
        job = { typed_clusters = options.clusters }
    end
    local result = is_for_resv(options) and route_component(options)
    job.may_move = result and job.may_move
    job.has_begun = true
    return result or slurm.SUCCESS
end

return resv
