// The page's markup, and the scripts that draw it.
#include "explore.hpp"

namespace tarn::explore {
namespace {

constexpr const char* markup = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>tarn explore</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<style>
  body { font: 15px/1.45 system-ui, sans-serif; margin: 1rem 2rem; color: #222; }
  h3 { font-size: 1em; margin: 1.2em 0 .3em; } h3 small { font-weight: normal; color: #555; }
  #inside { display: grid; grid-template-columns: minmax(0, 1fr) 25rem; gap: 2rem; } #inside[hidden] { display: none; }
  aside { position: sticky; top: 1rem; align-self: start; max-height: 95vh; overflow: auto; }
  .maps { display: flex; flex-wrap: wrap; gap: 4px; padding: 4px; } :focus-visible { outline: 3px solid #0072b2; }
  .map { position: relative; line-height: 0; outline: 1px solid #ccc; } canvas { image-rendering: pixelated; }
  aside .map { display: inline-block; }
  .mark { position: absolute; pointer-events: none; outline: 2px solid #000; box-shadow: 0 0 0 3px #fff; }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 13px; margin: .5em 0; }
  caption { text-align: left; white-space: nowrap; } td { border: 1px solid #bbb; min-width: 2.2em; height: 2.2em; text-align: center; padding: 0 2px; }
  .tap { background: #fde7b8; } .winner, .chosen { background: #e69f00; font-weight: bold; } .padding { border-style: dashed; color: #999; }
  #controls label { display: inline-block; margin: 0 1.5em .5em 0; } #controls label[hidden] { display: none; }
  #controls input[type=range] { width: 7em; vertical-align: middle; } #grids { display: flex; flex-wrap: wrap; gap: 2rem; align-items: start; }
  #bars td { height: 1em; border-color: #eee; }
</style>
<h1 id="title">Pooling playground</h1>
<div id="inside" hidden>
  <main id="layers">
    <p id="answer"></p>
    <p>Point at a value, or reach a layer with Tab. The arrow keys move in a map, and Page Up and Page Down change the
      channel. Red is above 0, and blue below. <a href="#playground">The pooling playground</a> is at the end.</p>
  </main>
  <aside>
    <div id="picture"></div>
    <div id="readout" role="status"><p id="value">No value is chosen yet.</p><p id="field"></p><p id="window"></p><p id="winner"></p></div>
    <div id="numbers"></div>
  </aside>
</div>
<section id="playground">
  <h2>Where pooling windows fall</h2>
  <form id="controls">
    <label>Windows <select name="kind"><option>sliding<option>adaptive<option>fractional</select></label>
    <label>Input size <input name="size" type="range" min="1" max="12" value="7"> <output></output></label>
    <label>Kernel <input name="kernel" type="range" min="1" max="5" value="3"> <output></output></label>
    <label>Stride <input name="stride" type="range" min="1" max="4" value="2"> <output></output></label>
    <label>Padding <input name="padding" type="range" min="0" max="2" value="0"> <output></output></label>
    <label>Dilation <input name="dilation" type="range" min="1" max="2" value="1"> <output></output></label>
    <label>Ceil mode <input name="ceil" type="checkbox"></label>
    <label>Output size <input name="outputs" type="range" min="1" max="12" value="3"> <output></output></label>
    <label>Random number, in tenths <input name="draw" type="range" min="0" max="9" value="5"> <output></output></label>
  </form>
  <p id="verdict" role="status"></p>
  <div id="grids">
    <table id="input"></table>
    <table id="output" tabindex="0" aria-label="The output; the arrow keys choose a value"></table>
    <table id="bars"></table>
  </div>
</section>
)html";

constexpr const char* shared_script = R"js(
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const range = (count, first = 0, step = 1) => Array.from({length: count}, (_, i) => first + i * step);
const within = (value, count) => Math.max(0, Math.min(count - 1, value));
const moves = {ArrowUp: [0, -1, 0], ArrowDown: [0, 1, 0], ArrowLeft: [0, 0, -1], ArrowRight: [0, 0, 1], PageUp: [-1, 0, 0], PageDown: [1, 0, 0]};

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// `cell` gives the properties of the cell at a row and a column.
function fill(table, caption, rows, columns, cell) {
  table.replaceChildren();
  table.createCaption().textContent = caption;
  for (const row of rows) {
    const line = table.insertRow();
    for (const column of columns) add(line, "td", cell(row, column));
  }
}

function onMove(element, move) {
  element.onkeydown = (event) => {
    if (!(event.key in moves)) return;
    event.preventDefault();
    move(...moves[event.key]);
  };
}
)js";

constexpr const char* layers_script = R"js(
const floats = (base64) => new Float32Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
const short = (value) => String(Number(value.toPrecision(3)));
const span = (places) => places[0] === places.at(-1) ? String(places[0]) : `${places[0]} to ${places.at(-1)}`;
let marks = [];

// `colour` gives red, green and blue for a position in the map.
function addMap(parent, [, height, width], side, colour) {
  const map = add(parent, "div", {className: "map"});
  const canvas = add(map, "canvas", {width, height});
  const zoom = side / Math.max(width, height);
  Object.assign(canvas.style, {width: width * zoom + "px", height: Math.max(height * zoom, 16) + "px"});
  const image = new ImageData(width, height);
  for (let i = 0; i < width * height; ++i) image.data.set([...colour(i), 255], 4 * i);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return map;
}

function mark(map, [, height, width], rows, columns) {
  const share = (count, whole) => 100 * count / whole + "%";
  marks.push(add(map, "div", {className: "mark"}));
  Object.assign(marks.at(-1).style, {top: share(rows[0], height), height: share(rows.at(-1) - rows[0] + 1, height),
                                     left: share(columns[0], width), width: share(columns.at(-1) - columns[0] + 1, width)});
}

function showField(node, row, column) {
  const [rows, columns] = node.fields.map((each, axis) => each[!node.hasMaps ? row * node.shape[2] + column : axis ? column : row]);
  if (!rows.length || !columns.length) return;
  mark(byId("picture").firstChild, data.model.layers[0].shape, rows, columns);
  byId("field").textContent = `Its receptive field is rows ${span(rows)} and columns ${span(columns)} of the picture.`;
}

function showWindow(node, channel, row, column) {
  const source = data.model.layers[node.source];
  const [rows, columns] = node.windows.map((each, axis) => each[within(channel, each.length)][axis ? column : row]);
  if (!rows.length || !columns.length) return void (byId("window").textContent = "Its window lies in the padding.");
  const own = source.shape[0] === node.shape[0] ? channel : 0;
  const at = (values, r, c) => values[(own * source.shape[1] + r) * source.shape[2] + c];
  for (const map of node.gradients ? [source.maps[own]] : source.maps) mark(map, source.shape, rows, columns);
  byId("window").textContent = `Its window is rows ${span(rows)} and columns ${span(columns)} of "${source.name}".`;
  const gradient = node.gradients?.[row % node.period[0] * node.period[1] + column % node.period[1]];
  const takers = gradient ? rows.flatMap((r) => columns.filter((c) => at(gradient, r, c) !== 0).map((c) => [r, c])) : [];
  const hasWinner = takers.length === 1 && at(gradient, ...takers[0]) === 1;
  if (gradient) {
    byId("winner").textContent = hasWinner ? `The winner is at row ${takers[0][0]}, column ${takers[0][1]}, and gets all of the gradient.`
                                           : `The gradient goes to ${takers.length} of its values.`;
  }
  const table = (caption, values) => fill(add(byId("numbers"), "table"), caption, rows.slice(0, 12), columns.slice(0, 12), (r, c) => ({
    textContent: short(at(values, r, c)), className: !gradient || at(gradient, r, c) === 0 ? "" : hasWinner ? "winner" : "tap"}));
  table(`The window in channel ${own}` + (Math.max(rows.length, columns.length) > 12 ? ", up to 12 by 12" : ""), source.values);
  if (gradient) table("Each value's share of the gradient", gradient);
}

function choose(node, place) {
  const [, height, width] = node.shape;
  const [channel, row, column] = node.place = place.map((value, i) => within(value, [node.maps.length, height, width][i]));
  marks.splice(0).forEach((each) => each.remove());
  for (const id of ["field", "window", "winner", "numbers"]) byId(id).replaceChildren();
  mark(node.maps[channel], node.shape, [row], [column]);
  const value = short(node.values[(channel * height + row) * width + column]);
  byId("value").textContent = `${node.name}: ${node.hasMaps ? `channel ${channel}, ` : ""}row ${row}, column ${column} is ${value}.`;
  if (node.fields) showField(node, row, column);
  if (node.windows) showWindow(node, channel, row, column);
}

function addLayer(node) {
  const [channels, height, width] = node.shape, size = height * width;
  Object.assign(node, {values: floats(node.values), gradients: node.gradients?.map(floats), place: [0, 0, 0]});
  const shown = node.values.length / size;
  const largest = node.values.reduce((most, value) => isFinite(value) ? Math.max(most, Math.abs(value)) : most, 1e-30);
  add(add(byId("layers"), "h3", {textContent: node.name + " "}), "small",
      {textContent: (node.hasMaps ? node.shape : [height, width]).join(" x ") + (shown < channels ? `, the first ${shown} channels` : "")});
  const group = add(byId("layers"), "div", {className: "maps", tabIndex: 0, role: "application", ariaLabel: node.name});
  node.maps = range(shown).map((channel) => {
    const side = node.hasMaps ? Math.max(24, Math.min(96, 14 * Math.max(height, width))) : Math.min(700, 30 * Math.max(height, width));
    const map = addMap(group, node.shape, side, (i) => {
      const value = node.values[channel * size + i], pale = 255 - 255 * Math.sqrt(Math.abs(value) / largest);
      return value > 0 ? [235 + pale / 12, pale, pale] : [pale, pale, 235 + pale / 12];
    });
    map.onpointermove = (event) => {
      const box = map.getBoundingClientRect();
      choose(node, [channel, Math.floor((event.clientY - box.top) / box.height * height), Math.floor((event.clientX - box.left) / box.width * width)]);
    };
    return map;
  });
  group.onfocus = () => choose(node, node.place);
  onMove(group, (...steps) => choose(node, steps.map((step, i) => node.place[i] + step)));
}

if (data.model) {
  const {shape, pixels} = data.model.layers[0], values = floats(pixels), size = shape[1] * shape[2];
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const level = (channel, i) => 255 * (values[(shape[0] === 3 ? channel : 0) * size + i] - least) / (most - least || 1);
  addMap(byId("picture"), shape, 224, (i) => range(3).map((channel) => level(channel, i)));
  byId("title").textContent = data.model.title;
  byId("answer").textContent = data.model.answer;
  byId("inside").hidden = false;
  data.model.layers.forEach(addLayer);
}
)js";

constexpr const char* playground_script = R"js(
const settings = {sliding: ["size", "kernel", "stride", "padding", "dilation", "ceil"], adaptive: ["size", "outputs"],
                  fractional: ["size", "kernel", "outputs", "draw"]};
const controls = byId("controls").elements;
const inputAt = (row, column) => (row * 37 + column * 59 + row * column * 11 + 17) % 97;
let chosen = [0, 0];

function readControls() {
  const used = settings[controls.kind.value], numbers = {padding: 0, dilation: 1};
  for (const control of byId("controls").querySelectorAll("input")) {
    control.parentNode.hidden = !used.includes(control.name);
    if (control.nextElementSibling) control.nextElementSibling.value = control.value;
    if (used.includes(control.name)) numbers[control.name] = Number(control.type === "checkbox" ? control.checked : control.value);
  }
  return {...numbers, found: data.windows[[controls.kind.value, ...used.map((name) => numbers[name])].join(" ")]};
}

// The first of the largest values.
function winnerOf(rows, columns) {
  const cells = rows.flatMap((row) => columns.map((column) => [row, column]));
  return cells.reduce((best, cell) => inputAt(...cell) > inputAt(...best) ? cell : best, cells[0]);
}

function play() {
  const {size, padding, dilation, found} = readControls();
  byId("grids").style.visibility = typeof found === "string" ? "hidden" : "visible";
  if (typeof found === "string") return void (byId("verdict").textContent = "tarn refuses this. " + found);
  const windows = found.map(([first, count]) => range(count, first, dilation)), outputs = range(windows.length);
  chosen = chosen.map((place) => within(place, windows.length));
  const [rows, columns] = chosen.map((place) => windows[place]), winner = winnerOf(rows, columns);
  const padded = range(size + 2 * padding, -padding), isReal = (place) => place >= 0 && place < size;
  fill(byId("input"), "Input", padded, padded, (row, column) => !isReal(row) || !isReal(column) ? {className: "padding"} : {
    textContent: inputAt(row, column),
    className: String([row, column]) === String(winner) ? "winner" : rows.includes(row) && columns.includes(column) ? "tap" : ""});
  fill(byId("output"), "Maxima", outputs, outputs, (row, column) => {
    const isChosen = String([row, column]) === String(chosen), best = winnerOf(windows[row], windows[column]);
    const point = () => {
      chosen = [row, column];
      if (!isChosen) play();
    };
    return {textContent: best ? inputAt(...best) : "-inf", className: isChosen ? "chosen" : "", onpointermove: point};
  });
  fill(byId("bars"), "All windows along one axis", outputs, padded, (output, place) => ({
    className: !isReal(place) ? "padding" : !windows[output].includes(place) ? "" : output === chosen[1] ? "chosen" : "tap"}));
  const unused = range(size).filter((place) => !windows.flat().includes(place));
  byId("verdict").textContent = `The output is ${windows.length} x ${windows.length}. Output (${chosen.join(", ")}) takes rows ` +
      `${rows.join(", ")} and columns ${columns.join(", ")}.` + (unused.length ? ` No window has row or column ${unused.join(", ")}.` : "");
}

byId("controls").oninput = play;
byId("controls").onsubmit = (event) => event.preventDefault();
onMove(byId("output"), (_, down, across) => {
  chosen = [chosen[0] + down, chosen[1] + across];
  play();
});
play();
)js";

}  // namespace

std::string page_for(const nlohmann::json& model) {
  const nlohmann::json all{{"model", model}, {"windows", playground_windows()}};
  std::string page = markup + std::string("<script id=\"data\" type=\"application/json\">");
  // A name must not end the script.
  for (const char c : all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace))
    page += c == '<' ? "\\u003c" : std::string(1, c);
  return page + "</script>\n<script>" + shared_script + layers_script + playground_script + "</script>\n";
}

}  // namespace tarn::explore
