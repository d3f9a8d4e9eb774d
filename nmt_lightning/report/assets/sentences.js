// The sentence browser.

const PAGE_SIZE = 3;

const normalizeWord = (word) =>
  word
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/^\p{P}+|\p{P}+$/gu, "");

// The output as text nodes, with the words that the reference lacks marked.
function markDifferences(output, reference, separator) {
  const splitWords = (text) => text.split(new RegExp(separator, "u"));
  const referenceWords = new Set(["", ...splitWords(reference).map(normalizeWord)]);
  const markWord = (word) => (referenceWords.has(normalizeWord(word)) ? word : createElement("mark", "", word));
  return splitWords(output).map(markWord);
}

function createSentenceRow(className, name, text, bleu = "") {
  const content = createElement("span", "text", ...text);
  content.dir = "auto";
  return createElement(
    "div",
    className,
    createElement("span", "name", name),
    content,
    createElement("span", "bleu", bleu),
  );
}

function createSentenceCard(data, runs, line, showAttention) {
  const header = createElement("header", "", `Line ${line + 1} · ${data.lengths[line]} source ${data.lengthUnit}`);
  if (runs.some((run) => line in run.attention)) {
    const button = createElement("button", "", "Attention maps");
    button.addEventListener("click", () => showAttention(line));
    header.append(button);
  }
  const reference = data.references[line];
  return createElement(
    "article",
    "sentence",
    header,
    createSentenceRow("test-set", "Source", [data.sources[line]]),
    createSentenceRow("test-set", "Reference", [reference]),
    ...runs.map(({ label, outputs, bleu }) =>
      createSentenceRow("", label, markDifferences(outputs[line], reference, data.separator), bleu[line].toFixed(1)),
    ),
  );
}

// A line's rank in the chosen order: lowest first.
function getRankFunction(data, selection) {
  const runs = selection.getRuns();
  const getSelectedRun = (id) => selection.getRun(data.systems[getElement(id).selectedIndex]);
  const [leader, trailer] = ["leader", "trailer"].map(getSelectedRun);
  return {
    line: (line) => line,
    shortest: (line) => data.lengths[line],
    longest: (line) => -data.lengths[line],
    spread: (line) => {
      const scores = runs.map((run) => run.bleu[line]);
      return runs.length ? Math.min(...scores) - Math.max(...scores) : 0;
    },
    lead: (line) => trailer.bleu[line] - leader.bleu[line],
  }[getElement("order").value];
}

function findMatchingLines(data, selection) {
  const runs = selection.getRuns();
  const query = getElement("search").value.trim().toLowerCase();
  const texts = [data.sources, data.references, ...runs.map((run) => run.outputs)];
  const ranks = [...data.sources.keys()].map(getRankFunction(data, selection));
  const sampledOnly = getElement("sampled").checked;
  return [...data.sources.keys()]
    .filter((line) => !sampledOnly || runs.some((run) => line in run.attention))
    .filter((line) => !query || texts.some((text) => text[line].toLowerCase().includes(query)))
    .sort((a, b) => ranks[a] - ranks[b]);
}

function startSentences(data, selection, showAttention) {
  let lines, start;
  const showFrom = (first) => {
    start = first;
    const page = lines.slice(start, start + PAGE_SIZE);
    const runs = selection.getRuns();
    getElement("sentence-list").replaceChildren(
      ...page.map((line) => createSentenceCard(data, runs, line, showAttention)),
    );
    getElement("match-count").textContent = page.length
      ? `${start + 1}–${start + page.length} of ${lines.length.toLocaleString("en")}`
      : "No sentence matches";
    getElement("previous").disabled = start === 0;
    getElement("next").disabled = start + PAGE_SIZE >= lines.length;
  };
  const update = () => {
    getElement("pair").hidden = getElement("order").value !== "lead";
    lines = findMatchingLines(data, selection);
    showFrom(0);
  };
  selection.onChange(update);
  getElement("filters").addEventListener("input", update);
  getElement("filters").addEventListener("submit", (event) => event.preventDefault());
  getElement("previous").addEventListener("click", () => showFrom(start - PAGE_SIZE));
  getElement("next").addEventListener("click", () => showFrom(start + PAGE_SIZE));
  update();
}
