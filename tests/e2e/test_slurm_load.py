"""What resv asks of Slurm, counted by scripts that stand before its commands."""

import shutil
import time

import pytest

import rig
from rig import iso, script, shards, until


class Commands:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        folder.mkdir()
        for name in "scontrol", "squeue", "sinfo", "sacct", "sacctmgr", "scancel":
            script(folder, name, f'echo {name} "$1" >>{self.log}; exec {shutil.which(name)} "$@"')

    def watch(self, site, **settings):
        for peer in site.peers.values():
            scheduler = {key: value for key, value in peer.settings()["scheduler"].items() if key != "poll"}
            peer.configure(scheduler={**scheduler, "bin": str(self.folder), **settings})
        return site.start()

    def lines(self):
        return self.log.read_text().splitlines()

    def during(self, action):
        before = len(self.lines())
        action()
        return self.lines()[before:]


@pytest.fixture
def commands(folder):
    return Commands(folder / "commands")


@pytest.fixture
def large(folder):
    slurm = rig.Slurm(folder / "slurm", count=1, nodes=1, start=False)
    slurm.start(RIG_GHOST_NODES="3000")
    yield slurm
    slurm.rig("down")


def tomorrow(hour):
    return ["--start", iso(int(time.time()) + 86400 + 3600 * hour), "--duration", "30m"]


def settle(peer, nodes):
    until(lambda: sum(other["usable_count"] for other in peer("status")["peers"]) == nodes, "the first polls")


def test_a_booking_on_three_clusters_takes_nine_commands_and_still_sees_what_is_new(slurm, make_site, commands):
    alpha = commands.watch(make_site(slurm=slurm), poll="1h").alpha
    settle(alpha, 24)
    spanning = ["create", "--nodes", "alpha:1,beta:1,gamma:1"]
    alpha(*spanning, *tomorrow(100))
    run = commands.during(lambda: alpha(*spanning, *tomorrow(101), "--users", "games"))
    assert sorted(run) == ["scontrol -o"] * 3 + ["scontrol create"] * 3 + ["scontrol update"] * 3

    slurm.run("alpha", "scontrol", "update", "NodeName=alpha001", "State=DRAIN", "Reason=test")
    job = slurm.sbatch("beta", "-w", "beta001", "-t", "3-0", "--wrap", "sleep 300")
    slurm.await_job("beta", job, "RUNNING")
    booked = alpha(*spanning, *tomorrow(2))
    assert (booked["id"], shards(booked)) == ("R3.alpha", {"alpha": "alpha002", "beta": "beta002", "gamma": "gamma001"})

    # Nothing on the nodes shows that a limit was lowered.
    slurm.run("beta", "scontrol", "update", f"JobId={job}", "TimeLimit=10")
    assert alpha("create", "--nodes", "beta:8", *tomorrow(3))["node_count"] == 8


@pytest.mark.heavy
def test_a_large_cluster_is_checked_for_changes_and_a_booking_waits_for_no_poll(large, make_site, commands):
    alpha = commands.watch(make_site(["alpha"], slurm=large)).alpha
    settle(alpha, 3001)

    def has_had_a_quiet_check():
        programs = [line.split()[0] for line in commands.lines() if not line.startswith("scontrol")]
        return programs[-2:] == ["sinfo", "sinfo"]

    def fail_a_node():
        large.run("alpha", "scontrol", "update", "NodeName=alpha-ghost00001", "State=DOWN", "Reason=test")
        settle(alpha, 3000)
    until(has_had_a_quiet_check, "a check that no poll follows")
    assert commands.during(fail_a_node).count("squeue -h") == 1

    until(has_had_a_quiet_check, "that poll to be old")
    run = commands.during(lambda: alpha("create", "--nodes", 2, "--queue", "ghost", *tomorrow(0)))
    assert "squeue -h" not in run[:run.index("scontrol create")]
    assert large.everything() == {"alpha": {"R1.alpha": "alpha-ghost[00002-00003]"}}
