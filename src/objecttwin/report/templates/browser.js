// The list of instances. Users' text only ever becomes text nodes.
"use strict";

const PAGE_ROWS = 15;
const HEADERS = [...document.querySelectorAll("#list [data-column]")];
const NUMBERS = HEADERS.filter((header) => header.className === "number").map((header) => header.dataset.column);
const MEASURES = NUMBERS.slice(1); // the headline first
const CHOICES = ["cell", "scene", "label", "status"];
const PLACED = "placed";
const list = { rows: [], shown: [], start: 0, column: "gap", descending: true, crops: new Map() };
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// One square of a sheet of pictures.
function tile(file, alt, column, row = 0, rows = 1) {
  const image = element("img", { loading: "lazy", alt, src: `pictures/${file}` });
  image.style.cssText = `height:${100 * rows}%;left:${-100 * column}%;top:${-100 * row}%`;
  return element("div", { className: "tile" }, image);
}

// data/index.js calls this.
function showInstances(index, rowsPerShard) {
  list.rows = index.map((fields, n) => {
    const [domain, scene, instance, generator, label, status, gap, scores, sheets] = fields;
    const object = JSON.stringify([domain, scene, instance]);
    if (sheets) list.crops.set(object, sheets);
    return {
      cell: `${domain} / ${generator}`, shard: Math.floor(n / rowsPerShard), inShard: n % rowsPerShard,
      isPlaced: status !== "missing" && status !== "invalid",
      object, scene, instance, label, status, gap, sheets, ...Object.fromEntries(MEASURES.map((name, at) => [name, scores[at]])),
    };
  });
  for (const column of CHOICES) {
    const select = byId(`filter-${column}`);
    for (const value of distinct(column)) if (value) select.add(new Option(value, value));
  }
  // Absent assets lose everything and show nothing, and would fill the first pages.
  if (new Set(list.rows.map((row) => row.isPlaced)).size > 1) {
    byId("filter-status").add(new Option("with an asset", PLACED, true, true), 1);
  }
  document.querySelector(".filters").addEventListener("input", arrange);
  for (const header of HEADERS) header.addEventListener("click", () => sortBy(header.dataset));
  byId("earlier").addEventListener("click", () => drawPage(list.start - PAGE_ROWS));
  byId("later").addEventListener("click", () => drawPage(list.start + PAGE_ROWS));
  arrange();
}

function distinct(column) {
  return [...new Set(list.rows.map((row) => row[column]))].sort(inOrder);
}

// A column of numbers starts with its worst.
function sortBy({ column, descending }) {
  list.descending = column === list.column ? !list.descending : descending !== undefined;
  list.column = column;
  arrange();
}

function arrange() {
  const wanted = CHOICES.map((column) => [column, byId(`filter-${column}`).value]).filter(([, value]) => value);
  const typed = byId("filter-instance").value.trim().toLowerCase();
  const needsPictures = byId("filter-pictured").checked;
  const { column, descending } = list;
  const ranks = NUMBERS.includes(column) ? null : new Map(distinct(column).map((value, n) => [value, n]));
  // Ties stay worst first, and a null is last either way.
  const rank = (row) => {
    const value = ranks ? ranks.get(row[column]) : Number(row[column]);
    return Number.isNaN(value) ? Number.MAX_VALUE : descending ? -value : value;
  };
  list.shown = list.rows
    .filter((row) => wanted.every(([name, value]) => (name === "status" && value === PLACED ? row.isPlaced : row[name] === value)))
    .filter((row) => row.instance.toLowerCase().includes(typed) && (row.sheets || !needsPictures))
    .map((row) => [rank(row), row])
    .sort((a, b) => a[0] - b[0])
    .map(([, row]) => row);
  for (const header of HEADERS) {
    if (header.dataset.column === column) header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    else header.removeAttribute("aria-sort");
  }
  drawPage(0);
}

function drawPage(start) {
  const total = list.shown.length;
  const end = Math.min(start + PAGE_ROWS, total);
  list.start = start;
  byId("list").tBodies[0].replaceChildren(...list.shown.slice(start, end).map((row, n) => listRow(row, start + n)));
  const [first, last, all, hidden] = [start + 1, end, total, list.rows.length - total].map((count) => count.toLocaleString("en"));
  const filtered = total < list.rows.length ? `; the filters hide ${hidden} more` : "";
  byId("count").textContent = total ? `${first} to ${last} of ${all}${filtered}` : "No instance matches.";
  byId("earlier").disabled = start === 0;
  byId("later").disabled = end === total;
}

function listRow(row, position) {
  const pictures = element("td", {});
  // Any generator's sheet has the instance's crop.
  if (list.crops.has(row.object)) pictures.append(tile(`${row.sheets || list.crops.get(row.object)}.jpg`, "crop", 0));
  if (row.sheets && row.isPlaced) pictures.append(tile(`${row.sheets}.jpg`, "asset in place", 2));
  const cells = ["gap", ...CHOICES, ...MEASURES].map((column) =>
    element("td", { className: NUMBERS.includes(column) ? "number" : "" }, row[column]));
  const name = element("th", { scope: "row" }, element("button", {}, row.instance));
  return element("tr", { onclick: () => openInstance(position) }, pictures, name, ...cells);
}

