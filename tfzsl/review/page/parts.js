// What the views share: elements, requests, and the dialog that finds or adds a class.
export const $ = selector => document.querySelector(selector);
export const percent = share => `${Math.round(100 * share)}%`;
export const counted = count => count.toLocaleString("en");
export const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();
const MOST_MATCHES = 8;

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

export function pickClass(names, chosen) {
  const choice = (name, text) => element("button", {onclick: () => { $("#picker").close(); chosen(name); }}, text);
  $("#search").oninput = () => {
    const typed = $("#search").value.trim(), words = folded(typed).split(" ");
    const found = names.filter(name => words.every(word => folded(name).includes(word)));
    const same = found.filter(name => folded(name) === folded(typed));
    const choices = [...new Set([...same, ...found])].slice(0, MOST_MATCHES).map(name => choice(name, name));
    if (typed && !same.length) choices.push(choice(typed, `Add the class “${typed}”`));
    choices[0]?.classList.add("best");
    $("#matches").replaceChildren(...choices);
  };
  $("#search").value = "";
  $("#search").oninput();
  $("#picker").showModal();
}

$("#cancel").onclick = () => $("#picker").close();
$("#search").onkeydown = event => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  if ($("#search").value.trim()) $("#matches button").click();
};
