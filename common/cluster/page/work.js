// Jobs and engines.

// A point of fewer samples is mostly noise, so it joins the next.
const STEADY_SAMPLES = 100;

function rewardChart({ reward_curve: curve }) {
  const wanted = Math.min(STEADY_SAMPLES, sum(curve.samples) / 8);
  const points = [];
  let samples = 0;
  let rewards = 0;
  curve.samples.forEach((count, index) => {
    samples += count;
    rewards += count * curve.mean_rewards[index];
    if (!samples || samples < wanted) return;
    points.push([index, rewards / samples]);
    samples = rewards = 0;
  });
  if (!points.length) return small("no rewards yet");
  const first = points[0][0];
  const span = points.at(-1)[0] - first || 1;
  const label = `Mean reward over the first ${counted(curve.samples.length * curve.prompts_per_point, "prompt")}`;
  return lineChart(points.map(([index, mean]) => [(index - first) / span, mean]), { label, words: rewardWords });
}

function progressCell(job, done) {
  const left = job.state === "running" && job.seconds_left != null && `${duration(job.seconds_left)} left`;
  const tone = { running: "accent", failed: "bad" }[job.state] ?? "slate";
  return [tag("b", "", percent(job.progress)), tag("span", "quiet", SEPARATOR + joined(done, left)),
    bar([job.progress, tone])];
}

const speedCell = (rate, unit) => rate != null && [amount(rate), small(unit)];

const rolloutRow = (job) => ({
  ...job,
  kind: "rollout",
  progressCell: progressCell(job, `${compact(job.groups.kept)} of ${compact(job.groups.wanted)} groups`),
  chart: rewardChart(job),
  result: [rewardWords(job.mean_reward),
    job.samples.errors ? tag("small", "bad", counted(job.samples.errors, "error")) : small(counted(job.samples.done, "sample", compact))],
  speed: speedCell(job.tokens_per_second, "tokens/s"),
});

const selfPlayRow = (job) => ({
  ...job,
  kind: job.gpu ? `self-play on GPU ${job.gpu}` : "self-play",
  progressCell: progressCell(job, counted(job.games, "game")),
  chart: small("self-play has no reward"),
  result: job.samples > 0 && [NONE, small(counted(job.samples, "sample", compact))],
  speed: speedCell(job.positions_per_second, "positions/s"),
});

function showJobs({ overview, absence }) {
  const count = overview ? overview.rollouts.count + overview.selfplay.count : 0;
  const rows = overview ? [...overview.rollouts.jobs.map(rolloutRow), ...overview.selfplay.jobs.map(selfPlayRow)] : [];
  const jobs = ranked(ranked(rows, (job) => -job.created), (job) => ({ running: 0, queued: 1 })[job.state] ?? 2);
  const shown = shortList("jobs", jobs, 6);
  update(byId("jobs-note"), count > jobs.length && `the latest ${jobs.length} of ${whole(count)}`);
  if (!overview) return update(byId("jobs"), empty(`Jobs ${absence}`));
  if (!count) {
    return update(byId("jobs"),
      empty("No jobs yet. Start one with ", code("rollyard rollout --url"), " or ", code("rollyard selfplay --url"), "."));
  }
  update(byId("jobs"), table([
    ["Job", (job) => [tag("b", "", job.id), small(joined(job.kind, `${duration(Date.now() / 1000 - job.created)} old`))]],
    ["State", (job) => stateLabel(job.state)],
    ["Progress", (job) => job.progressCell, "wider"],
    ["Reward over time", (job) => job.chart, "roomy"],
    ["Mean reward", (job) => job.result, "number"],
    ["Speed", (job) => job.speed, "number"],
  ], shown, (job) => (job.problem ? tag("span", "bad", job.problem) : job.held_back && tag("span", "quiet", job.held_back))));
}

function showEngines({ overview, absence, rates }) {
  const { engines = [], paused, weight_version: version } = overview?.pool ?? {};
  const shown = shortList("engines", ranked(engines, (engine) => ({ down: 0, recovering: 1 })[engine.state] ?? 2), 8);
  update(byId("engines-note"), engines.length > 0 && joined(paused && "paused", `weights version ${version}`));
  if (!overview) return update(byId("engines"), empty(`Engines ${absence}`));
  if (!engines.length) {
    return update(byId("engines"),
      empty("No engines. Rollouts need one, and scoring does not. Add one with ", code("rollyard engines add URL"), "."));
  }
  update(byId("engines"), table([
    ["Engine", (engine) => [tag("b", "", engine.url), small(joined(engine.kind, engine.model))]],
    ["State", (engine) => stateLabel(engine.state)],
    ["In flight", (engine) => [whole(engine.in_flight), tag("span", "quiet", ` of ${whole(engine.max_in_flight)}`),
      bar([engine.in_flight / engine.max_in_flight, "accent"])], "wider"],
    ["Tokens/s", (engine) => amount(rates.get(engine.url)), "number"],
    ["Samples", (engine) => whole(engine.samples), "number"],
    ["Failures", (engine) => tag("span", engine.failures ? "warn" : "quiet", whole(engine.failures)), "number"],
  ], shown, (engine) => engine.state !== "up" && engine.last_problem && tag("span", "bad", engine.last_problem)));
}
