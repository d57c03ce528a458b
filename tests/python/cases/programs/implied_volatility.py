"""Black-Scholes implied volatility and delta for an option book by masked Newton steps."""

import math

import numpy as np

INV_SQRT_2PI = 1.0 / math.sqrt(2.0 * math.pi)


def norm_pdf(x):
    return INV_SQRT_2PI * np.exp(-0.5 * x * x)


def norm_cdf(x):
    return 0.5 * (1.0 + np.tanh(2.0 * INV_SQRT_2PI * (x + 0.0455 * x**3)))


def black_scholes(spot, strike, expiry, vol, is_call, rate):
    sign = np.where(is_call, 1.0, -1.0)
    spread = vol * np.sqrt(expiry)
    d1 = (np.log(spot / strike) + rate * expiry) / spread + 0.5 * spread
    delta = sign * norm_cdf(sign * d1)
    price = spot * delta - sign * strike * np.exp(-rate * expiry) * norm_cdf(sign * (d1 - spread))
    return price, delta, spot * norm_pdf(d1) * np.sqrt(expiry)


def kernel(quote, spot, strike, expiry, is_call, rate=0.03, tol=1e-11):
    if np.any(expiry <= 0):
        raise ValueError("expiries must be positive")
    vol = np.full_like(quote, 0.35)
    active = np.ones(quote.shape, dtype=bool)
    for _ in range(50):
        price, _, vega = black_scholes(
            spot, strike[active], expiry[active], vol[active], is_call[active], rate
        )
        step = np.clip((price - quote[active]) / vega, -0.1, 0.1)
        vol[active] -= step
        active[active] = np.abs(step) > tol
        if not active.any():
            break
    return vol, black_scholes(spot, strike, expiry, vol, is_call, rate)[1]


def inputs(size):
    n = 701 if size == "small" else 900_000
    rng = np.random.default_rng(108)
    strike, expiry = rng.uniform(85, 120, n), rng.uniform(0.5, 3.0, n)
    is_call = rng.random(n) < 0.5
    quote = black_scholes(100.0, strike, expiry, rng.uniform(0.2, 0.55, n), is_call, 0.03)[0]
    return quote, 100.0, strike, expiry, is_call
