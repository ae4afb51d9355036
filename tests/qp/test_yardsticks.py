import numpy as np

from qpsvm.qp.yardsticks import ranked


def test_ranked_is_the_sorted_entry_with_ties_and_infinities():
    rng = np.random.default_rng(0)
    for size in (1, 2, 3, 10, 101):
        tied = rng.choice([-np.inf, 0.0, 1.0, np.inf], size)
        for values in (rng.standard_cauchy(size), tied, np.arange(size, dtype=float)):
            assert [ranked(values, k) for k in range(size)] == sorted(values)
