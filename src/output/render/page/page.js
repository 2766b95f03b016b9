// Selects, steps and searches. Every picture comes finished from the program; nothing is drawn here.

/**
 * @typedef {object} Moment The state after a step, or the initial one.
 * @property {string} summary
 * @property {string} context
 * @property {[string, string, string][]} changes Each with its old and new value.
 * @property {[string, string][]} values The attributes that differ from the moment before.
 * @property {string | null} formula
 * @property {{ node: string | null, place: string, count: number }[]} tokens
 * @property {string[]} edges
 * @property {[string, string][]} stubs Those with a token inside, each with the plug-in that has it.
 * @property {string[]} messages
 * @property {number | null} line That of the step's message or transition in a diagram.
 * @property {string[]} states The active ones of the state diagrams, innermost first.
 * @property {string[]} culprits The nodes that a finding is about, at its last moment.
 *
 * @typedef {object} Run
 * @property {string} title
 * @property {string[]} details
 * @property {string[] | null} cause For a finding: what is wrong after the last step.
 * @property {number | null} loop_start The steps after this one repeat for ever.
 * @property {string} chart
 * @property {Moment[]} moments
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** Those of the nodes, edges or maps that have a picture. @param {(string | null)[]} ids */
const drawn = (ids) => ids.flatMap((id) => document.getElementById(id ?? "") ?? []);
/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @type {{ values: [string, string][], runs: Record<string, Run | undefined> }} */
const data = JSON.parse(element("data").textContent ?? "");
const slider = /** @type {HTMLInputElement} */ (element("slider"));
const search = /** @type {HTMLInputElement} */ (element("search"));
const token = all(".token", /** @type {HTMLTemplateElement} */ (element("token")).content)[0];
const root = document.documentElement;
const ZOOM_STEP = 1.25;
const ADDRESS_DELAY_MS = 200;
const SCROLL_STEP = 120;
/** Between the edge of the chart and what is brought into view. */
const VIEW_MARGIN = 10;
const main = all("main")[0];
const hasDiagrams = all(".diagram").length > 0;
let [runId, position, zoom, addressTimer] = ["", 0, 1, 0];
/** How the reader left the overview. @type {{ id: string, top: number, open: HTMLElement[], focus: Element | null } | undefined} */
let overview;
let sectionId = "findings";

/** Shows what the address names: a section, or a run and a step, as in `#test-3/7`. */
function route() {
  clearTimeout(addressTimer);
  const [id, step] = location.hash.slice(1).split("/");
  const run = Object.hasOwn(data.runs, id) ? data.runs[id] : undefined;
  if (run && !runId) {
    overview = { id: sectionId, top: main.scrollTop, open: all("#maps details[open]"), focus: document.activeElement };
  }
  runId = run ? id : "";
  document.body.classList.toggle("playing", !!run);
  element("player").hidden = !run;
  all("[aria-current]").forEach((link) => link.removeAttribute("aria-current"));
  if (run) openRun(run, Number.parseInt(step) || 0);
  else showSection(id || "findings");
}

/** Coming back from a run, the reader finds the page as it was. @param {string} id */
function showSection(id) {
  showOnMaps([]);
  sectionId = id;
  if (overview) all("#maps details").forEach((map) => map.toggleAttribute("open", overview?.open.includes(map)));
  if (overview?.id === id) {
    main.scrollTop = overview.top;
    /** @type {HTMLElement | null} */ (overview.focus)?.focus({ preventScroll: true });
  } else {
    document.getElementById(id)?.scrollIntoView();
  }
  overview = undefined;
}

/** @param {Run} run @param {number} step */
function openRun(run, step) {
  const link = all(`#runs [href="#${runId}"]`)[0];
  link.setAttribute("aria-current", "true");
  link.scrollIntoView({ block: "nearest" });
  element("title").textContent = run.title;
  element("about").textContent = run.details.join("\n");
  element("cause").textContent = [run.title, ...(run.cause ?? [])].join("\n");
  element("chart").innerHTML = run.chart;
  element("chart").focus();
  const rows = all("#chart .step");
  if (run.cause) rows.at(-1)?.classList.add("violating");
  if (run.loop_start !== null) rows.slice(run.loop_start + 1).forEach((row) => row.classList.add("violating"));
  slider.max = String(run.moments.length - 1);
  go(step);
}

