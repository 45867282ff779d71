"""Maintenance that follows the work: --earliest, --queue, --until-released, and rolling updates by node."""

import calendar
import json
import threading
import time

import pytest

from pbs_rig import window
from rig import NAMES, epoch, script, shards, until
from site_rig import HEADS

JOB = ["-t", 10, "--wrap", "sleep 590"]


def progress(peer, update):
    return peer("show", update)["progress"]


def stages(peer, update):
    return {turn["node"]: turn["stage"] for turn in progress(peer, update)["nodes"]}


def with_action(site, folder, body, **settings):
    command = script(folder, "action", body)
    for peer in site:
        peer.configure(actions={"reboot": {"command": [command, "now"], "timeout": "30s"}}, **settings)
    return site.start()


def test_one_queue_is_closed_when_its_jobs_have_ended_and_until_it_is_released(production):
    alpha, slurm = production.alpha, production.slurm
    on_gpu, elsewhere = slurm.sbatch("alpha", "-p", "gpu", "-N", 2, *JOB, user="ana"), slurm.sbatch("beta", "-t", 60, "--wrap", "sleep 590", user="bob")
    job_end = int(slurm.await_job("alpha", on_gpu, "RUNNING")["EndTime"])
    slurm.await_job("beta", elsewhere, "RUNNING")
    assert f"job {elsewhere}@beta may run until" in alpha.fails(1, "maint", "--all", "--earliest", "--before", "+30m", "--duration", "1h")["message"]
    assert "in the queue nosuch" in alpha.fails(1, "maint", "--queue", "nosuch", "--duration", "1h")["message"]

    booked = production.beta("maint", "--queue", "gpu", "--earliest", "--until-released", "--duration", "2h", "--name", "works")
    assert (shards(booked), epoch(booked["start"]), epoch(booked["expected_end"]), booked["affected_jobs"]) == (
        {"alpha": "g[01-04]"}, job_end, job_end + 7200, [])
    native = slurm.reservations("alpha")["works"]
    assert native["Nodes"] == "g[01-04]" and int(native["EndTime"]) > time.time() + 9 * 365 * 86400 and not slurm.reservations("beta")
    shown = alpha("show", "works")
    assert (shown["empty"], shown["other_jobs"]["node_count"], [job["id"] for job in shown["other_jobs"]["jobs"]]) == (False, 2, [on_gpu])
    assert "no: 1 job runs on 2 of its nodes" in alpha.run("show", "works").stdout and "until about" in alpha.run("banner").stdout

    alpha("alter", "works", "--start", "now")
    assert alpha.fails(1, "wait", "works", "--empty", "--timeout", "1s")["code"] == "timeout"
    slurm.run("alpha", "scancel", on_gpu)
    assert alpha("wait", "works", "--empty")["empty"]
    for peer in production:
        peer.stop()
    waiting, passing = slurm.sbatch("alpha", "-p", "gpu", *JOB, user="ana"), slurm.sbatch("alpha", *JOB, user="ana")
    slurm.await_job("alpha", passing, "RUNNING")
    until(lambda: "maintenance" in slurm.jobs("alpha")[waiting]["Reason"], "Slurm to hold the job back")
    for peer in production:
        peer.start()
    assert "until_released" not in alpha("alter", "works", "--end", "now")
    slurm.await_job("alpha", waiting, "RUNNING")


class Watcher(threading.Thread):
    """Counts the drained nodes of all clusters, over and over. A node counts only if two rounds in a row show it, since a round takes time."""

    def __init__(self, slurm):
        super().__init__()
        self.slurm, self.most, self.has_to_end = slurm, 0, threading.Event()

    def run(self):
        before = set()
        while not self.has_to_end.is_set():
            drained = {node for name in NAMES for node in self.slurm.run(name, "sinfo", "-ahN", "-t", "drain", "-o", "%N").split()}
            self.most, before = max(self.most, len(drained & before)), drained
            self.has_to_end.wait(0.2)


