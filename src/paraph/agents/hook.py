"""`paraph-hook`: carries Claude Code's hook events to a running server, which decides.

It starts for every tool call, so it imports little, and only from the standard library. Claude Code lets a
tool run after any failure but exit status 2, so every failure here is status 2.
"""

# ruff: noqa: PTH100, PTH103, PTH108, PTH111, PTH118, PTH123

import json
import os
import sys
import time
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

USAGE = """usage: paraph-hook --url URL --token-file FILE [--wait SECONDS]

A hook for Claude Code's PreToolUse, PostToolUse and PostToolUseFailure. `paraph setup` prints its settings.
A call that needs a signature waits for SECONDS (default 20), and is then denied with the link."""
WAIT_SECONDS = 20
SPARE_SECONDS = 40
"""The hook gives up this long after its wait. Claude Code's own time-out must be later still."""
_BLOCK = 2
_OUTPUT_KEPT = 4000
_LONGEST_TEXT = 2**15


class HookError(Exception):
    pass


def main() -> None:
    if sys.argv[1:] == ["--help"]:
        print(USAGE)
        return
    try:
        hook = Hook(sys.argv[1:])
        if answer := hook.handle(sys.stdin.buffer.read()):
            print(json.dumps(answer), flush=True)
    except BaseException as error:
        cause = error if isinstance(error, HookError) else f"{type(error).__name__}: {error}."
        try:
            print(f"Paraph's hook could not do its work. {cause}", file=sys.stderr, flush=True)
        finally:
            os._exit(_BLOCK)


class Hook:
    def __init__(self, arguments: list[str]) -> None:
        words = [part for each in arguments for part in (each.split("=", 1) if each[:2] == "--" else [each])]
        options = {"--wait": str(WAIT_SECONDS)} | dict(zip(words[::2], words[1::2], strict=False))
        if len(words) % 2 or options.keys() != {"--url", "--token-file", "--wait"}:
            raise HookError(USAGE.partition("\n")[0])
        if not options["--wait"].replace(".", "", 1).isdecimal():
            raise HookError("--wait takes a number of seconds.")
        self._url = options["--url"].rstrip("/")
        self._token_file = os.path.abspath(os.path.expanduser(options["--token-file"]))
        self._notes = f"{self._token_file}.runs"
        self._until = time.monotonic() + float(options["--wait"])

    def handle(self, data: bytes) -> "Json | None":
        try:
            event = json.loads(data)
            name, use = event["hook_event_name"], "claim-" + event["tool_use_id"].encode().hex()[:240]
            call = {"tool": event["tool_name"], "input": event["tool_input"], "directory": event["cwd"]}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise HookError("Its input is not one of Claude Code's tool events.") from None
        if name == "PreToolUse":
            return self._before(call, use)
        if name not in ("PostToolUse", "PostToolUseFailure"):
            raise HookError(f"It does not handle {name!r}.")
        if claim := self._read(use):
            self._send("POST", "/claude-code/after", claim | _outcome(event))
            self._write(use, None)
        return None

    def _before(self, call: "Json", use: str) -> "Json | None":
        call["input"] = {name: _brief(name, value) for name, value in call["input"].items()}
        same = [call["directory"], call["input"].get("command") or call["input"]]
        note = f"waiting-{crc32(json.dumps(same).encode()):08x}"
        call |= {"home": os.path.expanduser("~"), "hook_files": [self._token_file, self._notes]}
        call |= self._read(note)
        while True:
            reply = self._ask(call)
            if reply["decision"] == "pass":
                return None
            waits = reply["decision"] == "wait"
            self._write(note, {"previous": reply["run"]} if waits else None)
            if not waits or (left := self._until - time.monotonic()) <= 0:
                break
            call["previous"] = reply["run"]
            time.sleep(min(left, 0.1))
            self._send("GET", f"/runs/{reply['run']}/wait?timeout={min(left, 60):.2f}")
        allowed = reply["decision"] == "allow"
        if allowed:
            self._write(use, {"run": reply["run"], "attempt": reply["attempt"]})
        decision = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "allow" if allowed else "deny",
            "permissionDecisionReason": reply["reason"],
        }
        return {"hookSpecificOutput": decision} | (
            {"systemMessage": f"Sign: {reply['link']}"} if waits else {}
        )

    def _ask(self, call: "Json") -> "Json":
        """The repository is read afresh each time, so that a claim is made on what is there now."""
        reply = self._send("POST", "/claude-code/before", call)
        if reply["decision"] != "look":
            return reply
        from paraph.agents.hook_git import look_up

        pushes = [look_up(each["directory"], each["arguments"], self._deadline) for each in reply["pushes"]]
        return self._send("POST", "/claude-code/before", call | {"pushes": pushes})

    @property
    def _deadline(self) -> float:
        return self._until + SPARE_SECONDS

    def _send(self, method: str, path: str, body: "Json | None" = None) -> "Json":
        try:
            with open(self._token_file, encoding="utf-8-sig") as file:
                token = "".join(file.read().split())
        except OSError as error:
            raise HookError(f"{self._token_file} cannot be read: {error.strerror}.") from None
        try:
            status, data = _exchange(method, f"{self._url}/api/v1{path}", token, body, self._deadline)
        except OSError as error:
            raise HookError(
                f"{self._url} did not answer ({error}). Ask the user to start `paraph serve`."
            ) from None
        try:
            reply: Json = json.loads(data)
            refusal = None if status == b"200" else f"{reply['detail']} {reply.get('hint', '')}"
        except (ValueError, KeyError, TypeError):
            raise HookError(f"What answered at {self._url} is not a Paraph server.") from None
        if refusal:
            raise HookError(refusal + " Is claude_code among its `packs`?" * (status == b"404"))
        return reply

    def _read(self, name: str) -> "Json":
        try:
            with open(os.path.join(self._notes, name), "rb") as file:
                return dict(json.load(file))
        except (FileNotFoundError, ValueError):
            return {}

    def _write(self, name: str, note: "Json | None") -> None:
        path = os.path.join(self._notes, name)
        if note is not None:
            os.makedirs(self._notes, 0o700, exist_ok=True)
            with open(path, "w", encoding="ascii") as file:
                json.dump(note, file)
            return
        try:  # noqa: SIM105
            os.unlink(path)
        except FileNotFoundError:
            pass


