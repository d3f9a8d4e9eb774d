"""Beam search on scripted probabilities, against brute force."""

import itertools
import math
import random

import pytest
import torch

from nmt_lightning.data.tokenizers import BOS, EOS, PAD, UNK
from nmt_lightning.errors import UserError
from nmt_lightning.search.beam import beam_search
from nmt_lightning.search.options import SearchOptions
from nmt_lightning.search.penalties import compute_coverage_penalty

TOKEN_IDS = [UNK, 4, 5]  # with EOS, the four tokens that search can output


class ScriptedModel:
    """The next token's distribution is a seeded function of the sentence and the prefix, which is the state."""

    def __init__(self, eos_bias=0.0):
        self.eos_bias = eos_bias

    def get_log_probs(self, sentence, prefix):
        generator = random.Random(str((sentence, prefix)))
        logits = torch.tensor([generator.gauss(0, 2) for _ in range(6)], dtype=torch.float64)
        logits[EOS] += self.eos_bias
        return logits.log_softmax(0)

    def get_attention(self, sentence, prefix):
        """Return weights for 5 positions, some exactly 0."""
        generator = random.Random(str((prefix, sentence)))
        return [max(0.0, generator.uniform(-0.2, 0.8)) for _ in range(5)]

    def encode_source(self, source, lengths):
        return source[:, 0], source.new_zeros(len(source), 1, 0)

    def step(self, token_ids, memory, state):
        state = torch.cat([state, token_ids[..., None]], -1)
        rows = list(zip(memory.tolist(), state.tolist(), strict=True))
        log_probs = torch.stack([torch.stack([self.get_log_probs(s, p[1:]) for p in beams]) for s, beams in rows])
        weights = [[self.get_attention(s, p[1:]) for p in beams] for s, beams in rows]
        return log_probs[token_ids != PAD], torch.tensor(weights, dtype=torch.float64), state

    def score_target(self, sentence, token_ids):
        return sum(
            float(self.get_log_probs(sentence, token_ids[:t])[token_id]) for t, token_id in enumerate([*token_ids, EOS])
        )


def run_search(model, sentences, lengths=None, nbest=1, **options):
    options = SearchOptions(**{"max_length_ratio": 1, "max_length_extra": 0, **options})
    lengths = torch.tensor(lengths or [5] * len(sentences))
    return beam_search(model, torch.tensor(sentences)[:, None], lengths, options, nbest)


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.0, 2.0])
@pytest.mark.parametrize("nbest", [1, 3])
def test_an_exhaustive_beam_equals_brute_force(penalty, nbest):
    model, sentences, lengths = ScriptedModel(), list(range(6)), [5, 2, 4, 1, 5, 3]
    results = run_search(model, sentences, lengths, nbest, beam=400, length_penalty=penalty)
    for sentence, max_length, hypotheses in zip(sentences, lengths, results, strict=True):
        sequences = [
            list(token_ids) for n in range(1, max_length + 1) for token_ids in itertools.product(TOKEN_IDS, repeat=n)
        ]
        ranked = sorted(
            ((model.score_target(sentence, w) / (len(w) + 1) ** penalty, w) for w in sequences), reverse=True
        )[:nbest]
        assert [hypothesis.token_ids for hypothesis in hypotheses] == [token_ids for _, token_ids in ranked]
        assert [hypothesis.score for hypothesis in hypotheses] == pytest.approx([score for score, _ in ranked])


@pytest.mark.parametrize(
    ("form", "alpha", "beta"), [("gnmt", 0.6, 0), ("gnmt", 5, 0), ("gnmt", 0.2, 0.2), ("gnmt", 0, 2), ("power", 1, 1)]
)
def test_gnmt_penalties_equal_brute_force(form, alpha, beta):
    model, sentences, lengths = ScriptedModel(), list(range(6)), [4, 2, 4, 1, 4, 3]

    def compute_score(sentence, length, token_ids):
        steps = [model.get_attention(sentence, token_ids[:t]) for t in range(len(token_ids) + 1)]
        cp = beta * sum(math.log(max(1e-6, min(sum(step[i] for step in steps), 1))) for i in range(length))
        return (
            model.score_target(sentence, token_ids) / ((5 + len(steps)) / 6 if form == "gnmt" else len(steps)) ** alpha
            + cp
        )

    results = run_search(
        model, sentences, lengths, 2, beam=120, length_form=form, length_penalty=alpha, coverage_penalty=beta
    )
    for sentence, length, hypotheses in zip(sentences, lengths, results, strict=True):
        sequences = [
            list(token_ids) for n in range(1, length + 1) for token_ids in itertools.product(TOKEN_IDS, repeat=n)
        ]
        ranked = sorted(
            ((compute_score(sentence, length, token_ids), token_ids) for token_ids in sequences), reverse=True
        )[:2]
        assert [(hypothesis.score, hypothesis.token_ids) for hypothesis in hypotheses] == [
            (pytest.approx(s), token_ids) for s, token_ids in ranked
        ]


