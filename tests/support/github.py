"""A stand-in for GitHub: the documented REST endpoints that OSDC uses, and real git over HTTP.

It runs no job. It reads a pull request's workflows, and reports each job as `outcome` says.
"""

import base64
import json
import os
import re
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from ruamel.yaml import YAML

from .git import commit, git
from .servers import running

TOKEN = "ghp_standInToken"
CANARY = "acme/canary"


class Refusal(Exception):
    pass


class StandInGitHub:
    """`interruptions` are (method, end of path, status, headers, message), each used once; status 0 hangs up."""

    def __init__(self, folder):
        self.folder, self.url = folder, ""
        self.pulls, self.runs, self.comments, self.requests, self.interruptions = [], [], [], [], []
        self.outcome = lambda name: "success"
        self.starts_runs, self.runner_group, self.ignores_head_filter = True, None, False
        commit(folder / CANARY, {"README.md": "canary", ".github/workflows/old.yml": "on: pull_request"})

    @property
    def environ(self):
        return {"OSDC_GITHUB_API_URL": self.url, "GH_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    @property
    def writes(self):
        return [(method, path) for method, path in self.requests if method != "GET" and "upload-pack" not in path]

    def branches(self, repository=CANARY):
        return git(self.folder / repository, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def files(self, revision):
        return git(self.folder / CANARY, "ls-tree", "-r", "--name-only", revision).split()

    def add_pull(self, branch, title, sha=""):
        number = len(self.pulls) + 1
        head = {"ref": branch, "label": f"acme:{branch}", "sha": sha}
        link = f"{self.url}/{CANARY}/pull/{number}"
        self.pulls.append({"number": number, "state": "open", "title": title, "head": head, "html_url": link})
        return self.pulls[-1]

    def add_run(self, branch, sha="0" * 40, path=".github/workflows/old.yml", jobs=()):
        number = len(self.runs) + 1
        run = {"id": number, "head_branch": branch, "head_sha": sha, "path": path, "status": "queued"}
        self.runs.append(run | {"conclusion": None, "html_url": f"{self.url}/runs/{number}", "jobs": list(jobs)})
        return self.runs[-1]

    def answer(self, method, path, query, body):
        """The status and the JSON, which is a (key, items) pair where it has pages."""
        owner, name, rest = re.fullmatch(r"/repos/([^/]+)/([^/]+)/?(.*)", path).groups()
        folder = self.folder / owner / name
        if not folder.is_dir():
            raise Refusal(404, "Not Found")
        match method, *rest.split("/"):
            case "GET", "":
                urls = {"clone_url": f"{self.url}/git/{owner}/{name}/.git", "html_url": f"{self.url}/{owner}/{name}"}
                return 200, {
                    "default_branch": "main",
                    "full_name": f"{owner}/{name}",
                    "owner": {"login": owner},
                    **urls,
                }
            case "GET", "environments", _:
                return 200, {"protection_rules": [{"type": "required_reviewers"}]}
            case "GET", "actions", "oidc", "customization", "sub":
                return 200, {"use_default": True}
            case "GET", "contents", *parts:
                listed = git(folder, "ls-tree", f"main:{'/'.join(parts)}").splitlines()
                return 200, [{"name": line.split("\t")[1], "sha": line.split()[2]} for line in listed]
            case "GET", "git", "ref", "heads", *parts if "/".join(parts) in self.branches(f"{owner}/{name}"):
                return 200, {"ref": f"refs/heads/{'/'.join(parts)}"}
            case "DELETE", "git", "refs", "heads", branch:
                git(folder, "branch", "--quiet", "-D", branch)
                return 204, None
            case "GET", "pulls":
                pulls = [pull for pull in self.pulls if pull["state"] == query["state"]]
                return 200, ("", [p for p in pulls if self.ignores_head_filter or p["head"]["label"] == query["head"]])
            case "POST", "pulls":
                return 201, self._open_pull(body)
            case "PATCH", "pulls", number:
                self.pulls[int(number) - 1].update(body)
                return 200, self.pulls[int(number) - 1]
            case "GET", "actions", "runs":
                return 200, ("workflow_runs", self._list_runs(query))
            case "GET", "actions", "runs", number, "jobs":
                run = self.runs[int(number) - 1]
                return 200, ("jobs", run["jobs"] if run["status"] != "queued" else [])
            case "POST", "actions", "runs", number, "cancel":
                self.runs[int(number) - 1].update(status="completed", conclusion="cancelled")
                return 202, {}
            case "GET", "issues", _, "comments":
                return 200, ("", self.comments)
            case "POST", "issues", _, "comments":
                number = len(self.comments)
                self.comments.append({"id": number, "user": {"type": "Bot"}, "html_url": f"comment/{number}", **body})
                return 201, self.comments[-1]
            case "PATCH", "issues", "comments", number:
                self.comments[int(number)].update(body)
                return 200, self.comments[int(number)]
        raise Refusal(404, "Not Found")

    def _open_pull(self, body):
        if any(pull["state"] == "open" and pull["head"]["ref"] == body["head"] for pull in self.pulls):
            raise Refusal(422, "A pull request already exists")
        sha = git(self.folder / CANARY, "rev-parse", body["head"])
        git(self.folder / CANARY, "merge-base", "--is-ancestor", body["base"], sha)
        for path in self.files(sha) if self.starts_runs else ():
            if path.startswith(".github/workflows/") and "pull_request" in self._workflow(sha, path)["on"]:
                self.add_run(body["head"], sha, path, self._jobs(sha, path))
        return self.add_pull(body["head"], body["title"], sha)

    def _workflow(self, sha, path):
        return YAML(typ="safe", pure=True).load(git(self.folder / CANARY, "show", f"{sha}:{path}"))

    def _jobs(self, sha, path, caller=""):
        for key, job in self._workflow(sha, path)["jobs"].items():
            name = caller + job.get("name", key)
            if "uses" in job:
                yield from self._jobs(sha, job["uses"].removeprefix("./"), f"{name} / ")
                continue
            names = [name]
            for variable, values in job.get("strategy", {}).get("matrix", {}).items():
                assert len(values) <= 256
                used = "${{ matrix." + variable + " }}"
                names = [name.replace(used, str(each)) if used in name else f"{name} ({each})" for each in values]
            where = job["runs-on"] if isinstance(job["runs-on"], dict) else {"labels": job["runs-on"]}
            runner = {"labels": [where["labels"]], "runner_group_name": self.runner_group or where.get("group")}
            for name in names:
                if outcome := self.outcome(name):
                    is_open = outcome in ("queued", "in_progress")
                    state = {"status": outcome if is_open else "completed", "conclusion": None if is_open else outcome}
                    yield {"name": name, "html_url": f"{self.url}/job", **runner, **state}

    def _list_runs(self, query):
        """A run moves on each time that it is listed by its commit."""
        if "branch" in query:
            return [run | {"jobs": None} for run in self.runs if run["head_branch"] == query["branch"]]
        runs = [run for run in self.runs if run["head_sha"] == query["head_sha"]]
        for run in runs:
            if run["status"] == "in_progress" and all(job["status"] == "completed" for job in run["jobs"]):
                is_good = all(job["conclusion"] in ("success", "skipped") for job in run["jobs"])
                run.update(status="completed", conclusion="success" if is_good else "failure")
            elif run["status"] == "queued":
                run["status"] = "in_progress"
        return [run | {"jobs": None} for run in runs]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        github, url = self.server.github, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        github.requests.append((self.command, url.path))
        for planned in github.interruptions:
            if self.command == planned[0] and url.path.endswith(planned[1]):
                github.interruptions.remove(planned)
                status, headers, message = planned[2:]
                return status and self._send(status, headers, message.encode())
        if url.path.startswith("/git/"):
            return self._git(url, body)
        query, headers = dict(parse_qsl(url.query)), {}
        try:
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                raise Refusal(401, "Bad credentials")
            status, answer = github.answer(self.command, url.path, query, json.loads(body or "null"))
        except Refusal as refusal:
            status, answer = refusal.args[0], {"message": refusal.args[1]}
        if isinstance(answer, tuple):
            (key, items), size, page = answer, min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
            if page * size < len(items):
                headers["Link"] = f'<{github.url}{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            part = items[(page - 1) * size : page * size]
            answer = {"total_count": len(items), key: part} if key else part
        return self._send(status, headers, b"" if answer is None else json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def _git(self, url, body):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode():
            return self._send(403, {}, b"")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path.removeprefix("/git"),
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        head, _, content = subprocess.check_output(["git", "http-backend"], input=body, env=variables).partition(
            b"\r\n\r\n"
        )
        return self._send(200, dict(line.split(": ", 1) for line in head.decode().splitlines()), content)

    def _send(self, status, headers, content):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def stand_in_github(folder):
    with running(ThreadingHTTPServer(("127.0.0.1", 0), _Handler)) as server:
        server.github = StandInGitHub(folder)
        server.github.url = f"http://127.0.0.1:{server.server_port}"
        yield server.github
