"""Hosts whose wall clock is wrong. Only their daemons see it, unless a command is given their environment."""

import json
import re
import time

import pytest

from rig import PORTS, fetch, iso, until

YEAR = 365 * 86400


def book_all_kinds(peer):
    return [peer(*line)["id"] for line in (
        ["create", "--nodes", "alpha:1", "--duration", "2d", "--accounts", "now"],
        ["create", "--nodes", "alpha:1,beta:1", "--duration", "2d", "--accounts", "now"],
        ["create", "--nodes", "alpha:1", "--start", "+3d", "--duration", "1d", "--accounts", "later"],
        ["create", "--nodes", "alpha:1,gamma:1", "--start", "+3d", "--duration", "1d", "--accounts", "later"],
        ["create", "--nodes", "alpha:1,beta:1", "--start", "+1d", "--duration", "1h", "--repeat", "weekly", "--accounts", "later"],
        ["maint", "--hosts", "alpha008,beta008", "--start", "+5d", "--duration", "1d"],
    )]


def books(site, ids):
    """All that a wrong clock might change."""
    until(lambda: [site.alpha("show", key)["state"] for key in ids[:2]] == ["running"] * 2, "the first two to run")
    usage = {row["account"]: row for row in site.beta("usage", "--by", "total", "--end", "+1000d")}
    assert usage["later"]["node_hours"] == 0 and usage["now"]["node_hours"] < 1
    return {"records": [[peer("show", key) for key in ids] for peer in site], "history": [site.gamma.actions(key) for key in ids],
            "claims": site.claims(), "booked": usage["later"]["booked_node_hours"]}


def apart_from_owners(seen):
    return {**seen, "records": [[{**record, "owner": None} for record in records] for records in seen["records"]],
            "history": [[action for action in actions if action != "elect"] for actions in seen["history"]]}


def doctor(peer):
    report = json.loads(peer.run("--json", "doctor").stdout)
    return {item["code"]: item.get("problem") or item["note"] for item in report["problems"] + report["notes"]}


def keep_busy(peer, seconds):
    """A daemon reads its clock only when it has something to do."""
    deadline = time.monotonic() + seconds
    until(lambda: peer("list") and time.monotonic() > deadline, "the time to pass")


@pytest.mark.parametrize("step, jumped, differs", [(YEAR, "365d ahead", "365d ahead of"), (-YEAR, "365d back", "365d behind")])
def test_the_owners_clock_steps_a_year_and_returns(make_site, host_of, step, jumped, differs):
    site, address = make_site(), f"127.0.0.1:{PORTS.take()}"
    site.beta.configure(http=address)
    host = host_of(site.alpha)
    ids = book_all_kinds(site.start().alpha)
    before = books(site, ids)
    assert {record["owner"] for record in before["records"][0]} == {"alpha"}

    host.set_clock(step)
    keep_busy(site.alpha, 3)
    assert f"this host's clock has jumped {jumped}" in site.alpha.log()
    assert f"alpha: its host's clock is {differs}" in doctor(site.beta)["clock_skew"]
    assert differs in site.alpha.status()["clock_error"] and differs in site.gamma.run("status").stdout
    metrics = fetch(f"http://{address}/metrics")[2]
    assert 'resv_clock_trusted{peer="alpha"} 0' in metrics and 'resv_clock_trusted{peer="beta"} 1' in metrics
    assert books(site, ids) == before

    host.set_clock(0)
    site.alpha.await_log("goes by this host's clock again")
    found = doctor(site.beta)
    assert "clock_skew" not in found and f"alpha: its host's clock jumped {jumped}" in found["clock_jumped"]
    site.alpha.kill()
    until(lambda: site.beta("show", ids[1])["owner"] != "alpha", "an election")
    assert apart_from_owners(books(site.start(), ids)) == apart_from_owners(before)


def test_clients_on_a_host_with_a_wrong_clock_are_told_so_and_get_no_wrong_answer(make_site, host_of):
    site, address = make_site(), f"127.0.0.1:{PORTS.take()}"
    alpha = site.alpha
    alpha.configure(http=address)
    host = host_of(alpha)
    booked = site.start().alpha("create", "--nodes", "alpha:1,beta:1", "--duration", "2d")["id"]
    host.set_clock(YEAR)
    for line in ["list"], ["show", booked], ["create", "--nodes", 1, "--duration", "1h"], ["alter", booked, "--end", "+1h"]:
        result = alpha.run("--json", *line, env=alpha.env)
        assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (3, "clock_wrong"), line
    assert "clock_skew" in alpha.run("--json", "doctor", env=alpha.env).stdout
    assert [fetch(f"http://{address}{path}")[0] for path in ("/api/list", "/calendar.ics")] == [503, 503]
    metrics = fetch(f"http://{address}/metrics")[2]
    assert 'resv_clock_trusted{peer="alpha"} 0' in metrics and "resv_reservations" not in metrics
    host.set_clock(0)
    assert [item["id"] for item in alpha("list", env=alpha.env)] == [booked]