@pytest.mark.heavy
def test_a_rolling_update_of_a_busy_site_kills_no_job_and_outlives_its_owner(production):
    site, slurm, log = production, production.slurm, production.home("slurm") / "actions"
    site.sh("head1", "root", f"install -m 666 /dev/null {log}")
    action = f'echo "begin $0 $(squeue -ah -w $0 | wc -l)" >>{log}; sleep 0.5; echo "end $0" >>{log}'
    for peer in site:
        peer.configure(actions={"reboot": {"command": ["/bin/sh", "-c", action], "timeout": "20m"}}, health=[{"name": "up", "command": ["/bin/true"]}])
        peer.reload()
    job = ["-t", 1, "--exclusive", "-a", "1-900", "--wrap", "sleep 3"]
    arrays = [(name, slurm.sbatch(name, "-p", queue, *job, user=user)) for name, queue, user in
              (("alpha", "batch", "ana"), ("alpha", "gpu", "ana"), ("alpha", "condo", "bob"), ("beta", "compute", "bob"), ("gamma", "normal", "ana"))]
    until(lambda: all("alloc" in slurm.run(name, "sinfo", "-ah", "-o", "%t") for name in NAMES), "the load to run")
    watcher = Watcher(slurm)
    watcher.start()
    try:
        update = site.alpha("maint", "--all", "--rolling", 4, "--when-idle", "--action", "reboot")
        owner = site.peers[update["owner"]]
        other = next(peer for peer in site if peer is not owner)
        until(lambda: progress(other, update["id"])["done"] >= 10, "half of the nodes to be done", 150)
        owner.kill()
        until(lambda: other("show", update["id"])["owner"] != owner.name, "another owner")
        owner.start()
        finished = other("wait", update["id"], "--state", "finished", "--timeout", "140s")
    finally:
        watcher.has_to_end.set()
        watcher.join()
    assert (finished["node_count"], finished["progress"]["done"]) == (24, 24) and 2 <= watcher.most <= 4
    assert not any(slurm.run(name, "sinfo", "-ahN", "-t", "drain") for name in NAMES)
    running, acted = set(), set()
    for word, node, *jobs in map(str.split, log.read_text().splitlines()):
        assert (word == "begin") == (node not in running) and jobs in ([], ["0"])
        running ^= {node}
        acted.add(node)
        assert len(running) <= 4
    assert len(acted) == 24 and not running
    for name, array in arrays:
        states = set(site.sh(HEADS[name], "root", ["sacct", "-nXP", "-j", array, "-o", "State"]).split())
        assert "COMPLETED" in states and states <= {"COMPLETED", "RUNNING", "PENDING"}


def test_failed_nodes_stay_drained_and_stop_the_update(slurm, make_site, folder):
    broken, sick = folder / "broken", folder / "sick"
    sick.write_text("")
    site = make_site(["alpha"], slurm=slurm)
    nodes = slurm.run("alpha", "sinfo", "-hN", "-o", "%N").split()
    broken.write_text(f"{nodes[0]}\n{nodes[1]}\n")
    check = {"name": "boot", "command": ["/bin/sh", "-c", f"! grep -qx $0 {sick}", "{node}"], "interval": "0.3s"}
    alpha = with_action(site, folder, f'if grep -qx $2 {broken}; then echo "no BMC: $1" >&2; exit 1; fi; [ $2 != {nodes[2]} ] || echo $2 >{sick}',
                        health=[check]).alpha
    slurm.run("alpha", "scontrol", "update", f"NodeName={nodes[7]}", "State=DRAIN", "Reason=by hand")

    def reasons():
        return dict(line.split(" ", 1) for line in slurm.run("alpha", "sinfo", "-hN", "-t", "drain", "-o", "%N %E").splitlines())
    assert "no action 'flash'" in alpha.fails(1, "maint", "--all", "--rolling", 2, "--when-idle", "--action", "flash")["message"]
    update = alpha("maint", "--all", "--rolling", 2, "--when-idle", "--action", "reboot")["id"]
    assert "stopped after 2 failed nodes" in alpha("wait", update, "--state", "degraded")["degraded_reason"]
    until(lambda: reasons() == {**dict.fromkeys(nodes[:2], f"resv update failed: {update}: reboot: no BMC: now"), nodes[7]: "by hand"}, "the reasons to show")
    until(lambda: "update_failed" in alpha.run("doctor", "--json").stdout, "doctor to name them")

    broken.write_text("")
    assert alpha("alter", update, "--resume", "--release", nodes[1])["state"] == "running"
    until(lambda: (now := progress(alpha, update))["done"] == 5 and stages(alpha, update) == {nodes[2]: "checking"} and now, "all but the sick node")
    assert set(reasons()) == {nodes[2], nodes[7]}
    sick.write_text("")
    ended = alpha("wait", update, "--state", "finished")["progress"]
    assert (ended["done"], ended["skipped"], ended["failed"], reasons()) == (6, 2, 0, {nodes[7]: "by hand"})
    assert [entry["action"] for entry in alpha("history", update)] == ["create", "begin", "fail", "fail", "degrade", "alter", "repair", "end"]


