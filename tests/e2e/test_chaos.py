"""Five peers in network namespaces, under kills, partitions, pauses and a full disk, with clients at
work. The history of their answers is checked afterwards.

RESV_CHAOS_KILLS and RESV_CHAOS_PARTITIONS make it longer; RESV_CHAOS_SEED changes the faults.
"""

import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest

from rig import until

NAMES = ["alpha", "beta", "gamma", "delta", "epsilon"]
NODES = 8
CLIENTS = 8
KILLS = int(os.environ.get("RESV_CHAOS_KILLS", 40))
PARTITIONS = int(os.environ.get("RESV_CHAOS_PARTITIONS", 5))
SEED = int(os.environ.get("RESV_CHAOS_SEED", 1))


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
            peer, roll = dice.choice(self.peers), dice.random()
            subject = dice.choice(self.known[-12:] or [None])
            if roll < 0.4 or not subject:
                name = f"wish-{number}-{turn}"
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


def storm(site, network, small_disk):
    dice = random.Random(SEED)
    peers, done, pending = list(site), Counter(), {}

    def mend_later(key, seconds, mend):
        pending[key] = (time.monotonic() + seconds, mend)

    while done["kills"] < KILLS or done["partitions"] < PARTITIONS or not done["full disks"] or not done["pauses"] or pending:
        time.sleep(dice.uniform(0.02, 0.3))
        for key, (due, mend) in list(pending.items()):
            if due <= time.monotonic():
                del pending[key]
                mend()
        peer, roll = dice.choice(peers), dice.random()
        is_over = done["kills"] >= KILLS and done["partitions"] >= PARTITIONS
        if roll < 0.6 and peer.name not in pending and done["kills"] < KILLS:
            assert peer.process.poll() is None, peer.log()[-2000:]
            peer.kill()
            mend_later(peer.name, dice.choice([0, 0, 0, 0.3, 1.8]), peer.start)
            done["kills"] += 1
        elif 0.6 <= roll < 0.9 and "network" not in pending and done["partitions"] < PARTITIONS:
            few = set(dice.sample(range(len(peers)), dice.randint(1, 2)))
            many = set(range(len(peers))) - few
            network.cut({**{index: many for index in few}, **({index: few for index in many} if dice.random() < 0.7 else {})})
            mend_later("network", dice.uniform(0.3, 2.5), lambda: network.cut({}))
            done["partitions"] += 1
        elif 0.9 <= roll < 0.96 and peer.name not in pending and not (is_over and done["pauses"]):
            peer.process.send_signal(signal.SIGSTOP)
            mend_later(peer.name, dice.uniform(0.2, 2.5), lambda process=peer.process: process.send_signal(signal.SIGCONT))
            done["pauses"] += 1
        elif roll >= 0.96 and "disk" not in pending and not (is_over and done["full disks"]):
            fill(small_disk)
            mend_later("disk", dice.uniform(0.5, 3), (small_disk / "filler").unlink)
            done["full disks"] += 1
    return done


def check_history(history, listed):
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
        assert key not in live or live[key]["shards"] == event["answer"]["shards"]
    refused = {e["subject"] for e in history if e["verb"] == "create" and e["status"] == 1}
    assert not refused & {reservation["name"] for reservation in listed}, "a refused request was booked"

    for event in history:
        if event["verb"] != "create" and event["status"] != 3:
            assert event["status"] == 0, event
            gone, maybe = surely_gone_from[event["subject"]], maybe_gone_from[event["subject"]]
            if event["answer"]["state"] == "deleted":
                assert maybe and maybe < event["ended"], event
            else:
                assert not (event["current"] and gone and gone < event["began"]), event

    # Each is surely booked from its answer until the first delete that may have worked.
    spans = [(e["answer"], e["ended"], maybe_gone_from[key] or float("inf")) for key, e in created.items()]
    spans += [(r, time.monotonic(), float("inf")) for key, r in live.items() if key not in created]
    for (a, a_from, a_to), (b, b_from, b_to) in itertools.combinations(spans, 2):
        if max(a_from, b_from) < min(a_to, b_to) and a["start"] < b["end"] and b["start"] < a["end"]:
            assert not hosts_in(a) & hosts_in(b), (a, b)
    return len(created)


def hosts_in(reservation):
    hosts = set()
    for shard in reservation["shards"]:
        for piece in shard["nodes"][len(shard["partition"]):].strip("[]").split(","):
            ends = [int(end) for end in piece.split("-")]
            hosts |= {(shard["partition"], number) for number in range(ends[0], ends[-1] + 1)}
    assert len(hosts) == reservation["node_count"]
    return hosts


def test_the_promises_hold_under_faults(network, small_disk, make_site):
    site = make_site(NAMES, NODES, addresses=[f"{address}:7401" for address in network.addresses])
    site.gamma.configure(data=str(small_disk / "data"))
    for peer, space in zip(site, network.spaces):
        peer.wrapper = ["ip", "netns", "exec", space]
    clients = Clients(site.start())
    for thread in clients.threads:
        thread.start()
    try:
        faults = storm(site, network, small_disk)
    finally:
        clients.stopping.set()
        network.cut({})
        for thread in clients.threads:
            thread.join()
    site.settle()
    listed = site.alpha("list")
    acknowledged = check_history(clients.history, listed)
    print(dict(faults), dict(Counter((e["verb"], e["status"]) for e in clients.history)))
    assert acknowledged >= 20, "too few bookings got through for the history to show anything"

    for reservation in listed:
        site.beta("delete", reservation["id"])
    until(lambda: not any(site.claims().values()), "every claim to go")
    site.delta("create", "--nodes", len(NAMES) * NODES, "--start", "2031-03-01", "--duration", "31d")
