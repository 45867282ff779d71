"""Health checks, and the steps that prepare and clean up."""

import json
import re
import socketserver

from clouds import Server
from rig import ROOT, script, shards, until


def check(folder, **more):
    """It fails for the nodes that have a file in `folder`."""
    return {"name": "fabric", "command": ["test", "!", "-e", f"{folder}/{{node}}"], "interval": "0.2s", **more}


def drained(peer):
    return "".join(use["nodes"] for use in peer("nodes", "--partitions", peer.name) if use["state"] == "drained")


def test_a_failing_check_drains_under_a_running_job_and_the_node_returns(slurm, make_site, folder):
    site = make_site(slurm=slurm)
    site.alpha.configure(health=[check(folder, nodes="alpha[001-004]", max_drained="50%")])
    alpha = site.start().alpha

    def reasons():
        return dict(line.split(" ", 1) for line in slurm.run("alpha", "sinfo", "-h", "-N", "-t", "drain", "-o", "%N %E").splitlines())
    job = slurm.sbatch("alpha", "-w", "alpha001", "-t", "5", "--wrap", f"until [ -e {folder}/go ]; do sleep 0.1; done")
    slurm.await_job("alpha", job, "RUNNING")
    booked = alpha("create", "--nodes", "alpha:3", "--start", "+1d", "--duration", "1h")
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha003", "State=DRAIN", "Reason=before")
    for node in "alpha001", "alpha002", "alpha003":
        (folder / node).touch()
    ours = "resv health: fabric: test exited with 1"
    until(lambda: reasons() == {"alpha001": ours, "alpha002": ours, "alpha003": "before"}, "the drains")
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha002", "State=DRAIN", "Reason=after")
    until(lambda: shards(alpha("show", booked["id"])) == {"alpha": "alpha[004-006]"}, "the repair")
    (folder / "go").touch()
    slurm.await_job("alpha", job, "COMPLETED")

    alpha.kill()
    for node in "alpha001", "alpha002", "alpha003":
        (folder / node).unlink()
    alpha.start()
    until(lambda: not alpha("status")["peers"][0]["unhealthy"] and "alpha001" not in reasons(), "the node to return")
    assert reasons() == {"alpha002": "after", "alpha003": "before"}


def test_one_bad_check_drains_only_its_share_and_a_restart_remembers(make_site):
    peer = make_site(["alpha"], health=[{"name": "hangs", "command": ["sleep", "60"], "interval": "0.1s", "timeout": "0.2s"}]).start().alpha
    until(lambda: len(peer("status")["peers"][0]["unhealthy"]) == 8, "all to fail")
    before = until(lambda: peer("status")["peers"][0]["usable_count"] == 6 and drained(peer), "a quarter to be drained")
    assert "timed out after 0.2 s" in peer.run("status").stdout
    peer.kill()
    peer.start()
    assert drained(peer) == before
    peer.configure(health=[])
    peer.reload()
    until(lambda: not drained(peer), "them to return once the check is gone")


def test_steps_run_at_the_start_and_the_end_and_a_failure_is_repaired(make_site, folder):
    step = script(folder, "step",
                  f'echo "$1 $RESV_NODE $RESV_RESERVATION" >>{folder}/steps; [ "$1 $RESV_NODE" != "prepare alpha002" ] || [ ! -e {folder}/bad ]')
    (folder / "bad").touch()
    (folder / "steps").touch()
    peer = make_site(["alpha"], health=[{"name": "setup", "prepare": [step, "prepare"], "cleanup": {"command": [step, "cleanup"]}}]).start().alpha

    def steps(node):
        return [line.split()[0] for line in (folder / "steps").read_text().splitlines() if line.endswith(f"{node} {booked['id']}")]
    booked = peer("create", "--nodes", 2, "--duration", "1h")
    until(lambda: steps("alpha003") == ["prepare"] and steps("alpha002") == ["prepare", "cleanup"], "the replacement")
    assert shards(peer("show", booked["id"])) == {"alpha": "alpha[001,003]"}
    peer.stop()
    peer.start()
    peer("delete", booked["id"])
    until(lambda: steps("alpha001")[-1] == steps("alpha003")[-1] == "cleanup", "the cleanup after a restart")


class Cray(Server):
    """ATOM's and HATS's routes, on one socket."""

    def __init__(self, path):
        self.path, self.jobs, self.seen, self.polls, self.failed = path, {"R1.alpha": "stale"}, [], 0, []
        super().__init__()

    def listen(self, handler):
        return socketserver.ThreadingUnixStreamServer(str(self.path), handler)

    def answer(self, method, path, headers, body):
        if path.startswith("/rm/v1/jobs"):
            self.seen.append(method)
        if (method, path) == ("POST", "/rm/v1/jobs"):
            job = json.loads(body)
            return 200 if self.jobs.setdefault(job["jobid"], job) is job else 400, "", {}
        if method == "DELETE":
            return 200 if self.jobs.pop(path.removeprefix("/rm/v1/jobs/"), None) else 404, "", {}
        if (method, path) == ("POST", "/rm/v1/tasks"):
            return 200, '{"hcid": 7}', {}
        self.polls += 1
        return (202 if self.polls % 2 else 200) if path == "/rm/v1/tasks/7" else 404, json.dumps({"failedTests": self.failed}), {}


def test_the_configuration_for_cray(make_site, folder):
    text = re.sub(r"^ *//.*", "", (ROOT / "examples/cray-atom.json").read_text(), flags=re.M)
    health = json.loads(re.sub("/run/(atomd|hatsd)", str(folder), text).replace('"10m"', '"0.1s"'))["health"]
    with Cray(folder / "alpha001.sock") as cray:
        peer = make_site(["alpha"], health=health).start().alpha
        booked = peer("create", "--nodes", 2, "--duration", "1h", "--users", "games")
        until(lambda: cray.jobs == {"R1.alpha": {"jobid": "R1.alpha", "uid": 5, "exclusive": True}}, "the set-up")
        peer("delete", booked["id"])
        until(lambda: not cray.jobs and cray.polls > 1, "the cleanup, and a test")
        assert cray.seen == ["POST", "DELETE", "POST", "DELETE"] and not drained(peer)
        cray.failed = ["memory"]
        until(lambda: drained(peer) == "alpha001", "the drain")
        assert 'failedTests: ["memory"]' in peer.run("status").stdout
