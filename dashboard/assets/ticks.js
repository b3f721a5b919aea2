// Makes the checkbox that ticks all the instances on a page of the list. The list works without it.
"use strict";

{
  const all = document.getElementById("tick-all");
  const boxes = [...document.querySelectorAll("[name=ticked]")];
  const reflect = () => {
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  };
  if (all) {
    all.parentElement.hidden = false;
    all.form.addEventListener("change", (event) => {
      if (event.target === all) boxes.forEach((box) => (box.checked = all.checked));
      reflect();
    });
    addEventListener("pageshow", reflect);
  }
}
