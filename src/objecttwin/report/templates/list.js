// The list of objects.
const PAGE_ROWS = 20;
const FILTERS = ["q", "generator", "cause", "label", "domain", "scene", "pictured"];
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let lastOpened; // an object's id

// The object view keeps these in its address, for Back, Previous and Next.
function listSettings(settings) {
  return Object.fromEntries([...FILTERS, "measure", "sort", "by"].map((name) => [name, settings[name]]));
}

function measureIn(settings) {
  return Math.max(0, study.measures.findIndex(({ name }) => name === settings.measure));
}

function arranged(settings) {
  const words = fold(settings.q ?? "").split(/\s+/);
  const own = (object) => object.assets.filter(({ name }) => !settings.generator || name === settings.generator);
  const found = study.objects.filter((object) =>
    ["label", "domain", "scene"].every((name) => !settings[name] || object[name] === settings[name])
    && own(object).some(({ cause }) => !settings.cause || cause === settings.cause)
    && (object.sheet || !settings.pictured)
    && words.every((word) => (object.text ??= fold(`${object.id} ${object.label}`)).includes(word)));
  const text = { name: (one) => one.name, label: (one) => one.label, scene: (one) => `${one.domain}/${one.scene}` }[settings.sort];
  if (text) return found.sort((a, b) => inOrder(text(a), text(b)));
  const sign = settings.sort === "best" ? 1 : -1, by = settings.generator || settings.by, measure = measureIn(settings);
  if (!by && !measure) return sign < 0 ? found : found.reverse(); // the index is worst first
  const losses = new Map(found.map((object) => [object, sign * lossOf(object, by, measure)]));
  // An object that the generator was not run on is last either way.
  const rank = (object) => (Number.isNaN(losses.get(object)) ? Infinity : Math.min(losses.get(object), Number.MAX_VALUE));
  return found.sort((a, b) => Math.sign(rank(a) - rank(b)) || 0);
}

// As `Object.loss` in objects.py: one generator's score, or the mean without the baselines.
function lossOf({ assets }, by, measure) {
  const hasOthers = assets.some((one) => !one.isBaseline);
  const own = assets.filter((one) => one.scores && (by ? one.name === by : !(hasOthers && one.isBaseline)));
  const scores = own.map((one) => Number(one.scores[measure]));
  if (scores.some(Number.isNaN)) return Infinity;
  return (study.measures[measure].isHigherBetter ? -1 : 1) * scores.reduce((sum, one) => sum + one, 0) / scores.length;
}

DRAWERS.objects = async (settings, isCurrent) => {
  await loadStudy();
  if (!isCurrent()) return;
  drawFilters(settings);
  const found = arranged(settings), measure = measureIn(settings);
  const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
  const page = Math.min(Math.max(1, parseInt(settings.page) || 1), pages);
  const generators = study.generators.filter(({ name }) => !settings.generator || name === settings.generator);
  const { title, meaning } = study.measures[measure], placement = study.endpoints.find(({ name }) => name === study.endpoint);
  byId("objects-terms").replaceChildren(...terms([[title, meaning], [study.endpoint, placement?.meaning ?? "not run"]]));
  if (study.endpoint === "fitted" && study.objects.some(({ assets }) => assets.some(({ cause }) => cause === "badly placed"))) {
    byId("objects-terms").append(...terms([["badly placed", "the mesh misses the object until it is fitted, so its score here can still be high"]]));
  }
  const total = study.objects.length;
  byId("count").textContent = !found.length ? "No object matches."
    : found.length < total ? `${found.length.toLocaleString("en")} of ${counted(total, "object")}.` : `${counted(total, "object")}.`;
  byId("clear").hidden = !FILTERS.some((name) => settings[name]);
  const list = byId("list"), sortedBy = document.activeElement.closest("#list thead a")?.textContent;
  list.classList.toggle("unpictured", !study.objects.some((one) => one.sheet));
  list.closest(".card").hidden = !found.length;
  list.tHead.replaceChildren(element("tr", {}, element("th", { scope: "col" }, "Object"), ...generators.map((one) => columnHeading(one, settings))));
  list.tBodies[0].replaceChildren(...found.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((one) => listRow(one, generators, measure, settings)));
  [...list.tHead.querySelectorAll("a")].find((link) => link.textContent === sortedBy)?.focus();
  byId("page").textContent = `Page ${page} of ${pages}`;
  byId("page").parentNode.hidden = pages === 1;
  point("earlier", page > 1 && linkTo("objects", { ...settings, page: page - 1 }));
  point("later", page < pages && linkTo("objects", { ...settings, page: page + 1 }));
  return [...list.querySelectorAll("tbody a")].find((link) => link.objectId === lastOpened);
};

