// Chooses the page that the address asks for. The overviews are already in index.html.

const TABS = [
  ["overview", "Overview"],
  ["changes", "Changes"],
  ["compare", "Compare"],
  ["runs", "Runs"],
];
let pagesAsked = 0;

function overviews() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-study]")]);
}

function studyPicker() {
  return /** @type {HTMLSelectElement} */ (document.getElementById("studies"));
}

async function openStudy(name) {
  const overview = overviews().find((candidate) => candidate.dataset.study === name);
  if (!overview) throw new Problem(`This report has no study named "${name}".`);
  return load(overview.dataset.catalog);
}

// The tab that it belongs to, its title, and what draws it.
function pageFor(state) {
  if (state.benchmark) return ["overview", state.benchmark, benchmarkPage];
  if (state.explanation) return ["runs", "Explanation", explanationPage];
  if (state.run) return ["runs", `Run ${state.run}`, runPage];
  if (state.commit) return ["compare", `Commit ${shortCommit(state.commit)}`, commitPage];
  if (state.page === "compare") return ["compare", "Compare", comparePage];
  if (state.page === "changes") return ["changes", "Changes", changesPage];
  if (state.page === "runs") return ["runs", "Runs", runsPage];
  return ["overview", null, null];
}

function showNavigation(study, tab) {
  const tabLink = ([name, label]) => {
    const href = address({ study, page: name === "overview" ? null : name });
    return el("a", { href, "aria-current": name === tab && "page" }, label);
  };
  document.getElementById("tabs").replaceChildren(...(study ? TABS.map(tabLink) : []));
  if (studyPicker()) studyPicker().value = study ?? "";
}

async function fillOverviews(name, state) {
  const ofAll = !name && overviews().length > 0 && exportLinks(null);
  document.getElementById("downloads").replaceChildren(...present([ofAll]));
  for (const overview of overviews()) {
    if (name && overview.dataset.study !== name) continue;
    const study = await openStudy(overview.dataset.study);
    const parts = name
      ? [benchmarkList(study, state), latestTuning(study), exportLinks(name)]
      : [benchmarkPreview(study), latestTuning(study)];
    overview.querySelector(".overall").replaceChildren(...present([trendCard(study)]));
    keepingField(() => overview.querySelector(".benchmarks").replaceChildren(...present(parts)));
  }
}

async function showPage({ keepPlace = false } = {}) {
  const asked = ++pagesAsked;
  const state = currentState();
  const name = state.study ?? (overviews().length === 1 ? overviews()[0].dataset.study : null);
  const [tab, title, page] = name ? pageFor(state) : [];
  const view = document.getElementById("view");
  document.body.setAttribute("aria-busy", "true");
  document.body.setAttribute("data-arriving", "");
  showAddressOutside();
  showNavigation(name, tab);
  let content = [];
  try {
    // Airflow's Report button says why a run has stored nothing.
    const unstored = isInAirflow() && state.unstored;
    const study = name && !unstored && (await openStudy(name));
    if (unstored) content = [emptyNote("This run stored nothing", el("span.said", {}, unstored))];
    else if (page) content = present(await page(study, state));
    else await fillOverviews(name, state);
  } catch (error) {
    if (!(error instanceof Problem)) console.error(error);
    content = [
      emptyNote("This page cannot be shown", error.message, " ", link({}, "Go to the overview")),
    ];
  }
  if (keepPlace) await afterGesture();
  if (asked !== pagesAsked) return;
  document.title = present([title, name, "scalewatch"]).join(" · ");
  document.getElementById("overviews").hidden = content.length > 0;
  for (const overview of overviews())
    overview.hidden = Boolean(name) && overview.dataset.study !== name;
  const place = keepPlace ? scrollY : history.state?.scrollY;
  releaseCharts(view);
  const replace = () => view.replaceChildren(...content);
  if (keepPlace) keepingField(replace);
  else replace();
  scrollTo(0, place ?? 0);
  if (place == null) view.querySelector(".sought")?.scrollIntoView({ block: "center" });
  document.body.removeAttribute("data-arriving");
  await drawCharts(view).catch((error) => {
    if (!(error instanceof Problem)) console.error(error);
    view.prepend(emptyNote("The plots cannot be shown", error.message));
  });
  if (asked === pagesAsked) document.body.removeAttribute("aria-busy");
}

document.addEventListener("DOMContentLoaded", () => {
  setUpTheme(async () => {
    await drawCharts(document.body);
    document.body.removeAttribute("aria-busy");
  });
  setUpAddress();
  setUpAccepting();
  studyPicker()?.addEventListener("change", () => {
    location.hash = address({ study: studyPicker().value });
  });
  addEventListener("click", closePickersOutside);
  showPage();
});
