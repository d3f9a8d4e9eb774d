"""Batched beam search. B sentences, K hypotheses of each, V target tokens, S source positions.

As in Sutskever et al. (2014), each finished hypothesis reduces its sentence's beam size by one. So finished hypotheses
never displace the best unfinished hypothesis, and a beam size of 1 is exactly greedy search.
"""

from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from nmt_lightning import ops
from nmt_lightning.data.tokenizers import BOS, EOS, PAD, UNK
from nmt_lightning.errors import UserError
from nmt_lightning.search.options import SearchOptions
from nmt_lightning.search.penalties import compute_coverage_penalty, compute_length_penalty

NEG_INF = -float("inf")
MIN_FORCED_EOS_LOG_PROB = -1e4  # at the length limit, for a model that gives EOS a probability of 0


class Stepper(Protocol):
    """The model interface of search. Memory and state are nested tuples of tensors, [B, ...] and [B, K, ...]."""

    def encode_source(self, source: Any, lengths: Tensor) -> tuple[Any, Any]:
        """The model's source (a network's is [B, S]), lengths [B] -> the memory, and the state with K = 1."""

    def step(self, token_ids: Tensor, memory: Any, state: Any, /) -> tuple[Tensor, Tensor | None, Any]:
        """token_ids [B, K] -> log-probabilities [N, V], which search may overwrite, attention [B, K, S], the state.

        An empty slot holds PAD. The N rows are those of the other slots, in row-major order.
        """


class Hypothesis(NamedTuple):
    token_ids: list[int]  # without EOS
    attended_positions: list[int]  # the argmax of each step's attention, including the EOS step
    log_probability: float
    score: float  # after the penalties
    capped: bool  # whether the length limit forced the EOS


def require_nbest(nbest: int, options: SearchOptions) -> None:
    if not 1 <= nbest <= options.beam:
        raise UserError(f"nbest must be from 1 to the beam size ({options.beam}), not {nbest}")


def beam_search(
    model: Stepper, source: Any, lengths: Tensor, options: SearchOptions, nbest: int = 1
) -> list[list[Hypothesis]]:
    """The model's source, lengths [B] -> up to `nbest` hypotheses for each sentence, best first."""
    require_nbest(nbest, options)
    memory, state = model.encode_source(source, lengths)
    beams = Beams(lengths, options, nbest)
    while sentence_count := len(beams.sentence_indices):
        log_probs, weights, state = model.step(beams.token_ids, memory, state)
        rows, parents = beams.extend_hypotheses(log_probs, weights)
        state = _reorder_state(state, rows, parents)
        if len(rows) < sentence_count:
            memory = ops.map_tensors(partial(torch.index_select, dim=0, index=rows), memory)
    if not all(beams.finished):
        raise UserError("the model's log-probabilities are not finite; its training has diverged")
    return [sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)[:nbest] for hypotheses in beams.finished]


