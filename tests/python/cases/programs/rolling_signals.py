"""Rolling z-scores, channel position and drawdowns for a panel of price series."""

import numpy as np


def rolling_mean(a, window):
    c = np.cumsum(np.pad(a, ((1, 0), (0, 0))), axis=0)
    return (c[window:] - c[:-window]) / window


def rolling_zscore(a, window):
    mean = rolling_mean(a, window)
    var = rolling_mean(a**2, window) - mean**2
    return (a[window - 1 :] - mean) / np.sqrt(var * window / (window - 1))


def kernel(prices, window=20, *, cap=3.0):
    returns = np.diff(np.log(prices), axis=0)
    z = rolling_zscore(returns, window).clip(-cap, cap)
    views = np.lib.stride_tricks.sliding_window_view(prices, window, axis=0)
    low, high = views.min(axis=-1), views.max(axis=-1)
    channel = (prices[window - 1 :] - low) / (high - low)
    drawdown = 1.0 - prices / np.maximum.accumulate(prices, axis=0)
    sharpe = np.sqrt(252) * returns.mean(axis=0) / returns.std(axis=0, ddof=1)
    return z, channel, drawdown.max(axis=0), sharpe


def inputs(size):
    days, assets = (131, 7) if size == "small" else (5000, 1100)
    rng = np.random.default_rng(109)
    returns = rng.normal(2e-4, 0.012, (days, assets))
    return (50.0 * np.exp(np.cumsum(returns, axis=0)),)
