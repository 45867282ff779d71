"""resv submit and route, for ordinary users on the production site. Slurm says where each job is."""

import json
import time

from rig import NAMES, iso, script, until

QUIET = ["-o", "/dev/null"]
HELD = [*QUIET, "--hold", "-t", 5, "--wrap", "true"]


def book(site, *flags, users="ana", name="run"):
    booked = site.alpha("create", "--name", name, "--users", users, *flags, *([] if "--duration" in flags else ["--duration", "1h"]))
    return {shard["partition"]: shard["native"] for shard in booked["shards"]}


def submit(site, *arguments, flags=(), **options):
    """On head1, as ana."""
    return site.alpha("submit", "run", *flags, "--", *arguments, user="ana", **options)


def refused(site, status, *arguments, flags=(), **options):
    return site.alpha.fails(status, "submit", "run", *flags, "--", *arguments, user="ana", **options)


def plainly(site, *arguments, flags=(), **options):
    return site.alpha.run("submit", "run", *flags, "--", *arguments, user="ana", **options)


def seen(site, sent):
    return site.slurm.job(sent["partition"], sent["job"])


def completed(site, sent):
    return site.slurm.await_job(sent["partition"], sent["job"], "COMPLETED")


def place(site, *arguments, **options):
    job = seen(site, sent := submit(site, *arguments, *HELD, **options))
    assert (job["Reservation"], job["Partition"]) == (sent["native"], sent["queue"])
    return sent["partition"], job["Partition"]


def write(site, name, text):
    (site.home("ana") / name).write_text(f"#!/bin/sh\n{text}\n")
    return name


def wrapping(site, program, line):
    """An environment in which that line of shell stands in for one of Slurm's commands."""
    folder, path = site.home("ana") / "bin", site.sh("head1", "ana", "echo $PATH").strip()
    folder.mkdir(exist_ok=True)
    script(folder, program, f"PATH={path}; {line}")
    return {"PATH": f"{folder}:{path}"}


def no_jobs(site):
    return not any(site.slurm.jobs(name) for name in NAMES)


def test_it_prints_and_exits_as_sbatch_does(production):
    natives = book(production, "--nodes", "alpha:1,beta:1")
    job, beta = [*QUIET, "-t", 5, "--wrap"], ["--partitions", "beta"]
    number = plainly(production, "--parsable", *job, "true").stdout
    assert production.slurm.await_job("alpha", int(number), "COMPLETED")["Reservation"] == natives["alpha"]
    number, cluster = plainly(production, *QUIET, flags=beta, text_in="#!/bin/sh\n#SBATCH --parsable -t 5\n").stdout.split(";")
    assert cluster == "beta\n" and production.slurm.await_job("beta", number, "COMPLETED")["Reservation"] == natives["beta"]

    quiet = plainly(production, "-HQ", "-Jquiet", *job, "true", flags=beta)
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    assert production.slurm.run("beta", "squeue", "-h", "-o", "%j %r %v") == f"quiet JobHeldUser {natives['beta']}\n"
    production.slurm.run("beta", "scancel", "-n", "quiet")

    tried = plainly(production, "--test-only", *job, "true")
    assert (tried.returncode, tried.stdout) == (0, "") and " to start at " in tried.stderr and no_jobs(production)
    assert "Usage: sbatch" in plainly(production, "--usage").stdout
    waited = plainly(production, "-N", 1, "-n", 1, write(production, "seven", "#SBATCH --wait -t 5 -o /dev/null\nexit 7"))
    assert waited.returncode == 7 and waited.stdout.startswith("Submitted batch job ") and waited.stdout.endswith(f", in {natives['alpha']}\n")
    assert "can't run 1 processes on 2 nodes" in plainly(production, "-N2", "-n1", *HELD).stderr
    later = seen(production, submit(production, "--begin=now+30minutes", *job, "true"))
    assert later["JobState"] == "PENDING" and 1700 < int(later["EligibleTime"]) - time.time() <= 1800


