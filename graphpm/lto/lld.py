"""The engine's side of its conversation with lld.

`graphpm-ld` is lld with its calls to LLVM's LTO turned into messages (native/compat/lld).
Either of the two processes may have started the other, and they then say the same:

    lld                                          the engine
    options: its parsed command line         ->
                                             <-  keep: symbols that passes will call
    module: where it is, and its resolutions ->  (once for each module)
    run: its LTO configuration               ->
                                             <-  objects, or none if lld's own LTO is to run
    output: the program                      ->  (only if the engine started lld)
    end: whether it has linked               ->  (at any time, after an error)

Objects from shards or regions are *provisional*, as are those that ThinLTO modules share. If lld
fails to link them, whichever side has started the link starts it again. The code is then made
unsplit, or by lld's own ThinLTO. See compat/lld/retry.h.
"""

import contextlib
import logging
import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from sys import intern
from typing import IO, Any, NamedTuple

from graphpm.errors import Error
from graphpm.llvm import _build, _native
from graphpm.llvm.source import blame
from graphpm.lto.chosen import Chosen
from graphpm.lto.mapped import Mapped
from graphpm.schedulers.machine import try_to_start
from graphpm.serialization.channel import Channel


class Ended(Error):
    """lld has stopped, and has said why if it could."""


class Argument(NamedTuple):
    name: str  # With no dashes, and never an alias: -plugin-opt=O3 is "lto-O".
    value: str
    spelling: str


@dataclass(frozen=True)
class Arguments:
    """lld's options, as lld has understood them."""

    options: list[Argument]
    cache_policy: dict[str, int] | None

    def named(self, *names: str) -> list[Argument]:
        return [option for option in self.options if option.name in names]

    def values(self, name: str) -> list[str]:
        return [option.value for option in self.named(name)]

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.values(name)][-1]


@dataclass(frozen=True)
class Request:
    """What lld wants compiled."""

    modules: list[Chosen]
    config: dict[str, Any]  # native/compat/lld/lto.cpp fills it in.
    without_ir: list[str]  # The link's native objects and shared libraries.
    missing: list[str]  # The functions that bitcode refers to, and that nothing defines.
    scripts: Sequence[bytes] = ()  # The linker scripts that place sections.
    failed_with: str = ""  # What lld has said of provisional objects, if this is the second link.


