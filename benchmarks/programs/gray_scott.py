"""Gray-Scott reaction-diffusion in single precision with ghost cells."""

import numpy as np


def wrap_edges(a):
    a[0, :] = a[-2, :]
    a[-1, :] = a[1, :]
    a[:, 0] = a[:, -2]
    a[:, -1] = a[:, 1]


def laplacian(a):
    return a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1]


def kernel(U, V, steps, Du=0.16, Dv=0.08, feed=0.04, kill=0.06):
    u, v = U[1:-1, 1:-1], V[1:-1, 1:-1]
    for _ in range(steps):
        wrap_edges(U)
        wrap_edges(V)
        reaction = u * v * v
        u += Du * laplacian(U) - reaction + feed * (1 - u)
        v += Dv * laplacian(V) + reaction - (feed + kill) * v
    return v.max()


def inputs(size):
    ny, nx, steps = (29, 43, 25) if size == "small" else (900, 1100, 80)
    rng = np.random.default_rng(103)
    U = rng.uniform(0.9, 1.0, (ny, nx)).astype(np.float32)
    V = rng.uniform(0.01, 0.03, (ny, nx)).astype(np.float32)
    U[ny // 3 : ny // 2, nx // 3 : nx // 2] = 0.5
    V[ny // 3 : ny // 2, nx // 3 : nx // 2] = 0.25
    return U, V, steps
