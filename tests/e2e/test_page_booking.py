"""Users and operators at work on the page. The judge is the command resv, or Slurm."""

import os
import time
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from clouds import Scripts
from page_rig import DAY, HOUR, NARROW, WIDE, Relay, midnight, served
from rig import epoch, iso, until
from test_site_api import serve

SEND = """const [method, path, body, done] = arguments;
    fetch(`api/v1/${path}`, {method, headers: {'Content-Type': 'application/json'}, body: body && JSON.stringify(body)})
        .then(answer => answer.json()).then(done)"""


@pytest.fixture
def site(make_site):
    return served(make_site(self_service={"max_nodes": 4}))


def ask_for(page, **fields):
    page.click("Book", "nav")
    page.fill(**fields)
    page.click("Check", "#panel")


def test_the_link_signs_in_and_out(site, page, as_nobody):
    page.open(site.alpha).shows("To sign in, open the link that resv web prints", "header")
    page.browser.get(site.alpha("web", **as_nobody)["url"])
    page.shows("Signed in as nobody", "header")
    assert "token" not in page.browser.current_url and page.js("return document.cookie") == ""
    page.browser.refresh()
    page.click("Sign out")
    page.hides("Mine", "nav")
    assert not page.browser.get_cookies()
    token = site.alpha("token", "--lifespan", "1s")
    until(lambda: time.time() > epoch(token["expires"]) + 1, "it to expire")
    page.go(f"token={token['token']}")
    page.shows("the token has expired", "header")


def test_ana_finds_room_books_changes_and_gives_back(site, page):
    day = midnight(2)
    site.alpha("create", "--nodes", 24, "--end", iso(day + 6 * HOUR))
    page.open(site.alpha, "ana").click("Book")
    page.fill(nodes=3, duration="2h", name="paper")
    page.press(Keys.ENTER)
    page.shows("Pick a time")
    times = [time.strftime(f"%a %-d %b %Y, {hours} UTC (2h)", time.gmtime(day + number * DAY))
             for number, hours in enumerate(["06:00 to 08:00", *["08:00 to 10:00"] * 3])]
    assert page.text("#openings button").split("\n") == times
    page.click(times[1])
    page.shows("It displaces nothing", "#outcome")
    assert page.rows("Shards") == [["alpha", "3", "alpha[001-003]"]] and len(site.alpha("list")) == 1
    ActionChains(page.browser, duration=0).double_click(page.control("Book it")).perform()
    page.shows("is confirmed", "#outcome")
    _, booked = site.alpha("list")
    assert [booked[key] for key in ("name", "creator", "users", "start", "node_count")] == ["paper", "ana", ["ana"], iso(day + DAY + 8 * HOUR), 3]

    page.click("Mine")
    assert page.shows("paper", ".card").count("confirmed") == 1
    page.click("Jobs, extend")
    page.click("Extend", "#panel")
    page.fill(extend="90m")
    page.press(Keys.ENTER)
    page.shows("08:00 to 11:30 UTC", "#outcome")
    assert site.alpha("show", "paper")["end"] == booked["end"]
    page.click("Confirm")
    page.shows("Done", "#outcome")
    page.shows("08:00 to 11:30 UTC", ".card")
    page.click("Change users")
    page.fill(users="bob, s1")
    page.press(Keys.ENTER)
    page.click("Confirm")
    site.alpha.shows("paper", users=["bob", "s1"], end=iso(epoch(booked["end"]) + 90 * 60))
    page.shows("Done", "#outcome")
    page.click("Give it back")
    page.click("Confirm")
    page.shows("You have no reservations")
    assert site.alpha("show", booked["id"])["state"] == "deleted"


def test_a_drag_books_and_a_refusal_offers_what_would_work(site, page):
    day = midnight(2)
    site.alpha("create", "--nodes", "beta:6", "--start", iso(day), "--end", iso(day + 20 * HOUR))
    page.open(site.alpha, "ana").show_day(day)
    page.mouse(page.place("beta", day + 8 * HOUR, 0.9), page.place("beta", day + 12 * HOUR, 0.4))
    page.shows("That does not work", "#outcome")
    values = [page.one(f"#field-{name}").get_property("value") for name in ("nodes", "duration", "start", "partitions")]
    assert values == ["4", "4h", iso(day + 8 * HOUR)[:16], "beta"]
    assert "Try 2 nodes" in page.text("#outcome")
    page.click(time.strftime("Try from %a %-d %b %Y, 20:00 UTC", time.gmtime(day)))
    page.click("Book it")
    page.shows("is confirmed", "#outcome")
    booked = site.alpha("list", "--users", "ana")[0]
    assert (booked["start"], booked["end"], booked["shards"][0]["nodes"]) == (iso(day + 20 * HOUR), iso(day + DAY), "beta[001-004]")

    page.click("Book another")
    page.fill(nodes=1, duration="soon", start=day)
    page.click("Check", "#panel")
    page.one("#field-duration[aria-invalid]")


