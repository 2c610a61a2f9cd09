"""How often the ledger does what, and how long it waits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pace:
    """All in seconds, and in proportion to `cycle`, after which the state is saved again.

    A busy API server keeps its changes for only 75 seconds, and a restart must fit in what a cycle leaves of those.
    """

    cycle: float

    @property
    def sample(self) -> float:
        """Between two looks at a kubelet, which measures no more often."""
        return 1.5 * self.cycle

    @property
    def idle(self) -> float:
        """More than a new agent needs to sign in to GitHub and take a job that is waiting."""
        return 3 * self.cycle

    @property
    def snapshot(self) -> float:
        """Between two lists of what is open."""
        return 6 * self.cycle

    @property
    def patience(self) -> float:
        """For the last facts of a job that has ended."""
        return 6 * self.cycle

    @property
    def memory(self) -> float:
        """For which a pod or node that has gone is kept, in case a runner turns up that it belonged to."""
        return 30 * self.cycle

    @property
    def roll(self) -> float:
        """Between two looks at which tables are out of date."""
        return 360 * self.cycle

    @property
    def teardown(self) -> float:
        """For which an emptied bucket is left empty."""
        return 360 * self.cycle
