"""The progress bar that `verbose` asks for."""

from threading import Lock
from typing import Self

from tqdm.auto import tqdm


class ProgressBar:
    """Counts finished units of work, with a note on the running ones. Any thread may update it.

    Unless it `is_shown`, it does nothing and costs nothing.
    """

    def __init__(self, total: int, unit: str, is_shown: bool) -> None:
        self.is_shown, self._lock = is_shown, Lock()
        self._bar = tqdm(total=total, unit=unit, miniters=0) if is_shown else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 0, note: str | None = None) -> None:
        if self._bar is None:
            return
        with self._lock:
            if note is not None:
                self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(count)
