// Numbers as people read them.

const NONE = "\u2013";
const SEPARATOR = " \u00b7 ";

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const whole = numberFormat({ maximumFractionDigits: 0 });
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const hundredths = numberFormat({ maximumFractionDigits: 2 });

const sum = (items, of = (item) => item) => items.reduce((total, item) => total + of(item), 0);
const amount = (number) => (number == null ? NONE : number < 1 ? hundredths(number) : compact(number));
const counted = (count, noun, words = whole) => `${words(count)} ${noun}${count === 1 ? "" : "s"}`;
const joined = (...parts) => parts.filter(Boolean).join(SEPARATOR);

function rewardWords(reward) {
  if (reward == null) return NONE;
  return Math.abs(reward) < 100 ? reward.toFixed(2) : compact(reward);
}

// Only none is 0%, and only all is 100%.
function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${scaled < 10 ? Number(scaled.toFixed(1)) : Math.round(scaled)} ${units[power]}`;
}

function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}
