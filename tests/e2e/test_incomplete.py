"""With a peer down, no answer looks whole when it is not."""

import csv
import json

import icalendar
import pytest

from rig import PORTS, Site, fetch, until

WINDOW = ["--start", "2031-03-01", "--duration", "10h"]
PERIOD = ["--start", "2031-03-01", "--end", "2031-04-01"]
QUERY = "start=2031-03-01&end=2031-04-01"

pytestmark = pytest.mark.xdist_group("incomplete")  # They share two sites.


def booked_site(folder):
    site, address = Site(folder / "site"), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address)
    site.get = lambda path: fetch(f"http://{address}{path}")
    try:
        site.start()
        site.alpha("create", "--nodes", "alpha:2", *WINDOW, "--name", "near", "--users", "ana", "--accounts", "physics")
        site.beta("create", "--nodes", "beta:3", "--start", "2031-03-05", "--duration", "10h", "--name", "next", "--users", "bob", "--accounts", "maths")
        site.gamma("create", "--nodes", "gamma:5", *WINDOW, "--name", "far", "--users", "bob", "--accounts", "maths")
        site.alpha("create", "--nodes", "alpha:1", *WINDOW, "--name", "gone")
        site.alpha("delete", "gone")
        yield site
    finally:
        site.close()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    yield from booked_site(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def lacking(tmp_path_factory):
    """Gamma is down, and it alone knows the reservation `far`."""
    for site in booked_site(tmp_path_factory.mktemp("lacking")):
        site.gamma.kill()
        until(lambda: "gamma" not in site.claims(), "gamma to be missed")
        yield site


def node_hours(rows):
    return sum(float(row["booked_node_hours"]) for row in rows)


def events(text):
    return sorted(str(event["summary"]).split()[0] for event in icalendar.Calendar.from_ical(text).walk("VEVENT") if event.get("status") != "CANCELLED")


def assert_refused(peer, *line, cure=""):
    text, error = peer.run(*line), peer.fails(3, *[word for word in line if word != "--csv"])
    assert (text.returncode, text.stdout, error["code"]) == (3, "", "incomplete")
    assert "gamma" in error["message"] and cure in error["message"] and "gamma" in text.stderr


def warned(peer, *line):
    result = peer.run(*line)
    assert result.returncode == 0 and "no answer from gamma" in result.stderr, result.stderr
    return result.stdout


def test_usage_is_whole_or_asked_to_be_partial(whole, lacking):
    assert node_hours(csv.DictReader(whole.alpha.run("usage", *PERIOD, "--csv").stdout.splitlines())) == 100
    for form in [], ["--csv"]:
        assert_refused(lacking.alpha, "usage", *PERIOD, *form, cure="--allow-partial")
    assert node_hours(csv.DictReader(warned(lacking.alpha, "usage", *PERIOD, "--csv", "--allow-partial").splitlines())) == 50
    assert node_hours(json.loads(warned(lacking.alpha, "usage", *PERIOD, "--json", "--allow-partial"))) == 50
    result = lacking.alpha.run("--json", "usage", *PERIOD, "--partitions", "alpha")
    assert (node_hours(json.loads(result.stdout)), result.stderr) == (20, "")


def test_the_calendar_is_whole_or_asked_to_be_partial(whole, lacking):
    assert events(whole.alpha.run("calendar").stdout) == ["far", "near", "next"]
    assert_refused(lacking.alpha, "calendar", cure="--allow-partial")
    assert events(warned(lacking.alpha, "calendar", "--allow-partial")) == ["near", "next"]


@pytest.mark.parametrize("line", [["show"], ["history"], ["hosts"], ["jobs"], ["delete"], ["alter", "--extend", "1h"]], ids=lambda line: line[0])
def test_a_name_is_not_said_to_be_unknown_while_its_peer_may_be_down(whole, lacking, line):
    assert_refused(lacking.alpha, line[0], "far", *line[1:])
    assert whole.alpha.fails(1, line[0], "nothing", *line[1:])["code"] == "not_found"


def test_what_is_known_is_still_shown(lacking):
    assert "FROM" in warned(lacking.alpha, "free", "--duration", "1h")
    assert [lacking.alpha("show", name)["name"] for name in ("near", "next")] == ["near", "next"]
    assert lacking.alpha.fails(3, "show", "R1.gamma")


@pytest.mark.parametrize("view", ["list", "timeline", "nodes", "cloud", "banner"])
def test_a_view_warns_or_with_complete_fails(whole, lacking, view):
    result = whole.alpha.run(view, "--complete")
    assert (result.returncode, result.stderr) == (0, "")
    assert_refused(lacking.alpha, view, "--complete")
    if view != "banner":  # That goes into the message of the day.
        warned(lacking.alpha, view)
        json.loads(warned(lacking.alpha, "--json", view))


@pytest.mark.parametrize("path, read, everything, part", [
    ("/calendar.ics?", events, ["far", "near", "next"], ["near", "next"]),
    (f"/api/usage?{QUERY}&", lambda body: node_hours(json.loads(body)), 100, 50),
], ids=["calendar", "usage"])
def test_http_gives_503_for_what_would_mislead(whole, lacking, path, read, everything, part):
    status, headers, body = whole.get(path.rstrip("?&"))
    assert (status, headers["Resv-Incomplete"], read(body)) == (200, None, everything)
    for more in "", "allow_partial=false":
        status, headers, body = lacking.get((path + more).rstrip("?&"))
        assert status == 503 and int(headers["Retry-After"]) > 0 and "gamma" in body and "allow_partial" in body
    status, headers, body = lacking.get(path + "allow_partial")
    assert (status, headers["Resv-Incomplete"], read(body)) == (200, "gamma", part)


@pytest.mark.parametrize("path", ["/api/list", "/api/timeline", "/api/nodes", "/api/cloud", "/banner"])
def test_http_marks_a_partial_view_or_with_complete_refuses_it(whole, lacking, path):
    for site, query, expected in (whole, "?complete", (200, None)), (lacking, "", (200, "gamma")):
        status, headers, _ = site.get(path + query)
        assert (status, headers["Resv-Incomplete"]) == expected
    status, headers, body = lacking.get(path + "?complete")
    assert status == 503 and headers["Retry-After"] and "gamma" in body
    assert path == "/banner" or json.loads(body)["error"]["code"] == "incomplete"


def test_http_does_not_say_404_for_a_name_that_may_exist(whole, lacking):
    for route in "show", "history", "hosts", "jobs":
        status, _, body = lacking.get(f"/api/{route}/far")
        assert (status, json.loads(body)["error"]["code"], whole.get(f"/api/{route}/nothing")[0]) == (503, "incomplete", 404)


def test_monitoring_goes_on_while_another_peer_is_down(lacking):
    status, headers, body = lacking.get("/metrics")
    assert (status, headers["Resv-Incomplete"]) == (200, "gamma") and 'resv_peer_up{peer="gamma"} 0' in body
    assert lacking.get("/healthz")[0] == lacking.get("/api/status")[0] == 200
    assert lacking.get(f"/api/usage?{QUERY}&partitions=alpha")[0] == 200


@pytest.mark.parametrize("query, flags, names", [
    ("users=ana", ["--users", "ana"], ["near"]),
    ("users=ana,bob&partitions=beta&partitions=gamma", ["--users", "ana,bob", "--partitions", "beta,gamma"], ["far", "next"]),
    ("start=2031-03-03", ["--start", "2031-03-03"], ["next"]),
    ("end=2031-03-03T00:00Z&users=bob&_=1", ["--end", "2031-03-03", "--users", "bob"], ["far"]),
    ("state=deleted", ["--state", "deleted"], ["gone"]),
    ("past", ["--past"], ["far", "gone", "near", "next"]),
])
def test_the_parameters_of_list_mean_what_its_flags_do(whole, query, flags, names):
    rows = json.loads(whole.get(f"/api/list?{query}")[2])
    assert sorted(row["name"] for row in rows) == names and rows == whole.alpha("list", *flags)


def test_the_other_paths_heed_their_parameters(whole):
    assert events(whole.get("/calendar.ics?users=bob&partitions=beta&added=by-a-proxy")[2]) == ["next"]
    for path, line in ((f"usage?{QUERY}&by=day&accounts=maths", ["usage", *PERIOD, "--by", "day", "--accounts", "maths"]),
                       (f"timeline?{QUERY}&partitions=beta", ["timeline", *PERIOD, "--partitions", "beta"]),
                       ("nodes?partitions=beta", ["nodes", "--partitions", "beta"])):
        assert json.loads(whole.get(f"/api/{path}")[2]) == whole.alpha(*line) != json.loads(whole.get(f"/api/{path.split('?')[0]}")[2])


@pytest.mark.parametrize("path, word", [
    ("/api/list?user=ana", "user"), ("/api/status?users=ana", "users"), ("/api/list?state=done", "state"), ("/api/list?users=", "users"),
    ("/api/list?start=soon", "start"), ("/api/list?start=2031-03-02&end=2031-03-01", "end"), ("/api/usage?by=week", "by"),
    ("/api/list?complete=maybe", "complete"), ("/calendar.ics?allow_partial=maybe", "allow_partial"),
    ("/api/usage?partitions=gama", "gama"), ("/calendar.ics?partitions=gama", "gama"),
])
def test_a_parameter_that_cannot_be_heeded_is_refused(whole, path, word):
    status, _, body = whole.get(path)
    assert status == 400 and f"'{word}'" in body, body
