"""The papers' equations, one token at a time, in plain PyTorch. Only the weights come from the package."""

import math

import torch

from nmt_lightning.data.tokenizers import BOS, EOS
from nmt_lightning.networks.options import RNNsearchOptions, SutskeverOptions


def apply_affine(layer, x):
    return layer.weight @ x + (0 if layer.bias is None else layer.bias)


def step_lstm(gates, c):
    i, f, g, o = gates.chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def step_cell(cell, x, state, context=None, extra=0):
    """One step of any cell."""
    h = state[0]
    if isinstance(cell, torch.nn.LSTM):
        return step_lstm(cell.weight_ih_l0 @ x + cell.weight_hh_l0 @ h, state[1])
    from_input = apply_affine(cell.input, x) + extra
    if type(cell).__name__ == "GRUCell":
        if context is not None:
            from_input = from_input + cell.context.weight @ context
        (x_z, x_r, x_h), (U_z, U_r) = from_input.chunk(3), cell.recurrent.weight.chunk(2)
        z, r = (x_z + U_z @ h).sigmoid(), (x_r + U_r @ h).sigmoid()
        return ((1 - z) * h + z * (x_h + cell.recurrent_candidate.weight @ (r * h)).tanh(),)
    total = from_input + cell.recurrent.weight @ (h if context is None else torch.cat([context, h]))
    return step_lstm(total, state[1]) if len(state) == 2 else (total.tanh(),)


def embed_token(embedding, token_id, options):
    return embedding.weight[token_id] * (math.sqrt(options.embedding_size) if options.initialization == "modern" else 1)


def encode_tokens(network, token_ids, directions):
    """The top layer's state at each token, in the original order, and each layer's final state."""
    inputs = [embed_token(network.encoder.embedding, token_id, network.options) for token_id in token_ids]
    final_states = []
    for rnn_layers in network.encoder.layers:
        states, last_states = [[] for _ in token_ids], []
        for direction, rnn in zip(directions, rnn_layers, strict=True):
            state = (torch.zeros(rnn.hidden_size, dtype=torch.float64),) * (2 if network.options.cell == "lstm" else 1)
            for position in range(len(token_ids)) if direction == "forward" else reversed(range(len(token_ids))):
                state = step_cell(rnn.layer, inputs[position], state)
                states[position].append(state[0])
            last_states.append(state)
        inputs = [torch.cat(parts) for parts in states]
        final_states.append(tuple(torch.cat(parts) for parts in zip(*last_states, strict=True)))
    return inputs, final_states


class NaiveAttention:
    """One sentence's attention, with its step count and coverage."""

    def __init__(self, network, states):
        self.options, self.states, self.t = network.options, states, 0
        self.outer = network.decoder.attention
        self.module = getattr(self.outer, "inner", self.outer)
        dimension = self.module.coverage.in_features if "coverage" in self.options.attention else 0
        self.coverage = [torch.zeros(dimension, dtype=torch.float64) for _ in states]

    def compute_score(self, h, s):
        name, module, hs = self.options.attention, self.module, self.states[s]
        scale = self.options.attention_args.get("scale", 1)
        if name == "dot":
            return scale * h @ hs
        if name == "general":
            return scale * h @ module.key.weight @ hs
        if name == "location":
            return module.rows.weight[s] @ h
        preactivation = torch.cat([module.query.weight, module.key.weight], 1) @ torch.cat([h, hs])
        if "coverage" in name:
            preactivation = preactivation + module.coverage.weight @ self.coverage[s]
        return module.vector @ preactivation.tanh()

    def __call__(self, h):
        S, D, window = len(self.states), self.options.window_radius, self.options.window
        allowed = range(S)
        if window == "local-m":
            p = center = min(self.t, S - 1)
        if window == "local-p":
            p = S * (self.outer.vector.weight[0] @ (self.outer.hidden.weight @ h).tanh()).sigmoid()
            center = min(math.floor(p.item()), S - 1)
        if window != "global":
            allowed = [s for s in allowed if center - D <= s <= center + D]
        exponentials = {s: self.compute_score(h, s).exp() for s in allowed}
        total = sum(exponentials.values())
        a = [exponentials.get(s, 0 * total) / total for s in range(S)]
        if window == "local-p":
            a = [a[s] * torch.exp(-((s - p) ** 2) / (2 * (D / 2) ** 2)) for s in range(S)]
        self.t += 1
        self.coverage = [self.update_coverage(s, a[s], h) for s in range(S)]
        return sum(a[s] * self.states[s] for s in range(S)), torch.stack(a)

    def update_coverage(self, s, alpha, t):
        module, C, h = self.module, self.coverage[s], self.states[s]
        if self.options.attention == "linguistic-coverage":
            fertility = 1 if module.fertility is None else 2 * (module.fertility.weight @ h).sigmoid()
            return C + alpha / fertility
        if self.options.attention == "neural-coverage":
            other_inputs = module.from_weight.weight[:, 0] * alpha + module.from_query.weight @ t
            return step_cell(module.cell, h, (C,), extra=other_inputs)[0]
        return C


