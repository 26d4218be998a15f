// Drawing the state. Names from the table go in only as text.

import { titleOf } from "./naming.js";
import { Picture, clockOf } from "./picture.js";
import { askClip, clipOf } from "./server.js";

export const COLUMNS = 4, SCREENFUL = 12;
const USUAL_TOP_HZ = 12_000;
const PURPOSES = {
  best: "For species lists: each species' best at each site, until one is confirmed.",
  sample: "For thresholds: a random sample across each species' scores. Judge every one.",
  teach: "For retraining: what the model is least sure of. Name the species if it is another.",
  all: "Every detection that has no verdict.",
  reviewed: "Those that have a verdict. Give another to change it, or skip to keep it.",
};
const OF_A_PART = "A sample of some sites or days cannot set thresholds. Widen it to calibrate.";
const NEXT_STEPS = {
  best: ["Every species is confirmed at each of its sites, or has nothing left there.", "summarize"],
  sample: ["Now set thresholds. If that asks for more verdicts, they will be here.", "calibrate"],
  teach: ["Now train on your labels and these verdicts, or raise the number.", "train"],
};

export const byId = (id) => document.getElementById(id);
export const examplePicture = new Picture(byId("example-picture"), true);
const onePicture = new Picture(byId("picture"), true);
export const tiles = Array.from({ length: SCREENFUL }, makeTile);
let drawing = 0, exampleShown = null;

export function pictureAt(state, place) {
  return state.isGrid ? tiles[place].picture : onePicture;
}

export function onScreen(state) {
  return state.rows.slice(0, state.isGrid ? SCREENFUL : 1);
}

export function isSeen(state, place) {
  const picture = pictureAt(state, place);
  return Boolean(picture.clip) && picture.row === state.rows[place].row;
}

// Among those that were reviewed before, only the marked ones change.
export function rowsToSave(state) {
  const isWanted = ({ row }) => state.choice.queue !== "reviewed" || state.marks.has(row);
  return onScreen(state).filter((row, place) => isSeen(state, place) && isWanted(row));
}

export function wordsFor(state, { verdict, instead }) {
  const known = state.overview.names.find(([code]) => code === instead);
  return instead ? `really ${known ? titleOf(known) : instead}` : verdict;
}

export function tell(text) {
  byId("status").textContent = text;
}

export function warn(text) {
  Object.assign(byId("trouble"), { textContent: text, hidden: !text });
}

// It resolves once the current clip has been drawn, to whether that is still the one to show.
export async function draw(state) {
  const turn = ++drawing, rows = onScreen(state), current = rows[state.place];
  drawFrame(state, current);
  if (!current) return false;
  if (state.isGrid) tiles.forEach((tile, place) => drawTile(state, tile, place));
  else drawHeading(state, current);
  const loads = rows.map((row, place) => drawClip(state, pictureAt(state, place), row));
  await loads[state.place];
  if (turn !== drawing) return false;
  drawExample(state, current);
  Promise.all(loads).then(() => {
    if (turn !== drawing) return;
    const count = rowsToSave(state).length;
    setButton("save-screen", count ? `Save ${count}` : "Next", "Enter");
    fetchAhead(state, turn);
  });
  return true;
}

function drawFrame(state, current) {
  const { queue } = state.choice;
  byId("one").hidden = !current || state.isGrid;
  byId("grid").hidden = byId("save-screen").hidden = !current || !state.isGrid;
  byId("example").hidden = !current;
  byId("example").classList.toggle("beside-one", !state.isGrid);
  byId("end").hidden = Boolean(current);
  byId("purpose").textContent = state.is_of_a_part ? OF_A_PART : PURPOSES[queue];
  byId("amount").textContent = `${state.done.toLocaleString()} done, ${state.left.toLocaleString()} left`;
  byId("progress").value = state.done / (state.done + state.left || 1);
  setButton("view", state.isGrid ? "Single" : "Grid", "G");
  for (const button of document.querySelectorAll("footer button")) {
    const isIdle = { undo: !state.history.length && !state.marks.size, help: false, toggleGrid: false };
    button.disabled = isIdle[button.dataset.action] ?? !current;
  }
  if (!current) drawEnd(state);
}

