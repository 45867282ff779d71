"""One job over every shard: resv run, and submit --as-one. The schedulers say what ran, and what is left."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

import pbs_rig
import site_rig
from rig import BIN, NAMES, PATIENCE, ROOT, epoch, script, until
from test_pbs_site import ANA, book_now

MPIS = ("mpich", "openmpi")
RANK = re.compile(r"rank (\d+) of (\d+) on (\S+), in job (\d+)\S* of (\w+): the sum is (\d+)")
LOOPBACK = {"RESV_RUN_ADDRESS": "127.0.0.1"}
# It leaves its session and ignores SIGTERM, so neither the launcher nor this Slurm would end it.
STUBBORN = "setsid -f sh -c 'trap \"\" TERM; exec sleep 987' </dev/null >/dev/null 2>&1; touch up.${RESV_NODE:-here}"


def compile_sums(folder):
    for mpi, more in zip(MPIS, ([ROOT / "tests/e2e/mpich_finalize.c"], [])):
        subprocess.run([f"mpicc.{mpi}", "-o", folder / f"sum.{mpi}", ROOT / "examples/mpi_sum.c", *more], check=True)


def places(output):
    """(node, scheduler, job) in the order of the ranks, which must have formed one world."""
    ranks = sorted((int(rank), int(size), int(total), (node, cluster, job)) for rank, size, node, job, cluster, total in RANK.findall(output))
    assert ranks and [rank[:3] for rank in ranks] == [(n, len(ranks), sum(range(len(ranks)))) for n in range(len(ranks))], output
    return [rank[3] for rank in ranks]


def jobs_in(message):
    return [(cluster, job) for job, cluster in re.findall(r"(\d+)@(\w+)", message.splitlines()[0])]


def await_accounts(site, jobs, *states):
    """sacct has each as ana's job in the reservation, in one of those states."""
    def has_state(cluster, job):
        row = site.sh("login", "ana", f"sacct -nPX -M {cluster} -j {job} -o user,reservation,state").split()
        return row and row[0] in [f"ana|climate|{state}" for state in states]
    until(lambda: all(has_state(*job) for job in jobs), f"sacct to show {jobs} as {states}")


def leftovers(site):
    return [*(job for name in NAMES for job in site.slurm.jobs(name)), *map(str, site.home("ana").glob(".local/state/resv/runs/*")),
            *(host for host in ("login", "cn1", "cn2", "cn3") if site.run(host, "root", "pgrep -u ana").stdout)]


class Background:
    """resv run as ana on the login node, once it has submitted its jobs."""

    def __init__(self, site, *arguments):
        self.site = site
        line = f"echo $$ >pid; exec resv run climate {shlex.join(map(str, arguments))}"
        self.process = subprocess.Popen([site_rig.SCRIPT, "on", site.folder, "login", "ana", line], stdin=subprocess.DEVNULL,
                                        stderr=subprocess.PIPE, text=True)
        self.jobs = jobs_in(self.process.stderr.readline())

    def signal(self, name):
        self.site.sh("login", "ana", f"kill -{name} $(<pid)")

    def wait(self):
        errors = self.process.communicate(timeout=PATIENCE)[1]
        assert not site_rig.has_crashed(errors), errors
        return self.process.returncode, errors


def book(site, hosts):
    site.serve_clients()
    start = epoch(site.alpha("create", "--name", "climate", "--users", "ana", "--duration", "20h", "--hosts", hosts)["start"])
    # sacct names no reservation for a job that starts in the reservation's first second.
    made = max(start, int(time.time()))
    until(lambda: time.time() >= made + 1, "the reservation's first second to pass")
    return site.home("ana")


