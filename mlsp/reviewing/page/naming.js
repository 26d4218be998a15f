// Asking which species was heard instead.

const MOST_OFFERED = 8;
const dialog = document.getElementById("naming");
const input = document.getElementById("naming-text");
const list = document.getElementById("naming-options");

export function titleOf([code, name]) {
  return name && name !== code ? `${name} (${code})` : code;
}

// The names are pairs of a code and a common name. It gives a code, a new name, or null.
export function askSpecies(names) {
  let options = [], current = 0, answer = null;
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
    [options, current] = [optionsFor(input.value.trim(), names), 0];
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

function optionsFor(typed, names) {
  if (!typed) return [];
  const wanted = typed.toLowerCase();
  const isExact = (pair) => pair.some((name) => name.toLowerCase() === wanted);
  const holds = (pair) => wanted.split(/\s+/).every((word) => titleOf(pair).toLowerCase().includes(word));
  const found = names.filter(holds).sort((a, b) => isExact(b) - isExact(a));
  const options = found.slice(0, MOST_OFFERED).map((pair) => ({ value: pair[0], text: titleOf(pair) }));
  return found.some(isExact) ? options : [...options, { value: typed, text: `A new species: ${typed}` }];
}
