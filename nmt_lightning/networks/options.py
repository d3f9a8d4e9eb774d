"""The options of the recurrent models. The order of the fields is part of a model's fingerprint."""

from dataclasses import dataclass, field
from typing import Any, Literal

from nmt_lightning.attention.registry import Window
from nmt_lightning.errors import UserError
from nmt_lightning.networks.base import ModelOptions
from nmt_lightning.ops.cells import CellName
from nmt_lightning.validation import declare_option

Direction = Literal["reversed", "forward", "bidirectional"]
PAPER_HIDDEN_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class RecurrentOptions(ModelOptions):
    """The options of all recurrent models.

    Args:
        embedding_size: Width of the token embeddings.
        hidden_size: Width of the recurrent states.
        cell: The recurrent cell; `rnn` is a plain tanh layer.
        dropout: Dropout on the input of each recurrent layer.
        output_dropout: Dropout on the input of the output layer. No paper here has it.
        tie_embeddings: Which embeddings share the output layer's matrix. `all` needs a joint vocabulary.
        initialization: `paper` is the architecture's own. `modern` is Xavier's, and multiplies embeddings by
            sqrt(embedding_size), which tied embeddings need. `chrono` also sets the biases of the LSTM's forget gates
            or the GRU's update gates, and sets local-p's v_p to zero.
        output_bias: Whether the output layer has a bias.
        right_to_left: Whether the target's tokens are generated last to first. The output is in reading order.
    """

    embedding_size: int = declare_option(128, ge=1)
    hidden_size: int = declare_option(256, ge=1)
    cell: CellName = "lstm"
    dropout: float = declare_option(0.2, ge=0, lt=1)
    output_dropout: float = declare_option(0.0, ge=0, lt=1)
    tie_embeddings: Literal["none", "target", "all"] = "target"
    initialization: Literal["modern", "chrono", "paper"] = "modern"
    output_bias: bool = True
    right_to_left: bool = False

    @property
    def requires_joint_vocabulary(self) -> bool:
        return self.tie_embeddings == "all"

    @property
    def is_paper_scale(self) -> bool:
        return self.hidden_size >= PAPER_HIDDEN_SIZE

    def get_weight_signature(self) -> dict[str, Any]:
        """`chrono` differs from `modern` only in the initial values; `paper` also scales the embeddings differently."""
        return super().get_weight_signature() | {"initialization": self.initialization.replace("chrono", "modern")}


@dataclass(frozen=True, kw_only=True)
class AttentionOptions(RecurrentOptions):
    """The options of the models with attention.

    Args:
        attention: dot, general, concat, location, linguistic-coverage, neural-coverage, none, or the class path of
            your own (my_file.MyAttention).
        attention_args: Further arguments of that class, such as {fertility: true}.
        window: The source positions to attend to: all, those around step t, or those around a predicted position.
        window_radius: D, the number of tokens on each side of a local window's center.
    """

    attention: str = "general"
    attention_args: dict[str, Any] = field(default_factory=dict)
    window: Window = "global"
    window_radius: int = declare_option(10, ge=1)

    def get_extension_names(self) -> list[str]:
        return [self.attention]


@dataclass(frozen=True, kw_only=True)
class SutskeverOptions(RecurrentOptions):
    """A stacked encoder whose final states initialize a stacked decoder.

    Args:
        layers: Recurrent layers in the encoder and in the decoder.
        encoder: The order in which the source is read. A bidirectional encoder has hidden_size / 2 per direction.
    """

    layers: int = declare_option(1, ge=1)
    encoder: Direction = "reversed"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder == "bidirectional" and self.hidden_size % 2:
            raise UserError(f"encoder='bidirectional' requires an even hidden_size, not {self.hidden_size}")


@dataclass(frozen=True, kw_only=True)
class LuongOptions(SutskeverOptions, AttentionOptions):
    """The same stacks, with attention from the top layer.

    Args:
        input_feeding: Whether the attentional vector is an input of the next step.
        alignment_shift: Whether a content-based score aligns each target token by the following step's weights, as
            Luong did. Not every model learns to attend that way, so `measured` tests the trained model.
    """

    input_feeding: bool = True
    alignment_shift: Literal["measured", "always", "never"] = "measured"


@dataclass(frozen=True, kw_only=True)
class RNNencdecOptions(RecurrentOptions):
    """One layer, a context vector in every step and a maxout readout.

    Args:
        cell: The recurrent cell; `rnn` is a plain tanh layer.
        maxout_size: Maxout units, of two inputs each. The default is half of hidden_size, as in the papers.
    """

    cell: CellName = "gru"
    maxout_size: int | None = declare_option(None, ge=1)


@dataclass(frozen=True, kw_only=True)
class RNNsearchOptions(RNNencdecOptions, AttentionOptions):
    """The same decoder, attending over a bidirectional encoder with hidden_size units per direction.

    Args:
        attention: concat (Bahdanau's), any other built-in attention, or the class path of your own.
    """

    attention: str = "concat"


@dataclass(frozen=True, kw_only=True)
class CoverageOptions(RNNsearchOptions):
    """RNNsearch with coverage.

    Args:
        attention: linguistic-coverage (attention_args: fertility) or neural-coverage (gated, dimension).
    """

    attention: str = "neural-coverage"