def test_coverage_penalty_values():
    attention = torch.tensor([[[0.7, 0.2, 0.1], [0.5, 0.3, 0.2]], *[[[0.5, 0.5, 0.0], [1.0, 0.0, 0.0]]] * 2])
    penalties = compute_coverage_penalty(
        attention.sum(1, True), torch.tensor([3, 3, 2]), SearchOptions(coverage_penalty=0.2)
    )
    # 0.2 log(1 * 0.5 * 0.3); 0.2 log(1 * 0.5 * MIN_COVERAGE); and 0.2 log(1 * 0.5), where the third position is padding
    assert penalties[:, 0].tolist() == pytest.approx([-0.37942, -2.90173, -0.13863], abs=1e-5)


@pytest.mark.parametrize(("beam", "threshold"), [(1, None), (2, None), (3, None), (3, 1.5), (4, 0.5)])
def test_a_small_beam_equals_the_reference_loop(beam, threshold):
    model = ScriptedModel()
    results = run_search(model, list(range(20)), nbest=beam, beam=beam, beam_threshold=threshold)
    for sentence, hypotheses in enumerate(results):
        active, finished = [(0.0, [])], []
        while active:
            candidates = [
                (total + float(model.get_log_probs(sentence, token_ids)[token_id]), [*token_ids, token_id])
                for total, token_ids in active
                for token_id in (TOKEN_IDS if not token_ids else [EOS] if len(token_ids) == 5 else [*TOKEN_IDS, EOS])
            ]
            best = sorted(candidates, reverse=True)[: beam - len(finished)]
            best = [(total, token_ids) for total, token_ids in best if total >= best[0][0] - (threshold or math.inf)]
            finished += [(total / len(token_ids), token_ids[:-1]) for total, token_ids in best if token_ids[-1] == EOS]
            active = [(total, token_ids) for total, token_ids in best if token_ids[-1] != EOS]
        assert [hypothesis.token_ids for hypothesis in hypotheses] == [
            token_ids for _, token_ids in sorted(finished, reverse=True)
        ]


def test_the_threshold_prunes_against_finished_hypotheses():
    class CountingModel(ScriptedModel):
        step_count = 0

        def get_log_probs(self, sentence, prefix):
            probabilities = [0.0] * 6
            probabilities[EOS], probabilities[4] = (0.6, 0.4) if len(prefix) == 1 else (0.0, 0.4 if prefix else 1.0)
            return torch.tensor(probabilities, dtype=torch.float64).log()

        def step(self, *arguments):
            self.step_count += 1
            return super().step(*arguments)

    exact, pruned = CountingModel(), CountingModel()
    assert run_search(exact, [0], [30]) == run_search(pruned, [0], [30], beam_threshold=2)
    assert pruned.step_count == 5 < exact.step_count


def test_minimum_length_and_suppressed_tokens():
    (hypotheses,) = run_search(
        ScriptedModel(eos_bias=30), [0], [4], nbest=5, min_length_ratio=0.75, unknown="forbid", length_penalty=0
    )
    assert [len(hypothesis.token_ids) for hypothesis in hypotheses] == [3] * 5
    assert not {PAD, BOS, UNK} & {token_id for hypothesis in hypotheses for token_id in hypothesis.token_ids}
    assert not any(hypothesis.capped for hypothesis in hypotheses)


def test_hypotheses_without_eos_are_truncated_and_flagged():
    results = run_search(ScriptedModel(eos_bias=-float("inf")), [0, 1], [2, 4], nbest=2)
    assert [
        [(len(hypothesis.token_ids), hypothesis.capped) for hypothesis in hypotheses] for hypotheses in results
    ] == [
        [(2, True)] * 2,
        [(4, True)] * 2,
    ]


def test_a_beam_larger_than_the_search_space_returns_no_empty_slots():
    (results,) = run_search(ScriptedModel(), [0], [1], nbest=50, beam=50)
    assert sorted(hypothesis.token_ids for hypothesis in results) == [[token_id] for token_id in TOKEN_IDS]


def test_an_invalid_nbest_and_non_finite_scores_raise():
    with pytest.raises(UserError, match="nbest must be from 1 to the beam size"):
        run_search(ScriptedModel(), [0], nbest=6)
    with pytest.raises(UserError, match="not finite"):
        run_search(ScriptedModel(eos_bias=float("nan")), [0])
