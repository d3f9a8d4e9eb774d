// The attention maps of one sampled sentence, side by side.

const CELL_SIZE = 15; // pixels, at full size
const MIN_LABELED_CELL_SIZE = 9;
const LABEL_WIDTH = 96;
const GAP = 20; // between maps, as in the style sheet
const DEFAULT_LENGTH = 18; // long enough to show a window, short enough to read

// The shared heatmap specification, filled with one map and fitted into `maxWidth` pixels.
function buildHeatmapSpec(template, title, { source, output, levels }, maxWidth) {
  const spec = structuredClone(template);
  const weights = Array.from(decodeBase64(levels), (level) => (level / 255) ** 2);
  const getRow = (index) => weights.slice(index * source.length, (index + 1) * source.length);
  spec.data.values = output.map((_, index) => ({ output: index, weight: getRow(index) }));
  spec.params = [
    { name: "sourceWords", value: source },
    { name: "outputWords", value: output },
  ];
  spec.title = { ...spec.title, text: title, fontSize: 13, limit: Math.min(maxWidth - 12, 600) };

  const fitCell = (width) => Math.min(CELL_SIZE, Math.floor(width / source.length));
  const hasLabels = fitCell(maxWidth - LABEL_WIDTH) >= MIN_LABELED_CELL_SIZE;
  const cell = Math.max(2, hasLabels ? fitCell(maxWidth - LABEL_WIDTH) : fitCell(maxWidth - LABEL_WIDTH / 2));
  const [cells, totals] = spec.vconcat;
  cells.width = totals.width = cell * source.length;
  cells.height = cell * Math.max(1, output.length);
  cells.encoding.x.axis.labels = cells.encoding.y.axis.labels = hasLabels;
  if (hasLabels) cells.encoding.y.axis.minExtent = LABEL_WIDTH - 12; // so that the maps line up
  cells.encoding.x.axis.title = cells.encoding.y.axis.title = null; // the section's caption names the units
  cells.encoding.color.legend = null;
  return spec;
}

// Returns `draw`, and `show`, which scrolls to a line's maps.
function startAttention(data, selection) {
  const [menu, panel] = [getElement("attended"), getElement("heatmaps")];
  const sampled = data.systems.flatMap((system) => system.runs.flatMap((run) => Object.keys(run.attention)));
  const lines = [...new Set(sampled)].sort((a, b) => data.lengths[a] - data.lengths[b]);
  const truncate = (text) => text.replace(/(?<=^.{70}).+/su, "…");
  const getCaption = (line) => `${data.lengths[line]} ${data.lengthUnit}: ${truncate(data.sources[line])}`;
  menu.append(...lines.map((line) => new Option(getCaption(line), line)));
  menu.value = lines.findLast((line) => data.lengths[line] <= DEFAULT_LENGTH) ?? lines[0];

  let charts = [];
  let latestDrawIndex = 0;
  const draw = async () => {
    const drawIndex = ++latestDrawIndex;
    const line = menu.value;
    const runs = selection.getRuns().filter((run) => line in run.attention);
    const columnCount = Math.max(1, Math.min(runs.length, Math.floor(panel.clientWidth / 340)));
    const maxWidth = getElement("large").checked
      ? Infinity
      : Math.floor((panel.clientWidth - GAP * (columnCount - 1)) / columnCount);
    for (const chart of charts.splice(0)) chart.finalize();
    panel.style.minHeight = `${panel.clientHeight}px`; // or the page would jump while the panel is empty
    panel.replaceChildren(runs.length ? "" : "None of the systems shown has attention.");
    for (const run of runs) {
      const container = panel.appendChild(createElement("div", ""));
      if (maxWidth < Infinity) container.style.width = `${maxWidth}px`;
      charts.push(
        await embed(container, buildHeatmapSpec(data.heatmap, run.label, run.attention[line], maxWidth), "canvas"),
      );
      await new Promise(setTimeout);
      if (drawIndex !== latestDrawIndex) return;
    }
    panel.style.minHeight = "";
  };
  selection.onChange(draw);
  for (const control of [menu, getElement("large")]) control.addEventListener("change", draw);
  const show = (line) => {
    menu.value = line;
    getElement("attention").scrollIntoView();
    draw();
  };
  return { draw, show };
}