def test_no_option_takes_a_job_out_of_the_reservation(production):
    native = book(production, "--nodes", "beta:2")["beta"]
    production.slurm.run("beta", "scontrol", "create", "reservation", "ReservationName=other", "Users=ana", "Nodes=b06", "StartTime=now", "Duration=60")
    echo = write(production, "echo", '#SBATCH -t 5 --reservation=other -o %x.out\necho "$SLURM_CLUSTER_NAME $SLURM_JOB_RESERVATION $*"')
    newer = ["--oom-kill-step"] * ("--oom-kill-step" in production.sh("head1", "ana", "sbatch --help"))
    cases = [["--spread-job", *newer], ["--nice"], ["--comment", "--hold"], ["--part", "compute", "--exclusive"], ["-k", "--"]]
    env = {"SBATCH_RESERVATION": "other", "SBATCH_CLUSTERS": "gamma", "SLURM_CLUSTERS": "alpha", "SQUEUE_USERS": "bob"}
    for number, sent in enumerate([submit(production, f"-J{i}", *case, echo, "input.dat", "-M", env=env) for i, case in enumerate(cases)]):
        completed(production, sent)
        assert (production.home("ana") / f"{number}.out").read_text() == f"beta {native} input.dat -M\n"
    piped = json.loads(production.sh("head1", "ana", "resv --json submit run -- -J piped <(cat echo) a"))
    assert completed(production, piped)["Reservation"] == native

    for option in ["--reserv=other"], ["--comment", "x", "--reservation", "other"], ["--cluster", "gamma"], ["-HMgamma"]:
        assert "resv chooses" in refused(production, 2, *option, echo)["message"]
    assert "resv chooses" in refused(production, 2, write(production, "away", '#SBATCH -J "a b" --clusters=gamma'))["message"]
    assert "unrecognized option" in refused(production, 1, "--no-such-option", echo, "input.dat")["message"]

    # A site's own sbatch, which knows better; then an interrupt, and an sbatch that hides the id.
    for line, words in (('sbatch "$@" --reservation=other', "outside"), ('sbatch "$@" -M gamma --reservation= -p normal', "to the cluster gamma"),
                        ('kill $PPID; sbatch "$@"', "interrupted"), ('sbatch "$@" --quiet', "printed no job id")):
        assert no_jobs(production)
        assert words in refused(production, 1, *QUIET, "-t", 5, "--wrap", "touch ran", env=wrapping(production, "sbatch", line))["message"]
    assert [job["JobState"] for job in production.slurm.jobs("beta").values()] == ["PENDING"] and not (production.home("ana") / "ran").exists()


def test_arrays_and_heterogeneous_jobs_are_inside_as_a_whole(production):
    native = book(production, "--nodes", "beta:3")["beta"]
    parts = write(production, "parts", "#SBATCH -N 1 -t 5\n#SBATCH hetjob\n#SBATCH -N 1 -t 5 --reservation=other\ntrue")
    sent = [submit(production, *QUIET, *case)["job"] for case in (
        ["-t", 5, "-a", "1-3", "--wrap", "true"], [parts], ["-N1", ":", "-n2", parts])]
    wanted = {f"{sent[0]}_{task}" for task in (1, 2, 3)} | {f"{job}+{part}" for job in sent[1:] for part in (0, 1)}
    until(lambda: wanted <= {row.split()[0] for row in production.slurm.run("beta", "squeue", "-h", "-t", "CD", "-o", "%i %v").splitlines()
                             if row.split()[1] == native}, "every part to run inside")
    assert refused(production, 1, "-N2", ":", "-N2", parts)["code"] == "no_shard_fits"


def test_a_job_goes_to_a_shard_that_can_take_it(production):
    """Before a reservation begins, Slurm takes any job for it."""
    book(production, "--hosts", "a[01-02],g01,b[01-03],c01", "--start", "+3d")
    batch, gpu, compute = ("alpha", "batch"), ("alpha", "gpu"), ("beta", "compute")
    for wanted, cases in {
        compute: [["-p", "compute"], ["-n", 90], ["-N3"], ["-w", "b02"], ["-n", 3, "-c", 20]],
        gpu: [["--gres=gpu:2"], ["--gpus", "a100:4"], ["--mem=100G"], ["-C", "a100&ib"], ["-n2", "--gpus-per-task=2"]],
        batch: [["-N2", "-C", "ib"], ["-x", "a01", "-p", "batch"]],
    }.items():
        for case in cases:
            assert place(production, *case) == wanted, case
    assert place(production, env={"SBATCH_PARTITION": "normal"}) == ("gamma", "normal")
    for case in ["-n", 97], ["-N", 4], ["--gpus=5"], ["-c", 33], ["--mem=1T"], ["-p", "debug"], ["-C", "a100", "-N2"], ["--gpus=1", "-t", "1-01"]:
        assert refused(production, 1, *HELD, *case)["code"] == "no_shard_fits", case
    assert production.alpha("route", "run", "--nodes", 2, "--partitions", "alpha")["queue"] == "batch"
    assert "unless you give -N" in refused(production, 1, *HELD, flags=["--each"])["message"]


