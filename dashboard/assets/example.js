// Shows the example of the event that a form has chosen, and copies it into the form on request. Without this, all examples show.
"use strict";

function showExample() {
  for (const example of document.querySelectorAll(".example")) {
    const { event, json } = example.closest("form").elements, use = example.querySelector("button");
    example.hidden = event !== undefined && event.value !== example.dataset.event;
    use.hidden = false;
    use.onclick = () => {
      json.value = example.querySelector("pre").textContent;
      json.focus();
    };
  }
}

addEventListener("change", showExample);
addEventListener("pageshow", showExample);
