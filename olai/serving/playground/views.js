// Elements for what the server says. Strings only ever become text nodes, never markup.

const graphemes = new Intl.Segmenter();
const BLANKS = { " ": "␣", "\n": "↵", "\t": "⇥" };
const UNITS = { N: "ner", R: "nirai" };
const TRAITS = { etukai: "etukai (rhyme)", monai: "monai (alliteration)" };

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

export function showText(target, text) {
  target.textContent = text ?? "";
  target.hidden = !text;
}

/** Replace a menu's options, given as [value, text], and keep the choice if it is still there. */
export function fillMenu(menu, options) {
  const chosen = menu.value;
  if (JSON.stringify(options) === JSON.stringify([...menu.options].map(({ value, text }) => [value, text]))) return;
  menu.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

/** Where the letter that holds position `at` begins. A vowel sign apart from its consonant would not render. */
const letterStart = (text, at) => graphemes.segment(text).containing(at)?.index ?? at;

export function candidateView({ text, probability }, prompt, onPick) {
  const whole = prompt + text;
  const spelled = whole.slice(letterStart(whole, prompt.length)).replace(/[ \n\t]/g, (blank) => BLANKS[blank]);
  const bar = element("span", "bar");
  bar.style.width = `${100 * probability}%`;
  const share = probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
  const token = element("span", text ? "token" : "token end", spelled || "end");
  const view = button("candidate", () => onPick(text), token, element("span", "track", bar), element("span", "share", share));
  view.disabled = !text;
  view.title = spelled;
  return view;
}

export class SampleView {
  #text = "";
  #typed = element("mark", "");
  #written = document.createTextNode("");

  /** With `echo`, the text starts with the prompt. */
  constructor(prompt, form) {
    this.prompt = prompt.normalize();
    this.body = element("p", `text ${form ?? ""}`, this.#typed, this.#written);
    this.body.dir = "auto";
    this.root = element("article", "sample writing", this.body);
  }

  get text() {
    return this.#text;
  }

  add({ text, finish_reason, problem }) {
    this.#text += text;
    const cut = letterStart(this.#text, this.prompt.length);
    this.#typed.textContent = this.#text.slice(0, cut);
    this.#written.data = this.#text.slice(cut);
    if (problem) this.root.append(element("p", "fault", problem));
    if (finish_reason) this.end();
  }

  end() {
    this.root.classList.remove("writing");
  }

  describe({ parts, faults, traits }, form) {
    const isVerse = form === "kural";
    const verdict = isVerse ? ["venpa", "not venpa"] : ["parses", "does not parse"];
    const held = Object.keys(TRAITS).filter((trait) => traits[trait]);
    if (isVerse && parts.length) this.root.append(scansionView(parts));
    this.root.append(
      element(
        "p",
        "chips",
        element("span", faults.length ? "badge bad" : "badge good", faults.length ? `✗ ${verdict[1]}` : `✓ ${verdict[0]}`),
        ...held.map((trait) => element("span", "badge", TRAITS[trait])),
        isVerse && element("span", "legend", ...Object.values(UNITS).flatMap((unit) => [beatsView([unit]), unit])),
      ),
      ...faults.slice(0, 3).map((fault) => element("p", "fault", fault)),
    );
  }
}

function scansionView(parts) {
  const lines = Map.groupBy(parts, (part) => part.line).values();
  const view = element("div", "scansion", ...[...lines].map((feet) => element("div", "line", ...feet.map(footView))));
  view.lang = "ta";
  return view;
}

const beatsView = (units) => element("span", "beats", ...units.map((unit) => element("i", unit)));

function footView({ text, name, pattern, fault }) {
  const units = [...pattern].map((unit) => UNITS[unit]);
  const view = element("div", fault ? "foot bad" : "foot", element("span", "word", text), beatsView(units), element("span", "name", name || "?"));
  view.title = fault ?? units.join("-");
  return view;
}
