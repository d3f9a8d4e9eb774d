"""The additive score, which recomputes its [B, K, S, A] activations in the backward pass instead of saving them."""

from typing import Any

import torch
from torch import Tensor

from nmt_lightning.ops.backend import sigmoid_backward


def additive_scores(
    query: Tensor,  # [B, K, A]
    keys: Tensor,  # [B, S, A]
    vector: Tensor,  # [A]
    features: Tensor | None = None,  # [B, K, S, F], per hypothesis and position, such as coverage
    feature_weight: Tensor | None = None,  # [A, F]
) -> Tensor:  # [B, K, S]
    """Return vector . tanh(query + keys + feature_weight features)."""
    return _AdditiveScores.apply(query, keys, vector, features, feature_weight)


def _compute_activations(query: Tensor, keys: Tensor, features: Tensor | None, feature_weight: Tensor | None) -> Tensor:
    """Return sigmoid(2z) = (tanh(z) + 1) / 2 for the score's pre-activation z, as [B * K * S, A]."""
    doubled = torch.add(2 * query[:, :, None], keys[:, None], alpha=2).flatten(0, 2)
    if features is not None and feature_weight is not None:
        doubled.addmm_(features.flatten(0, 2), feature_weight.T, alpha=2)
    return doubled.sigmoid_()


class _AdditiveScores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, keys: Tensor, vector: Tensor, features: Tensor | None, feature_weight: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(query, keys, vector, features, feature_weight)
        activations = _compute_activations(query, keys, features, feature_weight)
        return torch.addmv(vector.sum(), activations, vector, beta=-1, alpha=2).view(*query.shape[:2], -1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, keys, vector, features, feature_weight = ctx.saved_tensors
        activations = _compute_activations(query, keys, features, feature_weight)
        flat_grad = grad.flatten()
        grad_vector = 2 * (flat_grad @ activations) - flat_grad.sum()
        grad_z = sigmoid_backward(flat_grad[:, None], activations, out=activations)
        grad_z.mul_(4 * vector)
        grad_features = grad_feature_weight = None
        if features is not None:
            grad_features = (grad_z @ feature_weight).view(features.shape)
            grad_feature_weight = (features.flatten(0, 2).T @ grad_z).T
        grad_z = grad_z.view(*grad.shape, -1)
        grad_keys = grad_z[:, 0] if grad.shape[1] == 1 else grad_z.sum(1)
        return grad_z.sum(2), grad_keys, grad_vector, grad_features, grad_feature_weight