@pytest.mark.parametrize("boot", ["same", "next"])
@pytest.mark.parametrize("step", [YEAR, -YEAR])
def test_a_peer_that_starts_with_a_wrong_clock_goes_by_the_others(make_site, host_of, step, boot):
    site = make_site(clock_patience="1s")
    host = host_of(site.alpha)
    ids = book_all_kinds(site.start().alpha)
    before = books(site, ids)
    site.alpha.stop()
    host.set_clock(step)
    if boot == "next":
        host.reboot()
    trouble = re.compile(rf"alpha: its host's clock is 36[45]d\w* {'ahead of' if step > 0 else 'behind'}")  # A reboot costs it some seconds.
    site.start()
    until(lambda: trouble.search(site.alpha.log()), "the log to name the clock")
    keep_busy(site.alpha, 1.5)
    assert site.alpha.status()["clock_error"] and "is accepted in" not in site.alpha.status()["clock_error"]
    assert trouble.search(doctor(site.beta)["clock_skew"])
    after = books(site, ids)
    assert (after["claims"], after["booked"]) == (before["claims"], before["booked"])
    for old, new in zip(sum(before["records"], []), sum(after["records"], [])):
        assert {**new, "owner": "", "jury": []} == {**old, "owner": "", "jury": []}  # Another may have taken over meanwhile.

    short = site.alpha("create", "--nodes", "alpha:1", "--start", iso(time.time() + 1), "--duration", "3s")
    site.beta.shows(short["id"], state="finished")


def test_a_new_peer_with_a_wrong_clock_ends_nothing(make_site, host_of):
    site = make_site()
    host_of(site.alpha).set_clock(YEAR)
    site.beta.start()
    site.gamma.start()
    ids = book_all_kinds(site.start().alpha)
    books(site, ids)
    assert [site.beta("show", key)["state"] for key in ids] == ["running"] * 2 + ["confirmed"] * 4
    assert "alpha: its host's clock is 365d ahead" in doctor(site.beta)["clock_skew"]


@pytest.mark.parametrize("names", [["alpha"], ["alpha", "beta", "gamma"]], ids=["the only one", "cut off"])
def test_a_lone_peer_accepts_a_correction_after_its_patience_and_still_ends_its_shards(make_site, host_of, names):
    site = make_site(names, clock_patience="2s")
    host = host_of(site.alpha)
    alpha, true_time = site.start().alpha, int(time.time()) + 7200

    def book(end):
        return alpha("create", "--nodes", "alpha:1", "--end", iso(end))["id"]
    over, soon, later = book(true_time - 3600), book(true_time + 5), book(true_time + 3600)
    for peer in list(site)[1:]:
        peer.kill()
    stepped = time.monotonic()
    host.set_clock(7200)
    assert "the clock is accepted in" in alpha.status()["clock_error"]
    until(lambda: alpha.status()["claims"] < 3, "the first shard to end")
    assert time.monotonic() - stepped >= 2
    assert "resv's time goes 2h ahead" in alpha.log() and not alpha.status()["clock_error"]
    until(lambda: alpha.status()["claims"] == 1, "the second shard to end")
    assert time.time() + 7200 >= true_time + 5
    assert [alpha("show", key)["state"] for key in (over, soon, later)] == ["finished", "finished", "running"]


def test_a_correction_of_every_clock_is_accepted_without_that_patience(make_site, host_of):
    site = make_site()
    hosts = [host_of(peer) for peer in site]
    over, later = [site.start().alpha("create", "--nodes", "alpha:1,beta:1", "--duration", length)["id"] for length in ("1h", "3h")]
    stepped = time.monotonic()
    for host in hosts:
        host.set_clock(7200)
    site.gamma.shows(over, state="finished")
    assert time.monotonic() - stepped >= 5
    until(lambda: not any(peer.status()["clock_error"] for peer in site), "all to accept their clocks")
    assert site.gamma("show", later)["state"] == "running"
