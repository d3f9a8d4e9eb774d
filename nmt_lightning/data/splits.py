"""Token ids on disk: for each side, a flat array of ids and an array of sentence offsets."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Protocol

import numpy as np
from numpy.typing import NDArray

from nmt_lightning.data.tokenizers import PAD

Integers = NDArray[np.int64]
Sentences = Sequence[Sequence[int]]

SIDES = ("source", "target")


class Paddable(Protocol):
    def get_lengths(self) -> Integers: ...

    def pad_rows(self, rows: Integers) -> tuple[Integers, Integers]: ...


class Pairs(Protocol):
    """The input of batching: a split, two joined splits, or groups of their pairs."""

    @property
    def source(self) -> Paddable: ...

    @property
    def target(self) -> Paddable: ...


class Side:
    """The sentences of one language, memory-mapped."""

    def __init__(self, stem: Path) -> None:
        self._token_ids = np.asarray(np.memmap(f"{stem}.ids", dtype=np.int32, mode="r"))
        self._offsets = np.asarray(np.load(f"{stem}.offsets.npy", mmap_mode="r"))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> list[int]:
        return self._token_ids[self._offsets[row] : self._offsets[row + 1]].tolist()

    def get_lengths(self) -> Integers:
        return np.diff(self._offsets)

    def pad_rows(self, rows: Integers) -> tuple[Integers, Integers]:
        """Return right-padded token ids [B, max length] and lengths [B]."""
        starts = self._offsets[rows]
        lengths = self._offsets[rows + 1] - starts
        positions = np.arange(lengths.max(initial=0))
        indices = np.where(positions < lengths[:, None], starts[:, None] + positions, 0)  # entry 0 is PAD
        return self._token_ids[indices].astype(np.int64), lengths


class Split:
    """Sentence pairs as ids, without BOS or EOS. It pickles as its path, so worker processes share the pages."""

    def __init__(self, directory: Path, name: str) -> None:
        self.directory, self.name = directory, name
        self.source, self.target = (Side(directory / f"{name}.{side}") for side in SIDES)

    def __len__(self) -> int:
        return len(self.source)

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return Split, (self.directory, self.name)

    @property
    def source_lengths(self) -> Integers:
        return self.source.get_lengths()

    @property
    def target_lengths(self) -> Integers:
        return self.target.get_lengths()


class _SideWriter:
    def __init__(self, id_stream: IO[bytes], offset_stream: IO[bytes]) -> None:
        self._id_stream, self._offset_stream = id_stream, offset_stream
        self._token_count = self._offset_count = 0
        self.write_header()
        self.append_sentences([[PAD]])

    def append_sentences(self, sentences: Sentences) -> None:
        token_ids = np.fromiter(chain.from_iterable(sentences), dtype=np.int32)
        offsets = self._token_count + np.fromiter(map(len, sentences), dtype="<i8").cumsum()
        self._id_stream.write(token_ids.tobytes())
        self._offset_stream.write(offsets.tobytes())
        self._token_count += len(token_ids)
        self._offset_count += len(offsets)

    def write_header(self) -> None:
        """NumPy pads the header, so that its size does not depend on the shape."""
        self._offset_stream.seek(0)
        header = {"descr": "<i8", "fortran_order": False, "shape": (self._offset_count,)}
        np.lib.format.write_array_header_1_0(self._offset_stream, header)


def write_split(directory: Path, name: str, chunks: Iterable[tuple[Sentences, Sentences]]) -> Split:
    """Stream `chunks` of (sources, targets) to disk."""
    with ExitStack() as stack:
        paths = [[directory / f"{name}.{side}.{suffix}" for suffix in ("ids", "offsets.npy")] for side in SIDES]
        writers = [_SideWriter(*(stack.enter_context(path.open("wb")) for path in pair)) for pair in paths]
        for chunk in chunks:
            for writer, sentences in zip(writers, chunk, strict=True):
                writer.append_sentences(sentences)
        for writer in writers:
            writer.write_header()
    return Split(directory, name)
