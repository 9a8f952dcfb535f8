"use strict";
// Users' names reach the document only as textContent or as a field's value.
const $ = id => document.getElementById(id);
const POLL_MS = 400, LEAST_DRAG_PX = 8;
const EMPTY = { objects: [], faults: [], encoded: [] };
let scene = 0, frames = [], at = 0, state = EMPTY;
let chosen = null; // an object's name; null while the next click starts a new one
let queue = Promise.resolve(), dragFrom = null, isOffline = false;

const object = () => state.objects.find(one => one.name === chosen);
const url = (path, more) => `${path}?${new URLSearchParams({ scene, ...more })}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(address, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, body && post).catch(() => null);
  if (isOffline && response) $("message").textContent = "";
  isOffline = !response;
  if (!response) throw Error("objecttwin label has stopped, so nothing more is saved. Start it again.");
  const answer = await response.json();
  if (!response.ok) throw Error(answer.error);
  return answer;
}

// One thing at a time, so that an old state never replaces a newer, nor a click overtakes a key.
function inTurn(work) {
  queue = queue.then(work).catch(error => { $("message").textContent = error.message; }).then(draw);
  return queue;
}

async function send(body) {
  $("message").textContent = "";
  state = await ask(url("change"), body);
}

function openScene(index, frame) {
  return inTurn(async () => {
    [scene, frames, at, state, chosen] = [index, [], 0, EMPTY, null];
    $("message").textContent = "";
    frames = await ask(url("frames"));
    at = Math.max(frames.indexOf(frame), 0);
    state = await ask(url("state"));
  });
}

function goTo(index) {
  at = Math.max(Math.min(index, frames.length - 1), 0);
  draw();
}

function choose(name) {
  chosen = name;
  const clicks = object()?.clicks ?? [];
  if (clicks.length && !clicks.some(click => click.frame === frames[at])) at = frames.indexOf(clicks[0].frame);
}

function addClick(click) {
  inTurn(async () => {
    if (!object() && click.negative) throw Error("Click on an object first.");
    let target = chosen;
    for (let number = 1; target === null; number++) {
      if (!state.objects.some(one => one.name.toLowerCase() === `object_${number}`)) target = `object_${number}`;
    }
    await send({ action: "add", name: target, click });
    chosen = target;
  });
}

// Loads one picture at a time, and then the latest that is wanted. One for another `view` is hidden at once.
function show(image, address, view = "") {
  if (!address || image.view !== view) image.hidden = image !== $("photograph") || !address;
  Object.assign(image, { wanted: address, view });
  if (!address) image.loaded = null;
  if (!address || image.isLoading || image.loaded === address) return;
  image.isLoading = true;
  image.onload = image.onerror = event => {
    Object.assign(image, { isLoading: false, loaded: address });
    if (image.view === view && image.wanted) image.hidden = event.type === "error";
    if (event.type === "error") ask(address).catch(error => { $("message").textContent = error.message; });
    draw();
  };
  image.src = address;
}

// Rebuilds a list only when it has changed, so that focus and a click under way survive polling.
function fill(list, key, build) {
  if (list.key === (key = JSON.stringify(key))) return;
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.key = key;
  list.replaceChildren(...build());
  list.querySelectorAll("button")[focused]?.focus();
}

function place(node, [x, y], corner) {
  const { naturalWidth: width, naturalHeight: height } = $("photograph");
  Object.assign(node.style, { left: `${100 * (x + 0.5) / width}%`, top: `${100 * (y + 0.5) / height}%` });
  if (corner) Object.assign(node.style, { width: `${100 * (corner[0] - x) / width}%`, height: `${100 * (corner[1] - y) / height}%` });
  return node;
}

function marksOf({ frame, at: [x, y], corner, is_negative: negative }) {
  const click = { frame, x, y, negative, ...(corner && { x2: corner[0], y2: corner[1] }) }, name = chosen;
  const mark = element("button", {
    className: negative ? "mark negative" : "mark",
    textContent: negative ? "\u2212" : "+",
    title: `Remove the ${corner ? "box" : "click"} at ${x}, ${y}`,
    onclick: () => inTurn(() => send({ action: "remove", name, click })),
  });
  return [...(corner ? [place(element("div", { className: "box" }), [x, y], corner)] : []), place(mark, [x, y])];
}

function rowOf(one) {
  const swatch = element("i"), cm2 = Math.round(one.area_m2 * 1e4).toLocaleString("en");
  swatch.style.background = `rgb(${one.colour})`;
  const found = state.is_in_metres ? `${cm2} cm\u00b2` : "found";
  const size = one.is_finished ? (one.area_m2 ? found : "no surface") : "working\u2026";
  const button = element("button", { onclick: () => inTurn(() => choose(one.name)), ariaPressed: one.name === chosen },
    swatch, element("span", { textContent: one.name }), element("small", { textContent: size }));
  return element("li", {}, button);
}

function draw() {
  if (!object()) chosen = null;
  const frame = frames[at], one = object(), photograph = $("photograph"), { version } = state;
  const clicks = one?.clicks.filter(click => click.frame === frame) ?? [];
  const wanted = frame && url("photograph", { frame }), isShown = frame && photograph.loaded === wanted;
  show(photograph, wanted);
  show($("mask"), isShown && clicks.length && url("mask", { frame, name: chosen, clicks: JSON.stringify(clicks), final: one.is_finished }), wanted + chosen);
  show($("extents"), isShown && version && $("tinted").checked && url("extents", { frame, version }), wanted);
  show($("solid"), one?.area_m2 && url("solid", { frame, name: chosen, turn_deg: $("turn").value, version }), `${scene} ${chosen}`);
  if (photograph.naturalWidth) $("stage").style.setProperty("--aspect", photograph.naturalWidth / photograph.naturalHeight);
  fill($("marks"), [isShown, chosen, clicks], () => isShown ? clicks.flatMap(marksOf) : []);
  fill($("objects"), [chosen, state.objects.map(one => [one.name, one.is_finished && one.area_m2])], () => state.objects.map(rowOf));
  fill($("faults"), state.faults, () => state.faults.map(textContent => element("li", { textContent })));
  Object.assign($("slider"), { max: frames.length - 1, value: at });
  $("frame").textContent = frame ? `Frame ${frame} (${at + 1} of ${frames.length})` : "";
  $("undo").disabled = !state.can_undo;
  $("new").ariaPressed = !one;
  $("chosen").hidden = !one;
  if (document.activeElement !== $("name")) $("name").value = chosen ?? "";
  const status = !frame ? "" : [
    one ? `Clicks go to ${chosen}. Press N for the next object.` : "Click an object to start it.",
    !state.encoded.includes(frame) && "Encoding this frame: its masks will take a few seconds.",
    state.to_encode && `Frames left to encode: ${state.to_encode}.`,
    !version && "Preparing the surface.",
    state.objects.length && !isOffline && `Saved in ${state.sheet}.`,
  ].filter(Boolean).join(" ");
  if ($("status").textContent !== status) $("status").textContent = status;
  if (frame && location.hash !== `#${scene}/${frame}`) history.replaceState(null, "", `#${scene}/${frame}`);
}

