"""The HTTP routes that only read."""

import contextlib
import datetime
import json
import os
import pathlib
import pwd
import socket
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import icalendar
import pytest

from rig import NAMES, PORTS, ROOT, until

HTML = "<img src=x onerror=document.title='owned'>"


@pytest.fixture
def served(make_site):
    site, address = make_site(), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address)
    site.alpha.env["TZ"] = "UTC"
    site.url = f"http://{address}"
    site.start().beta("create", "--nodes", 12, "--start", "+1d", "--duration", "1d", "--name", HTML, "--reason", "a; b, \\n")
    return site


def get(site, path, method="GET"):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urllib.request.Request(site.url + path, method=method), timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def api(site, path):
    status, body = get(site, f"/api/{path}")
    assert status == 200, body
    return json.loads(body)


def test_the_routes_give_what_was_booked(served):
    day = datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days=5)
    start, end, user = f"{day}T08:00:00Z", f"{day}T12:00:00Z", pwd.getpwuid(os.geteuid()).pw_name
    served.alpha("create", "--hosts", "alpha[001-003]", "--start", start, "--end", end, "--name", "run 1", "--users", "ana", "--accounts", "lab")
    served.gamma("maint", "--hosts", "gamma008", "--start", end, "--duration", "1h", "--reason", "new fans")
    served.alpha("alter", "run 1", "--reason", "a; b, \\n")

    shown = api(served, "show/run%201")
    assert [shown[key] for key in ("id", "state", "start", "end", "node_count", "users", "creator")] == ["R1.alpha", "confirmed", start, end, 3, ["ana"], user]
    assert [(found["id"], found["node_count"]) for found in api(served, "list")] == [("R1.beta", 12), ("R1.alpha", 3), ("M1.gamma", 1)]
    assert api(served, "hosts/R1.alpha") == ["alpha001", "alpha002", "alpha003"]
    assert [(entry["user"], entry["action"]) for entry in api(served, "history/R1.alpha")] == [(user, "create"), (user, "alter")]
    assert api(served, "jobs/R1.alpha") == api(served, "cloud") == []
    assert sorted((found["nodes"], found["state"]) for found in api(served, "nodes")) == [(f"{name}[001-008]", "free") for name in NAMES]
    status = api(served, "status")
    assert status["peer"] == "alpha"
    assert sorted((peer["name"], peer["up"], peer["node_count"]) for peer in status["peers"]) == [(name, True, 8) for name in NAMES]
    assert [row["booked_node_hours"] for row in api(served, "usage") if row["account"] == "lab"] == [12]
    assert api(served, "timeline")["windows"][1] == {
        "id": "R1.alpha", "name": "run 1", "kind": "advance", "state": "confirmed", "start": start, "end": end, "node_counts": {"alpha": 3},
        "users": ["ana"], "accounts": ["lab"]}

    assert get(served, "/banner") == (200, f"Maintenance on 1 node of gamma from {day} 12:00 UTC until {day} 13:00 UTC: new fans\n")
    events = icalendar.Calendar.from_ical(get(served, "/calendar.ics")[1]).walk("VEVENT")
    assert [event["summary"] for event in events] == [f"{HTML} (12 nodes)", "run 1 (3 nodes)", "Maintenance: M1.gamma (1 node)"]
    assert [events[1].decoded(key).strftime("%FT%TZ") for key in ("dtstart", "dtend")] == [start, end]
    assert events[1]["description"].startswith("R1.alpha, for ana\na; b, ")


def test_it_only_reads_and_says_what_is_missing(served):
    for path in "/api/delete/R1.beta", "/api/show/--help", "/api/show", "/api/show/", "/api/list/R1.beta", "/nothing":
        assert get(served, path)[0] == 404, path
    assert [get(served, "/api/show/R1.beta", method)[0] for method in ("POST", "PATCH", "DELETE", "HEAD")] == [405, 405, 405, 200]
    status, body = get(served, "/api/show/R9.beta")
    assert (status, json.loads(body)["error"]["code"]) == (404, "not_found")
    assert get(served, "/api/show/%FF")[0] == 400 and get(served, "/healthz") == (200, "ok\n")
    assert api(served, "show/R1.beta")["state"] == "confirmed"


