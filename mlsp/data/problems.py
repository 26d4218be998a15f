"""Collecting what is wrong with the input, so that one pass reports all of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mlsp._plumbing.errors import MlspError

log = logging.getLogger("mlsp")

_ERRORS_SHOWN = 12


@dataclass
class Problems:
    """Errors stop the work once reading ends. Warnings do not."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Record an error raised inside, and carry on after the block."""
        try:
            yield
        except MlspError as error:
            self.errors.append(str(error))

    def report(self) -> None:
        """Give each warning once, and then raise any errors."""
        for warning in dict.fromkeys(self.warnings):
            log.warning("%s", warning)
        self.raise_errors()

    def raise_errors(self) -> None:
        """Raise one error that names the first few."""
        errors = list(dict.fromkeys(self.errors))
        if len(errors) > _ERRORS_SHOWN:
            errors[_ERRORS_SHOWN:] = [f"... and {len(errors) - _ERRORS_SHOWN:,} more."]
        if errors:
            raise MlspError("\n".join(errors))
