// Keeps a page up to date for as long as its <main> has data-live, by fetching it again and changing what differs.
// Every page works without this.
"use strict";

// morph makes the node `shown` like `fresh`, and keeps what a person has opened, typed, selected or focused.
function morph(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id || target(shown) !== target(fresh)) {
    shown.replaceWith(fresh);
  } else if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (shown.nodeName !== "NOSCRIPT" && !shown.isEqualNode(fresh)) {
    for (const name of shown.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    const before = [...shown.childNodes], after = [...fresh.childNodes];
    after.forEach((node, i) => (i < before.length ? morph(before[i], node) : shown.append(node)));
    before.slice(after.length).forEach((node) => node.remove());
  }
}

// A link or a form that now leads elsewhere is replaced, so that a click or a key meant for the old one does nothing.
function target(node) {
  return node.getAttribute?.("href") ?? node.getAttribute?.("action");
}

// A form that signs out or deletes takes the page away before its own answer has come. A reload would break that answer off.
let isLeaving = false;
addEventListener("submit", () => (isLeaving = true));
addEventListener("pageshow", () => (isLeaving = false));

async function follow() {
  const pulse = document.getElementById("pulse");
  const say = (state, text) => {
    pulse.dataset.state = state;
    if (pulse.textContent !== text) pulse.textContent = text;
  };
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  say("live", "Live");
  // The pause grows with what a page costs the server, so that an open tab is never much of a load.
  for (let pause = 500; document.querySelector("main[data-live]"); ) {
    await sleep(pause);
    if (document.hidden) continue;
    const began = performance.now();
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      if ((response.status === 401 || response.status === 404) && !isLeaving) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const text = await response.text();
      pause = Math.min(Math.max(1000, 20 * (performance.now() - began)), 30000);
      morph(document.querySelector("main"), new DOMParser().parseFromString(text, "text/html").querySelector("main"));
      say("live", "Live");
    } catch {
      pause = 3000;
      say("stale", "Not updating");
    }
  }
  say("", "");
}

if (document.querySelector("main[data-live]")) follow();
