// The table of runs and its plot. The address holds the view, and the server sorts and filters.

import { jQuery } from "/library/datatables.js";
import { byId, element, get, note, remember, view, watch } from "./common.js";

const FILTERS = ["study", "dataset", "regime", "model", "split", "where"];
const [filters, axes] = [byId("filters"), byId("axes")];
const bokehLoaded = new Promise((loaded) => addEventListener("DOMContentLoaded", loaded));
const turns = { table: 0, plot: 0 };
let table, stamp, columns, ready, chart, plotted, drawing = Promise.resolve();

const only = (keys) => new URLSearchParams([...view].filter(([key]) => keys.includes(key)));
const runAddress = (id) => `/runs/${encodeURIComponent(id)}?${only(["split"])}`;

function change(changes) {
  for (const [key, values] of Object.entries(changes)) {
    view.delete(key);
    for (const value of [values].flat()) if (value) view.append(key, value);
  }
  remember("pushState");
}

// Gives nothing if a later question has been asked meanwhile.
async function ask(what, query) {
  const turn = ++turns[what];
  const found = await get(`/${what}?${query}`).then((r) => r.json(), (error) => ({ error }));
  return turn === turns[what] ? found : null;
}

function mark(hovered) {
  if (!plotted || !chart.document) return;
  const { x, y, run_id } = plotted.points;
  const found = [...view.getAll("run"), hovered].map((id) => run_id.indexOf(id)).filter((k) => k >= 0);
  const marked = chart.document.get_model_by_name("marked");
  if (found.length || marked.data.x.length) marked.data = { x: found.map((k) => x[k]), y: found.map((k) => y[k]) };
}

function showTicked() {
  const ticked = view.getAll("run");
  byId("compare").disabled = ticked.length < 2;
  byId("compare").textContent = ticked.length < 2 ? "Tick runs to compare" : `Compare ${ticked.length} runs`;
  byId("untick").hidden = !ticked.length;
  for (const box of byId("table").querySelectorAll("input")) box.checked = ticked.includes(box.value);
  mark();
}

function decorate(row, [id]) {
  const box = element("input", { type: "checkbox", value: id, ariaLabel: `Compare ${id}` });
  box.onchange = () => {
    change({ run: [...view.getAll("run").filter((other) => other !== id), box.checked && id] });
    showTicked();
  };
  row.cells[0].replaceChildren(box, " ", element("a", { href: runAddress(id) }, id.slice(0, 8)));
  for (const cell of row.cells) cell.title = cell.textContent;
  row.onclick = (event) => row.cells[0].contains(event.target) || location.assign(runAddress(id));
  row.onmouseenter = () => mark(id);
  row.onmouseleave = () => mark();
}

const direction = (column, reverse) => (column.rises !== reverse ? "asc" : "desc");
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

// Making a table is slow, so it stays unless a filter or the address asks for other columns or another order.
function buildTable(first) {
  const sorted = first.columns.findIndex((column) => column.name === first.sort);
  const order = sorted < 0 ? [] : [[sorted, direction(first.columns[sorted], view.has("reverse"))]];
  ready = first;
  if (same(first.columns, columns) && same(order, table.order()) && [0, table.page.info().start].includes(first.start)) {
    return table.draw(first.start ? "page" : true);
  }
  ({ columns } = first);
  const scrolled = byId("table").querySelector(".dt-layout-table > div")?.scrollLeft ?? 0;
  const headings = columns.map((column) => element("th", {}, column.heading));
  const node = element("table", { className: "compact hover stripe" }, element("thead", {}, element("tr", {}, ...headings)));
  table?.destroy();
  byId("table").replaceChildren(node);
  table = jQuery(node).DataTable({
    serverSide: true,
    searching: false,
    autoWidth: false,
    orderMulti: false,
    pageLength: first.length,
    displayStart: first.start,
    order,
    layout: { topStart: null, topEnd: null },
    language: { emptyTable: "No run matches.", info: "_START_ to _END_ of _TOTAL_", infoEmpty: "" },
    columns: columns.map((column) => ({
      className: column.numeric ? "dt-right" : ["run_id", "model_label"].find((name) => name === column.name),
      type: column.numeric ? "num" : "string",
      orderSequence: [direction(column, false), direction(column, true)],
      render: jQuery.fn.dataTable.render.text(),
    })),
    createdRow: decorate,
    drawCallback: showTicked,
    async ajax({ draw, order: [by], start, length }, show) {
      let found = ready;
      ready = null;
      if (!found) {
        const column = by && columns[by.column];
        const reverse = by && by.dir !== direction(column, false) && "1";
        change({ sort: column?.name, reverse, page: start && start / length + 1 });
        found = await ask("table", view);
        if (found?.error || (found && !same(found.columns, columns))) return showTable(found);
      }
      if (found) show({ draw, data: found.rows, recordsTotal: found.matching, recordsFiltered: found.matching });
    },
  });
  node.parentElement.scrollLeft = scrolled;
}

function showTable(found) {
  if (!found) return;
  ({ stamp } = found);
  byId("problem").hidden = !found.error;
  if (found.error) return byId("problem").replaceChildren(found.error.message, " ", element("a", { href: "/" }, "Show all runs"));
  byId("empty").hidden = found.any;
  byId("runs").hidden = !found.any;
  for (const [key, names] of Object.entries(found.menus)) {
    filters[key].replaceChildren(...(key === "split" ? [] : [new Option("all", "")]), ...names.map((name) => new Option(name, name)));
    filters[key].value = view.get(key) ?? filters[key].options[0].value;
  }
  const count = `${found.matching.toLocaleString("en")} of ${found.total.toLocaleString("en")} runs`;
  byId("count").textContent = [count, ...found.shared].join(", ");
  byId("notes").replaceChildren(...found.notes.map(note));
  buildTable(found);
}

