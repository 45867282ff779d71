"""resv with a client file, against peers with the built-in scheduler and munged daemons of the test's own."""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

import rig
import wire
from login_wire import Connection, Munge, encode, failure, frame
from rig import PORTS, until

BOOK = ("create", "--nodes", "gamma:1", "--duration", "1h")


class Login(rig.Peer):
    """Commands that run with the client file."""

    def __init__(self, site, munge):
        self.site, self.munge, self.config, self.home = site, munge, site.folder / "client.json", site.folder / "home"
        self.config.write_text(json.dumps(site.alpha("client-conf")))
        self.servers = {server["name"]: server for server in self.settings()["servers"]}

    def run(self, *arguments, env=None, **options):
        return super().run(*arguments, env={"HOME": str(self.home), **(env or {})}, **options)

    def port(self, name):
        return "127.0.0.1", int(self.servers[name]["address"].split(":")[1])

    def ask(self, request):
        with Connection(self.servers["alpha"]) as connection:
            return connection.ask(self.munge.encode(connection.payload(request)), request)


@pytest.fixture
def start_munge(folder):
    started = []

    def start(key=b"k" * 32):
        started.append(Munge(folder / f"munge{len(started)}", key))
        return started[-1].start()
    yield start
    for munge in started:
        munge.stop()


def serve(site, munge):
    for peer in site:
        peer.configure(clients={"listen": f"127.0.0.1:{PORTS.take()}", "munge_socket": str(munge.socket)})
    return Login(site.start(), munge)


@pytest.fixture
def login(make_site, start_munge):
    return serve(make_site(self_service={"max_nodes": 3}, horizon="20d"), start_munge())


@contextlib.contextmanager
def frozen(peer):
    peer.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        peer.process.send_signal(signal.SIGCONT)


def test_client_conf_lists_the_peers_that_serve_clients(site, start_munge):
    assert site.alpha.fails(1, "client-conf")["code"] == "no_server"
    ports, munge = [PORTS.take(), PORTS.take()], start_munge()
    for peer, host, port in zip((site.beta, site.gamma), ("*", "0.0.0.0"), ports):
        peer.configure(clients={"listen": f"{host}:{port}", "munge_socket": str(munge.socket)})
        peer.reload()
        peer.await_log("serving clients")
    keys = {peer["name"]: peer["key"] for peer in json.loads((site.folder / "cluster.json").read_text())["peers"]}
    printed = site.gamma.run("client-conf").stdout
    assert json.loads(printed)["servers"] == [{"name": "gamma", "address": f"127.0.0.1:{ports[1]}", "key": keys["gamma"]},
                                              {"name": "beta", "address": f"127.0.0.1:{ports[0]}", "key": keys["beta"]}]
    file = site.folder / "client.json"
    file.write_text(printed)
    assert "R1.gamma" in rig.run(*BOOK, env={"RESV_CONFIG": str(file)}).stdout

    settings = site.gamma.settings()
    del settings["clients"]
    site.gamma.config.write_text(json.dumps(settings))
    site.gamma.reload()
    assert "R1.beta" in rig.run("--config", file, *BOOK).stdout

    site.gamma.stop()
    assert site.alpha.fails(3, "client-conf")["code"] == "incomplete"
    assert [server["name"] for server in site.alpha("client-conf", "--allow-partial")["servers"]] == ["beta"]


def test_mistakes_in_the_files_are_named(login):
    for command in (["doctor"], ["backup", login.home], ["check"], ["peer", "retire", "beta"], ["slurm-conf"], ["client-conf"], ["restore", "--lost"]):
        assert login.fails(2, *command)["code"] == "needs_peer"
    check = [rig.BIN / "resvd", "--check", "--config"]
    assert "a login node's file" in subprocess.run([*check, login.config], capture_output=True, text=True, check=False).stderr
    beta = login.site.beta
    for clients, words in (({}, "listen"), ({"listen": "7402"}, "HOST:PORT"), ({"listen": "a:1", "munge": ""}, "munge_socket")):
        beta.configure(clients=clients)
        assert words in subprocess.run([*check, beta.config], capture_output=True, text=True, check=False).stderr
    beta.stop()
    beta.configure(clients={"listen": login.servers["alpha"]["address"]})
    beta.launch()
    assert beta.process.wait(rig.PATIENCE) == 1 and "cannot serve clients" in beta.log()
    beta.process = None
    login.configure(servers=[{**login.servers["alpha"], "key": "short"}])
    assert "Z85" in login.fails(2, "list")["message"]


