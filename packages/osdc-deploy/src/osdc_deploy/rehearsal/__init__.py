"""The real engine against a local stack. Running it needs the extra `osdc-deploy[rehearsal]`."""

from ._rehearse import RehearsalReport, rehearse
from ._stack import Stack

__all__ = ["RehearsalReport", "Stack", "rehearse"]
