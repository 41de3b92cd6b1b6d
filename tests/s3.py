"""A real S3 server on loopback, behind a proxy that records requests and can spoil them."""

import http.client
import http.server
import json
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pyarrow.fs
from harness import wait_for

KEY, SECRET_KEY, PORT = "test-key", "test-secret", 8333


class Proxy(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fate = self.server.spoil(self)
        if fate == "busy":
            return self.send_error(503)
        if fate == "expired":
            return self.refuse(400, "ExpiredToken")
        if fate == "denied":
            return self.refuse(403, "AccessDenied")
        upstream = http.client.HTTPConnection("127.0.0.1", PORT)
        upstream.request(self.command, self.path, body, dict(self.headers))
        response = upstream.getresponse()
        data = response.read()
        self.server.log.append((self.command, self.path, self.headers.get("Range")))
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fate == "cut" else data)

    def refuse(self, status, code):
        self.send_response_only(status)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class Server:
    def __init__(self, folder):
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET_KEY}], "actions": ["Admin"]}
        anyone = {"name": "anonymous", "actions": ["Read:public", "List:public", "Admin:locked", "Admin:careless"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, anyone]}))
        words = [
            "server",
            "-s3",
            "-ip=127.0.0.1",
            f"-dir={folder}",
            f"-s3.port={PORT}",
            f"-s3.config={folder / 's3.json'}",
        ]
        words += ["-master.volumeSizeLimitMB=256", "-volume.max=40", "-master.telemetry=false"]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [Path(sys.prefix, "bin", "weed"), *words], stdout=log, stderr=log, cwd=folder
            )
        wait_for(self.listens, "the S3 server")
        self.proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        self.proxy.socket.listen(128)
        self.reset()
        threading.Thread(target=self.proxy.serve_forever, daemon=True).start()
        self.env = {
            **{"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_EC2_METADATA_DISABLED": "true"},
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.proxy.server_port}",
        }
        self.anonymous_env = {**self.env, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": folder}
        endpoint = {"endpoint_override": f"http://127.0.0.1:{PORT}", "region": "us-east-1"}
        self.files = pyarrow.fs.S3FileSystem(
            access_key=KEY, secret_key=SECRET_KEY, allow_bucket_creation=True, **endpoint
        )
        self.files.create_dir("data")

    def listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    def reset(self):
        self.proxy.log, self.proxy.spoil = [], lambda _: None

    def unsigned(self, method, path, body=None, headers=None):
        """Send a request that pyarrow has no call for, and return the answer's body."""
        request = urllib.request.Request(f"http://127.0.0.1:{PORT}/{path}", body, headers or {}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    def make_locked_bucket(self):
        """Make the bucket "locked", which keeps every version of every object for a day."""
        self.unsigned("PUT", "locked", headers={"x-amz-bucket-object-lock-enabled": "true"})
        rule = "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
        lock = (
            f"<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}</ObjectLockConfiguration>"
        )
        self.unsigned("PUT", "locked?object-lock", lock.encode(), {"Content-Type": "application/xml"})

    def put(self, path, content):
        with self.files.open_output_stream(path, compression=None) as file:
            file.write(content)

    def get(self, path):
        with self.files.open_input_stream(path, compression=None) as file:
            return file.read()

    def names(self, folder):
        return sorted(info.base_name for info in self.files.get_file_info(pyarrow.fs.FileSelector(folder)))

    def close(self):
        self.process.kill()
        self.process.wait()
        self.proxy.shutdown()
