// The state of the review, and what each key does. The page moves on only once a verdict is saved.

import { askSpecies, titleOf } from "./naming.js";
import * as player from "./player.js";
import { ask, askOverview } from "./server.js";
import { COLUMNS, SCREENFUL, byId, draw, examplePicture, isSeen, onScreen, pictureAt, rowsToSave, tell, tiles, warn, wordsFor } from "./view.js";

const STEPS_TO_UNDO = 200;
const AROUND_A_CALL_SECONDS = 0.3;
const NOT_TAKEN = "A key came before the clip was ready, and was not taken.";
const form = byId("choice");
const state = {
  overview: null,
  choice: null,
  rows: [],
  skipped: [],
  history: [],
  place: 0, // Of the current row on the screen.
  marks: new Map(), // The grid's verdicts that are still to be saved, by row.
  isGrid: false,
  playsAtOnce: true,
  showsHigh: false,
  exampleNumber: 0,
  isBusy: false,
  wasHurried: false, // Whether a key came while it was busy.
};
const current = () => state.rows[state.place];

// Send any verdicts and get the next rows. It gives whether that worked.
async function step({ said = [], again = [], skipped = state.skipped, choice = state.choice } = {}) {
  state.isBusy = true;
  if (said.length) tell("Saving…");
  try {
    const answer = await ask("/table/step", { choice, said, again, skipped, count: 2 * SCREENFUL });
    Object.assign(state, answer, { skipped, choice });
    warn("");
    return true;
  } catch (error) {
    warn(said.length ? `NOT SAVED. ${error.message} Then give the verdict again.` : error.message);
    tell(said.length ? "Not saved." : "");
    return false;
  } finally {
    state.isBusy = false;
  }
}

async function showNew() {
  state.place = 0;
  if (state.wasHurried) tell(`${byId("status").textContent} ${NOT_TAKEN}`);
  state.wasHurried = false;
  remember();
  await show(!state.isGrid);
}

async function show(mayPlay) {
  player.stop();
  const isDrawn = await draw(state);
  // A browser plays nothing before the first key or click.
  if (isDrawn && mayPlay && state.playsAtOnce && navigator.userActivation?.hasBeenActive) playMarked();
}

async function save(said) {
  const rows = said.map(({ row }) => state.rows.find((each) => each.row === row));
  // Another tab may judge a row before this one undoes it.
  const before = rows.map(({ row, said: old }, at) => ({
    ...(old?.is_own ? old : { verdict: "undone" }),
    row,
    only_if: said[at].verdict,
  }));
  const seen = state.choice.queue === "reviewed" ? onScreen(state).map(({ row }) => row) : [];
  if (!(await step({ said, skipped: [...state.skipped, ...seen] }))) return;
  said.forEach(({ row }) => state.marks.delete(row));
  const wasSaved = ({ row }) => !state.overtaken.includes(row);
  const saved = { said: said.filter(wasSaved), before: before.filter(wasSaved) };
  if (saved.said.length) state.history = [...state.history, saved].slice(-STEPS_TO_UNDO);
  const name = titleOf(state.overview.species[rows[0].kind]);
  const what = said.length > 1 || !saved.said.length ? `${saved.said.length} verdicts` : `${name}: ${wordsFor(state, said[0])}`;
  tell(`Saved ${what}.${overtakenText()}`);
  await showNew();
}

function overtakenText() {
  return state.overtaken.length ? ` Left as they are, having been judged elsewhere meanwhile: ${state.overtaken.length}.` : "";
}

// Nothing can be judged until it is on the screen.
function canJudge() {
  if (!current()) return false;
  if (!state.isBusy && isSeen(state, state.place)) return true;
  const hasFailed = !state.isBusy && pictureAt(state, state.place).hasFailed;
  tell(hasFailed ? "This clip cannot be judged. Press S to skip it." : NOT_TAKEN);
  return false;
}

function judge(verdict, { isForAll = false, instead = "" } = {}) {
  if (!canJudge()) return;
  const markOf = ({ row, kind }) =>
    state.overview.species[kind][0] === instead ? { row, verdict: "right" } : { row, verdict, instead };
  if (!state.isGrid) return save([markOf(current())]);
  onScreen(state).forEach((row, place) => {
    if (!isSeen(state, place) || !(isForAll ? row.kind === current().kind : row === current())) return;
    state.marks.delete(row.row); // So that it is the last.
    state.marks.set(row.row, markOf(row));
  });
  tell("Not saved yet. Enter saves the screenful, with those that have no mark as right.");
  move(isForAll ? 0 : 1);
}

