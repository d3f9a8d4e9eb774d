import numpy as np
import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.report.aggregation import aggregate_runs
from nmt_lightning.report.attention_sample import read_attention, sample_lines
from nmt_lightning.report.charts import assign_styles, build_line_charts
from nmt_lightning.report.figures import write_figure
from nmt_lightning.report.heatmap import build_heatmap
from nmt_lightning.report.runs import group_runs
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.table import Table
from tests.report.factories import update_result, write_run


def render_svg(spec, directory):
    write_figure(spec, directory / "figure.svg")
    return (directory / "figure.svg").read_text()


def test_an_exported_chart_has_a_legend_gaps_and_the_synthetic_warning(tmp_path):
    systems = group_runs([write_run(tmp_path / name, name) for name in ("one", "<two>")])
    chart = build_line_charts(aggregate_runs(Table(), systems), systems)["bleu-by-length"]
    assert [point["bleu"] is None for point in chart["data"]["values"][:5]] == [False, False, True, False, True]
    svg = render_svg(chart, tmp_path)
    assert ">one</text>" in svg and ">&lt;two&gt;</text>" in svg and "Synthetic data" in svg


def test_a_measure_is_charted_against_the_beam_with_a_line_for_each_length_penalty(tmp_path):
    directories = [write_run(tmp_path / "released", "released")]  # its result has no `search`
    for beam, penalty in ((1, 0.0), (5, 0.0), (1, 1.0), (5, 1.0)):
        directories.append(write_run(tmp_path / f"{beam}-{penalty}", f"{beam}-{penalty}"))
        search = {"beam": beam, "length_penalty": penalty}
        update_result(directories[-1], {"search_seconds": beam + penalty}, search=search)
    systems = group_runs(directories)
    chart = build_line_charts(aggregate_runs(Table(by_beam=["search_seconds"]), systems), systems)[
        "search-seconds-by-beam"
    ]
    assert [(point["beam"], point["value"]) for point in chart["data"]["values"]] == [(1, 1), (5, 5), (1, 2), (5, 6)]
    assert render_svg(chart, tmp_path).count("mark-line role-mark") == 2


def test_a_heatmap_keeps_repeated_words_apart_and_leaves_out_zeros(tmp_path):
    svg = render_svg(
        build_heatmap("the cat the", "die Katze", np.array([[0.5, 0, 0.5], [0, 1, 0]]), synthetic=False), tmp_path
    )
    assert svg.count(">the</text>") == 2 and "Synthetic" not in svg
    assert svg.split("mark-rect role-mark")[1].partition("</g>")[0].count("<path") == 3


def test_systems_differ_by_more_than_color():
    styles = assign_styles({"rows": [{"name": str(number), "label": "same"} for number in range(18)]}).values()
    assert len({style.label for style in styles}) == 18
    assert len({(style.shape, tuple(style.dash)) for style in styles}) == 18


def test_the_sample_is_bounded_and_spread_over_lengths():
    lengths = [0, 200, *[10] * 500, *range(3, 71)]
    sampled = [lengths[line] for line in sample_lines(["w " * length for length in lengths])]
    assert len(sampled) == 24 and (sampled[0], sampled[-1]) == (3, 70) and max(np.diff(sampled)) == 3
    assert sample_lines(["", "a"]) == [] and sample_lines(["a b c", "a b c"]) == [0, 1]


def test_chinese_sources_are_sampled_by_characters():
    assert sample_lines(["狗" * 80, "狗" * 9, "狗" * 4], language="zh") == [2, 1]


def test_a_heatmap_labels_characters_or_the_whitespace_words_of_its_shape(tmp_path):
    svg = render_svg(build_heatmap("Tom有狗", "a dog", np.ones((2, 3)), False, pair="zh-en"), tmp_path)
    assert all(f">{label}</text>" in svg for label in ("Tom", "有", "狗", "Source characters", "Output words"))
    svg = render_svg(build_heatmap("Tom有狗", "a dog", np.ones((2, 1)), False, pair="zh-en"), tmp_path)
    assert ">Tom有狗</text>" in svg and "Source words" in svg


def test_a_character_without_a_font_names_the_package_to_install(tmp_path, warnings):
    write_figure(build_heatmap("grün", "зелёный", np.ones((1, 1)), False), tmp_path / "latin.png")
    assert warnings == []
    rare_ideograph = "\U0003134a"  # of CJK extension G, which even the Noto CJK fonts lack
    write_figure(build_heatmap(rare_ideograph, "a", np.ones((1, 1)), False), tmp_path / "cjk.pdf")
    assert len(warnings) == 1 and "apt-get install fonts-noto-cjk" in warnings[0]


def test_a_damaged_attention_file_is_named(tmp_path):
    RunDirectory(tmp_path).attention.write_text("no archive")
    with pytest.raises(UserError, match="is damaged"):
        read_attention(tmp_path)
