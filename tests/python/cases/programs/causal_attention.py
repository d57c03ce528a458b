"""Multi-head causal self-attention in single precision."""

import math

import numpy as np


def softmax(x, axis=-1):
    e = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return e / np.sum(e, axis=axis, keepdims=True)


def split_heads(x, heads):
    batch, seq, width = x.shape
    return x.reshape(batch, seq, heads, width // heads).transpose(0, 2, 1, 3)


def kernel(x, w_qkv, w_out, heads, causal=True):
    batch, seq, width = x.shape
    q, k, v = [split_heads(part, heads) for part in np.split(x @ w_qkv, 3, axis=-1)]
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    if causal:
        visible = np.tril(np.ones((seq, seq), dtype=bool))
        scores = np.where(visible, scores, -1e9)
    context = softmax(scores) @ v
    return x + context.transpose(0, 2, 1, 3).reshape(batch, seq, -1) @ w_out


def inputs(size):
    batch, seq, width, heads = (3, 13, 21, 3) if size == "small" else (32, 256, 640, 10)
    rng = np.random.default_rng(112)
    x = rng.standard_normal((batch, seq, width), dtype=np.float32)
    w_qkv = rng.standard_normal((width, 3 * width), dtype=np.float32) / math.sqrt(width)
    w_out = rng.standard_normal((width, width), dtype=np.float32) / math.sqrt(width)
    return x, w_qkv, w_out, heads
