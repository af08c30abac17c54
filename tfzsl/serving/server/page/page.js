const $ = selector => document.querySelector(selector);
const MOST_LISTED = 2000;

// Names reach the page as text alone.
function add(parent, tag, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent, className}));
}

async function answerFor(file, about) {
  if (file.size > about.most_bytes) {
    throw new Error(`This file is larger than ${about.most_bytes / 2 ** 20} MB. Choose a smaller copy.`);
  }
  const reply = await fetch("classify", {method: "POST", body: file}).then(each => each.json()).catch(() => {
    throw new Error("The server does not answer. Check that tfzsl serve is still running, and try again.");
  });
  if (reply.error) throw new Error(reply.error);
  return reply;
}

async function classify(file, about) {
  const card = document.createElement("article"), text = add(card, "div");
  $("main").prepend(card);
  add(text, "h2", file.webkitRelativePath || file.name);
  const note = add(text, "p", "Working…");
  try {
    const {preview, classes, scores, probabilities, unknown} = await answerFor(file, about);
    card.prepend(Object.assign(new Image(), {src: preview, alt: ""}));
    if (unknown) Object.assign(note, {textContent: "Unknown: none of the classes fits. The nearest are:", className: "unknown"});
    else note.remove();
    const table = add(text, "table");
    classes.forEach((name, rank) => {
      const row = add(table, "tr", "", rank || unknown ? "" : "winner");
      add(row, "td", name);
      add(row, "td", probabilities ? `${(100 * probabilities[rank]).toFixed(1)}%` : `score ${scores[rank].toFixed(3)}`);
    });
  } catch (error) {
    Object.assign(note, {textContent: error.message, className: "error"});
  }
}

// As in `tfzsl predict`, a file that is chosen by itself is tried whatever its name.
async function classifyAll(chosen, inFolders) {
  const about = await described;
  const isPhoto = ({name}) => !name.startsWith(".") && about.suffixes.some(suffix => name.toLowerCase().endsWith(suffix));
  const photos = [...chosen, ...inFolders.filter(isPhoto)], others = chosen.length + inFolders.length - photos.length;
  for (const [done, file] of photos.entries()) {
    $("#status").textContent = `Photo ${done + 1} of ${photos.length}…`;
    await classify(file, about);
  }
  $("#status").textContent = others ? `Files passed over, as hidden or not photos: ${others}.` : "";
}

async function filesBelow(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader(), files = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    for (const each of some.filter(({name}) => !name.startsWith("."))) files.push(...await filesBelow(each));
  }
  return files;
}

const described = fetch("about").then(reply => reply.json());
$("#photos").onchange = ({target}) => { classifyAll([...target.files], []); target.value = ""; };
$("#folder").onchange = ({target}) => { classifyAll([], [...target.files]); target.value = ""; };
document.ondragover = event => event.preventDefault();
document.ondrop = async event => {
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter(item => item.kind === "file");
  const dropped = items.map(item => ({entry: item.webkitGetAsEntry(), file: item.getAsFile()}));
  const folders = dropped.filter(({entry}) => entry?.isDirectory), files = dropped.filter(each => !folders.includes(each));
  classifyAll(files.map(({file}) => file), (await Promise.all(folders.map(({entry}) => filesBelow(entry)))).flat());
};
described.then(({classes, takes_images, suffixes}) => {
  $("summary").textContent = `It knows ${classes.length.toLocaleString("en")} classes`;
  for (const name of classes.slice(0, MOST_LISTED)) add($("#classes"), "li", name);
  if (classes.length > MOST_LISTED) add($("#classes"), "li", "…");
  $("#photos").accept = ["image/*", ...suffixes].join();
  if (!takes_images) $("#drop").textContent = "This classifier takes feature rows, not photos. POST them to /v1/models/tfzsl:predict.";
});
