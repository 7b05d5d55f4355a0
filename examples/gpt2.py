#!/usr/bin/env python3
"""GPT-2 with its real weights, as plain NumPy under `irkit.jit`.

    pip install '.[examples]'
    python examples/gpt2.py "Alan Turing once said that" [--tokens 30] [--compare]

`--compare` needs PyTorch and transformers. It checks the greedy tokens against theirs, and times both.
"""

import argparse
import time

import numpy as np
from huggingface_hub import hf_hub_download
from measuring import elsewhere, median_milliseconds, report_memory, size_in_bytes, start_measuring
from tokenizers import Tokenizer
from weights import load_frozen

import irkit

MODEL = "openai-community/gpt2"
LAYERS, HEADS, HEAD_SIZE, LONGEST = 12, 12, 64, 1024


def layer_norm(x, weights, name):
    x = x - x.mean(-1, keepdims=True)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def dense(x, weights, name):
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def attention(q, k, v, visible):
    scores = np.where(visible, q @ k.mT * HEAD_SIZE**-0.5, -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return shares @ v / shares.sum(-1, keepdims=True)


def next_token(weights, tokens, start, caches):
    """Reads tokens from position `start` on, notes their keys and values in `caches`, and picks the likeliest next."""
    positions = start + np.arange(len(tokens), like=tokens)
    visible = np.arange(caches[0][0].shape[1]) <= positions[:, None]
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    for n, (keys, values) in enumerate(caches):
        projected = dense(layer_norm(x, weights, f"h.{n}.ln_1"), weights, f"h.{n}.attn.c_attn")
        q, keys[:, positions], values[:, positions] = projected.reshape(-1, 3, HEADS, HEAD_SIZE).transpose(1, 2, 0, 3)
        x = x + dense(
            attention(q, keys, values, visible).swapaxes(0, 1).reshape(x.shape), weights, f"h.{n}.attn.c_proj"
        )
        hidden = gelu(dense(layer_norm(x, weights, f"h.{n}.ln_2"), weights, f"h.{n}.mlp.c_fc"))
        x = x + dense(hidden, weights, f"h.{n}.mlp.c_proj")
    return (layer_norm(x[-1:], weights, "ln_f") @ weights["wte.weight"].T).argmax(-1)


def empty_caches(length):
    return [[np.zeros((HEADS, length, HEAD_SIZE), np.float32) for _ in "kv"] for _ in range(LAYERS)]


def generate(step, prompt, count):
    caches, tokens = empty_caches(len(prompt) + count), list(prompt)
    for start in [0, *range(len(prompt), len(prompt) + count - 1)]:
        tokens += step(np.array(tokens[start:]), start, caches).tolist()
    return tokens[len(prompt) :]


def with_pytorch(prompt, long_prompt, count):
    """The greedy tokens, and the milliseconds for the long prompt and for each token after it."""
    import torch
    from transformers import GPT2LMHeadModel

    model, ids = GPT2LMHeadModel.from_pretrained(MODEL).eval(), torch.tensor([long_prompt])
    with torch.inference_mode():
        output = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False, eos_token_id=None)
        reading = median_milliseconds(lambda: model(ids, logits_to_keep=1).logits.argmax(), 10)
        cache = model(ids).past_key_values
        decoding = median_milliseconds(lambda: model(ids[:, :1], past_key_values=cache).logits.argmax(), 32)
    return output[0, len(prompt) :].tolist(), reading, decoding


def compare(step, weights, baseline, prompt, count):
    long_prompt, caches, times = np.resize(prompt, 128), empty_caches(128 + 32), []
    for what, tokens, start in (("a 128-token prompt", long_prompt, 0), ("decoding", long_prompt[:1], 128)):
        begun = time.perf_counter()
        step(tokens, start, caches)
        first = time.perf_counter() - begun
        times.append((what, median_milliseconds(lambda t=tokens, s=start: step(t, s, caches), 20)))
        print(f"{what}: traced and compiled in {first - times[-1][1] / 1e3:.2f} s")
    report_memory(baseline, size_in_bytes(weights))
    ours = generate(step, prompt, count)
    theirs, *their_times = elsewhere(with_pytorch, prompt, long_prompt.tolist(), count)
    assert ours == theirs, f"the tokens differ: {ours} and {theirs}"
    print(f"the {count} greedy tokens are the same as transformers'")
    for (what, mine), other in zip(times, their_times):
        print(f"{what}: irkit {mine:.1f} ms, PyTorch eager {other:.1f} ms: {other / mine:.2f} times as fast")
    return ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="Alan Turing once said that computers would one day")
    parser.add_argument("--tokens", type=int, default=30, help="how many to generate")
    parser.add_argument("--compare", action="store_true", help="check and time against transformers")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt or not 0 < options.tokens <= LONGEST - len(prompt):
        parser.error(f"give a prompt and at least one token to generate, and at most {LONGEST} tokens in all")
    baseline = start_measuring()
    weights = load_frozen(hf_hub_download(MODEL, "model.safetensors"), lambda name: not name.endswith(".attn.bias"))
    step = irkit.jit(next_token, constants={0: weights}, donate=["caches"], cache=not options.compare)
    if options.compare:
        tokens = compare(step, weights, baseline, prompt, options.tokens)
    else:
        tokens = generate(step, prompt, options.tokens)
    print(tokenizer.decode(prompt + tokens))


if __name__ == "__main__":
    main()