def test_mpiexec_forms_one_world_over_three_clusters(production):
    home = book(production, "a01,g01,b[01-02],c01")
    compile_sums(home)
    script(home, "both", "\n".join([
        "set -e; $RESV_RSH b02 cat",
        "mpiexec.mpich ./sum.mpich >mpich.out; mpiexec.openmpi ./sum.openmpi >openmpi.out",
        "mpiexec.mpich -n 7 ./sum.mpich >mpich-7.out; mpiexec.openmpi -n 7 ./sum.openmpi >openmpi-7.out",
        "$RESV_RSH -x -o BatchMode=yes ana@g01 'echo $CUDA_VISIBLE_DEVICES $MINE; exit 7'"]))
    result = production.login.run("run", "climate", "--", "./both", user="ana", text_in="typed\n", env={"MINE": "mine"})
    assert (result.returncode, result.stdout) == (7, "typed\n0,1,2,3 mine\n"), result.stderr
    jobs = jobs_in(result.stderr)
    hosts = {job: production.slurm.run(job[0], "scontrol", "show", "hostnames", production.slurm.job(*job)["NodeList"]).split() for job in jobs}
    expected = [(host, *job) for job in jobs for host in hosts[job]]
    assert sorted(place[0] for place in expected) == ["a01", "b01", "b02", "c01", "g01"]
    for mpi in MPIS:
        assert places((home / f"{mpi}.out").read_text()) == expected
        assert set(more := places((home / f"{mpi}-7.out").read_text())) == set(expected) and len(more) == 7
    assert all(production.slurm.job(*job)["TimeLimit"] == "20:00:00" for job in jobs)
    await_accounts(production, jobs, "COMPLETED")
    until(lambda: not leftovers(production), "nothing to be left")

    script(home, "job.sh", "#SBATCH -N 3 --ntasks-per-node=2 -t 5 -o job.out\necho \"$1\" $SLURM_JOB_ID\n"
           "mpiexec.mpich -n $SLURM_NTASKS ./sum.mpich >mpich.out; mpiexec.openmpi ./sum.openmpi >openmpi.out; exit 5")
    sent = production.login("submit", "climate", "--as-one", "--", "job.sh", "two words", user="ana")
    jobs = [(job["partition"], job["job"]) for job in sent]
    assert production.slurm.await_job(*jobs[0], "FAILED")["ExitCode"] == "5:0"
    assert sorted(job[0] for job in jobs) == list(NAMES)
    assert (home / "job.out").read_text().startswith(f"two words {jobs[0][1]}\n")
    for mpi in MPIS:
        assert [place[1:] for place in places((home / f"{mpi}.out").read_text())] == [job for job in jobs for _ in range(2)]
    await_accounts(production, jobs[1:], "COMPLETED")
    until(lambda: not leftovers(production), "nothing to be left")


def test_a_run_that_loses_a_job_or_its_coordinator_leaves_nothing(production):
    home = book(production, "a01,b01,c01")

    def start():
        for mark in home.glob("up.*"):
            mark.unlink()
        script(home, "stubborn", STUBBORN + "; exec sleep 986")
        run = Background(production, "--", "sh", "-c", "trap 'exit 9' INT; mpiexec.mpich ./stubborn & wait")
        until(lambda: len(list(home.glob("up.*"))) == 3, "the ranks to start")
        return run

    run = start()
    production.sh("login", "ana", "scancel -M {} {}".format(*run.jobs[1]))
    status, errors = run.wait()
    assert status == 3 and "lost the node b01 of job {1}@{0}".format(*run.jobs[1]) in errors
    until(lambda: not leftovers(production), "the other jobs to end")
    await_accounts(production, run.jobs, "FAILED", "CANCELLED")

    run = Background(production, "--", "sh", "-c", "trap 'exit 9' TERM; sleep 986 & touch trapped; wait")
    until((home / "trapped").exists, "the command to start")
    run.signal("TERM")
    assert run.wait()[0] == 9

    run = start()
    run.signal("KILL")
    run.wait()
    until(lambda: not leftovers(production), "nothing to be left")


def test_the_command_runs_only_if_all_the_jobs_start(production):
    home = book(production, "a01,b01,c01")
    refused = production.login.fails(1, "run", "climate", "--accounts", "climate,gamma=physics", "--", "touch", "ran", user="ana")
    assert re.match(r"gamma: .*Invalid account.*\nNo job is left", refused["message"], re.S)
    assert "can have only 3" in production.login.fails(1, "run", "climate", "--nodes", 4, "--", "true", user="ana")["message"]
    for command, cure in ("srun", "mpiexec"), ("-N", "before the '--'"), ("mpiexc", "PATH"), ("./nothing", "PATH"):
        assert cure in production.login.fails(2, "run", "climate", "--", command, "2", user="ana")["message"]
    assert "--array" in production.login.fails(2, "submit", "climate", "--as-one", "--", "-a", "1-2", "--wrap", "true", user="ana")["message"]
    blocker = production.slurm.sbatch("alpha", "--reservation=climate", "-t", 9, "--wrap", "sleep 500", user="ana")
    production.slurm.await_job("alpha", blocker, "RUNNING")

    def await_clean():
        until(lambda: sorted(leftovers(production)) == [blocker, "cn1"], "only the other job to be left")

    late = production.login.run("run", "climate", "--timeout", "1s", "--", "touch", "ran", user="ana")
    assert late.returncode == 1 and "@alpha were ready after" in late.stderr
    run = Background(production, "--", "touch", "ran")
    production.sh("login", "ana", "scancel -M {} {}".format(*run.jobs[0]))
    status, errors = run.wait()
    assert status == 1 and "@alpha ended before all nodes were ready" in errors
    run = Background(production, "--", "touch", "ran")
    run.signal("KILL")
    run.wait()
    await_clean()

    sent = production.login("submit", "climate", "--as-one", "--", "--wrap", "touch ran", user="ana")
    production.slurm.await_job("beta", sent[1]["job"], "RUNNING")
    production.sh("login", "ana", f"scancel -M alpha {sent[0]['job']}")
    await_clean()
    assert "@alpha ended before all nodes were ready" in "".join(path.read_text() for path in home.glob("resv.*.err"))
    assert not (home / "ran").exists()


