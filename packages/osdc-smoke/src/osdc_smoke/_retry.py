"""The one way in which a smoke test waits."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

BACKOFF_DELAYS_LOCAL = (10, 17, 28.9, 49.1, 83.4)
BACKOFF_DELAYS_CI = (*BACKOFF_DELAYS_LOCAL, 141.78, 241.03)
_IN_CI = os.environ.get("CI", "").strip().lower() in ("true", "1", "yes")
BACKOFF_DELAYS = BACKOFF_DELAYS_CI if _IN_CI else BACKOFF_DELAYS_LOCAL


def retry_with_backoff(
    check: Callable[[], T], refresh: Callable[[], object] | None = None, delays: Sequence[float] | None = None
) -> T:
    """Return `check()`. On AssertionError: sleep the next of `delays` (seconds), `refresh()`, and try again."""
    for delay in BACKOFF_DELAYS if delays is None else delays:
        try:
            return check()
        except AssertionError:
            time.sleep(delay)
        try:
            if refresh:
                refresh()
        except Exception:
            logging.getLogger(__name__).warning("could not refresh; checking the older data", exc_info=True)
    return check()
