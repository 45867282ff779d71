"""Clouds on loopback: scripts for the exec provider, and the HTTP server that the stand-ins build on."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import script

QUICK = {"poll": "0.25s", "settle": "1s", "lead": "1s"}


class Scripts:
    """An instance is a file. A test changes the behaviour by writing shell code to `before_ACTION` or `after_ACTION`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "instances").mkdir(parents=True)
        self.program = script(folder, "provider", f"""cd {folder}
[ "$1" = list ] || echo "$1 $2 $RESV_NODE $RESV_POOL $RESV_PARTITION $RESV_INSTANCE_TYPE $RESV_SPOT" >>calls
[ ! -e before_$1 ] || . ./before_$1
case $1 in
start) echo "$2 10.1.1.${{2##*[a-z]}}" >>instances/$2 ;;
stop) rm -f instances/$2 ;;
list) for file in instances/*; do cat $file 2>/dev/null || true; done ;;
esac
[ ! -e after_$1 ] || . ./after_$1""")

    def pool(self, name="sky", nodes="sky[1-4]", provider=None, **more):
        actions = {action: [self.program, action] for action in ("start", "stop", "list")}
        return {"name": name, "nodes": nodes, "cpus": 4, **QUICK, "provider": {"type": "exec", **actions, **(provider or {})}, **more}

    def running(self):
        return sorted(path.name for path in (self.folder / "instances").iterdir())

    def calls(self, action):
        path = self.folder / "calls"
        return [line.split()[1:] for line in (path.read_text().splitlines() if path.exists() else []) if line.startswith(action)]

    def behave(self, when, code):
        (self.folder / "next").write_text(code)
        (self.folder / "next").rename(self.folder / when)


class Server:
    """Subclasses answer with (status, body, headers), or with None to hang up."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with owner.lock:
                    answer = owner.answer(self.command, self.path, self.headers, body)
                if answer:
                    self.send_response(answer[0])
                    for name, value in {"Content-Length": len(answer[1].encode()), **answer[2]}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(answer[1].encode())
            do_GET = do_PUT = do_POST = do_DELETE = serve

            def log_message(self, *_):
                pass

        self.lock = threading.Lock()
        self.server = self.listen(Handler)
        self.server.handle_error = lambda *_: None
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def listen(self, handler):
        server = type("Listener", (ThreadingHTTPServer,), {"request_queue_size": 128})(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        return server

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
