// The box that scores one response.

const TRIAL_SECONDS = 40;

let latestTrial = 0;

function resultList(result) {
  const facts = [
    ["Verdict", tag("b", `dot ${VERDICT_TONES[result.status]}`, result.status.replace("_", " "))],
    ["Reward", String(result.reward ?? "none")],
    ["Extracted", result.extracted == null ? "nothing" : code(result.extracted)],
    ["Reason", result.reason],
    result.parts && ["Parts", code(JSON.stringify(result.parts))],
    result.extras && ["Extras", code(JSON.stringify(result.extras))],
  ];
  return tag("dl", "", facts.filter(Boolean).flatMap(([name, value]) => [tag("dt", "", name), tag("dd", "", value)]));
}

function clearTrial() {
  latestTrial++;
  update(byId("outcome"), tag("p", "quiet", "The verdict, the extracted answer and the reason appear here."));
}

async function runTrial({ isScheduler, manager }) {
  const number = ++latestTrial;
  const body = {
    items: [{ ground_truth: byId("gold").value, response: byId("response").value }],
    scorer: byId("scorer").value.trim() || undefined,
  };
  update(byId("outcome"), tag("p", "quiet", "Scoring\u2026"));
  const outcome = await call(isScheduler ? forManager("v1/try", manager) : "v1/score", body, TRIAL_SECONDS).then(
    (reply) => resultList(reply.results[0]),
    (error) => tag("p", "bad", `Not scored: ${error.message}`));
  if (number === latestTrial) update(byId("outcome"), outcome);
}
