import copy
import math

import pytest
import sacrebleu
import torch

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.aer import GoldLinks
from nmt_lightning.metrics.by_length import by_length
from nmt_lightning.metrics.torch_metrics import AlignmentErrorRate, Bleu, BleuByLength, Chrf, Perplexity

pytestmark = pytest.mark.filterwarnings("error")


def compute_over_three_ranks(metric_class, *columns):
    """Return the result on a rank without updates, while two others split the data and are cast to bfloat16 midway."""
    other_ranks = torch.nn.ModuleList([metric_class(), metric_class()])
    for batch, start in enumerate(range(0, len(columns[0]), 20)):
        other_ranks[batch % 2].update(*(column[start : start + 20] for column in columns))
        other_ranks.to(torch.bfloat16)
    idle_rank = metric_class(
        dist_sync_fn=lambda local_counts, group: [local_counts, *(other.counts for other in other_ranks)],
        distributed_available_fn=lambda: True,
    )
    return idle_rank.compute()


@pytest.mark.parametrize(("metric_class", "expected"), [(Bleu, sacrebleu.corpus_bleu), (Chrf, sacrebleu.corpus_chrf)])
def test_corpus_scores_are_sacrebleus(corpus, metric_class, expected):
    references, hypotheses = corpus(90, 0.3)
    score = compute_over_three_ranks(metric_class, hypotheses, references)
    assert score.item() == pytest.approx(expected(hypotheses, [references]).score)


def test_bleu_is_smoothed_and_rejects_unequal_counts():
    assert round(Bleu()(["the cat sat down on mat"], ["the cat sat on the mat"]).item(), 2) == 34.33
    with pytest.raises(UserError, match="1 and 3"):
        Bleu().update(["a"], ["a", "b", "c"])


def test_bleu_by_length_agrees_with_the_plain_function(corpus):
    references, hypotheses, sources = corpus(90, 0.3, 0.5)
    expected = {
        f"{key}/{bucket['label']}": bucket[key]
        for bucket in by_length(sources, hypotheses, [references])
        for key in ("sentences", "bleu", "output_length")
        if bucket[key] is not None
    }
    scores = compute_over_three_ranks(BleuByLength, sources, hypotheses, references)
    assert {name: score.item() for name, score in scores.items()} == pytest.approx(expected)
    assert "bleu/60+" not in scores


def test_perplexity_weighs_batches_by_tokens():
    metric = Perplexity()
    metric.update(torch.tensor(12345.678, requires_grad=True), torch.tensor(5001))
    torch.nn.ModuleList([metric]).to(torch.bfloat16)
    metric.update(0.25, 3)
    assert metric.compute().item() == pytest.approx(math.exp(12345.928 / 5004))


@pytest.mark.parametrize("loss", [math.nan, math.inf, 1e30])
def test_a_diverged_loss_gives_the_worst_perplexity(loss):
    metric = Perplexity()
    metric.update(loss, 5)
    metric.update(1.0, 5)
    assert metric.compute() == math.inf


def test_perplexity_reads_nothing_from_the_device():
    metric = Perplexity().to("meta")
    metric.update(torch.empty((), device="meta"), torch.empty((), dtype=torch.int64, device="meta"))
    assert metric.counts.is_meta


def test_alignment_error_rate():
    links, gold = [{(0, 0), (1, 1)}] * 50, [GoldLinks({(0, 0), (2, 1)}, {(1, 1)})] * 50
    attention = [torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])] * 50
    scores = {
        name: score.item()
        for name, score in compute_over_three_ranks(AlignmentErrorRate, links, gold, attention).items()
    }
    assert scores == pytest.approx({"aer": 25, "precision": 100, "recall": 50, "saer": 27.5})
    assert "saer" not in AlignmentErrorRate()(links, gold)


def test_compute_needs_no_update():
    assert Bleu().compute() == Chrf().compute() == 0
    assert Perplexity().compute().isnan()
    assert not any(BleuByLength().compute().values())
    assert AlignmentErrorRate().compute()["aer"] == 100


def test_an_empty_batch_adds_nothing():
    metric = BleuByLength()
    metric.update([], [], [])
    assert not metric.counts.any()


def test_the_pair_selects_the_tokenizer_and_the_unit_of_length():
    text = ["我们都很喜欢这只小狗。"]
    assert copy.deepcopy(Bleu(pair="en-zh-CN"))(text, text).item() == pytest.approx(100)
    assert BleuByLength(pair="zh-zh")(text, text, text)["bleu/10-19"].item() == pytest.approx(100)
