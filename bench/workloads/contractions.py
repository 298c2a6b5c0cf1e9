"""Matrix products with the arithmetic that surrounds them."""

import numpy as np

from bench.workload import workload


def glorot(rng, fan_in, fan_out):
    """A float32 weight matrix that keeps activations near unit size."""
    return rng.normal(0, np.sqrt(2 / (fan_in + fan_out)), (fan_in, fan_out)).astype(np.float32)


def dense(x, layer):
    """Apply one `(weights, bias)` pair."""
    weights, bias = layer
    return np.dot(x, weights) + bias


def predict(features, first, second, last):
    """Scores of a multi-label classifier with one residual hidden layer."""
    hidden = np.maximum(dense(features, first), 0)
    hidden = hidden + np.tanh(dense(hidden, second))
    return 1 / (1 + np.exp(-dense(hidden, last)))


@workload(rtol=1e-4)
def mlp_inference(rng):
    sizes = [(100, 256), (256, 256), (256, 20)]
    layers = [(glorot(rng, m, n), rng.normal(0, 0.1, n).astype(np.float32)) for m, n in sizes]
    return predict, (rng.standard_normal((4000, 100), dtype=np.float32), *layers)


def split_heads(x, heads):
    """From (batch, tokens, width) to (batch, heads, tokens, width / heads)."""
    batch, tokens, width = x.shape
    return x.reshape(batch, tokens, heads, width // heads).transpose(0, 2, 1, 3)


def attend(q, k, v, heads=8, causal=True):
    """Multi-head scaled dot-product attention."""
    batch, tokens, width = q.shape
    q, k, v = split_heads(q, heads), split_heads(k, heads), split_heads(v, heads)
    scores = q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5
    if causal:
        position = np.arange(tokens)
        scores = np.where(position[:, None] >= position, scores, -np.inf)
    scores -= scores.max(axis=-1, keepdims=True)
    focus = np.exp(scores)
    focus /= focus.sum(axis=-1, keepdims=True)
    return (focus @ v).transpose(0, 2, 1, 3).reshape(batch, tokens, width)


@workload(rtol=1e-4)
def causal_attention(rng):
    return attend, tuple(rng.standard_normal((2, 320, 512), dtype=np.float32) for _ in range(3))


def cauchy_stress(deformation, volume_ratio, shear=0.8, lame=1.2):
    """Saint Venant-Kirchhoff stress at each quadrature point, from 3x3 deformation gradients."""
    identity = np.eye(3)
    transposed = deformation.transpose(0, 2, 1)
    strain = 0.5 * (transposed @ deformation - identity)
    dilation = strain[:, 0, 0] + strain[:, 1, 1] + strain[:, 2, 2]
    second_piola = 2 * shear * strain + lame * dilation[:, None, None] * identity
    return deformation @ second_piola @ transposed / volume_ratio[:, None, None]


@workload(rtol=1e-10)
def batched_3x3(rng):
    deformation = np.eye(3) + 0.05 * rng.standard_normal((40_000, 3, 3))
    return cauchy_stress, (deformation, np.linalg.det(deformation))


def quantised_linear(x, weights, bias, multiplier, input_zero=-3, output_zero=-20, shift=30):
    """An int8 layer: int32 accumulation, per-channel fixed-point rescaling, then ReLU."""
    accumulator = (x.astype(np.int32) - input_zero) @ weights.astype(np.int32).T + bias
    rescaled = (accumulator.astype(np.int64) * multiplier + (1 << (shift - 1))) >> shift
    return np.clip(rescaled + output_zero, output_zero, 127).astype(np.int8)


@workload(rtol=0.0)
def int8_layer(rng):
    x = rng.integers(-128, 128, (192, 512), dtype=np.int8)
    weights = rng.integers(-127, 128, (320, 512), dtype=np.int8)
    bias = rng.integers(-20_000, 20_000, 320, dtype=np.int32)
    return quantised_linear, (x, weights, bias, rng.integers(300_000, 700_000, 320, dtype=np.int32))


def apply_stiffness(field, derivative, metric):
    """Spectral-element Laplacian, by one small contraction along each local axis, and its energy."""
    along_r = metric[0] * np.einsum("ia,eajk->eijk", derivative, field)
    along_s = metric[1] * np.einsum("ja,eiak->eijk", derivative, field)
    along_t = metric[2] * np.einsum("ka,eija->eijk", derivative, field)
    result = np.einsum("ai,eajk->eijk", derivative, along_r)
    result += np.einsum("aj,eiak->eijk", derivative, along_s)
    result += np.einsum("ak,eija->eijk", derivative, along_t)
    return result, np.einsum("eijk,eijk->e", field, result)


@workload(rtol=1e-10)
def spectral_element_einsum(rng):
    field = rng.standard_normal((700, 6, 6, 6))
    return apply_stiffness, (field, rng.standard_normal((6, 6)), rng.uniform(0.5, 1.5, (3, *field.shape)))


def logistic_loss(coefficients, design, labels, ridge=1e-3):
    """Regularised logistic loss and its gradient: one product with the matrix, one with its transpose."""
    margin = design @ coefficients
    loss = np.mean(np.logaddexp(0, margin) - labels * margin)
    error = 1 / (1 + np.exp(-margin)) - labels
    gradient = design.T.dot(error) / len(labels) + ridge * coefficients
    return loss + 0.5 * ridge * coefficients.dot(coefficients), gradient


@workload(rtol=1e-10)
def matvec_pair(rng):
    design = rng.standard_normal((50_000, 300))
    return logistic_loss, (rng.normal(0, 0.05, 300), design, rng.integers(0, 2, 50_000).astype(np.float64))
