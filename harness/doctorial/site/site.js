// Fills the reader's values into code blocks. harness/doctorial/site/slots.py names the quoting that each place needs.
(() => {
  "use strict";
  // Sites that share a host keep their values apart.
  const KEY = `doctorial:1:${new URL("../..", document.currentScript.src).pathname}`;
  const PLAIN = /^[\w@%+:./-]+$/;
  const CONTROL = /[\x00-\x1f\x7f-\x9f\u2028\u2029]/; // a terminal would take these for keys
  const values = new Map();
  const secrets = new Map(); // in memory alone
  const all = (selector) => [...document.querySelectorAll(selector)];

  const single = (text) => text.replaceAll("'", "'\\''");
  // No backslash stops history expansion in double quotes, so `!` steps outside them.
  const double = (text) => text.replace(/[\\"$`]/g, "\\$&").replaceAll("!", `"'!'"`);
  const QUOTE = {
    bare: (text) => (PLAIN.test(text) ? text : `'${single(text)}'`),
    joined: (text) => `'${single(text)}'`,
    single,
    ansi: (text) => text.replace(/[\\'!]/g, (found) => `\\x${found.charCodeAt(0).toString(16)}`),
    double,
    "double-joined": (text) => `""${double(text)}`,
    heredoc: (text) => text.replace(/[\\$`]/g, "\\$&"),
    verbatim: (text) => text,
    text: (text) => text,
    plain: (text) => (PLAIN.test(text) ? text : null),
    number: (text) => (/^-?\d+$/.test(text) ? text : null),
    never: () => null,
  };

  // Null where no spelling is safe.
  function quote(text, { quoting, delimiter }) {
    const mayEndHeredoc = delimiter && (text.includes(delimiter) || delimiter.includes(text));
    return CONTROL.test(text) || mayEndHeredoc ? null : QUOTE[quoting](text);
  }

  function load() {
    try {
      const stored = Object.entries(JSON.parse(localStorage.getItem(KEY)) ?? {});
      values.clear();
      for (const [name, text] of stored) if (typeof text === "string") values.set(name, text);
    } catch {
      // Storage is switched off or damaged, so values last as long as the page.
    }
  }

  function save() {
    try {
      if (values.size) localStorage.setItem(KEY, JSON.stringify(Object.fromEntries(values)));
      else localStorage.removeItem(KEY);
    } catch {
      // As above.
    }
  }

  const storeOf = (element) => ("secret" in element.dataset ? secrets : values);

  function fill() {
    const refused = new Set();
    const inputs = all(".dt-values input");
    const defaults = new Map(inputs.filter((it) => it.placeholder).map((it) => [it.dataset.name, it.placeholder]));
    for (const slot of all(".dt-slot")) {
      slot.dataset.text ??= slot.textContent;
      const names = slot.dataset.names.split(" ");
      // As in a run, a default fills a placeholder, but does not replace a literal.
      const stores = slot.dataset.text.startsWith("<") ? [storeOf(slot), defaults] : [storeOf(slot)];
      const store = stores.find((store) => names.some((name) => store.has(name)));
      const name = names.find((name) => store?.has(name));
      const spelling = name ? quote(store.get(name), slot.dataset) : null;
      slot.textContent = spelling ?? slot.dataset.text;
      slot.dataset.state = spelling !== null ? "filled" : name ? "refused" : "empty";
      if (slot.dataset.state === "refused") refused.add(name);
    }
    for (const commands of all(".dt-commands")) commands.parentElement.dataset.copy = commands.textContent;
    const given = inputs.filter((input) => input.value.trim()).length;
    for (const count of all(".dt-count")) count.textContent = `${given} of ${inputs.length} set`;
    const trouble = `${[...refused].join(", ")} cannot be quoted safely everywhere. Fill the underlined places by hand.`;
    for (const line of all(".dt-trouble")) line.textContent = refused.size ? trouble : "";
  }

  function show() {
    load();
    for (const input of all(".dt-values input")) {
      if ("secret" in input.dataset && values.delete(input.dataset.name)) save(); // it has since become a secret
      input.value = storeOf(input).get(input.dataset.name) ?? "";
    }
    fill();
  }

  function start() {
    show();
    for (const form of all(".dt-values[hidden]")) {
      const isSettled = all(".dt-values input").every((input) => input.value || input.placeholder);
      form.querySelector("details").open = !isSettled || Boolean(form.querySelector(".dt-trouble").textContent);
      form.hidden = false;
    }
  }

  document.addEventListener("input", ({ target }) => {
    if (!target.matches(".dt-values input")) return;
    const text = target.value.trim();
    if (text) storeOf(target).set(target.dataset.name, text);
    else storeOf(target).delete(target.dataset.name);
    save();
    fill();
  });
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".dt-values button")) return;
    values.clear();
    secrets.clear();
    save();
    show();
  });
  addEventListener("storage", ({ key }) => (key === KEY || key === null) && show());
  addEventListener("pageshow", ({ persisted }) => persisted && show());
  // Material's instant navigation swaps a page's content without loading it.
  if (window.document$) window.document$.subscribe(start);
  else if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
