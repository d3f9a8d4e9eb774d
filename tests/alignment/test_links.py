import pytest

from nmt_lightning.alignment.links import check_links, format_links, parse_gold, parse_links
from nmt_lightning.errors import UserError
from nmt_lightning.metrics.aer import GoldLinks


def test_links_round_trip_in_numeric_order():
    links = parse_links([" 10-1\t2-3  0-0 2-3", ""], "f")
    assert links == [{(0, 0), (2, 3), (10, 1)}, set()]
    assert [format_links(line) for line in links] == ["0-0 2-3 10-1", ""]


def test_one_based_gold_links_are_returned_zero_based():
    first, blank = parse_gold(["1-2 2p3 4?1", ""], "f")
    assert (first.sure, first.possible) == ({(0, 1)}, {(0, 1), (1, 2), (3, 0)})
    assert blank == GoldLinks(set(), set())


@pytest.mark.parametrize("parse", [parse_links, parse_gold])
@pytest.mark.parametrize("text", ["1", "1-", "-1-2", "1-2-3", "a-b", "1:2", "1-2,", "1-²"])
def test_malformed_links_name_the_line(parse, text):
    with pytest.raises(UserError, match=f"f:2: '{text}' is not a link"):
        parse(["1-1", f"1-1 {text}"], "f")


def test_each_parser_rejects_the_other_format():
    with pytest.raises(UserError, match=r"f:2: link 3p0 .* 1-based"):
        parse_gold(["1-1", "3p0"], "f")
    with pytest.raises(UserError, match="'1p2' is not a link"):
        parse_links(["1p2"], "f")


def test_out_of_range_links_are_reported_with_the_files_index_base():
    sentences = ["a b"], ["x y z"]
    check_links(parse_links(["1-2"], "f"), *sentences, "f")
    check_links(parse_gold(["2-3"], "f"), *sentences, "f")
    with pytest.raises(UserError, match=r"f:1: link 2-1 is outside a pair of 2 source and 3 target words.*from 0"):
        check_links(parse_links(["2-1"], "f"), *sentences, "f")
    with pytest.raises(UserError, match=r"f:1: link 2-4 .*from 1"):
        check_links(parse_gold(["2p4"], "f"), *sentences, "f")
