"""Version 1 of the HTTP API: what it does for those who are signed in."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from api_rig import Client, DocumentClient, Stream, serve
from rig import BIN, PORTS, epoch, iso, until

SOON = {"nodes": 2, "start": "+1d", "duration": "1h"}


@pytest.fixture
def site(make_site):
    site = make_site(self_service={"max_nodes": 4})
    serve(site.alpha)
    serve(site.beta)
    site.start()
    site.tokens = {user: site.alpha("token", "--user", user)["token"] for user in ("root", "ana", "bob")}
    site.ops, site.ana, site.bob = (Client(site.alpha, token) for token in site.tokens.values())
    return site


def test_a_user_books_changes_and_gives_back(site):
    answer = site.ana.send("POST", "reservations", {**SOON, "name": "run 1", "release_idle": "30m", "mail": ["a@example.org"], "accounts": None})
    booked = answer.body
    assert (answer.status, booked["creator"], booked["users"], booked["node_count"], booked["release_idle"]) == (201, "ana", ["ana"], 2, "30m")
    assert site.ana(200, "GET", answer.headers["Location"]) == site.bob(200, "GET", "reservations/run%201") == site.gamma("show", booked["id"]) == booked

    path = f"reservations/{booked['id']}"
    assert site.ana(200, "PATCH", path, {"nodes": 4, "dry-run": True})["node_count"] == 4
    assert site.ana(200, "DELETE", f"{path}?dry_run")["dry_run"] and site.ana(200, "POST", "reservations?dry-run=1", SOON)["id"] is None
    assert site.gamma("list") == [booked]
    for method, body in ("PATCH", {"extend": "1h"}), ("DELETE", None):
        assert site.bob(403, method, path, body)["code"] == "not_allowed"
    assert site.ana(403, "POST", "reservations", {**SOON, "for": "bob"})["code"] == "not_allowed"
    assert site.ana(403, "POST", "reservations", {"maintenance": True, "all": True, "duration": "1h"})["code"] == "not_allowed"

    changed = Client(site.beta, site.tokens["ana"])(200, "PATCH", path, {"extend": "1h", "add_users": "s1", "managers": ["bob"], "mail": []})
    assert (epoch(changed["end"]) - epoch(booked["end"]), changed["users"], changed["managers"], changed.get("mail")) == (3600, ["ana", "s1"], ["bob"], None)
    assert site.bob(200, "PATCH", path, {"release": "alpha001", "remove-users": ["s1"]})["shards"][0]["nodes"] == "alpha002"
    assert site.bob(200, "DELETE", path)["state"] == "deleted"
    assert [(entry["user"], entry["action"]) for entry in site.ana(200, "GET", f"{path}/history")] == [
        ("ana", "create"), ("ana", "alter"), ("bob", "alter"), ("bob", "delete")]


def test_times_are_in_utc_or_the_zone_of_the_series(site):
    assert site.ops(201, "POST", "reservations", {**SOON, "start": "2031-07-01 08:00"})["start"] == "2031-07-01T08:00:00Z"
    site.ops(201, "POST", "reservations", {**SOON, "name": "class", "start": "2031-07-01 09:00", "tz": "Europe/Berlin", "repeat": "daily;COUNT=3"})
    site.ops(200, "PATCH", "reservations/class", {"occurrence": "2031-07-02", "start": "2031-07-02 12:00"})
    series = site.ops(200, "DELETE", "reservations/class?occurrence=2031-07-03")
    assert [window["start"] for window in series["occurrences"]] == ["2031-07-01T07:00:00Z", "2031-07-02T10:00:00Z"]
    assert [found["name"] for found in site.ops(200, "GET", "reservations?end=2031-07-01T09:30&tz=Europe/Berlin")["reservations"]] == ["class"]


def test_a_retry_key_books_once(site):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: site.ops(201, "POST", "reservations", SOON, Idempotency_Key="k")["id"], range(4)))
    assert ids == {site.alpha("create", "--nodes", 2, "--start", "+1d", "--duration", "1h", "--key", "k")["id"]} and len(site.alpha("list")) == 1
    assert site.ops(400, "POST", "reservations", {**SOON, "nodes": 3}, Idempotency_Key="k")["code"] == "key_reused"
    theirs = site.ana(201, "POST", "reservations", SOON, Idempotency_Key="k")
    ends = {site.ana(200, "PATCH", f"reservations/{theirs['id']}", {"extend": "1h"}, Idempotency_Key="longer")["end"] for _ in range(2)}
    assert theirs["id"] not in ids and ends == {iso(epoch(theirs["end"]) + 3600)}


def test_a_refusal_suggests_what_would_work(site):
    site.ops(201, "POST", "reservations", {**SOON, "nodes": 23, "duration": "2h"})
    refusal = site.ana(409, "POST", "reservations", SOON)
    assert refusal["code"] == "does_not_fit" and {"nodes": 1} in refusal["suggestions"]
    for suggestion in refusal["suggestions"]:
        site.ana(200, "POST", "reservations", {**SOON, **suggestion, "dry_run": True})
    assert {"request": True} in site.ana(403, "POST", "reservations", {**SOON, "nodes": 5})["suggestions"]
    assert [opening["node_count"] for opening in site.ops(200, "GET", "availability?start=%2B1d&duration=2h")] == [1, 24]
    site.beta.kill()
    site.gamma.kill()
    assert site.ana.send("PATCH", "reservations/nothing", {"extend": "1h"}).status == 503


def test_a_bad_body_names_its_field(site):
    path = f"reservations/{site.ops(201, 'POST', 'reservations', SOON)['id']}"
    bad = {"nodes": ["many", 0, -1, 1.5, 1e99, True, {}, [1]], "nodez": [1], "start": ["soon", "2020-01-01", 5, ["+1h", "+2h"]],
           "duration": ["10:30", "0s", 60],
           "name": ["x" * 201, "a\nb", "a\0b"], "reason": ["x" * 2001], "users": ["a;b\a", [None], ["x" * 201]], "tz": ["Mars/Olympus", "../../etc/passwd"],
           "partitions": ["nowhere"], "memory": ["4"], "require": ["a in ("], "repeat": ["often"], "spread": ["yes"], "dry-run": [1], "before": ["+3d"]}
    for method, where, base, more in ("POST", "reservations", SOON, {"for": ["", "a b"], "all": [True]}), ("PATCH", path, {"mail": []}, {"jobs": ["kill"]}):
        for field, values in (bad | more).items():
            for value in values:
                error = site.ops(400, method, where, {**base, field: value})
                assert error.get("field") == field, (method, value, error)
    for field in "hosts", "release":
        error = site.ops(400, "PATCH", path, {field: "@/etc/passwd"})
        assert error["field"] == field and "root" not in error["message"]
    assert [site.ops(400, "POST", "reservations", body)["field"] for body in ({"nodes": 1}, {"duration": "1h"})] == ["duration", "nodes"]
    assert site.ops(400, "POST", "reservations", {**SOON, "dry_run": True, "dry-run": False})["field"] == "dry-run"
    assert site.ops(400, "POST", f"{path}/reject", {})["field"] == "reason" and site.ops(400, "DELETE", f"{path}?dryrun")["field"] == "dryrun"
    for body in b"", b"[]", b"{", b'{"extend":"1h"}\0x', b'{"extend":"1h","extend":"2h"}', b'{"name":"\xff"}', b'{"\xff":1}', b"[" * 100000:
        assert site.ops(400, "PATCH", path, body)["code"] == "bad_input"
    for field, value in ("limit", 0), ("limit", 1001), ("cursor", "x"), ("state", "x"), ("partitions", "x"), ("user", "ana"), ("tz", "x"):
        assert site.ops(400, "GET", f"reservations?{field}={value}")["field"] == field
    assert site.ops(404, "GET", "nothing")["code"] == site.ops(404, "DELETE", "reservations/R9.beta")["code"] == "not_found"
    assert site.ops.send("PUT", path, {}).headers["Allow"] == "GET, PATCH, DELETE"
    assert len(site.alpha("list")) == 1 and site.alpha.actions(path.split("/")[1]) == ["create"]


def test_pages_give_each_reservation_once_while_the_list_changes(site):
    start = int(time.time()) + 86400
    for number in range(11):
        (site.ana if number % 2 else site.bob)(201, "POST", "reservations", {"nodes": 1, "start": iso(start - number // 3 * 3600), "duration": "1h"})
    listed, pages = [found["id"] for found in site.alpha("list")], [site.ana(200, "GET", "reservations?limit=4")]
    site.alpha("delete", listed[0])
    site.alpha("delete", listed[3])
    while pages[-1]["next"]:
        pages.append(Client(site.beta)(200, "GET", f"reservations?limit=4&cursor={pages[-1]['next']}"))
    assert [[found["id"] for found in page["reservations"]] for page in pages] == [listed[:4], listed[4:8], listed[8:]]
    hers = site.alpha("list", "--users", "ana", "--past")
    assert site.bob(200, "GET", "reservations?users=ana&past") == {"reservations": hers, "next": None, "complete": True}
    assert len(site.bob(200, "GET", "reservations?state=deleted")["reservations"]) == 2
    site.ops(201, "POST", "reservations", {**SOON, "name": "class", "users": "@nogroup"})
    assert [found["name"] for found in site.bob(200, "GET", "reservations?users=nobody")["reservations"]] == ["class"]
    site.gamma.kill()
    assert not site.bob(200, "GET", "reservations")["complete"] and site.bob(503, "GET", "reservations?complete")["code"] == "incomplete"


def test_without_auth_it_only_reads(make_site):
    peer = make_site(["alpha"]).alpha
    peer.port = PORTS.take()
    peer.configure(http=f"127.0.0.1:{peer.port}")
    peer.site.start()
    booked, client = peer("create", "--nodes", 1, "--duration", "1h"), Client(peer, "x", X_Remote_User="root", X_Resv_Proxy_Secret="")
    assert [found["id"] for found in client(200, "GET", "reservations")["reservations"]] == [booked["id"]] and client(200, "GET", "session")["read_only"]
    for method, path in ("POST", "reservations"), ("DELETE", f"reservations/{booked['id']}"), ("POST", "session"):
        assert "only reads" in client(401, method, path, SOON)["message"]
    assert peer.fails(1, "token")["code"] == peer.fails(1, "web")["code"] == "no_auth"


def test_another_author_s_client_finds_every_answer_in_the_document(site, folder):
    document = site.ana(200, "GET", "openapi.json")
    ops, ana, bob = site.tokens.values()
    with DocumentClient(document, folder, f"http://127.0.0.1:{site.alpha.port}") as call:
        def ask():
            return call(ana, 201, "createReservation", body={**SOON, "nodes": 10, "request": True, "reason": "paper", "managers": ["s1"]})["id"]
        call(None, 401, "createReservation", body=SOON)
        call(ana, 400, "createReservation", body={**SOON, "start": "soon"})
        call(ana, 403, "createReservation", body={**SOON, "nodes": 10})
        call(ana, 200, "createReservation", body={**SOON, "dry-run": True})
        call(ops, 201, "createReservation", body={**SOON, "repeat": "weekly", "for": "bob", "mail": "a@example.org"}, **{"Idempotency-Key": "k"})
        first, second = ask(), ask()
        call(ana, 403, "approveRequest", id=first, body={})
        call(ops, 409, "approveRequest", id=first, body={"nodes": 24})
        assert call(ops, 200, "approveRequest", id=first, body={"nodes": 8})["node_count"] == 8
        assert call(ops, 200, "rejectRequest", id=second, body={"reason": "no room"})["state"] == "rejected"
        call(bob, 403, "alterReservation", id=first, body={"extend": "1h"})
        call(ana, 200, "alterReservation", id=first, body={"add-users": ["bob"]})
        call(ops, 201, "createReservation", body={"maintenance": True, "all": True, "rolling": 8, "start": "+1d", "duration": "1h"})
        for operation in "showReservation", "showHistory", "listJobs", "deleteReservation":
            call(ana, 200, operation, id=first)
            call(ana, 404, operation, id="nothing")
        assert call(ana, 200, "listReservations", limit=1, start="now")["next"]
        call(ana, 200, "listReservations", state="rejected")
        for operation in "findRoom", "showTimeline", "showUsage", "showStatus", "listNodes", "showSession", "startSession", "endSession", "showDocument":
            call(ops, 200, operation)
        call(ana, 200, "listReservations", search="bob", kind="standing", ids="S1.alpha")
        call(ana, 200, "showReservation", id="S1.alpha", commands=True)
        call(ana, 200, "listPools")
        call(ana, 403, "runDoctor")
        call(None, 401, "runDoctor")
        site.gamma.kill()
        assert call(ops, 200, "runDoctor")["problems"][0]["code"] == "peer_down"
        assert [found["unknown"] for found in call(None, 200, "showOccupancy")] == [None, None, "it does not answer"]
        call(ops, 503, "showUsage")
        call(None, 200, "showStatus")
        assert call.seen | {"watchEvents"} == {operation["operationId"] for path in document["paths"].values() for operation in path.values()}


def test_the_document_has_just_the_keys_that_bodies_take(site):
    schemas = site.ops(200, "GET", "openapi.json")["components"]["schemas"]
    for method, path, schema in ("POST", "reservations", "Order"), ("PATCH", "reservations/x", "Change"):
        keys = set(schemas["Order"]["properties"]) | set(schemas["Change"]["properties"])
        taken = {key for key in keys if "unknown key" not in site.ops(400, method, path, {key: {}})["message"]}
        assert taken == set(schemas[schema]["properties"])


def test_the_stream_tells_of_requests_and_their_answers(site):
    stream = Stream(site.bob)
    asked = [site.ana(201, "POST", "reservations", {**SOON, "request": True})["id"] for _ in range(2)]
    site.beta("approve", asked[0])
    site.ops(200, "POST", f"reservations/{asked[1]}/reject", {"reason": "no room"})
    asked.append(site.ana(201, "POST", "reservations", {**SOON, "request": True, "start": "+3s"})["id"])
    events = stream.through("lapse")
    assert [[(event["event"], event["user"]) for event in events if event["id"] == id and event["event"] in ("request", "approve", "reject", "lapse")]
            for id in asked] == [[("request", "ana"), answer] for answer in (("approve", "root"), ("reject", "root"), ("lapse", None))]
    schema = site.bob(200, "GET", "openapi.json")["components"]["schemas"]["Event"]
    for event in events:
        assert set(event) == set(schema["properties"])
        jsonschema.validate({key: value for key, value in event.items() if value is not None or not schema["properties"][key].get("nullable")},
                            {"properties": schema["properties"]})

    stream.close()
    site.alpha("delete", asked[0])
    resumed = Stream(site.bob, Last_Event_ID=stream.last_id)
    assert {event["event"] for event in resumed.through("delete")} <= {"lapsed", "delete"}
    assert len(Stream(Client(site.beta), Last_Event_ID=resumed.last_id).through("reset")) == 1
    site.gamma.kill()
    resumed.through("peer-down", peer="gamma")


def test_at_a_private_site_each_stream_has_only_its_own(site):
    site.gamma.configure(private=True)
    site.gamma.reload()
    site.ops(201, "POST", "reservations", {**SOON, "name": "earlier"})
    until(lambda: site.bob(200, "GET", "reservations")["reservations"][0].get("hidden"), "alpha to hear of it")
    for _ in "with every peer", "with the private one down":
        streams = {name: Stream(client) for name, client in {"ana": site.ana, "ops": site.ops, "bob": site.bob, "visitor": Client(site.alpha)}.items()}
        order = {**SOON, "name": f"secret {len(site.alpha('list'))}", "reason": "secret", "partitions": "alpha"}
        asked = site.ana(201, "POST", "reservations", {**order, "name": "", "request": True})["id"]
        booked = site.ana(201, "POST", "reservations", order)["id"]
        for name in "ana", "ops":
            events = streams[name].through("create")
            assert (events[-1]["name"], events[-1]["user"]) == (order["name"], "ana") and asked in [event["id"] for event in events]
        last = site.bob(201, "POST", "reservations", {**SOON, "nodes": 1, "start": "+2d"})["id"]
        for name, event in ("bob", "create"), ("visitor", "change"):
            events = streams[name].through(event, id=last)
            assert [found["event"] for found in events if found["id"] == booked] == ["change"]
            assert not re.search(f"secret|ana|{asked}", json.dumps(events))
        if site.gamma.process:
            site.gamma.kill()
    for path in "reservations?past&foreign", f"reservations/{booked}", f"reservations/{booked}/history", "timeline", "usage?allow_partial", "/api/list":
        assert not re.search(r"secret|\bana\b", json.dumps(site.bob.send("GET", path).body)), path
    assert order["name"] in [found["name"] for found in site.ana(200, "GET", "/api/list")]


def test_two_hundred_streams_share_one_poller(site):
    def messages_in(seconds):
        before, began = site.alpha.status()["messages"], time.monotonic()
        until(lambda: time.monotonic() > began + seconds, "the time to pass")
        return site.alpha.status()["messages"] - before
    streams = [Stream(site.ana) for _ in range(200)]
    booked = site.bob(201, "POST", "reservations", SOON)
    assert all(stream.through("create")[-1]["id"] == booked["id"] for stream in streams)
    assert messages_in(2) < 50  # One poll asks two peers, twice a second.
    # The first may have waited in the socket for seconds.
    until(lambda: abs(epoch(streams[0].through("heartbeat")[-1]["time"]) - time.time()) < 5, "a heartbeat with the present time")
    streams += [Stream(site.ana) for _ in range(56)]
    assert "streams" in site.ana(429, "GET", "events")["message"]
    Stream(site.bob).close()


def test_apply_takes_managers(site, folder):
    for managers, action in (["prof"], "create"), (["@staff", "prof"], "alter"), ([], "alter"):
        entry = {**SOON, "name": "class", "start": "2031-03-01 08:00", "users": "s1", "managers": managers}
        (folder / "file.json").write_text(json.dumps({"name": "teaching", "tz": "UTC", "reservations": [entry]}))
        assert [step["action"] for step in site.alpha("apply", folder / "file.json")] == [action]
        assert site.alpha("show", "class").get("managers", []) == managers and not site.alpha("apply", folder / "file.json")


def test_a_repeated_deletion_means_the_same_reservation(site):
    own, other = (client(201, "POST", "reservations", {**SOON, "name": "twin"})["id"] for client in (site.ops, site.ana))
    site.ops(200, "PATCH", "reservations/twin", {"extend": "1h"}, Idempotency_Key="k")
    assert [site.ops(200, "DELETE", "reservations/twin", Idempotency_Key="k")["id"] for _ in range(2)] == [own, own]
    assert [each["id"] for each in site.gamma("list")] == [other]


def test_a_refusal_names_the_key_as_it_was_written(site):
    for key, value in ("node_count", 2), ("dry_run", "perhaps"), ("release_idle", "soon"), ("release-idle", "soon"):
        refusal = site.ana(400, "POST", "reservations", {**SOON, key: value})
        assert refusal["field"] == key and key in refusal["message"]


def test_anyone_may_ask_what_is_free(make_site, as_nobody):
    site = make_site()
    site.alpha.port = PORTS.take()
    site.alpha.configure(http=f"127.0.0.1:{site.alpha.port}")
    site.start().alpha("create", "--nodes", 20, "--duration", "2h")
    visitor = Client(site.alpha)
    for found in visitor(200, "GET", "availability?duration=1h"), site.alpha("free", "--duration", "1h", **as_nobody):
        assert [opening["node_count"] for opening in found] == [4, 24]
    assert site.alpha.fails(1, "create", "--nodes", 1, "--duration", "1h", "--dry-run", **as_nobody)["code"] == "not_allowed"
    assert visitor(401, "POST", "reservations", SOON)["code"] == "not_signed_in" and len(site.alpha("list")) == 1


def test_users_of_a_private_site_can_sign_in(site):
    site.alpha.configure(private=True)
    site.alpha.reload()
    assert [(each["user"], each["operator"]) for each in (client(200, "POST", "session") for client in (site.ana, site.ops))] == [
        ("ana", False), ("root", True)]


def test_doctor_finds_keys_that_differ_or_cannot_be_used(site):
    def problems():
        return [problem["code"] for problem in json.loads(site.gamma.run("doctor", "--json").stdout)["problems"]]
    assert problems() == []
    (site.beta.folder / "jwt.key").write_bytes(b"another key, which is long enough too")
    site.beta.reload()
    assert problems() == ["token_key_differs"]
    (site.beta.folder / "jwt.key").chmod(0o644)
    site.beta.reload()
    assert problems() == ["bad_config"]
    assert subprocess.run([BIN / "resvd", "--check", "--config", site.beta.config], capture_output=True, check=False).returncode == 2


def test_a_name_with_no_account_books_nothing_in_a_real_scheduler(slurm, make_site):
    site = make_site(slurm=slurm, self_service={})
    serve(site.alpha)
    site.start()
    ghost, known = (Client(site.alpha, site.alpha("token", "--user", user)["token"]) for user in ("ghost", "games"))
    for more in {}, {"request": True}:
        assert "no account" in ghost(403, "POST", "reservations", {**SOON, "users": ["games"], **more})["message"]
        known(201, "POST", "reservations", {**SOON, **more})