function drawFilters(settings) {
  const inDomain = study.objects.filter(({ domain }) => !settings.domain || domain === settings.domain);
  const distinct = (values) => [...new Set(values)].filter(Boolean).sort(inOrder);
  const values = {
    generator: study.generators.map(({ name }) => name),
    cause: distinct(study.objects.flatMap(({ assets }) => assets.map(({ cause }) => cause))),
    label: distinct(study.objects.map(({ label }) => label)),
    domain: distinct(study.objects.map(({ domain }) => domain)),
    scene: distinct(inDomain.map(({ scene }) => scene)),
  };
  const view = byId("objects");
  for (const [name, own] of Object.entries(values)) {
    // A value from an old link stays on offer, so that the menus always tell why nothing matches.
    const all = [...new Set([...own, settings[name]])].filter(Boolean);
    offer("objects", name, [["", "All"], ...all.map((one) => [one, one])], settings[name]);
    view.querySelector(`[name=${name}]`).parentNode.hidden = all.length < 2 && !settings[name];
  }
  offer("objects", "measure", study.measures.map(({ name, title }, n) => [n ? name : "", title]), settings.measure);
  choose("objects", "sort", settings.sort);
  const search = view.querySelector("[name=q]");
  if (search.value !== (settings.q ?? "")) search.value = settings.q ?? "";
  for (const box of view.querySelectorAll("[name=pictured]")) box.checked = Boolean(settings.pictured);
}

function columnHeading(generator, settings) {
  const isSorted = (settings.generator || settings.by) === generator.name && (!settings.sort || settings.sort === "best");
  const href = linkTo("objects", { ...settings, by: generator.name, sort: isSorted && !settings.sort && "best", page: "" });
  const rises = study.measures[measureIn(settings)].isHigherBetter === !settings.sort;
  const ariaSort = isSorted ? (rises ? "ascending" : "descending") : null;
  return element("th", { scope: "col", ariaSort }, element("a", { href, title: "Sort by this generator" }, titleOf(generator)));
}

function listRow(object, generators, measure, settings) {
  const href = linkTo("object", { id: object.id, ...listSettings(settings) });
  const blank = (asset) => element("div", { className: "tile blank", ariaHidden: "true" }, asset?.isAbsent ? "no mesh" : "not drawn");
  const place = [object.label !== object.name && object.label, `${object.domain} / ${object.scene}`].filter(Boolean).join(" · ");
  const name = element("div", {}, element("a", { href, objectId: object.id }, object.name), element("small", {}, place));
  const cells = generators.map((generator) => {
    const asset = object.assets.find((one) => one.name === generator.name);
    const score = asset?.scores?.[measure] ?? "not run";
    const figures = element("div", {}, element("small", { className: "whose" }, titleOf(generator)),
      element("span", { className: "score" }, score), asset && badge(asset.cause));
    return element("td", {}, element("div", {}, asset?.sheet ? tile(`${asset.sheet}.jpg`, "", asset.column) : blank(asset), figures));
  });
  const first = element("th", { scope: "row" }, element("div", {}, object.sheet ? tile(`${object.sheet}.jpg`, "", 0) : blank(), name));
  return element("tr", { onclick: ({ target }) => target.closest("a") || (location.hash = href) }, first, ...cells);
}
