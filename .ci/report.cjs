// Uses the pages of report/pages.sh as a reader would: by mouse, by keyboard, on a phone and in print.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium, firefox } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const LAPTOP = { width: 1366, height: 768 };
const PHONE = { width: 390, height: 844 };
const markup = process.env.MARKUP;
/** @type {import("playwright-core").Browser} */
let browser;
/** The tests that need no options of their own share a tab, since opening one takes longer than most of them. */
let shared;
let visits = 0;
// Playwright drives a stock Firefox through WebDriver BiDi, which emulates neither media nor touch, cannot turn
// scripts off, and prints on paper of the wrong size.
const isFirefox = Boolean(process.env.FIREFOX);
// As in Chromium, scroll bars take no room, and a window that is not in front keeps its focus.
const firefoxUserPrefs = { "ui.useOverlayScrollbars": 1, "focusmanager.testmode": true };
before(async () => {
  browser = await (isFirefox
    ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX, firefoxUserPrefs })
    : chromium.launch({ executablePath: process.env.CHROMIUM }));
  shared = await browser.newPage({ hasTouch: true });
});
after(() => browser.close());

/**
 * A test on one page, which also fails on any error or request that the page makes.
 * @param {string} name
 * @param {string} file
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} body
 */
function onPage(name, file, options, body) {
  test(name, { skip: isFirefox && options.javaScriptEnabled === false }, async () => {
    const page = Object.keys(options).length ? await browser.newPage(options) : shared;
    page.setDefaultTimeout(15_000);
    await page.removeAllListeners();
    await page.setViewportSize(LAPTOP);
    await page.emulateMedia({ colorScheme: "light" });
    // A query makes it another document, whatever the tab showed before.
    const url = `${pathToFileURL(file).href}?${++visits}`;
    const faults = [];
    page.on("request", (request) => request.url().split("#")[0] === url || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    await page.goto(url);
    await page.bringToFront();
    await body(page);
    assert.deepEqual(faults, []);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    if (page !== shared) await page.close();
  });
}

/** The lowest WCAG contrast ratio between any visible text and what lies behind it. */
function worstContrast() {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (/** @type {string} */ colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (/** @type {Element} */ node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((c) => c.nodeType === 3 && c.data.trim());
  const texts = [...document.querySelectorAll("body *")].filter((n) => hasText(n) && n.checkVisibility());
  const ratio = (/** @type {Element} */ node) => {
    const { color, fill } = getComputedStyle(node);
    const both = [node instanceof SVGElement ? fill : color, behind(node)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  };
  return { ratio: Math.min(...texts.map(ratio)), page: luminance(behind(document.body)) };
}

const visibleRows = (/** @type {Page} */ page) => page.locator("#heat tbody tr:visible").count();
const listed = (/** @type {Page} */ page) => page.locator("#heat tbody b").allInnerTexts();
const verdictOf = (/** @type {string} */ folder) => JSON.parse(readFileSync(`${folder}/verdict.json`, "utf8"));
const showing = (/** @type {Page} */ page, /** @type {string} */ id) =>
  page.waitForSelector(`dialog[open] #task:text-is('${id}')`);

async function openTask(/** @type {Page} */ page, /** @type {string} */ id) {
  await page.locator("#heat tbody b", { hasText: id }).click();
  await showing(page, id);
}

/** Asserts that the element lies within the window, and that nothing covers its middle. */
async function assertInView(/** @type {Page} */ page, /** @type {string} */ selector) {
  const isInView = await page.locator(selector).evaluate((node) => {
    const { top, bottom, left, right } = node.getBoundingClientRect();
    const isWithin = top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
    return isWithin && node.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  });
  assert.ok(isInView, `${selector} is out of view`);
}

/** Applies the page's rules for print, in a way that every browser allows. */
function asPrinted(/** @type {Page} */ page) {
  return page.evaluate(() => {
    for (const { media } of document.styleSheets[0].cssRules) {
      if (media?.mediaText === "print") media.mediaText = "all";
    }
  });
}

/** Asserts that the first screen holds everything, on a laptop and on a phone, and returns its text. */
async function firstScreen(/** @type {Page} */ page) {
  for (const viewport of [PHONE, LAPTOP]) {
    await page.setViewportSize(viewport);
    for (const part of [".verdict", "#caveats", "#effects", "#setup"]) await assertInView(page, part);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
  }
  return page.innerText("#decision");
}

onPage("the first screen needs no script", "baseline/report.html", { javaScriptEnabled: false }, async (page) => {
  const verdict = verdictOf("baseline");
  const text = await firstScreen(page);
  assert.equal((await page.innerText("#decision h2")).toLowerCase(), verdict.advice.replaceAll("-", " "));
  assert.equal(await page.innerText(".reason"), verdict.reason.replaceAll("`", ""));
  assert.equal(await page.innerText(".next"), `Next: ${verdict.next_step.replaceAll("`", "")}`);
  for (const words of [
    /No model answered/,
    /listing default A list of the files' paths/,
    // The baseline cannot follow a template, so that arm takes no part in the decision.
    /template for reference One fixed text/,
    /built-in searcher baseline, with tools to list, search and read/,
    /40 questions about code, each run 2 times/,
    /The share of the right files that an answer names/,
  ]) {
    assert.match(text, words);
  }
  assert.match(text, /Success\s+[^]*\d+% against \d+% \(.+ points\)/);
  for (const { name, status } of verdict.guards) {
    assert.equal(await page.textContent(`#guard-${name} .pill`), status.replace("-", " "));
  }
  assert.ok(await page.isVisible("#differences svg .dot"));
  assert.equal(await visibleRows(page), 30);
});

onPage("a count of tasks won opens those tasks, and Back undoes each step", "judged/report.html", {}, async (page) => {
  const won = ["t13", "t14", "t15", "t16"];
  await page.locator("#effects a", { hasText: "4 won" }).click();
  await page.waitForSelector("#shown:text-is('Showing 4 of 4.')");
  assert.deepEqual(await listed(page), won);
  await assertInView(page, "#heat");

  await openTask(page, "t14");
  await page.click("#next");
  await showing(page, "t15");
  const address = page.url();
  await page.goBack();
  await page.waitForSelector("dialog", { state: "hidden" });
  assert.deepEqual(await listed(page), won);
  await page.goBack();
  await page.waitForSelector("#shown:text-is('Showing 8 of 8.')");

  await page.goto("about:blank");
  await page.goto(address);
  await showing(page, "t15");
  assert.equal(await page.innerText("#place"), "3 of 4");
  await page.click("#close");
  await page.waitForURL((url) => url.hash === "#outcome=won");
});

onPage("a count of tasks opens them again on a second click", "judged/report.html", {}, async (page) => {
  for (const _ of ["first", "second"]) {
    await page.locator("#differences a", { hasText: "4 won" }).click();
    await page.waitForFunction(() => Math.abs(document.getElementById("tasks").getBoundingClientRect().top) < 2);
    await page.evaluate(() => scrollTo(0, 0));
  }
});

onPage("Back and Forward restore the filters that a heading had", "judged/report.html", {}, async (page) => {
  const lists = (/** @type {number} */ tasks) => page.waitForSelector(`#shown:text-is('Showing ${tasks} of ${tasks}.')`);
  await page.click("nav a[href='#differences']");
  await page.locator("#differences a", { hasText: "4 won" }).click();
  await lists(4);
  await page.click("nav a[href='#cost']");
  await page.waitForURL(/#cost$/);
  await lists(4);
  for (const [steps, tasks] of [[-2, 8], [2, 4]]) {
    await page.evaluate((by) => history.go(by), steps);
    await lists(tasks);
  }
});

onPage("a link to an unknown task says so in view", "baseline/report.html", {}, async (page) => {
  await page.evaluate(() => (location.hash = "task=gone"));
  await page.waitForSelector("text=no task “gone”");
  await assertInView(page, "text=no task “gone”");
});

onPage("Find takes words in any order", "baseline/report.html", {}, async (page) => {
  await page.getByLabel("Find").fill("made  widget17 where");
  assert.deepEqual(await listed(page), ["t17"]);
});

onPage("a lost task opens on the runs that differ, and the address keeps a run", "replicates.html", {}, async (page) => {
  const pressed = () => page.locator("[aria-pressed=true]").allInnerTexts();
  await page.locator("#heat button", { hasText: "97%" }).click();
  await showing(page, "flaky");
  assert.match((await pressed()).join(), /^Run 26: 0%,Run 26: 100%/);
  await assertInView(page, ".left [aria-pressed=true]");
  assert.match(await page.innerText(".left header"), /Mean 96\.7% over 30 runs/);
  assert.match(await page.innerText(".right header"), /Mean 100\.0% over 30 runs/);
  await page.locator(".right button", { hasText: "Run 27" }).click();
  await page.waitForSelector(".right [aria-pressed=true]:focus:has-text('Run 27')");
  await page.reload();
  await showing(page, "flaky");
  assert.match((await pressed()).join(), /^Run 26: .*,Run 27: /);
  await page.click("#next");
  await showing(page, "easy");
  assert.match((await pressed()).join(), /^Run 1: .*,Run 1: /);
});

onPage("long names of arms stay apart and within the page", "replicates.html", {}, async (page) => {
  for (const viewport of [LAPTOP, PHONE]) {
    await page.setViewportSize(viewport);
    const names = await page.locator("#heat thead th + th").evaluateAll((all) =>
      all.map((heading) => {
        const range = document.createRange();
        range.selectNodeContents(heading);
        return range.getBoundingClientRect().toJSON();
      }),
    );
    for (const [at, name] of names.slice(1).entries()) assert.ok(name.left - names[at].right >= 8);
    assert.ok(names.at(-1).right <= viewport.width);
    const labels = await page.locator(".scatter .name").evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 12;
    assert.ok(labels.length === 3 && labels.every((one) => one.left >= 0 && !labels.some((other) => meet(one, other))));
    const score = await page.locator("#cost td").first().boundingBox();
    assert.ok(score.x + score.width <= viewport.width);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
  }
});

onPage("a phone's rows show their questions", "baseline/report.html", {}, async (page) => {
  await page.setViewportSize(PHONE);
  const isShown = await page.locator("#heat tbody th").first().evaluate((cell) => {
    const [range, text] = [document.createRange(), cell.querySelector("b").parentElement.lastChild];
    const end = text.data.indexOf("made?") + 5;
    range.setStart(text, end - 5);
    range.setEnd(text, end);
    const [word, room] = [range, cell].map((part) => part.getBoundingClientRect());
    return word.right <= room.right && word.bottom <= room.bottom;
  });
  assert.ok(isShown);
});

onPage("Page Down scrolls an open task, and not the page behind it", "baseline/report.html", {}, async (page) => {
  await page.setViewportSize({ ...LAPTOP, height: 240 });
  await openTask(page, "t10");
  const behind = await page.evaluate(() => scrollY);
  for (const isFromButton of [false, true]) {
    if (isFromButton) await page.focus("#next");
    await page.locator("#task-body").evaluate((body) => {
      const start = body.scrollTop;
      body.onscrollend = () => (body.dataset.moved = body.scrollTop > start + 100);
      delete body.dataset.moved;
    });
    await page.keyboard.press("PageDown");
    await page.waitForSelector("#task-body[data-moved=true]", { state: "attached" });
    assert.equal(await page.evaluate(() => scrollY), behind);
  }
});

onPage("an open task prints whole, under its arms' names", "repair/report.html", {}, async (page) => {
  await page.setViewportSize({ ...LAPTOP, height: 300 });
  await openTask(page, "r13");
  await asPrinted(page);
  assert.deepEqual([await page.isVisible("dialog"), await page.isVisible("#decision")], [true, false]);
  assert.deepEqual(await page.locator("#sides h3:visible").allInnerTexts(), ["notes", "none"]);
  const [sides, sheet] = await Promise.all(["#sides", "dialog"].map((part) => page.locator(part).boundingBox()));
  assert.ok(sides.y + sides.height <= sheet.y + sheet.height);
});

onPage("a filtered list prints as filtered", "judged/report.html", {}, async (page) => {
  await page.getByLabel("Outcome").selectOption("won");
  await page.locator("#filters").getByLabel("Class").selectOption("c1");
  await asPrinted(page);
  assert.match(await page.innerText("#tasks"), /Only 2 of the 8 tasks are listed\. Outcome: won by notes against none\. Class: c1\./);
});

onPage("the page states only what is so", "failed/report.html", {}, async (page) => {
  const text = await page.textContent("body > main") + await page.textContent("footer");
  const untrue = [/Every run ended on an answer/, /list, search,? /, /\d outside the decision/, /Outside the decision/, /\* marks/];
  assert.deepEqual(untrue.filter((words) => words.test(text)), []);
  assert.match(text, /16 \(8 tasks, 2 arms/);
});

onPage("tasks are filtered by gold file, tier and outcome", "baseline/report.html", {}, async (page) => {
  await page.locator("#filters").getByLabel("Tier").selectOption("tier0");
  assert.equal(await visibleRows(page), 10);
  await page.getByLabel("Gold file").selectOption("part17.py");
  await page.reload();
  assert.deepEqual(await listed(page), ["t17"]);
  await page.click("#clear");
  const { wins, losses, ties } = verdictOf("baseline").comparisons.find(({ arm }) => arm === "map");
  await page.selectOption("[name=arm]", "map");
  for (const [outcome, tasks] of Object.entries({ won: wins, lost: losses, tied: ties })) {
    await page.getByLabel("Outcome").selectOption(outcome);
    assert.match(await page.innerText("#shown"), tasks ? new RegExp(` of ${tasks}\\.`) : /No task matches/);
  }
});

onPage("two arms stand side by side under their names", "baseline/report.html", {}, async (page) => {
  await page.getByLabel("Order").selectOption("place");
  await page.locator("#heat tbody tr").first().locator("button").nth(2).click();
  await showing(page, "t10");
  assert.ok((await page.innerText("#question")).includes(markup));
  const names = () => page.locator("#sides select").evaluateAll((all) => all.map((one) => one.value));
  assert.deepEqual(await names(), ["template", "listing"]);
  const [left, right] = await Promise.all([".left", ".right"].map((side) => page.locator(side).boundingBox()));
  assert.ok(left.y === right.y && left.x + left.width <= right.x && left.width > 550);

  assert.match(await page.innerText(".left"), /mechanical: 100%[^]*part10\.py[^]*Searched for /);
  for (const hasText of ["The packet", /^Read /]) {
    const folded = page.locator(".left details", { has: page.locator("summary", { hasText }) }).first();
    await folded.locator("summary").click();
    assert.ok((await folded.locator("pre").innerText()).includes(markup));
  }
  assert.equal(await page.locator("img").count(), 0);

  await page.setViewportSize({ ...LAPTOP, height: 360 });
  const scrolled = () => page.locator("#task-body").evaluate((body) => body.scrollTop);
  await page.locator("#task-body").evaluate((body) => body.scrollTo(0, body.scrollHeight));
  assert.ok((await scrolled()) > 200);
  for (const side of [".left", ".right"]) await assertInView(page, `${side} select`);
  await page.selectOption("[name=right]", "map");
  await page.waitForSelector(".right:has-text('A map of the files')");
  await page.click("#next");
  await showing(page, "t11");
  assert.deepEqual([await scrolled(), await names()], [0, ["template", "map"]]);
});

onPage("a model's markup stays text", "markup/report.html", {}, async (page) => {
  await openTask(page, "t10");
  assert.equal(await page.locator("#sides pre").first().innerText(), `part10.py ${markup}`);
  assert.equal(await page.locator("img").count(), 0);
  await page.keyboard.press("Escape");
  await page.waitForSelector("#heat button:focus");
  await page.evaluate(() => scrollTo(0, 0));
  assert.match(await firstScreen(page), /^Invalid\s+All 16 answers are identical[^]*Do not act on these figures/);
});

onPage("a repair shows its diff, its failed tests and its steps", "repair/report.html", {}, async (page) => {
  assert.match(await firstScreen(page), /Bugs fixed\s+too uncertain to say\s+75% against 25%[^]*tests pass after/);
  await openTask(page, "r13");
  const [removed, added] = await page.locator(".left .diff :is(del, ins)").allInnerTexts().then((all) => all.slice(-2));
  assert.match(removed, /^-.*"widget13"/);
  assert.match(added, /^\+.*"gadget13"/);
  assert.equal(await page.innerText(".left .diff .file"), "part13.py");
  assert.equal(await page.locator(".left .tests").count(), 0);
  assert.match(await page.innerText(".right .tests"), /test_13/);
  await page.getByText("What the tests printed").click();
  await page.waitForSelector(".right pre:has-text('AssertionError')");
  const steps = await page.locator(".left .steps li").allInnerTexts();
  assert.deepEqual(steps.slice(2), ["Read part13.py", "Ran sed -i s/widget/gadget/ part13.py", "Reply"]);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(verdictOf("repair").trajectory.notes.never_reached, 0);
});

onPage("an amendment is on the first screen", "amended/report.html", {}, async (page) => {
  assert.match(await firstScreen(page), /amended after runs began.*0\.05.*the budget shrank.*The verdict before it was/);
  await page.click("#caveats a:text-is('plan-changed')");
  await assertInView(page, "#guard-plan-changed");
});

onPage("failed runs are on the first screen, and can be found", "failed/report.html", {}, async (page) => {
  assert.match(await firstScreen(page), /^1 run failed by the arm's own doing.*1 of 8 runs under notes got no score/m);
  assert.match(await page.innerText("#caveats"), /1 of 16 runs reported no tokens/);
  await page.getByLabel("Outcome").selectOption("failed");
  assert.deepEqual((await listed(page)).sort(), ["t11", "t13"]);
  await openTask(page, "t11");
  assert.match(await page.innerText(".left"), /no score[^]*Why the run failed[^]*overloaded/i);
});

onPage("a judge's grade and reply stand beside the mechanical grade", "judged/report.html", {}, async (page) => {
  assert.match(await page.innerText("#slices"), /By grading[^]*mechanical[^]*kind #1/);
  await openTask(page, "t17");
  assert.match(await page.innerText(".left"), /mechanical: 0%[^]*kind #1: 100% It is close enough\. Criteria: found\./);
});

onPage("prices give cost figures that are defined and agree", "judged/report.html", {}, async (page) => {
  const { arm_costs, arm_means, cost } = verdictOf("judged");
  assert.match(await firstScreen(page), /Cost\s+4\d% less/);
  const table = page.getByRole("region", { name: "Arms" });
  const header = await table.locator("thead th").allInnerTexts();
  const row = await table.locator("tr:has(th:text-is('notes')) > *").allInnerTexts();
  const perSolved = arm_costs.notes / arm_means.notes;
  assert.equal(row[header.indexOf("Cost a run")], `$${arm_costs.notes.toPrecision(2)}`);
  assert.equal(row[header.indexOf("Cost per solved task")], `$${perSolved.toPrecision(2)}`);
  assert.equal(cost.arms.notes.cost_per_correct, perSolved);
  const defined = await page.locator(".terms dt").allInnerTexts();
  for (const name of header.slice(2)) assert.ok(defined.includes(`${name}.`), name);
  const [notes, none] = await Promise.all(
    ["notes", "none"].map((arm) => page.locator(`.scatter svg svg:has(text:text-is('${arm}')) circle`).boundingBox()),
  );
  assert.ok(notes.x < none.x && notes.y < none.y);
  assert.match(await page.innerText("#delivery"), /Packets[^]*Tool calls[^]*Read/);
});

onPage("each section has its effects, and each run its sections", "sections/report.html", {}, async (page) => {
  assert.match(await firstScreen(page), /With the section Layout/);
  assert.deepEqual(await page.locator(".sections > div > p > b").allInnerTexts(), ["Layout", "Rumours", "Style"]);
  const dots = await page.locator(".sections .dot").evaluateAll((all) => all.map((dot) => dot.cx.baseVal.value));
  const [layoutScore, layoutCost, rumoursScore, rumoursCost] = dots;
  assert.ok(layoutScore > rumoursScore && layoutCost < rumoursCost, `${dots}`);
  await openTask(page, "t14");
  assert.match(await page.innerText(".left"), /Sections: Layout/);
  assert.doesNotMatch(await page.innerText(".right"), /Sections: Layout/);
});

onPage("the keyboard alone is enough", "baseline/report.html", {}, async (page) => {
  const focusIn = (selector) => page.evaluate((s) => !!document.activeElement.closest(s), selector);
  for (let tabs = 0; !(await focusIn("#heat")); tabs++) {
    assert.ok(tabs < 50);
    await page.keyboard.press("Tab");
  }
  const ids = await listed(page);
  for (const key of ["ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await showing(page, ids[1]);
  assert.equal(await page.inputValue("[name=left]"), "map");
  for (const key of ["Shift+Tab", "Shift+Tab", "Enter"]) await page.keyboard.press(key);
  await showing(page, ids[2]);
  await page.keyboard.press("Escape");
  await page.waitForSelector(`#heat tr:has(b:text-is('${ids[2]}')) button:focus`);
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  assert.equal(await visibleRows(page), 40);
});

for (const file of ["repair/report.html", "sections/report.html", "gate.html"]) {
  onPage(`${file} is legible in light and dark, and on a phone`, file, {}, async (page) => {
    await page.setViewportSize({ width: 360, height: 720 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await page.locator("#heat button").first()[isFirefox ? "click" : "tap"]();
    await page.waitForSelector("dialog[open]");
    const { x, width } = await page.locator(".left").boundingBox();
    assert.ok(x >= 0 && x + width <= 360 && width > 300);
    for (const colorScheme of ["light", "dark"]) {
      if (isFirefox) await page.evaluate((to) => (document.documentElement.style.colorScheme = to), colorScheme);
      else await page.emulateMedia({ colorScheme });
      const { ratio, page: lightness } = await page.evaluate(worstContrast);
      assert.ok(ratio >= 4.5, `contrast ${ratio} in ${colorScheme}`);
      assert.equal(lightness > 0.5, colorScheme === "light");
    }
  });
}

onPage("the gate's page prints in light, without controls", "gate.html", {}, async (page) => {
  await page.emulateMedia({ colorScheme: "dark" });
  const { lead, held_out } = JSON.parse(readFileSync("gate.json", "utf8"));
  assert.match(await firstScreen(page), /oracle tested The best of these arms for each task/);
  const shown = await page.innerText("#oracle");
  for (const gain of [lead.listing, held_out.listing]) assert.ok(shown.includes((100 * gain).toFixed(1)), shown);
  if (!isFirefox) {
    const sheets = (await page.pdf()).toString("latin1").match(/\/Type \/Page\b/g).length;
    assert.ok(sheets >= 2 && sheets <= 6, `${sheets} sheets`);
  }
  await asPrinted(page);
  assert.equal(await page.locator("nav:visible, .control:visible").count(), 0);
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "light");
});

onPage("any of 10,000 runs can be found", "large.html", {}, async (page) => {
  assert.equal(await page.innerText("#shown"), "Showing 30 of 5000.");
  await page.getByLabel("Order").selectOption("best");
  assert.deepEqual(await page.locator("#heat tbody tr").nth(29).locator("button").allInnerTexts(), ["0%", "0%"]);
  await page.getByLabel("Find").fill("T4998");
  assert.equal(await visibleRows(page), 1);
  await page.locator("#heat button").last().click();
  assert.match(await page.innerText(".left"), /100%/);
});
