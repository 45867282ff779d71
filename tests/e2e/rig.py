"""Real resvd processes and real Slurm clusters, for the end-to-end tests."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import warnings
import urllib.error
import urllib.request
from datetime import datetime, timezone
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("RESV_BIN", ROOT / "build" / "bin"))
NAMES = ("alpha", "beta", "gamma")
PATIENCE = 60
if SLURM_PREFIX := os.environ.get("RESV_TEST_SLURM"):
    os.environ["PATH"] = f"{SLURM_PREFIX}/bin:{SLURM_PREFIX}/sbin:{os.environ['PATH']}"


def until(probe, what, timeout=PATIENCE):
    """Returns the probe's first true result. Most probes start programs, so a long wait asks less often and leaves the cores to the work."""
    began = time.monotonic()
    while not (result := probe()):
        waited = time.monotonic() - began
        assert waited < timeout, f"timed out waiting for {what}"
        time.sleep(min(0.05 + waited / 4, 0.5))
    return result


def once_heard(attempt):
    """resv refuses a change while its scheduler has been silent for 2.5 s, which a busy machine can cause. The cure is to try again."""
    def probe():
        result = attempt()
        if not result.returncode or "its scheduler has not answered" not in result.stdout:
            return result
        warnings.warn(f"trying again after {result.stdout}")
        return None
    return until(probe, "the scheduler to answer")


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def script(folder, name, text):
    path = folder / name
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def iso(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch(text):
    return int(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp())


class Ports:
    """Each pytest worker has its own range, below the ones that the kernel hands out."""

    def __init__(self):
        worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
        self.first = self.next = 12000 + worker * 2000

    def take(self, count=1):
        while True:
            if self.next + count > self.first + 2000:
                self.next = self.first
            base, self.next = self.next, self.next + count
            if all(self.is_free(port) for port in range(base, base + count)):
                return base

    @staticmethod
    def is_free(port):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                return False
        return True


PORTS = Ports()


def run(*arguments, user=None, env=None, text_in="", program=None):
    return subprocess.run(
        [str(program or BIN / "resv"), *map(str, arguments)],
        input=text_in, capture_output=True, text=True, timeout=150, check=False, user=user,
        group=user and "nogroup", extra_groups=[] if user else None,
        env={**os.environ, "TZ": "UTC", **(env or {})},
    )


class Peer:
    def __init__(self, site, name):
        self.site, self.name = site, name
        self.folder = site.folder / name
        self.config = self.folder / "resvd.json"
        self.process = None
        self.wrapper = []
        self.env = {}

    def configure(self, **settings):
        self.config.write_text(json.dumps({**self.settings(), **settings}, indent=1))

    def settings(self):
        return json.loads(self.config.read_text())

    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def launch(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, BIN / "resvd", "--config", self.config],
                stdin=subprocess.DEVNULL, stderr=log, env={**os.environ, **self.env},
            )

    def start(self):
        ready = self.log().count("is ready")
        self.launch()
        until(lambda: self.log().count("is ready") > ready or self.process.poll() is not None, f"{self.name} to start")
        assert self.process.poll() is None, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        status, self.process = self.process.wait(PATIENCE), None
        assert status == 0, f"status {status}: {self.log()}"

    def reload(self):
        reloads = self.log().count("reloaded")
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.log().count("reloaded") > reloads, f"{self.name} to reload")

    def data(self):
        return self.folder / self.settings().get("data", "data")

    def snapshot(self):
        """The bytes of its store. A running daemon is frozen meanwhile, as a snapshot of its machine would do."""
        if self.process:
            self.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            return {path.name: path.read_bytes() for path in self.data().iterdir()}
        finally:
            if self.process:
                self.process.send_signal(signal.SIGCONT)

    def put_back(self, snapshot):
        assert not self.process
        shutil.rmtree(self.data())
        self.data().mkdir()
        for name, content in snapshot.items():
            (self.data() / name).write_bytes(content)

    def status(self):
        return next(state for state in self("status")["peers"] if state["name"] == self.name)

    def await_log(self, words):
        until(lambda: words in self.log(), f"{self.name} to log '{words}'")

    def run(self, *arguments, **options):
        return run("--config", self.config, *arguments, **options)

    def __call__(self, *arguments, **options):
        """The JSON of a command that must succeed."""
        result = once_heard(lambda: self.run("--json", *arguments, **options))
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    def fails(self, status, *arguments, **options):
        """The error of a command that must fail with that status."""
        result = self.run("--json", *arguments, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)["error"]

    def shows(self, reservation, **fields):
        def probe():
            result = self.run("--json", "show", reservation)
            shown = json.loads(result.stdout)
            return result.returncode == 0 and all(shown.get(key) == value for key, value in fields.items()) and shown
        return until(probe, f"{reservation} to have {fields}")

    def actions(self, reservation):
        return [entry["action"] for entry in self("history", reservation)]


