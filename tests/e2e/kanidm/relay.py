"""A program: an SMTP relay with implicit TLS, which prints each login and each mail."""

import os
import signal
import ssl
from base64 import b64decode
from socketserver import StreamRequestHandler, ThreadingTCPServer

ANSWERS = {b"EHLO": "250-relay\r\n250 AUTH PLAIN", b"AUTH": "235 welcome", b"QUIT": "221 bye"}


class Conversation(StreamRequestHandler):
    def handle(self):
        self.say("220 relay")
        for line in self.rfile:
            verb, *arguments = line.split()
            if verb == b"AUTH":
                print("login", *b64decode(arguments[1]).decode().split("\0")[1:], flush=True)
            if verb == b"DATA":
                self.say("354 go on")
                print(b"".join(iter(self.rfile.readline, b".\r\n")).decode(), flush=True)
            self.say(ANSWERS.get(verb, "250 ok"))

    def say(self, text):
        self.wfile.write(f"{text}\r\n".encode())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    with ThreadingTCPServer(("", 4650), Conversation) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.serve_forever()
