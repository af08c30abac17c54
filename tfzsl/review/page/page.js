// The tabs. The address says which is open, so that Reload and Back work.
import {enlarge} from "./closeup.js";
import {clearSelection, drawGrid, isSelecting} from "./grid.js";
import {$, GLANCE_MILLISECONDS, NO_CLASS, counted, element, folded, holdClicks, once, percent, request, say, show, thumbnail} from "./parts.js";
import {pickClass} from "./picker.js";

const MOST_CLASSES = 300, POLL_MILLISECONDS = {busy: 500, idle: 2000};
const KEYS = {n: "#none", s: "#skip", u: "#undo", z: "#undo", "/": "#other"};
const VIEWS = {
  ask: {tab: "ask", sections: ["ask"], load: () => state.question, draw: drawQuestion},
  classes: {tab: "classes", sections: ["classes"], load: () => request("classes"), draw: drawClasses},
  class: {tab: "classes", sections: ["grid"], load: ({value, start}) => request("grid", {name: value || null, start}), draw: drawClass},
  suspects: {tab: "suspects", sections: ["suspects"], load: () => request("suspects"), draw: drawSuspects},
  search: {tab: "search", sections: ["finder", "grid"], load: ({value, start}) => value ? request("search", {phrase: value, start}) : null, draw: drawFound},
  like: {tab: "search", sections: ["finder", "grid"], load: ({value, start}) => request("search", {like: value, start}), draw: drawFound},
};
let state, drawn = {}, replaced = {}, actions = 0, running = 0, queue = Promise.resolve(), polling;

function address() {
  const parts = new URLSearchParams(location.hash.slice(1)), [kind, value] = [...parts][0] ?? [];
  return {kind: Object.hasOwn(VIEWS, kind) ? kind : "ask", value, start: Number(parts.get("start")) || 0};
}
const hashOf = (kind, value, start) => `#${kind}${value === undefined ? "" : `=${encodeURIComponent(value)}`}${start ? `&start=${start}` : ""}`;
const mode = () => ({only_checks: $("#only-checks").checked});
const staying = () => ({...mode(), shown: state?.question && {key: state.question.key, how: state.question.how}});

// Requests take turns. An answer does not wait for its turn, since it was meant for what is leaving the page.
function update(route, asked) {
  if (running && !["state", "undo"].includes(route)) return;
  actions += 1;
  document.body.ariaBusy = Boolean(running += 1);
  queue = queue.then(async () => {
    try {
      const now = await request(route, asked), {kind, value} = address();
      if (now.said) say(now.said);
      if (now.renamed && kind === "class" && value === now.renamed[0]) history.replaceState(null, "", hashOf(kind, now.renamed[1]));
      clearSelection();
      await draw(state = now);
      show("#error", "");
    } catch (error) {
      show("#error", error.message);
    }
    document.body.ariaBusy = Boolean(running -= 1);
    poll(true);
  });
}

// Follows the learning, and edits of labels.csv. Nothing moves while photos are selected or a dialog is open.
function poll(isChanging) {
  clearTimeout(polling);
  polling = setTimeout(async (before = actions) => {
    const isStill = () => actions === before && !running && !isSelecting() && !$("dialog[open]");
    try {
      const now = await request("state", staying());
      if (actions === before) showStatus(now);
      isChanging = now.is_learning || now.files;
      const isNew = `${now.revision}` !== drawn.revision || now.question?.key !== state?.question?.key;
      if (isNew && isStill()) await draw(state = now, isStill);
    } catch {}  // The next action says what is wrong.
    if (actions === before) poll(isChanging);
  }, isChanging ? POLL_MILLISECONDS.busy : POLL_MILLISECONDS.idle);
}

const answer = (photos, how, verdict, label) => update("answer", {...mode(), photos: photos.map(({key}) => key), how, verdict, label});
const reply = (verdict, label) => answer([drawn.content], drawn.content.how, verdict, label);
const label = (photos, name) => answer(photos, "picked", name === null ? "none" : "class", name);
const move = photos => pickClass(state.names, name => label(photos, name));
const other = () => pickClass(state.names, name => reply("class", name));
const closeup = photo => enlarge(photo, () => move([photo]));
const turn = start => { location.hash = hashOf(address().kind, address().value, start); };

function showStatus({accuracy, precision, answered, photos, files, is_learning, can_undo, problem}) {
  $("#accuracy").textContent = answered === photos && !files ? "Every photo is answered."
    : !accuracy ? "Accuracy shows after 5 random checks."
    : `About ${percent(accuracy.share)} of the ${files ? "photos read are" : "heap is"} right (95% interval: `
      + `${Math.floor(100 * accuracy.low)} to ${Math.ceil(100 * accuracy.high)}%, from ${accuracy.checks} random checks).`;
  $("#precision").textContent = precision ?? "";
  $("#count").textContent = `Answered: ${counted(answered)} of ${counted(photos)}.`;
  $("#reading").textContent = files ? `Still reading: the heap has ${counted(files)}.` : "";
  $("#learning").style.visibility = is_learning ? "visible" : "hidden";
  $("#undo").disabled = !can_undo;
  show("#problem", problem);
}

// `isStill` is given when nobody asked for this drawing.
async function draw(now, isStill) {
  const place = address(), view = VIEWS[place.kind], content = await view.load(place);
  if (place.kind === "ask" && content) await Object.assign(new Image(), {src: `photos/large/${content.key}`}).decode().catch(() => {});
  if (isStill && !isStill()) return;
  for (const section of document.querySelectorAll("section")) section.hidden = !view.sections.includes(section.id);
  for (const tab of document.querySelectorAll("[data-view]")) tab.ariaCurrent = tab.dataset.view === view.tab ? "page" : null;
  const before = drawn.content;
  drawn = {content, revision: `${now.revision}`};
  showStatus(now);
  if (isStill && JSON.stringify(before) === JSON.stringify(content)) return;
  if (isStill && layout(before) !== layout(content)) holdClicks();
  replaced = isStill ? {question: before, at: performance.now()} : {};
  view.draw(content, place);
}

