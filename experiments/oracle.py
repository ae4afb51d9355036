"""The true optimum of a small SVM, in 640-bit arithmetic. Nothing here imports qpsvm.

Every formulation's textbook dual is written in signed coefficients z, with f = Kz + b:

    maximise t'z − ½z'(K + diag(ridge))z,   lower ≤ z ≤ upper,   Σ z = total in each group.

A plain interior-point method then has so many digits to spare that it needs no safeguards.
"""

from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx

BITS = 640
HUGE = 1e70  # stands in for an infinite bound
exact = np.frompyfunc(lambda value: arb(float(value)), 1, 1)
midpoints = np.frompyfunc(arb.mid, 1, 1)  # drops the error bounds, which only grow


class Optimum(NamedTuple):
    """The objective, f − b on the samples, all optimal b, and ‖w‖²."""

    objective: float
    outputs: np.ndarray
    b_interval: tuple[float, float]
    squared_norm: float


def gram(X, kernel, gamma=1.0, degree=1):
    """The Gram matrix of "linear", "poly" (with coef0 = 1) or "rbf"."""
    products = exact(X) @ exact(X).T
    if kernel == "rbf":
        norms = products.diagonal()
        return np.exp((2 * products - norms - norms[:, None]) * gamma)
    return (products * gamma + 1) ** degree if kernel == "poly" else products


def dual(kind, K, y, s, C=1.0, epsilon=0.0, nu=0.5, tau=0.5, delta=1.0):
    """Blocks of (t, lower, upper, ridge, group), each with one z per sample, and the totals."""
    up, price, share = y > 0, exact(s) * C, exact(s) / exact(s).sum()
    y = exact(y)

    def signed(limit):
        return np.where(up, 0, -limit), np.where(up, limit, 0)

    def tube(limit, ridge):
        return [(y - epsilon, 0, limit, ridge, 0), (y + epsilon, -limit, 0, ridge, 0)], [0]

    if kind == "svdd":
        return [(K.diagonal() / 2, 0, price, 0, 0)], [1]
    half = arb(nu) / 2
    return {
        "hard": ([(y, *signed(HUGE), 0, 0)], [0]),
        "l1": ([(y, *signed(price), 0, 0)], [0]),
        "l2": ([(y, *signed(HUGE), 0.5 / price, 0)], [0]),
        "huber": ([(y, *signed(price), delta / price, 0)], [0]),
        "svr": tube(price, 0),
        "svr-l2": tube(HUGE, 0.5 / price),
        "nu-svc": ([(0, *signed(share), 0, 1 * up)], [-half, half]),
        "nu-svr": ([(y, -share * C, 0, 0, 0), (y, 0, share * C, 0, 1)], [-half * C, half * C]),
        "least-squares": ([(y, -HUGE, HUGE, 1 / price, 0)], [0]),
        "quantile": ([(y, price * tau - price, price * tau, 0, 0)], [0]),
        "one-class": ([(0, 0, share / nu, 0, 0)], [1]),
    }[kind]


def optimum(kind, X, y, weight, kernel, settings):
    """Solve a formulation. `kernel` holds the arguments of `gram`, `settings` those of `dual`."""
    with ctx.workprec(BITS):
        K, used = midpoints(gram(X, **kernel)), np.flatnonzero(weight)
        blocks, totals = dual(kind, K[np.ix_(used, used)], y[used], weight[used], **settings)
        index = np.tile(used, len(blocks))
        t, lower, upper, ridge, group = (
            np.concatenate([np.broadcast_to(part, len(used)) for part in parts])
            for parts in zip(*blocks, strict=True)
        )
        t, lower, upper = (midpoints(part.astype(object) + arb(0)) for part in (t, lower, upper))
        H, members = K[np.ix_(index, index)] + np.diag(ridge), group == np.c_[: len(totals)]
        z, can_rise, can_fall = interior_point(H, t, lower, upper, members.astype(int), totals)
        outputs, gradient = K[:, index] @ z, t - H @ z
        # At the optimum b is the gradient on the free rows; with two groups, the mean of theirs.
        levels = gradient.astype(float)
        ends = [
            (
                levels[rows & can_rise].max(initial=-np.inf),
                levels[rows & can_fall].min(initial=np.inf),
            )
            for rows in members
        ]
        objective, squared_norm = float(z @ (t + gradient) / 2), float(z @ outputs[index])
        if kind == "svdd":  # R² − ‖Φ(x) − w‖² is twice the one-class function, less K(x, x)
            objective, outputs, ends = 2 * objective, 2 * outputs - K.diagonal(), 2 * np.array(ends)
        return Optimum(objective, outputs.astype(float), tuple(np.mean(ends, axis=0)), squared_norm)


def interior_point(H, t, lower, upper, E, totals):
    """Mehrotra's method. Returns z, and which entries are off their upper and lower bounds."""
    m, side = len(t), np.array([[1], [-1]])
    bounds, prices = np.array([lower, upper]), exact(np.ones((2, m)))
    z = (np.maximum(lower, arb(-1e9)) + np.minimum(upper, arb(1e9))) / 2
    z, levels = midpoints(z), exact(np.zeros(len(E)))
    prices = prices * (1 + abs(t - H @ z).max().mid() * abs(z).max()) / (side * (z - bounds))
    system = np.block([[H, E.T], [E, np.zeros((len(E), len(E)), int)]])
    base = arb_mat(system.tolist())
    for _ in range(1000):
        room = side * (z - bounds)
        products = np.array((base * arb_mat([[v] for v in (*z, *levels)])).entries())
        errors, mean = np.concatenate([t, totals]) - products, (room * prices).sum() / (2 * m)
        if mean < 1e-70:
            break
        matrix, aim = arb_mat(base), 0 * room
        for r, ratio in enumerate((prices / room).sum(axis=0)):
            matrix[r, r] += ratio
        for _ in ("predictor", "corrector"):
            right = errors + np.pad((side * aim / room).sum(axis=0), (0, len(E)))
            step = matrix.solve(arb_mat([[v] for v in right]), algorithm="approx").entries()
            d_room = side * np.array(step[:m])
            d_prices = (aim - prices * d_room) / room - prices
            shrink = -np.concatenate([d_room / room, d_prices / prices]).astype(float).min()
            length = 1 / max(shrink / 0.99, 1.0)
            reached = ((room + length * d_room) * (prices + length * d_prices)).sum() / (2 * m)
            aim = (reached / mean) ** 3 * mean - d_room * d_prices * length
        z, levels = (
            midpoints(v + length * np.array(d)) for v, d in ((z, step[:m]), (levels, step[m:]))
        )
        prices = midpoints(prices + length * d_prices)
    else:
        raise ArithmeticError("the oracle did not converge")
    # Of room and price one has gone to 0, far below any scale of the problem.
    can_fall, can_rise = room.astype(float) > prices.astype(float)
    return z, can_rise, can_fall
