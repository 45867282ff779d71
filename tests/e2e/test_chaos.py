"""Five peers in network namespaces, under kills, partitions, pauses, a full disk, clock steps and stores that are
rolled back, with clients at work. The history of their answers is checked afterwards.

RESV_CHAOS_KILLS and RESV_CHAOS_PARTITIONS make it longer; RESV_CHAOS_SEED changes the faults. Clock steps and
rollbacks grow with the kills, unless RESV_CHAOS_CLOCK_STEPS and RESV_CHAOS_ROLLBACKS are set.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter, namedtuple

import pytest

from rig import hosts_in, until

NAMES = ["alpha", "beta", "gamma", "delta", "epsilon"]
NODES = 8
CLIENTS = 8
KILLS = int(os.environ.get("RESV_CHAOS_KILLS", 40))
PARTITIONS = int(os.environ.get("RESV_CHAOS_PARTITIONS", 5))
CLOCK_STEPS = int(os.environ.get("RESV_CHAOS_CLOCK_STEPS", max(KILLS // 10, 1)))
ROLLBACKS = int(os.environ.get("RESV_CHAOS_ROLLBACKS", max(KILLS // 40, 1)))
SEED = int(os.environ.get("RESV_CHAOS_SEED", 1))

# The largest step is past the end of every booking, and past its history period too.
STEPS = [30, -30, 3600, -3600, -365 * 86400, 20 * 365 * 86400, 20 * 365 * 86400]

Rollback = namedtuple("Rollback", "peer copied put_back")


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Network:
    """A bridge and the hosts on it, all in namespaces of their own, with no way out."""

    def __init__(self):
        self.hub, *self.spaces = [f"resv-{os.getpid()}-{name}" for name in ["hub", *NAMES]]
        self.addresses = [f"10.77.0.{index + 1}" for index in range(len(NAMES))]

    def up(self):
        ip("netns", "add", self.hub)
        ip("-n", self.hub, "link", "add", "hub", "up", "type", "bridge")
        for index, (space, address) in enumerate(zip(self.spaces, self.addresses)):
            ip("netns", "add", space)
            ip("-n", self.hub, "link", "add", f"port{index}", "up", "master", "hub", "type", "veth", "peer", "eth0", "netns", space)
            ip("-n", space, "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", space, "link", "set", "eth0", "up")

    def down(self):
        for space in [*self.spaces, self.hub]:
            subprocess.run(["ip", "netns", "delete", space], check=False, capture_output=True)

    def cut(self, deaf):
        """deaf: for each host, the hosts that it cannot hear."""
        for index, space in enumerate(self.spaces):
            rules = "".join(f"ip saddr {self.addresses[other]} drop; " for other in deaf.get(index, ()))
            script = f"flush ruleset\ntable ip cut {{ chain input {{ type filter hook input priority 0; {rules}}}; }}\n"
            subprocess.run(["ip", "netns", "exec", space, "nft", "-f", "-"], input=script, text=True, check=True)


@pytest.fixture
def network():
    made = Network()
    try:
        try:
            made.up()
        except subprocess.CalledProcessError:
            if os.environ.get("CI"):
                raise
            pytest.skip("network namespaces need root")
        yield made
    finally:
        made.down()


@pytest.fixture
def small_disk(folder, network):
    path = folder / "small"
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk):
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=1M", "count=64"], check=False, capture_output=True)


class Clients:
    def __init__(self, site):
        self.peers, self.history, self.known = list(site), [], []
        self.stopping = threading.Event()
        self.turns, self.may_begin = [threading.Lock() for _ in range(CLIENTS)], threading.Event()
        self.may_begin.set()
        self.threads = [threading.Thread(target=self.work, args=(number,)) for number in range(CLIENTS)]

    def call(self, peer, verb, subject, *flags):
        began = time.monotonic()
        result = peer.run("--json", verb, *flags)
        event = {"verb": verb, "subject": subject, "began": began, "ended": time.monotonic(), "status": result.returncode,
                 "answer": json.loads(result.stdout or "{}"), "current": "out of date" not in result.stderr}
        self.history.append(event)
        return event

    def work(self, number):
        dice = random.Random(SEED * 100 + number)
        for turn in itertools.count():
            if self.stopping.wait(dice.uniform(0, 0.1)):
                return
            self.may_begin.wait()
            with self.turns[number]:
                self.take_turn(dice, f"wish-{number}-{turn}")

    def take_turn(self, dice, name):
        peer, roll = dice.choice(self.peers), dice.random()
        subject = dice.choice(self.known[-12:] or [None])
        if roll < 0.4 or not subject:
            flags = ["--nodes", dice.choice([1, 3, 9, 18]), "--start", f"2031-03-{dice.randint(1, 28):02}T{dice.randint(0, 23):02}:00Z",
                     "--duration", "9h", "--name", name, "--key", name]
            event = self.call(peer, "create", name, *flags)
            if event["status"] == 3:
                event = self.call(peer, "create", name, *flags)
            if event["status"] == 0:
                self.known.append(event["answer"]["id"])
        elif roll < 0.75:
            self.call(peer, "delete", subject, subject)
        else:
            self.call(peer, "show", subject, subject)

    @contextlib.contextmanager
    def idle(self):
        self.may_begin.clear()
        with contextlib.ExitStack() as stack:
            stack.callback(self.may_begin.set)
            for turn in self.turns:
                stack.enter_context(turn)
            yield


class Storm:
    """Each fault returns whether it could strike."""

    def __init__(self, site, network, small_disk, hosts, clients):
        self.site, self.network, self.small_disk, self.hosts, self.clients = site, network, small_disk, hosts, clients
        self.dice, self.done, self.pending = random.Random(SEED), Counter(), {}
        self.copy, self.rollbacks = None, []

    def mend_later(self, key, seconds, mend):
        self.pending[key] = (time.monotonic() + seconds, mend)
        return True

    def mend(self, due_by):
        for key, (due, mend) in list(self.pending.items()):
            if due <= due_by:
                del self.pending[key]
                mend()

    def kill(self, peer):
        if peer.name in self.pending:
            return False
        assert peer.process.poll() is None, peer.log()[-2000:]
        peer.kill()
        return self.mend_later(peer.name, self.dice.choice([0, 0, 0, 0.3, 1.8]), peer.start)

    def partition(self, _):
        if "network" in self.pending:
            return False
        few = set(self.dice.sample(range(len(NAMES)), self.dice.randint(1, 2)))
        many = set(range(len(NAMES))) - few
        self.network.cut({**{index: many for index in few}, **({index: few for index in many} if self.dice.random() < 0.7 else {})})
        return self.mend_later("network", self.dice.uniform(0.3, 2.5), lambda: self.network.cut({}))

    def pause(self, peer):
        if peer.name in self.pending:
            return False
        peer.process.send_signal(signal.SIGSTOP)
        return self.mend_later(peer.name, self.dice.uniform(0.2, 2.5), lambda: peer.process.send_signal(signal.SIGCONT))

    def fill_disk(self, _):
        if "disk" in self.pending:
            return False
        fill(self.small_disk)
        return self.mend_later("disk", self.dice.uniform(0.5, 3), (self.small_disk / "filler").unlink)

    def step_clock(self, peer):
        """One at a time, since peers believe a majority that jumps together."""
        if "clock" in self.pending:
            return False
        self.hosts[peer.name].set_clock(self.dice.choice(STEPS))
        return self.mend_later("clock", self.dice.choice([0.3, 1, 3, 7]), lambda: self.hosts[peer.name].set_clock(0))

    def roll_back(self, peer):
        """Copies a store, and puts it back some faults later. That loses a disk, so all else is mended until the peer has recovered."""
        if not self.copy and peer.name not in self.pending:
            self.copy = peer, time.monotonic(), peer.snapshot()
        if not self.copy or time.monotonic() < self.copy[1] + 2:
            return False
        (peer, copied, snapshot), self.copy = self.copy, None
        self.mend(float("inf"))
        with self.clients.idle():  # A retry key is lost with the store that has it.
            has_written, found = peer.snapshot()["data.mdb"] != snapshot["data.mdb"], peer.log().count("is an old copy")
            self.site.settle()
            peer.kill()
            peer.put_back(snapshot)
            self.rollbacks.append(Rollback(peer.name, copied, time.monotonic()))
        peer.start()
        if has_written:
            until(lambda: peer.log().count("is an old copy") > found, f"{peer.name} to find that its store is old")
        until(lambda: not peer.status()["recovering"], f"{peer.name} to recover")
        return True

    def blow(self):
        wanted = {self.kill: KILLS, self.partition: PARTITIONS, self.step_clock: CLOCK_STEPS, self.roll_back: ROLLBACKS, self.pause: 1, self.fill_disk: 1}
        weights = {self.kill: 60, self.partition: 30, self.step_clock: 15, self.roll_back: 10, self.pause: 6, self.fill_disk: 4}
        while (lacking := [fault for fault in wanted if self.done[fault.__name__] < wanted[fault]]) or self.pending:
            time.sleep(self.dice.uniform(0.02, 0.25))
            self.mend(time.monotonic())
            fault, = self.dice.choices(list(weights), list(weights.values()))
            is_early = fault == self.roll_back and self.done["roll_back"] * KILLS > self.done["kill"] * ROLLBACKS
            if (fault in lacking and not is_early) or (lacking and fault in (self.pause, self.fill_disk)):
                self.done[fault.__name__] += fault(self.dice.choice(list(self.site)))


def overlap(a, b):
    return a["start"] < b["end"] and b["start"] < a["end"] and hosts_in(a) & hosts_in(b)


def beyond_the_promises(history, rollbacks):
    """A rollback undoes what happened to the reservations that only its peer stores. One that was deleted comes back, and keeps
    its nodes from a newer one. Returns the ids of the first kind, and of those that may have had to move."""
    created = {e["answer"]["id"]: e for e in history if e["verb"] == "create" and e["status"] == 0}
    undone, displaced = set(), set()
    for rollback in rollbacks:
        between = [e for e in history if rollback.copied < e["ended"] and e["began"] < rollback.put_back]
        local = {key for key, e in created.items() if e["answer"]["jury"] == [rollback.peer]}
        newer = {key for key, e in created.items() if rollback.copied < e["ended"] and e["began"] < rollback.put_back}
        revived = {e["subject"] for e in between if e["verb"] == "delete"} & local
        undone |= revived | (newer & local)
        displaced |= {key for key in newer for old in revived if overlap(created[key]["answer"], created[old]["answer"])}
    return undone, displaced


def check_history(history, listed, rollbacks):
    issued = [e["answer"]["id"] for e in history if e["verb"] == "create" and e["status"] == 0]
    assert len(set(issued)) == len(issued), "an id was issued twice"
    undone, displaced = beyond_the_promises(history, rollbacks)
    for a, b in itertools.combinations(listed, 2):
        assert not overlap(a, b) or any(r["id"] in displaced and r["state"] == "degraded" for r in (a, b)), (a, b)
    history = [e for e in history if e["subject"] not in undone and e["answer"].get("id") not in undone]
    listed = [reservation for reservation in listed if reservation["id"] not in undone]
    created = {e["answer"]["id"]: e for e in history if e["verb"] == "create" and e["status"] == 0}
    deletes = [e for e in history if e["verb"] == "delete"]
    maybe_gone_from = {key: min([e["began"] for e in deletes if e["subject"] == key and e["status"] != 1], default=None) for key in created}
    surely_gone_from = {key: min([e["ended"] for e in deletes if e["subject"] == key and e["status"] == 0], default=None) for key in created}
    live = {reservation["id"]: reservation for reservation in listed}
    assert {e["status"] for e in history} <= {0, 1, 3}
    assert len({reservation["name"] for reservation in listed}) == len(listed), "a retry key booked twice"

    for key, event in created.items():
        assert key in live or maybe_gone_from[key], f"{key} was acknowledged, and is lost"
        assert key not in live or not surely_gone_from[key], f"{key} was deleted, and is back"
        assert key not in live or key in displaced or live[key]["shards"] == event["answer"]["shards"], (live[key], event)
    refused = {e["subject"] for e in history if e["verb"] == "create" and e["status"] == 1}
    assert not refused & {reservation["name"] for reservation in listed}, "a refused request was booked"

    for event in history:
        if event["verb"] != "create" and event["status"] != 3:
            assert event["status"] == 0, event
            gone, maybe = surely_gone_from[event["subject"]], maybe_gone_from[event["subject"]]
            assert event["answer"]["state"] != "finished", event
            if event["answer"]["state"] == "deleted":
                assert maybe and maybe < event["ended"], event
            else:
                assert not (event["current"] and gone and gone < event["began"]), event

    # Each is surely booked from its answer until the first delete that may have worked.
    spans = [(e["answer"], e["ended"], maybe_gone_from[key] or float("inf")) for key, e in created.items()]
    spans += [(r, time.monotonic(), float("inf")) for key, r in live.items() if key not in created]
    for (a, a_from, a_to), (b, b_from, b_to) in itertools.combinations(spans, 2):
        if max(a_from, b_from) < min(a_to, b_to) and not {a["id"], b["id"]} & displaced:
            assert not overlap(a, b), (a, b)
    return len(created)


def test_the_promises_hold_under_faults(network, small_disk, make_site, host_of):
    site = make_site(NAMES, NODES, addresses=[f"{address}:7401" for address in network.addresses])
    site.gamma.configure(data=str(small_disk / "data"))
    for peer, space in zip(site, network.spaces):
        peer.wrapper = ["ip", "netns", "exec", space]
    hosts = {peer.name: host_of(peer) for peer in site}
    clients = Clients(site.start())
    storm = Storm(site, network, small_disk, hosts, clients)
    for thread in clients.threads:
        thread.start()
    try:
        storm.blow()
    finally:
        clients.stopping.set()
        storm.mend(float("inf"))
        for thread in clients.threads:
            thread.join()
    site.settle()
    listed = site.alpha("list")
    acknowledged = check_history(clients.history, listed, storm.rollbacks)
    print(dict(storm.done), dict(Counter((e["verb"], e["status"]) for e in clients.history)))
    assert acknowledged >= 20, "too few bookings got through for the history to show anything"

    for peer in site:
        assert peer.log().count("is an old copy") <= sum(rollback.peer == peer.name for rollback in storm.rollbacks), "a good store was taken for old"
        assert "resv's time goes" not in peer.log(), "a wrong clock was followed"

    for reservation in listed:
        site.beta("delete", reservation["id"])
    until(lambda: not any(site.claims().values()), "every claim to go")
    site.delta("create", "--nodes", len(NAMES) * NODES, "--start", "2031-03-01", "--duration", "31d")
