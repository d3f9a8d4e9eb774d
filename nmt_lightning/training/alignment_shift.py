"""Which step's attention aligns a target token.

Luong's models attended to the source of their input token, so he took each token's link from the following step. Small
models usually attend to the source of their output token, and the same shift would put every link, and every replaced
unknown word, off by one position.
"""

from dataclasses import replace

from nmt_lightning.data.aligned import get_aligned_examples
from nmt_lightning.data.corpus import Corpus
from nmt_lightning.inference.checkpoint import Model
from nmt_lightning.inference.translator import Translator


def measure_alignment_delay(model: Model, corpus: Corpus) -> int | None:
    """Return the one of `alignment_delays` whose links agree most with the EM aligner's on training pairs."""
    if len(model.network.alignment_delays) == 1:
        return None
    sources, targets, expected = get_aligned_examples(corpus)

    def count_matching_links(delay: int) -> int:
        actual = Translator(replace(model, measured_delay=delay), "fp32").align(sources, targets)
        return sum(len(links & expected_links) for links, expected_links in zip(actual, expected, strict=True))

    return max(model.network.alignment_delays, key=count_matching_links)
