"""A real HTTP server on loopback that receives alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "hook-token-7f3a"


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.status = [], 200
        self.paths, self.authorizations = [], []  # of the GETs, and of the messages
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = f'[alerts]\nurls = ["json://127.0.0.1:{self.server_port}/{TOKEN}"]\n'

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def about(self, kind):
        return [message for message in self.messages if kind in message["title"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
            self.server.authorizations.append(self.headers["Authorization"])
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b'{"requestId": "1"}')  # as Opsgenie answers

    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
