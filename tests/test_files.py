import gzip
import io
import os
import stat
from pathlib import Path

import pytest

from nmt_lightning.cli.output import open_output
from nmt_lightning.errors import UserError
from nmt_lightning.files import (
    read_lines,
    read_parallel,
    read_yaml,
    require_separate_output,
    write_atomically,
    write_lines,
)


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="text"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", ["\r", "\u2028", "\u2029", "\x85", "\v", "\f"])
def test_only_a_line_feed_ends_a_line(write_file, separator, ending):
    source, target = (
        write_file(f"a{separator}b{ending}c{ending}".encode()),
        write_file(f"x{ending}y{ending}".encode(), "target"),
    )
    assert read_parallel(source, target) == [[f"a{separator}b", "c"], ["x", "y"]]


@pytest.mark.parametrize(
    ("content", "lines"),
    [(b"", []), (b"\n", [""]), (b"a\n\n  \nb", ["a", "", "  ", "b"]), (b"\xef\xbb\xbfa\n", ["a"])],
)
def test_blank_lines_count_and_a_byte_order_mark_does_not(write_file, content, lines):
    assert list(read_lines(write_file(content))) == lines
    assert list(read_lines(write_file(gzip.compress(content), "text.gz"))) == lines


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"a\n" * 6 + "grün\n".encode("latin-1"), "text", "text:7: not UTF-8"),
        ("a\n".encode("utf-16"), "text", "text:1: not UTF-8"),
        ("a\n".encode("utf-16-le"), "text", "text:1: .*UTF-16"),
        (b"plain\n", "text.gz", "text.gz: Not a gzipped file"),
        (gzip.compress(b"a\n" * 99, mtime=0)[:-9], "text.gz", "text.gz: .*ended before"),
    ],
)
def test_read_errors_name_the_file(write_file, content, name, message):
    with pytest.raises(UserError, match=message):
        list(read_lines(write_file(content, name)))


def test_unequal_files_raise_with_both_line_counts(write_file):
    with pytest.raises(UserError, match=r"one has 1 lines but .*three has 3"):
        read_parallel(write_file(b"a\n", "one"), write_file(b"a\nb\nc\n", "three"))
    with pytest.raises(UserError, match=r"four has 4 lines but .*two has 2"):
        read_parallel(write_file(b"a\n" * 4, "four"), write_file(b"b\n" * 4, "alike"), write_file(b"c\nc", "two"))


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("ü\r\n".encode()), encoding="ascii"))
    with pytest.raises(UserError, match="only one"):
        read_parallel("-", "-")
    assert read_parallel("-") == [["ü"]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "new" / "text"
    write_lines(path, ["ü", ""])
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == "ü\n\n".encode()


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755, 0o400], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_is_private_while_incomplete(write_file, mode):
    path = write_file(b"old")
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        assert get_mode(temporary_path) == 0o600
        temporary_path.write_text("new")
    assert (get_mode(path), path.read_text()) == (mode, "new")


@pytest.mark.parametrize("name", ["text", "text.gz"])
def test_open_output_keeps_the_mode_of_a_symlinks_target(write_file, tmp_path, name):
    path, link = write_file(b"old", name), tmp_path / f"link-{name}"
    path.chmod(0o600)
    link.symlink_to(path)
    with open_output(str(link)) as stream:
        stream.write("new")
    assert (get_mode(path), list(read_lines(path)), link.is_symlink()) == (0o600, ["new"], True)


def test_a_new_file_has_the_default_mode(write_file, tmp_path):
    write_lines(tmp_path / "new", [])
    assert get_mode(tmp_path / "new") == get_mode(write_file(b""))


def test_group_permissions_are_not_granted_to_another_group(write_file, monkeypatch):
    def deny_chown(*arguments):
        raise PermissionError

    path, original_stat = write_file(b"old"), Path.stat
    path.chmod(0o640)
    fields = list(path.stat())
    fields[stat.ST_GID] += 1
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda self: os.stat_result(fields) if self == path else original_stat(self))
        patch.setattr(os, "chown", deny_chown)
        write_lines(path, ["new"])
    assert get_mode(path) == 0o600


@pytest.mark.parametrize("name", ["text", "symlink", "hardlink"])
def test_an_output_that_is_an_input_raises(write_file, tmp_path, name):
    path = write_file(b"a")
    (tmp_path / "symlink").symlink_to(path)
    (tmp_path / "hardlink").hardlink_to(path)
    for output, source in [(tmp_path / name, str(path)), (str(path), tmp_path / name)]:
        with pytest.raises(UserError, match=f"the output {output} is the same file as the input {source};"):
            require_separate_output(output, [None, tmp_path / "missing", source])


def test_redirected_standard_streams_are_compared_with_files(write_file, monkeypatch):
    path = write_file(b"a")
    with path.open() as reader, path.open("a") as writer, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", reader)
        patch.setattr("sys.stdout", writer)
        with pytest.raises(UserError, match="same file as standard input"):
            require_separate_output(path, ["-"])
        with pytest.raises(UserError, match="standard output is the same file"):
            require_separate_output("-", [path])


def test_other_outputs_are_separate(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    inputs = [write_file(b"a"), "-", None, os.devnull, tmp_path / "missing"]
    for output in (write_file(b"a", "copy"), "-", os.devnull, tmp_path / "missing"):
        require_separate_output(output, inputs)


def test_yaml_dates_are_strings_and_merge_keys_work(write_file):
    path = write_file(b"a: &a {date: 2024-01-31, 2024-13-45: 2024-01-31 10:00:00}\nb: {<<: *a, date: 1}")
    expected = {"date": "2024-01-31", "2024-13-45": "2024-01-31 10:00:00"}
    assert read_yaml(path) == {"a": expected, "b": expected | {"date": 1}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "text: expected YAML keys and values .* empty"),
        (b"- a", "text: expected YAML keys and values .* list"),
        (b"a: 1\n---\nb: 2", "text:2: not valid YAML"),
        (b"a: !!int x", "text: not valid YAML"),
        (b"a: 1\n3: b", "text:2: the key '3' has type int"),
        (b"rows:\n  off: {}", "text:2: the key 'off' has type bool"),
        (b"[a, b]: 1", "text:1: the key has type seq"),
        (b'"a\\nb": 1\n"a\\nb": 2', "text:2: .*given twice"),
    ],
)
def test_yaml_errors_are_one_line(write_file, content, message):
    with pytest.raises(UserError, match=message) as error:
        read_yaml(write_file(content))
    assert "\n" not in str(error.value)