def test_a_refusal_tries_the_next_shard_and_a_degraded_one_takes_a_job(production):
    production.sh("db", "root", "sacctmgr -iQ add user ana account=physics cluster=beta")
    production.afterwards("db", "root", "sacctmgr -iQ delete user ana account=physics")
    book(production, "--hosts", "a[01-08],b01")
    until(lambda: production.slurm.try_sbatch("beta", "--test-only", "-A", "physics", *HELD, user="ana").returncode == 0, "the new association")
    assert place(production, "-A", "physics") == place(production, "-p", "compute") == ("beta", "compute")
    assert place(production, "-n", 90) == ("alpha", "batch")
    assert "Invalid account" in refused(production, 1, "-A", "course", *HELD)["message"]
    assert production.alpha.fails(1, "submit", "run", "--", *HELD, user="bob")["code"] == "sbatch_failed"

    production.slurm.run("alpha", "scontrol", "update", "NodeName=a03", "State=DRAIN", "Reason=test")
    production.alpha.shows("run", state="degraded")
    whole = plainly(production, "--parsable", "-N8", "-t", 5, *QUIET, "--wrap", "true")
    assert "a03" in whole.stderr and production.slurm.job("alpha", int(whole.stdout))["JobState"] == "PENDING"
    production.slurm.run("alpha", "scontrol", "update", "NodeName=a03", "State=RESUME")
    assert production.slurm.await_job("alpha", int(whole.stdout), "COMPLETED")["NodeList"] == "a[01-08]"


def level_job_ids(site):
    """Returns the next id of both alpha and beta."""
    last = {name: int(site.slurm.sbatch(name, *HELD, user="bob")) for name in ("alpha", "beta")}
    behind = min(last, key=last.get)
    site.sh("login", "bob", f"for i in $(seq {max(last.values()) - last[behind]}); do sbatch -Q -M {behind} -H -o /dev/null --wrap true; done")
    return max(last.values()) + 1


def test_a_job_follows_the_one_that_it_waits_for(production):
    book(production, "--nodes", "alpha:2,beta:1")
    slurm, job, beta = production.slurm, [*QUIET, "-t", 5, "--wrap", "true"], ["--partitions", "beta"]
    first = level_job_ids(production)
    assert int(slurm.sbatch("alpha", *HELD, user="bob")) == first == int(submit(production, "-Jchain", *HELD, flags=beta)["job"])
    array = submit(production, "-a", "1-2", *HELD, flags=beta)["job"]
    assert slurm.sbatch("alpha", *HELD, user="ana") == array

    assert f"{array}@alpha or {array}@beta" in refused(production, 2, "-d", f"afterok:{array}", *job)["message"]
    assert "alpha and beta" in refused(production, 1, "-d", f"afterok:{first}:{array}@alpha", *job)["message"]
    assert refused(production, 1, "-d", "afterok:60000000", *job)["code"] == "unknown_job"
    assert "--partitions" in refused(production, 1, "-d", f"afterok:{first}", *job, flags=["--each"])["message"]
    followers = [submit(production, *case) for case in (
        [f"--dependency=afterok:{first}", *job],
        [write(production, "next", f"#SBATCH -t 5 -o /dev/null --depend=afternotok:{first}?afterok:{array}_1@beta")],
        ["-d", f"afterany:{first},aftercorr:{array};beta", "-a", "1-2", *job],
        ["-d", "singleton", "-J", "chain", *job])]
    for sent in followers:
        assert sent["partition"] == "beta" and seen(production, sent)["Dependency"] != "(null)"
    assert f"afterok:{first}(unfulfilled)" == seen(production, followers[0])["Dependency"]
    slurm.run("beta", "scontrol", "release", f"{first},{array}")
    until(lambda: "ana" not in [row["User"] for row in slurm.jobs("beta").values()], "the chain to run")
    assert all(seen(production, sent)["JobState"] == "COMPLETED" for sent in followers)

    # Minutes later, only the accounting would remember it. At first its row may have the state, but no user or reservation.
    until(lambda: "COMPLETED" in slurm.run("beta", "sacct", "-nX", "-u", "ana", "-j", first), "the accounting to have it")
    forgetful = wrapping(production, "squeue", f'case "$*" in *" {first}") exec squeue -j 60000000;; esac; exec squeue "$@"')
    late = submit(production, "-d", f"afterok:{first}", *job, env=forgetful)
    assert late["partition"] == "beta" and completed(production, late)


