// One object, with every generator side by side.
DRAWERS.object = async (settings, isCurrent) => {
  const heading = byId("object").querySelector("h1");
  if (lastOpened !== settings.id) byId("object-body").hidden = true;
  heading.textContent ||= "Object";
  point("back", linkTo("objects", listSettings(settings)));
  await loadStudy();
  const object = study.objects.find(({ id }) => id === settings.id);
  heading.textContent = object?.name ?? "No such object";
  drawNeighbours(object, settings);
  if (!object) throw expected("This report has no object of that name. The link may be from another run.");
  const details = (await load(`data/${Math.floor(object.n / study.perShard)}.js`))[object.n % study.perShard];
  if (!isCurrent()) return;
  lastOpened = object.id;
  const assets = object.assets.map((one) => ({ ...one, ...details.assets[one.at], cause: one.cause, why: details.assets[one.at].cause }));
  const placement = offerEndpoints("object", assets.flatMap((one) => one.endpoints.map(({ name }) => name)), settings.at);
  for (const asset of assets) asset.row = asset.endpoints.findIndex(({ name }) => name === placement.name);
  byId("object-body").hidden = false;
  byId("object-place").textContent = `${object.label && object.label !== object.name ? `Labelled ${object.label}, in` : "In"} ${object.domain} / ${object.scene}`;
  byId("object-placement").textContent = `${placement.meaning[0].toUpperCase()}${placement.meaning.slice(1)}.`;
  byId("object-terms").replaceChildren(...terms(study.measures.map(({ title, meaning }) => [title, meaning])));
  byId("range").textContent = details.range;
  Object.assign(byId("small"), { textContent: details.small, hidden: !details.small });
  byId("unpictured").hidden = Boolean(object.sheet);
  byId("picture-legend").hidden = !assets.some((one) => one.sheet);
  byId("cards").style.setProperty("--count", 1 + assets.length);
  byId("cards").replaceChildren(referenceCard(object, details), ...assets.map((one) => assetCard(one, details, placement, settings)));
  byId("all-scores").lastChild.replaceChildren(...allScores(assets, details));
  byId("all-views").lastChild.replaceChildren(...allViews(assets, details, placement));
  byId("lineage").lastChild.replaceChildren(facts(details.lineage), ...assets.flatMap((one) => [element("h3", {}, titleOf(one)), facts(one.lineage)]));
  await drawOrbit(object, assets, placement, settings, isCurrent);
};

function drawNeighbours(object, settings) {
  const found = arranged(settings), n = found.indexOf(object);
  for (const [id, other] of [["previous", found[n - 1]], ["next", n >= 0 && found[n + 1]]]) {
    point(id, other && linkTo("object", { ...settings, id: other.id }));
  }
  point("back", linkTo("objects", { ...listSettings(settings), page: n >= PAGE_ROWS && 1 + Math.floor(n / PAGE_ROWS) }));
}

function captioned(picture, caption) {
  return element("figure", {}, picture, element("figcaption", {}, caption));
}

