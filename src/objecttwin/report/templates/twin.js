// A whole scene in 3D, with one generator's meshes.
const sceneOf = ({ id }) => id.slice(0, id.lastIndexOf("/"));

// The scenes all of whose objects have models, with those objects.
function wholeScenes() {
  if (!study.wholeScenes) {
    const scenes = new Map(study.objects.map((one) => [sceneOf(one), []]));
    for (const object of study.objects) scenes.get(sceneOf(object)).push(object);
    study.nScenes = scenes.size;
    study.wholeScenes = new Map([...scenes].filter(([, own]) => own.every((one) => one.model)).sort(([a], [b]) => inOrder(a, b)));
  }
  return study.wholeScenes;
}

DRAWERS.twin = async (settings, isCurrent) => {
  await loadStudy();
  const scenes = wholeScenes();
  byId("twin-body").hidden = !scenes.size;
  byId("twin-more").hidden = scenes.size === study.nScenes;
  byId("twin-more").firstChild.textContent = `This report has ${scenes.size || "none"} of its ${counted(study.nScenes, "scene")} in 3D.`;
  if (!scenes.size) return;
  const scene = offer("twin", "scene", [...scenes].map(([id, [first]]) => [id, `${first.domain} / ${first.scene}`]), settings.scene);
  const objects = scenes.get(scene), [first] = objects;
  const generator = offer("twin", "generator", first.assets.map((one) => [one.name, titleOf(one)]), settings.generator);
  const pairs = objects.map((object) => [object, object.assets.find(({ name }) => name === generator)]);
  const shards = await Promise.all(objects.map(({ n }) => load(`data/${Math.floor(n / study.perShard)}.js`)));
  if (!isCurrent()) return;
  const endpoints = pairs.map(([{ n }, { at }], k) => shards[k][n % study.perShard].assets[at].endpoints);
  const { name: at } = offerEndpoints("twin", endpoints[0].map(({ name }) => name), settings.at);
  const [measure] = study.measures, opened = (object) => linkTo("object", { id: object.id, at: settings.at });
  const rows = pairs.map(([object, asset], k) => ({ object, asset, score: endpoints[k].find(({ name }) => name === at)?.scores[0] ?? "n/a" }));
  const merit = ({ score }) => (score === "n/a" ? -Number.MAX_VALUE : measure.isHigherBetter ? Number(score) : -score);
  byId("twin-objects").replaceChildren(...rows.sort((a, b) => merit(a) - merit(b)).map(({ object, asset, score }) =>
    element("li", {}, element("a", { href: opened(object) }, object.name), element("small", {}, `${measure.title} ${score}`), badge(asset.cause))));
  const stage = byId("twin").querySelector(".stage");
  await showModels(stage, scene, pairs, at, choose("twin", "show", settings.show) || "mesh", isCurrent, (object) => (location.hash = opened(object)));
};
