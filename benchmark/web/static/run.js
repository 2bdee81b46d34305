// One run, or several side by side: the parts that take time, and so come after the page.

import { byId, element, get, note, remember, view, watch } from "./common.js";

const runs = JSON.parse(byId("these").dataset.runs);
const own = `/runs/${encodeURIComponent(runs[0])}`;
const split = ["split", byId("these").dataset.split];
const query = (...more) => new URLSearchParams([split, ...more]);
const these = runs.map((id) => ["run", id]);

async function showCurves() {
  const items = await (await get(`/curves?${query(...these)}`)).json();
  if (!items.length) byId("curves").append(note("None are stored. A run has curves once its training has ended, unless it takes no steps."));
  for (const item of items) await Bokeh.embed.embed_item(item, byId("curves").appendChild(element("div")));
}

async function showPictures() {
  const [target, along] = [byId("pictures"), view.get("along") ?? ""];
  target.replaceChildren(note("Drawing…"));
  try {
    const html = await (await get(`/pictures?${query(...these, ["along", along])}`)).text();
    if (along === (view.get("along") ?? "")) target.innerHTML = html;
  } catch (error) {
    target.replaceChildren(note(`There are no pictures: ${error.message}`));
  }
}

async function showSliders() {
  const image = ["image", view.get("image") ?? 0];
  const moved = new Map();
  let sliders;
  try {
    sliders = await (await get(`${own}/sliders?${query(image)}`)).json();
  } catch (error) {
    byId("waiting").textContent = `There are no sliders: ${error.message}`;
    return;
  }
  // One image is decoded at a time, and then the sliders' latest positions.
  const decoded = byId("decoded");
  const decode = () => {
    const address = `${own}/decoded.png?${query(image, ...moved)}`;
    if (decoded.complete && decoded.getAttribute("src") !== address) decoded.src = address;
  };
  decoded.onload = decode;
  byId("sliders").replaceChildren(...sliders.map(({ name, start, own, values, positions }, k) => {
    const shown = element("output", {}, own?.toFixed(2) ?? "");
    const slider = element("input", { type: "range", min: 0, max: positions - 1, value: start });
    slider.oninput = () => {
      moved.set(k, slider.value);
      shown.value = values[slider.value]?.toFixed(2) ?? "";
      decode();
    };
    return element("label", {}, element("span", {}, name), slider, shown);
  }));
  byId("original").src = `${own}/original.png?${query(image)}`;
  decode();
  [byId("waiting").hidden, byId("decoder").hidden] = [true, false];
}

showCurves();
if (byId("state")) {
  watch(byId("state"), `${own}/state`, (stamp, before) => before && ["done", "diverged"].includes(stamp) && location.reload());
}
if (byId("along")) {
  byId("along").value = view.get("along") ?? "";
  byId("along").onchange = (event) => {
    view.set("along", event.target.value);
    remember();
    showPictures();
  };
}
if (byId("decoder")) {
  byId("reset").onclick = showSliders;
  byId("another").onclick = () => {
    view.set("image", (parseInt(view.get("image")) || 0) + 1);
    remember();
    showSliders();
  };
  await showSliders();
}
if (byId("pictures")) showPictures();
