// Building and updating the document. Strings only ever become text nodes and attribute values.

const TONES = {
  up: "good", done: "good", running: "accent", failed: "bad", lost: "bad", down: "bad",
  starved: "warn", draining: "warn", recovering: "warn",
};

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// `attributes` may be just the class.
function tag(name, attributes, ...children) {
  const named = typeof attributes !== "string" ? attributes : attributes ? { class: attributes } : {};
  return fill(document.createElement(name), named, children);
}

const shape = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

const small = (text) => tag("small", "", text);
const code = (text) => tag("code", "", text);
const empty = (...children) => tag("p", "empty", ...children);
const stateLabel = (state) => tag("span", `state dot ${TONES[state] ?? "quiet"}`, state);

// It keeps the nodes that have not changed, so that a selection outlasts a refresh.
function update(parent, ...children) {
  const wanted = [...fill(document.createDocumentFragment(), {}, children).childNodes];
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.cloneNode().isEqualNode(node.cloneNode())) update(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
}

// A column is [title, cell, class]. A remark is a line under its row.
function table(columns, items, remarkOf = () => null) {
  const head = columns.map(([title, , style = ""]) => tag("th", { scope: "col", class: style }, title));
  const rows = items.flatMap((item) => {
    const remark = remarkOf(item);
    const cells = columns.map(([title, cell, style = ""]) =>
      tag("td", { class: style, "data-label": title }, cell(item)));
    return [tag("tr", "", cells), remark && tag("tr", "remark", tag("td", { colspan: columns.length }, remark))];
  });
  return tag("table", "", tag("thead", "", tag("tr", "", head)), tag("tbody", "", rows));
}

// The first of `items`, or all if the list's button has asked for that.
function shortList(name, items, most) {
  const button = byId(`${name}-more`);
  const showsAll = button.ariaExpanded === "true";
  button.hidden = items.length <= most;
  update(button, showsAll ? "Show fewer" : `Show all ${whole(items.length)}`);
  return showsAll ? items : items.slice(0, most);
}

function filtered(name, items, wordsOf) {
  const terms = byId(`${name}-filter`).value.toLowerCase().split(/\s+/);
  return items.filter((item) => {
    const text = wordsOf(item).join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  });
}

// Lowest first, and otherwise in the order given.
const ranked = (items, rankOf) => [...items].sort((a, b) => rankOf(a) - rankOf(b));
