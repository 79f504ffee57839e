// Keeps a page current by fetching it again and changing only what differs, so
// that scroll, focus, selection and typed text stay where they are.
"use strict";

const period = 2000, hiddenPeriod = 30000, patience = 8000;
const pulse = document.getElementById("pulse"), lost = document.getElementById("lost");
let heardAt = new Date(), last = "", held = false, busy = false, timer;

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

const inUse = (node) => node.contains(document.activeElement) || selected(node);
const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

function patch(node, wanted) {
  if (node.isEqualNode(wanted) || node.nodeName === "FORM") return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data.trim() && selected(node)) held = true;
    else node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}

function patchChildren(parent, wanted) {
  const spare = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    const key = keyOf(child);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(child);
  }
  const children = [...wanted.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.pop();
    if (match) patch(match, child);
    return match ?? document.importNode(child, true);
  });
  for (const unused of spare.values()) unused.forEach((child) => child.remove());

  // Moving a node drops its focus and selection, so others move around such a one.
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode === parent && inUse(child))) {
      while (next !== child) {
        const passed = next;
        next = next.nextSibling;
        passed.remove();
      }
      next = child.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

// show throws if the answer is not a page of the dashboard, as from a proxy.
function show(text) {
  if (text === last && !held) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.getElementById("stale")) throw new Error("The farm does not answer");
  if (page.getElementById("loading") && !document.getElementById("loading")) throw new Error("The farm has not read Consul since it started");
  held = false;
  for (const id of ["nav", "stale", "main"]) patch(document.getElementById(id), page.getElementById(id));
  document.title = page.title;
  last = text;
}

function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function report(failure) {
  lost.hidden = !failure;
  document.body.classList.toggle("lost", Boolean(failure));
  if (failure) {
    say(lost, `Stale data. ${failure}. This is the page as of ${heardAt.toISOString().slice(0, 19).replace("T", " ")} UTC. Trying again.`);
    document.title = document.title.replace(/^(\(\w+\) )?/, "(stale) ");
    last = "";
  }
  const stale = failure || !document.getElementById("stale").hidden;
  say(pulse, stale ? "○ Stale" : held ? "‖ Live, but for selected text" : "● Live");
}

async function poll() {
  if (busy) return;
  busy = true;
  clearTimeout(timer);
  try {
    const text = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(patience) })
      .then((response) => response.text())
      .catch(() => "");
    show(text || "-");
    heardAt = new Date();
    report("");
  } catch (error) {
    report(error.message);
  }
  busy = false;
  timer = setTimeout(poll, document.hidden ? hiddenPeriod : period);
}

document.addEventListener("visibilitychange", () => document.hidden || poll());

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".line button")) return;
  const code = target.previousElementSibling;
  // Only HTTPS and loopback pages have navigator.clipboard.
  const copied = await (navigator.clipboard?.writeText(code.textContent) ?? Promise.reject()).then(() => true, () => {
    getSelection().selectAllChildren(code);
    return document.execCommand("copy");
  });
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

report("");
timer = setTimeout(poll, period);
