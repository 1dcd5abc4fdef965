"use strict";

// For each class: [true positives, false positives] at each step of the slider, and at named points.
const classes = JSON.parse(document.getElementById("counts").textContent);
const slider = document.getElementById("slider");
const chooser = document.getElementById("class");
const rule = marker("threshold-plot", "rule");
const ring = marker("recall-plot", "ring");

function marker(plot, kind) {
  const element = document.createElement("div");
  element.className = kind;
  return document.querySelector(`#${plot} .frame`).appendChild(element);
}

function chosen() {
  return classes[chooser.selectedIndex];
}

function share(part, whole) {
  return whole ? part / whole : 0;
}

function show(name, text) {
  for (const element of document.querySelectorAll(`[data-show="${name}"]`)) {
    element.textContent = text;
  }
}

function fillCell(id, count, rows) {
  const cell = document.getElementById(id);
  cell.textContent = count.toLocaleString("en");
  cell.style.setProperty("--strength", Math.sqrt(share(count, rows)));
}

function moveTo({ threshold, text, counts: [tp, fp] }) {
  const { label, other, totals: [positives, negatives] } = chosen();
  const precision = share(tp, tp + fp);
  const recall = share(tp, positives);
  slider.value = threshold;
  show("label", label);
  show("other", other);
  show("threshold", text);
  show("accuracy", share(tp + negatives - fp, positives + negatives).toFixed(3));
  show("precision", precision.toFixed(3));
  show("recall", recall.toFixed(3));
  show("f1", share(2 * tp, tp + fp + positives).toFixed(3));
  fillCell("tp", tp, positives);
  fillCell("fn", positives - tp, positives);
  fillCell("fp", fp, negatives);
  fillCell("tn", negatives - fp, negatives);
  rule.style.left = `${100 * threshold}%`;
  ring.style.left = `${100 * recall}%`;
  ring.style.bottom = `${100 * precision}%`;
  ring.hidden = tp + fp === 0;
}

function followSlider() {
  const { steps } = chosen();
  const threshold = slider.valueAsNumber;
  const counts = steps[Math.round(threshold * (steps.length - 1))];
  moveTo({ threshold, text: threshold.toFixed(3), counts });
}

chooser.append(...classes.map(({ label }) => new Option(label)));
chooser.hidden = classes.length === 1;
chooser.addEventListener("change", followSlider);
slider.addEventListener("input", followSlider);
document.getElementById("best").addEventListener("click", () => moveTo(chosen().best));
document.getElementById("reset").addEventListener("click", () => moveTo(chosen().start));
moveTo(chosen().start);
