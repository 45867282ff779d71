"""Who gets into the HTTP API, and its limits."""

import contextlib
import json
import re
import select
import socket
import time

import jwt
import pytest

from api_rig import KEY, PROXY_SECRET, Client, Stream, serve, write_secret
from rig import PATIENCE, epoch, until

ORDER = {"nodes": 1, "start": "+1d", "duration": "1h"}


@pytest.fixture
def peer(make_site):
    site = make_site(["alpha"], self_service={})
    serve(site.alpha, max_lifespan="2d")
    return site.start().alpha


def sign(key=KEY, algorithm="HS256", **claims):
    claims = {"sub": "ana", "exp": time.time() + 600, **claims}
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, key, algorithm)


def test_a_token_is_for_its_caller(peer, as_nobody):
    token = peer.run("token", "--lifespan", "90m", **as_nobody).stdout.strip()
    claims = jwt.decode(token, KEY, ["HS256"])
    assert (claims["sub"], claims["exp"] - claims["iat"]) == ("nobody", 5400)
    assert Client(peer, token)(200, "GET", "session")["operator"] is False and Client(peer, peer("token")["token"])(200, "GET", "session")["operator"]
    assert peer.fails(1, "token", "--user", "root", **as_nobody)["code"] == "not_allowed"
    for flags in ("--lifespan", "3d"), ("--lifespan", "0s"), ("--user", "@staff"), ("--user", ""):
        peer.fails(2, "token", *flags)
    peer.configure(operators=["@nogroup"])
    peer.reload()
    assert Client(peer, token)(200, "GET", "session")["operator"]


def test_only_a_good_token_gets_in(peer):
    head, claims, signature = sign().split(".")
    bad = [sign(exp=time.time() - 1), sign(exp=None), sign(exp="never"), sign(sub=None), sign(sub=""), sign(sub=0), sign(sub="root\0"),
           sign(nbf=time.time() + 600), sign(aud="another"), sign(b"x" * 32), sign(KEY.strip()), sign(algorithm="HS512"), sign(None, "none"),
           f"{head}.{claims}.", f"{head}.{claims}", f"{head}.{sign(sub='root').split('.')[1]}.{signature}", f"{head}.{claims}.{signature[:-1]}",
           "..", "x" * 9000]
    for token in bad:
        for client in Client(peer, token), Client(peer, Cookie=f"resv_session={token}"):
            answer = client.send("POST", "reservations", ORDER)
            assert (answer.status, answer.headers["WWW-Authenticate"][:6]) == (401, "Bearer"), token
            assert ("Max-Age=0" in answer.headers.get("Set-Cookie", "")) == ("Cookie" in client.headers)
            client(401, "GET", "reservations")
    Client(peer)(401, "POST", f"reservations?token={sign()}", ORDER)
    assert not peer("list") and Client(peer, sign(aud=["resv"]))(201, "POST", "reservations", ORDER)["creator"] == "ana"
    assert "eyJ" not in peer.log()


def test_a_stream_ends_with_its_token_or_the_key(peer):
    def open_briefly():
        token = peer("token", "--lifespan", "2s")
        try:
            return Stream(Client(peer, token["token"]))
        except AssertionError:
            assert time.time() >= epoch(token["expires"]), "a good token was refused"
    brief, lasting = until(open_briefly, "a stream to open before its token expires"), Stream(Client(peer, sign()))
    assert not list(brief)
    write_secret(peer.folder / "jwt.key", b"n" * 32)
    peer.reload()
    peer("create", "--nodes", 1, "--duration", "1h")
    assert "create" not in [event["event"] for event in lasting]
    Client(peer, sign())(401, "GET", "session")
    assert Client(peer, peer("token")["token"])(200, "GET", "session")["user"] == "root"


def test_a_weak_or_open_key_lets_no_one_in(peer):
    (peer.folder / "jwt.key").chmod(0o644)
    peer.reload()
    Client(peer, sign())(401, "POST", "reservations", ORDER)
    assert "chmod 600" in peer.log() and "chmod 600" in peer.fails(1, "token")["message"]
    peer.stop()
    (peer.folder / "jwt.key").unlink()
    write_secret(peer.folder / "jwt.key", b"x" * 31)
    peer.launch()
    assert peer.process.wait(PATIENCE) != 0 and "under 32 bytes" in peer.log()
    peer.process = None


