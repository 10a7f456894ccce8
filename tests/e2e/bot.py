"""A stand-in for a bot module. With arguments, it runs the function that they name."""

import json
import os
import random
import signal
import socket
import sqlite3
import sys
import threading
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

DATA = Path(os.environ["MODULE_DATA"])


def greet(token):
    """What NATS says to this token."""
    with socket.create_connection((os.environ["NATS_HOST"], 4222), timeout=2) as connection:
        stream = connection.makefile()
        stream.readline()
        hello = json.dumps({"verbose": False, "auth_token": token})
        connection.sendall(f"CONNECT {hello}\r\nPING\r\n".encode())
        return stream.readline().strip()


def files():
    """Each path's content and owner, apart from what never stands still."""

    def content(path):
        if path.is_symlink():
            return f"to {path.readlink()}"
        return "folder" if path.is_dir() else sha256(path.read_bytes()).hexdigest()

    return {
        str(path.relative_to(DATA)): [content(path), path.lstat().st_uid]
        for path in DATA.rglob("*")
        if not path.name.startswith("busy.db") and not path.name.endswith("-shm")
    }


def write():
    (DATA / "notes/empty").mkdir(parents=True)
    (DATA / "notes/grüße.txt").write_text("hello\r\n")
    (DATA / ".hidden").write_bytes(random.Random(1).randbytes(2**20))
    (DATA / "latest").symlink_to("notes/grüße.txt")
    _open("quotes.db").executemany("INSERT INTO lines VALUES (?)", [[n] for n in range(100)])


def damage():
    (DATA / "notes/grüße.txt").unlink()
    (DATA / ".hidden").write_text("overwritten")
    (DATA / ".stray").touch()
    _open("quotes.db").execute("DELETE FROM lines WHERE n > 9")


def databases():
    """Each one's soundness, rows and sum."""
    query = "SELECT (SELECT * FROM pragma_integrity_check), count(*), total(n) FROM lines"
    return {name: _open(f"{name}.db").execute(query).fetchone() for name in ("quotes", "busy")}


def _open(name):
    database = sqlite3.connect(DATA / name, isolation_level=None, timeout=30)
    database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS lines (n)")
    return database


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            is_well = greet(os.environ["NATS_TOKEN"]) == "PONG"
        except OSError:
            is_well = False
        self.send_response(200 if is_well and self.path == "/health" else 503)
        self.end_headers()


def serve():
    """First says what it found on the volume. Its databases stay open, so commits stay in WALs."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    print(json.dumps(files()), flush=True)
    _quotes, busy = _open("quotes.db"), _open("busy.db")
    server = HTTPServer(("", int(os.environ["HTTP_API_PORT"])), Health)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while True:
        busy.executescript(
            "BEGIN; INSERT INTO lines VALUES (1); INSERT INTO lines VALUES (-1); END"
        )
        time.sleep(0.02)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["serve"]
    print(json.dumps(globals()[name](*arguments)))
