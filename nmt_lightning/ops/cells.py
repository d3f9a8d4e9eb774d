"""Recurrent cells, each split into an input part that can run before the loop and a recurrent part that cannot."""

import warnings
from typing import Any, Literal

import torch
from torch import Tensor, nn

from nmt_lightning.ops.backend import sigmoid_backward, tanh_backward
from nmt_lightning.ops.context import Operand, get_compute_dtype
from nmt_lightning.ops.elementwise import compute_fast_tanh, tanh
from nmt_lightning.ops.linear import Linear

CellState = tuple[Tensor, ...]  # (h,) or (h, c), each [..., H]
CellName = Literal["lstm", "gru", "rnn"]

# cuDNN warns about the weights that `run_lstm_layer` casts.
warnings.filterwarnings("ignore", "RNN module weights are not part", module=__name__)


class Cell(nn.Module):
    """`input` projects inputs known before the loop, such as embeddings. `context` is computed inside the loop."""

    input: Linear
    state_tensor_count = 1

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size

    def forward(self, projected: Tensor, state: CellState, context: Tensor | None = None) -> CellState:
        """projected = self.input.matmul(x) [..., gates * H], context [..., C] -> the next state."""
        raise NotImplementedError


def _prepend_context(context: Tensor | None, hidden: Tensor) -> Tensor:
    return hidden if context is None else torch.cat([context, hidden], -1)


class TanhCell(Cell):
    """h = tanh(W x + C context + U h)"""

    def __init__(self, input_size: int, hidden_size: int, context_size: int = 0) -> None:
        super().__init__(hidden_size)
        self.input = Linear(input_size, hidden_size, bias=True)
        self.recurrent = Linear(context_size + hidden_size, hidden_size)

    def forward(self, projected: Tensor, state: CellState, context: Tensor | None = None) -> CellState:
        return (tanh(self.recurrent.matmul(_prepend_context(context, state[0]), projected).to(state[0].dtype)),)


class GRUCell(Cell):
    """Bahdanau et al. (2015), appendix A.1.1. The reset gate acts before the matrix; in `nn.GRU` it acts after.

    z, r = sigmoid(W_zr x + C_zr context + U_zr h)
    h    = (1 - z) * h + z * tanh(W x + C context + U (r * h))
    """

    def __init__(self, input_size: int, hidden_size: int, context_size: int = 0) -> None:
        super().__init__(hidden_size)
        self.input = Linear(input_size, 3 * hidden_size, bias=True)
        self.context = Linear(context_size, 3 * hidden_size) if context_size else None
        self.recurrent = Linear(hidden_size, 2 * hidden_size)
        self.recurrent_candidate = Linear(hidden_size, hidden_size)

    def forward(self, projected: Tensor, state: CellState, context: Tensor | None = None) -> CellState:
        (hidden,) = state
        if self.context is not None and context is not None:
            projected = self.context.matmul(context, projected)
        gates, candidate = self.recurrent.get_operand(), self.recurrent_candidate.get_operand()
        return (_GRUStep.apply(projected, hidden, gates, candidate, gates.dependency, candidate.dependency),)


