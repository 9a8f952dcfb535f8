// One instance, in a dialog.
const shards = new Map();
const HEADLINE = document.querySelector(`#list [data-column=${MEASURES[0]}]`).textContent;
const dialog = byId("instance");
let opened = -1;

// data/N.js calls this.
function takeShard(shard, details) {
  shards.set(shard, details);
}

function loadShard(shard) {
  return new Promise((settle) => {
    if (shards.has(shard)) return settle();
    document.head.append(element("script", { src: `data/${shard}.js`, onload: settle, onerror: settle }));
  });
}

async function openInstance(position) {
  const row = list.shown[position];
  if (!row) return;
  opened = position;
  await loadShard(row.shard);
  if (opened !== position) return;
  const details = shards.get(row.shard)?.[row.inShard];
  byId("instance-title").textContent = `${row.instance} in ${row.scene}: ${row.cell}`;
  byId("instance-summary").textContent = details ? summary(row, details)
    : `data/${row.shard}.js is missing. Copy the report's whole folder.`;
  byId("instance-body").hidden = !details;
  if (details) drawInstance(row, details);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function summary(row, details) {
  const outcome = {
    visible: `Its ${HEADLINE} at anchor is ${row[MEASURES[0]]}, against the scan's ${details.scan[0]}: a gap of ${row.gap}.`,
    out_of_view: "The asset was placed, but no scoring view sees it, so it scores 0.",
    missing: "There is no asset, so it scores 0.",
    invalid: "The asset cannot be used, so it scores 0.",
  }[row.status];
  const parts = [row.label && `Label: ${row.label}.`, outcome, details.note && `Note: ${details.note.replace(/\.$/, "")}.`];
  return [...parts, !row.sheets && "This row is past the report's limit on pictures."].filter(Boolean).join(" ");
}

function drawInstance(row, details) {
  const placed = row.isPlaced ? details.endpoints : [];
  const isDrawn = Boolean(row.sheets && placed.length);
  const sheets = row.sheets || list.crops.get(row.object);
  const titles = ["crop", "photograph", ...(isDrawn ? placed.map((one) => `${named(one)}\nmean ${HEADLINE} ${one.scores[1]}`) : [])];
  byId("instance-photographs").replaceChildren(...(sheets ? titles : []).map((title, n) =>
    element("figure", {}, tile(`${sheets}.jpg`, title, n), element("figcaption", {}, title))));
  byId("instance-outline").hidden = byId("instance-legend").hidden = !isDrawn;
  byId("instance-views-title").hidden = !placed.length;
  byId("instance-scores").tBodies[0].replaceChildren(
    scoreRow("scan", ["", ...details.scan], "the reference"),
    ...details.endpoints.map((one) => scoreRow(named(one), one.scores, [one.status, one.remark].filter(Boolean).join("; "))));
  for (const end of dialog.querySelectorAll(".range")) end.textContent = details.range;
  const columns = Math.min(details.views.length, 5);
  byId("instance-views").style.cssText = `--columns:${columns};--side:${columns < 4 ? 10.5 : 6.9}rem`;
  byId("instance-views").replaceChildren(...placed.map((endpoint, n) => {
    const views = details.views.map(([frame, role], column) => {
      const [iou, depth] = endpoint.views[column];
      const tiles = (isDrawn ? ["pixels", "depth error"] : []).map((what, below) =>
        tile(`${row.sheets}.png`, `${what} in frame ${frame}`, column, 2 * n + below, 2 * placed.length));
      const caption = `${role} ${frame}\nIoU ${iou}\nL1 ${depth}`;
      return element("figure", {}, ...tiles, element("figcaption", {}, caption));
    });
    return element("div", {}, element("h4", {}, named(endpoint)), element("div", { className: "views" }, ...views));
  }));
  byId("instance-lineage").replaceChildren(...details.lineage.flatMap(([name, value]) =>
    [element("dt", {}, name), element("dd", {}, value)]));
}

function named(endpoint) {
  return endpoint.isBound ? `${endpoint.name} (optimistic)` : endpoint.name;
}

function scoreRow(name, scores, status) {
  const cells = scores.map((score) => element("td", { className: "number" }, score));
  return element("tr", {}, element("th", { scope: "row" }, name), ...cells, element("td", {}, status));
}

byId("instance-previous").addEventListener("click", () => openInstance(opened - 1));
byId("instance-next").addEventListener("click", () => openInstance(opened + 1));
byId("instance-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("keydown", ({ key, altKey, metaKey }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && !altKey && !metaKey) openInstance(opened + step);
});
