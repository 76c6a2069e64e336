"""Which logs a model is trained on, and how many of each, within a budget of trainings.

real log       1 training
each draw      1 rewired, 1 rewired within time windows, and 2 with order shuffled: the real
               log, and the last of those rewired
next session   1 on its real split, and 3 a draw: the last rewired log and the 2 shuffled
"""

from dataclasses import dataclass, replace

from aftertaste.runtime.errors import InputError

_SESSION_TRAININGS = 4  # for the next session: on its real split, and on one draw of three nulls


@dataclass(frozen=True)
class Schedule:
    """Each null is drawn `replicates` times, and the real log is trained on once."""

    replicates: int
    windowed: bool  # whether trends get a rung
    shuffled: bool  # whether order does
    session_replicates: int = 0  # for the next session, which is left out at 0
    retrained: bool = True  # if not, one model is given each null's histories

    def trainings(self, uses_order: bool = True) -> int:
        sessions = self.session_replicates if uses_order else 0
        if not self.retrained:
            return 1 + bool(sessions)
        nulls = 1 + self.windowed + 2 * (self.shuffled and uses_order)
        return 1 + nulls * self.replicates + (1 + 3 * sessions if sessions else 0)

    def within(self, budget: int | None, scores_histories: bool) -> "Schedule":
        """Give up draws first, then the next session, then retraining or else the top rungs."""
        if budget is None or self.trainings() <= budget:
            return self
        least = replace(self, replicates=1, session_replicates=0)
        if least.trainings() <= budget:
            return self._with_fewer_draws(least, budget)
        if scores_histories:
            sessions = self.session_replicates if budget > 1 else 0
            return replace(self, session_replicates=sessions, retrained=False)
        for shorter in (replace(least, shuffled=False), Schedule(1, False, False)):
            if shorter.trainings() <= budget:
                return shorter
        raise InputError(
            f"--budget {budget} needs a model with the method score_histories(histories, users). "
            f"Add that, or raise the budget: {least.trainings()} trainings give every rung."
        )

    def _with_fewer_draws(self, least: "Schedule", budget: int) -> "Schedule":
        if self.session_replicates and least.trainings() + _SESSION_TRAININGS <= budget:
            least = replace(least, session_replicates=1)
        # Two draws are passed over: their spread has one degree of freedom, and hides every step.
        counts = range(3, self.replicates + 1)
        for count in counts:
            if (more := replace(least, replicates=count)).trainings() <= budget:
                least = more
        for count in counts if least.session_replicates else ():
            if (more := replace(least, session_replicates=count)).trainings() <= budget:
                least = more
        return least
