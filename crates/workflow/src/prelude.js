// The globals of a workflow's script. They do nothing themselves: each request is queued for helve
// to collect.
(() => {
  const MAX_ITEMS = 4096;
  const { parse, stringify } = JSON;
  const waiting = new Map();
  const outbox = [];
  let nextId = 0;

  const send = (kind, body) => void outbox.push(stringify({ [kind]: body }));
  const refuse = (what) => {
    throw new Error(`${what} would differ when the run is resumed. Pass such values in \`args\`.`);
  };
  const listOf = (items, caller) => {
    if (!Array.isArray(items)) throw new TypeError(`${caller}() takes an array`);
    if (items.length > MAX_ITEMS) {
      throw new RangeError(`${caller}() takes at most ${MAX_ITEMS} items`);
    }
    return items;
  };
  const describe = (error) => {
    if (!(error instanceof Error)) return `${error}`;
    const line = error.stack.match(/script:(\d+)/)?.[1];
    return line ? `${error} (line ${line})` : `${error}`;
  };

  // A resumed run must ask for the same agents in the same order.
  Math.random = () => refuse("Math.random()");
  Date.now = () => refuse("Date.now()");
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: () => refuse("Date()"),
    construct: (date, parts, kind) =>
      parts.length ? Reflect.construct(date, parts, kind) : refuse("new Date()"),
  });
  delete globalThis.performance;

  const show = (part) => (typeof part === "string" ? part : stringify(part));
  const log = (...parts) => send("log", parts.map(show).join(" "));
  const begin = (task) => (typeof task === "function" ? task() : task);
  const globals = {
    log,
    console: { log, warn: log, error: log },
    phase: (title) => send("phase", `${title}`),
    agent: (prompt, options) =>
      new Promise((resolve, reject) => {
        if (typeof prompt !== "string" || !prompt.trim()) {
          throw new TypeError("agent() takes a prompt");
        }
        send("agent", { id: nextId, prompt, options: options ?? {} });
        waiting.set(nextId++, { resolve, reject });
      }),
    parallel: async (tasks) => Promise.all(listOf(tasks, "parallel").map(begin)),
    pipeline: async (items, ...stages) =>
      Promise.all(
        listOf(items, "pipeline").map(async (item, index) => {
          let value = item;
          for (const stage of stages) {
            value = await stage(value, item, index);
            if (value === null) break;
          }
          return value;
        }),
      ),
  };

  return {
    start(body, args) {
      Object.assign(globalThis, globals, { args: parse(args) ?? undefined });
      body()
        .then((value) => send("returned", value ?? null))
        .catch((error) => send("failed", error === null ? "out of memory" : describe(error)));
    },
    settle(id, outcome) {
      const { resolve, reject } = waiting.get(id);
      const { Ok, Err } = parse(outcome);
      waiting.delete(id);
      if (Err === undefined) resolve(Ok);
      else reject(new Error(Err));
    },
    collect: () => outbox.splice(0),
    stringify: (value) => stringify(value) ?? "null",
  };
})()