const layout = content => JSON.stringify(content, (_, value) => typeof value === "number" ? 0 : value);

function drawQuestion(question) {
  $("#choices").hidden = $("#ask figure").hidden = !question;
  if (!question) {
    $("#prompt").textContent = state.files ? "More photos are being read…" : "No questions are left. Look over the classes and the suspects.";
    return;
  }
  $("#photo").src = `photos/large/${question.key}`;
  $("#name").textContent = question.name;
  $("#prompt").textContent = question.how === "random" ? "A random check: what is this?" : "What is this?";
  $("#none-text").textContent = `None of the ${counted(state.names.length)} classes`;
  $("#likely").replaceChildren(...question.likely.map(([name, chance], rank) => element(
    "button", {className: rank ? "" : "best", onclick: once(() => reply("class", name))},
    element("kbd", {}, rank + 1), element("span", {}, name), element("small", {}, percent(chance)),
  )));
}

function drawClasses(classes) {
  $("#filter").oninput = () => {
    const shown = classes.filter(({name}) => folded(name ?? NO_CLASS).includes(folded($("#filter").value)));
    shown.sort((first, second) => !first.photos - !second.photos);
    $("#class-list").replaceChildren(...shown.slice(0, MOST_CLASSES).map(({name, photos, labelled}) => element(
      "button", {onclick: () => { location.hash = hashOf("class", name ?? ""); }},
      element("span", {}, name ?? NO_CLASS), element("small", {}, `${counted(labelled)} of ${counted(photos)} labelled`),
    )), shown.length > MOST_CLASSES ? "Search to see the others." : "");
  };
  $("#filter").oninput();
}

function drawClass(page, {value: name}) {
  const words = {title: `Rename or merge “${name}”`, known: into => `Merge into “${into}”`, fresh: to => `Rename to “${to}”`};
  $("#grid-name").textContent = name || NO_CLASS;
  $("#grid-order").textContent = "The least sure come first.";
  $("#rename").hidden = !name;
  $("#rename").onclick = () => pickClass(state.names.filter(each => each !== name), to => update("rename", {...mode(), old: name, new: to}), words);
  drawGrid(page, name || null, {label, move, turn, enlarge: closeup});
}

function drawFound(page, {kind, value}) {
  $("#find").hidden = !state.takes_phrases;
  $("#find-hint").hidden = !($("#grid").hidden = !page);
  $("#find-hint").textContent = `${state.takes_phrases ? "Or" : "This backbone cannot read phrases. To find photos,"} enlarge any photo and choose “More like this”.`;
  if (document.activeElement !== $("#phrase")) $("#phrase").value = kind === "search" ? value : "";
  // The first phrase loads the text tower, which takes about as long as typing one.
  if (!page && state.takes_phrases) request("search", {phrase: "a photo"}).catch(() => {});
  if (!page) return $("#phrase").focus();
  $("#grid-name").textContent = kind === "like" ? "More like this" : `Photos of “${value}”`;
  $("#grid-order").textContent = "The closest come first.";
  $("#rename").hidden = true;
  drawGrid(page, undefined, {label, move, turn, enlarge: closeup});
}

function drawSuspects({photos, total, labelled}) {
  $("#suspect-count").textContent = `The classifier doubts ${counted(total)} of ${counted(labelled)} labels`;
  $("#suspect-list").replaceChildren(...photos.map(photo => element(
    "figure", {}, element("button", {className: "tile", onclick: () => closeup(photo)}, thumbnail(photo)),
    element("button", {onclick: once(() => label([photo], photo.label))}, `Keep ${photo.label}`),
    element("button", {onclick: once(() => label([photo], photo.suggested))}, `Change to ${photo.suggested}`),
    element("button", {onclick: () => move([photo])}, "Another class…"),
    element("figcaption", {}, photo.name),
  )));
}

function go(hash) {
  if (location.hash === hash) update("state", staying());
  else location.hash = hash;
}

for (const tab of document.querySelectorAll("[data-view]")) tab.onclick = () => { tab.blur(); go(hashOf(tab.dataset.view)); };
onhashchange = () => { $("dialog[open]")?.close(); scrollTo(0, 0); update("state", staying()); };
$("#find").onsubmit = event => { event.preventDefault(); $("#phrase").blur(); go(hashOf("search", $("#phrase").value.trim())); };
$("#none").onclick = once(() => reply("none"));
$("#skip").onclick = once(() => reply("skipped"));
$("#other").onclick = other;
$("#enlarge").onclick = () => enlarge(drawn.content, other);
$("#undo").onclick = once(() => update("undo", mode()));
$("#only-checks").onchange = () => update("state", mode());
document.onkeydown = event => {
  const key = event.key.toLowerCase(), isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || $("dialog[open]") || event.target.type === "search" || isShortcut !== (key === "z")) return;
  const rank = key === "enter" && event.target === document.body ? 1 : Number(key);
  const button = $(rank ? `#likely button:nth-child(${rank})` : KEYS[key] ?? "#nothing");
  if (!button?.offsetParent) return;
  event.preventDefault();
  const meant = question => `${question?.key} ${question?.likely?.[rank - 1]?.[0]}`;
  const isFresh = button !== $("#undo") && performance.now() - replaced.at < GLANCE_MILLISECONDS;
  if (isFresh && meant(replaced.question) !== meant(drawn.content)) say("The suggestions changed just then. Choose again.");
  else button.click();
};
update("state", mode());