/** @param {number} step */
function go(step) {
  const run = data.runs[runId];
  if (!run) return;
  position = Math.max(0, Math.min(step, run.moments.length - 1));
  const past = run.moments.slice(0, position + 1);
  const moment = past[position];
  // Browsers refuse to change the address as fast as a held key repeats.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(noteStep, ADDRESS_DELAY_MS);
  slider.value = String(position);
  element("position").textContent = `step ${position} of ${slider.max}`;
  element("summary").textContent = moment.summary;
  element("context").textContent = moment.context;
  element("formula").textContent = moment.formula ?? "none for this step";
  element("cause").hidden = !run.cause || past.length < run.moments.length;
  fill("messages", moment.messages.map((message) => [message]));
  fill("changes", moment.changes.map(([name, before, after]) => [name, before, "→", after]));
  fill("tokens", moment.tokens.map(({ place, count }) => [place, String(count)]));
  fill("values", [...new Map([...data.values, ...past.flatMap(({ values }) => values)])]);
  element("inspector").scrollTop = 0;
  all("#chart .current").forEach((row) => row.classList.remove("current"));
  const row = all("#chart .step")[position];
  row.classList.add("current");
  follow(row);
  showOnMaps(past);
}

/** Puts the step into the address, unless the reader has just gone elsewhere. */
function noteStep() {
  if (location.hash.split("/")[0] === `#${runId}`) history.replaceState(null, "", `#${runId}/${position}`);
}

/** Brings as much into the chart's view as fits: all lifelines, the step's events, its first words.
 * A step without events shows its summary. @param {Element} row */
function follow(row) {
  const chart = element("chart");
  const events = all(".events:not(:empty)", row);
  const words = all(".events text", row).slice(0, 1);
  for (const part of [...all(".row", row), ...events, ...words]) part.scrollIntoView({ block: "nearest" });
  chart.scrollLeft = 0;
  // Each of these in turn moves the view no further than it must, so the later ones win.
  const lastLifeline = all("#chart .heads .frame").slice(-1);
  for (const part of events.length > 0 ? [...lastLifeline, ...events, ...words] : []) {
    const [box, left] = [part.getBoundingClientRect(), chart.getBoundingClientRect().left];
    const tooFarRight = Math.max(0, box.right + VIEW_MARGIN - left - chart.clientWidth);
    chart.scrollLeft += Math.min(tooFarRight, box.left - VIEW_MARGIN - left);
  }
  pinLifelineHeads();
}

/** @param {string} table @param {string[][]} rows */
function fill(table, rows) {
  const body = document.createElement("tbody");
  for (const cells of rows) {
    const row = body.insertRow();
    cells.forEach((text) => (row.insertCell().textContent = text));
  }
  element(table).replaceChildren(body);
}

/** Marks the paths taken so far, and puts the tokens of the last moment on their nodes. @param {Moment[]} past */
function showOnMaps(past) {
  all(".token, .trail > *").forEach((mark) => mark.remove());
  all(".occupied, .culprit, .taken, .now").forEach((node) => node.classList.remove("occupied", "culprit", "taken", "now"));
  const now = past.at(-1);
  if (!now) return;
  drawn([...now.stubs.map(([stub]) => stub), ...now.states]).forEach((it) => it.classList.add("occupied"));
  new Set(past.map(({ line }) => line)).forEach((line) => arrows(line).forEach((arrow) => arrow.classList.add("taken")));
  arrows(now.line).forEach((arrow) => arrow.classList.add("now"));
  drawn(now.culprits).forEach((node) => node.classList.add("culprit"));
  for (const edge of drawn([...new Set(past.flatMap(({ edges }) => edges))])) {
    const copy = /** @type {Element} */ (edge.cloneNode(true));
    copy.removeAttribute("id");
    copy.classList.toggle("now", now.edges.includes(edge.id));
    edge.parentElement?.querySelector(".trail")?.append(copy);
  }
  const nodes = drawn([...new Set(now.tokens.map(({ node }) => node))]);
  for (const node of nodes) {
    const total = now.tokens.reduce((sum, it) => sum + (it.node === node.id ? it.count : 0), 0);
    const number = /** @type {Node} */ (node.appendChild(token.cloneNode(true)).lastChild);
    number.textContent = total > 1 ? String(total) : "";
  }
  for (const target of hasDiagrams ? inDiagrams(past) : onMaps(past)) reveal(target, "nearest");
}

/** The messages or transitions on a line of a diagram. @param {number | null} line */
const arrows = (line) => (line === null ? [] : all(`.arrow[data-line="${line}"]`));

// What is brought into view, the most important last. It depends only on the steps, so an address shows the same to all.

/** @param {Moment[]} past */
function inDiagrams(past) {
  const arrow = arrows(past.findLast(({ line }) => arrows(line).length > 0)?.line ?? null).slice(0, 1);
  return [...drawn(past[past.length - 1].states).slice(0, 1), ...arrow, ...arrow.flatMap((it) => all("text", it))];
}

