"""fake-gcs-server, an emulator of Google Cloud Storage. It takes no credentials, so its proxy deals with tokens."""

import json
import urllib.parse

import pyarrow.fs
from harness import ROOT
from stores import Store

SECRET, TOKEN = "test-secret", "test-token"


class GCS(Store):
    scheme, port, cloud = "gs", 4443, "Google"
    part_mark = "upload_id"

    def __init__(self, folder):
        words = [ROOT / ".tools" / "fake-gcs-server" / "bin" / "fake-gcs-server", "-scheme=http", "-host=127.0.0.1"]
        super().__init__(folder, [*words, f"-port={self.port}", "-backend=memory", "-log-level=error"])
        self.anonymous_env = {
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{self.address}/storage/v1/",
            "GCE_METADATA_HOST": self.address.removeprefix("http://"),
            **{"GOOGLE_APPLICATION_CREDENTIALS": "", "STORAGE_EMULATOR_HOST": "", "HOME": folder},
        }
        self.env = self.federated(folder, SECRET)
        self.wrong_secret = "wrong-secret"
        self.wrong_env = self.federated(folder, self.wrong_secret)
        self.files = pyarrow.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{self.port}")
        self.make_bucket("data")

    def federated(self, folder, secret):
        """Return settings whose credentials trade a secret for a token, as workload identity federation does."""
        (folder / secret).write_text(secret)
        credentials = {
            "type": "external_account",
            "audience": "tests",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.address}/token",
            "credential_source": {"file": str(folder / secret)},
        }
        path = folder / f"credentials-{len(list(folder.iterdir()))}.json"
        path.write_text(json.dumps(credentials))
        return {**self.anonymous_env, "GOOGLE_APPLICATION_CREDENTIALS": path}

    def intercept(self, request):
        if request.path.startswith("/computeMetadata/"):
            return 404, {}, "This machine has no service account."
        if request.path == "/token":
            if urllib.parse.parse_qs(request.body.decode())["subject_token"] != [SECRET]:
                return 400, {}, json.dumps({"error": "invalid_grant"})
            return 200, {}, json.dumps({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})
        public = request.command == "GET" and request.path.startswith("/storage/v1/b/public/")
        if request.headers["Authorization"] == f"Bearer {TOKEN}" or (public and "Authorization" not in request.headers):
            return None
        return self.refusal(401, "Invalid Credentials")

    def refusal(self, status, code):
        return status, {}, json.dumps({"error": {"code": status, "message": code}})

    def make_bucket(self, name):
        self.unsigned("POST", "storage/v1/b", json.dumps({"name": name}).encode(), {"Content-Type": "application/json"})

    def make_public_bucket(self):
        self.make_bucket("public")
