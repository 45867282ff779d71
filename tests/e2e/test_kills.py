"""kill -9 at each step of create, alter and delete, on real Slurm.

A peer's steps are its syncs and its calls of scontrol. A small library, loaded into resvd, kills it
just before or just after the Nth of them. N counts up until the peer survives the whole operation.
"""

import fcntl
import json
import signal

import pytest

from rig import shards, until

WINDOW = ["--start", "+1d", "--duration", "1h", "--users", "games"]


def put_out(fuse):
    """Returns how many steps were left."""
    with open(fuse, "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        left = len(file.read())
        file.truncate(0)
    return left


def at_each_step(site, victim, tripwire, prepare, act, check):
    fuse = victim.folder / "fuse"
    victim.stop()
    victim.env = {"LD_PRELOAD": str(tripwire), "TRIPWIRE": str(fuse), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    site.start()
    for step in range(1, 60):
        subject = prepare()
        fuse.write_bytes(b"." * step)
        result = act(subject)
        tripped = put_out(fuse) == 0
        if tripped:
            assert victim.process.wait(60) == -signal.SIGKILL
            victim.process = None
        site.start()
        check(subject, result)
        if not tripped:
            assert step > 2
            return
    raise AssertionError("the operation never ended")


def expect_slurm_to_match(slurm, site):
    """Every shard of every reservation is in Slurm, open to its users, and nothing else is."""
    def matches():
        listed = site.beta("list")
        wanted = {(name, r["id"], nodes, "games") for r in listed for name, nodes in shards(r).items()}
        found = {(name, key, row["Nodes"], row["Users"]) for name in slurm.names for key, row in slurm.reservations(name).items()}
        return wanted == found and sum(site.claims().values()) == len(wanted) and [listed]
    return until(matches, "all shards or none")[0]


# The issuer is gamma, the owner alpha, and beta has only a shard.
@pytest.mark.parametrize("victim", ["gamma", "alpha", "beta"])
def test_create(slurm, slurm_site, tripwire, victim):
    def create(_):
        return slurm_site.gamma.run("--json", "create", "--nodes", "alpha:3,beta:2", *WINDOW)

    def check(_, result):
        listed = expect_slurm_to_match(slurm, slurm_site)
        assert len(listed) in {0: [1], 1: [0], 3: [0, 1]}[result.returncode]
        for reservation in listed:
            assert reservation["node_count"] == 5
            slurm_site.gamma("delete", reservation["id"])
    at_each_step(slurm_site, slurm_site.peers[victim], tripwire, lambda: None, create, check)


@pytest.mark.parametrize("victim", ["gamma", "alpha", "beta"])
def test_delete(slurm, slurm_site, tripwire, victim):
    def prepare():
        return slurm_site.gamma("create", "--nodes", "alpha:3,beta:2", *WINDOW)["id"]

    def check(reservation, result):
        listed = expect_slurm_to_match(slurm, slurm_site)
        assert len(listed) in {0: [0], 3: [0, 1]}[result.returncode]
        slurm_site.gamma("delete", reservation)
    at_each_step(slurm_site, slurm_site.peers[victim], tripwire, prepare, lambda doomed: slurm_site.gamma.run("delete", doomed), check)


@pytest.mark.heavy
def test_growing_a_running_reservation_with_its_owner_killed(slurm, slurm_site, tripwire):
    beta = slurm_site.beta
    booked = beta("create", "--nodes", "alpha:2", "--duration", "1h", "--users", "games,root")
    job = beta("submit", booked["id"], "--", "-o", "/dev/null", "-N", "2", "--wrap", "sleep 900")["job"]
    started = slurm.await_job("alpha", job, "RUNNING")["StartTime"]

    def prepare():
        beta("alter", booked["id"], "--nodes", "alpha:2", "--duration", "1h")
        until(lambda: beta("show", booked["id"])["jury"] == ["alpha"], "the jury to shrink")

    def grow(_):
        return beta.run("--json", "alter", booked["id"], "--nodes", "alpha:3,beta:1,gamma:1", "--duration", "2h")

    def check(_, result):
        def is_whole():
            now = beta("show", booked["id"])
            natives = {name: {booked["id"]: nodes} for name, nodes in shards(now).items()}
            return slurm.everything() == natives and now
        now = until(is_whole, "the old or the new state")
        grown = now["node_count"] == 5
        assert (now["end"] != booked["end"]) == grown and (grown or shards(now) == shards(booked))
        assert grown or result.returncode != 0, json.loads(result.stdout)
        seen = slurm.job("alpha", job)
        assert (seen["JobState"], seen["StartTime"], seen["Reservation"]) == ("RUNNING", started, booked["id"])
    at_each_step(slurm_site, slurm_site.alpha, tripwire, prepare, grow, check)
