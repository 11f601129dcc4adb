// Services and nodes.

const KINDS = ["rollout-manager", "reward-verifier", "scheduler", "placement"];
const NEARLY_FULL = 0.9;

const stateOf = (service) => (service.state === "up" && service.starved ? "starved" : service.state);
const urgencyOf = (service) => ({ lost: 0, starved: 1, draining: 2 })[stateOf(service)] ?? (service.disk?.low ? 2 : 3);
const scoresRows = (service) => KINDS.indexOf(service.kind) < 2;

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

const gauge = (used, rest, share, tone = "accent") => [used, tag("span", "quiet", rest), bar([share, tone])];

const memoryGauge = (used, room) =>
  gauge(size(used), ` of ${size(room)}`, used / room, used > NEARLY_FULL * room ? "warn" : "accent");

// An automatic quota may borrow what is idle, so use can pass it.
function cpuGauge({ use, quota, starved }) {
  const loan = quota.cpu_limit > quota.cpus ? `, up to ${hundredths(quota.cpu_limit)}` : "";
  return gauge(use.cpus.toFixed(2), ` of ${hundredths(quota.cpus)}${loan}`, use.cpus / quota.cpus,
    starved ? "warn" : "accent");
}

function serviceName({ id, kind, node, quota, disk, pools = {} }) {
  const failures = Object.entries(pools).filter(([, pool]) => pool.failures);
  return [
    tag("b", "", id),
    small(joined(kind, node, quota.gpus > 0 && `${hundredths(quota.gpus)} GPU`, ...Object.keys(pools))),
    disk && tag("small", { class: disk.low ? "warn" : "", title: disk.directory },
      `disk: ${size(disk.free_bytes)} of ${size(disk.total_bytes)} free`),
    ...failures.map(([name, pool]) => tag("small", "warn", joined(counted(pool.failures, `${name} failure`),
      pool.failure_rate > 0 && `${Math.round(100 * pool.failure_rate)}% of recent calls`))),
  ];
}

function showServices({ health, rates }) {
  const matches = filtered("services", health.services,
    (service) => [service.id, service.kind, service.node, stateOf(service)]);
  const shown = shortList("services",
    ranked(matches, (service) => urgencyOf(service) * KINDS.length + KINDS.indexOf(service.kind)), 12);
  const states = [...groupedBy(health.services, stateOf)].map(([state, some]) => `${whole(some.length)} ${state}`);
  const versions = [...groupedBy(health.services, (service) => service.version).keys()];
  update(byId("services-note"), joined(...states, versions.length > 1 && `mixed versions: ${versions.join(", ")}`));
  update(byId("services"), !shown.length ? empty("No service matches.") : table([
    ["Service", serviceName],
    ["State", (service) => stateLabel(stateOf(service))],
    ["CPUs used of quota", cpuGauge, "roomy"],
    ["Memory used of quota", (service) => memoryGauge(service.use.memory_bytes, service.quota.memory_bytes), "roomy"],
    ["Rows/s", (service) => scoresRows(service) && amount(rates.get(service.id)), "number"],
    ["Backlog", (service) => scoresRows(service) && whole(service.backlog), "number"],
  ], shown));
}

// A holding is {owner, gpu}.
function gpuList(gpus, holdings) {
  if (!gpus.length) return [small("no GPUs")];
  const models = groupedBy(gpus, (gpu) => [gpu.name || "GPU", gpu.memory_bytes ? size(gpu.memory_bytes) : ""].join(" "));
  const byGpu = groupedBy(holdings, (holding) => holding.gpu);
  const owners = [...groupedBy(holdings, (holding) => holding.owner)];
  // A UUID does not fit, so its place among the node's GPUs stands for it.
  const labels = new Map(gpus.map(({ id }, index) => [id, id.length > 3 ? `#${index}` : id]));
  const heldWords = (some) =>
    (gpus.length > 2 && some.length === gpus.length ? "all" : some.map(({ gpu }) => labels.get(gpu) ?? gpu).join(", "));
  return [
    small(joined(...[...models].map(([model, some]) => `${some.length} \u00d7 ${model}`))),
    tag("ul", "gpus", gpus.map(({ id }) => {
      const holders = byGpu.get(id)?.map((holding) => holding.owner).join(", ");
      return tag("li", { class: holders ? "held" : "", title: joined(`GPU ${id}`, holders) }, labels.get(id));
    })),
    owners.length > 0 && small(joined(...owners.map(([owner, some]) => `${owner} holds ${heldWords(some)}`))),
  ];
}

function nodeCard(node, services, reserved) {
  const alive = services.filter((service) => service.state !== "lost");
  const cpus = sum(alive, (service) => service.use.cpus);
  const granted = alive.flatMap(({ id, quota }) => quota.gpu_ids.map((gpu) => ({ owner: id, gpu })));
  return tag("div", "node",
    tag("div", "headline", tag("h3", "", node.name), small(joined(node.address, counted(alive.length, "service")))),
    tag("div", "pair",
      tag("div", "", gauge(cpus.toFixed(1), ` of ${hundredths(node.cpus)} CPUs`, cpus / node.cpus)),
      tag("div", "", memoryGauge(sum(alive, (service) => service.use.memory_bytes), node.memory_bytes))),
    gpuList(node.gpus, [...reserved, ...granted]));
}

function showNodes({ health, reserved, isScheduler }) {
  const services = groupedBy(health.services, (service) => service.node);
  const holdings = groupedBy(reserved ?? [], (holding) => holding.node);
  const gpus = sum(health.nodes, (node) => node.gpus.length);
  const matches = filtered("nodes", health.nodes, (node) => [node.name, node.address, ...node.gpus.map((gpu) => gpu.name)]);
  const cards = shortList("nodes", matches, 8)
    .map((node) => nodeCard(node, services.get(node.name) ?? [], holdings.get(node.name) ?? []));
  const unknown = isScheduler ? "reserved GPUs are shown only on a manager's page" : "reservations are unknown without placement";
  update(byId("nodes-note"), joined(counted(gpus, "GPU"), "CPUs and memory count only Rollyard's services", gpus > 0 && !reserved && unknown));
  update(byId("nodes"), cards.length
    ? tag("div", "nodes", cards)
    : empty(health.nodes.length ? "No node matches." : "Only the scheduler knows the nodes, and it has not been reached."));
}