function facts(pairs) {
  return element("dl", { className: "facts" }, ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

// A card's five parts line up with those of its neighbours.
function card(title, pictures, scores, verdict, words, link) {
  const [measure, ...others] = study.measures;
  const main = scores && element("p", { className: "main" }, element("span", { className: "score" }, scores[0]), " ", element("small", { title: measure.meaning }, measure.title), bar(scores[0], measure));
  return element("article", {},
    element("h2", {}, title),
    element("div", { className: "pictures" }, ...pictures),
    element("div", {}, main),
    element("div", { className: "why" }, verdict, ...[...words, link].filter(Boolean).map((one) => element("p", {}, one))),
    element("div", {}, scores && facts(others.map(({ title }, n) => [title, scores[n + 1]]))));
}

function referenceCard({ sheet }, details) {
  const pictures = !sheet ? [] : [
    tile(`${sheet}.jpg`, "The crop: the object, cut out of a photograph", 0),
    captioned(tile(`${sheet}.jpg`, "The photograph around the object", 1), "Photograph"),
    captioned(tile(`${sheet}.jpg`, "The scan, over the photograph", 2), "Scan"),
  ];
  const words = [sheet && "The crop, above, is what a generator is given.", "The scores here are the scan's own, for comparison."];
  return card("The real object", pictures, details.scan, null, words);
}

function errorTiles(asset, view) {
  return ["Errors of outline", "Errors of depth"].map((what, below) =>
    tile(`${asset.sheet}.png`, `${what} of ${asset.name}`, view, 2 * asset.row + below, 2 * asset.endpoints.length));
}

function assetCard(asset, details, placement, settings) {
  const endpoint = asset.endpoints[asset.row];
  let pictures = [];
  if (asset.sheet && endpoint) {
    const [outline, depth] = errorTiles(asset, Math.max(0, details.views.findIndex(([, role]) => role === "source")));
    pictures = [tile(`${asset.sheet}.jpg`, `The mesh of ${asset.name}, over the photograph`, asset.row), captioned(outline, "Outline"), captioned(depth, "Depth")];
  } else if (byId("unpictured").hidden) {
    pictures = [element("div", { className: "tile blank" }, asset.isAbsent ? "No mesh" : `Not run at ${placement.name}`)];
  }
  const note = !asset.isAbsent && asset.note && !asset.why.includes(asset.note.replace(/\.$/, "")) && `Note: ${asset.note}`;
  const remark = !endpoint ? `It was not scored at ${placement.name}.` : !asset.isAbsent && endpoint.remark && `At ${placement.name}: ${endpoint.remark}.`;
  const href = linkTo("object", { ...settings, orbit: asset.name });
  const link = asset.model && endpoint && element("a", { href, onclick: goOrbit, ariaLabel: `See it in 3D: ${asset.name}` }, "See it in 3D");
  return card(titleOf(asset), pictures, endpoint?.scores, badge(asset.cause), [asset.why, note, remark], link);
}

function allScores(assets, details) {
  const isBound = (endpoint) => study.endpoints.some((one) => one.name === endpoint && one.isBound);
  const titles = study.measures.map(({ title }) => title);
  const row = (name, scores, remark) => element("tr", {}, element("th", { scope: "row" }, name, remark && element("small", {}, ` ${remark}`)),
    ...scores.map((score, n) => {
      const cell = element("td", { className: "number" }, score);
      cell.dataset.label = titles[n];
      return cell;
    }));
  const head = element("tr", {}, element("th", { scope: "col" }, "Generator and placement"), ...titles.map((one) => element("th", { scope: "col", className: "number" }, one)));
  const rows = assets.flatMap((asset) => asset.endpoints.map(({ name, scores, remark }) => row(`${asset.name} at ${name}`, scores, [isBound(name) && "optimistic", remark].filter(Boolean).join("; "))));
  const table = element("table", { className: "data stacks" }, element("thead", {}, head), element("tbody", {}, row("The scan", details.scan), ...rows));
  const placements = study.endpoints.filter(({ name }) => assets.some(({ endpoints }) => endpoints.some((one) => one.name === name)));
  const meanings = terms(placements.map(({ name, meaning }) => [name, meaning]));
  return [element("div", { className: "scrolls", tabIndex: 0, role: "group", ariaLabel: "Every score" }, table), element("dl", { className: "terms" }, ...meanings)];
}

function allViews(assets, details, placement) {
  const lead = `At ${placement.name}. The crop comes from the source view; the generator never saw a novel one. Under each are its outline's overlap (IoU) and its mean error of depth.`;
  return [element("p", { className: "note" }, lead), ...assets.filter((one) => one.row >= 0 && !one.isAbsent).flatMap((asset) => [
    element("h3", {}, titleOf(asset)),
    element("div", { className: "views" }, ...details.views.map(([frame, role], view) => {
      const [iou, depth] = asset.endpoints[asset.row].views[view];
      const caption = element("figcaption", {}, `Frame ${frame}, ${role}\nIoU ${iou} · depth ${depth}${depth === "n/a" ? "" : " m"}`);
      return element("figure", {}, ...(asset.sheet ? errorTiles(asset, view) : []), caption);
    })),
  ])];
}

async function drawOrbit(object, assets, placement, settings, isCurrent) {
  const modelled = assets.filter((one) => one.model);
  const choices = modelled.length ? modelled.map((one) => [one.name, titleOf(one)]) : [["scan", "None has a mesh"]];
  const name = offer("object", "orbit", choices, settings.orbit ?? settings.generator);
  const isOpen = Boolean(object.model && settings.orbit);
  byId("orbit").hidden = !isOpen;
  byId("orbit-none").hidden = Boolean(object.model);
  byId("orbit-open").hidden = isOpen || !object.model;
  byId("orbit-open").href = linkTo("object", { ...settings, orbit: name });
  byId("orbit-twin").hidden = !wholeScenes().has(sceneOf(object));
  byId("orbit-twin").href = linkTo("twin", { scene: sceneOf(object), generator: name, at: settings.at });
  if (!isOpen) return;
  const stage = byId("orbit").querySelector(".stage"), asset = modelled.find((one) => one.name === name);
  await showModels(stage, object.id, [[object, asset]], placement.name, choose("object", "show", settings.show) || "both", isCurrent);
}

// Opens the 3D view that the clicked link names, and takes the reader there.
async function goOrbit(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (this.hash !== location.hash) history.pushState(null, "", this.hash);
  await follow();
  (byId("orbit").querySelector("canvas") ?? byId("orbit").querySelector("select")).focus({ preventScroll: true });
  byId("orbit-title").scrollIntoView();
}

byId("orbit-open").onclick = goOrbit;
