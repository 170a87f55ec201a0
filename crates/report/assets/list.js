// The list of tasks. Its filters and the open runs are kept in the page's address, as in
// `#outcome=won&arm=map&against=listing&task=parser&left-run=3`, so that a view can be linked to and Back undoes it.

/**
 * @typedef {{id: string, number: number, place: number, best: number, means: (?number)[], decides: boolean,
 *   failed: boolean, unsolved: boolean, labels: Object<string, string[]>, row: HTMLTableRowElement}} Entry
 */

const table = byId("heat");
const dialog = byId("runs");
const filters = [...byId("filters").querySelectorAll("[name]")];
const filter = (/** @type {string} */ name) => filters.find((control) => control.name === name);
const initial = new Map(filters.map((control) => [control, control.value]));
const pageSize = Number(table.dataset.page);
/** @type {Entry[]} */
const entries = [...table.tBodies[0].rows].map((row) => ({ ...JSON.parse(row.dataset.task), row }));

let matching = entries;
let shown = pageSize;
let tabStop = table.querySelector("button");
/** @type {?{entry: Entry, left: number, right: number}} */
let opened = null;

const address = () => new URLSearchParams(location.hash.slice(1));
/** The positions of the two arms that "won" and "lost" refer to. */
const pair = () => ["arm", "against"].map((name) => Math.max(0, arms.indexOf(filter(name)?.value)));

/** The address of the list as it is filtered now, with `more` added. */
function addressWith(/** @type {Object<string, string>} */ more = {}) {
  const changed = filters.filter((control) => control.value !== initial.get(control));
  const fields = [...changed.map(({ name, value }) => [name, value]), ...Object.entries(more)];
  return `#${fields.length ? new URLSearchParams(fields) : "tasks"}`;
}

// Filtering, ordering and paging.

function hasOutcome(/** @type {Entry} */ entry, /** @type {string} */ outcome, /** @type {number[]} */ compared) {
  const [ours, theirs] = compared.map((arm) => entry.means[arm]);
  const gap = entry.decides && ours !== null && theirs !== null ? ours - theirs : NaN;
  const outcomes = { won: gap > TIE, lost: gap < -TIE, tied: Math.abs(gap) <= TIE, outside: !entry.decides };
  return outcomes[outcome] ?? entry[outcome];
}

function selectRows() {
  const words = filter("find").value.toLowerCase().split(/\s+/);
  const [outcome, order, compared] = [filter("outcome").value, filter("order").value, pair()];
  const labels = filters.filter((control) => control.dataset.by && control.value);
  matching = entries.filter(
    (entry) =>
      words.every((word) => entry.row.cells[0].textContent.toLowerCase().includes(word)) &&
      (!outcome || hasOutcome(entry, outcome, compared)) &&
      labels.every((control) => entry.labels[control.dataset.by]?.includes(control.value)),
  );
  if (order) matching.sort((a, b) => a[order] - b[order]);
  const isPaired = ["won", "lost", "tied"].includes(outcome);
  armHeadings.forEach((heading, arm) => heading.classList.toggle("compared", isPaired && compared.includes(arm)));
  byId("clear").hidden = addressWith() === "#tasks";
  const said = [
    words.some(Boolean) && `Words: ${filter("find").value.trim()}.`,
    isPaired && `Outcome: ${outcome} by ${arms[compared[0]]} against ${arms[compared[1]]}.`,
    outcome && !isPaired && `Outcome: ${filter("outcome").selectedOptions[0].text.toLowerCase()}.`,
    ...labels.map((control) => `${control.dataset.by}: ${control.value}.`),
  ].filter(Boolean);
  const share = `Only ${matching.length} of the ${entries.length} tasks are listed.`;
  byId("filtered").textContent = matching.length < entries.length ? [share, ...said].join(" ") : "";
  showRows();
}

function showRows() {
  const visible = matching.slice(0, shown);
  table.tBodies[0].replaceChildren();
  for (const { row } of visible) table.tBodies[0].append(Object.assign(row, { hidden: false }));
  byId("shown").textContent = matching.length ? `Showing ${visible.length} of ${matching.length}.` : "No task matches.";
  byId("more").hidden = visible.length === matching.length;
  moveTabStop(tabStop?.isConnected ? tabStop : table.querySelector("button"));
}

function refilter() {
  history.replaceState({ view: addressWith() }, "", addressWith());
  byId("unknown").textContent = "";
  shown = pageSize;
  selectRows();
}

byId("filters").addEventListener("input", refilter);
byId("clear").addEventListener("click", () => {
  for (const control of filters) control.value = initial.get(control);
  refilter();
  filter("find").focus();
});
byId("more").addEventListener("click", () => {
  const next = matching[shown];
  shown *= 4;
  showRows();
  next.row.querySelector("button").focus();
});

// The heat map is one tab stop, within which the arrow keys move.

function moveTabStop(/** @type {?HTMLElement} */ button) {
  if (!button) return;
  tabStop.tabIndex = -1;
  tabStop = button;
  tabStop.tabIndex = 0;
}

table.addEventListener("focusin", (event) => moveTabStop(event.target.closest("button")));
table.addEventListener("keydown", (event) => {
  const cell = event.target.closest("td");
  if (!cell || event.altKey || event.ctrlKey || event.metaKey) return;
  const row = cell.parentElement;
  const next = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: row.previousElementSibling?.cells[cell.cellIndex],
    ArrowDown: row.nextElementSibling?.cells[cell.cellIndex],
    Home: row.cells[1],
    End: row.lastElementChild,
  };
  if (!(event.key in next)) return;
  event.preventDefault();
  next[event.key]?.querySelector("button")?.focus();
});