class Host:
    """What a peer's daemon sees of its host, through faulty_host.c. Until a test says otherwise, no name resolves and all else is well."""

    def __init__(self, peer, library):
        self.folder = peer.folder / "host"
        self.folder.mkdir()
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        peer.env.update(LD_PRELOAD=str(library), FAULTY_HOST=str(self.folder), ASAN_OPTIONS=sanitizer)

    def set(self, fault, value):
        (self.folder / "draft").symlink_to(str(value))
        (self.folder / "draft").replace(self.folder / fault)

    def set_clock(self, seconds_ahead):
        """The monotonic clock stays as it is."""
        self.set("clock", seconds_ahead)

    def reboot(self):
        """The daemon finds another boot's id, so it cannot tell how long it was stopped."""
        (self.folder / "boot_id").write_text(str(time.monotonic()))

    def resolve(self, name, *addresses):
        self.set(f"name-{name}", ",".join(addresses))

    @contextlib.contextmanager
    def hanging(self, name):
        """Lookups of this host or user do not return meanwhile."""
        self.set(f"hang-{name}", 1)
        try:
            yield
        finally:
            (self.folder / f"hang-{name}").unlink()

    def hung_count(self):
        return (self.folder / "hung").stat().st_size if (self.folder / "hung").exists() else 0

    def fail_a_meta_write(self):
        self.set("meta-write", 1)


class Site:
    def __init__(self, folder, names=NAMES, nodes=8, slurm=None, pbs=(), addresses=None, **settings):
        self.folder = folder
        addresses = addresses or [f"127.0.0.1:{PORTS.take()}" for _ in names]
        flags = [word for name, address in zip(names, addresses) for word in ("--peer", f"{name}={address}")]
        for name in set(slurm.names) & set(names) if slurm else ():
            flags += ["--slurm", f"{name}={slurm.conf(name)}"]
        for server in pbs:
            flags += ["--pbs", f"{server.name}={server.conf}"]
        result = run("init", folder, "--nodes", nodes, *flags)
        assert result.returncode == 0, result.stderr
        self.peers = {name: Peer(self, name) for name in names}
        for peer in self:
            scheduler = peer.settings()["scheduler"]
            if scheduler["type"] != "builtin":
                scheduler["poll"] = "0.3s"
            for server in pbs:
                scheduler.update(server.settings if server.name == peer.name else {})
            peer.configure(**{"scheduler": scheduler, **settings})

    def __iter__(self):
        return iter(list(self.peers.values()))

    def __getattr__(self, name):
        return self.peers[name]

    def start(self):
        for peer in self:
            if not peer.process:
                peer.start()
        self.settle()
        return self

    def settle(self):
        """Waits until the running peers all see each other, and have nothing undecided."""
        running = [peer for peer in self if peer.process]

        def is_calm(peer):
            states = {state["name"]: state for state in peer("status")["peers"]}
            return all(
                (state := states.get(other.name)) and state["up"] and state["scheduler_up"]
                and not state["undecided_claims"] and not state["recovering"] for other in running
            )
        until(lambda: all(is_calm(peer) for peer in running), "the peers to settle")

    def claims(self):
        peer = next(peer for peer in self if peer.process)
        return {state["name"]: state["claims"] for state in peer("status")["peers"] if state["up"]}

    def close(self):
        failures = []
        for peer in self:
            try:
                if peer.process:
                    peer.stop()
                assert "Sanitizer" not in peer.log() and "broken invariant" not in peer.log(), peer.log()
            except AssertionError as failure:
                failures.append(failure)
        assert not failures, failures


def shards(reservation):
    return {shard["partition"]: shard["nodes"] for shard in reservation["shards"]}


def hosts_in(reservation):
    """As (partition, number), for the nodes that `resv init` names."""
    hosts = set()
    for shard in reservation["shards"]:
        for piece in shard["nodes"][len(shard["partition"]):].strip("[]").split(","):
            ends = [int(end) for end in piece.split("-")]
            hosts |= {(shard["partition"], number) for number in range(ends[0], ends[-1] + 1)}
    assert len(hosts) == reservation["node_count"]
    return hosts


