// The theme searches in a web worker, which browsers refuse to start from a file:// address.
// There, the worker's script runs in a hidden frame instead.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(url) {
      super();
      const frame = document.body.appendChild(document.createElement("iframe"));
      frame.hidden = true;
      const inner = frame.contentWindow;
      inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      const script = inner.document.createElement("script");
      const loaded = new Promise((resolve) => script.addEventListener("load", resolve));
      script.src = url;
      inner.document.head.append(script);
      this.postMessage = (data) =>
        loaded.then(() => inner.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
