// Light or dark: the system's choice, until the reader makes one.

// A colour of the style sheet. Plots look it up when they are drawn, so they can change theme.
class Colour {
  constructor(name, opacity = 1) {
    this.name = name;
    this.opacity = opacity;
  }

  toString() {
    return `color-mix(in srgb, var(--${this.name}) ${this.opacity * 100}%, transparent)`;
  }
}

function colour(name) {
  return new Colour(name);
}

function translucent({ name }, opacity) {
  return new Colour(name, opacity);
}

// A copy of plain data, with each Colour as it is in that theme.
function painted(data, theme = document.documentElement.dataset.theme) {
  const sample = document.body.appendChild(el("div", { "data-theme": theme, hidden: true }));
  const style = getComputedStyle(sample);
  const lookUp = ({ name, opacity }) => {
    const hex = style.getPropertyValue(`--${name}`).trim();
    const channels = [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
    return opacity === 1 ? hex : `rgba(${channels},${opacity})`;
  };
  const copy = (value) => {
    if (value instanceof Colour) return lookUp(value);
    if (Array.isArray(value)) return value.map(copy);
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, copy(part)]));
  };
  const result = copy(data);
  sample.remove();
  return result;
}

// Browsers that block cookies refuse storage too; a choice then lasts for this page.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setUpTheme(redraw) {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem("scalewatch-theme"));
  const apply = () => {
    dataset.theme = chosen ?? (system.matches ? "dark" : "light");
  };
  apply();
  system.addEventListener("change", () => {
    apply();
    redraw();
  });
  document.getElementById("theme").addEventListener("click", () => {
    chosen = dataset.theme === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem("scalewatch-theme", chosen));
    apply();
    redraw();
  });
}
