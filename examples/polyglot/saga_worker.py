"""A worker for saga's queues. It needs Python 3.9 and its standard library. Copy this file into your project.

    worker = Worker("http://127.0.0.1:7242/", token, ["wallet"])

    @worker.handler("Wallet.Debit")
    def debit(attempt, account, cents):
        return {"Balance": bank.debit(account, cents, key=attempt.idempotency_key)}

    worker.run()

A handler gets the step's parameters under their names in Go. It may run more than once for one step, and so must pass
attempt.idempotency_key to whatever it changes. docs/protocol.md describes the calls that this file makes.
"""

import http.client
import inspect
import json
import logging
import os
import random
import signal
import socket
import threading
import time
import urllib.error
import urllib.request
import uuid

log = logging.getLogger("saga")

WAIT_SECONDS = 2  # for each claim; a shutdown waits for the one that is open
MAX_BODY = 5 << 20  # the API would hang up on more, which looks like a fault of the network


class StepError(Exception):
    """Fails an attempt. Go sees a runtime.RemoteError whose Type is the name of the class, as for any other exception."""

    def __init__(self, message, *, retryable=True, retry_after=None):
        super().__init__(message)
        self.retryable, self.retry_after = retryable, retry_after


class Stopped(Exception):
    """Ends a handler whose attempt is no longer wanted here. The attempt is handed back, which costs no retry."""


class Refused(Exception):
    """The request is wrong, so repeating it would not help."""


class Unanswered(Exception):
    """The call may or may not have had its effect."""


