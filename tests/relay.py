"""A relay in front of a throw-away PostgreSQL, to delay its answers, count round trips and cut lines."""

import queue
import socket
import tempfile
import threading
import time
from contextlib import suppress

from psycopg.conninfo import conninfo_to_dict


class Relay:
    def __init__(self, url, delay=0.0):
        """`delay` is the time of a round trip, in seconds. It holds up no data that follows."""
        found = conninfo_to_dict(url)
        self._server = f"{found['host']}/.s.PGSQL.{found['port']}"
        self._delay, self._lines = delay, set()
        self._folder = tempfile.TemporaryDirectory(prefix="paraph-relay-")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"{self._folder.name}/.s.PGSQL.5432")
        self._listener.listen(128)
        self.url = f"postgresql://{found['user']}@/{found['dbname']}?host={self._folder.name}&port=5432"
        self.round_trips = 0
        """How often a client has spoken after hearing from the server."""
        _start(self._accept)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                line = _Line(client, server)
                try:
                    server.connect(self._server)
                except OSError:
                    line.cut()
                    continue
                self._lines.add(line)
                answers = queue.SimpleQueue()
                _start(self._ask, line)
                _start(self._hear, line, answers)
                _start(self._answer, line, answers)

    def _ask(self, line):
        with suppress(OSError):
            while data := line.client.recv(2**16):
                self.round_trips += line.answered
                line.answered = False
                line.server.sendall(data)
        line.cut()

    def _hear(self, line, answers):
        with suppress(OSError):
            while data := line.server.recv(2**16):
                answers.put((time.monotonic() + self._delay, data))
        answers.put(None)

    def _answer(self, line, answers):
        with suppress(OSError):
            for due, data in iter(answers.get, None):
                time.sleep(max(0, due - time.monotonic()))
                line.answered = True
                line.client.sendall(data)
        line.cut()
        self._lines.discard(line)

    def cut(self, choose=list):
        """End the connections that `choose` picks from the open ones."""
        for line in choose(list(self._lines)):
            line.cut()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self._folder.cleanup()


class _Line:
    def __init__(self, client, server):
        self.client, self.server, self.answered = client, server, True

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __del__(self):
        self.client.close()
        self.server.close()


def _start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