// A box drawn on the plot becomes conditions, in place of any earlier range of the same columns.
function keepBox(found, box) {
  let conditions = view.getAll("where").flatMap((text) => text.split(";")).map((text) => text.trim());
  for (const key of ["x", "y"].filter((key) => found.kinds[key] !== "names")) {
    const [low, high] = [box[`${key}0`], box[`${key}1`]].sort((a, b) => a - b);
    if (!(high > low)) return;
    const digits = Math.min(17, 3 + Math.ceil(Math.log10(Math.max(-low, high) / (high - low))));
    const text = (value) => (found.kinds[key] === "datetime" ? new Date(value).toISOString().slice(0, 19) : +value.toPrecision(digits));
    conditions = conditions.filter((condition) => condition && !condition.includes(`<=${found[key]}<=`));
    conditions.push(`${text(low)}<=${found[key]}<=${text(high)}`);
  }
  change({ where: conditions.join("; "), page: "", x: found.x, y: found.y });
  showAll();
}

async function newChart(found) {
  await bokehLoaded;
  const place = element("div");
  byId("plot").replaceChildren(place);
  if (chart) {
    chart.document.clear();
    Bokeh.documents.splice(Bokeh.documents.indexOf(chart.document), 1);
  }
  const [{ model }] = await Bokeh.embed.embed_item(found.item, place);
  const source = model.document.get_model_by_name("runs");
  source.selected.on_change(source.selected.properties.indices, () => {
    const [first] = source.selected.indices;
    source.selected.indices = [];
    if (first !== undefined) location.assign(runAddress(source.data.run_id[first]));
  });
  const execute = ({ geometry, final }) => final && geometry.type === "rect" && keepBox(plotted, geometry);
  model.js_event_callbacks = { selectiongeometry: [{ execute }] };
  chart = model;
}

// The chart stays while its axes do, and only its points change.
async function drawPlot() {
  const query = String(only([...FILTERS, "x", "y", "log"]));
  const found = await ask("plot", `${query}&shown=${plotted?.name ?? ""}`);
  byId("plot").parentElement.hidden = Boolean(found.error);
  if (found.error) return;
  for (const key of ["x", "y"]) {
    const groups = Object.entries(found.menu).map(([label, columns]) =>
      element("optgroup", { label }, ...columns.map(([name, heading]) => new Option(heading, name))));
    axes[key].replaceChildren(...groups);
    axes[key].value = found[key];
  }
  const { points: { x, y, run_id, model_id, seed }, groups, legend, titles } = found;
  const lacking = found.runs > x.length ? ` Runs without a point: ${(found.runs - x.length).toLocaleString("en")}.` : "";
  byId("plotted").textContent = `Drag a box to filter, or click a run.${lacking}`;
  byId("legend").replaceChildren(...legend.map(([name, colour, , sign]) =>
    element("span", {}, element("span", { style: `color: ${colour}` }, sign), ` ${name}`)));
  if (found.item) await newChart(found);
  const zoomed = [chart.x_range, chart.y_range].some((range) => range.have_updated_interactively) && query !== plotted?.query;
  plotted = { ...found, query };
  const rgba = legend.map(([, colour]) => parseInt(`${colour.slice(1)}ff`, 16)); // Bokeh would parse each point's
  const [colour, shape] = [groups.map((group) => rgba[group]), groups.map((group) => legend[group][2])];
  const dots = chart.document.get_model_by_name("dots");
  dots.glyph.setv({ size: { value: x.length < 500 ? 9 : 4 } }, { silent: true });
  dots.data_source.data = { x, y, run_id, seed, colour, shape, model: model_id.map((id) => titles[id]) };
  mark();
  if (zoomed) chart.reset.emit();
  Object.assign(byId("plot").dataset, { points: x.length, x: found.x });
}

const showPlot = () => (drawing = drawing.then(drawPlot, drawPlot)); // one at a time

async function showAll() {
  filters.where.value = view.getAll("where").join("; ");
  byId("all").checked = view.has("all");
  for (const box of axes.log) box.checked = view.getAll("log").includes(box.value);
  const found = await ask("table", view);
  await Promise.all([showPlot(), Promise.resolve(found).then(showTable)]); // asks while the table is built
}

filters.onsubmit = filters.onchange = (event) => {
  event.preventDefault();
  const chosen = Object.fromEntries(new FormData(filters));
  if (chosen.split === "test") chosen.split = "";
  if (FILTERS.every((key) => chosen[key] === undefined || chosen[key] === view.getAll(key).join("; "))) return;
  change({ ...chosen, page: "", x: plotted?.x, y: plotted?.y });
  showAll();
};
axes.onchange = () => {
  change({ x: axes.x.value, y: axes.y.value, log: new FormData(axes).getAll("log") });
  showPlot();
};
byId("all").onchange = (event) => {
  change({ all: event.target.checked && "1" });
  ask("table", view).then(showTable);
};
byId("compare").onclick = () => location.assign(`/compare?${only(["run", "split"])}`);
byId("untick").onclick = () => {
  change({ run: [] });
  showTicked();
};
window.onpopstate = () => {
  for (const key of new Set(view.keys())) view.delete(key);
  for (const pair of new URLSearchParams(location.search)) view.append(...pair);
  showAll();
};

async function update() {
  if ((await (await get(`/refresh?${only(["split"])}`)).text()) === stamp) return;
  showTable(await ask("table", view));
  await showPlot();
}

await showAll();
await update().catch(() => {}); // the progress says what is wrong
watch(byId("progress"), "/progress", update);
