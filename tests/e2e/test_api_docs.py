"""The examples of docs/api.md, as they stand there, behind nginx with TLS."""

import json
import os
import re
import shutil
import socket
import subprocess

import pytest
import requests

from api_rig import PROXY_SECRET, write_secret
from rig import BIN, PATIENCE, PORTS, ROOT, until

NGINX = """daemon off; pid {folder}/nginx.pid; error_log {folder}/nginx.log info; events {{}}
http {{ access_log {folder}/nginx.log; client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy;
        fastcgi_temp_path {folder}/other; uwsgi_temp_path {folder}/other; scgi_temp_path {folder}/other; {server} }}"""


class Example:
    def __init__(self, peer, folder):
        self.peer, self.folder, self.port, self.nginx = peer, folder, PORTS.take(2), None
        self.url = f"https://127.0.0.1:{self.port}"
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, str(folder / "chain.pem")

    def blocks(self, language):
        """Only addresses, paths and the secret are changed."""
        text = (ROOT / "docs" / "api.md").read_text()
        for old, new in {"https://resv.example.org": self.url, "listen 443": f"listen 127.0.0.1:{self.port}", ":7480": f":{self.port + 1}",
                         "/etc/ssl/resv": self.folder, "/etc/nginx": self.folder, "THE-SECRET": PROXY_SECRET}.items():
            text = text.replace(old, str(new))
        return re.findall(rf"```{language}\n(.*?)```", text, re.S)

    def start(self, with_proxy):
        subprocess.run(["sh", "-ec", self.blocks("sh")[0]], cwd=self.peer.folder, check=True)
        write_secret(self.peer.folder / "proxy.secret", PROXY_SECRET.encode())
        for settings in self.blocks("json")[:1 + with_proxy]:
            self.peer.configure(**json.loads(settings))
        self.peer.site.start()
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out chain.pem -subj /CN=resv "
                       "-addext subjectAltName=IP:127.0.0.1", shell=True, cwd=self.folder, check=True, capture_output=True)
        server, sign_in = self.blocks("nginx")
        server = server.replace("location / {", "location / {" + sign_in * with_proxy)
        (self.folder / "nginx.conf").write_text(NGINX.format(folder=self.folder, server=server))
        self.nginx = subprocess.Popen(["/usr/sbin/nginx", "-e", self.folder / "nginx.log", "-c", self.folder / "nginx.conf"])
        until(self.listens, "nginx to listen")

    def listens(self):
        assert self.nginx.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def run(self, *command):
        """As an ordinary user."""
        shutil.copy(BIN / "resv", self.folder)
        env = {"PATH": f"{self.folder}:/usr/bin", "RESV_CONFIG": self.peer.config,
               "CURL_CA_BUNDLE": self.session.verify, "REQUESTS_CA_BUNDLE": self.session.verify}
        return subprocess.check_output(command, env=env, cwd=self.folder, user="nobody", group="nogroup", extra_groups=[], text=True, timeout=PATIENCE)


@pytest.fixture
def example(make_site, folder):
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    made = Example(make_site(["alpha"], nodes=16, self_service={"max_nodes": 8}).alpha, folder)
    yield made
    made.session.close()
    if made.nginx:
        made.nginx.terminate()
        made.nginx.wait(PATIENCE)


def test_curl_python_and_a_link_work_through_nginx_and_no_token_is_logged(example):
    example.start(with_proxy=False)
    example.run("bash", "-ec", example.blocks("bash")[0])
    [gone] = example.peer("list", "--past")
    assert (gone["creator"], gone["state"], gone["users"], gone["end"][11:]) == ("nobody", "deleted", ["bob", "nobody"], "11:00:00Z")

    with example.session.get(f"{example.url}/api/v1/events", stream=True, timeout=PATIENCE) as stream:
        assert example.run("/usr/bin/python3", "-c", example.blocks("python")[0]) == "R2.alpha paper requested\n"
        assert b'"request"' in next(line for line in stream.iter_lines(None) if line.startswith(b"data") and b"heartbeat" not in line)

    link = example.run("resv", "web").strip()
    assert example.session.get(link).headers["X-Frame-Options"] == "SAMEORIGIN"
    example.session.post(f"{example.url}/api/v1/session", headers={"Authorization": f"Bearer {link.removeprefix(f'{example.url}/#token=')}"})
    assert [(cookie.name, cookie.secure) for cookie in example.session.cookies] == [("__Host-resv_session", True)]
    assert example.session.delete(f"{example.url}/api/v1/reservations/paper", headers={"Origin": example.url}).json()["state"] == "deleted"
    log = (example.folder / "nginx.log").read_text()
    assert "POST /api/v1/session" in log and "eyJ" not in log + example.peer.log()


def test_nginx_signs_a_user_in(example):
    (example.folder / "resv.passwords").write_text("ana:{PLAIN}dummy\n")
    example.start(with_proxy=True)

    def book(**options):
        return example.session.post(f"{example.url}/api/v1/reservations", json={"nodes": 1, "duration": "1h"}, **options)
    assert book(headers={"X-Remote-User": "root"}).status_code == 401
    assert book(auth=("ana", "dummy"), headers={"Origin": "https://evil.example"}).status_code == 403
    assert book(auth=("ana", "dummy"), headers={"X-Remote-User": "root"}).json()["creator"] == "ana"
