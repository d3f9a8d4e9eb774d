"""The initial weights of the recurrent models. Each `Attention` adjusts its own, and a user's encoder keeps its own."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nmt_lightning.attention import Attention
from nmt_lightning.networks.embedding import Embedding
from nmt_lightning.networks.encoder import RecurrentEncoder
from nmt_lightning.networks.options import LuongOptions, SutskeverOptions
from nmt_lightning.ops.cells import Cell, GRUCell, LSTMCell

if TYPE_CHECKING:
    from nmt_lightning.networks.recurrent import RecurrentModel

MAX_GATE_BIAS = 3.0
EMBEDDING_MEAN = 0.5  # after scaling, where the entries' standard deviation is 1


@torch.no_grad()
def initialize(network: RecurrentModel) -> None:
    options = network.options
    encoders = [network.encoder] if isinstance(network.encoder, RecurrentEncoder) else []
    modules = [module for part in (*encoders, network.decoder, network.output) for module in part.modules()]
    layers = [module for module in modules if isinstance(module, nn.Linear | nn.LSTM | nn.Embedding)]
    parameters: list[Tensor] = [parameter for layer in layers for parameter in layer.parameters()]
    embeddings = [module for module in modules if isinstance(module, Embedding)]

    scheme: str = options.initialization
    if scheme != "paper":
        _initialize_xavier(parameters, embeddings)
    elif isinstance(options, SutskeverOptions):  # Luong et al. (2015), section 4.1; Sutskever et al. (2014), 3.4
        scheme, bound = "luong", 0.1 if isinstance(options, LuongOptions) else 0.08
        for parameter in parameters:
            parameter.uniform_(-bound, bound)
    else:
        scheme = "bahdanau"
        _initialize_bahdanau(parameters, modules)
    if scheme == "chrono":
        first_layers = [module for encoder in encoders for module in encoder.layers[0].modules()]
        _set_gate_biases([*first_layers, *network.decoder.children()], embeddings if options.cell == "lstm" else [])
    for module in network.modules():
        if isinstance(module, Attention):
            module.initialize_parameters(scheme)


def _initialize_xavier(parameters: list[Tensor], embeddings: list[Embedding]) -> None:
    for parameter in parameters:
        if parameter.dim() == 1:
            parameter.zero_()
        else:
            nn.init.xavier_uniform_(parameter)
    for embedding in embeddings:
        embedding.weight.normal_(std=embedding.embedding_dim**-0.5)


def _set_gate_biases(modules: list[nn.Module], lstm_embeddings: list[Embedding]) -> None:
    """Bias the gates of the cells in `modules`, so that a unit's time constant is from 2 to about 20 steps.

    Without that every unit's state decays by half at each step (Tallec and Ollivier 2018).
    """
    for module in modules:
        if isinstance(module, GRUCell):
            update_gate_bias = module.input.bias[: module.hidden_size]
            update_gate_bias -= torch.linspace(0, MAX_GATE_BIAS, module.hidden_size)
        elif isinstance(module, nn.LSTM | LSTMCell):
            # The LSTM has no bias. The mean that all embeddings share acts as a constant input instead.
            weight: Tensor = module.get_parameter("input.weight" if isinstance(module, LSTMCell) else "weight_ih_l0")
            weight -= weight.mean(1, keepdim=True)
            forget_gate_weight = weight.chunk(4)[1]
            biases = torch.linspace(0, MAX_GATE_BIAS, module.hidden_size)
            forget_gate_weight += biases[:, None] / (EMBEDDING_MEAN * weight.shape[1])
    for embedding in lstm_embeddings:
        embedding.weight.add_(EMBEDDING_MEAN / embedding.scale - embedding.weight.mean(1, keepdim=True))


def _initialize_bahdanau(parameters: list[Tensor], modules: list[nn.Module]) -> None:
    """Bahdanau et al. (2015), appendix B.1."""
    for parameter in parameters:
        parameter.normal_(std=0.01 if parameter.dim() > 1 else 0)
    for module in modules:
        if isinstance(module, Cell | nn.LSTM):
            for name, weight in module.named_parameters():
                if name.startswith(("recurrent", "weight_hh")):
                    _initialize_orthogonal_blocks(weight, module.hidden_size)


def _initialize_orthogonal_blocks(weight: Tensor, size: int) -> None:
    """The last `size` columns multiply the previous state, with one square block for each gate."""
    for block in weight[:, -size:].split(size):
        block.copy_(nn.init.orthogonal_(block.new_empty(size, size)))