def decode_luong(network, source, inputs):
    options, decoder = network.options, network.decoder
    directions = ["forward", "reversed"] if options.encoder == "bidirectional" else [options.encoder]
    states, layers = encode_tokens(network, source, directions)
    attend = NaiveAttention(network, states) if getattr(options, "attention", "none") != "none" else None
    fed_back = torch.zeros(decoder.feature_size, dtype=torch.float64) if attend and options.input_feeding else None
    for token_id in inputs:
        layers[0] = step_cell(decoder.first, embed_token(decoder.embedding, token_id, options), layers[0], fed_back)
        for depth, cell in enumerate(decoder.upper, 1):
            layers[depth] = step_cell(cell, layers[depth - 1][0], layers[depth])
        h = layers[-1][0]
        if attend is None:
            yield (h if len(h) == decoder.feature_size else decoder.projection.weight @ h), None
            continue
        c, a = attend(h)
        attentional = (decoder.combine.weight @ torch.cat([c, h])).tanh()
        fed_back = None if fed_back is None else attentional
        yield attentional, a


def decode_bahdanau(network, source, inputs):
    options, decoder = network.options, network.decoder
    has_attention = isinstance(options, RNNsearchOptions)
    states, _ = encode_tokens(network, [*source, EOS], ["forward", "reversed"] if has_attention else ["forward"])
    attend = NaiveAttention(network, states) if has_attention else lambda _: (states[-1], None)
    s = apply_affine(decoder.initial, states[0][options.hidden_size :] if has_attention else states[-1]).tanh()
    state = (s, torch.zeros_like(s)) if options.cell == "lstm" else (s,)
    for token_id in inputs:
        y = embed_token(decoder.embedding, token_id, options) * (token_id != BOS)
        c, a = attend(state[0])
        u = apply_affine(decoder.maxout, torch.cat([state[0], y, c]))
        t = torch.stack([max(u[2 * k], u[2 * k + 1]) for k in range(len(u) // 2)])
        state = step_cell(decoder.cell, y, state, c)
        yield decoder.projection.weight @ t, None if a is None else a[:-1]


def decode_tokens(network, source, inputs):
    """Log-probabilities [T, V] and attention [T, S] (or None) after reading each of `inputs`."""
    decode_steps = decode_luong if isinstance(network.options, SutskeverOptions) else decode_bahdanau
    features, weights = zip(*decode_steps(network, source, inputs), strict=True)
    log_probs = torch.stack([apply_affine(network.output, feature).log_softmax(0) for feature in features])
    return log_probs, None if weights[0] is None else torch.stack(weights)


def compute_loss(network, source, target, smoothing=0.0):
    log_probs, _ = decode_tokens(network, source, [BOS, *target])
    target_log_probs = log_probs[range(len(target) + 1), [*target, EOS]]
    return -((1 - smoothing) * target_log_probs + smoothing * log_probs.mean(1)).sum()
