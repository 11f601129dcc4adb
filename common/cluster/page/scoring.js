// The four tiles, from the manager's history of totals.

const VERDICT_TONES = {
  correct: "good", partial: "accent", incorrect: "slate", no_answer: "violet", undecided: "warn", error: "bad",
};
const RATE_SECONDS = 10;
const CHART_POINTS = 60;

const momentsOf = (scoring) =>
  scoring.history.map(([age, rows, errors, unrewarded, rewardSum, backlog]) =>
    ({ age, rows, errors, unrewarded, rewardSum, backlog }));

function between(earlier, later) {
  const change = (key) => later[key] - earlier[key];
  const rows = change("rows");
  const graded = rows - change("errors");
  return {
    seconds: -change("age"), rows, graded, errors: change("errors"), unrewarded: change("unrewarded"),
    rate: rows / Math.max(-change("age"), 1),
    reward: graded ? change("rewardSum") / graded : null,
  };
}

const lately = (moments, seconds) =>
  between(moments.findLast((moment) => moment.age >= seconds) ?? moments[0], moments.at(-1));

// The history in equal parts, of which the last ends now. That one would otherwise be too short for
// a steady rate.
function stretchesOf(moments) {
  const stride = Math.ceil(moments.length / CHART_POINTS);
  const marks = moments.filter((_, index) => index % stride === 0 && index < moments.length - 1 - stride);
  const ends = [...marks.slice(1), moments.at(-1)];
  return marks.map((start, index) => ({
    ...between(start, ends[index]),
    age: ends[index].age,
    backlog: Math.max(...moments.slice(index * stride + 1, moments.indexOf(ends[index]) + 1)
      .map((moment) => moment.backlog)),
  }));
}

function tile(id, title, figure, note, ...rest) {
  return tag("div", { id, class: "card tile" }, tag("h2", "", title), tag("p", "figure", figure), small(note), ...rest);
}

function verdictTile(scoring, span) {
  const isRecent = sum(Object.values(scoring.recent_verdicts)) > 0;
  const counts = isRecent ? scoring.recent_verdicts : scoring.verdicts;
  const rows = sum(Object.values(counts));
  const tones = Object.entries(VERDICT_TONES);
  const share = (name) => (rows ? percent(counts[name] / rows) : NONE);
  const period = isRecent ? `in ${duration(span)}` : "since the start";
  return tile("verdicts", "Correct", share("correct"),
    rows ? `of ${counted(rows, "row")} ${period}` : "no row has been scored yet",
    bar(...tones.map(([name, tone]) => [counts[name] / rows, tone])),
    tag("ul", "legend", tones.map(([name, tone]) =>
      tag("li", { title: counted(counts[name], "row") },
        tag("span", `dot ${tone}`), tag("span", "quiet", name.replace("_", " ")), share(name)))));
}

function showScoring({ overview, absence }) {
  if (!overview) return update(byId("scoring"), tag("p", "card empty", `Rows/s, backlog and verdicts ${absence}`));
  const { scoring } = overview;
  const moments = momentsOf(scoring);
  const now = moments.at(-1);
  const all = between(moments[0], now);
  const stretches = stretchesOf(moments);
  const span = stretches[0]?.age || 1;
  const chart = (label, key, words) =>
    lineChart(stretches.filter((part) => part[key] != null).map((part) => [1 - part.age / span, part[key]]),
      { label, words, ends: [`${duration(all.seconds)} ago`, "now"] });
  const lanes = Object.entries(scoring.waiting).filter(([, rows]) => rows);
  update(byId("scoring"),
    tile("rate", "Rows per second", amount(lately(moments, RATE_SECONDS).rate),
      joined(counted(scoring.verifiers, "verifier"), `${counted(now.rows, "row", compact)} in all`),
      chart("Rows per second", "rate", amount)),
    tile("backlog", "Backlog", whole(now.backlog),
      joined(...lanes.map(([lane, rows]) => `${compact(rows)} ${lane}`)) || "no row waits for a verifier",
      chart("Backlog", "backlog", amount)),
    tile("reward", "Mean reward", rewardWords(all.reward),
      all.graded ? `over ${duration(all.seconds)}, without errors` : "no rewards lately",
      chart("Mean reward", "reward", rewardWords)),
    verdictTile(scoring, all.seconds));
}
