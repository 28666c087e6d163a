// One column of the page: a version, what it expects next, and its samples.

import { ask, complete, Latest } from "./api.js";
import { button, candidateView, element, fillMenu, SampleView, showText } from "./views.js";

const CANDIDATES = 6;
const DESCRIBED_FORMS = ["kural", "java"];
const compact = new Intl.NumberFormat("en", { notation: "compact" });

export class Pane {
  #describing = new Latest((error) => this.#fail(error));
  #predicting = new Latest((error) => this.#part("next").replaceChildren(element("p", "fault", error.message)));
  #writing = new Latest((error) => this.#fail(error));

  /** `desk` has the prompt, and hears of picked text and of each version that is shown. */
  constructor(desk) {
    this.desk = desk;
    this.root = document.querySelector("#pane").content.firstElementChild.cloneNode(true);
    this.menu = this.#part("version");
    this.menu.onchange = () => this.open();
    this.detail = null;
  }

  /** Start afresh with the version that the menu names. */
  open() {
    this.stop();
    this.detail = null;
    for (const name of ["facts", "samples", "summary", "next", "words"]) this.#part(name).replaceChildren();
    this.#fail(null);
    return this.refresh();
  }

  refresh() {
    if (this.root.hidden || !this.menu.value) return;
    this.predict();
    return this.#describing.run(async (signal) => {
      const detail = (this.detail = await ask(`models/${encodeURIComponent(this.menu.value)}`, null, signal));
      const facts = [detail.version, detail.variant, `${compact.format(detail.parameters)} parameters`];
      this.#part("facts").textContent = facts.join(" · ");
      fillMenu(this.#part("label"), [["", "No label"], ...detail.labels.map((label) => [label, label])]);
      this.#part("label").hidden = !detail.labels.length;
      this.#fail(detail.problem && new Error(detail.problem));
      this.desk.onVersion();
    });
  }

  predict() {
    if (this.root.hidden || !this.menu.value) return;
    const prompt = this.desk.prompt();
    this.#predicting.run(async (signal) => {
      const { candidates, words } = await ask("next", { model: this.menu.value, prompt, top: CANDIDATES }, signal);
      const stem = prompt.replace(/[\p{L}\p{M}]+$/u, "");
      const pick = (text) => this.desk.setPrompt(prompt + text);
      this.#part("next").replaceChildren(...candidates.map((candidate) => candidateView(candidate, prompt, pick)));
      const chips = words.map(({ text }) => button("chip", () => this.desk.setPrompt(`${stem}${text} `), text));
      this.#part("words").replaceChildren(...chips);
    });
  }

  async write(request) {
    if (this.root.hidden || !this.menu.value) return;
    const form = DESCRIBED_FORMS.find((name) => name === this.detail?.sampling.form);
    const views = Array.from({ length: request.n }, () => new SampleView(request.prompt, form));
    const body = { ...request, model: this.menu.value, label: this.#part("label").value || null, echo: true };
    this.#part("samples").replaceChildren(...views.map((view) => view.root));
    this.#part("summary").textContent = "";
    this.#fail(null);
    await this.#writing.run(async (signal) => {
      const model = await this.#stream(body, views, signal);
      for (const view of views.filter(({ text }) => form && text)) {
        view.describe(await ask("describe", { model, text: view.text }, signal), form);
      }
    });
    for (const view of views) view.root.childElementCount > 1 || view.text ? view.end() : view.root.remove();
  }

  stop() {
    this.#writing.stop();
  }

  /** Returns the version that wrote the samples. */
  async #stream(body, views, signal) {
    const started = performance.now();
    for await (const { model, choices, usage } of complete(body, signal)) {
      for (const choice of choices) views[choice.index].add(choice);
      if (usage) {
        const time = `${usage.completion_tokens} tokens in ${Math.round(performance.now() - started)} ms`;
        this.#part("summary").textContent = `${model} · seed ${body.seed} · ${time}`;
        return model;
      }
    }
  }

  #fail(error) {
    showText(this.#part("error"), error?.message);
  }

  #part(name) {
    return this.root.querySelector(`.${name}`);
  }
}
