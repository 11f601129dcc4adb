// Calls to the service that served the page, and the token for them.

// A proxy may serve the page under a prefix, with or without a final slash.
const BASE = location.origin + location.pathname.replace(/\/?$/, "/");
const TOKEN_KEY = `rollyard token for ${BASE}`;
const LOOK_SECONDS = 5;

let token = null;

// Where storage is forbidden, the token lasts until the page is left.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function recallToken() {
  token = withStorage((storage) => storage.getItem(TOKEN_KEY));
}

function keepToken(text) {
  token = text;
  withStorage((storage) => (text ? storage.setItem(TOKEN_KEY, text) : storage.removeItem(TOKEN_KEY)));
}

// The reply's JSON. It throws an error whose message can be shown.
async function call(route, body, seconds = LOOK_SECONDS) {
  const signal = AbortSignal.timeout(1000 * seconds);
  const reply = await fetch(BASE + route, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    cache: "no-store",
    redirect: "error",
    signal,
  }).catch(() => {
    throw new Error(signal.aborted ? `the service gave no reply in ${seconds} s` : "the service cannot be reached");
  });
  const json = await reply.json().catch(() => null);
  if (reply.ok && json) return json;
  throw new Error(json?.error?.message ?? `the reply is not Rollyard's, and has the status ${reply.status}`);
}

const forManager = (route, id) => (id ? `${route}?manager=${encodeURIComponent(id)}` : route);

// What the page draws; null if the token is lacking. Only a failure of /health throws.
async function look(wantedManager) {
  const health = await call("health");
  if (!health.services) return null;
  const alive = (kind) => health.services.filter((service) => service.kind === kind && service.state !== "lost");
  const isScheduler = health.services.find((service) => service.id === health.id).kind === "scheduler";
  const managers = isScheduler ? alive("rollout-manager").map((service) => service.id) : [];
  const manager = managers.includes(wantedManager) ? wantedManager : managers[0];
  const mayBeReserved = !isScheduler && alive("placement").length && health.nodes.some((node) => node.gpus.length);
  const [overview, inventory] = await Promise.allSettled([
    (!isScheduler || manager) && call(forManager("v1/overview", manager)),
    mayBeReserved && call("v1/inventory", undefined, 1),
  ]);
  return {
    health, isScheduler, managers, manager,
    at: Date.now() / 1000,
    overview: overview.value || null,
    overviewProblem: overview.reason?.message,
    absence: `come from a manager, and ${overview.reason ? "it does not answer" : "none is up"}.`,
    reserved: inventory.value?.reserved,
  };
}
