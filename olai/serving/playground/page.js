// The page: the key, the choice of a model, the prompt and its settings, and two panes.

import { ask, hasKey, Latest, setKey } from "./api.js";
import { Pane } from "./pane.js";
import { button, fillMenu, showText } from "./views.js";

const POLL_MS = 2000;
const MAX_STARTS = 8;

const $ = (id) => document.getElementById(id);
const number = (id) => ($(id).value === "" ? null : $(id).valueAsNumber);

const desk = { prompt: () => $("prompt").value, setPrompt, onVersion: showDefaults };
const panes = [new Pane(desk), new Pane(desk)];
const reading = new Latest(showFailure);
let shown = null; // the model, as the registry had it when the menus were filled
let writes = 0;

function show(state) {
  for (const id of ["unlock", "empty", "desk"]) $(id).hidden = id !== state;
  $("panes").hidden = state !== "desk";
}

function showFailure(error) {
  showText($("notice"), error.status === 401 ? null : error.message);
  if (error.status === 401) {
    show("unlock");
    $("wrong-key").hidden = !hasKey();
  }
}

function readRegistry() {
  return reading.run(async (signal) => {
    const { models, outage } = await ask("registry", null, signal);
    showText($("notice"), outage && `${outage} The versions that were loaded still answer.`);
    show(models.length ? "desk" : "empty");
    fillMenu($("model"), models.map(({ name }) => [name, name]));
    const model = models.find(({ name }) => name === $("model").value);
    if (model) await showModel(model, signal);
  });
}

async function showModel(model, signal) {
  if (JSON.stringify(model) !== JSON.stringify(shown)) await fillVersions(model, signal);
  for (const pane of panes) {
    const alias = pane.menu.value.split("@")[1];
    if (alias && pane.detail?.version !== `${model.name}/${model.aliases[alias]}`) pane.refresh();
  }
}

async function fillVersions(model, signal) {
  const versions = await ask(`registry/${encodeURIComponent(model.name)}`, null, signal).catch(() => null);
  signal.throwIfAborted();
  const aliases = Object.keys(model.aliases).sort((a, b) => (b === "champion") - (a === "champion"));
  const options = [
    ...aliases.map((alias) => [`${model.name}@${alias}`, `@${alias}`]),
    ...(versions ?? []).map(({ number, variant }) => [`${model.name}/${number}`, `Version ${number} ${variant}`.trim()]),
  ];
  const isAnother = shown?.name !== model.name;
  shown = versions ? model : { name: model.name }; // without its versions, the next reading tries again
  $("about").textContent = model.description.split("\n")[0];
  panes.forEach((pane, side) => {
    const before = pane.menu.value;
    fillMenu(pane.menu, options);
    if (side && isAnother) pane.menu.value = rivalOf(model, options);
    if (pane.menu.value !== before) pane.open();
  });
}

/** The challenger, or else the newest version that is not the champion. */
function rivalOf(model, options) {
  const champion = `${model.name}/${model.aliases.champion}`;
  return (options.slice(1).find(([value]) => value !== champion) ?? options[0])?.[0];
}

function showDefaults() {
  if (!panes[0].detail) return;
  const { prompts, temperature, length, form } = panes[0].detail.sampling;
  $("prompt").dataset.form = form;
  $("temperature").placeholder = temperature;
  $("length").placeholder = length;
  const starts = prompts.filter((prompt) => prompt.trim()).slice(0, MAX_STARTS);
  $("starts").replaceChildren(...starts.map((start) => button("chip", () => setPrompt(start), start)));
}

function setPrompt(text) {
  $("prompt").value = text;
  $("prompt").focus();
  $("prompt").oninput();
}

async function write(event) {
  event.preventDefault();
  const request = {
    prompt: desk.prompt(),
    n: number("n"),
    temperature: number("temperature"),
    max_tokens: number("length"),
    seed: number("seed") ?? Math.floor(Math.random() * 100_000), // one for both sides
    raw: $("raw").checked,
  };
  $("stop").hidden = !++writes;
  await Promise.all(panes.map((pane) => pane.write(request)));
  $("stop").hidden = !--writes;
}

function compare() {
  panes[1].root.hidden = !$("compare").checked;
  panes[1].open();
}

$("panes").append(...panes.map((pane) => pane.root));
$("desk").onsubmit = write;
$("model").onchange = readRegistry;
$("compare").onchange = compare;
$("stop").onclick = () => panes.forEach((pane) => pane.stop());
$("prompt").oninput = () => panes.forEach((pane) => pane.predict());
$("prompt").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("desk").requestSubmit();
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  setKey($("key").value.trim());
  readRegistry();
};

compare();
await readRegistry();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden && $("unlock").hidden) await readRegistry();
}
