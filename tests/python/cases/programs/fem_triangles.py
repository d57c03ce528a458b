"""Linear triangle finite elements: local stiffness, load vector and assembled residual."""

import numpy as np

REFERENCE_GRADIENTS = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])


def source(x, y):
    return 10.0 * np.sin(np.pi * x) * np.cos(0.5 * np.pi * y)


def geometry(corners):
    jac = np.stack([corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]], axis=-1)
    return REFERENCE_GRADIENTS @ np.linalg.inv(jac), 0.5 * np.abs(np.linalg.det(jac))


def kernel(points, cells, conductivity, u, fixed):
    corners = points[cells]
    grads, area = geometry(corners)
    stiffness = np.einsum("e,eid,ejd->eij", conductivity * area, grads, grads)
    centroid = corners.mean(axis=1)
    load = np.zeros(len(points))
    np.add.at(load, cells.ravel(), np.repeat(source(*centroid.T) * area / 3, 3))
    residual = -load
    np.add.at(residual, cells, np.einsum("eij,ej->ei", stiffness, u[cells]))
    residual[fixed] = 0.0
    return stiffness, load, residual


def inputs(size):
    nx, ny = (13, 9) if size == "small" else (640, 480)
    rng = np.random.default_rng(117)
    grid = np.indices((nx, ny)).reshape(2, -1).T
    points = np.ascontiguousarray((grid + rng.uniform(-0.2, 0.2, grid.shape)) / nx)
    ids = np.arange(nx * ny).reshape(nx, ny)
    a, b, c, d = (s.ravel() for s in (ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]))
    cells = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    conductivity = rng.uniform(0.5, 2.0, len(cells))
    return points, cells, conductivity, rng.random(nx * ny), ids[0].copy()