def test_each_job_gets_its_variables_whatever_it_exports(production):
    book(production, "--nodes", "alpha:2,beta:1")
    home = production.home("ana")
    (home / "file").write_text("FILED=a,b\0")
    job = write(production, "env", '#SBATCH -t 5 -o /dev/null\necho "$SLURM_CLUSTER_NAME $RESV_HOSTS $MINE $LISTED $FILED" >$1.$RESV_SHARD_RANK')
    cases = {"all": ([], {}, "x  "), "none": ([], {"SBATCH_EXPORT": "NONE"}, "  "), "nil": (["--export=NIL"], {}, "  "),
             "list": (["--export=LISTED=y"], {}, " y "), "file": (["--export-file", "file"], {}, "  a,b")}
    sent = {name: submit(production, *flags, job, name, flags=["--each"], env={"MINE": "x", **env}) for name, (flags, env, _) in cases.items()}
    for name, (_, _, rest) in cases.items():
        for rank, each in enumerate(sent[name]):
            completed(production, each)
            assert (home / f"{name}.{rank}").read_text() == f"{NAMES[rank]} a[01-02],b01 {rest}\n"


def test_in_a_federation_each_job_stays_in_its_shard(production):
    slurm = production.slurm
    production.afterwards("db", "root", "sacctmgr -iQ delete federation all3")
    production.sh("db", "root", "sacctmgr -iQ add federation all3 clusters=alpha,beta,gamma")
    for name in NAMES:
        until(lambda: slurm.run(name, "scontrol", "show", "federation").count("Sibling:") == 2, "the federation")
    book(production, "--nodes", "alpha:1,beta:1")
    sent = submit(production, "-t", 5, *QUIET, "--wrap", "echo $SLURM_CLUSTER_NAME >rank$RESV_SHARD_RANK", "--hold", flags=["--each"])
    for each in sent:
        assert slurm.run(each["partition"], "squeue", "--local", "-h", "-j", each["job"], "-O", "SiblingsViable").split() == [each["partition"]]
    both = submit(production, "-d", f"afterok:{sent[0]['job']}:{sent[1]['job']}", *QUIET, "-t", 5, "--wrap", "true")
    assert seen(production, both)["Dependency"].count("unfulfilled") == 2
    for each in sent:
        slurm.run(each["partition"], "scontrol", "release", each["job"])
    for rank, each in enumerate(sent):
        completed(production, each)
        assert (production.home("ana") / f"rank{rank}").read_text() == f"{each['partition']}\n"


def test_a_job_with_no_time_limit_runs_until_the_reservation_ends(production):
    slurm, job, start = production.slurm, [*QUIET, "--wrap", "sleep 600"], int(time.time())
    book(production, "--hosts", "a01", "--start", iso(start), "--duration", "1h")
    free = submit(production, "--hold", *job)
    assert seen(production, free)["TimeLimit"] == "12:00:00"
    slurm.run("alpha", "scancel", free["job"])

    # Maintenance follows at once. The job starts when there is less than its limit left.
    end = (int(time.time()) + 4) + 10 * 60
    production.alpha("alter", "run", "--end", iso(end))
    production.alpha("maint", "--hosts", "a01", "--start", iso(end), "--duration", "1h")
    late = submit(production, "--hold", *job)
    assert "may never start" in plainly(production, "-t", 60, "--hold", *job).stderr
    production.alpha("create", "--name", "class", "--users", "ana", "--hosts", "c01", "--start", iso(start), "--duration", "1h", "--repeat", "daily")
    sent = production.alpha("submit", "class", "--", *job, user="ana")
    running = slurm.await_job("gamma", sent["job"], "RUNNING")
    assert running["Deadline"] == "N/A" and 0 <= start + 3600 - int(running["EndTime"]) + 30 <= 91

    until(lambda: end - time.time() < 10 * 60 - 1, "less than ten minutes to be left")
    slurm.run("alpha", "scontrol", "release", late["job"])
    assert end - 61 <= int(slurm.await_job("alpha", late["job"], "RUNNING")["EndTime"]) <= end


def test_the_command_that_show_prints_runs_a_job(production):
    natives = book(production, "--hosts", "g01,b01")
    table = production.alpha.run("show", "run", user="ana").stdout.partition("SUBMIT WITH\n")[2]
    commands = {row.split()[0]: row[row.index("sbatch"):] for row in table.splitlines()}
    assert commands.keys() == natives.keys() == {"alpha", "beta"}
    for name, command in commands.items():
        number = production.sh("head1", "ana", f"{command} --parsable -o /dev/null -t 5 --wrap true").strip().partition(";")[0]
        assert production.slurm.await_job(name, number, "COMPLETED")["Reservation"] == natives[name]
