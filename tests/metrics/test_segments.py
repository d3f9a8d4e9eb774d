import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.segments import check_parallel, read_streams

SGM = """<refset setid="test" srclang="any" trglang="de">
<DOC sysid="ref" docid="a">
<p>
<seg id="1">Smith & Sons: 1 <x> "grün" &amp; 2 < 3</seg>
<SEG id=2></SEG>
</p>
</DOC>
<doc sysid="ref" docid="b">
<seg id="1">
  two
  lines </seg>
</doc>
</refset>
"""
XML = """<?xml version="1.0" encoding="utf-8"?>
<dataset id="test"><collection id="general">
<doc id="a">
  <src lang="en"><p><seg id="1">green &amp; red</seg></p></src>
  <ref lang="de" translator="A"><p><seg id="1">grün &amp; rot</seg></p></ref>
  <ref lang="de" translator="B"><p><seg id="1">grün und rot</seg></p></ref>
</doc>
<doc id="b" testsuite="probe"><src lang="en"><p><seg id="1">no reference</seg></p></src></doc>
</collection></dataset>
"""


@pytest.fixture
def read_text(tmp_path):
    def read(text, role="reference"):
        (tmp_path / "file").write_text(text, encoding="utf-8")
        return read_streams(str(tmp_path / "file"), role)

    return read


def test_sgm_keeps_bare_ampersands_and_angle_brackets(read_text):
    (stream,) = read_text(SGM)
    assert stream.lines == ['Smith & Sons: 1 <x> "grün" & 2 < 3', "", "two lines"]
    assert read_text(SGM, "hypothesis") == [stream]


def test_xml_gives_a_stream_per_translator_of_the_requested_role(read_text):
    assert [(stream.name[-8:], stream.lines) for stream in read_text(XML)] == [
        ("file [A]", ["grün & rot"]),
        ("file [B]", ["grün und rot"]),
    ]
    assert read_text(XML, "source")[0].lines == ["green & red"]


def test_plain_text_may_start_with_a_tag(read_text):
    assert read_text("<unk> runs\n<doctor> too\n")[0].lines == ["<unk> runs", "<doctor> too"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XML, "markup without hypothesis segments"),
        (XML.replace("</src>", "", 1), r"file:\d+: is markup, but not valid XML"),
        ("<tmx><body><tu><tuv><seg>a</seg></tuv></tu></body></tmx>", "markup without hypothesis segments"),
        ('<!DOCTYPE doc [<!ENTITY word "text">]>\n<doc><seg>&word;</seg></doc>', "file:2: .* none are expanded"),
    ],
)
def test_unusable_markup_is_an_error(read_text, text, message):
    with pytest.raises(UserError, match=message):
        read_text(text, "hypothesis")


def test_documents_in_another_order_are_an_error(read_text):
    documents = [f'<doc docid="{name}"><seg id="1">{name}</seg></doc>' for name in "ab"]
    streams = [read_text(f"<tstset>{''.join(order)}</tstset>")[0] for order in (documents, documents[::-1])]
    with pytest.raises(UserError, match="different orders"):
        check_parallel(streams)