class Beams:
    """The model-independent search state. Its tensors have one row per unfinished sentence."""

    def __init__(self, lengths: Tensor, options: SearchOptions, nbest: int) -> None:
        sentence_count, device = len(lengths), lengths.device
        self.options = options
        self.finished: list[list[Hypothesis]] = [[] for _ in range(sentence_count)]
        suppressed_token_ids = [PAD, BOS, UNK] if options.unknown == "forbid" else [PAD, BOS]
        self.suppressed_token_ids = torch.tensor(suppressed_token_ids, device=device)
        self.sentence_indices = torch.arange(sentence_count, device=device)
        self.source_lengths = lengths
        self.min_lengths = (lengths * options.min_length_ratio).long().clamp(min=1)
        self.max_lengths = (lengths * options.max_length_ratio + options.max_length_extra).long().clamp(min=1)
        self.remaining_beam_size = torch.full_like(lengths, options.beam)
        self.nbest_scores = torch.full((sentence_count, nbest), NEG_INF, device=device)  # of finished hypotheses
        self.log_probability = torch.zeros(sentence_count, 1, device=device)  # [B, K]
        self.token_ids = lengths.new_full((sentence_count, 1), BOS)  # [B, K] of the last step; PAD in an empty slot
        self.history = lengths.new_zeros(sentence_count, 1, 0, 2)  # [B, K, steps, (token id, attended position)]
        # [B, K, S] the attention summed over the steps; only the coverage penalty needs it
        self.coverage = torch.zeros(sentence_count, 1, 1, device=device) if options.coverage_penalty else None

    def extend_hypotheses(self, log_probs: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
        """Append one token -> the unfinished rows [B'], and the parent slot of each kept hypothesis [B', K']."""
        length = self.history.shape[2]
        active = (self.token_ids != PAD).nonzero(as_tuple=True)
        self._apply_constraints(log_probs, active[0], length)
        top_log_probs, token_ids = (
            packed.new_zeros(*self.token_ids.shape, packed.shape[1]).index_put_(active, packed)
            for packed in ops.top_k(log_probs, min(self.options.beam, log_probs.shape[1]))
        )
        totals = (self.log_probability[..., None] + top_log_probs).flatten(1)  # NEG_INF in an empty slot
        totals, top_indices = totals.topk(min(self.options.beam, totals.shape[1]))
        parents, token_ids = top_indices // token_ids.shape[-1], token_ids.flatten(1).gather(1, top_indices)

        positions = torch.zeros_like(token_ids) if weights is None else weights.argmax(-1).gather(1, parents)
        last_step = torch.stack([token_ids, positions], -1)[:, :, None]
        all_rows = torch.arange(len(token_ids), device=token_ids.device)
        history = torch.cat([_reorder_state(self.history, all_rows, parents), last_step], 2)
        if self.coverage is not None:
            assert weights is not None, "coverage_penalty requires attention"
            self.coverage = _reorder_state(self.coverage + weights, all_rows, parents)

        ranks = torch.arange(totals.shape[1], device=totals.device)
        in_beam = (totals > NEG_INF) & (ranks < self.remaining_beam_size[:, None])
        if self.options.beam_threshold is not None:
            # A finished hypothesis competes with the log-probability that its score corresponds to at this length.
            finished_total = self.nbest_scores[:, -1:] * compute_length_penalty(length + 1, self.options)
            in_beam &= totals >= torch.maximum(totals[:, :1], finished_total) - self.options.beam_threshold
        is_finished = in_beam & (token_ids == EOS)
        if is_finished.any():
            self._store_finished(is_finished, totals, history)
        totals = totals.masked_fill(~in_beam | is_finished, NEG_INF)

        # A log-probability never increases, so its score at the maximum length and full coverage is an upper bound.
        upper_bounds = totals.amax(1) / compute_length_penalty(self.max_lengths + 1, self.options)
        rows = (upper_bounds > self.nbest_scores[:, -1]).nonzero()[:, 0]
        totals = totals[rows]
        slot_count = int((totals > NEG_INF).sum(1).max()) if len(rows) else 0
        self.log_probability, order = totals.topk(slot_count)
        self.token_ids, self.history, self.coverage = _reorder_state((token_ids, history, self.coverage), rows, order)
        self.token_ids.masked_fill_(self.log_probability == NEG_INF, PAD)
        if len(rows) < len(token_ids):
            self._select_sentences(rows)
        return rows, _reorder_state(parents, rows, order)

    def _apply_constraints(self, log_probs: Tensor, rows: Tensor, length: int) -> None:
        """Mask log_probs [N, V] in place, for hypotheses of `length` tokens that belong to the sentences rows [N]."""
        log_probs.index_fill_(-1, self.suppressed_token_ids, NEG_INF)
        log_probs[:, EOS].masked_fill_(length < self.min_lengths[rows], NEG_INF)
        at_limit = length >= self.max_lengths[rows]
        if at_limit.any():
            eos_log_probs = log_probs[at_limit, EOS].clamp(min=MIN_FORCED_EOS_LOG_PROB)
            log_probs[at_limit] = NEG_INF
            log_probs[at_limit, EOS] = eos_log_probs

    def _store_finished(self, mask: Tensor, totals: Tensor, history: Tensor) -> None:
        """Move the hypotheses in mask [B, K] to `finished`, and reduce their sentences' beam sizes."""
        step_count = history.shape[2]
        scores = totals / compute_length_penalty(step_count, self.options)
        if self.coverage is not None:
            scores = scores + compute_coverage_penalty(self.coverage, self.source_lengths, self.options)
        rows = mask.nonzero()[:, 0]
        at_limit = step_count > self.max_lengths[rows]
        columns = (self.sentence_indices[rows], history[mask].mT, totals[mask], scores[mask], at_limit)
        for index, (token_ids, positions), *fields in zip(*(column.tolist() for column in columns), strict=True):
            self.finished[index].append(Hypothesis(token_ids[:-1], positions, *fields))
        self.remaining_beam_size = self.remaining_beam_size - mask.sum(1)
        candidates = torch.cat([self.nbest_scores, scores.masked_fill(~mask, NEG_INF)], 1)
        self.nbest_scores = candidates.topk(self.nbest_scores.shape[1]).values

    def _select_sentences(self, rows: Tensor) -> None:
        self.sentence_indices, self.source_lengths = self.sentence_indices[rows], self.source_lengths[rows]
        self.min_lengths, self.max_lengths = self.min_lengths[rows], self.max_lengths[rows]
        self.remaining_beam_size, self.nbest_scores = self.remaining_beam_size[rows], self.nbest_scores[rows]


def _reorder_state(state: Any, rows: Tensor, slots: Tensor) -> Any:
    """Index each tensor [B, K, ...] of `state` by rows [B'] and, within each row, slots [B', K'] -> [B', K', ...]."""

    def select_slots(tensor: Tensor) -> Tensor:
        flat_indices = (rows[:, None] * tensor.shape[1] + slots).flatten()
        return tensor.flatten(0, 1).index_select(0, flat_indices).view(*slots.shape, *tensor.shape[2:])

    return ops.map_tensors(select_slots, state)