def test_no_process_is_started_for_a_request(served):
    """The kernel adds the page faults of each child that has ended to its parent's count, and no process runs without any."""
    def faults_of_children():
        return int(pathlib.Path(f"/proc/{served.alpha.process.pid}/stat").read_text().rpartition(")")[2].split()[8])
    paths = ["/metrics", "/calendar.ics", "/banner", "/healthz", *(f"/api/{word}" for word in ("list", "status", "nodes", "cloud", "usage", "timeline")),
             *(f"/api/{word}/R1.beta" for word in ("show", "history", "hosts", "jobs"))] * 3
    before = faults_of_children()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda path: get(served, path)[0], paths)) == [200] * len(paths)
    assert faults_of_children() == before


def test_prometheus_takes_the_metrics_and_the_rules(served):
    served.gamma.kill()
    text = until(lambda: 'resv_peer_up{peer="gamma"} 0' in (found := get(served, "/metrics")[1]) and found, "gamma to be down")
    assert 'resv_reservations{state="confirmed"} 1' in text and get(served, "/healthz")[0] == 200
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", ROOT / "examples/alerts.yml"], check=True)
    assert all(f"# TYPE {word} " in text
               for word in (ROOT / "examples/alerts.yml").read_text().replace("(", " ").replace(")", " ").replace("{", " ").split() if word.startswith("resv_"))


def test_healthz_fails_with_the_scheduler(make_site):
    site, address = make_site(["alpha"]), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address, scheduler={"type": "slurm", "bin": "no-such-folder"})
    site.url = f"http://{address}"
    site.alpha.start()
    until(lambda: get(site, "/healthz")[0] == 503, "it to fail")


def test_healthz_answers_while_many_connections_close_at_once(served):
    for _ in range(5):
        with contextlib.ExitStack() as stack:
            for _ in range(64):
                viewer = stack.enter_context(socket.create_connection(("127.0.0.1", int(served.url.rpartition(":")[2]))))
                viewer.sendall(b"GET /api/timeline HTTP/1.1\r\nHost: x\r\n\r\n")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(served.url + "/healthz", timeout=10) as answer:
            assert answer.read() == b"ok\n"


def test_a_calendar_always_has_a_component_and_its_own_uids(served, make_site):
    other = make_site(["beta"])
    empty = icalendar.Calendar.from_ical(other.start().beta.run("calendar").stdout)
    assert [component.name for component in empty.subcomponents] == ["VTIMEZONE"]
    assert other.beta("create", "--nodes", 1, "--start", "+1d", "--duration", "1h")["id"] == "R1.beta"
    here, by_command, there = (str(icalendar.Calendar.from_ical(text).walk("VEVENT")[0]["uid"]) for text in (
        get(served, "/calendar.ics")[1], served.gamma.run("calendar").stdout, other.beta.run("calendar").stdout))
    assert here == by_command != there


def test_the_banner_names_just_the_nodes_that_close(make_site):
    site = make_site()
    site.gamma.configure(scheduler={"type": "builtin", "nodes": []})
    site.start()
    for flags, place in ((["--all"], "alpha, beta"), (["--hosts", "alpha[001-002],beta001"], "3 nodes of alpha, beta"),
                         (["--all", "--rolling", 4], "alpha, beta, 4 nodes at a time,")):
        works = site.alpha("maint", *flags, "--start", "+1d", "--duration", "1h")["id"]
        assert site.beta.run("banner").stdout.startswith(f"Maintenance on {place} from ")
        assert site.beta.run("banner", "--partitions", "gamma").stdout == ""
        site.alpha("delete", works)
