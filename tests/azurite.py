"""Azurite, Microsoft's emulator of Azure Blob Storage."""

import base64
import hmac
import urllib.parse

import pyarrow.fs
from harness import ROOT
from stores import Store

ACCOUNT, KEY = "tester", base64.b64encode(b"test-secret").decode()


def sas_token(permissions="rwdlc", expiry="2999-01-01T00:00:00Z"):
    """Sign a token for the whole account."""
    version = "2019-12-12"
    signed = "\n".join([ACCOUNT, permissions, "b", "sco", "", expiry, "", "", version, ""])
    signature = base64.b64encode(hmac.digest(base64.b64decode(KEY), signed.encode(), "sha256"))
    fields = {"sv": version, "ss": "b", "srt": "sco", "sp": permissions, "se": expiry, "sig": signature}
    return urllib.parse.urlencode(fields)


class Azure(Store):
    scheme, port, cloud = "az", 10000, "Azure"
    part_mark = "blockid"

    def __init__(self, folder):
        words = [ROOT / ".tools" / "node" / "bin" / "node", ROOT / ".tools" / "azurite" / "bin" / "azurite-blob"]
        words += ["--blobHost", "127.0.0.1", "--blobPort", str(self.port), "--inMemoryPersistence", "--silent"]
        words += ["--disableTelemetry", "--skipApiVersionCheck"]
        super().__init__(folder, words, env={"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"})
        self.endpoint = f"{self.address}/{ACCOUNT}"
        self.env = self.connection(f"AccountKey={KEY}")
        self.wrong_secret = base64.b64encode(b"wrong-secret").decode()
        self.wrong_env = self.connection(f"AccountKey={self.wrong_secret}")
        self.anonymous_env = self.connection("")
        server = f"127.0.0.1:{self.port}"
        self.files = pyarrow.fs.AzureFileSystem(
            ACCOUNT,
            account_key=KEY,
            **{"blob_storage_authority": server, "blob_storage_scheme": "http"},
            **{"dfs_storage_authority": server, "dfs_storage_scheme": "http"},
        )
        self.files.create_dir("data")

    def connection(self, secret):
        """Return settings with a connection string, under which nothing looks for a machine's identity."""
        return {
            "AZURE_STORAGE_CONNECTION_STRING": f"AccountName={ACCOUNT};BlobEndpoint={self.endpoint};{secret}",
            **{"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", "AZURE_TENANT_ID": ""},
        }

    def refusal(self, status, code):
        return status, {"x-ms-error-code": code}, ""

    def make_public_bucket(self):
        headers = {"x-ms-blob-public-access": "container"}
        self.unsigned("PUT", f"{ACCOUNT}/public?restype=container&{sas_token()}", headers=headers)

    def make_directory(self, path):
        """Store what the Blob API shows for a directory in an account with a hierarchical namespace."""
        headers = {"x-ms-blob-type": "BlockBlob", "x-ms-meta-hdi_isfolder": "true"}
        self.unsigned("PUT", f"{ACCOUNT}/{path}?{sas_token()}", headers=headers)
