"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const cards = [...document.querySelectorAll("[data-kind]")];
const store = `dedup ${data.run}`;
let marks = {};
try {
  marks = JSON.parse(localStorage.getItem(store)) ?? {};
} catch {} // some browsers give a local file no storage

const marked = (kind) => data[kind].flatMap((row, place) => (marks[`${kind} ${place}`] ? [[row, marks[`${kind} ${place}`]]] : []));
const notText = new RegExp(data.not_text, "iu");
const cell = (value) => {
  const text = typeof value === "string" && notText.test(value) ? `'${value}` : String(value ?? "");
  return `"${text.replaceAll('"', '""')}"`;
};
const sheet = (rows) => `\ufeff${[Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => row.map(cell).join(",")).join("\r\n")}\r\n`;

const files = {
  "pairs.csv": () => marked("pairs").map(([row, mark]) => ({ ...row, duplicate: mark === "y" ? "yes" : "no" })),
  "pins.csv": () =>
    marked("pairs").flatMap(([row, mark]) => (mark === "p" ? [{ left_id: row.left_id, right_id: row.right_id, duplicate: "no" }] : [])),
  "leaks.csv": () => marked("leaks").map(([row, mark]) => ({ ...row, leak: mark === "y" ? "yes" : "no" })),
  "allowlist.txt": () => marked("phrases").map(([text, mark]) => (mark === "y" ? `! ${text}` : text)),
};

function show() {
  for (const card of cards) {
    const mark = marks[`${card.dataset.kind} ${card.dataset.place}`];
    for (const button of card.querySelectorAll("[data-mark]")) {
      button.setAttribute("aria-pressed", button.dataset.mark === mark || (button.dataset.mark === "n" && mark === "p"));
    }
  }
  for (const button of document.querySelectorAll("[data-file]")) {
    const count = files[button.dataset.file]().length;
    button.disabled = !count;
    button.textContent = `${button.dataset.file}${count ? ` (${count})` : ""}`;
  }
  document.getElementById("labels")?.classList.toggle("used", Object.values(marks).some(Boolean));
}

function set(card, mark) {
  marks[`${card.dataset.kind} ${card.dataset.place}`] = mark;
  try {
    localStorage.setItem(store, JSON.stringify(marks));
  } catch {}
  show();
}

function go(card) {
  if (!card) return;
  card.closest("details")?.setAttribute("open", "");
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function download(name) {
  const rows = files[name]();
  const content = name.endsWith(".csv") ? sheet(rows) : [...data.allowlist, ...rows, ""].join("\n");
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(new Blob([content], { type: "text/plain" }));
  link.click();
}

document.addEventListener("click", ({ target }) => {
  const card = target.closest("[data-kind]");
  if (target.dataset.file) download(target.dataset.file);
  if (target.dataset.mark) set(card, target.getAttribute("aria-pressed") === "true" ? undefined : target.dataset.mark);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const place = cards.indexOf(document.activeElement.closest("[data-kind]"));
  const visible = () => cards.find((card) => card.checkVisibility() && card.getBoundingClientRect().top > 0);
  if (key === "j" || key === "k") go(place < 0 ? visible() : cards[place + (key === "j" ? 1 : -1)]);
  if (place < 0) return;
  if (key === "u") set(cards[place], undefined);
  if (/^[ynp]$/.test(key) && cards[place].querySelector(`[data-mark="${key}"]`)) {
    set(cards[place], key);
    go(cards[place + 1]);
  }
});

const reaching = new IntersectionObserver((entries) => {
  if (entries.some((each) => each.isIntersecting)) document.getElementById("labels").classList.add("reached");
});
cards.forEach((card) => reaching.observe(card));
show();
