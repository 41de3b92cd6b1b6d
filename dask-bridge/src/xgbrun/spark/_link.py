"""The connections between the driver and the tasks.

Spark tells the driver nothing until a task has ended, but progress and checkpoints are
needed before that. No rows pass here. A task stops when its connection closes.
"""

import contextlib
import queue
import secrets
import socket
import threading
from dataclasses import dataclass
from multiprocessing import AuthenticationError, connection
from typing import Any

from pyspark import cloudpickle


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    key: bytes


class Link:
    """One end of a connection, over which both ends have proved that they have the key."""

    def __init__(self, opened: socket.socket) -> None:
        self._socket = opened
        self.admitted = False
        opened.setblocking(True)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Callbacks wait for each message.
        self._messages = connection.Connection(opened.dup().detach())

    @classmethod
    def dial(cls, address: Address, timeout: float) -> "Link":
        link = cls(socket.create_connection((address.host, address.port), timeout))
        connection.answer_challenge(link._messages, address.key)
        connection.deliver_challenge(link._messages, address.key)
        return link

    @property
    def own_host(self) -> str:
        """The address of this machine on the way to the other end."""
        return str(self._socket.getsockname()[0])

    def admit(self, key: bytes) -> None:
        connection.deliver_challenge(self._messages, key)
        connection.answer_challenge(self._messages, key)
        self.admitted = True

    def send(self, message: object) -> None:
        # A task may hold the user's own functions, which plain pickle does not take.
        pickled = cloudpickle.dumps(message)  # type: ignore[no-untyped-call]
        with contextlib.suppress(OSError):  # `receive` reports a broken connection.
            self._messages.send_bytes(pickled)

    def receive(self) -> Any:
        """Return the next message, or None at the end."""
        try:
            return self._messages.recv()
        except (EOFError, OSError):
            return None

    def close(self) -> None:
        """End the connection, and wake its reader. The descriptor is closed when no thread uses it any more."""
        with contextlib.suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)


class Switchboard:
    """The driver's listening port. `inbox` gets pairs of a link and a message, which is None when the link ends."""

    def __init__(self, bind: str, advertise: str) -> None:
        family, *_, where = socket.getaddrinfo(bind.strip("[]"), 0, type=socket.SOCK_STREAM)[0]
        self._listener = socket.create_server((str(where[0]), 0), family=family, backlog=socket.SOMAXCONN)
        self.address = Address(advertise.strip("[]"), self._listener.getsockname()[1], secrets.token_bytes(32))
        self.inbox: queue.SimpleQueue[tuple[Link, Any]] = queue.SimpleQueue()
        self._links: list[Link] = []
        self._hung_up = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def hang_up(self) -> None:
        """End all tasks. One that calls later, since Spark has tried it again, ends as quietly as the others."""
        self._hung_up = True
        for link in self._links:
            if link.admitted:
                link.close()

    def close(self) -> None:
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
        for link in self._links:
            link.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                opened, _ = self._listener.accept()
                link = Link(opened)
                self._links.append(link)
                threading.Thread(target=self._read, args=(link,), daemon=True).start()

    def _read(self, link: Link) -> None:
        try:
            link.admit(self.address.key)
        except (EOFError, OSError, AssertionError, AuthenticationError):
            link.close()
            return
        if self._hung_up:
            link.close()
        while (message := link.receive()) is not None:
            self.inbox.put((link, message))
        self.inbox.put((link, None))
