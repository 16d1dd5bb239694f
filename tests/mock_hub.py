"""A loopback mock of the Hub's HTTP API, for testing with the real huggingface_hub client."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


def create_mock_hub(repos, created):
    """Return a handler that serves `repos`, {"org/name": {path: bytes}}, and logs creation requests in `created`."""

    class Hub(BaseHTTPRequestHandler):
        def reply(self, body, status=200, **headers):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for key, value in (headers | {"Content_Length": len(body)}).items():
                self.send_header(key.replace("_", "-"), value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def do_GET(self):
            pattern = r"/(?:api/)?(?:models/|datasets/|spaces/)?([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?"
            repo, action, revision, name = re.fullmatch(pattern, urlsplit(self.path).path).groups()
            revision, name = (part and unquote(part) for part in (revision, name))
            if repo.endswith("/gated"):
                return self.reply({}, 403, X_Error_Code="GatedRepo")
            if repo not in repos:
                return self.reply({}, 404, X_Error_Code="RepoNotFound")
            if revision not in (None, "main", "v1", "refs/pr/1", COMMIT):
                return self.reply({}, 404, X_Error_Code="RevisionNotFound")
            hashes = {path: hashlib.sha1(data).hexdigest() for path, data in repos[repo].items()}
            if action == "tree":
                return self.reply(
                    [{"type": "file", "path": p, "size": len(repos[repo][p]), "oid": h} for p, h in hashes.items()]
                )
            if action != "resolve":
                return self.reply({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": path} for path in hashes]})
            if name not in hashes:
                return self.reply({}, 404, X_Error_Code="EntryNotFound")
            return self.reply(repos[repo][name], ETag=f'"{hashes[name]}"', X_Repo_Commit=COMMIT)

        do_HEAD = do_GET

        def do_POST(self):
            body, base_url = self.rfile.read(int(self.headers["Content-Length"])), f"http://{self.headers['Host']}"
            if self.path == "/api/repos/create":
                created.append(request := json.loads(body))
                if request.get("hardware", "zero-a10g") != "zero-a10g":  # as for a free account
                    return self.reply({}, 402)
                files = {"README.md": b"---\nsdk: gradio\n---\nA template."} if request.get("type") == "space" else {}
                repos.setdefault(repo := f"{request['organization']}/{request['name']}", files)
                return self.reply({"url": f"{base_url}/{'spaces/' * (request.get('type') == 'space')}{repo}"})
            if "/preupload/" in self.path:
                files = json.loads(body)["files"]
                return self.reply(
                    {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
                )
            if "/commit/" in self.path:
                repo = "/".join(self.path.split("/")[3:5])
                lines = list(map(json.loads, body.splitlines()))
                for line in (line for line in lines if line["key"] == "deletedFile"):
                    del repos[repo][line["value"]["path"]]
                files = [line["value"] for line in lines if line["key"] == "file"]
                repos[repo] |= {file["path"]: base64.b64decode(file["content"]) for file in files}
                return self.reply({"commitUrl": f"{base_url}/{repo}/commit/{COMMIT}", "commitOid": COMMIT})
            if "/super-squash/" in self.path:
                if created and created[0] == "refuse to squash":
                    return self.reply({}, 403)
                created.append("squashed")
            return self.reply({})

    return Hub