def fetch(url):
    """The status, headers and body of the answer."""
    try:
        answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.headers, answer.read().decode()


class Slurm:
    def __init__(self, folder, count=3, nodes=8, start=True):
        self.folder, self.names, self.nodes = folder, NAMES[:count], nodes
        if start:
            self.start()

    def start(self, **env):
        self.rig("up", len(self.names), self.nodes, PORTS.take(len(self.names) * (self.nodes + 2)), **env)

    def rig(self, action, *arguments, **env):
        subprocess.run([ROOT / "scripts" / "slurm-rig", action, self.folder, *map(str, arguments)], check=True, env={**os.environ, **env})

    def conf(self, name):
        return self.folder / name / "slurm.conf"

    def call(self, name, *command):
        env = {**os.environ, "SLURM_CONF": str(self.conf(name)), "SLURM_TIME_FORMAT": "%s"}
        return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, check=False, cwd=self.folder)

    def run(self, name, *command, check=True):
        result = self.call(name, *command)
        assert result.returncode == 0 or not check, result.stderr
        return result.stdout

    def reservations(self, name):
        lines = self.run(name, "scontrol", "-o", "show", "reservation").splitlines()
        rows = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines if "=" in line]
        return {row["ReservationName"]: row for row in rows}

    def everything(self):
        """{cluster: {reservation: nodes}}, without the clusters that have none."""
        found = {name: {key: row["Nodes"] for key, row in self.reservations(name).items()} for name in self.names}
        return {name: rows for name, rows in found.items() if rows}

    def reserve(self, name, reservation, nodes, start, end):
        self.run(name, "scontrol", "create", "reservation", f"ReservationName={reservation}", "Users=root",
                 f"Nodes={nodes}", f"StartTime=uts{start}", f"EndTime=uts{end}")

    def sbatch(self, name, *arguments):
        return self.run(name, "sbatch", "--parsable", "-o", "/dev/null", *arguments).strip()

    def job(self, name, job):
        return dict(word.split("=", 1) for word in self.run(name, "scontrol", "-o", "show", "job", job).split() if "=" in word)

    def await_job(self, name, job, state):
        return until(lambda: (found := self.job(name, job))["JobState"] == state and found, f"job {job} to be {state}")

    def controller(self, name):
        return int((self.folder / name / "pid" / "slurmctld.pid").read_text())

    def stop(self, name):
        """Lets slurmctld save its state. Killed, it would come back as it was seconds ago, with the nodes that another test drained."""
        os.kill(controller := self.controller(name), signal.SIGTERM)
        until(lambda: has_ended(controller), "slurmctld to stop")

    def restart(self, name):
        self.stop(name)
        self.rig("ctld", name)

    def cancel_jobs(self, name):
        """Returns the jobs as (id, state, nodes), and scancel's words. An array goes whole: Slurm 22.05 refuses a task's own number."""
        jobs = [line.split(" ", 2) for line in self.run(name, "squeue", "-h", "-a", "-o", "%F %T %N").split("\n") if line]
        active = {job for job, state, _ in jobs if state != "COMPLETING"}
        return jobs, self.call(name, "scancel", *active).stderr if active else ""

    def end_jobs(self, name):
        """Slurm can take minutes over a job that is cancelled as it starts, unless its nodes go down."""
        began = time.monotonic()
        while True:
            jobs, words = self.cancel_jobs(name)
            if not jobs:
                return
            waited = time.monotonic() - began
            assert waited < PATIENCE, f"{name} still has the jobs {jobs}, and scancel says: {words or 'nothing'}"
            if waited > 10 and (nodes := ",".join(job[2] for job in jobs if job[2])):
                self.run(name, "scontrol", "update", f"NodeName={nodes}", "State=DOWN", "Reason=test", check=False)
            time.sleep(0.05)

    def clear(self):
        for name in self.names:
            self.cancel_jobs(name)
        for name in self.names:
            self.end_jobs(name)
            for reservation in self.reservations(name):
                self.run(name, "scontrol", "delete", f"ReservationName={reservation}", check=False)
            for node in self.run(name, "sinfo", "-h", "-N", "-t", "down,drain", "-o", "%N").split():
                self.run(name, "scontrol", "update", f"NodeName={node}", "State=RESUME", check=False)  # One that is on its way back refuses.
            until(lambda: set(self.run(name, "sinfo", "-h", "-o", "%t").split()) == {"idle"}, "the nodes to be idle")
