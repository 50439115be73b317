// Finds a function, or a task, in the Tasks tab.

/** `ns::f` for `int ns::f<int>(int) const`. */
function qualifiedName(name) {
  const [head, ...operator] = name.split("operator");
  let [bare, before] = [head, null];
  while (bare !== before) [bare, before] = [bare.replace(/<[^<>]*>|\([^()]*\)|\[abi:\w+\]/g, ""), bare];
  const words = bare.split(" ").filter((word) => word && !["const", "volatile", "&", "&&"].includes(word));
  const tail = operator.length ? `operator${operator.join("operator").replace(/(?<=.)\([^()]*\)[^()]*$/, "")}` : "";
  return `${bare.endsWith(" ") && tail ? "" : (words.at(-1) ?? "")}${tail}`.replace(/::h[0-9a-f]{16}$|(?<=.)\..*/, "");
}

/** 0 if the name lacks the query. It is highest for the function that is called just that. */
function closeness(name, query) {
  const wanted = query.toLowerCase();
  if (!wanted || !name.toLowerCase().includes(wanted)) return 0;
  const own = qualifiedName(name);
  if (name === query || own === query) return 6;
  if (own.endsWith(`::${query}`)) return 5;
  const lower = own.toLowerCase();
  if (`::${lower}`.endsWith(`::${wanted}`)) return 4;
  return lower.split("::").at(-1).includes(wanted) ? 3 : lower.includes(wanted) ? 2 : 1;
}

/** Each match has its `node`, and the `name` of its function unless the task itself matches. */
function findInTasks({ nodes, names }, query) {
  if (!query) return [];
  const [wanted, ranks, matches] = [query.toLowerCase(), names.map((name) => closeness(name, query)), []];
  for (const node of nodes) {
    const own = node.name.toLowerCase();
    if (own.includes(wanted)) matches.push({ node, rank: own === wanted ? 7 : 3.5, seconds: 0 });
    else if (node.module?.toLowerCase().includes(wanted)) matches.push({ node, rank: 0.5, seconds: 0 });
    const flat = node.functions ?? [];
    for (let n = 0; n < flat.length; n += 2) {
      if (ranks[flat[n]]) matches.push({ node, name: names[flat[n]], rank: ranks[flat[n]], seconds: flat[n + 1] });
    }
  }
  return matches.sort((a, b) => b.rank - a.rank || b.seconds - a.seconds);
}

function pathBadge({ critical }) {
  return html("span.badge", { "data-scope": critical && "critical" }, critical ? "on the critical path" : "not on the critical path");
}

function matchList(tasks, matches, select) {
  const where = ({ node }) => html("p", link(taskTitle(tasks, node), () => select(node)), node.worker && pathBadge(node));
  const cell = (own) => [own[0].name && code(own[0].name), own.slice(0, 4).map(where), own.length > 4 && html("small", `and ${counted(own.length - 4, "more task")}`)];
  const rows = [...groupBy(matches, (match) => match.name ?? match.node).values()];
  const unlisted = sum(tasks.nodes, (node) => (node.functionCount ?? 0) - (node.functions?.length ?? 0) / 2);
  return [
    html("h2.prose", { role: "status" }, counted(rows.length, "match", "matches")),
    rows.length > 0 && html("section.matches", { "aria-label": "Matches" }, table([{ title: "", cell }], rows, 12)),
    unlisted > 0 && note(`The page leaves out ${integer(unlisted)} of the tasks' cheapest functions. The trace has them all.`),
  ];
}
