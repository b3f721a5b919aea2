// Keeps a double click from sending a form twice, which would trigger a schedule or skip a rollback twice.
"use strict";

const sentAt = new Map();

addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  // The form works again after a while, in case its answer never comes, and on a return to the page.
  if (event.timeStamp - sentAt.get(event.target) < 30000) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
});
addEventListener("pageshow", () => sentAt.clear());

// The answer to a first click can come before the second, which then lands on whatever the next page has in that place.
const doubleClickMs = 600, doubleClickPixels = 5;

addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (!control || event.detail === 0) return; // a key has pressed it
  const click = { x: event.clientX, y: event.clientY, at: Date.now(), page: performance.timeOrigin };
  const last = JSON.parse(sessionStorage.getItem("saga-click"));
  const isSecondHalf = last && last.page !== click.page && click.at - last.at < doubleClickMs &&
    Math.hypot(click.x - last.x, click.y - last.y) <= doubleClickPixels;
  if (isSecondHalf && control.form?.method === "post") event.preventDefault();
  else sessionStorage.setItem("saga-click", JSON.stringify(click));
});
