"""A loopback server that answers as much of W&B's protocol as the real client needs for a grid sweep."""

import gzip
import itertools
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import yaml

ENTITY = "student"


class FakeWandbServer(ThreadingHTTPServer):
    """Each GraphQL operation is the method of its name; the client does without the answers to the rest."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        self.sweep_config, self.waiting, self.expected = None, [], 0
        self.runs, self.views, self.artifacts, self.files = {}, [], [], {}
        self.history, self.exit_codes = defaultdict(list), {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_environment(self, home):
        """Points the client here and nowhere else, and keeps its files in `home`."""
        directories = {f"WANDB_{name}DIR": str(home) for name in ("", "CONFIG_", "CACHE_", "DATA_", "ARTIFACT_")}
        login = {"WANDB_API_KEY": "0" * 40, "NETRC": str(home / "netrc")}
        return (
            {"WANDB_BASE_URL": self.url, "WANDB_MODE": "online", "WANDB_ERROR_REPORTING": "false"} | login | directories
        )

    def answer(self, query, variables):
        operation = re.search(r"(?:query|mutation)\s+(\w+)", query)[1]
        return getattr(self, operation)(**variables) if hasattr(self, operation) else {}

    def Viewer(self, **_):
        empty = {"edges": []}
        user = {"id": "1", "entity": ENTITY, "username": ENTITY, "name": ENTITY, "email": "", "admin": False}
        return {"viewer": user | {"flags": "{}", "deletedAt": None, "teams": empty, "apiKeys": empty}}

    GetViewer = GetDefaultEntity = Viewer

    def ServerFeaturesQuery(self, **_):
        return {"serverInfo": {"features": []}}

    def UpsertSweep(self, config, projectName, **_):
        self.sweep_config = yaml.safe_load(config)
        grid = {key: given.get("values", [given.get("min")]) for key, given in self.sweep_config["parameters"].items()}
        self.waiting = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        self.expected = len(self.waiting)
        sweep = {"name": "sweep1", "project": _project(projectName)}
        return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}

    def GetSweep(self, **_):
        sweep = {"id": "sweep1", "name": "sweep1", "state": "RUNNING", "config": yaml.safe_dump(self.sweep_config)}
        return {"project": {"sweep": sweep | {"runCountExpected": self.expected, "runs": {"edges": []}}}}

    SweepWithRuns = GetSweep

    def CreateAgent(self, **_):
        return {"createAgent": {"agent": {"id": "agent1"}}}

    def Heartbeat(self, runState, **_):
        commands = []
        if not json.loads(runState):
            commands = [{"type": "exit"}]
            if self.waiting:
                values = {key: {"value": value} for key, value in self.waiting.pop(0).items()}
                commands = [{"type": "run", "run_id": f"cell{len(self.waiting)}", "program": "", "args": values}]
        return {"agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(commands)}}

    def UpsertBucket(self, name, **given):
        run = self.runs.setdefault(name, {})
        run.update({key: value for key, value in given.items() if value})
        bucket = {"id": name, "name": name, "displayName": run.get("displayName"), "project": _project(run["project"])}
        return {"upsertBucket": {"bucket": bucket | {"sweepName": run.get("sweep")}, "inserted": True}}

    def RunResumeStatus(self, name, project, **_):
        history = self.history[name]
        bucket = {
            "id": name,
            "name": name,
            "config": self.runs.get(name, {}).get("config", "{}"),
            "summaryMetrics": "{}",
            "wandbConfig": '{"t": 1}',
            "historyTail": json.dumps([json.dumps(row) for row in history[-1:]]),
            "eventsTail": "[]",
            "historyLineCount": len(history),
            "eventsLineCount": 0,
            "logLineCount": 0,
        }
        return {"model": _project(project) | {"bucket": bucket if name in self.runs else None}}

    def RunStoppedStatus(self, **_):
        return {"project": {"run": {"stopped": False}}}

    def CreateRunFiles(self, run, files, **_):
        uploads = [{"name": name, "uploadUrl": f"{self.url}/storage/{run}/{name}"} for name in files]
        return {"createRunFiles": {"runID": run, "uploadHeaders": [], "files": uploads}}

    def ArtifactType(self, **_):
        return {"project": {"artifact": None}}

    def CreateArtifact(self, input, **_):
        """Says that it has the contents already, which ends the upload."""
        self.artifacts.append(input)
        artifact = {"id": "artifact1", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
        return {"createArtifact": {"artifact": artifact}}

    def Runs(self, **_):
        nodes = [
            {"id": name, "name": name, "displayName": run["displayName"], "state": self._state(name), "projectId": "1"}
            for name, run in self.runs.items()
            if run.get("sweep")
        ]
        return {"project": {"runCount": len(nodes), "readOnly": False, "runs": _page(nodes)}}

    def RunFiles(self, name, fileNames, **_):
        nodes = [
            {"id": file, "name": file, "sizeBytes": len(self.files.get(f"{name}/{file}", b""))}
            | dict.fromkeys(("url", "directUrl"), f"{self.url}/storage/{name}/{file}")
            for file in fileNames
        ]
        return {"project": {"run": {"fileCount": len(nodes), "files": _page(nodes)}}}

    def UpsertView2(self, **view):
        self.views.append(view)
        return {"upsertView": {"view": {"id": "view1", "name": view["name"]}, "inserted": True}}

    def stream(self, run, message):
        self.history[run] += map(json.loads, message.get("files", {}).get("wandb-history.jsonl", {}).get("content", []))
        if message.get("complete"):
            self.exit_codes[run] = message["exitcode"]

    def _state(self, run):
        return {None: "running", 0: "finished"}.get(self.exit_codes.get(run), "failed")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._body()
        if self.path == "/graphql":
            request = json.loads(body)
            self._reply(
                json.dumps({"data": self.server.answer(request["query"], request.get("variables") or {})}).encode()
            )
            return
        if self.path.endswith("/file_stream"):
            self.server.stream(self.path.split("/")[-2], json.loads(body))
        self._reply(b"{}")

    def do_PUT(self):
        self.server.files[unquote(self.path).removeprefix("/storage/")] = self._body()
        self._reply(b"")

    def do_GET(self):
        self._reply(self.server.files.get(unquote(self.path).removeprefix("/storage/"), b""))

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _reply(self, body):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _project(name):
    return {"id": "1", "name": name, "entity": {"id": "1", "name": ENTITY}}


def _page(nodes):
    edges = [{"node": node, "cursor": node["id"]} for node in nodes]
    return {"edges": edges, "pageInfo": {"endCursor": None, "hasNextPage": False}}
