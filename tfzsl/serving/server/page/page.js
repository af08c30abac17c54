const $ = selector => document.querySelector(selector);
const MOST_LISTED = 2000, UNKNOWN = Symbol("unknown"), FAILED = Symbol("no answer");

// Names reach the page as text alone.
function add(parent, tag, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent, className}));
}

const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

async function ask(route, body) {
  const reply = await fetch(route, body && {method: "POST", body}).then(each => each.json()).catch(() => {
    throw new Error("The server does not answer. Check that tfzsl serve is still running, and try again.");
  });
  if (reply.error) throw new Error(reply.error);
  return reply;
}

// Returns what the photo counts as in the totals.
async function classify({file, path}, about) {
  const card = document.createElement("article"), text = add(card, "div");
  $("main").prepend(card);
  add(text, "h2", path);
  const note = add(text, "p", "Working…");
  try {
    if (file.size > about.most_bytes) {
      throw new Error(`This file is larger than ${about.most_bytes / 2 ** 20} MB. Choose a smaller copy.`);
    }
    const {preview, classes, scores, probabilities, unknown} = await ask("classify", file);
    card.prepend(Object.assign(new Image(), {src: preview, alt: ""}));
    if (unknown) Object.assign(note, {textContent: "Unknown: none of the classes fits. The nearest are:", className: "unknown"});
    else note.remove();
    const table = add(text, "table");
    classes.forEach((name, rank) => {
      const row = add(table, "tr", "", rank || unknown ? "" : "winner");
      add(row, "td", name);
      // A probability assumes that one of the classes is right.
      if (!unknown) add(row, "td", probabilities ? `${(100 * probabilities[rank]).toFixed(1)}%` : `score ${scores[rank].toFixed(3)}`);
    });
    if (!unknown && about.classes.length > 1) offerReasons(card, text, file);
    return unknown ? UNKNOWN : classes[0];
  } catch (error) {
    Object.assign(note, {textContent: error.message, className: "error"});
    return FAILED;
  }
}

// A heat map takes several times as long as an answer, so it is made only when asked for.
function offerReasons(card, text, file) {
  const button = add(text, "button", "Why?");
  let reasons;
  button.onclick = async () => {
    button.disabled = true;
    reasons?.remove();
    const note = add(reasons = add(card, "section", "", "why"), "p", "Working…");
    try {
      const {lead, pictures} = await ask("why", file);
      note.textContent = lead;
      for (const {uri, caption, file} of pictures) {
        const figure = add(reasons, "figure");
        Object.assign(add(figure, "img"), {src: uri, alt: ""});
        add(add(figure, "figcaption", caption), "span", file, "note");
      }
      button.remove();
    } catch (error) {
      Object.assign(note, {textContent: error.message, className: "error"});
      button.disabled = false;
    }
  };
}

function inWords(answers) {
  const counts = new Map();
  for (const answer of answers) counts.set(answer, (counts.get(answer) ?? 0) + 1);
  const parts = [...counts].sort((a, b) => b[1] - a[1]).map(([name, count]) => `${name.description ?? name} (${count})`);
  return `${counted(answers.length, "photo", "photos")}: ${parts.join(", ")}.`;
}

// As in `tfzsl predict`, a file that is chosen by itself is tried whatever its name.
async function classifyAll(chosen, inFolders) {
  const about = await described;
  const isPhoto = ({file: {name}}) => !name.startsWith(".") && about.suffixes.some(suffix => name.toLowerCase().endsWith(suffix));
  const photos = [...chosen, ...inFolders.filter(isPhoto)], others = chosen.length + inFolders.length - photos.length;
  const answers = [];
  for (const photo of photos) {
    $("#status").textContent = `Photo ${answers.length + 1} of ${photos.length}…`;
    answers.push(await classify(photo, about));
  }
  $("#totals").textContent = !photos.length ? "There are no photos in that." : inFolders.length || photos.length > 1 ? inWords(answers) : "";
  $("#status").textContent = others ? `Files passed over, as hidden or not photos: ${others}.` : "";
}

async function filesBelow(entry) {
  if (entry.isFile) {
    return [{file: await new Promise((resolve, reject) => entry.file(resolve, reject)), path: entry.fullPath.slice(1)}];
  }
  const reader = entry.createReader(), files = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    for (const each of some.filter(({name}) => !name.startsWith("."))) files.push(...await filesBelow(each));
  }
  return files;
}

const described = ask("about"), named = file => ({file, path: file.webkitRelativePath || file.name});
$("#photos").onchange = ({target}) => { classifyAll([...target.files].map(named), []); target.value = ""; };
$("#folder").onchange = ({target}) => { classifyAll([], [...target.files].map(named)); target.value = ""; };
document.ondragover = event => event.preventDefault();
document.ondrop = async event => {
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter(item => item.kind === "file");
  const dropped = items.map(item => ({entry: item.webkitGetAsEntry(), file: item.getAsFile()}));
  const folders = dropped.filter(({entry}) => entry?.isDirectory), files = dropped.filter(each => !folders.includes(each));
  classifyAll(files.map(({file}) => named(file)), (await Promise.all(folders.map(({entry}) => filesBelow(entry)))).flat());
};
described.then(({classes, takes_images, suffixes, reject}) => {
  if ($("#status").textContent.startsWith("Loading")) $("#status").textContent = "";
  $("#rule").textContent = reject === null
    ? "Unknowns are switched off, so a photo of anything else gets one of the classes too. To switch them on, serve with --reject 0.05."
    : `Photos that fit poorly are called unknown. That includes about ${+(100 * reject).toPrecision(2)}% of those that do belong to a class.`;
  $("details").hidden = false;
  $("summary").textContent = `It knows ${counted(classes.length, "class", "classes")}`;
  for (const name of classes.slice(0, MOST_LISTED)) add($("#classes"), "li", name);
  if (classes.length > MOST_LISTED) add($("#classes"), "li", "…");
  $("#photos").accept = ["image/*", ...suffixes].join();
  if (!takes_images) $("#drop").textContent = "This classifier takes feature rows, not photos. POST them to /v1/models/tfzsl:predict.";
}, error => Object.assign($("#status"), {textContent: error.message, className: "error"}));
