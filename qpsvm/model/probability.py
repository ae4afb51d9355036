"""Probabilities of classes, from the decision value of each pair."""

from dataclasses import dataclass

import numpy as np

from qpsvm.errors import InputError
from qpsvm.model.pairs import contests
from qpsvm.runtime.validation import Floats


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """For each pair of classes, the log-odds of its second class are slope·f(x) + intercept."""

    slope: Floats
    intercept: Floats

    def check(self, pairs: int) -> None:
        """Raise unless each of so many pairs has a finite slope and intercept."""
        for values in (self.slope, self.intercept):
            if np.shape(values) != (pairs,) or not np.isfinite(values).all():
                raise InputError(f"the model's probability needs {pairs} finite sigmoids")

    def log_probabilities(self, values: Floats, count: int) -> Floats:
        """log pᵢ for each of `count` classes, from decision values with a column per pair.

        pᵢ is proportional to 1 / (1 + Σⱼ odds of j against i), which is exact if the pairs agree
        (the coupling of Price, Knerr, Personnaz and Dreyfus). It rises with each of the class's own
        odds, which LIBSVM's least-squares coupling does not always do.
        """
        from scipy.special import log_softmax  # slow to import, and seldom needed

        log_odds = values.reshape(len(values), -1) * self.slope + self.intercept
        log_shares = np.empty((len(values), count))
        for c, pairs in enumerate(contests(count)):
            against = np.c_[-log_odds[:, pairs[:c]], log_odds[:, pairs[c:]]]
            log_shares[:, c] = -np.logaddexp.reduce(against, axis=1, initial=0.0)
        return log_softmax(log_shares, axis=1)
