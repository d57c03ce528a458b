"""Most likely state path and total likelihood of a hidden Markov model with Gaussian outputs."""

import numpy as np


def viterbi(log_start, log_trans, log_emit):
    T, K = log_emit.shape
    back = np.zeros((T, K), dtype=np.int32)
    score = log_start + log_emit[0]
    for t in range(1, T):
        candidates = score[:, np.newaxis] + log_trans
        back[t] = np.argmax(candidates, axis=0)
        score = np.max(candidates, axis=0) + log_emit[t]
    path = np.empty(T, dtype=np.int32)
    path[-1] = score.argmax()
    for t in reversed(range(T - 1)):
        path[t] = back[t + 1, path[t + 1]]
    return path, score.max()


def forward(start, trans, emit):
    belief, total = start, 0.0
    for likelihood in emit:
        belief = belief * likelihood
        norm = belief.sum()
        total += np.log(norm)
        belief = (belief / norm) @ trans
    return total


def kernel(obs, start, trans, mean, sigma):
    log_emit = -0.5 * ((obs[:, None] - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
    path, best = viterbi(np.log(start), np.log(trans), log_emit)
    return path, best, forward(start, trans, np.exp(log_emit))


def inputs(size):
    T, K = (211, 5) if size == "small" else (50_000, 32)
    rng = np.random.default_rng(115)
    trans = 0.7 * np.eye(K) + 0.3 * rng.dirichlet(np.ones(K), K)
    mean, sigma = np.linspace(-4, 4, K), rng.uniform(0.5, 1.0, K)
    states = np.repeat(rng.integers(0, K, T // 8 + 1), 8)[:T]
    obs = rng.normal(mean[states], sigma[states])
    return obs, rng.dirichlet(np.ones(K)), trans, mean, sigma
