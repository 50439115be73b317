// The Reuse tab: what came from the cache, and for all else its functions and what has changed.

/** Says that figures leave out what came from the cache, if anything did. */
function cachedNote(tally) {
  if (!tally?.[0]) return null;
  const [hits, total, kinds] = tally;
  return note(`${integer(hits)} of ${integer(total)} ${kinds} came from the cache. Their passes did not run, and are in none of these figures.`);
}

function cacheAdvice({ off, onlyShards }) {
  if (onlyShards && !off) return [`The cache cannot stand in for a whole module, as ${onlyShards}, and no shard could be looked up.`];
  return off ? [`The cache was off, as ${off}.`] : ["Nothing was looked up. With ", code("--cache-dir"), ", a run reuses what has not changed."];
}

function reuseView(report, place) {
  const { parts, modules, rounds, tally } = report.reuse;
  if (!tally) return { element: emptyState("Nothing was reused", cacheAdvice(report.reuse)) };
  const tasks = report.tasks && linkTasks(report.tasks);
  const functionsOf = ({ task }) => timedNames(tasks, tasks.nodes[task].functions).map(([name]) => name);
  const listed = (names, more) => [names.map((name, n) => [n > 0 && ", ", code(name)]), more > 0 && ` and ${integer(more)} more`];
  const opened = new Set([...(place.list("open") ?? []).map(Number), place.number("task")]);

  function functions(part) {
    const [names, count] = [functionsOf(part), tasks.nodes[part.task].functionCount ?? 0];
    if (!count) return "only data";
    const ontoggle = ({ target }) => {
      target.open ? opened.add(part.task) : opened.delete(part.task);
      place.set({ open: [...opened].filter((task) => task !== null && task !== place.number("task")).join() });
      setChildren(target.lastChild, target.open && listed(names, count - names.length));
    };
    const summary = html("summary", { "data-key": `functions ${part.task}` }, counted(count, "function"), ": ", code(names[0]), count > 1 && ", …");
    return html("details", { open: opened.has(part.task), ontoggle }, summary, html("p"));
  }

  const reason = ({ text, names, more }) => html("p", text[0].toUpperCase(), text.slice(1), names.length ? [": ", listed(names, more)] : ".");
  const title = (part) => place.link(taskTitle(tasks, tasks.nodes[part.task]), "tasks", { task: part.task });
  const name = { title: "Task", kind: "task", cell: title };
  const its = { title: "Functions", kind: "prose", cell: functions };
  const why = { title: "Why", kind: "prose", cell: (part) => part.reasons.map(reason) };
  const wantedFirst = (own, rank) => descending(own, (part) => (part.task === place.number("task") ? 1e9 : rank(part)));
  const [reused, others] = [true, false].map((kind) => parts.filter((part) => part.reused === kind));
  const whole = [
    { title: "Module", kind: "name", cell: ([module]) => module },
    { title: "", kind: "prose", cell: ([, hit]) => (hit ? "came from the cache" : "ran: it, the pipeline or the options are new to the cache") },
  ];
  const python = [
    { title: "Pass or analysis", kind: "prose", cell: ({ names }) => listed(names, 0) },
    { title: "From the cache", kind: "prose", cell: ({ reused, ran, on }) => `${integer(reused)} of ${integer(reused + ran)} ${on}` },
    { title: "Ran on", kind: "prose", cell: ({ files, ran, on }) => (on === "inputs" ? listed(files, ran - files.length) : counted(ran, "region")) },
  ];
  const rerun = "With cache=True, Python runs again on a part that has changed, that uses a symbol whose attributes have, or that has read a changed result.";
  const time = numberColumn("Time", (part) => part.seconds, duration);
  const element = html(
    "div.cards.reuse",
    others.length > 0 &&
      card(
        "Compiled",
        html("span.tally", `${integer(others.length)} of ${integer(parts.length)}`),
        note("Each is compared with the most alike of those that were compiled lately."),
        table([name, why, its, time], wantedFirst(others, (part) => part.seconds), 25, [place, "compiled"]),
      ),
    reused.length > 0 &&
      card(
        "Reused",
        html("span.tally", `${integer(reused.length)} of ${integer(parts.length)}`),
        table([name, its, reused.some((part) => part.reasons.length) && why], wantedFirst(reused, (part) => -part.task), 25, [place, "reused"]),
      ),
    rounds.length > 0 && card("Python", null, note(rerun), table(python, rounds, 25, [place, "python"])),
    report.reuse.onlyShards && card("Whole modules", null, note(`The cache cannot stand in for one, as ${report.reuse.onlyShards}.`)),
    modules.length > 0 &&
      card("Whole modules", null, note("A module is looked up first, and its shards or regions only if it has changed."), table(whole, descending(modules, ([, hit]) => !hit), 25, [place, "modules"])),
  );
  return { element };
}
