"""Runs networks on token ids: in batches of similar length, on their device, in the chosen precision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Literal, get_args

import torch
from numpy.typing import NDArray

from nmt_lightning.data.batching import Batch, make_batch, pad
from nmt_lightning.data.tokenizers import UNK
from nmt_lightning.errors import UserError
from nmt_lightning.networks.base import SequenceModel
from nmt_lightning.ops import map_tensors, matmul_context
from nmt_lightning.ops.context import MatmulContext
from nmt_lightning.ops.hardware import has_fast_bf16, has_fast_int8, map_in_threads
from nmt_lightning.search.beam import Hypothesis, beam_search
from nmt_lightning.search.ensemble import Ensemble
from nmt_lightning.search.options import SearchOptions

Precision = Literal["auto", "int8", "bf16", "fp32"]
TokenIds = Sequence[list[int]]  # of each sentence
# The batch size shrinks in proportion for longer sentences, or for a wider beam.
TOKENS_PER_SENTENCE, HYPOTHESES_PER_SENTENCE = 48, 5


class BatchDecoder:
    """The weights must not change while this is in use: it caches their low-precision copies."""

    def __init__(self, device: torch.device, precision: Precision, batch_size: int) -> None:
        if batch_size < 1:
            raise UserError(f"batch_size must be at least 1, not {batch_size}")
        if precision not in get_args(Precision):
            raise UserError(f"precision must be auto, int8, bf16 or fp32, not {precision!r}")
        if precision == "int8" and not has_fast_int8(device):
            raise UserError("precision='int8' requires a CPU with AVX2")
        self.device = device
        self.batch_size = batch_size
        use_fastest = precision in ("auto", "int8")
        use_bf16 = precision == "bf16" or (use_fastest and has_fast_bf16(device))
        self._context = MatmulContext(torch.bfloat16 if use_bf16 else None, int8=use_fastest and has_fast_int8(device))

    def search(
        self,
        networks: Sequence[SequenceModel],
        sources: Sequence[TokenIds],
        attention_model_indices: list[int],
        options: SearchOptions,
        nbest: int,
    ) -> list[list[Hypothesis]]:
        """Each network's sources -> the hypotheses of each sentence, none for an empty one.

        The length limits follow the sources of the first of `attention_model_indices`.
        """
        primary_index = attention_model_indices[0] if attention_model_indices else 0

        def search_batch(rows: list[int]) -> list[list[Hypothesis]]:
            padded = [[part.to(self.device) for part in pad([ids[row] or [UNK] for row in rows])] for ids in sources]
            source, lengths = padded[primary_index]
            if len(networks) == 1:
                return beam_search(networks[0], source, lengths, options, nbest)
            return beam_search(Ensemble(networks, attention_model_indices), padded, lengths, options, nbest)

        beams = self._map_batches(networks, search_batch, [len(ids) for ids in sources[primary_index]], options.beam)
        return [hypotheses or [] for hypotheses in beams]

    def score_targets(self, network: SequenceModel, sources: TokenIds, targets: TokenIds) -> list[NDArray]:
        """Return, for each pair, the log-probabilities [T + 1] of the target's tokens and of EOS."""
        padded = self._map_pairs(network, sources, targets, lambda batch: network.score_targets(batch)[0])
        return [scores[: len(target) + 1] for scores, target in zip(padded, targets, strict=True)]

    def compute_attention(
        self, network: SequenceModel, sources: TokenIds, targets: TokenIds, delay: int
    ) -> list[NDArray]:
        """Return, for each pair, the weights [T, S] that align the target's tokens."""
        padded = self._map_pairs(network, sources, targets, lambda batch: network.score_targets(batch, delay)[1])
        pairs = zip(padded, sources, targets, strict=True)
        return [weights[: len(target), : len(source)] for weights, source, target in pairs]

    def _map_pairs(
        self, network: SequenceModel, sources: TokenIds, targets: TokenIds, function: Callable[[Batch], Any]
    ) -> list[NDArray]:
        def process_batch(rows: list[int]) -> NDArray:
            batch = make_batch([sources[row] for row in rows], [targets[row] for row in rows])
            return function(map_tensors(lambda tensor: tensor.to(self.device), batch)).cpu().numpy()

        lengths = [max(len(source), len(target) + 1) for source, target in zip(sources, targets, strict=True)]
        return self._map_batches([network], process_batch, lengths)

    def _map_batches(
        self,
        networks: Sequence[SequenceModel],
        function: Callable[[list[int]], Iterable[Any]],
        lengths: list[int],
        beam_size: int = 1,
    ) -> list[Any]:
        """`function` maps a batch's rows to their results. Return all results in row order, None for a length of 0."""

        def run_inference(rows: list[int]) -> Iterable[Any]:
            with torch.inference_mode(), matmul_context(self.device, self._context):
                return function(rows)

        batches, results = list(self._split_into_batches(lengths, beam_size)), [None] * len(lengths)
        with ExitStack() as restore_modes:
            for network in networks:
                restore_modes.callback(network.train, network.training)
                network.eval()
            for rows, batch_results in zip(batches, map_in_threads(run_inference, batches, self.device), strict=True):
                for row, result in zip(rows, batch_results, strict=True):
                    results[row] = result
        return results

    def _split_into_batches(self, lengths: list[int], beam_size: int) -> Iterator[list[int]]:
        """Yield the rows whose length is not 0, longest first."""
        order = sorted((row for row, length in enumerate(lengths) if length), key=lambda row: -lengths[row])
        start = 0
        while start < len(order):
            relative_cost = max(1, lengths[order[start]] / TOKENS_PER_SENTENCE, beam_size / HYPOTHESES_PER_SENTENCE)
            size = max(1, int(self.batch_size / relative_cost))
            yield order[start : start + size]
            start += size
