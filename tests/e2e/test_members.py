"""Membership and disaster, with the site live."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from rig import BIN, PORTS, ROOT, Peer, run, shards, until

DAY = ["--start", "2031-03-01T08:00Z", "--duration", "4h"]


def add_peer(site, name, *flags):
    site.alpha("peer", "add", *flags, f"{name}=127.0.0.1:{PORTS.take()}")
    site.peers[name] = Peer(site, name)
    site.start()


def refusal_to_start(peer, status=1):
    result = run("--config", peer.config, program=BIN / "resvd")
    assert result.returncode == status, result.stderr
    return result.stderr


def test_a_new_peer_takes_part_at_once(site):
    works = site.alpha("maint", "--all", "--start", "+1d", "--duration", "1h")
    add_peer(site, "delta")
    assert site.beta("create", "--nodes", 40, *DAY)["node_count"] == 40
    assert "delta" in shards(site.delta.shows(works["id"], node_count=40))


def test_a_witness_lets_two_peers_survive_losing_one(make_site):
    site = make_site(["alpha", "beta"]).start()
    booked = site.alpha("create", "--nodes", 12, *DAY)
    assert booked["jury"] == ["alpha", "beta"]
    add_peer(site, "judge", "--witness")
    until(lambda: "jury" in site.judge.actions(booked["id"]), "the witness to be seated")
    site.alpha.kill()
    assert site.beta("delete", booked["id"])["state"] == "deleted"


def test_a_jury_of_five_survives_losing_two(make_site):
    site = make_site(["alpha", "beta", "gamma", "delta", "epsilon"], jury=5).start()
    booked = site.alpha("create", "--nodes", "alpha:1,beta:1", *DAY)
    site.alpha.kill()
    site.beta.kill()
    assert site.delta("delete", booked["id"])["state"] == "deleted"


def test_a_peer_that_will_never_return_is_retired(make_site):
    site = make_site(["alpha", "beta", "gamma", "delta"]).start()
    booked = site.alpha("create", "--nodes", 12, "--partitions", "alpha,beta,gamma", *DAY)
    site.alpha.kill()
    assert booked["id"] in site.beta.fails(1, "peer", "retire", "alpha")["message"]
    site.beta("peer", "retire", "alpha", "--force")
    until(lambda: (now := site.delta("show", booked["id"]))["state"] == "confirmed" and set(shards(now)) == {"beta", "gamma"}
          and sorted(now["jury"]) == ["beta", "delta", "gamma"], "its shard and seat to go to others")
    assert site.beta("status")["retired"] == ["alpha"]
    assert "is retired" in refusal_to_start(site.alpha)


def test_a_live_peer_stops_when_it_is_retired(site):
    site.alpha("peer", "retire", "gamma")
    assert site.gamma.process.wait(60) == 0
    site.gamma.process = None
    assert site.alpha("create", "--nodes", "1-99", *DAY)["node_count"] == 16


def test_a_replaced_key_works_and_the_old_one_does_not(site, folder):
    shutil.copytree(site.folder, folder / "old", ignore=shutil.ignore_patterns("*.sock", "data", "log"))
    site.beta("peer", "rekey", "beta")
    until(lambda: all("reloaded" in peer.log() for peer in site), "the peers to notice")
    site.settle()
    booked = site.beta("create", "--nodes", 20, *DAY)

    site.beta.stop()
    site.beta.config = folder / "old" / "beta" / "resvd.json"
    site.beta.configure(data=str(site.beta.folder / "data"))
    until(lambda: not site.alpha("status")["peers"][1]["up"], "beta to be missed")
    site.beta.start()
    site.beta.fails(3, "delete", booked["id"])
    assert "refused a connection" in site.alpha.log()
    assert not site.alpha("status")["peers"][1]["up"] and site.alpha("show", booked["id"])["state"] == "confirmed"


def test_a_restored_peer_catches_up_and_brings_nothing_back(site, folder):
    def book(nodes):
        return site.alpha("create", "--nodes", nodes, *DAY)
    local, kept, deleted = book("alpha:1"), book("alpha:2,beta:1"), book("alpha:1,gamma:1")
    site.alpha("backup", folder / "copy")
    assert site.alpha.fails(1, "backup", folder / "copy")["code"] == "exists"
    assert "in use" in site.alpha.fails(1, "restore", folder / "copy")["message"]
    site.beta("delete", deleted["id"])
    later = book("alpha:2,gamma:2")
    site.alpha.kill()
    assert "backup of alpha" in site.beta.fails(1, "restore", folder / "copy")["message"]
    site.alpha("restore", folder / "copy")
    site.start()
    until(lambda: site.claims() == {"alpha": 3, "beta": 1, "gamma": 1}, "alpha to hold just what it should")
    assert {r["id"]: shards(r) for r in site.alpha("list")} == {r["id"]: shards(r) for r in (local, kept, later)}
    fresh = book("alpha:3")
    assert fresh["id"] not in [r["id"] for r in (local, kept, deleted, later)]
    site.alpha("delete", local["id"])


def test_an_empty_store_is_noticed_even_if_no_one_says_so(site):
    booked = site.alpha("create", "--nodes", 12, *DAY)
    site.alpha.kill()
    shutil.rmtree(site.alpha.folder / "data")
    site.alpha.start()
    fresh = site.alpha("create", "--nodes", 12, *DAY)
    assert fresh["id"] != booked["id"] and "alpha" not in shards(fresh)
    assert shards(site.alpha("show", booked["id"])) == shards(booked)


def damage_value(data):
    return data.replace(b"precious", b"pernicio")


def damage_pages(data):
    return data[:8192] + b"\xa5" * (len(data) - 8192)


def claim_newer_format(data):
    return data.replace(b"!format\x03", b"!format\x63")


@pytest.mark.parametrize("spoil, cause", [
    (damage_value, "damaged"), (damage_pages, "damaged"), (lambda data: data[:10000], "damaged"),
    (lambda data: b"", "damaged"), (lambda data: b"junk" * 9000, "damaged"), (claim_newer_format, "has format 99")])
def test_a_bad_store_is_refused_and_left_untouched(make_site, spoil, cause):
    alpha = make_site(["alpha"]).start().alpha
    alpha("create", "--nodes", 1, "--name", "precious", *DAY)
    assert alpha("check")["peer"] == "alpha"
    alpha.stop()
    store = alpha.folder / "data" / "data.mdb"
    store.write_bytes(spoiled := spoil(store.read_bytes()))
    assert cause in refusal_to_start(alpha) and cause in alpha.fails(1, "check")["message"]
    assert store.read_bytes() == spoiled


def test_a_second_daemon_is_refused_and_the_first_goes_on(make_site):
    alpha = make_site(["alpha"]).start().alpha
    assert "another resvd has it open" in refusal_to_start(alpha)
    assert alpha("list") == []


def test_a_key_that_others_can_read_is_refused(make_site):
    alpha = make_site(["alpha"]).alpha
    (alpha.folder / "secret.key").chmod(0o640)
    assert "chmod 600" in refusal_to_start(alpha, 2)


def test_a_bad_reload_keeps_the_old_configuration(site):
    site.alpha.configure(sokcet="x")
    site.alpha.process.send_signal(signal.SIGHUP)
    until(lambda: "keeping the old configuration" in site.alpha.log(), "the reload")
    site.beta("create", "--nodes", "alpha:1", *DAY)


def test_a_store_that_cannot_grow_acknowledges_nothing_and_recovers(make_site):
    alpha = make_site(["alpha"]).start().alpha

    def limit_files(size):
        subprocess.run(["prlimit", "--pid", str(alpha.process.pid), f"--fsize={size}:"], check=True)
    limit_files(os.path.getsize(alpha.folder / "data" / "data.mdb"))
    booked = []
    while (result := alpha.run("--json", "create", "--nodes", 1, "--earliest", "--reason", "x" * 1900, *DAY)).returncode == 0:
        booked.append(json.loads(result.stdout)["id"])
        assert len(booked) < 100
    assert result.returncode == 3 and "cannot write its store" in result.stdout
    assert alpha("status")["peers"][0]["store_error"]
    limit_files("unlimited")
    until(lambda: not alpha("status")["peers"][0]["store_error"], "the store to recover")
    alpha.kill()
    alpha.start()
    assert set(booked) <= {reservation["id"] for reservation in alpha("list")}


def known_fields(now, was):
    """Without the fields that later releases have added."""
    if isinstance(was, dict):
        return {key: known_fields(now[key], was[key]) for key in was}
    if isinstance(was, list):
        return [known_fields(*pair) for pair in zip(now, was, strict=True)]
    return now


@pytest.mark.parametrize("fixture", sorted((ROOT / "tests" / "fixtures").glob("store-*")), ids=lambda path: path.name)
def test_stores_of_released_versions_open_whole(make_site, fixture):
    site = make_site()
    for peer in site:
        (peer.folder / "data").mkdir()
        shutil.copy(fixture / f"{peer.name}.mdb", peer.folder / "data" / "data.mdb")
    site.start()
    expected = json.loads((fixture / "list.json").read_text())
    listed = site.gamma("list")
    assert len(listed) == len(expected) > 0
    for was, now in zip(expected, listed):
        assert known_fields(now, was) == {**was, "owner": now["owner"]}
    if os.geteuid() == 0:  # Retry keys belong to a user.
        again = ["--nodes", 2, "--start", "2091-03-01T08:00Z", "--duration", "1h", "--name", "local", "--key", "kept"]
        assert site.alpha("create", *again)["id"] == "R1.alpha"
    for reservation in listed:
        site.beta("delete", reservation["id"])
    until(lambda: not any(site.claims().values()), "every claim to go")