def test_over_the_limit_it_is_a_request_that_an_operator_answers(site, page):
    page.open(site.alpha, "ana")
    for name in "large", "larger":
        ask_for(page, nodes=10, duration="4h", start=midnight(2), name=name, reason="a deadline")
        page.click("Ask an operator for it", "#outcome")
        page.click("Send the request")
        page.shows("is requested", "#outcome")
        page.click("Close")
    assert [(found["creator"], found["state"]) for found in site.alpha("requests")] == [("ana", "requested")] * 2

    page.open(site.alpha, "root").click("Operate")
    page.click("large (")
    page.click("Approve")
    page.fill(nodes=9)
    page.press(Keys.ENTER)
    page.click("Confirm")
    site.alpha.shows("large", state="confirmed", node_count=9, granted_by="root")
    page.hides("large (", "[aria-label=Requests]")
    page.click("larger (")
    page.click("Reject")
    page.fill(reason="one is enough")
    page.press(Keys.ENTER)
    page.click("Confirm")
    page.shows("No request waits for an answer")

    page.open(site.alpha, "ana").click("Mine")
    page.shows("Granted by", ".card")
    page.shows("by root: one is enough", ".card")


def test_a_request_finds_its_own_time_and_the_operator_moves_it(site, page):
    page.open(site.alpha, "ana").click("Book")
    page.fill(nodes=10, duration="2h", name="large")
    page.press(Keys.ENTER)
    page.click("Ask an operator for it", "#openings")
    page.one("#openings.outcome:not(.refused) button").click()
    page.click("Send the request")
    page.shows("is requested", "#outcome")
    start = epoch(site.alpha("show", "large")["start"])
    site.alpha("create", "--nodes", 24, "--start", iso(start), "--duration", "5h")

    page.open(site.alpha, "root").go("id=large")
    page.click("Approve")
    page.click("Check", "#panel")
    page.click("Try from")
    page.click("Confirm")
    site.alpha.shows("large", state="confirmed", start=iso(start + 5 * HOUR))


def test_another_zone_moves_no_start_that_was_checked(site, page):
    day = midnight(2)
    ask_for(page.open(site.alpha, "ana"), nodes=1, duration="1h", start=day + 9 * HOUR)
    page.control("Book it")
    page.choose("#zone", "Asia/Tokyo")
    page.shows("18:00 to 19:00 GMT+9", "#outcome")
    site.alpha("create", "--hosts", "alpha001", "--start", iso(day), "--duration", "1d")
    page.click("Book it")
    page.shows("Its hosts are not those that were shown", "#outcome")
    assert site.alpha("list", "--users", "ana")[0]["start"] == iso(day + 9 * HOUR)


def test_a_lost_answer_books_once(site, page):
    day = midnight(2)
    with Relay(site.alpha.port) as relay:
        page.open(site.alpha, "ana", relay.port)
        ask_for(page, nodes=1, duration="1h", start=day)
        relay.losses = 1000
        page.click("Book it")
        page.shows("It is not known whether this was done")
        assert relay.losses <= 997 and not page.one("#field-nodes").is_enabled()
        relay.losses = 0
        page.click("Try again")
        page.shows("R1.alpha is confirmed", "#outcome")
        assert len(site.alpha("list")) == 1

        page.click("Open it")
        page.click("Extend")
        page.click("Check", "#panel")
        relay.losses = 1000
        page.click("Confirm")
        page.shows("It is not known whether this was done")
        relay.losses = 0
        page.click("Close")
        page.click("R1.alpha", "#list")
        page.click("Try again")
        page.shows("Done", "#outcome")
        assert site.alpha("show", "R1.alpha")["end"] == iso(day + 2 * HOUR)


def test_one_occurrence_is_given_back(site, page):
    series = site.alpha("create", "--nodes", 1, "--start", "+1d", "--duration", "1h", "--repeat", "FREQ=DAILY;COUNT=3")
    page.open(site.alpha, "root").go(f"id={series['id']}&occurrence=2")
    page.click("Give this one back")
    page.click("Confirm")
    page.shows("It no longer has that occurrence", "#panel")
    page.shows("Done", "#outcome")
    assert "Give all back" not in page.text("#panel")
    assert [slot["number"] for slot in site.alpha("show", series["id"])["occurrences"]] == [1, 3]


