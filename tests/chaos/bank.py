"""The world outside the gate. It has no idempotency of its own: asked twice, it pays twice."""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

POLICY = """
@id("bank") @unattended permit (principal, action in [Action::"pay", Action::"wire"], resource);
@id("one") @approvers("manager")
forbid (principal, action in [Action::"pay", Action::"wire"], resource)
when { context.intent.amount >= 100 };
@id("two") @approvers("manager") @quorum("2")
forbid (principal, action in [Action::"pay", Action::"wire"], resource)
when { context.intent.amount >= 1000 };
@id("never")
forbid (principal, action in [Action::"pay", Action::"wire"], resource)
when { context.intent.amount > 5000 };
"""


def signatures_needed(amount):
    """POLICY again, as the bank understands it."""
    return float("inf") if amount > 5000 else (amount >= 100) + (amount >= 1000)


class Bank(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, seed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seed = seed
        self.lock = threading.Lock()
        self.paid = Counter()
        self.signers = defaultdict(set)
        """Who has put their key to each payment so far, as told by the signers themselves."""
        self.unauthorized = []
        self.timeouts = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def pay(self, reference, amount):
        """Acts, and says how long to keep the caller waiting afterwards."""
        with self.lock:
            self.paid[reference] += 1
            if len(self.signers[reference]) < signatures_needed(amount):
                self.unauthorized.append(reference)
            late = self.paid.total() % 20 == 10
            self.timeouts += late
        return 3 if late else random.Random(f"{self.seed} {reference}").uniform(0, 0.2)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        _, reference, amount = self.path.split("/")
        time.sleep(self.server.pay(reference, int(amount)))
        self._answer(200)

    def do_GET(self):
        self._answer(200 if self.server.paid[self.path.split("/")[1]] else 404)

    def _answer(self, status):
        with suppress(OSError):
            self.send_response_only(status)
            self.end_headers()