def test_a_proxy_must_prove_itself(peer):
    for secret in {}, {"X_Resv_Proxy_Secret": ""}, {"X_Resv_Proxy_Secret": PROXY_SECRET[:-1]}, {"X_Resv_Proxy_Secret": PROXY_SECRET + "0"}:
        Client(peer, X_Remote_User="root", **secret)(401, "POST", "reservations", ORDER)
    proxy = Client(peer, X_Resv_Proxy_Secret=PROXY_SECRET)
    proxy(401, "POST", "reservations", ORDER)
    proxy(401, "POST", "reservations", ORDER, X_Remote_User="root", x_remote_user="ana")
    assert not peer("list") and proxy(201, "POST", "reservations", ORDER, X_Remote_User="ana", Authorization="Basic YTpi")["creator"] == "ana"


def test_a_link_only_signs_in_and_no_token_renews_itself(peer):
    page, token = peer("web")["url"].split("#token=")
    assert page == f"http://127.0.0.1:{peer.port}/" and jwt.decode(token, KEY, ["HS256"])["exp"] <= time.time() + 300
    Client(peer, token)(401, "POST", "reservations", ORDER)
    cookie = Client(peer, token).send("POST", "session").headers["Set-Cookie"]
    assert re.fullmatch(r"resv_session=[\w.-]+; Max-Age=28[78]\d\d; Path=/; HttpOnly; SameSite=Strict", cookie)
    assert Client(peer, Cookie=f"a=b; {cookie.split(';')[0]}; c")(200, "GET", "session")["user"] == "root"
    cookie = Client(peer, sign()).send("POST", "session", X_Forwarded_Proto="https").headers["Set-Cookie"]
    assert re.fullmatch(r"__Host-resv_session=[\w.-]+; Max-Age=(59\d|600); .*; Secure", cookie)


def test_another_site_cannot_use_a_cookie_or_the_proxy(peer):
    own = f"http://127.0.0.1:{peer.port}"
    for client in Client(peer, Cookie=f"resv_session={sign()}"), Client(peer, X_Remote_User="ana", X_Resv_Proxy_Secret=PROXY_SECRET):
        booked = client(201, "POST", "reservations", ORDER, Origin=own)
        path = f"reservations/{booked['id']}"
        for headers in {"Origin": "http://evil.example"}, {"Origin": "null"}, {"Origin": f"{own}1"}, {"Sec_Fetch_Site": "same-site"}:
            for method, where in ("POST", "reservations"), ("PATCH", path), ("DELETE", path), ("DELETE", "session"):
                assert client(403, method, where, ORDER, **headers)["code"] == "cross_site"
        for kind in "text/plain", "application/x-www-form-urlencoded", "text/plain; application/json":
            client(403, "POST", "reservations", ORDER, Content_Type=kind)
        assert "Access-Control-Allow-Origin" not in client.send("OPTIONS", "reservations", Origin="http://evil.example").headers
        assert peer("list") == [booked]
        client(200, "DELETE", path, Sec_Fetch_Site="same-origin")


def test_a_large_body_is_refused(peer):
    client, body = Client(peer, sign()), json.dumps(ORDER).encode()
    client(201, "POST", "reservations", body.ljust(256 << 10))
    for large in body.ljust((256 << 10) + 1), body.ljust(20 << 20), iter([body] + [b" " * 65536] * 8):
        assert client(413, "POST", "reservations", large)["code"] == "too_large"
    assert len(peer("list")) == 1


def test_one_caller_s_flood_slows_only_them(peer):
    ana, began = Client(peer, sign()), time.monotonic()
    count, refusal = next((count, answer) for count in range(3000) if (answer := ana.send("GET", "nothing")).status == 429)
    assert 300 <= count <= 301 + 30 * (time.monotonic() - began) and refusal.headers["Retry-After"] == "1"
    Client(peer, sign(sub="bob"))(201, "POST", "reservations", ORDER)
    Client(peer)(200, "GET", "status")
    until(lambda: ana.send("GET", "status").status == 200, "her next turn")


def test_slow_and_idle_clients_are_dropped_and_others_served(peer):
    with contextlib.ExitStack() as stack:
        def connect():
            return stack.enter_context(socket.create_connection(("127.0.0.1", peer.port), PATIENCE))

        def is_dropped(connection):
            poller = select.poll()
            poller.register(connection, select.POLLIN)
            return poller.poll(0)
        idle = [connect() for _ in range(950)]
        Client(peer, sign())(201, "POST", "reservations", ORDER)
        until(lambda: sum(map(bool, map(is_dropped, idle))) >= 50, "the idle ones to make room", timeout=10)
        stack.close()
        slow, began = connect(), time.monotonic()
        slow.sendall(f"POST /api/v1/reservations HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {sign()}\r\nContent-Length: 100000\r\n\r\n".encode())
        with contextlib.suppress(ConnectionError):
            until(lambda: is_dropped(slow) or slow.sendall(b" "), "the slow one to be dropped")
        assert 8 < time.monotonic() - began < 25
    assert len(Client(peer)(200, "GET", "reservations")["reservations"]) == 1
