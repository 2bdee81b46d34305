// What both pages need. Text from the results enters a page as text, or escaped by a template.

export const view = new URLSearchParams(location.search);
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const note = (text) => element("p", { className: "note" }, text);

export function remember(how = "replaceState") {
  history[how](null, "", location.pathname + (view.size ? `?${view}` : ""));
}

export async function get(address) {
  const response = await fetch(address).catch(() => {
    throw new Error("The server does not answer. Is bench browse still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Keeps `target` showing a fragment. `changed` is called whenever the fragment's stamp is new.
export async function watch(target, address, changed) {
  for (let shown, stamp; ; await new Promise((wake) => setTimeout(wake, 2000))) {
    if (document.hidden && shown) continue;
    try {
      const html = await (await get(address)).text();
      if (html !== shown) target.innerHTML = shown = html;
      const before = stamp;
      stamp = target.firstElementChild.dataset.stamp;
      if (stamp !== before) await changed(stamp, before);
    } catch (error) {
      target.replaceChildren(element("p", { className: "error" }, (shown = error.message)));
    }
  }
}

view.delete("token"); // a cookie has it now, and a bookmark should not
remember();
