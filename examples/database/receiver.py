"""Adds each payment to a balance exactly once, however often Pushka sends it.

    python3 receiver.py DATABASE [PORT]

A record's value is {"account": "acme", "cents": 250}. Its Pushka-Id is stored in
the same transaction as its effect, so after any crash there is both or neither.
"""

import json
import sqlite3
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

db = sqlite3.connect(sys.argv[1], check_same_thread=False)
db.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS received (id TEXT PRIMARY KEY NOT NULL);
    CREATE TABLE IF NOT EXISTS balances (account TEXT PRIMARY KEY NOT NULL, cents INTEGER NOT NULL);
""")
turn = threading.Lock()  # a connection has one transaction at a time


def apply(record_id, account, cents):
    """Returns whether the record was new. `with db` commits, or on an exception rolls back."""
    with turn, db:
        is_new = db.execute("INSERT INTO received VALUES (?) ON CONFLICT DO NOTHING", [record_id]).rowcount == 1
        if is_new:
            db.execute(
                "INSERT INTO balances VALUES (?, ?) ON CONFLICT (account) DO UPDATE SET cents = balances.cents + excluded.cents",
                [account, cents],
            )
    return is_new


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        try:
            payment = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            record_id, account, cents = self.headers["Pushka-Id"], payment["account"], payment["cents"]
            if not record_id or type(account) is not str or type(cents) is not int:
                raise ValueError
            is_new = apply(record_id, account, cents)
        except (KeyError, OverflowError, TypeError, ValueError):
            return self.send_error(400, "Not a payment with a Pushka-Id")
        except sqlite3.OperationalError as error:
            return self.send_error(503, str(error))  # locked or full: it spends no attempt
        sys.stderr.write(f"{'applied' if is_new else 'repeat'} {record_id}\n")
        self.send_response_only(204)  # only after the commit, and for a repeat too
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # Pushka opens up to `concurrency` connections at once


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 9000), Receiver)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
