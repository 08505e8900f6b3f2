// Light or dark: the system's choice, until the reader makes one.

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function translucent(hex, opacity) {
  const [red, green, blue] = [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
  return `rgba(${red},${green},${blue},${opacity})`;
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