function marksOnScreen() {
  const shown = state.isGrid ? onScreen(state).map(({ row }) => row) : [];
  return [...state.marks.keys()].filter((row) => shown.includes(row));
}

function move(by) {
  const place = state.place + by;
  const hasMoved = by !== 0 && place >= 0 && place < onScreen(state).length;
  if (hasMoved) state.place = place;
  show(hasMoved);
}

function playMarked() {
  const { start, end, band } = current(), spare = band ? AROUND_A_CALL_SECONDS : 0;
  player.play(pictureAt(state, state.place), start - spare, end + spare);
}

const actions = {
  right: (isForAll) => judge("right", { isForAll }),
  wrong: (isForAll) => judge("wrong", { isForAll }),
  unsure: (isForAll) => judge("unsure", { isForAll }),
  async other(isForAll) {
    if (!current()) return;
    const { names, species } = state.overview;
    const instead = await askSpecies(names, new Set(species.map(([code]) => code)));
    if (!instead) return;
    if (!names.some(([code]) => code === instead)) names.push([instead, ""]);
    await judge("wrong", { isForAll, instead });
  },
  saveScreen() {
    if (!state.isGrid || !current()) return;
    const isReady = (_, place) => isSeen(state, place) || pictureAt(state, place).hasFailed;
    if (!onScreen(state).every(isReady)) return tell(NOT_TAKEN);
    const rows = rowsToSave(state);
    if (!rows.length) return actions.skip(true);
    const unmarked = ({ row, said }) => ({ verdict: "right", ...said, row, only_if: said?.verdict ?? "" });
    return save(rows.map((row) => state.marks.get(row.row) ?? unmarked(row)));
  },
  async skip(isForAll) {
    if (!current()) return;
    const rows = (isForAll ? onScreen(state) : [current()]).map(({ row }) => row);
    if (!(await step({ skipped: [...state.skipped, ...rows] }))) return;
    rows.forEach((row) => state.marks.delete(row));
    tell(`Skipped ${rows.length}, with no verdict.`);
    state.place = isForAll ? 0 : Math.max(Math.min(state.place, onScreen(state).length - 1), 0);
    await show(!state.isGrid);
  },
  async undo() {
    const last = state.history.at(-1), mark = marksOnScreen().at(-1);
    if (state.marks.delete(mark)) {
      tell("Took back a mark.");
      return change({ place: state.rows.findIndex(({ row }) => row === mark) });
    }
    if (!last) return;
    const again = last.said.map(({ row }) => row);
    const skipped = state.skipped.filter((row) => !again.includes(row));
    if (!(await step({ said: last.before, again, skipped }))) return;
    state.history.pop();
    const undone = last.said.filter(({ row }) => !state.overtaken.includes(row));
    tell(`Took back ${undone.length === 1 ? `“${wordsFor(state, undone[0])}”` : `${undone.length} verdicts`}.${overtakenText()}`);
    for (const { row, verdict, instead } of undone) {
      if (state.isGrid && verdict !== "right") state.marks.set(row, { row, verdict, instead });
    }
    await showNew();
  },
  play: () => (player.isPlaying() ? player.stop() : current() && playMarked()),
  playContext: () => current() && player.play(pictureAt(state, state.place)),
  playExample: () => current() && player.play(examplePicture),
  nextExample: () => change({ exampleNumber: state.exampleNumber + 1 }),
  toggleHigh: () => change({ showsHigh: !state.showsHigh }),
  togglePlaying() {
    change({ playsAtOnce: !state.playsAtOnce });
    tell(state.playsAtOnce ? "Each clip now plays at once." : "Clips now play only when asked.");
  },
  toggleGrid() {
    state.rows.unshift(...state.rows.splice(state.place, 1));
    change({ isGrid: !state.isGrid, place: 0 });
  },
  narrow: () => form.elements.queue.focus(),
  help: () => byId("help").showModal(),
};
const KEYS = {
  y: "right", n: "wrong", u: "unsure", o: "other", 1: "right", 2: "wrong", 3: "unsure", 4: "other",
  enter: "saveScreen", s: "skip", z: "undo", " ": "play", c: "playContext", e: "playExample",
  x: "nextExample", h: "toggleHigh", a: "togglePlaying", g: "toggleGrid", f: "narrow", "?": "help",
};
const MOVES = { arrowleft: -1, arrowright: 1, arrowup: -COLUMNS, arrowdown: COLUMNS };