def test_bob_cannot_act_as_ana(site, page):
    booked = site.alpha("create", "--for", "ana", "--name", "hers", "--nodes", 2, "--start", "+1d", "--duration", "1h")
    ask_for(page.open(site.alpha, "ana"), nodes=1, duration="1h", start=midnight(3), name="draft")
    page.control("Book it")
    page.go(f"token={site.alpha('token', '--user', 'bob')['token']}")
    page.shows("Signed in as bob", "header")
    page.click("Book", "nav")
    assert page.one("#field-name").get_property("value") == "" and page.text("#outcome") == ""
    page.click("Mine")
    page.shows("You have no reservations")
    page.go("view=operate&id=hers")
    page.shows("History", "#panel")
    assert page.text("#actions") == "" and "for operators" in page.text("main")
    for call in (("PATCH", "reservations/hers", {"add-users": ["bob"]}), ("DELETE", "reservations/hers", None), ("GET", "doctor", None),
                 ("POST", "reservations", {"for": "ana", "nodes": 1, "duration": "1h"})):
        assert page.browser.execute_async_script(SEND, *call)["error"]["code"] == "not_allowed", call
    assert site.alpha("list") == [booked]


def test_an_operator_runs_maintenance_and_sees_the_site(make_site, page, folder):
    site, day = make_site(), midnight(2)
    site.beta.configure(pools=[Scripts(folder / "cloud").pool(price=2)])
    served(site)
    hit = site.alpha("create", "--name", "hit", "--hosts", "alpha001", "--start", iso(day), "--duration", "1h")["id"]
    site.alpha("create", "--nodes", "gamma:4", "--duration", "1h")
    page.open(site.alpha, "root")
    ask_for(page, nodes="beta:10", duration="3h", start=day + DAY)
    page.shows("12.00 for cloud nodes", "#outcome")

    page.click("Operate")
    page.shows("It has found no problem")
    page.shows("Pool sky of beta: 0 of 4 up")
    page.click("Book maintenance")
    page.fill(partitions="alpha", duration="4h", start=day, name="works")
    page.click("Check", "#panel")
    until(lambda: [row[0] for row in page.rows("Displaced reservations")] == [f"hit ({hit})"], "what it displaces")
    page.click("Book it")
    page.click("Open it")
    page.click("Extend", "#panel")
    page.click("Check", "#panel")
    page.click("Confirm")
    site.alpha.shows("works", end=iso(day + 5 * HOUR))
    site.alpha.shows("hit", state="degraded")
    page.click("Check again")
    page.shows(f"{hit} does not have what it booked", "[aria-label=Doctor]")

    site.alpha("maint", "--hosts", "beta[001-003]", "--rolling", 2, "--when-idle", "--until-released", "--name", "disks")
    page.shows("0 of 3 nodes done, 2 out", "[aria-label=Maintenance]")
    assert page.one("[aria-label=Maintenance] progress").get_property("position") == 0
    site.alpha("alter", "disks", "--release", "beta001")
    page.shows("1 of 3 nodes done, 2 out", "[aria-label=Maintenance]")

    page.click("12 months")
    page.click("The numbers")
    rows = until(lambda: [row for row in page.rows("Node-hours") if len(row[0]) == 7], "the months")
    assert rows[-1][0] == iso(time.time())[:7] and rows[-1][2] == "unknown"
    site.gamma.kill()
    until(lambda: ["gamma", "down"] in [row[:2] for row in page.rows("Peers")], "gamma to show as down")


