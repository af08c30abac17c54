// The dialog that finds a class, or takes a new name.
import {$, counted, element, folded, once} from "./parts.js";

const MOST_MATCHES = 300;
const USUAL = {title: "Which class?", known: name => name, fresh: name => `Add the class “${name}”`};
let isCertain;

export function pickClass(names, chosen, words = USUAL) {
  const choice = (name, text) => element("button", {onclick: once(() => { $("#picker").close(); chosen(name); })}, text);
  $("#search").oninput = () => {
    const typed = $("#search").value.trim(), parts = folded(typed).split(" ");
    const having = start => names.filter(name => parts.every(part => ` ${folded(name)}`.includes(start + part)));
    const same = names.filter(name => folded(name) === folded(typed)), close = new Set([...same, ...having(" ")]);
    const listed = some => some.slice(0, MOST_MATCHES).map(name => choice(name, words.known(name)));
    const choices = [
      ...listed([...close]),
      ...typed && !same.length ? [choice(typed, words.fresh(typed))] : [],
      ...listed(having("").filter(name => !close.has(name))),
    ];
    isCertain = Boolean(typed) && (same.length === 1 || !close.size);
    if (isCertain) choices[0].classList.add("best");
    $("#matches").replaceChildren(...choices, close.size > MOST_MATCHES ? `Type to search all ${counted(close.size)}.` : "");
  };
  $("#picker-title").textContent = words.title;
  $("#search").value = "";
  $("#search").oninput();
  $("#picker").showModal();
}

$("#cancel").onclick = () => $("#picker").close();
// Enter saves only what was typed. If that is a part of some names, it goes to the first, and the arrows to the others.
$("#picker").onkeydown = event => {
  const stops = [$("#search"), ...$("#matches").children], isTyping = event.target === stops[0];
  const step = {ArrowDown: 1, ArrowUp: -1, Enter: isTyping ? 1 : 0}[event.key];
  event.stopPropagation();
  if (event.key === "Enter" && event.repeat) event.preventDefault();
  if (!step || event.isComposing) return;
  event.preventDefault();
  if (event.key === "Enter" && isCertain) stops[1].click();
  else stops[stops.indexOf(event.target) + step]?.focus();
};
