"""Servers of each protocol on loopback, which count what they send and fail as they are told."""

import gzip
import hashlib
import logging
import os
import re
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import paramiko
import xarray as xr
from pydap.handlers.lib import BaseHandler
from pydap.model import BaseType, DatasetType, GridType
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer
from webob import Request

PASSWORD = "hunter2hunter2"


class Publisher:
    """`fault` is None, "refused", "hung" or "truncated". `sent` counts the bytes of bodies."""

    def __init__(self, folder):
        self.folder, self.fault, self.sent = Path(folder), None, 0
        self.folder.mkdir(parents=True, exist_ok=True)
        self.over = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.stop()

    def bytes_of(self, action):
        before = self.sent
        action()
        return self.sent - before


class Web(Publisher):
    """Files with Python's own index, OPeNDAP under `/dodsC/` and `/griddap/`, and `routes`."""

    ranges = etags = indexes = True
    gzipped = False

    def __init__(self, folder):
        super().__init__(folder)
        self.requests, self.routes, self.replies, outer = [], {}, [], self

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                outer.requests.append((self.path, dict(self.headers), time.monotonic()))
                if outer.fault == "hung":
                    outer.over.wait(200)
                    return
                status, headers, body = outer.answer(self)
                if outer.gzipped and status == 200:
                    headers, body = headers | {"Content-Encoding": "gzip"}, gzip.compress(body)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    if value is not None:
                        self.send_header(name, str(value))
                self.end_headers()
                body = body[: len(body) * 2 // 3] if outer.fault == "truncated" else body
                outer.sent += len(body)
                with suppress(OSError):
                    self.wfile.write(body)

            def index(self, path):
                self.send_response = self.send_header = self.end_headers = lambda *_: None
                page = self.list_directory(path).read()
                del self.send_response, self.send_header, self.end_headers
                return page

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def answer(self, handler):
        path, _, query = handler.path.partition("?")
        if self.replies:
            return self.replies.pop(0)
        if self.fault == "refused":
            return 401, {}, b""
        if path in self.routes:
            return self.routes[path](unquote(query))
        file = self.folder / unquote(path).lstrip("/")
        if re.search(r"/(dodsC|griddap)/.*\.(dds|das|dods)$", path):
            if not file.with_suffix("").exists():
                return 404, {}, b""
            reply = Request.blank(handler.path).get_response(_dap(file.with_suffix("")))
            return reply.status_code, {}, reply.body
        if file.is_dir():
            return (200, {}, handler.index(file)) if self.indexes else (403, {}, b"")
        if not file.exists():
            return 404, {}, b""
        body = file.read_bytes()
        headers = {"Last-Modified": formatdate(file.stat().st_mtime, usegmt=True)}
        headers = headers | {"ETag": f'"{hashlib.md5(body).hexdigest()}"'} if self.etags else {}
        if self.etags and handler.headers["If-None-Match"] == headers["ETag"]:
            return 304, {}, b""
        if self.ranges and (span := re.match(r"bytes=(\d+)-(\d*)", handler.headers["Range"] or "")):
            return 206, headers, body[int(span[1]) : int(span[2]) + 1 if span[2] else None]
        return 200, headers, body

    def serve(self):
        self.server.serve_forever(0.02)

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


def _dap(path):
    """pydap's server, with a Grid wherever THREDDS would give one."""
    file = xr.load_dataset(path.read_bytes(), engine="scipy", decode_cf=False)
    dataset = DatasetType("served", attributes={"NC_GLOBAL": file.attrs})

    def array(name):
        one = file.variables[name]
        return BaseType(name, one.values, dims=one.dims, attributes=dict(one.attrs))

    for name, one in file.variables.items():
        if one.ndim > 1 and all(dim in file.variables for dim in one.dims):
            dataset[name] = GridType(name, attributes=dict(one.attrs))
            for part in (name, *one.dims):
                dataset[name][part] = array(part)
        else:
            dataset[name] = array(name)
    return BaseHandler(dataset)


class Ftp(Publisher):
    def __init__(self, folder, mlsd=True):
        super().__init__(folder)
        outer = self
        logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())

        commands = {k: v for k, v in FTPHandler.proto_cmds.items() if mlsd or k != "MLSD"}

        class Handler(FTPHandler):
            authorizer, auth_failed_timeout = DummyAuthorizer(), 0
            proto_cmds = commands

            def ftp_PASS(self, line):
                if outer.fault == "hung":
                    return None
                return super().ftp_PASS("" if outer.fault == "refused" else line)

            def ftp_RETR(self, file):
                body = Path(file).read_bytes()
                body = body[: len(body) * 2 // 3] if outer.fault == "truncated" else body
                outer.sent += len(body)
                self.push_dtp_data(body, cmd="RETR")

        Handler.authorizer.add_user("radar", PASSWORD, str(folder))
        self.server = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop())
        self.url = f"ftp://radar:{PASSWORD}@127.0.0.1:{self.server.address[1]}"

    def serve(self):
        while not self.over.is_set():
            self.server.ioloop.loop(0.02, blocking=False)
        self.server.close_all()

    def stop(self):
        pass


class Sftp(Publisher):
    def __init__(self, folder):
        super().__init__(folder)
        self.socket, self.key = socket.create_server(("127.0.0.1", 0)), paramiko.ECDSAKey.generate()
        self.url = f"sftp://radar:{PASSWORD}@127.0.0.1:{self.socket.getsockname()[1]}"

    def serve(self):
        outer = self

        class Login(paramiko.ServerInterface):
            def check_auth_password(self, _, password):
                good = password == PASSWORD and outer.fault != "refused"
                return paramiko.AUTH_SUCCESSFUL if good else paramiko.AUTH_FAILED

            def check_channel_request(self, *_):
                return paramiko.OPEN_SUCCEEDED

        class Handle(paramiko.SFTPHandle):
            def read(self, offset, length):
                outer.sent += len(data := self.body[offset : offset + length])
                return data

        class Files(paramiko.SFTPServerInterface):
            def list_folder(self, path):
                return [self.stat(f"{path}/{name}") for name in os.listdir(f"{outer.folder}{path}")]

            def stat(self, path):
                if outer.fault == "hung":
                    outer.over.wait(200)
                file = Path(f"{outer.folder}{path}")
                if not file.exists():
                    return paramiko.SFTP_NO_SUCH_FILE
                return paramiko.SFTPAttributes.from_stat(file.stat(), file.name)

            def open(self, path, flags, _):
                handle, body = Handle(flags), Path(f"{outer.folder}{path}").read_bytes()
                handle.body = body[: len(body) * 2 // 3] if outer.fault == "truncated" else body
                return handle

        with suppress(OSError):
            while True:
                transport = paramiko.Transport(self.socket.accept()[0])
                transport.add_server_key(self.key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Login())

    def stop(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


class Relay(Publisher):
    """Stands before a real S3 server, so that it too can fail."""

    def __init__(self, folder, port):
        super().__init__(folder)
        self.socket, self.port = socket.create_server(("127.0.0.1", 0)), port
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"

    def serve(self):
        with suppress(OSError):
            while True:
                near, far = (
                    self.socket.accept()[0],
                    socket.create_connection(("127.0.0.1", self.port)),
                )
                for pair in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source, target, reply):
        with suppress(OSError), source:
            while data := source.recv(2**16):
                if reply and self.fault == "truncated" and b"time,lat" in data:
                    target.sendall(data[:-20])
                    break
                if self.fault != "hung":
                    self.sent += len(data) * reply
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    stop = Sftp.stop
