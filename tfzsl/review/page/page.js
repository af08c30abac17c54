import {$, counted, element, folded, percent, pickClass, request, thumbnail} from "./parts.js";

const NO_CLASS = "No listed class", MOST_CLASSES = 300, POLL_MILLISECONDS = 500;
const KEYS = {n: "#none", s: "#skip", u: "#undo", z: "#undo", "/": "#other"};
let state, view = "ask", grid, isBusy = false, polling;

const mode = () => ({only_checks: $("#only-checks").checked});

// One action at a time, so that a second tap cannot answer a photo that has not been seen.
async function act(action) {
  if (isBusy) return;
  isBusy = document.body.ariaBusy = true;
  try {
    await action();
    $("#error").hidden = true;
  } catch (error) {
    Object.assign($("#error"), {textContent: error.message, hidden: false});
  }
  isBusy = document.body.ariaBusy = false;
}

const update = (route, asked = {}) => act(async () => {
  showStatus(state = await request(route, {...asked, ...mode()}));
  await draw();
});
const answer = (photos, how, verdict, label) => update("answer", {photos: photos.map(({key}) => key), how, verdict, label});
const reply = (verdict, label) => answer([state.question], state.question.how, verdict, label);
const label = (photos, name) => answer(photos, "picked", name === null ? "none" : "class", name);

function showStatus({accuracy, answered, photos, is_learning, can_undo}) {
  $("#accuracy").textContent = !accuracy ? "Accuracy shows after 5 random checks."
    : answered === photos ? "Every photo is answered."
    : `About ${percent(accuracy.share)} of the heap is right (95% interval: ${Math.floor(100 * accuracy.low)}`
      + ` to ${Math.ceil(100 * accuracy.high)}%, from ${accuracy.checks} random checks).`;
  $("#count").textContent = `Answered: ${counted(answered)} of ${counted(photos)}.`;
  $("#learning").hidden = !is_learning;
  $("#undo").disabled = !can_undo;
  clearTimeout(polling);
  // Only the status follows the learning. The photos and buttons stay still under the reviewer's hand.
  const poll = (before = state) => request("state", mode()).then(now => state === before && showStatus(now), () => {});
  if (is_learning) polling = setTimeout(poll, POLL_MILLISECONDS);
}

async function draw() {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== view;
  for (const tab of document.querySelectorAll("[data-view]")) {
    tab.ariaCurrent = tab.dataset.view === (view === "grid" ? "classes" : view) ? "page" : null;
  }
  await {ask: drawQuestion, classes: drawClasses, grid: drawGrid, suspects: drawSuspects}[view]();
}

async function drawQuestion() {
  const {question} = state;
  $("#choices").hidden = $("#ask figure").hidden = !question;
  if (!question) return $("#prompt").textContent = "No questions are left. Look over the classes and the suspects.";
  $("#photo").src = `photos/large/${question.key}`;
  await $("#photo").decode().catch(() => {});
  $("#name").textContent = question.name;
  $("#prompt").textContent = question.how === "random" ? "A random check: what is this?" : "What is this?";
  $("#likely").replaceChildren(...question.likely.map(([name, chance], rank) => element(
    "button", {className: rank ? "" : "best", onclick: () => reply("class", name)},
    element("kbd", {}, rank + 1), element("span", {}, name), element("small", {}, percent(chance)),
  )));
}

async function drawClasses() {
  const classes = await request("classes");
  const open = name => act(() => { view = "grid"; grid = {name, start: 0}; return draw(); });
  $("#filter").oninput = () => {
    const shown = classes.filter(({name}) => folded(name ?? NO_CLASS).includes(folded($("#filter").value)));
    shown.sort((first, second) => !first.photos - !second.photos);
    $("#class-list").replaceChildren(...shown.slice(0, MOST_CLASSES).map(({name, photos, labelled}) => element(
      "button", {onclick: () => open(name), disabled: !photos},
      element("span", {}, name ?? NO_CLASS), element("small", {}, `${counted(labelled)} of ${counted(photos)} labelled`),
    )), shown.length > MOST_CLASSES ? "Search to see the others." : "");
  };
  $("#filter").oninput();
}

async function drawGrid() {
  const {photos, total, step} = await request("grid", grid), selected = new Set();
  const turn = by => act(() => { grid.start += by; scrollTo(0, 0); return draw(); });
  const tiles = photos.map(photo => element(
    "button", {onclick: () => { selected.delete(photo) || selected.add(photo); mark(); }},
    thumbnail(photo), element("small", {}, photo.is_labelled ? "✓ labelled" : percent(photo.probability)),
  ));
  function mark() {
    tiles.forEach((tile, place) => tile.ariaPressed = selected.has(photos[place]));
    for (const id of ["#confirm", "#move", "#discard"]) $(id).disabled = !selected.size;
    $("#confirm").textContent = selected.size ? `Confirm ${selected.size}` : "Confirm";
  }
  mark();
  $("#grid-name").textContent = grid.name ?? NO_CLASS;
  $("#tiles").replaceChildren(...tiles);
  $("#range").textContent = photos.length ? `${grid.start + 1} to ${grid.start + photos.length} of ${counted(total)}` : "";
  $("#discard").hidden = grid.name === null;
  $("#select").onclick = () => { photos.forEach(photo => photo.is_labelled || selected.add(photo)); mark(); };
  $("#confirm").onclick = () => label([...selected], grid.name);
  $("#move").onclick = () => pickClass(state.names, name => label([...selected], name));
  $("#discard").onclick = () => label([...selected], null);
  Object.assign($("#previous"), {onclick: () => turn(-step), disabled: !grid.start});
  Object.assign($("#next"), {onclick: () => turn(step), disabled: grid.start + step >= total});
}

async function drawSuspects() {
  $("#suspect-count").textContent = "Checking the labels…";
  const {photos, total, labelled} = await request("suspects");
  $("#suspect-count").textContent = `The classifier doubts ${counted(total)} of ${counted(labelled)} labels`;
  $("#suspect-list").replaceChildren(...photos.map(photo => element(
    "figure", {}, thumbnail(photo),
    element("button", {onclick: () => label([photo], photo.label)}, `Keep ${photo.label}`),
    element("button", {onclick: () => label([photo], photo.suggested)}, `Change to ${photo.suggested}`),
    element("button", {onclick: () => pickClass(state.names, name => label([photo], name))}, "Another class…"),
    element("figcaption", {}, photo.name),
  )));
}

for (const tab of document.querySelectorAll("[data-view]")) {
  tab.onclick = () => { view = tab.dataset.view; tab.blur(); update("state"); };
}
$("#none").onclick = () => reply("none");
$("#skip").onclick = () => reply("skipped");
$("#other").onclick = () => pickClass(state.names, name => reply("class", name));
$("#undo").onclick = () => update("undo");
$("#only-checks").onchange = () => update("state");
document.onkeydown = event => {
  const key = event.key.toLowerCase(), isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || $("#picker").open || event.target.type === "search" || isShortcut !== (key === "z")) return;
  const rank = key === "enter" && event.target === document.body ? "1" : key;
  const button = $(/^[1-9]$/.test(rank) ? `#likely button:nth-child(${rank})` : KEYS[key] ?? "#nothing");
  if (!button?.offsetParent) return;
  event.preventDefault();
  button.click();
};
update("state");
