// Inside Airflow, a finding's card has the form of the DAG that accepts it.

const ACCEPTING_RUNS = "../../api/v2/dags/scalewatch_accept/dagRuns";
const ACCEPTING_PAUSE_MS = 2000;

// It goes through Airflow's own API, so the reader needs the right to trigger that DAG.
async function askAirflow(path, body) {
  const sending = { method: "POST", headers: { "Content-Type": "application/json" } };
  const answer = await fetch(path, body && { ...sending, body: JSON.stringify(body) });
  if (!answer.ok) throw new Problem(`Airflow answered with ${answer.status}.`);
  return answer.json();
}

async function acceptFinding(form) {
  const [button, output] = [form.querySelector("button"), form.querySelector("output")];
  const conf = Object.fromEntries([...form.querySelectorAll("input")].map((f) => [f.name, f.value]));
  button.disabled = true;
  output.value = "Accepting…";
  try {
    let run = await askAirflow(ACCEPTING_RUNS, { logical_date: null, conf });
    while (!["success", "failed"].includes(run.state)) {
      await new Promise((resume) => setTimeout(resume, ACCEPTING_PAUSE_MS));
      run = await askAirflow(`${ACCEPTING_RUNS}/${encodeURIComponent(run.dag_run_id)}`);
    }
    if (run.state === "failed") throw new Problem("The log of the DAG scalewatch_accept says why.");
    location.reload();
  } catch (error) {
    output.value = `That did not work. ${error.message}`;
    button.disabled = false;
  }
}

function setUpAccepting() {
  document.body.toggleAttribute("data-in-airflow", isInAirflow());
  addEventListener("submit", (event) => {
    if (!(event.target instanceof HTMLFormElement && event.target.closest(".accept"))) return;
    event.preventDefault();
    acceptFinding(event.target);
  });
}
