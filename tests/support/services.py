"""Stand-ins on loopback for GitHub, GitLab and Slack, with their documented limits and errors."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "t0ken-kept-secret"
OUR_USER = 41


@dataclass
class Answer:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)
    after_effect: bool = False
    """The request is carried out, and only the answer goes wrong."""


class Service:
    """`faults[method]` holds answers that replace the next ones. `down` replaces them all."""

    def __init__(self):
        self.requests, self.faults, self.down = [], {}, None
        service = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = service.answer(self.command, self.path, self.headers, raw)
                text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
                self.send_response(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, method, target, headers, raw):
        url = urlsplit(target)
        self.requests.append((method, url.path))
        fault = self.down or (self.faults[method].pop(0) if self.faults.get(method) else None)
        if fault and not fault.after_effect:
            return fault
        content = json.loads(raw) if raw else dict(parse_qsl(url.query))
        answer = self.serve(f"{method} {url.path}", headers, content)
        return fault or answer


class Forge(Service):
    def __init__(self):
        super().__init__()
        self.statuses, self.comments = [], []
        self.unknown_commits, self.merged = set(), {}
        self.api_url = self.url + self.API

    def status(self, commit):
        return [status for status in self.statuses if status["commit"] == commit][-1]

    def add_comment(self, number, body, user=OUR_USER, kind="User"):
        author = {"id": user, "type": kind}
        comment = {"id": len(self.comments) + 1, "number": number, "body": body}
        self.comments.append(comment | {self.AUTHOR: author})
        return Answer(201, self.comments[-1])

    def serve(self, request, headers, content):
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return Answer(401, {"message": f"Bad credentials: {headers.get('Authorization')}"})
        if len(content.get("body", "")) > self.COMMENT_LIMIT:
            return Answer(422, {"message": "Body is too long"})
        for pattern, action in self.routes().items():
            if found := re.fullmatch(pattern.replace(" ", f" {self.API}"), request):
                return action(content, *found.groups())
        return Answer(404, {"message": "Not Found"})

    def list_comments(self, query, number):
        comments = [comment for comment in self.comments if comment["number"] == int(number)]
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        more = {"Link": f'<{self.url}/next>; rel="next"'} if page * size < len(comments) else {}
        return Answer(200, comments[(page - 1) * size : page * size], more)

    def post_comment(self, content, number):
        return self.add_comment(int(number), content["body"])

    def edit_comment(self, content, identity):
        self.comments[int(identity) - 1]["body"] = content["body"]
        return Answer(200, self.comments[int(identity) - 1])


class GitHub(Forge):
    API, AUTHOR, COMMENT_LIMIT = "/api/v3", "user", 65_536
    is_app = False

    def routes(self):
        root = "/repos/team/mylib"
        return {
            "GET /user": self.user,
            f"GET {root}": lambda _: Answer(200, {"full_name": "team/mylib"}),
            rf"POST {root}/statuses/(\w+)": self.post_status,
            rf"GET {root}/issues/(\d+)/comments": self.list_comments,
            rf"POST {root}/issues/(\d+)/comments": self.post_comment,
            rf"PATCH {root}/issues/comments/(\d+)": self.edit_comment,
            rf"GET {root}/commits/(\w+)/pulls": self.pulls,
        }

    def user(self, _):
        if self.is_app:
            return Answer(403, {"message": "Resource not accessible by integration"})
        return Answer(200, {"id": OUR_USER})

    def post_comment(self, content, number):
        return self.add_comment(int(number), content["body"], kind="Bot" if self.is_app else "User")

    def post_status(self, content, commit):
        complaints = {
            f"No commit found for SHA: {commit}": commit in self.unknown_commits,
            "description is too long": len(content["description"]) > 140,
            "description doesn't accept 4-byte Unicode": max(content["description"]) > "\uffff",
            "state is not included in the list": content["state"]
            not in ("error", "failure", "pending", "success"),
        }
        for complaint, applies in complaints.items():
            if applies:
                return Answer(422, {"message": complaint})
        self.statuses.append(content | {"commit": commit})
        return Answer(201, content)

    def pulls(self, _, commit):
        if commit in self.unknown_commits:
            return Answer(422, {"message": f"No commit found for SHA: {commit}"})
        merged = [{"number": self.merged.get(commit), "merged_at": "2026-01-01T00:00:00Z"}]
        return Answer(200, [{"number": 99, "merged_at": None}, *merged * (commit in self.merged)])


class GitLab(Forge):
    API, AUTHOR, COMMENT_LIMIT = "/api/v4", "author", 1_000_000
    fork_commits = ()
    states = ("pending", "running", "success", "failed", "canceled", "skipped")

    def routes(self):
        root = "/projects/team%2Fmylib"
        return {
            "GET /user": lambda _: Answer(200, {"id": OUR_USER}),
            f"GET {root}": lambda _: Answer(200, {"path_with_namespace": "team/mylib"}),
            rf"POST {root}/statuses/(\w+)": self.post_status,
            rf"GET {root}/merge_requests/(\d+)/notes": self.list_comments,
            rf"POST {root}/merge_requests/(\d+)/notes": self.post_comment,
            rf"PUT {root}/merge_requests/\d+/notes/(\d+)": self.edit_comment,
            rf"GET {root}/repository/commits/(\w+)/merge_requests": self.merge_requests,
        }

    def post_status(self, content, commit):
        if commit in self.unknown_commits:
            return Answer(404, {"message": "404 Commit Not Found"})
        if commit in self.fork_commits and "ref" not in content:
            return Answer(404, {"message": "404 References for commit Not Found"})
        if content["state"] not in self.states:
            return Answer(400, {"error": "state does not have a valid value"})
        if max(len(content["description"]), len(content.get("target_url", ""))) > 255:
            return Answer(400, {"message": "is too long (maximum is 255 characters)"})
        self.statuses.append(content | {"commit": commit, "context": content["name"]})
        return Answer(201, content)

    def merge_requests(self, _, commit):
        if commit in self.unknown_commits:
            return Answer(404, {"message": "404 Commit Not Found"})
        merged = [{"iid": self.merged.get(commit), "state": "merged"}]
        return Answer(200, [{"iid": 99, "state": "opened"}, *merged * (commit in self.merged)])


class Slack(Service):
    PATH = "/services/T01/B02/path-kept-secret"

    def __init__(self):
        super().__init__()
        self.texts = []

    def serve(self, request, headers, content):
        if request != f"POST {self.PATH}":
            return Answer(404, f"no_service at {request}")
        if not content.get("text"):
            return Answer(400, "no_text")
        # Slack breaks a longer text into several messages.
        text = content["text"]
        self.texts += [text[start : start + 4000] for start in range(0, len(text), 4000)]
        return Answer(200, "ok")