def simulate(folder, count, command, hold=PATIENCE, waiting=()):
    """Starts a run whose one job has that many agents, all on this host. The plan is that of coord/agent/run.c.
    The nodes have numbers for names, so that no launcher asks DNS about them."""
    run = folder / "run"
    run.mkdir()
    shutil.copy(BIN / "resv-agent", run / "agent")
    for name in ("rsh", "launch"):
        (run / name).symlink_to("agent")
    start = f"for n in $(seq {count}); do {run}/agent node 0 127.9.0.$n & done; wait"
    plan = [*os.urandom(16), "R1.alpha", 0, hold, 0, "", 3, "/bin/sh", "-c", command, "1@alpha", count, start, "false", "true", *waiting]
    (run / "plan").write_text("".join(f"{field}\0" for field in plan))
    env = {**os.environ, **LOOPBACK, "TMPDIR": str(folder), "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return subprocess.Popen([run / "agent", "job", "0"], cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def count_below(pid):
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return sum(1 + count_below(child) for child in children)


@pytest.mark.parametrize("mpi, nodes, most", [("mpich", 100, 1), pytest.param("openmpi", 80, 64, marks=pytest.mark.heavy)])
def test_the_launching_host_has_no_process_for_each_node(folder, mpi, nodes, most):
    run = simulate(folder, nodes, f"echo $$; exec mpiexec.{mpi} sh -c 'echo $RESV_NODE; exec sleep 900'")
    try:
        launcher = int(run.stdout.readline())
        assert {run.stdout.readline() for _ in range(nodes)} == {b"127.9.0.%d\n" % (n + 1) for n in range(nodes)}
        assert 0 < count_below(launcher) <= most
    finally:
        run.terminate()
        run.communicate(timeout=PATIENCE)
    assert not list(folder.iterdir())


def test_a_run_holds_its_nodes_only_so_long_for_a_job_that_waits(folder):
    run = simulate(folder, 1, "touch ran", hold=1, waiting=["2@beta", 1, "", "false", f"touch {folder}/cancelled"])
    run.communicate(timeout=PATIENCE)
    assert run.returncode == 1 and [path.name for path in folder.iterdir()] == ["cancelled"]


def test_the_remote_start_command_carries_streams_and_needs_the_key(folder):
    run = simulate(folder, 2, "echo ready; read go; $RESV_RSH elsewhere true; echo $?; $RESV_RSH -n 127.9.0.1 'cat; kill $$'; echo $?;"
                   "$RESV_RSH -n 127.9.0.2 yes | head -1; $RESV_RSH 127.9.0.1 $RESV_RSH 127.9.0.2 cat")
    assert run.stdout.readline() == b"ready\n"
    with socket.create_connection(("127.0.0.1", int((folder / "run/address").read_text().split()[0])), PATIENCE) as stranger:
        assert len(stranger.recv(16)) == 16
        stranger.sendall(bytes(288))
        assert stranger.recv(1) == b""
    other = shutil.copytree(folder / "run", folder / "other", symlinks=True)
    (other / "plan").write_bytes(b"1\0" * 16 + (other / "plan").read_bytes().split(b"\0", 16)[16])
    assert subprocess.run([other / "rsh", "-n", "127.9.0.1", "touch", folder / "ran"], check=False, timeout=PATIENCE).returncode == 255
    data = os.urandom(20 << 20)
    assert run.communicate(b"go\n" + data, timeout=PATIENCE)[0] == b"255\n143\ny\n" + data
    assert run.returncode == 0 and not (folder / "ran").exists()


@pytest.fixture
def as_pbs_user(folder):
    """Options for running resv as a user of PBS's, whose working folder is folder/work."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    (folder / "work").mkdir()
    shutil.chown(folder / "work", ANA)
    resv = script(folder, "resv-at-work", f'cd {folder}/work; exec {shutil.copy(BIN / "resv", folder)} "$@"')
    return {"user": ANA, "program": resv, "env": {**LOOPBACK, "HOME": str(folder / "work"), "RESV_RUN_FOLDER": str(folder / "work/runs")}}


def test_on_pbs_a_job_takes_whole_hosts_and_is_deleted_if_the_run_fails(pbs, make_site, folder, as_pbs_user):
    server = pbs[0]
    peer = make_site([server.name], pbs=[server]).start().peers[server.name]
    mine, queue = book_now(peer, server, "--hosts", ",".join(server.hosts[:2]))
    blocker = server.qsub("-q", queue, user=ANA)
    server.await_job(blocker, "R")
    late = peer.run("run", mine, "--timeout", "1s", "--", "true", **as_pbs_user)
    assert late.returncode == 1 and "0 of the 2 nodes" in late.stderr
    assert list(server.states()) == [blocker] and not list(folder.glob("work/runs/*/*"))

    for select, status in ("65537", 1), ("1:mpiprocs=2+1:mpiprocs=4", 2):
        peer.fails(status, "submit", mine, "--as-one", "--", "-l", f"select={select}", "--wrap", "true", **as_pbs_user)
    for shared, cause in ("work/runs", "sticky bit"), (next(folder.glob("work/runs/*")), "yours alone"):
        (folder / shared).chmod(0o777)
        assert cause in peer.fails(1, "run", mine, "--", "true", **as_pbs_user)["message"]
        (folder / shared).chmod(0o700)

    sent = peer("submit", mine, "--as-one", "--", "-l", "walltime=300", "-N", "mine", "--wrap", "true", **as_pbs_user)
    job = server.jobs()[sent[0]["job"]]
    assert (job["Job_Name"], job["queue"], job["job_state"], job["Resource_List"]["walltime"]) == ("mine", queue, "Q", "00:05:00")
    assert re.findall(r"host=(\w+):mpiprocs=1:ompthreads=1:ncpus=4", job["Resource_List"]["select"]) == server.hosts[:2]


@pytest.mark.skipif(not pbs_rig.REAL, reason="the stand-in runs no jobs")
def test_one_world_spans_slurm_and_pbs(pbs, slurm, make_site, folder, as_pbs_user):
    server, work = pbs[1], folder / "work"
    site = make_site([server.name, "alpha"], slurm=slurm, pbs=[server]).start()
    as_pbs_user["env"]["SLURM_CONF"] = str(slurm.conf("alpha"))
    booked = site.alpha("create", "--duration", "1h", "--users", ANA, "--hosts", ",".join([*server.hosts[1:], "alpha[001-002]"]))
    compile_sums(work)
    # All nodes are on this host, but the two schedulers give the user different groups, so their ranks cannot share memory.
    both = "UCX_TLS=tcp,self mpiexec.mpich ./sum.mpich >mpich.out; mpiexec.openmpi ./sum.openmpi >openmpi.out"

    def check(jobs, each):
        job_of = dict(jobs)
        expected = [(host, "PBS", job_of[server.name]) for host in server.hosts[1:]] + [(f"alpha00{n}", "alpha", job_of["alpha"]) for n in (1, 2)]
        for mpi in MPIS:
            assert places((work / f"{mpi}.out").read_text()) == [place for place in expected for _ in range(each)]
        slurm.await_job("alpha", job_of["alpha"], "COMPLETED")
        until(lambda: not server.states() and not list(work.glob("runs/*/*")), "nothing to be left")

    result = site.alpha.run("run", booked["id"], "--", "sh", "-c", both, **as_pbs_user)
    assert result.returncode == 0, result.stderr
    check(jobs_in(result.stderr), 1)

    script(work, "job.sh", f"#PBS -l select=5:mpiprocs=2 -j oe -v RESV_RUN_ADDRESS\ncd $PBS_O_WORKDIR; {both}; echo done $(wc -l <$PBS_NODEFILE)")
    sent = site.alpha("submit", booked["id"], "--as-one", "--", "job.sh", **as_pbs_user)
    until(lambda: any("done 10" in path.read_text() for path in work.glob(f"job.sh.o{sent[0]['job']}")), "the job's output")
    check([(job["partition"], job["job"]) for job in sent], 2)

    lost = site.alpha.run("run", booked["id"], "--", "sh", "-c", f"mpiexec.mpich -n 1 printenv PBS_JOBID | PBS_CONF_FILE={server.conf} xargs qdel; sleep 100",
                          **as_pbs_user)
    assert lost.returncode == 3, lost.stderr
    slurm.await_job("alpha", dict(jobs_in(lost.stderr))["alpha"], "FAILED")