def test_a_user_has_the_rights_and_the_settings_of_the_peer(login, as_nobody):
    booked = login(*BOOK, **as_nobody)
    assert booked["creator"] == "nobody"
    assert login.fails(1, "create", "--nodes", 4, "--duration", "1h", **as_nobody)["code"] == "not_allowed"
    assert login.fails(1, "delete", login(*BOOK)["id"], **as_nobody)["code"] == "not_allowed"
    free = ("free", "--start", rig.iso(time.time() + 86400), "--duration", "1h")
    assert login(*free, **as_nobody) == login.site.alpha(*free, **as_nobody) != login(*free)
    series = login("create", "--nodes", 1, "--start", "+1h", "--duration", "1h", "--repeat", "daily")
    assert len(series["occurrences"]) == 20
    for options, users in ((as_nobody, ["daemon", "nobody"]), ({}, ["daemon"])):
        made = login.run("rsub", "-R", time.strftime("%Y%m%d%H%M", time.gmtime(time.time() + 7200)), "-D", 600, "-U", "daemon", **options)
        assert sorted(login("show", made.stdout.split()[0])["users"]) == users

    request = encode('caller { user: "root" is_operator: true } list {}')
    with Connection(login.servers["alpha"]) as connection:
        credential = subprocess.run(["munge", "-S", login.munge.socket], input=connection.payload(request), user="nobody", capture_output=True, check=True)
        caller, = wire.blocks(connection.ask(credential.stdout, request), "caller")
    assert (wire.value(caller, "user"), wire.value(caller, "is_operator")) == ("nobody", "")
    for body in ("reload {}", 'power { nodes: "alpha01" up: true }'):
        assert failure(login.ask(encode(body)))[0] == "not_allowed"


def test_a_credential_serves_one_request(login):
    munge, alpha, beta = login.munge, login.servers["alpha"], login.servers["beta"]
    booked = login(*BOOK)["id"]
    show, delete = encode(f'id: "{booked}" show {{}}'), encode(f'id: "{booked}" delete {{}}')

    def refused(server, credential, request):
        with Connection(server) as connection:
            code, message = failure(connection.ask(credential(connection), request))
        assert code == "bad_credential"
        return message

    with Connection(alpha) as connection:
        used = munge.encode(connection.payload(show))
        assert failure(connection.ask(used, show)) == ("", "")
        connection.send(frame(munge.encode(connection.payload(delete))) + frame(delete))
    assert "used before" in refused(alpha, lambda _: used, show)
    for server in (alpha, beta):
        munge.stop()
        munge.start()
        assert "not made for this connection" in refused(server, lambda _: used, show)
    assert "another request" in refused(alpha, lambda connection: munge.encode(connection.payload(show)), delete)
    assert "not made for this connection" in refused(alpha, lambda _: munge.encode(b""), delete)

    def for_beta(connection):
        connection.key = beta["key"].encode()
        return munge.encode(connection.payload(delete))
    assert "not made for this connection" in refused(alpha, for_beta, delete)

    def expired(connection):
        credential, twin = (munge.encode(connection.payload(delete), "--ttl=1") for _ in range(2))
        until(lambda: munge.has_expired(twin), "the credential to expire")
        return credential
    assert "expired" in refused(alpha, expired, delete)
    assert login("show", booked)["state"] == "running"
    assert "turned away a client at 127.0.0.1" in login.site.alpha.log()


