// Asks, draws, and asks again.

const REFRESH_SECONDS = 2;
const BACKGROUND_REFRESH_SECONDS = 30;

let view = null; // From the last look that succeeded.
let silence = null; // Why the latest one failed.
let tallies = []; // Of the last few looks, for rates.
let latestLook = 0;
let timer;

// By a service's id or an engine's URL. A count that fell belongs to a new process, and has no rate.
function measureRates({ at, health, overview }) {
  const counts = new Map([
    ...health.services.map((service) => [service.id, service.items_done]),
    ...(overview?.pool.engines ?? []).map((engine) => [engine.url, engine.tokens]),
  ]);
  const earlier = tallies[0];
  tallies = [...tallies.slice(1 - RATE_SECONDS / REFRESH_SECONDS), { at, counts }];
  if (!earlier || at - earlier.at < 1) return new Map();
  return new Map([...counts]
    .map(([key, count]) => [key, (count - earlier.counts.get(key)) / (at - earlier.at)])
    .filter(([, rate]) => rate >= 0));
}

function showHeader() {
  const managers = view?.managers ?? [];
  const clock = view && new Date(1000 * view.at).toLocaleTimeString([], { hourCycle: "h23" });
  update(byId("identity"), view && joined(view.health.id, view.health.version));
  update(byId("updated"), view && `${silence ? "Last heard" : "Updated"} ${clock}`);
  update(byId("manager"), managers.map((id) => tag("option", { value: id }, id)));
  if (!managers.includes(byId("manager").value)) byId("manager").value = view?.manager;
  byId("manager-choice").hidden = managers.length < 2;
  byId("forget").hidden = !token || !view;
}

function draw() {
  const asksForToken = !view && !silence;
  byId("login").hidden = !asksForToken;
  byId("state").hidden = asksForToken;
  byId("board").hidden = !view;
  document.body.classList.toggle("stale", Boolean(silence));
  showHeader();
  if (view) [showScoring, showJobs, showEngines, showServices, showNodes].forEach((show) => show(view));
  if (silence) {
    const age = view && `What is shown is ${duration(Date.now() / 1000 - view.at)} old`;
    showState("bad", "Not answering", joined(age, "trying again"), [["bad", silence]]);
  } else if (view) {
    showFindings(view);
  }
}

function askForToken(problem) {
  latestLook++;
  clearTimeout(timer);
  keepToken(null);
  view = silence = null;
  for (const id of ["scoring", "jobs", "engines", "services", "nodes", "reasons"]) update(byId(id));
  clearTrial();
  update(byId("login-problem"), problem);
  document.title = "Rollyard";
  byId("icon").href = "data:,";
  draw();
  byId("token").focus();
}

async function refresh() {
  const number = ++latestLook;
  clearTimeout(timer);
  const [outcome] = await Promise.allSettled([look(byId("manager").value)]);
  if (number !== latestLook) return;
  if (outcome.value === null) return askForToken(token && "That token was not accepted.");
  silence = outcome.reason?.message;
  if (outcome.value) view = { ...outcome.value, rates: measureRates(outcome.value) };
  timer = setTimeout(refresh, 1000 * (document.hidden ? BACKGROUND_REFRESH_SECONDS : REFRESH_SECONDS));
  draw();
}

function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit("try", () => runTrial(view));
onSubmit("login", () => {
  keepToken(byId("token").value.trim());
  byId("token").value = "";
  refresh();
});
byId("response").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("try").requestSubmit();
});
byId("forget").addEventListener("click", () => askForToken());
byId("manager").addEventListener("change", () => {
  tallies = [];
  refresh();
});
for (const filter of document.querySelectorAll("[type=search]")) filter.addEventListener("input", draw);
for (const button of document.querySelectorAll(".more")) {
  button.ariaExpanded = "false";
  button.addEventListener("click", () => {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
    draw();
  });
}
document.addEventListener("visibilitychange", () => !document.hidden && byId("login").hidden && refresh());

recallToken();
clearTrial();
refresh();
