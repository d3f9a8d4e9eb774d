import io
import shutil
import string
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nmt_lightning.cli.run import parse_run
from nmt_lightning.data import download, laws
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.laws_xml import align_provisions, parse_body
from nmt_lightning.data.readers.registry import open_reader
from nmt_lightning.errors import UserError

FILENAMES = {
    "eng/acts/A-1.xml": "fra/lois/A-1.xml",
    "eng/regulations/SOR-2000-1.xml": "fra/reglements/DORS-2000-1.xml",
    "eng/regulations/SI-99-2.xml": "fra/reglements/TR-99-2.xml",
    "eng/regulations/C.R.C.,_c._3.xml": "fra/reglements/C.R.C.,_ch._3.xml",
}


def make_provision(tag, label, text, *children):
    return f"<{tag}><Label>{label}</Label><Text>{text}</Text>{''.join(children)}</{tag}>"


def make_document(*sections, doctype=""):
    return f'\ufeff<?xml version="1.0" encoding="utf-8"?>{doctype}<Statute><Body>{"".join(sections)}</Body></Statute>'


def align_documents(english, french):
    return list(align_provisions(parse_body(english.encode(), "en.xml"), parse_body(french.encode(), "fr.xml")))


def make_pair(name):
    return f"The fee is {name}.", f"Le droit est {name}."


def read_splits(reader):
    return {split: list(reader.read_pairs(split)) for split in reader.splits}


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "laws-lois-xml"
    for letter, filenames in zip("abcd", FILENAMES.items(), strict=True):
        for filename, text in zip(filenames, make_pair(letter), strict=True):
            (directory / filename).parent.mkdir(parents=True, exist_ok=True)
            (directory / filename).write_text(make_document(make_provision("Section", "1", text)), encoding="utf-8")
    return directory


@pytest.fixture
def make_settings(tmp_path):
    return lambda source, pair="en-fr": CorpusSettings(str(source), pair, cache_dir=str(tmp_path / "cache"))


class ArchiveHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.request_paths.append(self.path)
        if server.failure == "timeout":
            self.rfile.read(1)  # returns when the client closes the connection
            return
        body = {"truncated": server.archive[:500], "html": b"<html>Sign in</html>"}.get(server.failure, server.archive)
        self.send_response(404 if server.failure == "404" else 200)
        self.send_header("Content-Length", str(len(body if server.failure == "html" else server.archive)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(checkout, monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for path in checkout.rglob("*.xml"):
            writer.write(path, f"laws-lois-xml-{laws.COMMIT}/{path.relative_to(checkout)}")
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.archive, server.failure, server.request_paths = archive.getvalue(), None, []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(laws, "REPOSITORY_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_provisions_are_aligned_by_label_without_annotations():
    english = make_document(
        make_provision("Section", "1", "Only in English."),
        make_provision(
            "Section",
            "<FootnoteRef>*</FootnoteRef>2",
            "The <Emphasis>Minister</Emphasis>\n  may<FootnoteRef>a</FootnoteRef><!-- comment --> issue",
            "<MarginalNote>Issue of permits</MarginalNote>",
            make_provision("Paragraph", "(a)", "a fishing permit"),
            "<ContinuedSectionSubsection><Text>to any person.</Text></ContinuedSectionSubsection>",
        ),
    )
    french = make_document(
        make_provision(
            "Section",
            "2",
            "Le ministre peut délivrer\u00a0:",
            make_provision("Paragraph", "a)", "un permis de pêche"),
            "<ContinuedSectionSubsection><Text>à toute personne.</Text></ContinuedSectionSubsection>",
        )
    )
    assert align_documents(english, french) == [
        ("The Minister may issue", "Le ministre peut délivrer :"),
        ("a fishing permit", "un permis de pêche"),
        ("to any person.", "à toute personne."),
    ]


def test_lists_that_differ_and_ambiguous_labels_are_excluded():
    def make_side(side, paragraph_labels):
        paragraphs = [make_provision("Paragraph", label, make_pair(label)[side]) for label in paragraph_labels]
        return make_document(
            make_provision("Section", "1", make_pair("one")[side], *paragraphs),
            make_provision("Section", "2", make_pair("two")[side]),
            *[make_provision("Section", "3", make_pair("three")[side])] * len(paragraph_labels),
        )

    assert align_documents(make_side(0, "ab"), make_side(1, "a")) == [make_pair("two")]


@pytest.mark.parametrize(
    "pair",
    [
        ("<Repealed>[Repealed, 2001, c. 4]</Repealed>", "<Repealed>[Abrogé, 2001, ch. 4]</Repealed>"),
        ("Two words", "Deux mots"),
        ("word " * 81, "mots " * 81),
        ("This Act may be cited as the Fees Act.", "Loi sur les frais."),
        ("The fee is due.", "Les droits sont exigibles sur demande."),
        ("Lac des Bois", "Lac des Bois"),
        ("The fee is &amount;.", "Le droit est &amount;."),
    ],
    ids=["repealed", "short", "long", "low-ratio", "high-ratio", "identical", "entity"],
)
def test_unusable_text_is_excluded(pair):
    doctype = '<!DOCTYPE Statute [<!ENTITY amount "ten">]>'
    assert align_documents(*(make_document(make_provision("Section", 1, text), doctype=doctype) for text in pair)) == []


def test_splits_share_no_document_and_no_sentence(monkeypatch):
    monkeypatch.setattr(laws, "EVALUATION_SIZES", {"test": (6, 1), "val": (4, 1)})
    monkeypatch.setattr(laws, "MAX_EVALUATION_DOCUMENT_PAIRS", 5)
    documents = {
        letter: [
            make_pair(f"{letter} first"),
            make_pair(f"{letter} second"),
            make_pair(f"{letter} SECOND"),
            (f"Section {index} applies.", f"Texte {letter}."),  # repeats in English, except for its number
            (f"Text {letter}.", "Sans objet."),
        ]
        * (1 if letter in "abcdefgh" else 2)
        for index, letter in enumerate(string.ascii_lowercase)
    }
    splits = laws.split_documents(documents)
    assert splits == laws.split_documents(dict(reversed(documents.items())))
    assert {split: len(pairs) for split, pairs in splits.items()} == {"train": 21 * 2 + 2, "test": 6, "val": 4}
    for split in ("val", "test"):
        letters = [english.split()[3] for english, _ in splits[split][::2]]
        assert set(letters) <= set("abcdefgh")
        assert splits[split] == [pair for letter in letters for pair in documents[letter][:2]]


def test_a_checkout_gives_both_directions_and_is_rebuilt_after_an_edit(checkout, make_settings, monkeypatch):
    forward = read_splits(open_reader(make_settings(checkout)))
    assert forward.keys() == {"train", "val", "test"}
    assert sorted(pair for pairs in forward.values() for pair in pairs) == list(map(make_pair, "abcd"))
    backward = read_splits(open_reader(make_settings(checkout, "fr-en")))
    assert backward == {split: [pair[::-1] for pair in pairs] for split, pairs in forward.items()}

    monkeypatch.setattr(laws, "MAX_FILE_BYTES", 1000)
    (checkout / "fra/lois/A-1.xml").unlink()
    with (checkout / "fra/reglements/TR-99-2.xml").open("a") as stream:
        stream.write(" " * 1000)
    edited = read_splits(open_reader(make_settings(checkout)))
    assert sorted(pair for pairs in edited.values() for pair in pairs) == list(map(make_pair, "bd"))


def test_an_invalid_checkout_is_a_user_error(checkout, make_settings):
    (checkout / "fra/lois/A-1.xml").write_text("<Statute>\n<Body>\n</Statute>")
    with pytest.raises(UserError, match=r"A-1\.xml:3: not well-formed XML"):
        open_reader(make_settings(checkout))
    shutil.rmtree(checkout / "fra")
    with pytest.raises(UserError, match="no provision in both languages"):
        open_reader(make_settings(checkout))


def test_the_download_is_cached_and_equals_the_checkout(server, checkout, make_settings):
    with pytest.raises(UserError, match="has en-fr and fr-en, not en-de"):
        prepare_corpus(make_settings("canada-laws", "en-de"))
    assert not server.request_paths
    corpus = prepare_corpus(make_settings("canada-laws"))
    assert (corpus.name, corpus.key) == ("canada-laws", prepare_corpus(make_settings(checkout)).key)
    open_reader(make_settings("canada-laws", "fr-en"))
    assert server.request_paths == [f"/archive/{laws.COMMIT}.zip"]
    assert not list(corpus.directory.parent.rglob("*.zip"))


@pytest.mark.parametrize(
    ("failure", "message"),
    [("truncated", "truncated"), ("html", "not a ZIP archive"), ("404", "HTTP Error 404"), ("timeout", "timed out")],
)
def test_a_failed_download_gives_one_line_and_can_be_retried(server, make_settings, monkeypatch, failure, message):
    settings, server.failure = make_settings("canada-laws"), failure
    with monkeypatch.context() as patch, pytest.raises(UserError, match=f"^.*{message}.*pass --data a clone of .*$"):
        if failure == "timeout":
            patch.setattr(download, "TIMEOUT_SECONDS", 0.1)
        open_reader(settings)
    assert not [path for path in settings.cache.iterdir() if path.suffix != ".lock"]
    server.failure = None
    assert open_reader(settings).splits == ["train", "val", "test"]


def test_a_table_on_the_laws_defaults_to_their_language_pair(checkout):
    for location in ("canada-laws", checkout):
        assert parse_run([f"--data={location}"]).config.data.pair == "en-fr"
    assert parse_run(["--data=canada-laws", "--pair=fr-en"]).config.data.pair == "fr-en"
    assert parse_run([f"--data={checkout.parent / 'other'}"]).config.data.pair == "en-de"
