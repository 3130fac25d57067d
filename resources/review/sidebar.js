// The totals, the warnings and the list of lesions.

import { byId, field, figure, make } from "./dom.js";
import { setThreshold, strikeOrRestore } from "./edits.js";
import { goTo, remembered, selectedLesion, store } from "./store.js";

/** @param {Lesion} lesion */
const siteOf = (lesion) => lesion.site ?? lesion.organ?.replaceAll("_", " ") ?? "";
/** @param {ResultState | undefined} result */
const uptakeName = (result) => ({ fdg: "TLG", psma: "TL-PSMA" })[result?.tracer ?? ""] ?? "Total uptake";

/** @param {Lesion} lesion */
function lesionRow(lesion) {
  const button = make("button", { type: "button", tabIndex: -1 }, lesion.struck ? "Restore" : "Strike");
  button.addEventListener("click", () => strikeOrRestore(lesion.number));
  const flag = lesion.physiological
    ? [make("span", { className: "warning", title: "Probably physiological" }, "⚑ ")]
    : [];
  const row = make(
    "tr",
    { id: `lesion-${lesion.number}`, className: lesion.struck ? "struck" : "", onclick: () => goTo(lesion) },
    make("td", {}, String(lesion.number)),
    make("td", { className: "words", title: siteOf(lesion) }, ...flag, siteOf(lesion)),
    make("td", {}, figure(lesion.volume_ml, lesion.volume_ml < 1 ? 2 : 1)),
    make("td", {}, figure(lesion.suv_max)),
    make("td", {}, button),
  );
  return row;
}

/** @type {Map<string, HTMLElement>} The list's rows, by all that they are made from. */
let shownRows = new Map();

/** An edit leaves most rows as they were, and making all anew takes longer than a frame. @param {Lesion[]} lesions */
function showLesions(lesions) {
  const before = shownRows;
  shownRows = new Map();
  for (const lesion of lesions) {
    const key = JSON.stringify({ ...lesion, runs: null });
    shownRows.set(key, before.get(key) ?? lesionRow(lesion));
  }
  for (const [key, row] of before) if (!shownRows.has(key)) row.remove();
  const list = byId("lesions");
  let next = list.firstChild;
  for (const row of shownRows.values()) {
    if (row === next) next = row.nextSibling;
    else list.insertBefore(row, next);
  }
}

const showResult = remembered((/** @type {ResultState | undefined} */ result) => {
  const totals = result?.totals ?? {};
  const figures = [
    ["Lesions", figure(totals.lesion_count, 0)],
    ["Volume, ml", figure(totals.volume_ml)],
    [uptakeName(result), figure(totals.total_uptake, 0)],
    ["SUVmax", figure(totals.suv_max)],
    ["First mask, ml", figure(result?.first_volume_ml)],
    ["Liver SUVmean", figure(totals.liver_suv_mean)],
  ];
  byId("totals").replaceChildren(
    ...figures.map(([name, text]) => make("div", {}, make("dt", {}, name), make("dd", {}, text))),
  );
  byId("warnings").replaceChildren(...(result?.warnings ?? []).map((text) => make("li", {}, text)));
  showLesions(result?.lesions ?? []);
  byId("no-lesions").hidden = result?.lesions.length !== 0;
});

const showSelected = remembered((/** @type {Lesion | undefined} */ lesion) => {
  document.querySelector("tr.selected")?.classList.remove("selected");
  byId("lesion").hidden = !lesion || lesion.struck;
  if (!lesion) return;
  byId("lesion-title").textContent = [`Lesion ${lesion.number}`, siteOf(lesion)].filter(Boolean).join(" · ");
  byId("lesion-flag").hidden = !lesion.physiological;
  const uptake = `${uptakeName(store.study?.result)} ${figure(lesion.total_uptake)}`;
  const figures = [`SUVmean ${figure(lesion.suv_mean)}`, `SUVpeak ${figure(lesion.suv_peak)}`, uptake];
  byId("lesion-figures").textContent = figures.join(" · ");
  const row = byId(`lesion-${lesion.number}`);
  row.classList.add("selected");
  row.scrollIntoView({ block: "nearest" });
});

export function showSidebar() {
  showResult(store.study?.result);
  showSelected(selectedLesion());
}

/** @param {number} step */
export function stepLesion(step) {
  const lesions = store.study?.result.lesions ?? [];
  const now = lesions.findIndex(({ number }) => number === store.selected);
  const lesion = lesions.at((now < 0 && step < 0 ? -1 : now + step) % lesions.length);
  if (lesion) goTo(lesion);
}

function setTypedThreshold() {
  field("threshold").blur();
  if (field("threshold").value) setThreshold({ [field("threshold-unit").value]: field("threshold").valueAsNumber });
}

byId("set-threshold").addEventListener("click", setTypedThreshold);
byId("threshold").addEventListener("keydown", ({ key }) => key === "Enter" && setTypedThreshold());
