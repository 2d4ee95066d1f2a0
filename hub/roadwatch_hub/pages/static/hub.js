// Keeps a page up to date, and searches as you type. Every page also works without it.
"use strict";

const PAUSE_MS = 1000;
const main = document.querySelector("main");
const liveButton = document.getElementById("live");
const moment = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
  timeZoneName: "short",
});
let latestRequest = 0;

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const text = moment.format(new Date(time.dateTime));
    if (time.classList.contains("ago")) time.title = text;
    else time.textContent = text;
  }
}

// Changes only what differs, so that focus, ticks, typed text and open sections stay as they are.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const staying = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...shown.children]) if (child.id && !staying.has(child.id)) child.remove();
  const byId = new Map([...shown.children].map((child) => [child.id, child]));
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? byId.get(child.id) : next;
    while (child.id && twin && !next.id) next = removed(next);
    if (twin && twin.nodeName === child.nodeName && twin.id === child.id) {
      if (twin === next) next = next.nextSibling;
      else shown.insertBefore(twin, next);
      byId.delete(child.id);
      patch(twin, child);
    } else {
      shown.insertBefore(child, next);
    }
  }
  while (next) next = removed(next);
}

// Returns the node that followed it.
function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function showState(state) {
  if (!liveButton) return;
  liveButton.dataset.state = state;
  liveButton.textContent = { live: "Live", paused: "Paused", lost: "No connection" }[state];
}

async function refresh() {
  const request = ++latestRequest;
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  if (response.redirected) return location.reload(); // the session has ended
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (request !== latestRequest) return;
  showLocalTimes(page);
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row has moved
}

async function stayLive() {
  const isPaused = () => liveButton.dataset.state === "paused";
  for (let took = 0; ; ) {
    await new Promise((resume) => setTimeout(resume, Math.max(PAUSE_MS, 4 * took))); // a busy hub is asked less often
    if (document.hidden || isPaused()) continue;
    const began = performance.now();
    const state = await refresh().then(() => "live", () => "lost");
    took = Math.min(performance.now() - began, 2500);
    if (!isPaused()) showState(state);
  }
}

function filterAsYouType(form) {
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
      refresh().catch(() => form.submit());
    }, 200);
  });
}

document.documentElement.classList.add("scripted");
showLocalTimes(document);
document.querySelectorAll("form.filters").forEach(filterAsYouType);
if (matchMedia("(max-width: 56rem)").matches && !location.search) {
  document.querySelector(".filters details")?.removeAttribute("open");
}
if (liveButton) {
  liveButton.addEventListener("click", () => showState(liveButton.dataset.state === "paused" ? "live" : "paused"));
  stayLive();
}
main.addEventListener("click", ({ target }) => {
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-tick-all]")) {
    for (const box of target.closest("table").querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
  }
});
main.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
