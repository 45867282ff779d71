"""The page shows what is so. The expected numbers follow from what each test books."""

import signal
import time
from calendar import timegm

import pytest
from pytest import approx
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.keys import Keys

from page_rig import DAY, HOUR, NARROW, midnight, served
from rig import PORTS, iso, until

HTML = "<img src=x onerror=document.title='owned'>"


@pytest.fixture
def site(make_site):
    return served(make_site(nodes=32))


def book(peer, start, end, *flags, verb="create"):
    return peer(verb, "--start", iso(start), "--end", iso(end), *flags)["id"]


def shares(**wanted):
    """The lines between bars take a pixel each, of about a hundred."""
    return approx(wanted, abs=0.035)


def test_area_is_nodes_times_time_and_the_numbers_are_those_of_free(site, page):
    day = midnight(3)
    for nodes, start, end in (8, 8, 16), (16, 10, 24), (16, 17, 24):
        book(site.alpha, day + start * HOUR, day + end * HOUR, "--nodes", f"alpha:{nodes}")
    book(site.beta, day + 8 * HOUR, day + 16 * HOUR, "--nodes", "beta:16", "--share", "cpus=1")
    page.open(site.alpha).show_day(day)
    for hour, reserved in (4.5, 0), (9.8, 8), (15.5, 24), (16.7, 16), (23.5, 32), (25, 0):
        moment, free = day + round(hour * HOUR), 32 - reserved
        wanted = {name: count / 32 for name, count in (("free", free), ("confirmed", reserved)) if count}
        assert page.colours("alpha", moment) == shares(**wanted)
        assert page.numbers("alpha", moment) == f"{free} free" + (f", {reserved} reserved" if reserved else "")
        in_all = free + 32 + (16 if 8 < hour < 16 else 32)
        assert page.text("#readout").endswith(f"UTC: {in_all} nodes free")
        assert site.alpha("free", "--start", iso(moment), "--duration", "1m")[0]["node_count"] == in_all
    cpus = site.beta("nodes", "--partitions", "beta")[0]["cpus"]
    shared = page.colours("beta", day + round(15.5 * HOUR))
    assert (shared["free"], shared.get("reserved", 0)) == approx((0.5, 0.5 - 0.5 / cpus), abs=0.035)
    assert page.text(".lane[aria-label=alpha] .scale").split() == ["32", "16", "0"]


def test_down_nodes_jobs_and_others_reservations_are_no_room(slurm, make_site, page):
    site, day = served(make_site(["alpha"], slurm=slurm)), midnight(1)
    nodes = slurm.run("alpha", "sinfo", "-hN", "-o", "%N").split()
    slurm.run("alpha", "scontrol", "update", f"NodeName={','.join(nodes[:4])}", "State=DRAIN", "Reason=test")
    slurm.reserve("alpha", "theirs", nodes[4], day + 2 * HOUR, day + 30 * HOUR)
    minutes = (day + 10 * HOUR - int(time.time())) // 60
    slurm.await_job("alpha", slurm.sbatch("alpha", "-w", ",".join(nodes[5:7]), "-t", minutes, "--wrap", "sleep 300"), "RUNNING")
    until(lambda: "busy" in site.alpha.run("nodes").stdout, "resv to see the job")
    page.open(site.alpha).show_day(day)
    early, late = day + round(4.5 * HOUR), day + round(31.5 * HOUR)
    assert page.numbers("alpha", early) == "1 free, 2 running jobs, 1 in others’ reservations, 4 down"
    assert page.colours("alpha", early) == shares(free=1 / 8, jobs=2 / 8, foreign=1 / 8, down=4 / 8)
    assert page.numbers("alpha", late) == "4 free, 4 down"
    assert [site.alpha("free", "--start", iso(moment), "--duration", "1m")[0]["node_count"] for moment in (early, late)] == [1, 4]


