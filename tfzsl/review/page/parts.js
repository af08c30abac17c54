// What the views share: elements, requests, messages, and the guard against answers that were not meant.
export const NO_CLASS = "No listed class";
export const $ = selector => document.querySelector(selector);
export const percent = share => `${Math.round(100 * share)}%`;
export const counted = count => count.toLocaleString("en");
export const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();
// About the least time in which a person sees that the page has changed.
export const GLANCE_MILLISECONDS = 400;
const MESSAGE_MILLISECONDS = 5000;
let fading, holding;

// Names reach the page as text alone. A child that is a string becomes a text node.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const thumbnail = ({key, name}) => element("img", {src: `photos/small/${key}`, alt: name, title: name, loading: "lazy"});

export async function request(view, asked = {}) {
  const options = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(asked)};
  const reply = await fetch(`api/${view}`, options).then(each => each.json()).catch(() => {
    throw new Error("tfzsl review is not running. Your earlier answers are saved: start it again, and go on here.");
  });
  if (reply.error) throw new Error(reply.error);
  return reply;
}

export const show = (id, text) => Object.assign($(id), {textContent: text ?? "", hidden: !text});

export function say(text) {
  show("#said", text);
  clearTimeout(fading);
  fading = setTimeout(() => show("#said", ""), MESSAGE_MILLISECONDS);
}

// The page takes no clicks for a moment, since what was under the pointer is not there any more.
export function holdClicks() {
  document.body.classList.add("held");
  clearTimeout(holding);
  holding = setTimeout(() => document.body.classList.remove("held"), GLANCE_MILLISECONDS);
}

// For a button that answers. The second click of a double click would answer the next photo.
export const once = action => event => {
  if (event.detail > 1) return;
  if (event.detail) holdClicks();
  action();
};

// A button that kept the focus after a click, or got it back from a dialog, would take the next Enter.
const letGo = () => document.activeElement.matches(":is(button, a, [type=checkbox]):not(dialog[open] *)") && document.activeElement.blur();
document.addEventListener("click", event => event.detail && letGo(), true);
document.addEventListener("close", letGo, true);
