"""Servers on loopback: plain files, and a stand-in for the Hub's upload API."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LocalServer:
    def respond(self, method, path, body):
        """The status, the content, the length to promise, and any further headers as pairs."""
        raise NotImplementedError

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                owner.requests.append(self.path)
                owner.headers = self.headers
                status, content, promised, *more = owner.respond(self.command, self.path.partition("?")[0], body)
                self.send_response(status)
                for name, value in more:
                    self.send_header(name, value)
                self.send_header("Content-Length", str(promised))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = answer

            def log_message(self, *args):
                pass

        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class FileServer(LocalServer):
    def __init__(self):
        self.files, self.promised = {}, {}

    def serve(self, name, content):
        self.files[name] = content
        return f"{self.url}/{name}"

    def respond(self, method, path, body):
        content = self.files.get(path[1:])
        return (404, b"", 0) if content is None else (200, content, self.promised.get(path[1:], len(content)))


class HubStandIn(LocalServer):
    """`repos` maps (type, id) to its `private` flag and its `files`."""

    def __init__(self):
        self.repos, self.allows_spaces = {}, True

    def respond(self, method, path, body):
        status, value = self._route(method, path, body)
        content = json.dumps(value).encode()
        return status, content, len(content)

    def _route(self, method, path, body):
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            request = json.loads(body)
            key = request.get("type", "model"), f"{request['organization']}/{request['name']}"
            if key[0] == "space" and not self.allows_spaces:
                return 402, {"error": "Payment required"}
            status = 409 if key in self.repos else 200
            is_private = request.get("private") or request.get("visibility") == "private"
            self.repos.setdefault(key, {"private": is_private, "sdk": request.get("sdk"), "files": {}})
            return status, {"url": f"{self.url}/{'spaces/' * (key[0] == 'space')}{key[1]}"}
        match = re.fullmatch(r"/api/(model|space)s/([^/]+/[^/]+)(?:/(\w+)/.*)?", path)
        if not match or (match[1], match[2]) not in self.repos:
            return 404, {}
        repo = self.repos[match[1], match[2]]
        if match[3] == "preupload":
            return 200, {
                "files": [
                    {"path": one["path"], "uploadMode": "regular", "shouldIgnore": False}
                    for one in json.loads(body)["files"]
                ]
            }
        if match[3] == "tree":
            return 200, [
                {"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in repo["files"].items()
            ]
        if match[3] == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repo["files"][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del repo["files"][line["value"]["path"]]
            return 200, {"commitUrl": f"{self.url}/{match[2]}/commit/{'a' * 40}", "commitOid": "a" * 40}
        return 200, {"id": match[2], "private": repo["private"], "sha": "a" * 40}