def _brief(name: str, value: object) -> object:
    """A file's long content goes as its digest, so that no write is too large for the server to pass."""
    if name == "command" or not isinstance(value, str) or len(value) <= _LONGEST_TEXT:
        return value
    from hashlib import sha256

    digest = sha256(value.encode(errors="surrogatepass")).hexdigest()
    return f"{value[:_LONGEST_TEXT]}\n[cut: {len(value):,} characters in all, with the SHA-256 {digest}]"


def _outcome(event: "Json") -> "Json":
    response = event.get("tool_response")
    told = response if isinstance(response, dict) else {}
    failed = event["hook_event_name"] == "PostToolUseFailure"
    text = event.get("error", "") if failed else f"{told.get('stdout', '')}\n{told.get('stderr', '')}"
    going_on = told.get("backgroundTaskId") or event["tool_name"] == "Monitor"
    return {
        "failed": failed,
        "unfinished": bool(event.get("is_interrupt") or told.get("interrupted") or going_on),
        "output": text.strip()[-_OUTPUT_KEPT:].encode(errors="replace").decode(),
    }


def _exchange(method: str, url: str, token: str, body: "Json | None", deadline: float) -> tuple[bytes, bytes]:
    """One HTTP/1.0 request, by hand because importing `http.client` takes longer than all the rest."""
    import socket

    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https"):
        raise HookError("--url must begin with http:// or https://.")
    place, _, path = rest.partition("/")
    host, _, port = place.rpartition(":")
    if not port.isdecimal():
        host, port = place, "443" if scheme == "https" else "80"
    host = host.strip("[]")
    data = b"" if body is None else json.dumps(body).encode()
    head = (
        f"{method} /{path} HTTP/1.0\r\nHost: {place}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
    )

    def left() -> float:
        return max(deadline - time.monotonic(), 0.001)

    connection = socket.create_connection((host, int(port)), min(left(), 10))
    if scheme == "https":
        import ssl

        connection = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
    with connection:
        received = bytearray()
        # The server refuses a request that is too large at once, and hangs up on the rest of it.
        try:  # noqa: SIM105
            connection.sendall(head.encode() + data)
        except ConnectionError:
            pass
        connection.settimeout(left())
        try:
            while chunk := connection.recv(65536):
                received += chunk
                connection.settimeout(left())
        except ConnectionError:
            if not received:
                raise
    headers, _, content = bytes(received).partition(b"\r\n\r\n")
    return headers[9:12], content
