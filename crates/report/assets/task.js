// Draws one task, with two of its runs side by side. Stored text is only ever set as text, never as markup.
"use strict";

/**
 * @typedef {{title: string, text: ?number}} Folded
 * @typedef {{packet: ?Folded, answer: ?string, failure: ?string, patch: ?{text: ?number},
 *   failed_tests: string[], test_output: ?Folded, facts: string[][], steps: (Folded|string)[],
 *   grades: string[][]}} Story
 * @typedef {{replicate: number, value: ?number, score: string, spent: string, story: ?number}} Run
 * @typedef {{question: string, truth: string, fix: ?number, arms: Run[][], means: (?string)[]}} Task
 */

const byId = (/** @type {string} */ id) => document.getElementById(id);
const armHeadings = [...byId("heat").tHead.rows[0].cells].slice(1);
const arms = armHeadings.map((heading) => heading.dataset.name);
/** Means that are closer than this are a tie, as in the verdict. */
const TIE = 1e-9;

/** @returns {HTMLElement} */
function element(/** @type {string} */ tag, /** @type {string} */ className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Texts are numbered, and stored in compressed chunks that stay unread until one is needed.

/** @type {Map<Element, Promise<string[]>>} */
const inflated = new Map();

/** @returns {Promise<string>} */
async function stored(/** @type {number} */ number) {
  const chunk = [...byId("store").children].findLast((one) => Number(one.dataset.first) <= number);
  if (!inflated.has(chunk)) {
    const bytes = Uint8Array.from(atob(chunk.textContent), (byte) => byte.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    inflated.set(chunk, new Response(stream).json());
  }
  return (await inflated.get(chunk))[number - Number(chunk.dataset.first)];
}

const remark = (/** @type {string} */ text) => element("p", "soft", text);

/** A block of text that the keyboard can scroll. */
function textBlock(/** @type {string} */ text) {
  return Object.assign(element("pre", "", text || "(empty)"), { tabIndex: 0 });
}

/** A git patch, with each file's header reduced to its name and any change of mode. */
function diffBlock(/** @type {string} */ patch) {
  if (!patch) return remark("The run changed no file.");
  const block = Object.assign(element("pre", "diff"), { tabIndex: 0 });
  let inHunk = false;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    if (line.startsWith("diff --git ")) {
      inHunk = false;
      block.append(element("b", "file", line.match(/^diff --git a\/(.*) b\/\1$/)?.[1] ?? line.slice(11)));
    } else if (line.startsWith("@@")) {
      inHunk = true;
      block.append(element("span", "hunk", line));
    } else if (inHunk) {
      block.append(element({ "+": "ins", "-": "del" }[line[0]] ?? "span", "", line || " "));
    } else if (!/^(index|---|\+\+\+) /.test(line)) {
      block.append(element("span", "hunk", line));
    }
  }
  return block;
}

async function storedBlock(/** @type {?number} */ number, draw = textBlock) {
  if (number === null) return remark("Left out to keep this file small. The experiment's folder has it.");
  return draw(await stored(number));
}

/** A line that reads its text from the store when it is first opened. */
function folded(/** @type {(Node|string)[]} */ title, /** @type {?number} */ text, draw = textBlock) {
  const details = element("details", "", element("summary", "", ...title));
  details.addEventListener("toggle", async () => details.append(await storedBlock(text, draw)), { once: true });
  return details;
}

function stepLine(/** @type {Folded|string} */ step) {
  const [, verb, rest] = (step.title ?? step).match(/^(\S*)(.*)$/s);
  const title = [element("b", "", verb), element("code", "", rest)];
  return element("li", "", step.title === undefined ? element("p", "", ...title) : folded(title, step.text));
}

/** What one run was given and did, with its result first. */
async function runParts(/** @type {Run} */ run) {
  const parts = [remark(run.spent)];
  if (run.story === null) return [element("p", "", "Score: ", element("b", "", run.score)), ...parts];
  /** @type {Story} */
  const story = JSON.parse(await stored(run.story));
  const add = (/** @type {string} */ title, /** @type {(HTMLElement|null|false)[]} */ ...nodes) => {
    if (nodes.some(Boolean)) parts.push(element("h4", "eyebrow", title), ...nodes.filter(Boolean));
  };
  const list = (/** @type {string} */ tag, className, /** @type {HTMLElement[]} */ items) =>
    items.length > 0 && element(tag, className, ...items);
  const grade = (/** @type {string[]} */ [grading, score, reason]) =>
    element("p", "grade", `${grading}: `, element("b", "", score), " ", element("span", "soft", reason));
  const { failure, failed_tests, test_output, patch, answer, packet } = story;
  add("Why the run failed", failure !== null && textBlock(failure));
  add("Grades", ...story.grades.map(grade));
  add(
    "Tests that failed",
    list("ul", "tests", failed_tests.map((name) => element("li", "", element("code", "", name)))),
    test_output && folded([test_output.title], test_output.text),
  );
  add("Patch", patch && (await storedBlock(patch.text, diffBlock)));
  add("Answer", answer !== null && textBlock(answer));
  add(
    "Context",
    ...story.facts.map(([label, value]) => element("p", "", element("span", "soft", `${label}: `), value)),
    packet && folded([`The packet, ${packet.title}`], packet.text),
    !packet && story.facts.length === 0 && remark("No packet was handed over."),
  );
  add("Steps", list("ol", "steps", story.steps.map(stepLine)));
  return parts;
}

/** The mean of the scores that `runs` have; `NaN` if they have none. */
function meanOf(/** @type {Run[]} */ runs) {
  const values = runs.map(({ value }) => value).filter((value) => value !== null);
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * The two runs that best show why the arms' means differ: the worst of the lower arm and the best of the higher, from
 * one replicate if that is possible. Level arms show a run without a score, or else their first. An arm that meets
 * itself shows its best run beside its worst.
 * @param {Run[]} left
 * @param {Run[]} right
 * @returns {(Run|undefined)[]}
 */
function tellingPair(left, right) {
  const gap = left === right ? 1 : meanOf(left) - meanOf(right);
  if (!(Math.abs(gap) > TIE)) return [left, right].map((runs) => runs.find(({ value }) => value === null) ?? runs[0]);
  const extremes = (/** @type {Run[]} */ runs, /** @type {number} */ sign) => {
    const scored = runs.filter(({ value }) => value !== null);
    const most = Math.max(...scored.map(({ value }) => sign * value));
    return scored.length ? scored.filter(({ value }) => sign * value === most) : runs;
  };
  const [ours, theirs] = [extremes(left, Math.sign(gap)), extremes(right, -Math.sign(gap))];
  if (left === right) return [ours[0], theirs.at(-1)];
  const partner = (/** @type {Run} */ run) => theirs.find(({ replicate }) => replicate === run.replicate);
  const paired = ours.find(partner);
  return paired ? [paired, partner(paired)] : [ours[0], theirs[0]];
}

/**
 * One side: the choice of arm and replicate, which stays in view, above the chosen run.
 * @param {Task} task
 * @param {"left"|"right"} side
 * @param {number} arm
 * @param {Run|undefined} shown
 */
async function sideOf(task, side, arm, shown) {
  const choice = element("select", "control", ...arms.map((name) => new Option(name, name)));
  Object.assign(choice, { name: side, selectedIndex: arm, ariaLabel: `Arm on the ${side}` });
  const runs = task.arms[arm];
  const button = (/** @type {Run} */ run) =>
    Object.assign(element("button", "score", `Run ${run.replicate}: `, element("b", "", run.score)), {
      name: `${side}-run`,
      value: run.replicate,
      ariaPressed: String(run === shown),
    });
  const header = element("header", "", choice, element("h3", "printed", arms[arm]));
  if (runs.length > 1) {
    const scored = runs.filter(({ value }) => value !== null).length;
    const mean = ["Mean ", element("b", "", task.means[arm]), ` over ${scored} run${scored > 1 ? "s" : ""}`];
    header.append(element("span", "", ...(scored ? mean : ["No score"])), element("div", "", ...runs.map(button)));
  } else if (shown) {
    header.append(element("span", "", "Score: ", element("b", "", shown.score)));
  }
  const body = shown ? await runParts(shown) : [remark("This arm has no run of this task.")];
  return element("article", side, header, remark(armHeadings[arm].title), element("div", "run", ...body));
}

/**
 * The two sides of the dialog, or the one that there is.
 * @param {Task} task
 * @param {number[]} chosen The arms on the left and on the right.
 * @param {(?string)[]} replicates The runs that the reader chose, if any.
 */
async function sidesOf(task, chosen, replicates) {
  const telling = tellingPair(...chosen.map((arm) => task.arms[arm]));
  const sides = arms.length > 1 || task.arms[0].length > 1 ? ["left", "right"] : ["left"];
  const run = (/** @type {number} */ at) =>
    task.arms[chosen[at]].find(({ replicate }) => String(replicate) === replicates[at]) ?? telling[at];
  const parts = await Promise.all(sides.map((side, at) => sideOf(task, side, chosen[at], run(at))));
  return Object.assign(element("div", "", ...parts), { id: "sides" });
}

/** What stands above the two sides. */
function taskParts(/** @type {Task} */ task) {
  const question = Object.assign(element("p", "", task.question), { id: "question", tabIndex: 0 });
  return [
    task.question && question,
    task.truth && Object.assign(remark(task.truth), { id: "truth" }),
    task.fix !== null && Object.assign(folded(["A fix that is known to pass"], task.fix, diffBlock), { id: "fix" }),
  ].filter(Boolean);
}
