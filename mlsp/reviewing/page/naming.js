// Asking which species was heard instead.

const MOST_OFFERED = 8;
const [EXACT, OWN, WHOLE_WORDS, BEGINNINGS] = [0, 1, 2, 3];
const dialog = document.getElementById("naming");
const input = document.getElementById("naming-text");
const list = document.getElementById("naming-options");

export function titleOf([code, name]) {
  return name && name !== code ? `${name} (${code})` : code;
}

// The names are pairs of a code and a common name, and own has the codes of the table's species.
// It gives a code, a new name, or null.
export function askSpecies(names, own) {
  let options = [], current = -1, answer = null;
  const take = (option) => {
    answer = option?.value ?? null;
    if (option) dialog.close();
  };
  const show = () => {
    const items = options.map((option, at) => {
      const item = document.createElement("li");
      Object.assign(item, { textContent: option.text, role: "option", onclick: () => take(option) });
      item.ariaSelected = at === current;
      return item;
    });
    list.replaceChildren(...items);
  };
  input.oninput = () => {
    options = optionsFor(input.value.trim(), names, own);
    // Enter must never take a guess among several.
    const [first, second] = options.map((option) => option.rank ?? Infinity);
    const isSure = first <= OWN && (second ?? Infinity) > first;
    current = isSure || options.length === 1 ? 0 : -1;
    show();
  };
  input.onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (!move) return take(options[current]);
    current = Math.max(Math.min(current + move, options.length - 1), 0);
    show();
  };
  input.value = "";
  input.oninput();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(answer)));
}

function optionsFor(typed, names, own) {
  if (!typed) return [];
  const wordsOf = (text) => text.toLowerCase().normalize("NFC").split(/[^\p{L}\p{N}]+/u).filter(Boolean);
  const wanted = wordsOf(typed), options = [];
  for (const pair of names) {
    const words = wordsOf(pair.join(" "));
    if (!wanted.every((part) => words.some((word) => word.startsWith(part)))) continue;
    const isExact = pair.some((name) => name.toLowerCase() === typed.toLowerCase());
    const isWhole = wanted.every((part) => words.includes(part));
    const rank = isExact ? EXACT : own.has(pair[0]) ? OWN : isWhole ? WHOLE_WORDS : BEGINNINGS;
    options.push({ value: pair[0], text: titleOf(pair), rank, words: words.length });
  }
  options.sort((a, b) => a.rank - b.rank || a.words - b.words);
  const offered = options.slice(0, MOST_OFFERED);
  return offered[0]?.rank === EXACT ? offered : [...offered, { value: typed, text: `A new species: ${typed}` }];
}
