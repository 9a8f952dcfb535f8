// Loading the report's other files, and making elements. Users' text only ever becomes text nodes.
const loads = new Map();

function expected(message) {
  return Object.assign(new Error(message), { isExpected: true });
}

// The single file holds each of the others in an element named after it.
function packed(file) {
  return byId(file)?.textContent;
}

// Every script that we load calls this, once.
function take(value) {
  document.currentScript.taken = value;
}

function load(file) {
  if (!loads.has(file)) loads.set(file, run(file));
  return loads.get(file);
}

async function run(file) {
  const script = document.createElement("script");
  if (packed(file)) {
    const stream = new Blob([bytesOf(packed(file))]).stream().pipeThrough(new DecompressionStream("gzip"));
    script.textContent = await new Response(stream).text();
    document.head.append(script);
  } else {
    await new Promise((settle) => document.head.append(Object.assign(script, { src: file, onload: settle, onerror: settle })));
  }
  script.remove();
  if (!script.taken) throw expected(`${file} is missing. Copy the report's whole folder, or write it as one file: objecttwin report RESULTS --single-file report.html`);
  return script.taken;
}

function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes;
}

let study; // data/index.js, with its rows given names

async function loadStudy() {
  const index = await load("data/index.js");
  study ??= {
    ...index,
    objects: index.objects.map(([id, domain, scene, name, label, [sheet, model], assets], n) => ({
      id, domain, scene, name, label, sheet, model, n,
      assets: assets.flatMap((asset, at) => {
        if (!asset) return [];
        const [scores, cause, isAbsent, column, sheet, model] = asset;
        return { ...index.generators[at], at, scores, cause: cause ?? "good", isAbsent, column, sheet, model };
      }),
    })),
  };
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// One square of a sheet of pictures.
function tile(file, alt, column, row = 0, rows = 1) {
  const image = element("img", { loading: "lazy", alt, src: packed(`pictures/${file}`) ?? `pictures/${file}` });
  image.style.cssText = `--column:${column};--row:${row};--rows:${rows}`;
  return element("div", { className: "tile" }, image);
}

function terms(pairs) {
  return pairs.map(([term, meaning]) => element("div", {}, element("dt", {}, term), " ", element("dd", {}, meaning)));
}

function badge(cause) {
  return element("span", { className: cause === "good" ? "badge good" : "badge" }, cause);
}

function bar(score, measure) {
  const share = measure.isShare && Number(score);
  return Number.isFinite(share) && element("span", { className: "bar" }, element("i", { style: `width:${100 * share}%` }));
}

const titleOf = ({ name, isBaseline }) => (isBaseline ? `${name} (baseline)` : name);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Gives the view's menus of that name their [value, text] choices, and says which is chosen.
function offer(view, name, choices, wanted) {
  const value = choices.some(([one]) => one === wanted) ? wanted : choices[0]?.[0];
  for (const select of byId(view).querySelectorAll(`select[name=${name}]`)) {
    const text = JSON.stringify(choices);
    if (select.offered !== text) select.replaceChildren(...choices.map(([one, title]) => new Option(title, one)));
    Object.assign(select, { offered: text, value });
  }
  return value;
}

// Likewise, for a menu whose choices are in the page.
function choose(view, name, wanted) {
  const select = byId(view).querySelector(`select[name=${name}]`);
  return (select.value = [...select.options].some((one) => one.value === wanted) ? wanted : "");
}

// Offers these endpoints, and gives the chosen one: by default the ranking's.
function offerEndpoints(view, names, wanted) {
  const own = study.endpoints.filter(({ name }) => names.includes(name));
  const choices = own.map(({ name, isBound }) => [name, name + (isBound ? " (optimistic)" : name === study.endpoint ? " (ranked)" : "")]);
  const chosen = offer(view, "at", choices, names.includes(wanted) ? wanted : study.endpoint);
  return own.find(({ name }) => name === chosen);
}

// A link with nowhere to go stays in its place, greyed.
function point(id, target) {
  Object.assign(byId(id), { role: "link", ariaDisabled: target ? null : "true" });
  if (target) byId(id).href = target;
  else byId(id).removeAttribute("href");
}