def test_a_silent_peer_is_unknown_and_an_old_page_says_its_age(site, page):
    day = midnight(2)
    ids = [book(site.beta, day + hour * HOUR // 2, day + hour * HOUR // 2 + 600, "--nodes", "beta:1") for hour in range(40)]
    book(site.gamma, day, day + DAY, "--nodes", "gamma:8", "--name", "local")
    page.open(site.alpha).show_day(day)
    page.shows("41 in view")
    site.gamma.kill()
    page.shows("There is no answer from gamma", "#list")
    until(lambda: page.numbers("gamma", day + HOUR) == "unknown: it does not answer", "the lane to say so")
    assert set(page.colours("gamma", day + HOUR)) == {"unknown"} and "at least" in page.text("#readout")

    page.js("scrollTo(0, document.body.scrollHeight)")
    site.alpha.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    site.beta("delete", ids[0])
    assert "how things stood" in page.shows("This page is out of date", "#lag") and time.monotonic() - began < 30
    assert page.js("return scrollY") > 300 and page.is_in_view("#lag")
    site.alpha.process.send_signal(signal.SIGCONT)
    page.shows("39 in view")
    page.hides("out of date", "#lag")

    site.alpha.kill()
    page.shows("This page is out of date", "#lag")
    site.beta("delete", ids[1])
    site.alpha.start()
    page.shows("38 in view")
    page.hides("out of date", "#lag")


def test_each_occurrence_has_its_own_state_hosts_and_link(site, page):
    start = int(time.time()) + 2
    series = site.alpha("create", "--name", "class", "--nodes", "alpha:16", "--start", iso(start), "--duration", "1h", "--repeat", "FREQ=DAILY;COUNT=4")["id"]
    short = site.alpha("create", "--nodes", "beta:1", "--duration", "4s", "--repeat", "FREQ=DAILY;COUNT=2")["id"]
    site.alpha("alter", series, "--occurrence", iso(start + 2 * DAY), "--hosts", "gamma[001-016]")
    site.alpha("maint", "--hosts", "gamma001", "--start", iso(start + 2 * DAY), "--duration", "1h")
    page.open(site.alpha)
    wanted = {series: ["running", "confirmed", "degraded", "confirmed"], short: ["finished", "confirmed"]}
    until(lambda: {name: [row[1] for row in page.rows("Reservations") if name in row[0]] for name in wanted} == wanted, "each to have its state")
    windows = site.alpha("timeline", "--start", iso(start - HOUR))["windows"]
    assert {name: [window["state"] for window in windows if window["id"] == name] for name in wanted} == wanted

    page.show_day((start + 2 * DAY) // DAY * DAY)
    page.mouse(page.place("gamma", start + 2 * DAY + HOUR / 2, 0.3))
    page.shows("One occurrence of class", "#panel")
    assert page.rows("Shards")[0][:3] == ["gamma", "16", "gamma[001-016]"] and "FREQ=DAILY;COUNT=4" in page.text("#panel")
    assert [row[1:] for row in page.rows("Occurrences")] == [
        [state, "gamma[001-016]" if state == "degraded" else "alpha[001-016]"] for state in wanted[series]]
    link = page.browser.current_url
    page.browser.get("about:blank")
    page.browser.get(link)
    until(lambda: [row[0] for row in page.rows("Shards")] == ["gamma"], "the link to open that occurrence")


def test_batches_are_listed_and_maintenance_hides_nothing(site, page):
    day = midnight(2)
    named = book(site.alpha, day + 20 * HOUR, day + 30 * HOUR, "--hosts", "beta[001-008]")
    book(site.alpha, day + 18 * HOUR, day + 32 * HOUR, "--partitions", "beta", verb="maint")
    rolling = site.alpha("maint", "--partitions", "alpha", "--rolling", 16, "--start", iso(day), "--duration", "4h")["id"]
    site.alpha.shows(named, state="degraded")
    page.open(site.alpha).show_day(day)
    seen = page.colours("beta", day + round(29.5 * HOUR))
    assert set(seen) == {"degraded", "maintenance"} and seen["degraded"] / seen["maintenance"] == approx(8 / 24, abs=0.06)
    assert page.numbers("beta", day + 25 * HOUR) == "0 free, 32 in maintenance"
    page.mouse(page.place("beta", day + 25 * HOUR, 0.1))
    page.shows(named, "#panel h2")

    page.go(f"id={rolling}")
    until(lambda: [row[2] for row in page.rows("Batches")] == ["alpha[001-016]", "alpha[017-032]"], "the batches")
    assert not page.rows("Shards") and "16 at a time" in page.text("#panel")
    page.click(page.rows("Batches")[1][0], "#panel")
    page.shows("04:00 to 08:00 UTC (4h)", "#panel dl")
    assert page.rows("Shards")[0][2] == "alpha[017-032]"


def test_search_finds_the_exact_name_first_and_users_too(site, page):
    site.alpha("create", "--name", "endless", "--nodes", 1, "--duration", "1h", "--repeat", "daily")
    for number in range(55):
        site.alpha("create", "--name", f"weekend{number}", "--nodes", 1, "--start", f"+{number + 1}h", "--duration", "1h")
    end = site.beta("create", "--name", "end", "--nodes", "beta:2,gamma:1", "--start", "2031-03-01 08:00", "--duration", "4h", "--users", "Zoe")["id"]
    row = [f"end ({end})", "confirmed", "Sat 1 Mar 2031, 08:00", "Sat 1 Mar 2031, 12:00", "beta 2, gamma 1", "Zoe"]
    search = page.open(site.alpha).one("#search")
    search.send_keys("end")
    until(lambda: page.rows("Reservations")[:1] == [row], "the exact name to come first")  # "e" and "en" find as many.
    page.shows("57 found")
    assert len(page.rows("Reservations")) == 50
    search.send_keys(Keys.CONTROL, "a", Keys.NULL, "zoe")
    until(lambda: page.rows("Reservations") == [row], "the user's")

    page.click("end (")
    page.shows("Sat 1 Mar", "#axis")
    page.choose("#zone", "Asia/Tokyo")
    page.shows("Sat 1 Mar 2031, 17:00 to 21:00 GMT+9 (4h)", "#panel dl")
    site.beta("alter", end, "--extend", "1h")
    assert "UTC" not in page.shows("22:00", "#panel .history")
    page.browser.refresh()
    page.shows("17:00 to 22:00 GMT+9", "#panel dl")


def test_a_row_opens_in_view_keeps_the_focus_and_is_only_text(site, page):
    day = midnight(1)
    for number in range(30):
        site.alpha("create", "--name", f"ocean-model-{number}", "--nodes", 1, "--start", iso(day + number * 60), "--duration", "1h")
    last = book(site.alpha, day + HOUR, day + 2 * HOUR, "--nodes", 1, "--name", HTML, "--reason", HTML)
    page.look(NARROW)
    page.open(site.alpha).shows("31 in view")
    page.js("arguments[0].focus()", page.control(HTML))
    site.alpha("create", "--name", "earlier", "--nodes", 1, "--duration", "1h")
    page.shows("32 in view")
    assert page.browser.switch_to.active_element.text == f"{HTML} ({last})"

    labels = page.js("return [...document.querySelectorAll('#axis span')].map(label => label.getBoundingClientRect())")
    assert len(labels) >= 2 and all(0 <= box["left"] and box["right"] <= NARROW[0] for box in labels)
    assert all(one["right"] <= other["left"] for one, other in zip(labels, labels[1:]))
    assert page.js("return arguments[0].getClientRects().length", page.control("ocean-model-29")) == 1

    scrolled = page.js("return scrollY")
    page.press(Keys.ENTER)
    page.shows(HTML, "#panel dl")
    assert scrolled > 2000 and page.is_in_view("#panel h2") and page.browser.title == "resv" and not page.js("return document.images.length")
    page.press(Keys.ESCAPE)
    until(lambda: page.browser.switch_to.active_element.text == f"{HTML} ({last})", "the focus to come back")
    assert page.js("return scrollY") == approx(scrolled, abs=50)


@pytest.mark.parametrize("zone, sunday, hours", [
    ("Europe/Berlin", (2031, 3, 30), 23), ("America/New_York", (2031, 11, 2), 25), ("America/Santiago", (2031, 9, 7), 23)])
def test_days_begin_at_midnight_when_the_clocks_change(site, page, zone, sunday, hours):
    page.open(site.alpha).choose("#zone", zone)
    day = timegm((*sunday, 0, 0, 0))
    page.show_day(day - 3 * DAY, zooms=0)
    ticks = dict(page.js("return [...document.querySelectorAll('#axis span')].map(label => [label.innerText, parseFloat(label.style.left)])"))
    names = [time.strftime("%a %-d %b", time.gmtime(day + number * DAY)) for number in range(-3, 4)]
    assert [name for name in ticks if name != "12:00"] == names
    assert [(ticks[b] - ticks[a]) * 7 * 24 / 100 for a, b in zip(names, names[1:])] == approx([24, 24, 24, hours, 24, 24], abs=0.01)


def test_keys_trackpad_and_odd_links(site, page):
    day = midnight(2)
    booked = book(site.alpha, day, day + DAY, "--nodes", "alpha:5")
    page.open(site.alpha).show_day(day)
    assert page.text("#readout").endswith("00:00 UTC: 91 nodes free")
    axis = page.one("#axis")
    page.js("arguments[0].focus()", axis)
    page.mouse((1, 1), presses=False)
    page.press(*[Keys.ARROW_RIGHT] * 12)
    assert "91 nodes free. alpha: 27 free, 5 reserved; beta: 32 free" in axis.get_attribute("aria-valuetext")
    ActionChains(page.browser).scroll_from_origin(ScrollOrigin.from_element(page.canvas("beta")), 1200, 0).perform()
    page.shows("0 in view")

    page.go(booked)
    page.shows("1 in view")
    for place, name in ("..", ".."), ("id=%2F", "/"), ("id=R9.beta", "R9.beta"), ("%E0%A4%A", ""):
        page.go(place)
        assert "{" not in page.shows(f"There is no reservation {name}", "#panel")


def test_without_auth_it_only_reads(make_site, page):
    site = make_site(["alpha"])
    site.alpha.port = PORTS.take()
    site.alpha.configure(http=f"127.0.0.1:{site.alpha.port}")
    booked = site.start().alpha("create", "--nodes", 8, "--duration", "1h")["id"]
    page.open(site.alpha).shows("This page only reads", "header")
    page.click(booked)
    page.shows("History", "#panel")
    assert page.text("#actions") == "" and page.text("nav").split("\n") == ["Timeline", "Find room"]
    page.click("Find room")
    page.fill(nodes=2, duration="1h")
    page.click("Find room", "#panel")
    page.shows("Pick a time")
    requests = page.js("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(name.startswith(page.url) for name in requests) and all("end=" in name for name in requests if "/api/v1/timeline" in name)


def test_a_private_site_shows_busy_time_and_no_names(make_site, page):
    site, day = served(make_site(private=True)), midnight(2)
    book(site.alpha, day, day + DAY, "--nodes", "beta:6", "--name", "secret", "--for", "ana")
    page.open(site.alpha, "bob").show_day(day)
    assert page.numbers("beta", day + HOUR) == "2 free, 6 reserved"
    page.mouse(page.place("beta", day + 9 * HOUR, 0.3))
    text = page.shows("this site is private")
    assert "secret" not in text and "ana" not in text.split()
    page.open(site.alpha, "ana").shows("secret", "#list")