function drawEnd(state) {
  const { table, verdicts } = state.overview, skipped = state.skipped.length;
  const quoted = (name) => (/^[\w./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`);
  let [text, command] = NEXT_STEPS[state.choice.queue] ?? ["Choose another queue, or close this page."];
  let title = "This queue is finished";
  if (!state.chosen) [title, text, command] = ["No detection matches", "Widen the choice above."];
  else if (state.choice.queue === "reviewed") title = skipped ? "That was the last" : "Nothing here has a verdict yet";
  else if (skipped) text = `${skipped.toLocaleString()} skipped, which a reload brings back. ${text}`;
  const inputs = command === "train" ? `LABELS ${quoted(verdicts)} -o better.mlsp` : `${quoted(table)} ${quoted(verdicts)}`;
  byId("end-title").textContent = title;
  byId("end-text").textContent = text;
  byId("end-command").textContent = command ? `mlsp ${command} ${inputs}` : "";
}

function drawHeading(state, row) {
  byId("name").textContent = byId("name").title = `${titleOf(state.overview.species[row.kind])}?`;
  byId("score").textContent = `Score ${row.score.toFixed(3)}`;
  const where = [row.site, row.time, `${clockOf(row.start)} into ${row.file}`];
  byId("where").textContent = byId("where").title = where.filter(Boolean).join(" · ");
  const by = row.said?.reviewer ? ` (${row.said.reviewer})` : "";
  byId("said").textContent = row.said ? `Marked ${wordsFor(state, row.said)}${by}` : "";
  byId("said").className = `mark ${row.said?.verdict ?? ""}`;
}

function drawTile(state, tile, place) {
  const row = state.rows[place];
  tile.element.hidden = !row;
  if (!row) return;
  const mark = state.marks.get(row.row);
  tile.element.className = `tile ${mark?.verdict ?? ""} ${place === state.place ? "current" : ""}`;
  tile.element.title = `${clockOf(row.start)} into ${row.file}`;
  tile.name.textContent = tile.name.title = titleOf(state.overview.species[row.kind]);
  tile.score.textContent = row.score.toFixed(2);
  tile.mark.textContent = mark ? `To save: ${wordsFor(state, mark)}` : row.said ? `Marked ${wordsFor(state, row.said)}` : "";
  tile.site.textContent = mark ? "" : row.site;
}

async function drawClip(state, picture, row) {
  if (picture.row !== row.row) picture.say("Loading…");
  picture.row = row.row;
  try {
    const clip = await clipOf(row.row);
    if (picture.row === row.row) picture.show(clip, topHzOf(state, row, clip), row);
  } catch (error) {
    if (picture.row === row.row) picture.say(error.message, true);
  }
}

function topHzOf(state, row, clip) {
  const wanted = Math.max(USUAL_TOP_HZ, 1.15 * (row.band?.[1] ?? 0));
  return state.showsHigh ? clip.top_hz : Math.min(wanted, clip.top_hz);
}

async function drawExample(state, row) {
  const topHz = pictureAt(state, state.place).topHz ?? USUAL_TOP_HZ;
  const key = `${row.kind}/${state.exampleNumber}`;
  if (exampleShown === key && examplePicture.clip) return examplePicture.show(examplePicture.clip, topHz);
  if (exampleShown !== key) examplePicture.say("");
  exampleShown = key;
  let clip = null, message = "There is no example of this species yet. The first that you confirm will be one, or start with --examples.";
  try {
    clip = await askClip(`/table/example/${row.row}/${state.exampleNumber}`);
  } catch (error) {
    message = error.message;
  }
  if (exampleShown !== key) return;
  const [code, name] = state.overview.species[row.kind];
  const about = clip ? [name || code, clip.title, `${clip.number} of ${clip.count}`, clip.file] : [];
  byId("example-name").textContent = byId("example-name").title = about.join(" · ");
  byId("next-example").hidden = !clip;
  if (clip) examplePicture.show(clip, topHz);
  else examplePicture.say(message);
}

// One at a time, so that a verdict never waits behind them.
async function fetchAhead(state, turn) {
  const shown = onScreen(state).length;
  for (const { row } of state.rows.slice(shown, shown + (state.isGrid ? SCREENFUL : 4))) {
    if (turn !== drawing) return;
    await clipOf(row).catch(() => {});
  }
}

function setButton(id, text, key) {
  byId(id).replaceChildren(`${text} `, element("kbd", "", key));
}

function makeTile() {
  const [name, score] = [element("span", "name"), element("span", "detail")];
  const [mark, site] = [element("span", "mark"), element("span", "detail", "\u00a0")];
  const holder = element("div", "picture");
  const tile = element("div", "tile", element("div", "caption", name, score), holder, element("div", "caption", mark, site));
  byId("grid").append(tile);
  return { element: tile, picture: new Picture(holder, false), name, score, mark, site };
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
