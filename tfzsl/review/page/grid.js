// Photos to select and label at once: those of one class, or the results of a search.
import {$, NO_CLASS, counted, element, once, percent, thumbnail} from "./parts.js";

const selected = new Set();
let anchor;

export const isSelecting = () => selected.size > 0;
export const clearSelection = () => { selected.clear(); anchor = undefined; };

// `name` is the grid's class, null for no class, and undefined for a search.
export function drawGrid({photos, total, start, step}, name, {label, move, enlarge, turn}) {
  const keys = photos.map(({key}) => key), chosen = () => photos.filter(({key}) => selected.has(key));
  const between = (...ends) => keys.slice(Math.min(...ends), Math.max(...ends) + 1).forEach(key => selected.add(key));
  const toggle = (place, {shiftKey}) => {
    if (shiftKey && keys.includes(anchor)) between(keys.indexOf(anchor), place);
    else selected.delete(keys[place]) || selected.add(keys[place]);
    anchor = keys[place];
    mark();
  };
  const caption = ({is_labelled, label: given, likely: [[best, chance]]}) => is_labelled && (given ?? null) === name ? "✓ labelled"
    : is_labelled && given ? `✓ ${given}` : is_labelled && name === undefined ? `✓ ${NO_CLASS}`
    : best === name ? percent(chance) : `${best}? ${percent(chance)}`;
  const tiles = photos.map((photo, place) => element(
    "button", {className: "tile", onclick: event => toggle(place, event)}, thumbnail(photo), element("small", {}, caption(photo)),
  ));
  function mark() {
    tiles.forEach((tile, place) => tile.ariaPressed = selected.has(keys[place]));
    for (const id of ["#confirm", "#move", "#discard"]) $(id).disabled = !selected.size;
    $("#range-select").hidden = selected.size !== 2;
    $("#select").hidden = selected.size === 2;
    $("#select").textContent = selected.size ? "Select none" : "Select all unlabelled";
    $("#confirm").textContent = selected.size ? `Confirm ${selected.size}` : "Confirm";
  }
  for (const key of selected) if (!keys.includes(key)) selected.delete(key);
  mark();
  $("#tiles").replaceChildren(...tiles.map((tile, place) => element(
    "div", {}, tile, element("a", {className: "zoom", href: location.hash, ariaLabel: `Enlarge ${photos[place].name}`, onclick: event => {
      event.preventDefault();
      enlarge(photos[place]);
    }}, "+"),
  )));
  $("#range").textContent = photos.length ? `${start + 1} to ${start + photos.length} of ${counted(total)}` : "No photos";
  $("#confirm").hidden = name === undefined;
  $("#discard").hidden = name === null;
  $("#move").textContent = name === undefined ? "Label as…" : "Move to…";
  $("#select").onclick = () => {
    selected.size ? selected.clear() : photos.forEach(photo => photo.is_labelled || selected.add(photo.key));
    mark();
  };
  $("#range-select").onclick = () => { between(...[...selected].map(key => keys.indexOf(key))); mark(); };
  $("#confirm").onclick = once(() => label(chosen(), name));
  $("#move").onclick = () => move(chosen());
  $("#discard").onclick = once(() => label(chosen(), null));
  Object.assign($("#previous"), {onclick: () => turn(start - step), disabled: !start});
  Object.assign($("#next"), {onclick: () => turn(start + step), disabled: start + step >= total});
}
