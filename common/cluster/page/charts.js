// Bars and lines. They are SVG, whose geometry is not styling, so the policy allows it.

const canvas = (attributes, ...children) =>
  shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", ...attributes }, ...children);

// Each part is [share, tone]. Its figures always stand beside it as text.
function bar(...parts) {
  let x = 0;
  return canvas({ class: "bar", "aria-hidden": true }, parts.map(([share, tone]) => {
    const width = 100 * Math.min(share || 0, 1);
    x += width;
    return shape("rect", { x: (x - width).toFixed(1), width: width.toFixed(1), height: 100, class: tone });
  }));
}

// A point is [x, y], with x from 0 to 1. The range always takes in `floor` and `ceiling`.
function lineChart(points, { label, words, ends, floor = 0, ceiling = 1 }) {
  const values = points.map(([, y]) => y);
  const low = Math.min(floor, ...values);
  const high = Math.max(ceiling, ...values);
  const across = (x) => (100 * x).toFixed(1);
  const line = points
    .map(([x, y]) => `${across(x)} ${(100 - (100 * (y - low)) / (high - low)).toFixed(1)}`)
    .join("L");
  const course = values.length ? `from ${words(values[0])} to ${words(values.at(-1))}` : "nothing yet";
  const axis = (way, texts) => tag("div", `axis ${way}`, texts.map((text) => tag("span", "", text)));
  return tag("div", "chart",
    canvas({ class: "accent", role: "img", "aria-label": `${label}: ${course}` }, line && [
      shape("path", { class: "area", d: `M${across(points[0][0])} 100L${line}V100Z` }),
      shape("path", { class: points.length > 1 ? "line" : "line lone", d: `M${line}h0` }),
    ]),
    axis("upright", [words(high), words(low)]),
    ends && axis("level", ends));
}
