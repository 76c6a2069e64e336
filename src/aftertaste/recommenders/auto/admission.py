"""The weights of candidate generation, and which signals get any.

Held-out requests must support each weight. First every signal has one, and the weakest is dropped
until all that remain lie three standard errors from zero. A family with no signal left that
`admits` it is not *admitted*: the model is then the very one that was never offered it. Within the
admitted families, a signal is kept from two standard errors, and a weight by which it varies from
three.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.recommenders.auto import candidates
from aftertaste.recommenders.auto.examples import GeneratorExamples, target_weight
from aftertaste.recommenders.auto.logit import Loss, minimise, pairwise_loss, pruned, softmax_loss
from aftertaste.runtime.arrays import Bools, Float32s, Float64s

_RIDGES = 2.0, 20.0, 20.0, 20.0  # on a signal's weight, and on the three ways in which it varies
_INDEPENDENT_PAIRS = 16  # what all of one target's pairs with negatives count as
# Standard errors. Chance would give one of some twenty signals two, but seldom three.
_TO_ADMIT, _TO_KEEP = 3.0, 2.0


@dataclass(frozen=True, eq=False)
class Admission:
    examples: GeneratorExamples
    owners: Sequence[str]  # the family of each row of the examples' weights
    admits: Bools  # beside `owners`

    def admitted(self, names: Sequence[str]) -> tuple[str, ...]:
        """Popularity, and those of these families that the examples support beside each other."""
        free = self._main(names)
        kept = self._fitted(free, free, _TO_ADMIT)[:, 0] != 0
        owners = {"popularity", *np.array(self.owners)[kept & self.admits]}
        if unfounded := set(np.array(self.owners)[kept]) - owners:
            return self.admitted([name for name in names if name not in unfounded])
        return tuple(name for name in names if name in owners)

    def weights_for_lists(self, names: Sequence[str]) -> Float64s:
        """Those under which the targets are likeliest, which suit the top of a list."""
        main = self._main(names)
        kept = self._fitted(main, main, _TO_KEEP)[:, :1] != 0
        free = np.broadcast_to(kept, main.shape)
        return self._fitted(free, ~main, _TO_ADMIT)[self._of(names)]

    def weights_for_ranks(self, names: Sequence[str], seen: Bools) -> Float64s:
        """Those that put a target above a random negative, which suit the ranking score.

        Only targets that are `seen` in training count, since the others are put last anyway.
        """
        examples, rows = self.examples, self._of(names)
        counts, valid = examples.target_counts * seen[examples.targets], examples.valid_negatives
        pairs = counts[:, :, None] * valid[:, None] / np.float32(valid.shape[1])
        terms = examples.terms[:, : counts.shape[1] + valid.shape[1]].compress(rows.repeat(4), 2)
        prior = candidates.initial_weights(int(rows.sum()) - 1)
        loss, ridge = pairwise_loss(_INDEPENDENT_PAIRS * pairs), 0.1 * self._ridge[rows]
        return minimise(terms, loss, prior.reshape(-1), ridge.reshape(-1)).reshape(prior.shape)

    def _of(self, names: Sequence[str]) -> Bools:
        return np.isin(self.owners, names)

    def _main(self, names: Sequence[str]) -> Bools:
        """Popularity's four weights, and one for each signal of these families."""
        main = np.zeros((len(self.owners), 4), bool)
        main[0], main[:, 0] = True, self._of(names)
        return main

    def _fitted(self, free: Bools, droppable: Bools, errors: float) -> Float64s:
        """Weights that are zero unless `free`. Popularity's main one is never dropped."""
        prior, weights = np.zeros(free.shape), np.zeros(free.shape)
        prior[0], droppable = candidates.initial_weights(0), droppable.copy()
        droppable[0, 0], droppable[0, 1:] = False, True
        terms, ridge = self.examples.terms.compress(free.reshape(-1), 2), self._ridge[free]
        best = minimise(terms, self._loss, prior[free], ridge)
        weights[free] = pruned(terms, self._loss, best, ridge, droppable[free], errors)
        return weights

    @cached_property
    def _ridge(self) -> Float64s:
        ridge = np.tile(_RIDGES, (len(self.owners), 1))
        ridge[0] = _RIDGES[0]  # popularity's own weights are all as free as a signal's main one
        return ridge

    @cached_property
    def _loss(self) -> Loss:
        counts: Float32s = self.examples.target_counts
        labels = np.zeros_like(self.examples.stands_for)
        labels[:, : counts.shape[1]] = counts * target_weight(counts.sum(axis=1, keepdims=True))
        return softmax_loss(labels, self.examples.stands_for)
