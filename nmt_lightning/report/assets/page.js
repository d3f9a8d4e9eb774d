// Unpacks the data and starts each part. Users' text enters the page only as text nodes.

function getElement(id) {
  return document.getElementById(id);
}

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function decodeBase64(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

function unpackData(base64) {
  return new Response(new Blob([decodeBase64(base64)]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The systems that are checked, each by its run of the chosen seed, or else by its first.
function createSelection(data) {
  const boxes = getElement("systems").querySelectorAll("input");
  const getRun = ({ label, runs }) => {
    const run = runs.find(({ seed }) => String(seed) === getElement("seed").value);
    return { ...(run ?? runs[0]), label };
  };
  return {
    getRun,
    getRuns: () => data.systems.filter((_, index) => boxes[index].checked).map(getRun),
    onChange: (listener) => ["systems", "seed"].forEach((id) => getElement(id).addEventListener("change", listener)),
  };
}

const data = await unpackData(getElement("data").textContent);
const selection = createSelection(data);
const attention = startAttention(data, selection);
startSentences(data, selection, attention.show);
await startCharts(data, selection);
await attention.draw();
document.body.dataset.ready = "true";
