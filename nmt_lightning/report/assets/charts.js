// The line charts. The row of systems above them is their legend.

const ERRORS_ONLY = 1; // Vega would warn of every chart whose systems are all unchecked

function embed(container, spec, renderer) {
  const config = { ...spec.config, legend: { disable: true } };
  return vegaEmbed(container, { ...spec, config }, { actions: false, renderer, logLevel: ERRORS_ONLY });
}

async function startCharts(data, selection) {
  const views = [];
  for (const [name, spec] of Object.entries(data.charts)) {
    const container = getElement(name);
    const height = container.closest("#length") && innerWidth > 600 ? 360 : 240;
    const autosize = { type: "fit-x", contains: "padding" };
    const renderer = container.closest("#length") ? "svg" : "canvas"; // learning curves have thousands of points
    views.push((await embed(container, { ...spec, width: "container", height, autosize }, renderer)).view);
    await new Promise(setTimeout); // yields, so that the browser can paint
  }
  const update = () => {
    const shown = selection.getRuns().map((run) => run.label);
    const hidden = data.systems.map((system) => system.label).filter((label) => !shown.includes(label));
    for (const view of views) view.signal("bands", getElement("bands").checked).signal("hidden", hidden).runAsync();
  };
  selection.onChange(update);
  getElement("bands").addEventListener("change", update);
}
