"""The benchmark programs, as a user of JAX would write them. `RACE` is the headline set, `OTHERS` guards against
tuning for it alone, `FAMILIES` looks for cliffs, and `SERIAL` has long sorts, scans and scatters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@dataclass(frozen=True)
class Arg:
    """An argument: normal with the given scale, or uniform over `span`."""

    shape: tuple[int, ...]
    scale: float = 1.0
    span: tuple[float, float] | None = None
    dtype: str = "float32"

    def sample(self, rng):
        values = rng.uniform(*self.span, self.shape) if self.span else rng.standard_normal(self.shape) * self.scale
        return values.astype(jnp.dtype(self.dtype))


@dataclass(frozen=True)
class Workload:
    args: list[Arg]
    function: Callable

    def inputs(self, seed=0):
        rng = np.random.default_rng(seed)
        return [arg.sample(rng) for arg in self.args]

    @property
    def is_wide(self):
        """JAX has 64-bit types only on request."""
        return any(arg.dtype.endswith("64") for arg in self.args)

    def stablehlo(self):
        with jax.enable_x64(self.is_wide):
            shapes = [jax.ShapeDtypeStruct(arg.shape, jnp.dtype(arg.dtype)) for arg in self.args]
            return jax.jit(lambda *args: self.function(*args)).lower(*shapes).as_text()

    def expected(self, inputs):
        with jax.enable_x64(self.is_wide):
            return [np.asarray(result) for result in jax.tree.leaves(jax.jit(self.function)(*inputs))]


def A(*shape, **how):
    return Arg(shape, **how)


def W(*shape, **how):
    """A weight, scaled by its fan-in (all dimensions but the last)."""
    return Arg(shape, scale=float(np.prod(shape[:-1])) ** -0.5, **how)


def positive(*shape):
    return Arg(shape, span=(0.5, 2.0))


def indices(*shape, below):
    return Arg(shape, span=(0, below), dtype="int32")


def layernorm(x, g, b):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * g + b


def rmsnorm(x, g):
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * g


def attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5
    causal = jnp.tril(jnp.ones(scores.shape[-2:], bool))
    return jax.nn.softmax(jnp.where(causal, scores, -jnp.inf)) @ v


def conv(x, w, stride=1, groups=1, layout=("NHWC", "HWIO", "NHWC")):
    return lax.conv_general_dilated(x, w, (stride, stride), "SAME", None, None, layout, groups)


def adam(p, g, m, v):
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (v**0.5 + 1e-8), m, v


def jacobi(u):
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def black_scholes(s, k, t):
    def cdf(d):
        return 0.5 + 0.5 * lax.erf(d * 0.7071067811865476)

    spread = 0.3 * t**0.5
    d1 = (jnp.log(s / k) + 0.065 * t) / spread
    return s * cdf(d1) - k * jnp.exp(-0.02 * t) * cdf(d1 - spread)


def nbody(p, m):
    d = p[None, :, :] - p[:, None, :]
    r2 = (d * d).sum(-1) + 0.01
    return (d * (m[None, :] / (r2 * r2**0.5))[:, :, None]).sum(1)


def rope(x, cos, sin):
    a, b = x[..., :64], x[..., 64:]
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def nearest(x, c):
    d = x[:, None, :] - c[None, :, :]
    return (d * d).sum(-1).min(-1)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "VALID")


def mlp_step(w1, w2, x, y):
    loss, (g1, g2) = jax.value_and_grad(lambda a, b: ((jnp.tanh(x @ a) @ b - y) ** 2).mean(), (0, 1))(w1, w2)
    return loss, w1 - 0.1 * g1, w2 - 0.1 * g2


def gpt_block(x, g1, b1, wqkv, wo, g2, b2, w1, w2, heads=12):
    n, d = x.shape
    qkv = layernorm(x, g1, b1) @ wqkv
    q, k, v = (qkv[:, i * d : (i + 1) * d].reshape(1, n, heads, d // heads).swapaxes(1, 2) for i in range(3))
    x = x + attention(q, k, v).swapaxes(1, 2).reshape(n, d) @ wo
    return x + jax.nn.gelu(layernorm(x, g2, b2) @ w1) @ w2


def llama_decode(x, g1, wq, keys, values, wo, g2, gate, up, down):
    q = (rmsnorm(x, g1) @ wq).reshape(keys.shape[0], 1, keys.shape[2])
    x = x + (jax.nn.softmax(q @ keys.swapaxes(1, 2) * 0.125) @ values).reshape(1, -1) @ wo
    h = rmsnorm(x, g2)
    return x + (jax.nn.silu(h @ gate) * (h @ up)) @ down


def bottleneck(x, w1, b1, w2, b2, w3, b3):
    h = jax.nn.relu(conv(jax.nn.relu(conv(x, w1) + b1), w2) + b2)
    return jax.nn.relu(conv(h, w3) + b3 + x)


def lstm(xs, w, h, c):
    def cell(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], -1) @ w, 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return lax.scan(cell, (h, c), xs)[1]


def heat(u):
    return lax.fori_loop(0, 20, lambda _, u: u.at[1:-1, 1:-1].set(jacobi(u)), u)


def seven_point(u):
    inner = slice(1, -1)
    sides = [u[(inner,) * axis + (side,) + (inner,) * (2 - axis)] for axis in range(3) for side in np.s_[2:, :-2]]
    return sum(sides) - 6 * u[inner, inner, inner]


def batchnorm(x):
    return (x - x.mean((0, 2, 3), keepdims=True)) * lax.rsqrt(x.var((0, 2, 3), keepdims=True) + 1e-5)


def mix(x):
    x = (x ^ x >> 16) * np.uint32(0x45D9F3B)
    return (x ^ x >> 16) * np.uint32(0x45D9F3B)


NCHW = ("NCHW", "OIHW", "NCHW")

RACE = {
    "axpy_small": Workload([A(1024), A(1024)], lambda x, y: 2.5 * x + y),
    "bias_gelu": Workload([A(1024, 1024), A(1024)], lambda x, b: jax.nn.gelu(x + b)),
    "softmax": Workload([A(1024, 1024)], jax.nn.softmax),
    "layernorm": Workload([A(2048, 768), A(768), A(768)], layernorm),
    "residual_rmsnorm": Workload([A(512, 2048), A(512, 2048), A(2048)], lambda x, r, g: (x + r, rmsnorm(x + r, g))),
    "adam": Workload([A(1 << 19), A(1 << 19), A(1 << 19), positive(1 << 19)], adam),
    "cross_entropy": Workload([A(128, 32000), indices(128, below=32000)], cross_entropy),
    "column_stats": Workload([A(4096, 512)], lambda x: (x.mean(0), x.var(0))),
    "transpose_add": Workload([A(1024, 1024), A(1024, 1024)], lambda a, b: a.T + b),
    "jacobi": Workload([A(1026, 1026)], jacobi),
    "black_scholes": Workload([positive(1 << 19)] * 3, black_scholes),
    "nbody": Workload([A(1024, 3), positive(1024)], nbody),
    "rope": Workload([A(16, 512, 128), A(512, 64), A(512, 64)], rope),
    "max_pool": Workload([A(2, 112, 112, 64)], max_pool),
    "nearest_centroid": Workload([A(16384, 16), A(64, 16)], nearest),
    "matmul_1024": Workload([A(1024, 1024), W(1024, 1024)], jnp.matmul),
    "matmul_odd": Workload([A(383, 769), W(769, 511)], jnp.matmul),
    "matvec": Workload([A(2048, 2048), A(2048)], jnp.matmul),
    "batch_matmul": Workload([A(256, 32, 64), A(256, 64, 32)], jnp.matmul),
    "conv3x3_relu": Workload([A(1, 56, 56, 64), W(3, 3, 64, 64), A(64)], lambda x, w, b: jax.nn.relu(conv(x, w) + b)),
    "depthwise_conv": Workload([A(1, 56, 56, 144), W(3, 3, 1, 144)], lambda x, w: conv(x, w, groups=144)),
    "causal_attention": Workload([A(1, 8, 512, 64)] * 3, attention),
    "mlp_train_step": Workload([W(784, 256), W(256, 10), A(128, 784), A(128, 10)], mlp_step),
    "gpt2_block": Workload(
        [A(128, 768), A(768), A(768), W(768, 2304), W(768, 768), A(768), A(768), W(768, 3072), W(3072, 768)], gpt_block
    ),
    "llama_decode": Workload(
        [A(1, 576), A(576), W(576, 576), A(9, 512, 64), A(9, 512, 64), W(576, 576), A(576)]
        + [W(576, 1536)] * 2
        + [W(1536, 576)],
        llama_decode,
    ),
    "resnet_bottleneck": Workload(
        [A(1, 28, 28, 512), W(1, 1, 512, 128), A(128), W(3, 3, 128, 128), A(128), W(1, 1, 128, 512), A(512)], bottleneck
    ),
    "lstm_scan": Workload([A(64, 8, 128), W(256, 512), A(8, 128), A(8, 128)], lstm),
}

OTHERS = {
    "softmax_short_rows": Workload([A(65536, 10)], jax.nn.softmax),
    "softmax_long_rows": Workload([A(4, 250007)], jax.nn.softmax),
    "softmax_columns": Workload([A(1000, 1003)], lambda x: jax.nn.softmax(x, 0)),
    "sum_all": Workload([A(2000003)], jnp.sum),
    "sum_middle": Workload([A(61, 257, 131)], lambda x: x.sum(1)),
    "sum_outer_axes": Workload([A(61, 257, 131)], lambda x: x.sum((0, 2))),
    "norm_of_triples": Workload([A(400000, 3)], lambda x: jnp.sqrt((x * x).sum(1))),
    "scale_pixels": Workload([A(640, 480, 3), A(3)], lambda x, s: x * s),
    "argmax_rows": Workload([A(1000, 1001)], lambda x: x.argmax(1)),
    "batchnorm_nchw": Workload([A(8, 64, 56, 56)], batchnorm),
    "to_channels_last": Workload([A(4, 67, 57, 57)], lambda x: x.transpose(0, 2, 3, 1)),
    "matmul_nt": Workload([A(500, 700), A(600, 700)], lambda a, b: a @ b.T),
    "matmul_tn": Workload([A(700, 500), W(700, 600)], lambda a, b: a.T @ b),
    "matmul_few_rows": Workload([A(4, 2048), W(2048, 2048)], jnp.matmul),
    "matmul_few_columns": Workload([A(4096, 512), W(512, 6)], jnp.matmul),
    "matmul_deep": Workload([A(96, 20000), W(20000, 96)], jnp.matmul),
    "matmul_f64": Workload([A(512, 512, dtype="float64"), W(512, 512, dtype="float64")], jnp.matmul),
    "matmul_bf16": Workload([A(512, 512, dtype="bfloat16"), W(512, 512, dtype="bfloat16")], jnp.matmul),
    "matmul_i32": Workload([indices(384, 384, below=100)] * 2, jnp.matmul),
    "dense_gelu": Workload([A(300, 500), W(500, 700), A(700)], lambda x, w, b: jax.nn.gelu(x @ w + b)),
    "conv_nchw": Workload([A(1, 64, 56, 56), A(64, 64, 3, 3, scale=0.04)], lambda x, w: conv(x, w, layout=NCHW)),
    "conv_stem": Workload([A(1, 224, 224, 3), W(7, 7, 3, 64)], lambda x, w: conv(x, w, stride=2)),
    "conv_deep": Workload([A(1, 7, 7, 512), W(3, 3, 512, 512)], conv),
    "stencil_3d": Workload([A(101, 101, 101)], seven_point),
    "heat_loop": Workload([A(400, 400)], heat),
    "embedding": Workload([A(30000, 256), indices(4096, below=30000)], lambda table, ids: table[ids]),
    "segment_sum": Workload([A(20000, 64), indices(20000, below=500)], lambda x, ids: jax.ops.segment_sum(x, ids, 500)),
    "sort_rows": Workload([A(128, 2000)], jnp.sort),
    "cumsum_rows": Workload([A(512, 2000)], lambda x: x.cumsum(1)),
    "gelu_f16": Workload([A(1000, 1000, dtype="float16")], lambda x: jax.nn.gelu(x.astype("f4")).astype("f2")),
    "softmax_f64": Workload([A(700, 700, dtype="float64")], jax.nn.softmax),
    "hash_u32": Workload([Arg((1 << 20,), span=(0, 2**32), dtype="uint32")], mix),
}


def pool(x, window, stride, combine=lax.add, start=0.0):
    return lax.reduce_window(x, start, combine, window, stride, "SAME")


def experts(x, gate, up, down):
    """Each token goes through its best two."""
    weights, chosen = lax.top_k(jax.nn.softmax(x @ gate), 2)
    hidden = jax.nn.relu(jnp.einsum("td,tkdh->tkh", x, up[chosen]))
    return jnp.einsum("tkh,tkhd,tk->td", hidden, down[chosen], weights)


def dense_experts(x, gate, up, down):
    hidden = jax.nn.relu(jnp.einsum("td,edh->teh", x, up))
    return jnp.einsum("teh,ehd,te->td", hidden, down, jax.nn.softmax(x @ gate))


def per_sample_gradients(v, w, x):
    return jax.vmap(jax.grad(lambda v, w, x: (jnp.tanh(jnp.tanh(x @ v) @ w) ** 2).sum(), (0, 1)), (None, None, 0))(
        v, w, x
    )


def gradient(function):
    return lambda *args: jax.grad(lambda *x: (function(*x) ** 2).sum(), range(len(args)))(*args)


SIZES = {f"1e{n}": 10**n for n in (0, 2, 4, 6, 8)}
RATIOS = [
    (1, 100000, 1),
    (2, 50000, 2),
    (8, 30000, 8),
    (24, 8000, 40),
    (1, 3000, 3000),
    (3000, 3000, 2),
    (2000, 1, 2000),
]
RATIOS += [(2000, 3, 2000), (200000, 3, 3), (3, 3, 200000), (50000, 20, 17), (17, 20, 50000), (3, 2000, 1000)]
FAMILIES = {
    **{f"product_{m}x{k}x{n}": Workload([A(m, k), W(k, n)], jnp.matmul) for m, k, n in RATIOS},
    **{f"product_nt_{m}x{k}x{n}": Workload([A(m, k), A(n, k)], lambda a, b: a @ b.T) for m, k, n in RATIOS[1::2]},
    **{f"product_tn_{m}x{k}x{n}": Workload([A(k, m), W(k, n)], lambda a, b: a.T @ b) for m, k, n in RATIOS[1::2]},
    **{f"products_of_{n}": Workload([A(200000 // n**2, n, n)] * 2, jnp.matmul) for n in (2, 3, 5, 12)},
    **{f"map_{name}": Workload([A(n)], lambda x: jnp.tanh(x) * 2) for name, n in SIZES.items()},
    **{f"normalise_{name}": Workload([A(n)], lambda x: x / (1 + (x * x).sum())) for name, n in SIZES.items()},
    **{
        f"gather_rows_of_{n}": Workload([A(5000, n), indices(200000 // n, below=5000)], lambda x, i: x[i])
        for n in (1, 3, 40)
    },
    "gather_columns": Workload([A(300, 2000), indices(700, below=2000)], lambda x, i: x[:, i]),
    "gather_along_rows": Workload(
        [A(2000, 300), indices(2000, 50, below=300)], lambda x, i: jnp.take_along_axis(x, i, 1)
    ),
    "embedding_bags": Workload([A(20000, 48), indices(512, 30, below=20000)], lambda x, i: x[i].sum(1)),
    "embedding_product": Workload([A(9000, 96), indices(700, below=9000), W(96, 200)], lambda x, i, w: x[i] @ w),
    "histogram": Workload([A(300000), indices(300000, below=999)], lambda x, i: jnp.zeros(999).at[i].add(x)),
    "scatter_columns": Workload(
        [A(300, 700), indices(700, below=900)], lambda x, i: jnp.zeros((300, 900)).at[:, i].add(x)
    ),
    "moving_sum": Workload([A(300000)], lambda x: pool(x, (101,), (1,))),
    "pool_nchw": Workload([A(4, 32, 57, 57)], lambda x: pool(x, (1, 1, 3, 3), (1, 1, 2, 2), lax.max, -jnp.inf)),
    "pool_pixels": Workload([A(480, 640, 3)], lambda x: pool(x, (5, 5, 1), (1, 1, 1))),
    "pool_gradient": Workload(
        [A(4, 28, 28, 32)], gradient(lambda x: pool(x, (1, 2, 2, 1), (1, 2, 2, 1), lax.max, -jnp.inf))
    ),
    "blur_one_channel": Workload([A(1, 700, 900, 1), W(7, 7, 1, 1)], conv),
    "conv_grouped": Workload([A(2, 28, 28, 96), W(3, 3, 12, 96)], lambda x, w: conv(x, w, groups=8)),
    "conv_gradient": Workload([A(8, 28, 28, 16), W(3, 3, 16, 24)], gradient(conv)),
    "depthwise_gradient": Workload([A(4, 28, 28, 48), W(3, 3, 1, 48)], gradient(lambda x, w: conv(x, w, groups=48))),
    "experts": Workload([A(96, 64), W(64, 8), W(8, 64, 128), W(8, 128, 64)], experts),
    "dense_experts": Workload([A(200, 64), W(64, 8), W(8, 64, 128), W(8, 128, 64)], dense_experts),
    "per_sample_gradients": Workload([W(100, 64), W(64, 10), A(128, 100)], per_sample_gradients),
}

LONG = 1 << 20
SERIAL = {
    "sort_long": Workload([A(LONG)], jnp.sort),
    "argsort_long": Workload([A(LONG)], jnp.argsort),
    "top_k_long": Workload([A(LONG)], lambda x: lax.top_k(x, 50)),
    "cumsum_long": Workload([positive(LONG)], jnp.cumsum),
    "histogram_long": Workload([A(LONG), indices(LONG, below=1000)], lambda x, i: jnp.zeros(1000).at[i].add(x)),
    "scatter_add_rows": Workload(
        [A(5000, 128), indices(8192, below=5000), A(8192, 128)], lambda table, i, rows: table.at[i].add(rows)
    ),
}

ALL = RACE | OTHERS | FAMILIES | SERIAL
GROUPS = {"fusion": list(RACE)[:15], "contraction": list(RACE)[15:22], "model": list(RACE)[22:], "others": list(OTHERS)}
GROUPS["families"] = list(FAMILIES)
GROUPS["serial"] = list(SERIAL)