// Opening a task adds one entry to the history. Moving on to another task, arm or run replaces that entry.

const taskAddress = ({ entry, left, right }, runs = {}) =>
  addressWith({ task: entry.id, left: arms[left], right: arms[right], ...runs });

table.tBodies[0].addEventListener("click", (event) => {
  const cell = event.target.closest("td, th");
  if (!cell) return;
  const [ours, theirs] = pair();
  const clicked = cell.cellIndex - 1;
  const entry = entries.find(({ row }) => row === cell.parentElement);
  const left = clicked < 0 || clicked === theirs ? ours : clicked;
  history.pushState({ fromList: true }, "", taskAddress({ entry, left, right: theirs }));
  followTask();
});

/** Shows another task or arm, with its most telling runs unless `runs` names others. */
async function changeTask(/** @type {Partial<typeof opened>} */ change, runs = {}) {
  history.replaceState(history.state, "", taskAddress({ ...opened, ...change }, runs));
  await followTask();
}

const pressedRuns = () => [...dialog.querySelectorAll("[aria-pressed=true]")];

/** Opens the task that the address names, or closes the dialog if it names none. */
async function followTask() {
  const wanted = address();
  const entry = entries.find(({ id }) => id === wanted.get("task"));
  byId("unknown").textContent = wanted.has("task") && !entry ? `This page has no task “${wanted.get("task")}”.` : "";
  if (!entry) return leaveTask();
  const [left, right] = ["left", "right"].map((side, at) => {
    const named = arms.indexOf(wanted.get(side));
    return named < 0 ? pair()[at] : named;
  });
  const isNew = opened?.entry !== entry;
  const view = (opened = { entry, left, right });
  /** @type {Task} */
  const task = JSON.parse(await stored(entry.number));
  const sides = await sidesOf(task, [left, right], ["left-run", "right-run"].map((name) => wanted.get(name)));
  if (opened !== view) return;
  const place = matching.indexOf(entry);
  byId("task").textContent = entry.id;
  byId("place").textContent = place < 0 ? "" : `${place + 1} of ${matching.length}`;
  byId("previous").disabled = byId("next").disabled = place < 0 || matching.length < 2;
  if (isNew || !byId("sides")) byId("task-body").replaceChildren(...taskParts(task), sides);
  else byId("sides").replaceWith(sides);
  if (!dialog.open) dialog.showModal();
  if (isNew) byId("task-body").scrollTop = 0;
  for (const run of pressedRuns()) run.parentElement.scrollTop = run.offsetTop - run.offsetHeight / 2;
}

/** Closes the dialog, and puts the focus on the row that it showed last. */
function leaveTask() {
  if (!opened) return;
  const { entry, left } = opened;
  opened = null;
  dialog.close();
  shown = Math.max(shown, matching.indexOf(entry) + 1);
  showRows();
  entry.row.cells[left + 1].querySelector("button").focus();
}

for (const [id, by] of [["previous", -1], ["next", 1]]) {
  const neighbour = () => matching.at((matching.indexOf(opened.entry) + by) % matching.length);
  byId(id).addEventListener("click", () => changeTask({ entry: neighbour() }));
}
dialog.addEventListener("change", async ({ target }) => {
  await changeTask({ [target.name]: target.selectedIndex });
  dialog.querySelector(`[name=${target.name}]`).focus();
});
dialog.addEventListener("click", async ({ target }) => {
  const run = target.closest("button.score");
  if (!run) return;
  await changeTask({}, Object.fromEntries([...pressedRuns(), run].map(({ name, value }) => [name, value])));
  pressedRuns().find(({ name }) => name === run.name)?.focus({ preventScroll: true });
});
// The buttons above the task lie outside the part that scrolls.
dialog.firstElementChild.addEventListener("keydown", (event) => {
  const pages = { PageDown: 1, PageUp: -1 }[event.key];
  if (!pages) return;
  event.preventDefault();
  byId("task-body").scrollBy(0, pages * 0.875 * byId("task-body").clientHeight);
});
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (!opened || dialog.open) return;
  if (history.state?.fromList) return history.back();
  history.replaceState({ view: addressWith() }, "", addressWith());
  leaveTask();
});

/**
 * Shows what the address asks for. A link to a heading leaves the filters as they are, and its entry in the history
 * remembers them.
 */
function followAddress() {
  const isView = location.hash.includes("=");
  const view = new URLSearchParams((isView ? location.hash : (history.state?.view ?? addressWith())).slice(1));
  for (const control of filters) {
    control.value = view.get(control.name) ?? initial.get(control);
    if (control.selectedIndex < 0) control.value = initial.get(control);
  }
  history.replaceState({ ...history.state, view: addressWith() }, "");
  if (!opened) shown = pageSize;
  selectRows();
  if (isView && !opened) {
    byId("tasks").scrollIntoView();
    byId("tasks").focus({ preventScroll: true });
  }
  followTask();
}

for (const link of document.querySelectorAll("a[data-outcome]")) {
  link.hash = new URLSearchParams({ ...link.dataset });
  // A browser need not report a link to the address that it is already at.
  link.addEventListener("click", () => link.hash === location.hash && followAddress());
}
for (const tool of document.querySelectorAll("[data-needs-script]")) tool.hidden = false;
addEventListener("popstate", followAddress);
followAddress();
