"""Usage: python3 -m scripted_model POLICY.py COMMAND...

Serves the policy on loopback while COMMAND runs, and exits with its status. COMMAND gets the variables
that lead the coding agents here. Any key but the one in them is rejected. If
SCRIPTED_MODEL_LOG names a file, each request's model, prompt, results and tools go there as a JSON line.
"""

import contextlib
import json
import os
import runpy
import subprocess
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .moves import Action, Break, Move, Refuse, Say, Stall, call_for
from .replies import Json, reply
from .request import Api, Request

KEY = "key-of-the-scripted-model"
# The last of these is the path of Claude on Vertex.
APIS: dict[str, Api] = {
    "/v1/messages": "messages",
    "/v1/responses": "responses",
    "/v1/chat/completions": "chat",
    ":streamRawPredict": "messages",
}
POLICY: Callable[[Request], Move] = runpy.run_path(sys.argv[1])["decide"]
LOGGING = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, in which a reply ends when its connection closes."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api = next((api for end, api in APIS.items() if urlsplit(self.path).path.endswith(end)), None)
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        # The agent may be killed while it waits.
        with contextlib.suppress(ConnectionError):
            if key != KEY:
                self.refuse(Refuse(401, f"The key {key} is not valid."))
            elif api is None:
                self.refuse(Refuse(404, "There is no such path."))
            else:
                self.answer(Request(api, body))

    def answer(self, request: Request) -> None:
        note(request)
        move = POLICY(request)
        if isinstance(move, Action):
            move = call_for(move, request)
        if isinstance(move, Refuse):
            self.refuse(move)
        elif isinstance(move, Break | Stall):
            if move.text:
                self.begin(200, "text/event-stream")
                self.stream(reply(request, Say(move.text)).content)
            if isinstance(move, Stall):
                self.rfile.read(1)
        elif request.body.get("stream"):
            whole = reply(request, move)
            self.begin(200, "text/event-stream")
            self.stream(whole.content + whole.closing)
            if request.api == "chat":
                self.wfile.write(b"data: [DONE]\n\n")
        else:
            self.send(200, reply(request, move).document)

    def refuse(self, refusal: Refuse) -> None:
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        error = {"type": kinds.get(refusal.status, "api_error"), "message": refusal.message}
        self.send(refusal.status, {"type": "error", "error": error})

    def begin(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def send(self, status: int, document: Json) -> None:
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(document).encode())

    def stream(self, events: list[Json]) -> None:
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the server's own log out of the command's output."""


def note(request: Request) -> None:
    if path := os.environ.get("SCRIPTED_MODEL_LOG"):
        line = {"model": request.model, "prompt": request.prompt, "results": request.results}
        with LOGGING, open(path, "a", encoding="utf-8") as log:
            print(json.dumps({**line, "tools": sorted(request.tools)}), file=log)


def main() -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    addresses = {"ANTHROPIC_BASE_URL": address, "OPENAI_BASE_URL": f"{address}/v1"}
    keys = {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    return subprocess.run(sys.argv[2:], env={**os.environ, **addresses, **keys}, check=False).returncode


sys.exit(main())
