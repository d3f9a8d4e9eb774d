"""Reads the segments to score from plain text, or from WMT's SGM and XML files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

lazy from lxml import etree  # type: ignore[import-untyped]

from nmt_lightning.errors import UserError
from nmt_lightning.files import get_display_name, read_lines

type Role = Literal["source", "reference", "hypothesis"]

_ROLES = {"src": "source", "ref": "reference", "hyp": "hypothesis"}  # WMT's XML, since 2021
_ROLES |= {"srcset": "source", "refset": "reference", "tstset": "hypothesis"}  # SGM, and NIST's XML
_STREAM_ATTRIBUTES = ("translator", "system", "refid", "sysid")
_XML_START = re.compile(r"<(?:\?xml|!DOCTYPE|dataset|mteval|tmx|xliff|html)[\s>]", re.IGNORECASE)
_SGM_START = re.compile(r"<(?:srcset|refset|tstset|doc|seg)[\s>]", re.IGNORECASE)


class Stream(NamedTuple):
    """The segments of one file, or of one translator or system in a file that has several."""

    name: str
    lines: list[str]
    segment_ids: list[tuple[str, str]] | None = None  # (document id, segment id), if the file has markup


def read_streams(path: str, role: Role) -> list[Stream]:
    """Return the streams of `path`. Of a file that has several roles, only those of `role`."""
    filename, lines = get_display_name(path), list(read_lines(path))
    first_line = next((line.lstrip() for line in lines if line.strip()), "")
    if _XML_START.match(first_line):
        root = _parse_xml("\n".join(lines), filename)
    elif _SGM_START.match(first_line):
        root = _parse_sgm("\n".join(lines))
    else:
        return [Stream(filename, lines)]

    streams: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for segment in root.iter("seg"):
        ancestors = list(segment.iterancestors())
        attributes = {name: value for ancestor in reversed(ancestors) for name, value in ancestor.items()}
        if "testsuite" in attributes or root.tag == "tmx":  # WMT's test suites have no references
            continue
        if any(child.tag is etree.Entity for child in segment.iter()):
            raise UserError(f"{filename}:{segment.sourceline}: the segment uses an entity, and none are expanded")
        segment_role = next((_ROLES[ancestor.tag] for ancestor in ancestors if ancestor.tag in _ROLES), role)
        stream_name = next((attributes[name] for name in _STREAM_ATTRIBUTES if name in attributes), "")
        segment_id = attributes.get("docid", attributes.get("id", "")), segment.get("id", "")
        streams[segment_role][stream_name].append((" ".join(segment.xpath("string()").split()), segment_id))
    selected = next(iter(streams.values())) if len(streams) == 1 else streams.get(role)
    if not selected:
        raise UserError(
            f"{filename} is markup without {role} segments in WMT's SGM or XML format; give one sentence a line"
        )
    return [
        Stream(f"{filename} [{name}]" if len(selected) > 1 else filename, *map(list, zip(*segments, strict=True)))
        for name, segments in selected.items()
    ]


def _parse_xml(text: str, filename: str) -> Any:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, load_dtd=False, no_network=True)
    try:
        return etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise UserError(f"{filename}:{error.lineno}: is markup, but not valid XML ({error.msg})") from None


def _parse_sgm(text: str) -> Any:
    """SGM is not well-formed: its segments contain bare `&` and `<`, and tags come in either case."""

    def escape_segment(match: re.Match[str]) -> str:
        return match[1] + re.sub(r"&(?!(?:amp|lt|gt|quot|apos|#\d+);)", "&amp;", match[2]).replace("<", "&lt;")

    text = re.sub(r"(<seg\b[^>]*>)(.*?)(?=</seg>|<seg\b|\Z)", escape_segment, text, flags=re.IGNORECASE | re.DOTALL)
    return etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8"))


def check_parallel(streams: Sequence[Stream]) -> None:
    """Raise `UserError` unless `streams` have equal lengths and, as far as their ids show, the same order."""
    first = streams[0]
    for stream in streams:
        if len(stream.lines) != len(first.lines):
            raise UserError(
                f"{first.name} has {len(first.lines)} lines but {stream.name} has {len(stream.lines)}; "
                "they must correspond line by line (blank lines count, and a lone CR does not end a line)"
            )
    identified = [(stream.name, stream.segment_ids) for stream in streams if stream.segment_ids]
    for name, segment_ids in identified[1:]:
        first_name, first_ids = identified[0]
        if segment_ids != first_ids and sorted(segment_ids) == sorted(first_ids):
            raise UserError(f"{first_name} and {name} have the same documents and segments in different orders")
