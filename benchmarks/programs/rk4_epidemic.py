"""Classical Runge-Kutta integration of an age-structured SEIR model with seasonal forcing."""

import math

import numpy as np

INCUBATION_DAYS = 4.5
INFECTIOUS_DAYS = 6.0


def seir(t, y, contacts, beta):
    s, e, i, r = y
    season = 1.0 + 0.2 * math.cos(2 * math.pi * t / 365.0)
    infections = beta * season * s * (contacts @ i)
    onsets = e / INCUBATION_DAYS
    recoveries = i / INFECTIOUS_DAYS
    return np.array([-infections, infections - onsets, onsets - recoveries, recoveries])


def rk4_step(f, t, y, h, *args):
    k1 = f(t, y, *args)
    k2 = f(t + h / 2, y + h / 2 * k1, *args)
    k3 = f(t + h / 2, y + h / 2 * k2, *args)
    k4 = f(t + h, y + h * k3, *args)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def kernel(y0, contacts, days, steps, beta=0.35):
    times = np.linspace(0.0, days, steps + 1)
    infected = np.zeros((steps, y0.shape[1]))
    y = y0
    for n, (t0, t1) in enumerate(zip(times[:-1], times[1:])):
        y = rk4_step(seir, t0, y, t1 - t0, contacts, beta)
        infected[n] = y[2]
    return y, infected


def inputs(size):
    groups, steps = (5, 151) if size == "small" else (16, 16_000)
    rng = np.random.default_rng(119)
    y0 = np.zeros((4, groups))
    y0[2] = rng.uniform(1e-3, 5e-3, groups)
    y0[0] = 1.0 - y0[2]
    return y0, rng.uniform(0.2, 1.8, (groups, groups)) / groups, 120.0, steps