function pixelOf(event) {
  const image = $("photograph"), { left, top, width, height } = image.getBoundingClientRect();
  const along = (share, size) => Math.max(Math.min(Math.floor(share * size), size - 1), 0);
  return [along((event.clientX - left) / width, image.naturalWidth), along((event.clientY - top) / height, image.naturalHeight)];
}

function draggedBox(event) {
  const [from, to] = [pixelOf(dragFrom), pixelOf(event)];
  if (Math.hypot(event.clientX - dragFrom.clientX, event.clientY - dragFrom.clientY) < LEAST_DRAG_PX) return null;
  return [Math.min, Math.max].map(end => [end(from[0], to[0]), end(from[1], to[1])]);
}

$("stage").oncontextmenu = event => event.preventDefault();
$("stage").onpointerdown = event => {
  if (event.target !== $("photograph") || $("photograph").isLoading || event.button === 1) return;
  document.activeElement.blur();
  dragFrom = event;
  $("stage").setPointerCapture(event.pointerId);
};
$("stage").onpointermove = event => {
  const box = dragFrom && draggedBox(event);
  $("band").hidden = !box;
  if (box) place($("band"), ...box);
};
$("stage").onpointerup = event => {
  if (!dragFrom) return;
  const box = draggedBox(event), [x, y] = box ? box[0] : pixelOf(dragFrom);
  const negative = dragFrom.shiftKey || dragFrom.button === 2;
  [dragFrom, $("band").hidden] = [null, true];
  addClick({ frame: frames[at], x, y, negative, ...(box && { x2: box[1][0], y2: box[1][1] }) });
};
$("scene").onchange = () => { openScene($("scene").selectedIndex); $("scene").blur(); };
$("slider").oninput = () => goTo(Number($("slider").value));
$("previous").onclick = () => goTo(at - 1);
$("next").onclick = () => goTo(at + 1);
$("tinted").onchange = $("turn").oninput = draw;
$("new").onclick = () => inTurn(() => { chosen = null; });
$("undo").onclick = () => inTurn(() => send({ action: "undo" }));
$("delete").onclick = () => inTurn(() => object() && send({ action: "delete", name: chosen }));
$("name").onchange = () => {
  const name = chosen, newName = $("name").value.trim();
  inTurn(async () => {
    await send({ action: "rename", name, new_name: newName });
    if (chosen === name) chosen = newName;
  });
};
$("name").onkeydown = event => {
  if (event.key === "Escape") $("name").value = chosen;
  if (event.key === "Enter" || event.key === "Escape") $("name").blur();
};

function step(by) {
  const names = state.objects.map(one => one.name), from = chosen === null ? -Math.max(by, 0) : names.indexOf(chosen);
  if (names.length) choose(names.at((from + by) % names.length));
}

function editName() {
  $("name").focus();
  $("name").select();
}

document.onkeydown = event => {
  const key = event.key.toLowerCase(), hasControl = event.ctrlKey || event.metaKey;
  if (["name", "scene"].includes(event.target.id) || event.altKey || (hasControl && key !== "z")) return;
  if (event.target.id === "turn" && key.startsWith("arrow")) return;
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    arrowleft: () => goTo(at - stride), arrowright: () => goTo(at + stride),
    arrowup: () => inTurn(() => step(-1)), arrowdown: () => inTurn(() => step(1)),
    n: $("new").onclick, z: $("undo").onclick, delete: $("delete").onclick,
    r: () => object() ? editName() : queue.then(editName), s: () => $("tinted").click(),
  }[key];
  if (action) { event.preventDefault(); action(); }
};

async function poll() {
  if (frames.length && !document.hidden) await inTurn(async () => { state = await ask(url("state")); });
  setTimeout(poll, POLL_MS);
}

inTurn(async () => {
  const places = await ask("scenes"), [index, frame] = location.hash.slice(1).split("/");
  $("scene").append(...places.map(textContent => element("option", { textContent })));
  $("scene").selectedIndex = index in places ? Number(index) : 0;
  openScene($("scene").selectedIndex, frame).then(poll);
});
