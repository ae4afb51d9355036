"""One CVXPY model for each formulation, as its textbook writes it. Nothing here imports qpsvm.

Each takes a Gram matrix K, and works on features Φ with K = ΦΦ' from its eigenvectors. `s` holds
the sample weights.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np


class Optimum(NamedTuple):
    objective: float
    decision: np.ndarray  # on the training points


def features(K):
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-12 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def function(K, bias=True):
    """½‖w‖² and f(xᵢ) = ⟨w, Φ(xᵢ)⟩ + b."""
    Phi = features(K)
    w = cp.Variable(Phi.shape[1])
    return cp.sum_squares(w) / 2, Phi @ w + (cp.Variable() if bias else 0)


def minimum(objective, constraints, decision):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert problem.status == "optimal"
    return Optimum(problem.value, decision.value)


def loss(xi, slack, delta):
    return {"l1": xi, "l2": cp.square(xi), "huber": cp.huber(xi, delta) / (2 * delta)}[slack]


def hard_margin(K, y, bias=True):
    half_norm, f = function(K, bias)
    return minimum(half_norm, [cp.multiply(y, f) >= 1], f)


def soft_margin(K, y, s, C, slack="l1", delta=1.0, bias=True):
    half_norm, f = function(K, bias)
    xi = cp.Variable(len(y), nonneg=True)
    return minimum(half_norm + C * s @ loss(xi, slack, delta), [cp.multiply(y, f) >= 1 - xi], f)


def epsilon_svr(K, y, s, C, epsilon, slack="l1", delta=1.0, bias=True):
    half_norm, f = function(K, bias)
    xi = cp.Variable(len(y), nonneg=True)
    return minimum(half_norm + C * s @ loss(xi, slack, delta), [cp.abs(y - f) <= epsilon + xi], f)


def nu_svc(K, y, s, nu, bias=True):
    half_norm, f = function(K, bias)
    xi, rho = cp.Variable(len(y), nonneg=True), cp.Variable(nonneg=True)
    return minimum(half_norm - nu * rho + s @ xi / s.sum(), [cp.multiply(y, f) >= rho - xi], f)


def nu_svr(K, y, s, C, nu, bias=True):
    half_norm, f = function(K, bias)
    xi, epsilon = cp.Variable(len(y), nonneg=True), cp.Variable(nonneg=True)
    objective = half_norm + C * (nu * epsilon + s @ xi / s.sum())
    return minimum(objective, [cp.abs(y - f) <= epsilon + xi], f)


def least_squares(K, y, s, C, bias=True):
    half_norm, f = function(K, bias)
    return minimum(half_norm + C / 2 * s @ cp.square(y - f), [], f)


def quantile(K, y, s, C, tau, bias=True):
    half_norm, f = function(K, bias)
    return minimum(half_norm + C * s @ cp.maximum(tau * (y - f), (tau - 1) * (y - f)), [], f)


def one_class(K, s, nu):
    half_norm, f = function(K, bias=False)
    xi, rho = cp.Variable(len(K), nonneg=True), cp.Variable()
    return minimum(half_norm - rho + s @ xi / (nu * s.sum()), [f >= rho - xi], f - rho)


def svdd(K, s, C):
    """The dual. The primal's quadratic constraints cost a conic solver half of its digits."""
    alpha = cp.Variable(len(K))
    total = cp.sum(alpha) == 1
    objective = cp.sum_squares(features(K).T @ alpha) - K.diagonal() @ alpha
    negated, alpha = minimum(objective, [total, alpha >= 0, alpha <= C * s], alpha)
    distances = K.diagonal() - 2 * K @ alpha + alpha @ K @ alpha
    # R² + CΣξ is piecewise linear in R², so one of the points lies on the sphere.
    primal = [r + C * s @ np.maximum(distances - r, 0) for r in distances]
    assert np.isclose(min(primal), -negated, rtol=1e-7)
    return Optimum(min(primal), distances[np.argmin(primal)] - distances)


def ranking(K, y, group, C):
    half_norm, f = function(K, bias=False)
    samples = range(len(y))
    pairs = [(i, j) for i in samples for j in samples if group[i] == group[j] and y[i] > y[j]]
    above, below = np.transpose(pairs)
    return minimum(half_norm + C * cp.sum(cp.pos(1 - f[above] + f[below])), [], f)


def ordinal(K, y, s, C):
    """y holds the levels 0, 1, …."""
    half_norm, f = function(K, bias=False)
    theta = cp.Variable(y.max())
    hinges = [cp.pos(1 - cp.multiply(np.where(y > k, 1, -1), f - theta[k])) for k in range(y.max())]
    return minimum(half_norm + C * s @ sum(hinges), [], f)


def class_hinges(K, y, bias):
    """½Σ‖wₖ‖², F[i, k] = fₖ(xᵢ), and max(0, 1 + fₖ(xᵢ) − f_yᵢ(xᵢ)), which is 0 for k = yᵢ."""
    Phi, own = features(K), np.eye(y.max() + 1)[y]
    W = cp.Variable((Phi.shape[1], own.shape[1]))
    F = Phi @ W + (np.ones((len(y), 1)) @ cp.Variable((1, own.shape[1])) if bias else 0)
    f_own = cp.multiply(own, F) @ np.ones((own.shape[1], own.shape[1]))
    return cp.sum_squares(W) / 2, F, cp.pos(1 - own + F - f_own)


def weston_watkins(K, y, s, C, bias=True):
    half_norm, F, hinges = class_hinges(K, y, bias)
    return minimum(half_norm + C * s @ cp.sum(hinges, axis=1), [], F)


def crammer_singer(K, y, s, C, bias=False):
    half_norm, F, hinges = class_hinges(K, y, bias)
    return minimum(half_norm + C * s @ cp.max(hinges, axis=1), [], F)
