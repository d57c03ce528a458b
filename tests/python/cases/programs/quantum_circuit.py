"""State-vector simulation of layers of single-qubit rotations and CNOT gates."""

import numpy as np


def rotation(theta, phi):
    c, s = np.cos(theta / 2), np.sin(theta / 2)
    return np.array([[c, -np.exp(-1j * phi) * s], [np.exp(1j * phi) * s, c]])


def apply_gate(state, gate, qubit):
    view = state.reshape(-1, 2, 1 << qubit)
    zero, one = view[:, 0, :].copy(), view[:, 1, :].copy()
    view[:, 0, :] = gate[0, 0] * zero + gate[0, 1] * one
    view[:, 1, :] = gate[1, 0] * zero + gate[1, 1] * one


def apply_cnot(state, control, target):
    index = np.arange(state.size)
    state[:] = state[index ^ (((index >> control) & 1) << target)]


def kernel(state, angles):
    nqubits = angles.shape[1]
    for depth, layer in enumerate(angles):
        for qubit, (theta, phi) in enumerate(layer):
            apply_gate(state, rotation(theta, phi), qubit)
        for qubit in range(depth % 2, nqubits - 1, 2):
            apply_cnot(state, qubit, qubit + 1)
    prob = (state.conj() * state).real
    index = np.arange(2**nqubits)
    return np.array([np.sum(prob * (1 - 2 * ((index >> q) & 1))) for q in range(nqubits)])


def inputs(size):
    nqubits, layers = (7, 3) if size == "small" else (19, 7)
    rng = np.random.default_rng(116)
    state = np.zeros(2**nqubits, dtype=np.complex128)
    state[0] = 1.0
    return state, rng.uniform(0.1, 1.2, (layers, nqubits, 2))
