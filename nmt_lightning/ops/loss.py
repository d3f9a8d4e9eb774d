"""The output layer and the cross-entropy as one operator, whose gradient is computed in the forward pass."""

from typing import Any

import torch
from torch import Tensor

from nmt_lightning.data.tokenizers import PAD
from nmt_lightning.ops.candidates import Candidates
from nmt_lightning.ops.context import get_compute_dtype
from nmt_lightning.ops.matrix import WeightMatrix
from nmt_lightning.ops.shapes import pad_rows

CHUNK_ROWS = 2048  # bounds the logits in memory


def output_loss(
    features: Tensor,  # [N, H]
    weight: Tensor,  # [V, H]
    bias: Tensor | None,  # [V]
    targets: Tensor,  # [N]; PAD is ignored
    smoothing: float,
    candidates: Candidates | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the summed, label-smoothed cross-entropy, and the summed negative log-likelihood.

    With `candidates`, the softmax's denominator is estimated from those tokens. The smoothing term stays exact.
    """
    return _OutputLoss.apply(features, weight, bias, targets, smoothing, candidates)


class _OutputLoss(torch.autograd.Function):
    """The logits' gradient is softmax - (1 - smoothing) one-hot - smoothing / V, which takes one softmax pass.

    The uniform term acts through the mean logit, which is linear in the features.
    """

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        smoothing: float,
        candidates: Candidates | None,
    ) -> tuple[Tensor, Tensor]:
        dtype, compute_dtype = weight.dtype, get_compute_dtype(weight)
        token_mask = (targets != PAD).to(dtype)
        features = features * token_mask[:, None]
        softmax_weight, softmax_bias = weight, bias
        if candidates is not None:
            softmax_weight, softmax_bias, targets = candidates.select_rows(weight, bias, targets)
        matrix = WeightMatrix(softmax_weight.to(compute_dtype))
        addend = None if softmax_bias is None else softmax_bias.to(compute_dtype)[None]

        nll = target_logits = weight.new_zeros(())
        feature_gradients, weight_gradients, bias_gradients = [], [], []
        chunks = (tensor.split(CHUNK_ROWS) for tensor in (features, targets, token_mask))
        for chunk, token_ids, mask in zip(*chunks, strict=True):
            rows = pad_rows(chunk, compute_dtype)
            target_index = torch.arange(len(token_ids), device=token_ids.device), token_ids
            logits = matrix.matmul(rows, addend)
            target_logits = target_logits + logits[target_index].to(dtype) @ mask
            grad = torch.softmax(logits, 1, out=logits)  # in place, to stay in the cache
            likelihood = grad[target_index].to(dtype)
            nll = nll - likelihood.clamp(min=torch.finfo(dtype).tiny).log() @ mask
            # Not `scatter_`, which converts all of a bf16 tensor.
            grad[target_index] = (likelihood - (1 - smoothing)).to(compute_dtype)
            feature_gradients.append((grad @ matrix.weight)[: len(token_ids)])
            weight_gradients.append(grad.T @ rows)
            if bias is not None:
                bias_gradients.append((pad_rows(mask[:, None], compute_dtype).T @ grad)[0])

        vocabulary_size, token_count, feature_sum = len(weight), token_mask.sum(), features.sum(0)
        mean_weight = weight.new_full((vocabulary_size,), 1 / vocabulary_size) @ weight
        mean_logits = feature_sum @ mean_weight + (0 if bias is None else token_count * bias.mean())
        ctx.gradients = feature_gradients, weight_gradients, bias_gradients
        ctx.uniform_terms = mean_weight, feature_sum / vocabulary_size, token_count / vocabulary_size
        ctx.smoothing, ctx.token_mask = smoothing, token_mask
        ctx.candidates, ctx.vocabulary_size = candidates, vocabulary_size
        ctx.mark_non_differentiable(nll)
        return nll + smoothing * (target_logits - mean_logits), nll

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        def combine_terms(chunks: list[Tensor], uniform_term: Tensor, candidates: Candidates | None = None) -> Tensor:
            total, offset = chunks[0].to(grad.dtype, copy=True), -ctx.smoothing * grad * uniform_term
            for chunk in chunks[1:]:
                total.add_(chunk)
            if candidates is None:
                return torch.addcmul(offset, total, grad, out=total)
            dense = offset.expand(ctx.vocabulary_size, *offset.shape).contiguous()
            return dense.index_add_(0, candidates.token_ids, total.mul_(grad))

        feature_gradients, weight_gradients, bias_gradients = ctx.gradients
        feature_term, weight_term, bias_term = ctx.uniform_terms
        grad_features = combine_terms([torch.cat(feature_gradients)], feature_term).mul_(ctx.token_mask[:, None])
        grad_weight = combine_terms(weight_gradients, weight_term, ctx.candidates)
        grad_bias = combine_terms(bias_gradients, bias_term, ctx.candidates) if bias_gradients else None
        return grad_features, grad_weight, grad_bias, None, None, None