@pytest.mark.heavy
def test_ana_books_on_slurm_runs_its_command_and_is_told_of_her_jobs(production, page):
    site = production
    site.serve_clients(self_service={"max_nodes": 4})
    serve(site.alpha)
    site.settle()
    site.slurm.run("alpha", "scontrol", "update", "NodeName=a08", "State=DRAIN", "Reason=test")
    with Relay(7480, int((site.folder / "head1" / "pid").read_text())) as relay:
        page.open(site.alpha, "ana", relay.port).click("alpha", ".caption")
        until(lambda: page.text(".lane[aria-label='alpha batch'] .numbers") == "7 free, 1 down", "the lane of the queue")
        (opening,) = site.alpha("free", "--duration", "1m", user="root")
        # The page reads a partition before its queues, so the total may be one reading behind.
        until(lambda: page.text("#readout").endswith(f": {opening['node_count']} nodes free"), "the total to agree with resv free")
        page.click("Book", "nav")
        page.fill(nodes="beta:2", duration="1h", name="climate")
        page.click("Start now")
        page.click("Book it")
        page.shows("is running", "#outcome")
        assert site.slurm.reservations("beta")["climate"]["Users"] == "ana"

        page.click("Mine")
        command = page.shows("sbatch", ".card code")
        site.sh("login", "ana", r"printf '#!/bin/sh\n#SBATCH -t 5\nsleep 300\n' >job.sh")
        job = site.sh("login", "ana", command).split()[3]
        assert site.slurm.await_job("beta", job, "RUNNING")["Reservation"] == "climate"
        page.click("Jobs, extend")
        page.shows("1 of 2 nodes busy, with 1 job running", "#panel")
        page.click("Give it back")
        until(lambda: [row[:3] for row in page.rows("Affected jobs")] == [[f"{job}@beta", "ana", "running"]], "the job to be named")
        assert "climate" in site.slurm.reservations("beta")
        page.click("Cancel its jobs")
        site.slurm.await_job("beta", job, "CANCELLED")
        until(lambda: not site.slurm.reservations("beta"), "the reservation to go")

        page.open(site.alpha, "ops", relay.port).click("Operate")
        page.shows("It has found no problem")
        page.one(".chart")


def visit_every_screen(site, page):
    day = midnight(1)
    for name, nodes, start, length, users in (("climate", 12, 8, 30, "ana"), ("fusion", "gamma:3", 2, 60, "bob"), ("genomes", "alpha:3", 50, 40, "@bio"),
                                              ("ocean", "beta:4", 44, 26, "ana,bob")):
        site.alpha("create", "--name", name, "--nodes", nodes, "--start", iso(day + start * HOUR), "--duration", f"{length}h", "--for", "ana", "--users", users)
    site.alpha("create", "--name", "tuning", "--nodes", "gamma:2", "--duration", "20h")
    series = site.alpha("create", "--name", "class", "--nodes", "gamma:2", "--start", iso(day + 9 * HOUR), "--duration", "6h", "--repeat", "FREQ=DAILY;COUNT=4")
    site.alpha("maint", "--name", "upgrade", "--all", "--start", iso(day + 102 * HOUR), "--duration", "16h", "--reason", "new firmware")
    page.open(site.alpha, "ana")
    yield "timeline"
    page.go(f"id={series['id']}&occurrence=2")
    page.shows("History")
    yield "occurrence"
    page.go("book=reservation")
    page.fill(nodes=4, duration="4h")
    page.press(Keys.ENTER)
    page.shows("Pick a time")
    yield "openings"
    page.fill(nodes=10, start=day + 5 * DAY)
    page.click("Check", "#panel")
    page.shows("That does not work")
    yield "refusal"
    page.click("Ask an operator for it", "#outcome")
    page.shows("This would be requested")
    yield "dry-run"
    page.click("Send the request")
    page.shows("is requested")
    page.go("view=mine")
    page.shows("climate", ".card")
    yield "mine"
    page.go("view=mine&id=climate")
    page.click("Change users", "#panel")
    page.fill(users="ana, bob")
    page.press(Keys.ENTER)
    page.control("Confirm")
    yield "change"
    site.alpha("maint", "--hosts", "beta[005-008]", "--rolling", 2, "--when-idle", "--until-released", "--name", "disks")
    page.open(site.alpha, "root").go("view=operate")
    page.shows("This is as of")
    page.hides("Loading")
    yield "operate"
    page.js("arguments[0].scrollIntoView({block: 'end'})", page.one(".chart"))
    yield "chart"
    page.go("view=operate&book=maintenance")
    page.shows("Hosts", "#panel")
    yield "maintenance"
    page.go("view=timeline")
    site.gamma.kill()
    page.shows("unknown: it does not answer")
    site.alpha.kill()
    page.shows("out of date")
    yield "out-of-date"


@pytest.mark.heavy
def test_every_screen_is_accessible(site, page):
    """With RESV_TEST_SCREENS=FOLDER it keeps a picture of each, in all four looks."""
    pictures = os.environ.get("RESV_TEST_SCREENS")
    looks = [(NARROW, "dark"), *([(NARROW, "light"), (WIDE, "dark")] if pictures else []), (WIDE, "light")]
    for screen in visit_every_screen(site, page):
        for size, scheme in looks:
            page.look(size, scheme)
            page.check_access()
            if pictures:
                page.browser.save_screenshot(str(Path(pictures) / f"{screen}-{size[0]}-{scheme}.png"))
