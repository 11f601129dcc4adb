// The state at the top: /health's reasons, and what the figures say of the run.

// As in deploy/prometheus/alerts.yml.
const FINDING_SECONDS = 300;
const MOST_ERRORS = 0.05;
const FEWEST_ERRORS = 10;
const FEWEST_UNREWARDED = 200;

function scoringFindings(scoring) {
  const { rows, graded, errors, unrewarded, seconds } = lately(momentsOf(scoring), FINDING_SECONDS);
  const period = `in the last ${duration(seconds)}`;
  return [
    errors >= FEWEST_ERRORS && errors / rows > MOST_ERRORS &&
      ["bad", `${percent(errors / rows)} of the rows ${period} were errors`],
    graded >= FEWEST_UNREWARDED && unrewarded === graded &&
      ["bad", `none of the ${whole(graded)} rows ${period} had a reward above 0: try one below`],
  ];
}

function workFindings({ pool, rollouts, selfplay }) {
  const down = pool.engines.filter((engine) => engine.state === "down").length;
  // An older failure has been seen by whoever started the next job.
  const failed = [rollouts.jobs[0], selfplay.jobs[0]].filter((job) => job?.state === "failed");
  const held = pool.paused ? [] : rollouts.jobs.filter((job) => job.state === "running" && job.held_back);
  return [
    down > 0 && [down === pool.engines.length ? "bad" : "warn",
      `${down} of ${counted(pool.engines.length, "engine")} ${down === 1 ? "is" : "are"} down`],
    ...failed.map((job) => ["bad", `the job ${job.id} failed: ${job.problem}`]),
    ...held.map((job) => ["warn", `the job ${job.id} is held back: ${job.held_back}`]),
  ];
}

// Each is [tone, text], the worst first.
function findingsOf({ health, overview, overviewProblem }) {
  const reasonTone = overview?.scoring.verifiers === 0 ? "bad" : "warn";
  const findings = [
    ...health.reasons.map((reason) => [reasonTone, reason]),
    overviewProblem && ["warn", overviewProblem],
    !overview && !overviewProblem && ["warn", "no rollout-manager is up"],
    overview?.scoring.verifiers === 0 && !health.reasons.length &&
      ["bad", `no reward-verifier is connected to ${overview.manager}`],
    ...(overview ? [...scoringFindings(overview.scoring), ...workFindings(overview)] : []),
  ];
  return ranked(findings.filter(Boolean), ([tone]) => (tone === "bad" ? 0 : 1));
}

// The tab tells the state too, for when it is in the background.
function showState(tone, verdict, census, findings) {
  byId("state").className = `card ${tone}`;
  update(byId("verdict"), verdict);
  update(byId("census"), census);
  update(byId("reasons"), shortList("reasons", findings, 5).map(([itsTone, text]) =>
    tag("li", "", tag("span", `dot ${itsTone}`), text)));
  const dot = `<circle cx="8" cy="8" r="6" fill="${getComputedStyle(byId("state")).color}"/>`;
  const icon = `data:image/svg+xml,${encodeURIComponent(
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${dot}</svg>`)}`;
  if (byId("icon").href !== icon) byId("icon").href = icon;
  document.title = joined(verdict, "Rollyard");
}

function showFindings(view) {
  const { health, overview } = view;
  const findings = findingsOf(view);
  const tone = findings[0]?.[0] ?? "good";
  const jobs = overview ? [...overview.rollouts.jobs, ...overview.selfplay.jobs] : [];
  showState(tone, { good: "Healthy", warn: "Degraded", bad: "Needs attention" }[tone],
    joined(counted(health.services.length, "service"), counted(health.nodes.length, "node"),
      overview && counted(overview.pool.engines.length, "engine"),
      overview && `${counted(jobs.filter((job) => job.state === "running").length, "job")} running`),
    findings);
}
