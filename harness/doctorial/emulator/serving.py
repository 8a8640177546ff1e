"""Loopback sockets: a listener with a thread for each connection that closes at once, and reserved ports."""

import contextlib
import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path


class Acceptor:
    """Calls `serve` with each connection made to `listener`, and owns both."""

    def __init__(self, listener: socket.socket, serve: Callable[[socket.socket], object]) -> None:
        self._listener, self._serve = listener, serve
        self._woken, self._wake = socket.socketpair()
        self._open: dict[socket.socket, threading.Thread] = {}
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # closed before
            self._wake.send(b"!")
        self._thread.join()
        for own in (self._listener, self._wake, self._woken):
            own.close()
        serving = self._open.copy()
        for connection in serving:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in serving.values():
            thread.join(10)

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._woken, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with contextlib.suppress(OSError):
                    connection, _ = self._listener.accept()
                    self._open[connection] = threading.Thread(target=self._attend, args=[connection], daemon=True)
                    self._open[connection].start()

    def _attend(self, connection: socket.socket) -> None:
        try:
            with connection, contextlib.suppress(ConnectionError):
                self._serve(connection)
        finally:
            del self._open[connection]


def serve_with_key(address: Path, serve: Callable[[socket.socket], object]) -> Acceptor:
    """Writes a port and a key to `address`. A client must send the key first, which keeps other users out."""
    key = secrets.token_hex(16).encode()

    def check_key(connection: socket.socket) -> None:
        if secrets.compare_digest(connection.recv(len(key), socket.MSG_WAITALL), key):
            serve(connection)

    address.touch(0o600)
    listener = socket.create_server(("127.0.0.1", 0))
    address.write_bytes(b"%d %s" % (listener.getsockname()[1], key))
    return Acceptor(listener, check_key)


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that no other session will be given, and that a pod can still listen on."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        yield holder.getsockname()[1]