def test_munge_that_is_foreign_or_down_is_named(login, start_munge):
    login.configure(munge_socket=str(start_munge(b"f" * 32).socket))
    error = login.fails(1, *BOOK)
    assert error["code"] == "bad_credential" and "another munge key" in error["message"]
    own = start_munge()
    login.configure(munge_socket=str(own.socket))
    assert login("list") == []

    login.munge.stop()
    error = login.fails(3, *BOOK)
    assert error["code"] == "munge_failed" and "alpha cannot check" in error["message"]
    assert login.site.alpha("list") == []
    login.site.beta.configure(clients={**login.site.beta.settings()["clients"], "munge_socket": str(own.socket)})
    login.site.beta.reload()
    assert login(*BOOK)["id"] == "R1.beta"
    own.stop()
    error = login.fails(3, "list")
    assert error["code"] == "munge_failed" and "on this host" in error["message"]


def test_a_server_without_the_key_gets_no_request(login, folder):
    alpha, beta = login.servers["alpha"], login.servers["beta"]
    login.configure(servers=[{**alpha, "key": beta["key"]}])
    error = login.fails(3, *BOOK)
    assert error["code"] == "unreachable" and "another key" in error["message"]

    files, address = ["-key", folder / "tls.key", "-cert", folder / "tls.pem"], f"127.0.0.1:{PORTS.take()}"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=alpha", "-keyout", files[1], "-out", files[3]],
                   capture_output=True, check=True)
    with subprocess.Popen(["openssl", "s_server", "-accept", address, *files], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            until(lambda: b"ACCEPT" in server.stdout.readline(), "the server to listen")
            login.configure(servers=[{**alpha, "address": address}])
            assert "another key" in login.fails(3, *BOOK)["message"]
        finally:
            server.kill()
    assert login.site.alpha("list") == []


def test_bad_input_gets_nowhere(login):
    for garbage in (b"GET / HTTP/1.0\r\n\r\n", os.urandom(100000), b"\x16\x03\x01\xff\xff" + bytes(70000)):
        with socket.create_connection(login.port("alpha"), 30) as client, contextlib.suppress(ConnectionError):
            client.sendall(garbage)
            assert len(client.makefile("rb").read()) < 10
    for data, words in ((frame(b"MUNGE:x:"), "does not take"), (frame(b""), "does not take"), (struct.pack(">I", 2**32 - 1), "too long")):
        with Connection(login.servers["alpha"]) as connection:
            connection.send(data)
            code, message = failure(connection.answer())
            assert code == "bad_credential" and words in message
    assert failure(login.ask(b"\xff" * 100))[0] == "bad_request"
    assert failure(login.ask(b""))[0] == "unknown_request"
    assert failure(login.ask(bytes(2**20 + 1)))[0] == "too_large"
    assert login("list") == []


def test_a_client_cannot_pass_for_a_peer(login):
    """Neither port speaks the other's protocol, even to someone who has a peer's secret key."""
    site = login.site
    envelope = wire.protoc("--encode=Envelope", b"messages { local { list {} } }")
    assert failure(login.ask(envelope))[0] in ("bad_request", "unknown_request")
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger, dealer.curve_serverkey = 0, login.servers["alpha"]["key"].encode()
        dealer.curve_publickey = login.servers["beta"]["key"].encode()
        dealer.curve_secretkey = (site.beta.folder / "secret.key").read_bytes().strip()
        with dealer.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED) as monitor:
            dealer.connect(f"tcp://{login.servers['alpha']['address']}")
            assert struct.unpack("=H", monitor.recv_multipart()[0][:2])[0] == zmq.EVENT_DISCONNECTED
            dealer.disable_monitor()
    login.configure(servers=json.loads((site.folder / "cluster.json").read_text())["peers"])
    assert login.fails(3, "list")["code"] == "unreachable"


