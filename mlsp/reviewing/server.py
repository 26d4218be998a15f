"""Starting and stopping the review page's server."""

from __future__ import annotations

import datetime
import getpass
import logging
import socket
import threading
import webbrowser
from typing import Self

from werkzeug.serving import WSGIRequestHandler, make_server

from mlsp._plumbing import choices
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import PathLike, path_list
from mlsp.data.names import name_key, tidy
from mlsp.results.detections import Detections
from mlsp.results.queues import Choice
from mlsp.results.reviewed import Verdicts, usual_verdict_file
from mlsp.reviewing.app import make_app
from mlsp.reviewing.clips import warm_up
from mlsp.reviewing.desk import Desk
from mlsp.reviewing.examples import Examples
from mlsp.survey.deployments import parse_day

log = logging.getLogger("mlsp")

_LOOPBACK = "127.0.0.1"


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_: object) -> None:  # type: ignore[override]
        pass


class Review:
    """A running server at ``url``, which adds to the file ``verdicts`` until it is stopped."""

    def __init__(self, desk: Desk, examples: Examples, port: int | None) -> None:
        with _listening(port) as listener:
            port = listener.getsockname()[1]
            self._server = make_server(
                _LOOPBACK,
                port,
                make_app(desk, examples),
                threaded=True,
                request_handler=_QuietHandler,
                fd=listener.fileno(),
            )
        self.url, self.verdicts = f"http://{_LOOPBACK}:{port}/", desk.paths[0]
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, Ctrl-C cannot end a wait with no limit.

    def stop(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"A review at {self.url}, whose verdicts go in {self.verdicts}."


def review(
    detections: PathLike,
    verdicts: Verdicts = None,
    *,
    queue: choices.Queue | None = None,
    size: int | None = None,
    species: str | None = None,
    site: str | None = None,
    first_day: datetime.date | str | None = None,
    last_day: datetime.date | str | None = None,
    min_score: float | None = None,
    max_score: float | None = None,
    reviewer: str | None = None,
    examples: PathLike | None = None,
    audio: PathLike | None = None,
    channel: int | None = None,
    record: PathLike | None = None,
    port: int | None = None,
    browser: bool = True,
) -> Review:
    """Start a page on this machine for listening to detections and marking them.

    Parameters
    ----------
    detections : path
        A table that ``scan``, ``search`` or ``discover`` wrote.
    verdicts : path or paths, optional
        New verdicts are added to the first, and any others are read. By default, ``verdicts.csv``
        beside the table.
    queue : {"best", "sample", "teach", "all", "reviewed"}, optional
        The one that the page starts with. By default, ``best`` for a scan, and otherwise ``all``.
    size : int, optional
        How many verdicts the sample aims at for each species, or the teaching queue in all.
    species, site, first_day, last_day, min_score, max_score : optional
        What the page is first narrowed to.
    reviewer : str, optional
        The name to log. By default, the user's.
    examples : path, optional
        Clips to compare with, in any form that ``search`` takes. By default, the model's own
        training clips, if it was trained on this machine.
    audio : path, optional
        The folder that the audio has moved to.
    channel : int, optional
        Counted from 1. By default, the scan's.
    record : path, optional
        The scan's record, if it is not beside the table.
    port : int, optional
        By default 8765, or if that is taken, any. It listens only on 127.0.0.1.
    browser : bool
        Whether to open the page.

    Returns
    -------
    Review
        It has the page's ``url``, and serves until ``stop()`` or the end of a ``with`` block.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> _ = mlsp.scan(mlsp.train(data, features="texture", folds=2), data, "found.csv")
    >>> with mlsp.review("found.csv", browser=False) as page:
    ...     page.url.startswith("http://127.0.0.1:"), page.verdicts.name
    (True, 'verdicts.csv')
    """
    if channel is not None and channel < 1:
        raise MlspError("Channels count from 1.")
    threading.Thread(target=warm_up).start()  # While the table is read.
    found = Detections(detections, record=record, audio=audio, channel=channel)
    found.refuse_if_empty()
    if not found.has_audio:
        raise MlspError(
            f"The audio that {found.path} names is not there: there is no {found.audio(0)}. "
            "If it has moved, name its folder with --audio."
        )
    paths = path_list(verdicts or usual_verdict_file(found.path))
    first = Choice(
        queue or ("best" if found.record else "all"),
        species and found.species[found.number_of_species(species)],
        next((own for own in found.sites if site and name_key(own) == name_key(site)), site),
        first_day=parse_day(first_day) if isinstance(first_day, str) else first_day,
        last_day=parse_day(last_day) if isinstance(last_day, str) else last_day,
        min_score=min_score,
        max_score=max_score,
        size=size,
    )
    desk = Desk(found, paths, tidy(reviewer or _user()), first)
    if desk.reviewed.by_row:
        log.info("There are verdicts on %s already.", counted(len(desk.reviewed.by_row), "row"))
    started = Review(desk, Examples(desk, examples), port)
    if browser:
        threading.Thread(target=webbrowser.open, args=[started.url], daemon=True).start()
    return started


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise MlspError("This account has no name. Give yours with --reviewer.") from None


def _listening(port: int | None) -> socket.socket:
    """The usual port lets an open tab carry on after the server is started again."""
    try:
        return socket.create_server((_LOOPBACK, choices.REVIEW_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        raise MlspError(f"Cannot listen on port {port} ({error}). Choose another.") from None
