"""The protocol, on real processes with the built-in scheduler."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from rig import epoch, shards, until

LATER = ["--start", "2031-03-01T08:00Z", "--duration", "4h"]


def test_placement_uses_one_partition_or_the_fewest(site):
    assert shards(site.beta("create", "--nodes", 5, *LATER)) == {"beta": "beta[001-005]"}
    assert list(shards(site.beta("create", "--nodes", 6, *LATER))) == ["alpha"]
    third = site.beta("create", "--nodes", 10, *LATER)
    assert shards(third) == {"gamma": "gamma[001-008]", "beta": "beta[006-007]"}
    assert third["owner"] == "gamma"
    assert site.beta("create", "--nodes", "1-99", *LATER)["node_count"] == 3


def test_spread_by_flag_and_by_configuration(make_site):
    site = make_site()
    site.gamma.configure(placement="spread")
    site.start()
    for booked in site.alpha("create", "--nodes", 6, "--spread", *LATER), site.gamma("create", "--nodes", 6, *LATER):
        assert [shard["node_count"] for shard in booked["shards"]] == [2, 2, 2]


def test_windows_are_half_open_and_earliest_looks_across_partitions(site):
    site.alpha("create", "--nodes", 24, *LATER)
    site.alpha("create", "--nodes", 24, "--start", "2031-03-01T12:00Z", "--duration", "1h")
    site.alpha("create", "--nodes", "gamma:8", "--start", "2031-03-01T14:00Z", "--duration", "1h")
    site.alpha.fails(1, "create", "--nodes", 1, "--start", "2031-03-01T12:59:59Z", "--duration", "1h")
    ask = ["create", "--start", "2031-03-01T07:00Z", "--duration", "2h", "--earliest"]
    assert site.beta(*ask, "--nodes", 16, "--dry-run")["start"] == "2031-03-01T13:00:00Z"
    assert site.beta(*ask, "--hosts", "gamma001", "--dry-run")["start"] == "2031-03-01T15:00:00Z"
    assert "at any start before" in site.beta.fails(1, *ask, "--nodes", 17, "--before", "2031-03-01T15:00Z")["message"]
    assert "at any time" in site.beta.fails(1, *ask, "--nodes", 25)["message"]
    assert site.beta(*ask, "--nodes", 17)["start"] == "2031-03-01T15:00:00Z"
    assert len(site.gamma("list")) == 4


def test_hardware_filters(make_site):
    site = make_site()
    site.beta.configure(scheduler={"type": "builtin", "nodes": [
        {"names": "small[1-4]", "cpus": 8, "memory": "32G"},
        {"names": "gpu[1-2]", "cpus": 128, "memory": "1T", "gpus": 4},
        {"names": "gpu3", "cpus": 128, "memory": "1T", "gpus": 4, "state": "drained"}]})
    site.start()
    for flag in ["--gpus", 1], ["--cpus", 65], ["--memory", "257G"]:
        assert shards(site.alpha("create", "--nodes", "1-9", *flag, "--dry-run", *LATER)) == {"beta": "gpu[1-2]"}
    assert "gpu3 drained" in site.alpha.fails(1, "create", "--nodes", 3, "--gpus", 4, *LATER)["message"]


def test_hosts_keep_their_spelling_and_twins_need_a_partition(make_site, folder):
    site = make_site()
    names = "a1,a01,a001,n[1-4]c[01-09],node123[1-2],gpu-1-[9-10],n[01-02]-int"
    site.alpha.configure(scheduler={"type": "builtin", "nodes": [{"names": names + ",twin"}]})
    site.beta.configure(scheduler={"type": "builtin", "nodes": [{"names": "twin"}]})
    site.start()
    assert site.gamma("hosts", site.gamma("create", "--hosts", "a01 a01", *LATER)["id"]) == ["a01"]
    rest = site.gamma("create", "--hosts", names.replace("a01,", ""), *LATER)
    assert shards(rest) == {"alpha": "a[1,001],gpu-1-[9-10],n[1-4]c[01-09],n[01-02]-int,node[1231-1232]"}
    assert site.gamma.fails(2, "create", "--hosts", "twin", *LATER)["code"] == "ambiguous_host"
    assert "a0001" in site.gamma.fails(1, "create", "--hosts", "a0001,gamma001", *LATER)["message"]
    (folder / "hosts").write_bytes("\ufeff# ours\r\nbeta:twin\r\n\r\ngamma001 \r\n".encode("utf-16-le"))
    assert shards(site.gamma("create", "--hosts", f"@{folder}/hosts", *LATER)) == {"beta": "twin", "gamma": "gamma001"}


def test_any_peer_answers_by_id_or_name(site):
    booked = site.alpha("create", "--nodes", "beta:1", "--name", "one", *LATER)
    for peer in site:
        assert peer("show", booked["id"]) == peer("show", "one") == peer("list")[0] == booked
    site.alpha.kill()
    assert site.gamma("show", booked["id"]) == booked
    assert "no answer from alpha" in site.gamma.run("list").stderr
    site.gamma("create", "--nodes", 1, "--name", "one", *LATER)
    assert site.gamma.fails(2, "delete", "one")["code"] == "ambiguous_name"
    assert site.gamma.fails(1, "show", "R99.beta")["code"] == "not_found"
    assert site.gamma.fails(3, "show", "R99.alpha")["code"] == "undecided"


def test_a_dead_owner_is_replaced_and_not_needed(site):
    booked = site.alpha("create", "--nodes", 20, *LATER)
    site.alpha.kill()
    until(lambda: site.gamma("show", booked["id"])["owner"] != "alpha", "a new owner")
    assert site.gamma("delete", booked["id"])["state"] == "deleted"
    site.start()
    until(lambda: not any(site.claims().values()), "alpha to drop its shard")
    assert site.alpha("list") == []


def test_a_peer_alone_books_its_own_nodes_and_cannot_decide_for_others(site):
    spanning = site.alpha("create", "--nodes", "alpha:1,beta:1", *LATER)
    site.alpha("create", "--nodes", 1, *LATER)
    site.beta.kill()
    site.gamma.kill()
    site.alpha.kill()
    site.alpha.start()
    local = site.alpha("create", "--nodes", 6, *LATER)
    assert "beta:  does not answer" in site.alpha.fails(1, "create", "--nodes", 1, *LATER)["message"]
    site.alpha("delete", local["id"])
    assert "may be out of date" in site.alpha.run("show", spanning["id"]).stderr
    site.alpha.fails(3, "delete", spanning["id"])


def test_nothing_acknowledged_is_lost_and_no_id_comes_twice(site):
    booked = {}
    for turn in range(6):
        for peer in site:
            made = peer("create", "--nodes", 10 if turn % 2 else 1, "--start", f"+{len(booked) + 1}d", "--duration", "1h")
            assert made["id"] not in booked
            booked[made["id"]] = shards(made)
        site.beta("delete", made["id"])
        booked[made["id"]] = None
        for peer in site:
            peer.kill()
        site.start()
    assert {r["id"]: shards(r) for r in site.gamma("list")} == {key: value for key, value in booked.items() if value}


def test_a_retry_key_books_once_even_across_a_crash(site):
    command = ["create", "--nodes", 10, "--duration", "1h", "--key", "k"]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: site.alpha(*command)["id"], range(4)))) == 1
    site.alpha.kill()
    site.start()
    assert [site.alpha(*command)["id"]] == [r["id"] for r in site.alpha("list")]
    assert site.alpha.fails(2, *command, "--name", "other")["code"] == "key_reused"


def test_twelve_rivals_get_all_that_fits_and_no_node_twice(site):
    peers = list(site)
    for day, size in enumerate([2, 3, 5, 9]):
        def book(index):
            return peers[index % 3].run("--json", "create", "--nodes", size, "--start", f"2031-03-0{day + 1}", "--duration", "1h")
        with ThreadPoolExecutor(12) as pool:
            results = list(pool.map(book, range(12)))
        won = [json.loads(result.stdout) for result in results if result.returncode == 0]
        assert len(won) == 24 // size
        assert {json.loads(result.stdout)["error"]["code"] for result in results if result.returncode} <= {"does_not_fit"}
        hosts = [host for booked in won for host in site.alpha("hosts", booked["id"])]
        assert len(set(hosts)) == len(hosts) == len(won) * size


def test_a_paused_owner_cannot_undo_what_happened_meanwhile(site):
    booked = site.alpha("create", "--nodes", 12, *LATER)
    site.alpha.process.send_signal(signal.SIGSTOP)
    site.beta("delete", booked["id"])
    site.alpha.process.send_signal(signal.SIGCONT)
    site.alpha.fails(1, "alter", booked["id"], "--extend", "1h")
    until(lambda: not any(site.claims().values()), "every shard to go")


def test_a_reservation_runs_finishes_and_is_forgotten(make_site):
    site = make_site(history="2s").start()
    booked = site.alpha("create", "--nodes", 10, "--start", "+1s", "--duration", "5s")
    assert site.beta("wait", booked["id"], "--state", "running")["state"] == "running"
    assert site.beta("wait", booked["id"], "--state", "finished")["state"] == "finished"
    assert time.time() >= epoch(booked["end"]) and site.beta("list") == []
    until(lambda: not any(peer["stored"] for peer in site.alpha("status")["peers"]), "it to be forgotten")
    assert "no longer kept" in site.gamma.fails(1, "show", booked["id"])["message"]


def test_a_long_list_comes_in_pages(make_site):
    site = make_site(["alpha"], nodes=1).start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: site.alpha("create", "--nodes", 1, "--start", f"+{day}d", "--duration", "1h"), range(1, 1021)))
    starts = [reservation["start"] for reservation in site.alpha("list")]
    assert len(set(starts)) == 1020 and starts == sorted(starts)