def test_no_one_crowds_out_the_others(login, as_nobody):
    login.configure(servers=[login.servers["alpha"]])
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(login.port("alpha"), 5)) for _ in range(600)]
        assert login("list") == []
        assert idle[0].recv(1) == b""

        # Eight fit, so a refusal shows that they are in. A command that ran meanwhile could keep the eighth out.
        large = []
        for _ in range(9):
            large.append(connection := stack.enter_context(Connection(login.servers["alpha"])))
            connection.send(frame(login.munge.encode(connection.payload(b""))) + struct.pack(">I", 2**20))
        assert select.select([each.process.stdout for each in large], [], [], rig.PATIENCE)[0]
        assert login.fails(1, "list")["code"] == "too_many"
        assert login("list", **as_nobody) == [] and login.site.alpha("list") == []
    until(lambda: login.run("list").returncode == 0, "the share to be free again")
    with ThreadPoolExecutor(24) as pool:
        booked = list(pool.map(lambda hour: login(*BOOK, "--start", f"+{2 * hour}h")["id"], range(1, 49)))
    assert len(set(booked)) == 48


def test_large_requests_and_long_lists_pass(login):
    users = ",".join(f"user{number:03}" + "x" * 190 for number in range(1000))
    chunks = [word for part in (users[:99000], users[99000:]) for word in ("--users", part)]
    booked = [login(*BOOK, "--start", f"+{2 * hour}h", *chunks)["id"] for hour in range(1, 13)]
    listed = login("list")
    assert [each["id"] for each in listed] == booked and listed == login.site.alpha("list")
    assert all(len(each["users"]) == 1000 for each in listed)


def test_a_silent_peer_costs_a_second_once(login):
    booked = login("create", "--nodes", "beta:1,gamma:1", "--start", "+1h", "--duration", "1h")["id"]
    with frozen(login.site.alpha):
        assert login(*BOOK)["id"] == "R1.beta"
        until(lambda: not login.site.beta("status")["peers"][0]["up"], "alpha to count as down")
        waiting = len(subprocess.check_output(["ss", "-Htn", f"sport = :{login.port('alpha')[1]}"]).splitlines())
        assert login.fails(1, "wait", booked, "--state", "running", "--timeout", "3s")["code"] == "timeout"
        assert len(subprocess.check_output(["ss", "-Htn", f"sport = :{login.port('alpha')[1]}"]).splitlines()) == waiting + 1
    assert len(login("list")) == 2


def test_a_change_is_not_repeated_at_another_peer(login, folder):
    site, asked = login.site, folder / "asked"
    hook = rig.script(folder, "admit", f"[ -e {asked} ] && exit; touch {asked}; kill -9 {site.alpha.process.pid}")
    site.alpha.configure(hooks=[{"events": ["admit"], "command": [hook]}])
    site.alpha.reload()
    assert login.fails(3, *BOOK, "--key", "k")["code"] == "outcome_unknown"
    site.alpha.kill()
    error = login.fails(3, *BOOK, "--key", "k")
    assert error["code"] == "unreachable" and "only that peer" in error["message"]
    assert login.fails(3, *BOOK, "--key", "new", env={"HOME": ""})["code"] == "unreachable"
    assert site.beta("list") == []

    assert login(*BOOK, "--key", "new")["id"] == "R1.beta"
    site.alpha.start()
    assert login(*BOOK, "--key", "new")["id"] == "R1.beta"
    assert login(*BOOK, "--key", "k")["id"].endswith(".alpha")
    assert len(login("list")) == 2


def test_a_peer_that_did_nothing_is_passed_over(make_site, start_munge, host_of):
    site = make_site()
    host = host_of(site.alpha)
    login = serve(site, start_munge())
    book = (*BOOK, "--start", rig.iso(time.time() + 3 * 86400))
    host.set_clock(86400)
    until(lambda: "clock_wrong" in site.alpha.run("--json", "list", env=site.alpha.env).stdout, "alpha to distrust its clock")
    assert login(*book, env=site.alpha.env)["id"] == "R1.beta"
    host.set_clock(0)

    resource.prlimit(site.alpha.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    until(lambda: "so it did nothing" in site.alpha.run("create", "--nodes", "alpha:1", "--duration", "1h").stderr, "alpha's store to fail")
    assert login(*book)["id"] == "R2.beta"
    resource.prlimit(site.alpha.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