def test_an_action_that_outlives_the_daemon_is_waited_for(make_site, folder):
    # Like ssh, it closes what it inherits.
    body = f"exec 3>&- 4>&- 5>&-; echo begin >>{folder}/log; until [ -e {folder}/go ]; do sleep 0.05; done; echo end >>{folder}/log"
    alpha = with_action(make_site(["alpha"]), folder, body).alpha
    update = alpha("maint", "--hosts", "alpha001", "--rolling", 1, "--when-idle", "--action", "reboot")["id"]
    until((folder / "log").exists, "the action to begin")
    assert alpha.fails(1, "create", "--hosts", "alpha001", "--duration", "1h")["code"] == "does_not_fit"
    alpha.kill()
    alpha.start()
    lock = next((alpha.folder / "data").glob("action-*.lock"))
    until(lambda: sum(f":{lock.stat().st_ino} " in line for line in open("/proc/locks")) == 2, "the second run to wait for the first")
    (folder / "go").touch()
    alpha("wait", update, "--state", "finished")
    assert (folder / "log").read_text().split() == ["begin", "end", "begin", "end"] and not lock.exists()


def test_an_update_steps_around_reservations_and_can_wait_for_a_person(site):
    alpha = site.alpha
    booked = alpha("create", "--hosts", "alpha001", "--start", "+30m", "--duration", "1h")["id"]
    update = alpha("maint", "--hosts", "alpha[001-002],beta001", "--rolling", 3, "--when-idle", "--until-released", "--name", "disks")
    assert (update["node_count"], shards(update)) == (3, {"alpha": "alpha[001-002]", "beta": "beta001"})
    until(lambda: stages(alpha, "disks") == {"alpha002": "held", "beta001": "held"}, "the free nodes to be taken")
    assert alpha("show", booked)["state"] == "confirmed" and [each["id"] for each in site.gamma("list", "--partitions", "beta")] == [update["id"]]
    assert alpha.fails(1, "alter", "disks", "--release", "gamma001")["code"] == "unknown_host"
    assert alpha.fails(2, "alter", "disks", "--extend", "1h")["code"] == alpha.fails(2, "alter", "disks", "--hosts", "alpha003")["code"] == "bad_input"
    alpha("delete", booked)
    alpha("alter", "disks", "--release", "alpha002,beta001")
    until(lambda: stages(alpha, "disks") == {"alpha001": "held"}, "the last node's turn")
    assert "2 of 3 nodes done, 1 out" in alpha.run("show", "disks").stdout
    assert "has left alpha001 drained" in alpha.run("delete", "disks").stderr
    until(lambda: not alpha.run("create", "--nodes", 24, "--duration", "1h").returncode, "all nodes to be free again")