class Lld:
    """Its methods are to be called in their order here."""

    _retries_by_itself = True

    def __init__(self, connection: socket.socket) -> None:
        self._channel = Channel(connection)
        self._answered = False
        self.pid = os.getppid()
        self.cpu_seconds = 0.0  # That it had used when it last spoke.

    def arguments(self) -> Arguments:
        message = self._receive()
        return Arguments(
            [Argument(*one) for one in message["options"]], message.get("cache_policy")
        )

    def resolve(self, keep: Sequence[str]) -> Request:
        """lld takes the symbols in `keep` from archives, and does not drop them."""
        self._send(keep=[re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in keep])
        modules, open_ = [], cache(_native.MappedFile)
        while (message := self._receive())["kind"] == "module":
            # Many modules name each symbol, and C++ has long names.
            symbols = [(intern(name), intern(letters)) for name, letters in message["symbols"]]
            if (held := message.get("bitcode")) is None:
                with blame(message["name"]):
                    place = (message[key] for key in ("offset", "size", "hash"))
                    held = Mapped(message["name"], open_(message["path"]), *place)
            modules.append(Chosen(message["name"], held, symbols, message["thin"]))
        keys = "config", "without_ir", "missing", "scripts", "failed_with"
        return Request(modules, *(message[key] for key in keys))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Interrupts the block if lld dies. That takes the main thread, as Ctrl-C does."""
        main = threading.main_thread()
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not usual or threading.current_thread() is not main:
            yield
            return
        died, (ours, theirs) = threading.Event(), socket.socketpair()

        def watch() -> None:
            poll = select.poll()
            for end in (self._channel.connection, theirs):
                poll.register(end, select.POLLRDHUP)
            if all(descriptor != theirs.fileno() for descriptor, _ in poll.poll()):
                died.set()
                signal.pthread_kill(main.ident or 0, signal.SIGINT)

        watcher = threading.Thread(target=watch, name="graphpm-lld", daemon=True)
        try:
            with ours, theirs:
                try_to_start(watcher)  # Without it, we hear of lld's death when we next speak.
                try:
                    yield
                finally:
                    ours.shutdown(socket.SHUT_RDWR)
                    if watcher.ident:
                        watcher.join()
        except KeyboardInterrupt:
            if died.is_set():
                raise self._ended() from None
            raise

    def answer(
        self,
        objects: Sequence[bytes] | None,
        warnings: Sequence[str],
        note: str,
        *,
        last: bool,
        provisional: bool,
        is_second: bool,
    ) -> None:
        """With None for `objects`, lld's own LTO runs. With `last`, lld says no more. A second link
        prints the note only if it succeeds, so that a real error comes just as it does from lld."""
        named = None if objects is None else [("ld-temp.o", data) for data in objects]
        retries = provisional and self._retries_by_itself
        notes = {"note": note * (not is_second), "note_if_linked": note * is_second}
        self._send(objects=named, warnings=warnings, last=last, provisional=retries, **notes)
        self._answered = True

    def finish(self) -> bytes | None:
        """Waits for the end of the link. Returns the output, unless lld has written it itself."""
        data = None
        while (message := self._receive())["kind"] == "output":
            data = message["data"]
        return data

    def _send(self, **fields: object) -> None:
        try:
            self._channel.send(**fields)
        except ConnectionError:
            raise self._ended() from None

    def _receive(self) -> Any:
        try:
            message = self._channel.receive()
        except ConnectionError:
            raise self._ended() from None
        self.cpu_seconds = message["cpu_seconds"]
        if message["kind"] == "end" and not (message["linked"] and self._answered):
            raise self._ended()
        return message

    def _ended(self) -> Ended:
        return Ended("lld has ended")


class ChildLld(Lld):
    """One that the engine has started. Its errors are raised, and its warnings logged."""

    _retries_by_itself = False

    def __init__(self, arguments: Sequence[str], files: Mapping[str, bytes], output: str) -> None:
        """lld reads `files` in place of the files of those names, and returns `output`."""
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        self._held = ExitStack()
        self._held.enter_context(ours)
        self._out, self._errors = self._capture(), self._capture()
        with theirs, blame(_build.LLD):
            self._process = subprocess.Popen(
                [_build.LLD],
                stdin=subprocess.DEVNULL,
                stdout=self._out,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"_GRAPHPM_ENGINE_SOCKET": str(theirs.fileno())},
                process_group=0,  # Ctrl-C is for the engine to act on.
            )
        self.pid = self._process.pid
        self._send(arguments=[*arguments, "-o", output], files=files, output=output)

    def finish(self) -> bytes | None:
        data = super().finish()
        if self._process.wait():
            raise self._ended()
        self.relay()
        return data

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.stop()
        self._held.close()

    def relay(self) -> None:
        """Passes on what lld has printed so far."""
        sys.stdout.write(_text(self._out))
        said = re.split(r"^(?:ld\.lld: warning|graphpm: note): ", _text(self._errors), flags=re.M)
        for text in filter(None, map(str.strip, said)):
            logging.getLogger("graphpm").warning("%s", text)

    def _capture(self) -> IO[bytes]:
        return self._held.enter_context(os.fdopen(os.memfd_create("lld"), "rb"))

    def _ended(self) -> Ended:
        with contextlib.suppress(OSError):
            self._channel.connection.shutdown(socket.SHUT_RDWR)
        if (status := self._process.wait()) < 0:
            return Ended(f"lld was killed by {signal.Signals(-status).name}")
        printed = _text(self._out)
        if not status:
            return Ended(f"the link arguments ask lld for no link\n{printed}".strip())
        sys.stdout.write(printed)
        text = re.sub(r"^ld\.lld: error: ", "", _text(self._errors), flags=re.M)
        return Ended(text.strip() or f"lld ended with status {status}")


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
