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