def test_maintenance_loses_and_regains_its_end(site):
    alpha = site.alpha
    booked = alpha("maint", "--partitions", "beta", "--start", "+1d", "--duration", "2h")
    assert alpha("alter", booked["id"], "--until-released")["expected_end"] == booked["end"]
    assert alpha("alter", booked["id"], "--duration", "3h")["until_released"]
    assert "none could begin" in alpha.fails(1, "maint", "--all", "--rolling", 1, "--when-idle", "--duration", "1h", "--end", "+30m")["message"]
    assert epoch(alpha("alter", booked["id"], "--extend", "1h")["expected_end"]) == epoch(booked["end"]) + 7200
    later = ["create", "--nodes", "beta:1", "--start", "+300d", "--duration", "1h"]
    assert alpha.fails(1, *later)["code"] == alpha.fails(1, *later, "--earliest")["code"] == "does_not_fit"
    assert {key: value for key, value in alpha("alter", booked["id"], "--end", booked["end"]).items() if key in booked} == {
        key: booked[key] for key in booked if "affected" not in key}
    alpha(*later)
    for flags in (["--when-idle"], ["--action", "x", "--duration", "1h"], ["--until-released", "--rolling", 2], ["--until-released", "--repeat", "daily"]):
        assert json.loads(alpha.run("maint", "--all", *flags, "--json").stdout)["error"]["code"] == "bad_input"


def test_an_update_takes_a_pbs_node_offline_once_its_job_has_ended(pbs, make_site, folder):
    server = pbs[0]
    alpha = with_action(make_site([server.name], pbs=[server]), folder, f"echo $2 >>{folder}/log").peers[server.name]
    job = server.qsub("-l", f"select=1:host={server.hosts[0]}")
    server.await_job(job, "R")
    update = alpha("maint", "--all", "--rolling", 2, "--when-idle", "--action", "reboot")["id"]
    until(lambda: progress(alpha, update)["done"] == 3 and stages(alpha, update) == {server.hosts[0]: "draining"}, "the idle nodes to be done")
    assert "offline" in server.nodes()[server.hosts[0]]["state"] and server.hosts[0] not in (folder / "log").read_text()
    server.run("qdel", job)
    alpha("wait", update, "--state", "finished")
    assert sorted((folder / "log").read_text().split()) == server.hosts and not any("offline" in node["state"] for node in server.nodes().values())


def test_pbs_keeps_maintenance_that_has_no_end(pbs, make_site):
    server = pbs[0]
    peer = make_site([server.name], pbs=[server]).start().peers[server.name]
    job = server.qsub("-l", f"select=1:host={server.hosts[0]}")
    started = calendar.timegm(time.strptime(server.await_job(job, "R")["stime"]))
    booked = peer("maint", "--all", "--earliest", "--until-released")
    (native,) = server.reservations().values()
    assert window(native) == (started + 600, epoch(booked["end"])) and peer("show", booked["id"])["other_jobs"]["count"] == 1


def test_the_number_of_nodes_that_may_fail_can_be_changed(make_site, folder):
    alpha = with_action(make_site(["alpha"]), folder, "[ $2 != alpha001 ]").alpha
    update = alpha("maint", "--all", "--rolling", 4, "--when-idle", "--action", "reboot", "--max-failed", 4, "--start", "+1h")["id"]
    alpha("alter", update, "--max-failed", 1)
    assert "max-failed 1" in alpha("history", update)[-1]["detail"]
    alpha("alter", update, "--start", "now")
    assert "stopped after 1 failed node" in alpha("wait", update, "--state", "degraded")["degraded_reason"]
    ordinary = alpha("create", "--nodes", 1, "--start", "+1d", "--duration", "10m")["id"]
    assert "--when-idle" in alpha.fails(2, "alter", ordinary, "--max-failed", 1)["message"]


def test_the_earliest_start_may_follow_years_of_maintenance_that_has_an_end(site):
    end = site.alpha("maint", "--all", "--duration", "3000d")["end"]
    assert site.alpha("create", "--nodes", 1, "--duration", "1h", "--earliest")["start"] == end
