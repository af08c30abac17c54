// The enlarged photo, with where the classifier looked, what it weighed, and the labelled photos most like it.
import {$, NO_CLASS, element, once, percent, request, thumbnail} from "./parts.js";

const SOURCES = {name: "from names", attributes: "from attributes", photos: "from photos"};
let current;

export async function enlarge(photo, relabel) {
  const picture = $("#closeup-photo"), mapText = `Show where it sees “${photo.likely[0][0]}”`;
  const leave = action => once(() => { $("#closeup").close(); action(); });
  current = photo;
  $("#closeup-name").textContent = photo.name;
  $("#closeup-label").textContent = photo.is_labelled ? `Labelled: ${photo.label ?? NO_CLASS}.` : "Not labelled.";
  $("#closeup-move").onclick = leave(relabel);
  $("#more").onclick = leave(() => location.hash = `like=${photo.key}`);
  $("#show-map").onchange = async () => {
    const wantsMap = $("#show-map").checked;
    picture.src = wantsMap ? `photos/map/${photo.key}?${Date.now()}` : `photos/large/${photo.key}`;
    $("#map-text").textContent = wantsMap ? "Drawing the heat map…" : mapText;
    const text = await picture.decode().then(() => mapText, () => "This picture cannot be drawn.");
    if (current === photo && wantsMap === $("#show-map").checked) $("#map-text").textContent = text;
  };
  picture.removeAttribute("src");
  $("#show-map").checked = false;
  $("#show-map").onchange();
  $("#why").replaceChildren();
  $("#closeup").showModal();
  const parts = await request("why", {key: photo.key}).then(reasons, error => [element("p", {}, error.message)]);
  if (current === photo) $("#why").replaceChildren(...parts);
}

function reasons({top, runner_up, shares, similar, likely}) {
  const chances = new Map(likely), named = name => `“${name}”${chances.has(name) ? ` (${percent(chances.get(name))})` : ""}`;
  const whole = Object.values(shares).reduce((sum, part) => sum + Math.abs(part), 0) || 1;
  const share = ([source, part]) => element("li", {}, `${percent(Math.abs(part) / whole)} ${SOURCES[source]}, for “${part < 0 ? runner_up : top}”`);
  const lead = [
    element("p", {}, `The classifier puts ${named(top)} before ${named(runner_up)}. The evidence comes:`),
    element("ul", {id: "shares"}, ...Object.entries(shares).filter(([, part]) => part).map(share)),
  ];
  return [...lead, ...Object.entries(similar).filter(([, keys]) => keys.length).flatMap(([name, keys]) => [
    element("p", {}, `The most similar photos labelled “${name}”:`),
    element("div", {className: "photos similar"}, ...keys.map(key => thumbnail({key, name}))),
  ])];
}

$("#close").onclick = () => $("#closeup").close();
$("#closeup").onkeydown = event => event.stopPropagation();
