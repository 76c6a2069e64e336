"""A stand-in for S3 and Cloud Storage on loopback. Each folder of its root is a bucket.

It refuses to serve what is called `private`, and to list what is called `unlisted`.
"""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

KEY, SECRET, TOKEN = "DUMMYKEYID", "dummy-secret", "dummy-token"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        name, _, key = unquote(address.path)[1:].partition("/")
        bucket = self.server.root / name
        prefix = parse_qs(address.query).get("prefix", [""])[0]
        self.server.requests.append(self.headers["Authorization"] or "")
        if "private" in name + key or "unlisted" in prefix:
            # As S3 does, the refusal quotes what the request was signed with.
            self._error(403, "AccessDenied", f"{KEY} {self.headers['x-amz-security-token']}")
        elif not bucket.is_dir():
            self._error(404, "NoSuchBucket")
        elif not key:
            self._list(bucket, prefix)
        elif key.endswith("/") or not (bucket / key).is_file():
            self._error(404, "NoSuchKey")
        else:
            self._object((bucket / key).read_bytes())

    do_HEAD = do_GET

    def _list(self, bucket, prefix):
        files = {x.relative_to(bucket).as_posix(): x for x in bucket.rglob("*") if x.is_file()}
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{file.stat().st_size}</Size>"
            "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            for key, file in sorted(files.items())
            if key.startswith(prefix)
        )
        self._send(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    def _object(self, content):
        size = len(content)
        headers = {
            "ETag": f'"{hashlib.sha256(content).hexdigest()}"',
            "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT",
        }
        if not (asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "")):
            return self._send(200, content, headers)
        first, last = asked.groups()
        start = int(first) if first else max(size - int(last), 0)
        stop = min(int(last) + 1, size) if first and last else size
        if start >= stop:
            return self._error(416, "InvalidRange")
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return self._send(206, content[start:stop], headers)

    def _error(self, status, code, message=""):
        self._send(
            status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        )

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def handle(self):
        with suppress(ConnectionError):  # a client may drop a connection that it kept open
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(root):
    """The server, and the environment that leads Polars to it and to nothing else."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.root, server.requests = root, []
        host = f"127.0.0.1:{server.server_port}"
        account = dict.fromkeys(("private_key", "private_key_id", "client_email"), SECRET)
        account |= {"gcs_base_url": f"http://{host}", "disable_oauth": True}
        (root / "account.json").write_text(json.dumps(account))
        environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{host}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": f"http://{host}",  # Polars' own client has no such switch
            "GOOGLE_SERVICE_ACCOUNT": str(root / "account.json"),
            **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), host),
            "HOME": str(root),  # which has no settings of either cloud
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server, environment
        finally:
            server.shutdown()
