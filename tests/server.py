"""Stand-ins for services, on loopback. `ScriptedServer` serves the scripted model as an OpenAI-compatible one."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Loopback:
    """A subclass gives `answer(request)`, which returns a status and a body, or writes its own reply."""

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                self.body = self.read_body()
                with contextlib.suppress(ConnectionError):
                    if answer := owner.answer(self):
                        self.send(*answer)

            def read_body(self):
                if self.headers.get("Transfer-Encoding") != "chunked":
                    return self.rfile.read(int(self.headers.get("Content-Length") or 0))
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:-2]
                return body

            def send(self, status, body, headers=()):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = do_HEAD = respond

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ScriptedServer(Loopback):
    """`script`, or `scripts[model]`, maps messages to text, to an iterable of deltas, or to an HTTP status and body.

    Greetings and template probes are answered apart, so a script sees only episodes.
    """

    def __init__(self):
        self.script = lambda messages: "Final Answer: 1"
        self.scripts = {}
        self.requests = []
        self.counts_tokens = True
        self.fingerprint = None
        self.greeting = "Hello."
        self.refuses = lambda body: None
        """Maps any request to an HTTP status and body, if it is to be refused."""

    def count(self, body):
        return len(json.dumps([body["messages"], body.get("tools")])) // 4

    def answer(self, request):
        body = json.loads(request.body)
        if refusal := self.refuses(body):
            return refusal
        if body.get("max_tokens") == 1 or body["messages"] == [{"role": "user", "content": "Say hello."}]:
            reply = self.greeting
        else:
            self.requests.append({**body, "key": request.headers.get("Authorization")})
            reply = self.scripts.get(body["model"], self.script)(body["messages"])
        if isinstance(reply, tuple):
            return reply
        request.send_response(200)
        request.send_header("Content-Type", "text/event-stream")
        request.end_headers()

        def send(**chunk):
            request.wfile.write(f"data: {json.dumps({'system_fingerprint': self.fingerprint, **chunk})}\n\n".encode())

        finish = "stop"
        for delta in [{"content": reply}] if isinstance(reply, str) else reply:
            if delta is None:  # the connection drops
                return None
            if "error" in delta:
                return send(**delta)
            finish = delta.pop("finish", finish)
            send(choices=[{"index": 0, "delta": delta}])
        send(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
        if self.counts_tokens:
            size = self.count(body)
            send(choices=[], usage={"prompt_tokens": size, "completion_tokens": 7, "total_tokens": size + 7})
        request.wfile.write(b"data: [DONE]\n\n")
        return None
