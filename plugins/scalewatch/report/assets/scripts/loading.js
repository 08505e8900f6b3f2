// Data arrives through script tags, which work from a folder too. Each file calls `receive`.

const loads = new Map();

function receive(data) {
  Object.assign(document.currentScript, { received: data });
}

function load(file) {
  if (!loads.has(file)) {
    const script = el("script", { src: file });
    const arrival = new Promise((resolve, reject) => {
      script.onload = () => resolve(script.received);
      script.onerror = () => {
        loads.delete(file);
        reject(
          new Problem(
            "A newer report has been published, or the connection is lost. Reload this page.",
          ),
        );
      };
    });
    loads.set(file, arrival);
    document.head.append(script);
  }
  return loads.get(file);
}

function loadPlotly() {
  return load(document.body.dataset.plotly);
}

// Something that the reader can act on, as opposed to a fault in these scripts.
class Problem extends Error {}