class API:
    def __init__(self, url, token):
        if not url.startswith(("http://", "https://")):
            raise ValueError("the dashboard's URL must begin with http:// or https://")
        token = token.strip()  # one from a file ends in a newline, which a header cannot have
        self._url, self._token = url.rstrip("/") + "/api/v1/attempt/", token

    def call(self, name, body, timeout=30):
        """Makes one try at a call, and returns its answer."""
        try:
            data = json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as e:
            raise Refused(f"it cannot be written as JSON: {e}") from e
        if len(data) > MAX_BODY:
            raise Refused(f"it has {len(data)} bytes, and the limit for a payload is 4 MiB")
        request = urllib.request.Request(self._url + name, data, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", "Bearer " + self._token)
        try:
            try:
                response = urllib.request.urlopen(request, timeout=timeout)
            except urllib.error.HTTPError as e:
                response = e
            with response:
                status, text = response.status, response.read()
            if status in (200, 409):  # 409 says that the attempt is no longer ours
                return json.loads(text)
        except (OSError, http.client.HTTPException, ValueError) as e:
            raise Unanswered(str(e)) from e
        try:
            message = json.loads(text)["error"]["message"]
        except (ValueError, KeyError, TypeError):  # a proxy has answered
            message = repr(text[:200])
        raise (Unanswered if status >= 500 or status in (408, 429) else Refused)(f"{message} (status {status})")

    def repeat(self, name, body, until=None):
        """Repeats a call until it is answered, which is safe for all of them. Returns None if the event until is set first."""
        until, pause = until or threading.Event(), 0.1
        while True:
            try:
                return self.call(name, body)
            except Unanswered as e:
                log.warning("%s got no answer, and will be repeated: %s", name, e)
            if until.wait(pause * random.uniform(0.5, 1)):
                return None
            pause = min(2 * pause, 2)


class Attempt:
    """What a handler is given first."""

    def __init__(self, api, claimed):
        self._api, self._claimed, self._ticket = api, claimed, {"ticket": claimed["ticket"]}
        self.instance_id, self.workflow, self.name = claimed["instance"]["id"], claimed["workflow"], claimed["name"]
        self.count, self.number = claimed["count"], claimed["attempt"]
        self.idempotency_key = claimed["idempotency_key"]
        self.args, self.params = claimed["args"], claimed["params"]
        self.metadata = claimed.get("metadata", {})
        self.last_checkpoint = claimed.get("checkpoint")
        # In a rollback: the step's name, idempotency_key, output and error, and the cause. A step that has no output
        # may have had its effect all the same, so go by its key.
        self.undoes = claimed.get("undoes")
        # Set once the attempt is cancelled, timed out or lost, or the worker cannot wait for it any longer.
        self.stopping = threading.Event()
        if claimed.get("stop"):
            self.stopping.set()
        self._confirmed = time.monotonic()  # when the lease was last extended
        self._timeout = self._confirmed + claimed.get("timeout_seconds", float("inf"))

    def __str__(self):
        return f"attempt {self.number} at {self.name} of {self.instance_id!r}"

    def check(self):
        """Raises Stopped if the handler should stop. Call it in long loops, and just before an effect."""
        if self.stopping.is_set() or self._has_expired():  # after a freeze, this may come before the next heartbeat
            raise Stopped()

    def checkpoint(self, progress):
        """Stores progress as the next attempt's last_checkpoint, and returns once that is durable."""
        answer = self._api.repeat("heartbeat", {**self._ticket, "checkpoint": progress}, until=self.stopping)
        if answer is None or answer.get("stop"):
            self.stopping.set()
            raise Stopped()

    def _has_expired(self):
        return time.monotonic() >= min(self._confirmed + self._claimed["lease_seconds"], self._timeout)

    def _keep_alive(self, ended):
        """Sends heartbeats. They show that the process is alive, so only the step's timeout catches a handler that hangs."""
        beat = self._claimed["heartbeat_seconds"]
        while not ended.wait(beat):
            sent = time.monotonic()
            try:
                answer = self._api.call("heartbeat", self._ticket, timeout=beat)
            except (Unanswered, Refused) as e:
                log.warning("a heartbeat for %s failed: %s", self, e)
            else:
                self._confirmed = sent
                if answer.get("stop"):
                    self.stopping.set()
                if answer["outcome"] == "lost":
                    return
            if self._has_expired():  # another worker may have the step by now
                self.stopping.set()

    def _report(self, name, body):
        outcome = self._api.repeat(name, {**self._ticket, **body})["outcome"]
        if outcome != "accepted":
            log.warning("%s was no longer this worker's when it ended: %s", self, outcome)


class Worker:
    """Runs up to `threads` attempts at once. Attempts move to another worker `lease_seconds` after this one has died."""

    def __init__(self, url, token, queues, *, threads=4, lease_seconds=30, drain_seconds=20, version=None):
        self._api, self._handlers, self._threads, self._drain_seconds = API(url, token), {}, threads, drain_seconds
        name = f"{socket.gethostname()}:{os.getpid()}"
        self._claim = {"queues": queues, "worker": name, "version": version, "lease_seconds": lease_seconds}
        self._closing = threading.Event()
        self._running, self._changed = set(), threading.Condition()

    def handler(self, name):
        """Registers a step or a rollback under its name in Go, such as "Wallet.Debit"."""

        def register(function):
            self._handlers[name] = function
            return function

        return register

    def run(self):
        """Works until SIGTERM or SIGINT, and then drains. Call it on the main thread, and exit when it returns."""
        for number in signal.SIGTERM, signal.SIGINT:
            # Not on the interrupted thread, which may be holding the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=self._closing.set).start())
        try:
            while not self._closing.is_set():
                if self._wait_for(lambda: len(self._running) < self._threads, WAIT_SECONDS):
                    self._take_one()
        finally:
            self._drain()

    def _wait_for(self, condition, seconds):
        with self._changed:
            return self._changed.wait_for(condition, seconds)

    def _take_one(self):
        # Every try has the same id, so an attempt whose answer was lost is found again.
        claim = {**self._claim, "claim_id": str(uuid.uuid4()), "handlers": list(self._handlers)}
        answer = self._api.repeat(f"claim?wait_seconds={WAIT_SECONDS}", claim, until=self._closing)
        if answer and "attempt" in answer:
            attempt = Attempt(self._api, answer["attempt"])
            with self._changed:
                self._running.add(attempt)
            threading.Thread(target=self._serve, args=(attempt,), daemon=True).start()

    def _drain(self):
        """A handler that ignores Stopped is not handed back, since it is still running. Its lease ends after the process."""
        if not self._wait_for(lambda: not self._running, self._drain_seconds):
            with self._changed:
                for attempt in self._running:
                    attempt.stopping.set()
            self._wait_for(lambda: not self._running, 5)

    def _serve(self, attempt):
        ended = threading.Event()
        threading.Thread(target=attempt._keep_alive, args=(ended,), daemon=True).start()
        try:
            try:
                attempt._report(*self._call_handler(attempt))
            except Refused as e:
                # The step may have had its effect, so it must not pass for failed. Its instance is stuck until the code is fixed.
                log.error("the report on %s was refused: %s", attempt, e)
                attempt._report("release", {"unfit": f"its report on {attempt.name} was refused: {e}"})
        except Refused as e:
            log.error("%s could not be handed back: %s", attempt, e)
        finally:
            ended.set()
            with self._changed:
                self._running.remove(attempt)
                self._changed.notify_all()

    def _call_handler(self, attempt):
        """Returns the name and the body of the call that reports what became of the attempt."""
        if self._closing.is_set() or attempt.stopping.is_set():
            return "release", {"not_begun": True}
        function = self._handlers[attempt.name]
        try:
            inspect.signature(function).bind(attempt, **attempt.params)
        except TypeError as e:
            return "release", {"unfit": f"{attempt.name} does not take the parameters {list(attempt.params)}: {e}"}
        try:
            return "complete", {"result": function(attempt, **attempt.params)}
        except Stopped:
            return "release", {}
        except Exception as e:
            failure = {"type": type(e).__name__, "message": str(e)[:10_000].encode(errors="replace").decode()}
            if isinstance(e, StepError):
                failure.update(non_retryable=not e.retryable, retry_after_seconds=e.retry_after)
            else:
                log.exception("%s failed", attempt)
            return "fail", failure
