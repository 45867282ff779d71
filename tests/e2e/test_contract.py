"""What every scheduler's driver must do. A new driver is done when it has an adapter here, and all of this passes."""

import time

import pytest

import pbs_rig
import wire
from rig import epoch, until

START, END = epoch("2031-03-01T08:00:00Z"), epoch("2031-03-01T12:00:00Z")
WINDOW = ["--start", f"@{START}", "--end", f"@{END}"]


def expand(hosts):
    """Of a list like alpha[001-002,004]."""
    spans = [span.split("-") for span in hosts.removeprefix("alpha").strip("[]").split(",")]
    return [f"alpha{number:03}" for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


class Builtin:
    """It has no scheduler behind it. What keeps others off its nodes is the claims on its disk, so those are read, and not by resv."""
    runs_jobs = False

    def __init__(self, request, make_site):
        self.peer, self.hosts = make_site(["alpha"], nodes=4).start().alpha, [f"alpha00{node}" for node in range(1, 5)]

    def natives(self):
        """{(host, start, end, users)} of all reservations in the scheduler."""
        found, copy = set(), self.peer.folder / "copy.mdb"
        copy.unlink(missing_ok=True)
        self.peer("backup", copy)
        for entry in wire.stored_entries(copy):
            for claim in wire.blocks(entry, "claims"):
                spec, = wire.blocks(wire.decode("Record", *wire.values(entry, "chosen")), "spec")
                users = b",".join(wire.values(*wire.blocks(spec, "access"), "users")).decode()
                found |= {(host, int(wire.value(claim, "start")), int(wire.value(claim, "end")), users) for host in expand(wire.value(claim, "nodes"))}
        return found

    def set_down(self, host):
        self.peer.configure(scheduler={"type": "builtin", "nodes": [{"names": name, "state": "down" if name == host else "up"} for name in self.hosts]})
        self.peer.reload()


class Slurm:
    runs_jobs, held = True, ["--hold", "-t", "5", "-o", "/dev/null", "--wrap", "true"]

    def __init__(self, request, make_site):
        self.slurm, self.hosts = request.getfixturevalue("slurm"), [f"alpha00{node}" for node in range(1, 5)]
        self.slurm.run("alpha", "scontrol", "update", "NodeName=alpha[005-008]", "State=DRAIN", "Reason=test")
        self.peer = make_site(["alpha"], slurm=self.slurm).start().alpha

    def natives(self):
        return {(host, int(row["StartTime"]), int(row["EndTime"]), row["Users"]) for row in self.slurm.reservations("alpha").values()
                for host in self.slurm.run("alpha", "scontrol", "show", "hostnames", row["Nodes"]).split()}

    def set_down(self, host):
        self.slurm.run("alpha", "scontrol", "update", f"NodeName={host}", "State=DOWN", "Reason=test")

    def reserve(self, host, start, end):
        self.slurm.reserve("alpha", "theirs", host, start, end)
        return "theirs"

    def remove(self, native):
        self.slurm.run("alpha", "scontrol", "delete", f"ReservationName={native}")

    def start_job(self, host, native=None):
        job = self.slurm.sbatch("alpha", "-w", host, "-t", "10", *[f"--reservation={native}"] * bool(native), "--wrap", "sleep 590")
        self.slurm.await_job("alpha", job, "RUNNING")
        return job

    def has_job(self, job):
        return self.slurm.job("alpha", job)["JobState"] in ("RUNNING", "PENDING")


class Pbs:
    runs_jobs, held = True, ["-h", "-l", "walltime=300", "--", "/bin/true"]

    def __init__(self, request, make_site):
        self.server = request.getfixturevalue("pbs")[0]
        self.peer, self.hosts = make_site(["pbs1"], pbs=[self.server]).start().pbs1, self.server.hosts
        self.set_down, self.remove = self.server.set_offline, lambda native: self.server.run("pbs_rdel", native)

    def natives(self):
        return {(host, *pbs_rig.window(row), row["Authorized_Users"].split("@")[0]) for row in self.server.reservations().values()
                for host in pbs_rig.hosts(row)}

    def reserve(self, host, start, end):
        return self.server.reserve(f"1:host={host}:ncpus=4", start, end)

    def start_job(self, host, native=None):
        job = self.server.qsub("-l", f"select=1:host={host}", *["-q", native] * bool(native))
        self.server.await_job(job, "R")
        return job

    def has_job(self, job):
        return self.server.jobs().get(job, {}).get("job_state") in ("R", "Q", "H")


@pytest.fixture(params=[Builtin, Slurm, Pbs])
def any_scheduler(request, make_site):
    return request.param(request, make_site)


@pytest.fixture(params=[Slurm, Pbs])
def scheduler(request, make_site):
    return request.param(request, make_site)


def expect(scheduler, numbers, start=START, end=END, users="root"):
    wanted = {(scheduler.hosts[number], start, end, users) for number in numbers}
    until(lambda: scheduler.natives() == wanted, f"the scheduler to have {wanted}")


def test_create_alter_repair_and_delete(any_scheduler):
    scheduler, peer = any_scheduler, any_scheduler.peer
    booked = peer("create", "--nodes", 2, "--users", "root", *WINDOW)["id"]
    assert scheduler.natives() == {(host, START, END, "root") for host in scheduler.hosts[:2]}
    assert peer.fails(1, "create", "--nodes", 3, *WINDOW)["code"] == "does_not_fit"
    job = scheduler.runs_jobs and peer("submit", booked, "--", *scheduler.held)["job"]
    peer("alter", booked, "--nodes", 3, "--users", "games,root")
    expect(scheduler, [0, 1, 2], users="games,root")
    peer("alter", booked, "--start", f"@{START + 3600}", "--users", "root")
    expect(scheduler, [0, 1, 2], START + 3600, END + 3600)
    scheduler.set_down(scheduler.hosts[0])
    expect(scheduler, [1, 2, 3], START + 3600, END + 3600)
    peer.shows(booked, state="confirmed")
    peer("alter", booked, "--hosts", scheduler.hosts[3], *WINDOW)
    expect(scheduler, [3])
    if job:
        assert [listed["id"] for listed in peer("jobs", booked)] == [job] and peer.fails(1, "delete", booked)["code"] == "has_jobs"
    peer("delete", booked, "--jobs", "detach")
    expect(scheduler, [])
    assert not job or scheduler.has_job(job)


def test_maintenance_takes_its_hosts_and_moves_what_was_there(any_scheduler):
    scheduler, peer = any_scheduler, any_scheduler.peer
    booked = peer("create", "--nodes", 2, "--users", "root", *WINDOW)["id"]
    job = scheduler.runs_jobs and peer("submit", booked, "--", *scheduler.held)["job"]
    works = peer("maint", "--hosts", scheduler.hosts[0], "--users", "root", *WINDOW)
    assert works["shards"][0]["native"]
    until(lambda: peer("hosts", booked) == scheduler.hosts[1:3], "the repair")
    expect(scheduler, [0, 1, 2])
    peer.shows(booked, state="confirmed")
    peer("delete", works["id"])
    expect(scheduler, [1, 2])
    assert not job or [listed["id"] for listed in peer("jobs", booked)] == [job]


def test_a_series_has_a_native_for_each_occurrence(any_scheduler):
    any_scheduler.peer.configure(native_names="id")
    any_scheduler.peer.reload()
    series = any_scheduler.peer("create", "--nodes", 1, "--users", "root", "--repeat", "daily;COUNT=3", *WINDOW)
    assert len({occurrence["shards"][0]["native"] for occurrence in series["occurrences"]} - {None}) == 3
    assert any_scheduler.natives() == {(any_scheduler.hosts[0], START + day * 86400, END + day * 86400, "root") for day in range(3)}


def test_what_others_have_is_busy_and_left_alone(scheduler):
    peer, hosts = scheduler.peer, scheduler.hosts
    scheduler.reserve(hosts[0], START, END)
    job = scheduler.start_job(hosts[1])
    assert job in until(lambda: (result := peer.run("create", "--dry-run", "--hosts", hosts[1], "--duration", "1h")).returncode and result.stderr, "the job")
    booked = peer("create", "--nodes", "1-4", "--users", "root", *WINDOW)
    assert peer("hosts", booked["id"]) == hosts[1:]
    peer("delete", booked["id"])
    expect(scheduler, [0])


def test_a_native_that_is_removed_is_put_back(scheduler):
    booked = scheduler.peer("create", "--nodes", 2, "--users", "root", *WINDOW)
    scheduler.remove(booked["shards"][0]["native"])
    expect(scheduler, [0, 1])
    assert scheduler.peer.fails(1, "create", "--nodes", 1, "--users", "no-such-user", *WINDOW)
    expect(scheduler, [0, 1])


def test_a_running_one_is_extended_under_its_job_and_cancels_it_only_when_told(scheduler):
    peer = scheduler.peer
    booked = peer("create", "--nodes", 2, "--users", "root", "--duration", "1h")
    job = scheduler.start_job(scheduler.hosts[1], booked["shards"][0]["native"])
    altered = peer("alter", booked["id"], "--extend", "1h", "--nodes", 1)
    assert {(host, end) for host, _, end, _ in scheduler.natives()} == {(scheduler.hosts[1], epoch(booked["end"]) + 3600)}
    assert altered["shards"][0]["native"] == booked["shards"][0]["native"] and scheduler.has_job(job)
    peer("delete", booked["id"], "--jobs", "cancel")
    expect(scheduler, [])
    until(lambda: not scheduler.has_job(job), "the job to end")


def test_the_nodes_of_a_job_are_booked(scheduler):
    job = scheduler.start_job(scheduler.hosts[2])
    until(lambda: scheduler.peer.run("create", "--job", job, "--duration", "1h", "--name", "it").returncode == 0, "resv to see the job")
    booked = scheduler.peer("show", "it")
    until(lambda: [(host, end) for host, _, end, _ in scheduler.natives()] == [(scheduler.hosts[2], epoch(booked["end"]))], "the native")
    assert [listed["id"] for listed in scheduler.peer("jobs", "it")] == [job]


def test_adoption_keeps_name_and_jobs(scheduler):
    peer, hosts, now = scheduler.peer, scheduler.hosts, int(time.time())
    native = scheduler.reserve(hosts[0], now + 3, now + 3600)
    job = scheduler.start_job(hosts[0], native)
    assert [(found["native"], found["nodes"]) for found in peer("adopt")] == [(native, hosts[0])]
    assert peer.fails(1, "adopt", native, "--users", "no-such-user")
    adopted = peer("adopt", f"{native}@{peer.name}")
    assert adopted["shards"][0]["native"] == native and adopted["state"] == "running" and not peer("adopt")
    peer.stop()
    peer.start()
    peer("alter", adopted["id"], "--extend", "1h")
    expect(scheduler, [0], now + 3, now + 7200)
    assert [listed["id"] for listed in peer("jobs", adopted["id"])] == [job] and peer("route", adopted["id"])["native"] == native
    assert "degrade" not in peer.actions(adopted["id"])
    peer("delete", adopted["id"], "--jobs", "cancel")
    expect(scheduler, [])
