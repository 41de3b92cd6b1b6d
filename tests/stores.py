"""A server for objects on loopback, behind a proxy that records requests and can spoil them."""

import atexit
import http.client
import http.server
import socket
import subprocess
import threading
import urllib.request

import pyarrow.fs
from harness import wait_for

REFUSALS = {"busy": (503, "ServiceUnavailable"), "expired": (400, "ExpiredToken"), "denied": (403, "AccessDenied")}


class Proxy(http.server.BaseHTTPRequestHandler):
    @property
    def span(self):
        return self.headers["Range"] or self.headers["x-ms-range"]

    def relay(self):
        store = self.server.store
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if own := store.intercept(self):
            return self.answer(*own)
        fate = self.server.spoil(self)
        if fate in REFUSALS:
            return self.answer(*store.refusal(*REFUSALS[fate]))
        upstream = http.client.HTTPConnection("127.0.0.1", store.port)
        upstream.request(self.command, self.path, self.body, dict(self.headers))
        response = upstream.getresponse()
        data = response.read()
        self.server.log.append((self.command, self.path, self.span))
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fate == "cut" else data)

    def answer(self, status, headers, text):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class Store:
    """What the three kinds share. Paths are bucket/key here, and the bucket "data" exists. Each kind adds:

    scheme, cloud     how xgbrun's paths and messages name it
    port              where the server itself listens
    part_mark         what is in the URL of each part of a large upload
    files             pyarrow's client, which goes past the proxy
    env               settings that lead xgbrun to the proxy
    wrong_env         the same with wrong_secret; anonymous_env has no credentials at all
    refusal           the status, headers and body of an error in its protocol
    make_public_bucket
    """

    def __init__(self, folder, command, env=None):
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=env)
        atexit.register(self.process.kill)  # in case the rest of the start fails
        wait_for(self.listens, f"the server for {self.scheme}://")
        self.proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        self.proxy.socket.listen(128)
        self.proxy.store = self
        self.address = f"http://127.0.0.1:{self.proxy.server_port}"
        self.reset()
        threading.Thread(target=self.proxy.serve_forever, daemon=True).start()

    def listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def reset(self):
        self.proxy.log, self.proxy.spoil = [], lambda _: None

    def intercept(self, request):
        """Return the answer to a request that the server is not to see."""

    def unsigned(self, method, path, body=None, headers=None):
        """Send a request that pyarrow has no call for, and return the answer's body."""
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}/{path}", body, headers or {}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    def put(self, path, content):
        with self.files.open_output_stream(path, compression=None) as file:
            file.write(content)

    def upload(self, folder, prefix):
        """Copy the files below a folder, and return xgbrun's path for the copy."""
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.scheme}://{prefix}"

    def get(self, path):
        with self.files.open_input_stream(path, compression=None) as file:
            return file.read()

    def names(self, folder):
        return sorted(info.base_name for info in self.files.get_file_info(pyarrow.fs.FileSelector(folder)))

    def close(self):
        self.process.kill()
        self.process.wait()
        self.proxy.shutdown()
