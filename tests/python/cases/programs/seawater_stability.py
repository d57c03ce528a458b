"""Polynomial seawater density, expansion coefficient and buoyancy frequency on a 3-D grid."""

import numpy as np

GRAVITY = 9.81
RHO_REF = 1026.0
FRESH = (999.84, 6.79e-2, -9.09e-3, 1.00e-4, -1.12e-6, 6.5e-9)
MODULUS = (19652.0, 148.4, -2.327, 1.36e-2, -5.2e-5)


def horner(coeffs, x):
    acc = coeffs[-1]
    for c in coeffs[-2::-1]:
        acc = acc * x + c
    return acc


def bulk_modulus(s, t, p):
    k0 = horner(MODULUS, t) + s * (54.67 - 0.603 * t + 1.1e-2 * t**2) + 7.9e-2 * s**1.5
    return k0 + p * (3.24 + 1.4e-3 * t + 2.3e-3 * s) + p**2 * (8.5e-5 - 6.1e-6 * t)


def density(s, t, p=None):
    rho = horner(FRESH, t) + s * (0.8245 - 4.09e-3 * t + 7.6e-5 * t**2)
    rho += s * np.sqrt(s) * (-5.7e-3 + 1.0e-4 * t) + 4.8e-4 * s**2
    if p is not None:
        rho /= 1.0 - p / bulk_modulus(s, t, p)
    return rho


def kernel(salt, temp, depth, wet):
    p = 0.1005 * depth[np.newaxis, np.newaxis, :]
    rho = density(salt, temp, p)
    alpha = (density(salt, temp - 0.5, p=p) - density(salt, temp + 0.5, p=p)) / rho
    sigma = density(salt, temp) - 1000.0
    n2 = GRAVITY / RHO_REF * np.diff(sigma, axis=2) / np.diff(depth)
    n2 *= wet[..., 1:] & wet[..., :-1]
    return np.where(wet, rho - RHO_REF, 0.0), alpha * wet, n2


def inputs(size):
    shape = (13, 9, 11) if size == "small" else (300, 180, 60)
    rng = np.random.default_rng(102)
    depth = 5.0 + 4000.0 * np.linspace(0.0, 1.0, shape[2]) ** 2
    temp = 2.0 + 22.0 * np.exp(-depth / 700.0) + rng.normal(0, 0.2, shape)
    salt = 34.7 + rng.normal(0, 0.1, shape)
    wet = depth < rng.uniform(500.0, 5000.0, shape[:2] + (1,))
    return salt, temp, depth, wet