class _GRUStep(torch.autograd.Function):
    """The GRU's recurrent part as one autograd node. It includes the two matmuls, which alternate with the gates."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, hidden: Tensor, u_gates: Operand, u_candidate: Operand, *_: Any) -> Tensor:
        shape, size, compute_dtype = hidden.shape, hidden.shape[-1], u_gates.value.dtype
        hidden = hidden.reshape(-1, size)
        gates_input, candidate_input = projected.reshape(-1, 3 * size).to(compute_dtype).split(2 * size, 1)
        cast_hidden = hidden.to(compute_dtype)
        update, reset = u_gates.matrix.matmul(cast_hidden, gates_input).to(hidden.dtype).sigmoid_().chunk(2, 1)
        gated = (reset * hidden).to(compute_dtype)
        candidate = compute_fast_tanh(u_candidate.matrix.matmul(gated, candidate_input).to(hidden.dtype))
        ctx.save_for_backward(hidden, cast_hidden, update, reset, gated, candidate)
        ctx.operands = u_gates, u_candidate
        return torch.lerp(hidden, candidate, update).view(shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden, cast_hidden, update, reset, gated, candidate = ctx.saved_tensors
        u_gates, u_candidate = ctx.operands
        shape, grad = grad.shape, grad.reshape(hidden.shape)
        grad_tanh = grad * update
        grad_candidate = tanh_backward(grad_tanh, candidate).to(gated.dtype)
        grad_gated = u_candidate.matrix.transposed.matmul(grad_candidate).to(hidden.dtype)
        grad_update = sigmoid_backward((candidate - hidden).mul_(grad), update)
        grad_reset = sigmoid_backward(grad_gated * hidden, reset)
        grad_gates = torch.cat([grad_update, grad_reset], 1).to(gated.dtype)
        grad_hidden = (grad - grad_tanh).addcmul_(grad_gated, reset).add_(u_gates.matrix.transposed.matmul(grad_gates))
        u_gates.gradient_factors.append((grad_gates, cast_hidden))
        u_candidate.gradient_factors.append((grad_candidate, gated))
        grad_projected = torch.cat([grad_gates, grad_candidate], 1)
        return grad_projected.view(*shape[:-1], -1), grad_hidden.view(shape), None, None, None, None


class LSTMCell(Cell):
    """As in Luong's code: no biases and no peepholes.

    i, f, g, o = W x + U [context; h]
    c = sigmoid(f) * c + sigmoid(i) * tanh(g);  h = sigmoid(o) * tanh(c)
    """

    state_tensor_count = 2

    def __init__(self, input_size: int, hidden_size: int, context_size: int = 0) -> None:
        super().__init__(hidden_size)
        self.input = Linear(input_size, 4 * hidden_size)
        self.recurrent = Linear(context_size + hidden_size, 4 * hidden_size)

    def forward(self, projected: Tensor, state: CellState, context: Tensor | None = None) -> CellState:
        return _LSTMGates.apply(self.recurrent.matmul(_prepend_context(context, state[0]), projected), state[1])


class _LSTMGates(torch.autograd.Function):
    """The LSTM's elementwise half as one autograd node, with one sigmoid over all four gates."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, previous_cell: Tensor) -> tuple[Tensor, Tensor]:
        ctx.dtype = gates.dtype
        gates = gates.to(previous_cell.dtype, copy=True)
        i, f, g, o = gates.chunk(4, -1)
        g.add_(g)
        gates.sigmoid_()
        g.mul_(2).sub_(1)  # tanh(g) = 2 sigmoid(2g) - 1
        cell = (f * previous_cell).addcmul_(i, g)
        tanh_cell = compute_fast_tanh(cell)
        ctx.save_for_backward(gates, previous_cell, tanh_cell)
        return o * tanh_cell, cell

    @staticmethod
    def backward(ctx: Any, grad_hidden: Tensor, grad_cell: Tensor) -> tuple[Tensor, Tensor]:
        gates, previous_cell, tanh_cell = ctx.saved_tensors
        i, f, g, o = gates.chunk(4, -1)
        grad_cell = tanh_backward(grad_hidden * o, tanh_cell).add_(grad_cell)
        grad_gates = torch.empty_like(gates)
        grad_i, grad_f, grad_g, grad_o = grad_gates.chunk(4, -1)
        sigmoid_backward(grad_cell * g, i, out=grad_i)
        sigmoid_backward(grad_cell * previous_cell, f, out=grad_f)
        tanh_backward(grad_cell * i, g, out=grad_g)
        sigmoid_backward(grad_hidden * tanh_cell, o, out=grad_o)
        return grad_gates.to(ctx.dtype), grad_cell.mul_(f)


def run_lstm_layer(layer: nn.LSTM, inputs: Tensor) -> tuple[Tensor, CellState]:
    """inputs [S, B, E] -> states [S, B, H] and the final state, by oneDNN or cuDNN in the compute dtype.

    The weights are cast here because autocast runs cuDNN in fp16 whatever its dtype, and small gradients underflow.
    """
    if inputs.shape[1] == 1:  # oneDNN sums in a different order for a batch size of 1
        states, final_state = run_lstm_layer(layer, inputs.expand(-1, 2, -1))
        return states[:, :1], tuple(part[:1] for part in final_state)
    dtype = get_compute_dtype(inputs)
    weights = [weight.to(dtype) for weight in layer.parameters()]
    zeros = inputs.new_zeros(1, inputs.shape[1], layer.hidden_size, dtype=dtype)
    options = {"has_biases": False, "num_layers": 1, "dropout": 0.0, "bidirectional": False, "batch_first": False}
    options["train"] = torch.is_grad_enabled()
    states, *final_states = torch.lstm(inputs.to(dtype), (zeros, zeros), weights, **options)  # type: ignore[call-overload]
    return states.to(inputs.dtype), tuple(part[0].to(inputs.dtype) for part in final_states)


CELLS: dict[CellName, type[LSTMCell | GRUCell | TanhCell]] = {"lstm": LSTMCell, "gru": GRUCell, "rnn": TanhCell}