/** @param {Moment[]} past */
function onMaps(past) {
  const latest = Math.max(0, past.findLastIndex(({ edges }) => drawn(edges).length > 0));
  const { edges, tokens } = past[latest];
  const arrived = tokens.filter(({ node }) => !past[latest - 1]?.tokens.some((it) => it.node === node));
  const culprits = drawn(past[past.length - 1].culprits);
  return [...drawn(edges).slice(-1), ...drawn(arrived.map(({ node }) => node)).slice(0, 1), ...culprits.slice(0, 1)];
}

/** Opens the map that is or holds the target. @param {Element} target @param {ScrollLogicalPosition} block */
function reveal(target, block) {
  const map = target.closest("details");
  map?.setAttribute("open", "");
  if (map && map.offsetHeight < main.offsetHeight) map.scrollIntoView({ block: "nearest" });
  target.scrollIntoView({ block, inline: "nearest" });
}

/** Goes to the nodes or maps. Of a stub's plug-ins, those with a token win. @param {string[]} ids @param {string} from */
function enter(ids, from) {
  const occupied = data.runs[runId]?.moments[position].stubs.filter(([stub]) => stub === from).map(([, map]) => map) ?? [];
  all(".entered").forEach((entered) => entered.classList.remove("entered"));
  for (const target of drawn(occupied.length > 0 ? occupied : ids).reverse()) {
    target.classList.add("entered");
    reveal(target, target instanceof HTMLDetailsElement ? "start" : "center");
  }
}

function pinLifelineHeads() {
  const chart = element("chart");
  const scale = chart.querySelector("svg")?.getScreenCTM()?.d ?? 1;
  chart.querySelector(".heads")?.setAttribute("transform", `translate(0 ${Math.max(0, chart.scrollTop / scale - 12)})`);
}

/** Hides the rows that lack one of the words typed. @param {HTMLInputElement} input */
function filter(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  const list = element(input.dataset.filters ?? "");
  list.scrollTop = 0;
  for (const row of all("[data-keys]", list)) {
    const text = `${row.textContent} ${row.dataset.keys}`.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

/** Opens the next or previous run among those listed. @param {number} offset */
function openNeighbour(offset) {
  const links = all('#runs a:not([hidden], [href="#findings"])');
  links[links.findIndex((link) => link.hasAttribute("aria-current")) + offset]?.click();
}

/** @param {number} factor */
function setZoom(factor) {
  zoom = Math.max(0.1, Math.min(factor, 8));
  root.style.setProperty("--zoom", String(zoom));
}

/** @type {Record<string, (() => void) | undefined>} */
const keys = {
  n: () => openNeighbour(1),
  p: () => openNeighbour(-1),
  "/": () => search.select(),
  "+": () => setZoom(zoom * ZOOM_STEP),
  "-": () => setZoom(zoom / ZOOM_STEP),
  0: () => setZoom(1),
};
/** @type {typeof keys} */
const playerKeys = {
  ArrowRight: () => go(position + 1),
  ArrowLeft: () => go(position - 1),
  Home: () => go(0),
  End: () => go(Infinity),
  Escape: () => (location.hash = sectionId),
};
/** @param {string} key */
const action = (key) => keys[key] ?? (runId ? playerKeys[key] : undefined);

/** @param {Element} target */
function activate(target) {
  const control = /** @type {HTMLElement | null} */ (target.closest("button, [data-opens]"));
  const { key, opens, search: words } = control?.dataset ?? {};
  const row = /** @type {HTMLElement | null} */ (target.closest("#chart .step"));
  if (key) action(key)?.();
  if (opens) enter(opens.split(" "), control?.id ?? "");
  if (words) filter(Object.assign(search, { value: words }));
  if (row) go(all("#chart .step").indexOf(row));
}

addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  if (target === search && event.key === "Enter") {
    search.blur();
    all("#runs a:not([hidden])")[0]?.click();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("[type=search]")) return;
  if (event.key === "Enter" && target.matches(".node")) activate(target);
  const sideways = event.shiftKey && { ArrowLeft: -SCROLL_STEP, ArrowRight: SCROLL_STEP }[event.key];
  const run = sideways ? () => (target.closest(".sheet") ?? element("chart")).scrollBy(sideways, 0) : action(event.key);
  if (run) event.preventDefault();
  run?.();
});
addEventListener("click", (event) => activate(/** @type {Element} */ (event.target)));
addEventListener("input", ({ target }) => (target === slider ? go(slider.valueAsNumber) : filter(/** @type {HTMLInputElement} */ (target))));
addEventListener("hashchange", route);
addEventListener("resize", () => go(position));
element("chart").addEventListener("scroll", pinLifelineHeads);
element("theme").addEventListener("click", () => {
  const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = isDark ? "light" : "dark";
});
route();
