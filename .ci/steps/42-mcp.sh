# An arm whose tools come from real MCP servers, over stdio and HTTPS.
# A scripted model makes the calls, since no model small enough for CI would make them every time.
source .ci/tools.sh
need_npm mcp @modelcontextprotocol/server-{filesystem,everything}@2026.8.31
source .ci/projects.sh
cd "$CI_TMP"

make_shop repo 2
"$CTXLAB" init mcp --repo repo --model openai:scripted --server 'mcp-server-filesystem {checkout}' --out preset.toml >/dev/null

mkdir -p code/src
echo 'def add(first, second): return first + second' >code/src/add.py
cat >tasks.toml <<'END'
[[task]]
id = "add"
question = "Which file adds two numbers?"
gold_files = ["src/add.py"]
END
cat >ctxlab.toml <<'END'
corpus.repos = [{ path = "code" }]
tasks.file = "tasks.toml"
model.name = "openai:scripted"

[[arm]]
name = "none"

[[arm]]
name = "vendor"
mcp = [{ command = ["mcp-server-filesystem", "{checkout}"] }]
END

need_program openssl
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE 2>/dev/null

python3 - <<'END'
import asyncio, json, os, socket, ssl, subprocess, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Model(BaseHTTPRequestHandler):
    """Finds a file with the server's tools, reads it, and answers with its path."""

    def do_GET(self) -> None:
        self.send({"data": [{"id": "scripted"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
        names = [tool["function"]["name"] for tool in request["tools"]]
        if "get-resource-links" in names and not results:
            calls = {"get-resource-links": {"count": 1}, "echo": {"message": "src/add.py"}}
            message = {"tool_calls": [{"function": {"name": n, "arguments": a}} for n, a in calls.items()]}
        elif "get-resource-links" in names:
            message = {"content": " ".join(results)}
        elif "search_files" not in names:
            message = {"content": "I do not know."}
        elif len(results) == 2:
            message = {"content": results[0]}
        else:
            call = {"name": "search_files", "arguments": {"path": ".", "pattern": "**/*.py"}}
            if results:
                call = {"name": "read_text_file", "arguments": {"path": results[0]}}
            message = {"tool_calls": [{"function": call}]}
        self.send({"choices": [{"message": message}]})

    def log_message(self, *_: object) -> None:
        pass

    def send(self, document: dict) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
command = [os.environ["CTXLAB"], "experiment", "--out", "out", "--json"]
verdict = json.loads(subprocess.check_output(command))

run = next(run for run in map(json.loads, open("out/runs.jsonl")) if run["arm"] == "vendor")
assert verdict["arm_means"] == {"none": 0, "vendor": 1}, run
assert run["steps"][0]["offered"] == [run["steps"][1]["opened"][0]["path"]] == ["src/add.py"], run
assert "write_file" not in run["tools"], run["tools"]
calls = {row["tool"]: row["calls"] for row in verdict["tool_calls"] if row["arm"] == "vendor"}
assert (calls["search_files"], calls["read_text_file"], calls["directory_tree"]) == (1, 1, 0), calls
assert "search_files" in open("out/report.html").read()

preset = json.loads(subprocess.check_output([os.environ["CTXLAB"], "experiment", "preset.toml", "--json"]))
searches = [row["calls"] for row in preset["tool_calls"] if row["tool"] == "search_files"]
assert preset["complete"] and not preset["failures"]["failed"] and searches == [preset["runs"] // 2], preset

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]

async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while piece := await source.read(1 << 16):
            sink.write(piece)
        sink.close()

    inner = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, inner[1]), copy(inner[0], writer), return_exceptions=True)

# The server speaks plain HTTP, so TLS ends in front of it.
tls, loop = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.new_event_loop()
tls.load_cert_chain("cert.pem", "key.pem")
front = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls))
threading.Thread(target=loop.run_forever, daemon=True).start()
hosted = f"""
[[arm]]
name = "hosted"
[[arm.mcp]]
url = "https://127.0.0.1:{front.sockets[0].getsockname()[1]}/mcp"
headers.Authorization = "Bearer ${{DOCS_TOKEN}}"
tools = ["echo", "get-resource-links"]
probe = {{ tool = "echo", arguments.message = "hello", expect = "hello" }}
"""
open("hosted.toml", "w").write(open("ctxlab.toml").read() + hosted)
os.environ |= {"PORT": str(port), "DOCS_TOKEN": "not-a-real-token"}
with subprocess.Popen(["mcp-server-everything", "streamableHttp"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
    try:
        assert any(b"listening" in line for line in child.stderr), "the server did not start"
        command = [os.environ["CTXLAB"], "experiment", "hosted.toml", "--out", "hosted"]
        assert "certificate" in subprocess.run(command, capture_output=True, text=True).stderr
        subprocess.check_output(command, env=os.environ | {"SSL_CERT_FILE": "cert.pem"})
    finally:
        child.kill()
run = next(run for run in map(json.loads, open("hosted/runs.jsonl")) if run["arm"] == "hosted")
assert "demo://resource/" in run["answer"] and "Echo: src/add.py" in run["answer"], run
assert "Server Instructions" in run["transcript"][0]["content"], run["transcript"][0]
assert "not-a-real-token" not in open("hosted/plan.json").read()
END
