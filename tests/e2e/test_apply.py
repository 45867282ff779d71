"""resv apply."""

import json

import pytest

RUN = {"name": "run", "nodes": 10, "start": "2031-03-01 08:00", "duration": "4h", "users": ["ana"], "reason": "é"}
WORKS = {"name": "works", "maintenance": True, "all": True, "start": "2031-04-01 06:00", "end": "2031-04-01 16:00"}
WEEKLY = {"name": "class", "hosts": "beta[001-002]", "start": "2031-05-05 09:00", "duration": "2h", "repeat": "weekly;COUNT=3", "users": "@lab"}


@pytest.fixture
def write(folder):
    def writer(*entries, name="site", encoding="utf-8", newline="\n"):
        text = "// kept in git\n" + json.dumps({"name": name, "tz": "Europe/Berlin", "reservations": entries}, indent=1, ensure_ascii=False)
        (folder / "file.json").write_text(text, encoding=encoding, newline=newline)
        return folder / "file.json"
    return writer


def steps(peer, file, *flags):
    return [(step["action"], step["name"]) for step in peer("apply", file, *flags)]


def by_name(peer):
    return {found["name"]: found for found in peer("list")}


def test_it_makes_the_site_match_and_is_safe_to_repeat(site, write):
    site.alpha("create", "--nodes", 1, "--duration", "1h", "--name", "by-hand")
    file = write(RUN, WORKS, WEEKLY, {**RUN, "name": "over", "start": "2020-01-01 08:00"})
    assert "create run\n    2031-03-01 07:00 to 11:00 UTC" in site.alpha.run("apply", file, "--dry-run").stdout and len(site.alpha("list")) == 1
    assert steps(site.alpha, file) == [("create", "run"), ("create", "works"), ("create", "class")]
    first = by_name(site.beta)
    for encoding, newline in ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"):
        assert not steps(site.beta, write(RUN, WORKS, WEEKLY, encoding=encoding, newline=newline))
    assert not steps(site.beta, write(name="another"))

    site.gamma("alter", "works", "--extend", "1h")
    file = write({**RUN, "nodes": 12.0, "start": "2031-03-01 09:00", "reason": ""}, WORKS, {**WEEKLY, "duration": "3h", "repeat": "weekly;COUNT=4"})
    assert steps(site.gamma, file) == [("alter", "run"), ("alter", "works"), ("alter", "class")] and not steps(site.gamma, file)
    now = by_name(site.beta)
    assert [now["run"].get(key) for key in ("id", "node_count", "end", "reason")] == [first["run"]["id"], 12, "2031-03-01T12:00:00Z", None]
    assert now["works"]["end"] == first["works"]["end"] and len(now["class"]["occurrences"]) == 4
    assert len(steps(site.alpha, write())) == 3 and list(by_name(site.alpha)) == ["by-hand"]


def test_one_that_has_begun_is_booked_from_now(site, write):
    begun = {"name": "long", "nodes": 1, "start": "2020-01-01 00:00", "end": "2031-01-01 00:00", "users": "ana"}
    assert steps(site.alpha, write(begun)) == [("create", "long")] and not steps(site.alpha, write(begun))
    assert steps(site.alpha, write({**begun, "end": "2031-02-01 00:00"})) == [("alter", "long")]
    assert site.alpha("show", "long")["end"] == "2031-01-31T23:00:00Z"


def test_a_mistake_anywhere_changes_nothing(site, write):
    for entry, cause in [({"start": "tomorrow 08:00"}, "depends on when"), ({"nodez": 1}, "nodes"), ({"name": "works"}, "name of its own"),
                         ({"duration": "10:30"}, "file.json: run: "), ({"users": []}, "users"), ({"all": True}, "maintenance")]:
        assert cause in site.alpha.fails(2, "apply", write(WORKS, {**RUN, **entry}))["message"]
    site.gamma.kill()
    assert site.alpha.fails(1, "apply", write(RUN))["code"] == "partition_unavailable"
    assert not site.alpha("list")


def test_it_leaves_a_strangers_reservations_alone(make_site, write, as_nobody):
    site = make_site(self_service={"max_nodes": 4}).start()
    course = {**RUN, "name": "course"}
    small = {**course, "nodes": 1, "users": "nobody"}
    file = write(small, {**small, "name": "private"})
    assert [step["action"] for step in site.beta("apply", file, **as_nobody)] == ["create", "create"]
    theirs = site.alpha("list")

    # The operator's file has the same name as the user's, and a reservation of the same name.
    assert steps(site.alpha, write(course)) == [("create", "course")]
    ours = site.alpha("show", "course")
    assert (ours["node_count"], ours["creator"]) == (10, "root")
    assert site.gamma.fails(1, "delete", ours["id"], **as_nobody)["code"] == "not_allowed"

    theirs.append(site.gamma("create", "--nodes", 1, "--start", "2031-06-01", "--duration", "1h", "--name", "course", **as_nobody))
    assert steps(site.gamma, write({**course, "nodes": 11})) == [("alter", "course")]
    assert site.alpha("show", ours["id"])["node_count"] == 11
    assert not site.beta("apply", write(small, {**small, "name": "private"}), **as_nobody)
    assert steps(site.alpha, write()) == [("delete", "course")] and site.alpha("list") == theirs


def test_it_takes_over_what_an_operator_booked_and_resets_what_the_file_leaves_out(site, write):
    booked = site.alpha("create", "--nodes", 2, "--start", "2031-03-01T07:00Z", "--duration", "1h", "--name", "run",
                        "--require", "!slow", "--mail", "a@example.org")
    assert steps(site.beta, write(RUN)) == [("alter", "run")] and not steps(site.beta, write(RUN))
    assert [site.alpha("show", booked["id"]).get(key) for key in ("node_count", "users", "require", "mail")] == [10, ["ana"], None, None]
