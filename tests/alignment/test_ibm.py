import math
import random
import re
from collections import defaultdict
from itertools import pairwise

import pytest

from nmt_lightning.alignment import ibm, word_pairs
from nmt_lightning.alignment.ibm import train_aligner, train_and_align
from nmt_lightning.alignment.word_pairs import encode_text
from nmt_lightning.data.demo import generate


def make_random_pairs(pair_count=40):
    rng = random.Random(0)
    sources = [rng.choices("abcdefgh", k=rng.randint(1, 6)) for _ in range(pair_count)]
    targets = [[word.upper() for word in source if rng.random() < 0.8] + rng.choices("XYZ") for source in sources]
    return sources, targets


def run_naive_em(sources, targets, model1_iterations, model2_iterations):
    """Return t[f, e], the log-likelihood before each iteration, and the final links."""
    vocabulary = {f for target in targets for f in target}
    t, r, log_likelihoods = defaultdict(lambda: 1 / len(vocabulary)), defaultdict(lambda: 1.0), []

    def get_candidates(source, target, j):
        diagonal = math.floor((j + 0.5) * len(source) / len(target))
        offsets = [None, *(i - diagonal for i in range(len(source)))]
        total = sum(r[offset] for offset in offsets)
        return [(e, offset, r[offset] / total) for e, offset in zip([None, *source], offsets, strict=True)]

    for iteration in range(model1_iterations + model2_iterations):
        counts, totals, observed, expected = (defaultdict(float) for _ in range(4))
        log_likelihoods.append(0)
        for source, target in zip(sources, targets, strict=True):
            for j, f in enumerate(target):
                evidence = sum(t[f, e] * a for e, _, a in get_candidates(source, target, j))
                log_likelihoods[-1] += math.log(evidence)
                for e, offset, a in get_candidates(source, target, j):
                    posterior = t[f, e] * a / evidence
                    counts[f, e] += posterior
                    totals[e] += posterior
                    observed[offset] += posterior
                    expected[offset] += a
        t = {(f, e): count / totals[e] for (f, e), count in counts.items()}
        if iteration >= model1_iterations:
            r = {offset: r[offset] * observed[offset] / expected[offset] for offset in observed}

    links = []
    for source, target in zip(sources, targets, strict=True):
        scores = [[t[f, e] * a for e, _, a in get_candidates(source, target, j)] for j, f in enumerate(target)]
        links.append({(row.index(max(row)) - 1, j) for j, row in enumerate(scores) if max(row) > row[0]})
    return t, log_likelihoods, links


@pytest.mark.parametrize("chunk_cells", [3, 20, word_pairs.CHUNK_CELLS])
@pytest.mark.parametrize("iterations", [(1, 0), (4, 0), (2, 3)])
def test_em_equals_the_naive_loops(monkeypatch, iterations, chunk_cells):
    monkeypatch.setattr(word_pairs, "CHUNK_CELLS", chunk_cells)
    sources, targets = make_random_pairs()
    t, log_likelihoods, links = run_naive_em(sources, targets, *iterations)
    aligner = train_aligner(sources, targets, *iterations)
    assert {pair: aligner.get_probability(*pair) for pair in t} == pytest.approx(t, rel=1e-4, abs=1e-10)
    assert aligner.log_likelihoods == pytest.approx(log_likelihoods)
    assert aligner.align(sources, targets) == links


def test_every_iteration_increases_the_likelihood():
    log_likelihoods = train_aligner(*make_random_pairs(), 5, 15).log_likelihoods
    assert len(log_likelihoods) == 20
    assert all(before < after for before, after in pairwise(log_likelihoods))


def test_alignment_error_rate_on_the_demo_corpus():
    corpus = generate()
    train, test = (
        [[re.findall(r"\w+", example[side]) for example in corpus[split]] for side in (0, 1)]
        for split in ("train", "test")
    )

    def compute_error_rate(aligner):
        correct_count = total = 0
        for links, example in zip(aligner.align(*test), corpus["test"], strict=True):
            sure, possible = (
                {(int(i) - 1, int(j) - 1) for i, j in re.findall(rf"(\d+)[{separators}](\d+)", example.links)}
                for separators in ("-", "-p")
            )
            correct_count += len(links & sure) + len(links & possible)
            total += len(links) + len(sure)
        return 100 * (1 - correct_count / total)

    assert (
        compute_error_rate(train_aligner(*train))
        < 4
        < compute_error_rate(train_aligner(*train, model2_iterations=0))
        < 25
    )


def test_a_word_without_a_translation_aligns_to_null():
    sources = [[letter] for letter in "abcdef"]
    targets = [[letter.upper(), "particle"] for letter in "abcdef"]
    assert train_aligner(sources, targets, 5, 0).align(sources, targets) == [{(0, 0)}] * 6


def test_an_unseen_target_word_aligns_to_the_unseen_source_word():
    assert train_aligner(*make_random_pairs()).align([["a", "new", "b"]], [["A", "B", "neu"]]) == [
        {(0, 0), (2, 1), (1, 2)}
    ]


def test_lengths_unseen_in_training_follow_the_diagonal():
    sources, _ = make_random_pairs()
    aligner = train_aligner(sources, [[word.upper() for word in source] for source in sources])
    assert aligner.align([list("ab" * 150)], [list("AB" * 150)]) == [{(i, i) for i in range(300)}]


def test_empty_sentences_get_no_links():
    aligner = train_aligner(*make_random_pairs())
    assert aligner.align([[], ["a"], [], ["b"]], [["A"], [], [], ["B"]]) == [set(), set(), set(), {(0, 0)}]
    assert aligner.align([], []) == []


def test_empty_and_overlong_pairs_are_excluded_from_training():
    sources, targets = make_random_pairs()
    overlong = ["a"] * (ibm.MAX_TRAINING_WORDS + 1)
    aligner = train_aligner([*sources, [], ["a"], overlong, ["a"]], [*targets, ["A"], [], ["B"], overlong])
    assert aligner.log_likelihoods == pytest.approx(train_aligner(sources, targets).log_likelihoods)


@pytest.mark.parametrize("chunk_cells", [20, word_pairs.CHUNK_CELLS])
def test_aligning_the_training_text_equals_align_also_for_excluded_pairs(monkeypatch, chunk_cells):
    monkeypatch.setattr(word_pairs, "CHUNK_CELLS", chunk_cells)
    sources, targets = make_random_pairs()
    sources, targets = [[], *sources, [*"abc" * 40, "new"], ["a"]], [["A"], *targets, [*"ABC", "neu"], []]
    links = train_aligner(sources, targets).align(sources, targets)
    expected = [
        {j: i for i, j in pairs}.get(j, -1)
        for pairs, target in zip(links, targets, strict=True)
        for j in range(len(target))
    ]
    assert min(expected[-4:]) >= 0  # the overlong pair is aligned
    assert train_and_align(encode_text(sources), encode_text(targets)).tolist() == expected


def test_a_vocabulary_whose_pair_keys_exceed_32_bits():
    words = [[str(index)] for index in range(70_000)]
    aligner = train_aligner(words, words, 1, 0)
    assert [aligner.get_probability(*pair) for pair in [("69999", "69999"), ("69999", "0")]] == [1, ibm.MIN_PROBABILITY]


def test_an_empty_corpus_gives_a_usable_aligner():
    assert train_aligner([], []).align([["a"]], [["A"]]) == [{(0, 0)}]


def test_unequal_sentence_counts_raise():
    with pytest.raises(ValueError):
        train_aligner([["a"]], [])
    with pytest.raises(ValueError):
        train_aligner(*make_random_pairs()).align([["a"]], [])