function change(settings) {
  Object.assign(state, settings);
  remember();
  show(false);
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (document.querySelector("dialog[open]")) return;
  if (form.contains(event.target)) {
    if (key !== "enter" && key !== "escape") return;
    event.preventDefault();
    return event.target.blur();
  }
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  const isButtons = event.target.matches("button") && (key === "enter" || key === " ");
  if (isBrowsers || isButtons || !(key in KEYS || key in MOVES)) return;
  event.preventDefault();
  if (key in MOVES) return state.isGrid && !state.isBusy && move(MOVES[key]);
  // A key that is held down must not judge what nobody has heard.
  if (!event.repeat) act(KEYS[key], event.shiftKey);
}

// A name may be typed at any time, or else its letters would be taken for keys.
function act(action, isForAll) {
  if (state.isBusy && action !== "other") state.wasHurried = true;
  else actions[action](isForAll);
}

async function onChoice() {
  if (!form.reportValidity()) return;
  const choice = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  if (choice.queue !== state.choice?.queue && state.choice) {
    delete choice.size;
    form.elements.size.value = "";
  }
  const size = state.overview.sizes[choice.queue];
  byId("size-field").hidden = !size;
  byId("size-name").textContent = choice.queue === "sample" ? "Of each species" : "In all";
  form.elements.size.placeholder = size ?? "";
  if (await step({ choice, skipped: [] })) await showNew();
}

// Another tab may have judged these rows meanwhile.
async function catchUp() {
  if (state.isBusy || !state.choice || !byId("trouble").hidden) return;
  if (document.querySelector("dialog[open]")) return;
  const before = current()?.row;
  if (!(await step())) return;
  state.place = Math.max(onScreen(state).findIndex(({ row }) => row === before), 0);
  await draw(state);
}

function remember() {
  const { choice, history, isGrid, playsAtOnce, showsHigh } = state;
  sessionStorage.setItem(memoryKey(), JSON.stringify({ choice, history, isGrid, playsAtOnce, showsHigh }));
}

function memoryKey() {
  return `${state.overview.identity} ${JSON.stringify(state.overview.choice)}`;
}

function fillForm({ species, sites, days }, choice) {
  const { elements } = form;
  const counted = (own) => new Option(`${titleOf(own)}: ${own[2].toLocaleString()}`, own[0]);
  species.forEach((own) => elements.species.add(counted(own)));
  sites.forEach((site) => elements.site.add(new Option(site, site)));
  byId("site-field").hidden = !sites.length;
  for (const field of form.querySelectorAll(".day")) {
    field.hidden = !days.length;
    field.title = `The table runs from ${days.join(" to ")}`;
  }
  for (const [name, value] of Object.entries(choice)) elements[name].value = value;
}

function listen() {
  addEventListener("keydown", onKey);
  addEventListener("focus", catchUp);
  addEventListener("beforeunload", (event) => marksOnScreen().length && event.preventDefault());
  let choosing = Promise.resolve();
  form.onchange = () => (choosing = choosing.then(onChoice));
  // After the mouse has chosen, keys are for verdicts again.
  for (const select of form.querySelectorAll("select")) {
    select.onpointerdown = () => select.addEventListener("change", () => select.blur(), { once: true });
    select.onkeyup = (event) => event.key === "Escape" && select.blur();
  }
  for (const button of document.querySelectorAll("[data-action]")) {
    button.onclick = (event) => {
      if (event.detail) button.blur();
      if (event.detail < 2) act(button.dataset.action, event.shiftKey); // A double click is one.
    };
  }
  byId("picture").onclick = actions.play;
  byId("example-picture").onclick = actions.playExample;
  tiles.forEach(({ element }, place) => {
    element.onclick = () => (place === state.place ? actions.play() : move(place - state.place));
  });
}

async function start() {
  const overview = (state.overview = await askOverview());
  const { choice = overview.choice, ...settings } = JSON.parse(sessionStorage.getItem(memoryKey())) ?? {};
  Object.assign(state, settings);
  document.title = `${overview.table} · mlsp review`;
  const channel = overview.channel ? `Channel ${overview.channel} · ` : "";
  byId("who").textContent = `${channel}${overview.reviewer}'s verdicts go in ${overview.verdicts}`;
  tell("Is the named species in the marked part? Press Space to hear it.");
  fillForm(overview, choice);
  listen();
  await onChoice();
}

start().catch((error) => {
  warn(error.message);
  byId("end-title").textContent = "Mend that, and reload this page";
});
