// The state of the review, and what each key does. The page moves on only once a verdict is saved.

import { askSpecies, titleOf } from "./naming.js";
import * as player from "./player.js";
import { ask, askOverview } from "./server.js";
import { COLUMNS, SCREENFUL, byId, draw, examplePicture, onScreen, pictureAt, tell, tiles, warn, wordsFor } from "./view.js";

const STEPS_TO_UNDO = 200;
const AROUND_A_CALL_SECONDS = 0.3;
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

async function showNew(marks = []) {
  Object.assign(state, { place: 0, marks: new Map(marks.map((mark) => [mark.row, mark])) });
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
  const before = rows.map(({ row, said: old }) => (old?.is_own ? { ...old, row } : { row, verdict: "undone" }));
  const seen = state.choice.queue === "reviewed" ? onScreen(state).map(({ row }) => row) : [];
  if (!(await step({ said, skipped: [...state.skipped, ...seen] }))) return;
  state.history = [...state.history, { said, before }].slice(-STEPS_TO_UNDO);
  const [code, name] = state.overview.species[rows[0].kind];
  tell(said.length > 1 ? `Saved ${said.length} verdicts.` : `Saved: ${name || code}, ${wordsFor(said[0])}.`);
  await showNew();
}

// Nothing can be judged until it is on the screen.
function isSeen(place) {
  const picture = pictureAt(state, place);
  return Boolean(picture.clip) && picture.row === state.rows[place].row;
}

function judge(verdict, { isForAll = false, instead = "" } = {}) {
  if (!current() || !isSeen(state.place)) return;
  if (!state.isGrid) return save([{ row: current().row, verdict, instead }]);
  onScreen(state).forEach(({ row, kind }, place) => {
    const isNamed = state.overview.species[kind][0] === instead;
    const mark = isNamed ? { row, verdict: "right" } : { row, verdict, instead };
    if (isSeen(place) && (isForAll || place === state.place)) state.marks.set(row, mark);
  });
  move(isForAll ? 0 : 1);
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
    if (!current() || !isSeen(state.place)) return;
    const { names, species } = state.overview;
    const instead = await askSpecies(names);
    if (!instead) return;
    if (!names.some(([code]) => code === instead)) names.push([instead, ""]);
    const isSame = !state.isGrid && instead === species[current().kind][0];
    await (isSame ? judge("right") : judge("wrong", { isForAll, instead }));
  },
  saveScreen() {
    if (!state.isGrid || !current()) return;
    const rows = onScreen(state).filter((_, place) => isSeen(place));
    const said = rows.filter(({ row }) => state.choice.queue !== "reviewed" || state.marks.has(row));
    const hasAll = onScreen(state).every((_, place) => isSeen(place) || pictureAt(state, place).hasFailed);
    if (!hasAll) return tell("Not saved yet, as some pictures are still loading.");
    if (!said.length) return actions.skip();
    return save(said.map(({ row, said: old }) => state.marks.get(row) ?? { verdict: "right", ...old, row }));
  },
  async skip() {
    const skipped = [...state.skipped, ...onScreen(state).map(({ row }) => row)];
    if (!current() || !(await step({ skipped }))) return;
    tell("Skipped.");
    await showNew();
  },
  async undo() {
    const last = state.history.at(-1);
    if (!last) return;
    const again = last.said.map(({ row }) => row);
    const skipped = state.skipped.filter((row) => !again.includes(row));
    if (!(await step({ said: last.before, again, skipped }))) return;
    state.history.pop();
    tell(again.length > 1 ? `Took back ${again.length} verdicts.` : `Took back: ${wordsFor(last.said[0])}.`);
    await showNew(last.said.filter(({ verdict }) => state.isGrid && verdict !== "right"));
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
  if (state.isBusy) return;
  if (key in MOVES) return state.isGrid && move(MOVES[key]);
  // A key that is held down must not judge what nobody has heard.
  if (!event.repeat) actions[KEYS[key]](event.shiftKey);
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
  if (state.isBusy || !state.choice || !byId("trouble").hidden || state.marks.size) return;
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
  addEventListener("beforeunload", (event) => state.isGrid && state.marks.size && event.preventDefault());
  let choosing = Promise.resolve();
  form.onchange = () => (choosing = choosing.then(onChoice));
  // After the mouse has chosen, keys are for verdicts again.
  for (const select of form.querySelectorAll("select")) {
    select.onpointerdown = () => select.addEventListener("change", () => select.blur(), { once: true });
  }
  for (const button of document.querySelectorAll("[data-action]")) {
    button.onclick = (event) => {
      if (event.detail) button.blur();
      if (!state.isBusy) actions[button.dataset.action](event.shiftKey);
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
  byId("who").textContent = `${overview.reviewer}'s verdicts go in ${overview.verdicts}`;
  tell("Is the named species in the marked part? Press Space to hear it.");
  fillForm(overview, choice);
  listen();
  await onChoice();
}

start().catch((error) => warn(error.message));
