// The address holds the view, as #NAME?KEY=VALUE&..., so that a link, a reload and Back all work.
"use strict";

const DRAWERS = {}; // by view: fills it in from the address's settings, for those that need it
const FORMER_NAMES = { instances: "objects" };
const TITLE = document.title;
const byId = (id) => document.getElementById(id);
const last = { view: null, subject: null };

function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { name: FORMER_NAMES[name] ?? name, settings: Object.fromEntries(new URLSearchParams(query)) };
}

function linkTo(name, settings = {}) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value));
  return `#${name}?${query}`.replaceAll("%2F", "/").replace(/\?$/, "");
}

// Typing replaces the last step, or Back would undo it a letter at a time.
function change(changes, replaces = false) {
  const { name, settings } = address();
  history[replaces ? "replaceState" : "pushState"](null, "", linkTo(name, { ...settings, ...changes }));
  follow();
}

async function follow() {
  const { name, settings } = address();
  const hash = location.hash;
  const view = byId(name)?.closest(".view") ?? document.querySelector(".view");
  // Another view, object or page of the list starts at its top; a changed setting moves nothing.
  const subject = JSON.stringify([name || view.id, settings.id, settings.page]);
  const isNew = subject !== last.subject, isFirst = !last.view;
  Object.assign(last, { view, subject });
  for (const one of document.querySelectorAll(".view")) one.classList.toggle("current", one === view);
  markLinks(view);
  view.querySelector(".failure")?.remove();
  let focused;
  try {
    focused = await DRAWERS[view.id]?.(settings, () => hash === location.hash);
  } catch (error) {
    if (!error.isExpected) throw error;
    const told = Object.assign(document.createElement("p"), { className: "cautions failure", role: "alert", textContent: error.message });
    view.querySelector("h1").after(told);
  }
  if (hash !== location.hash) return;
  const heading = view.querySelector("h1");
  document.title = view.matches("main > :first-child") ? TITLE : `${heading.textContent} · ${TITLE}`;
  if (!isNew) return;
  scrollTo(0, history.state?.top ?? 0);
  if (byId(name)?.matches("details")) {
    byId(name).open = true;
    byId(name).scrollIntoView();
    focused = byId(name).querySelector("summary");
  }
  heading.tabIndex = -1;
  if (!isFirst && !view.contains(document.activeElement.closest("form, #previous, #next"))) (focused ?? heading).focus({ preventScroll: !focused });
}

function markLinks(view) {
  const tab = view.closest("[data-tab]")?.dataset.tab ?? view.id;
  for (const [links, name] of [["header nav a", tab], [".details nav a", view.id]]) {
    for (const link of document.querySelectorAll(links)) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const sections = document.querySelector(".details");
  sections?.classList.toggle("current", sections.contains(view));
  if (sections) sections.querySelector("details").open = !matchMedia("(max-width: 60rem)").matches;
}

// A view is drawn too late for the browser to restore its own scroll.
history.scrollRestoration = "manual";
for (const leaving of ["click", "beforeunload"]) addEventListener(leaving, () => history.replaceState({ top: scrollY }, ""), true);
addEventListener("hashchange", follow);
addEventListener("DOMContentLoaded", follow);
matchMedia("(max-width: 60rem)").addEventListener("change", () => last.view && markLinks(last.view));
addEventListener("submit", (event) => event.preventDefault());
addEventListener("input", ({ target: { name, type, value, checked } }) => {
  const isTyping = type === "search" && name in address().settings;
  change({ [name]: type === "checkbox" ? checked && "yes" : value, page: "" }, isTyping);
});
