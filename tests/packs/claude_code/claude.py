"""The real Claude Code, in a temporary home folder, with a scripted model on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CLAUDE = Path(__file__).parents[3] / ".tools/claude-code/claude"


class _Model(BaseHTTPRequestHandler):
    """Answers as the Messages API does. `server.script` yields tool calls, and is sent their results."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = self._next_call(asked) if asked.get("tools") else None
        self.server.turns += 1
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{self.server.turns}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{self.server.turns}", "role": "assistant", "model": asked["model"]}
        events = {
            "message_start": {"message": message | {"type": "message", "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, data in events.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps(data | {'type': name})}\n\n".encode())

    def _next_call(self, asked):
        blocks = [b for m in asked["messages"] if isinstance(m["content"], list) for b in m["content"]]
        results = [str(each["content"]) for each in blocks if each["type"] == "tool_result"]
        try:
            return self.server.script.send(results[-1] if results else None)
        except StopIteration:
            self.server.finished = True
        except BaseException as error:
            self.server.failure = error
        return None

    def log_message(self, *_):
        pass


def converse(script, project, environment, *options):
    """Run one session. An assertion that fails inside `script` is raised here."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as model:
        model.script, model.turns, model.finished, model.failure = script, 0, False, None
        threading.Thread(target=model.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{model.server_port}"
        quiet = {
            "ANTHROPIC_BASE_URL": address,
            "ANTHROPIC_API_KEY": "synthetic",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Anything else that it tries to reach ends at the scripted model, which refuses it.
            "HTTP_PROXY": address,
            "HTTPS_PROXY": address,
            "NO_PROXY": "127.0.0.1,localhost",
            "PATH": os.environ["PATH"],
        }
        try:
            done = subprocess.run(
                [CLAUDE, "-p", "Go", "--max-turns", "30", *options],
                cwd=project,
                env=environment | quiet,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=200,
            )
        finally:
            model.shutdown()
    if model.failure:
        raise model.failure
    assert model.finished, done.stdout + done.stderr
