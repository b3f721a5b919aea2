// This follows runner.js in a warm interpreter, which takes one request after another.
const { AsyncLocalStorage } = require("async_hooks");
const { setImmediate: nextTurn } = require("timers/promises");

// Work that does not keep node running, such as a timer after unref, cannot be found when its call ends. So each
// callback is traced to the request whose call has set it up.
const origin = new AsyncLocalStorage();
// current is the request whose call is under way, if there is one.
let current;
// spoiled says why this interpreter must take no further call.
let spoiled;

const isLate = () => origin.getStore() !== undefined && origin.getStore() !== current;

// takeRequests returns a descriptor for the requests, and leaves the script an empty standard input. Where the
// descriptor cannot be moved, as on Windows, only process.stdin is empty.
function takeRequests() {
  if (process.platform === "win32" || !fs.existsSync("/dev/fd/0")) {
    Object.defineProperty(process, "stdin", { value: require("stream").Readable.from([]) });
    return 0;
  }
  const descriptor = fs.openSync("/dev/fd/0", "r");
  fs.closeSync(0);
  fs.openSync("/dev/null", "r"); // it gets the lowest number that is free
  return descriptor;
}

const readInto = require("util").promisify(fs.read);
const chunk = Buffer.alloc(1 << 16);

// readLine returns nothing once the worker has gone. No read is pending during a call, so a call that waits for
// something that can never happen ends the process, as it does a cold one.
async function readLine(descriptor) {
  const parts = [];
  for (;;) {
    const { bytesRead } = await readInto(descriptor, chunk, 0, chunk.length, null);
    if (bytesRead === 0) return undefined;
    parts.push(Buffer.from(chunk.subarray(0, bytesRead)));
    if (chunk[bytesRead - 1] === 10) return Buffer.concat(parts).toString();
  }
}

function labelLateOutput(stream) {
  const write = stream.write.bind(stream);
  stream.unref(); // so that it does not count as something that a call has left behind
  stream.write = (data, ...rest) => {
    if (!isLate()) return write(data, ...rest);
    const request = origin.getStore();
    const body = stringify({ instance: request.instance, text: Buffer.from(data).toString() });
    return write(message(request, "late", body), rest.find((argument) => typeof argument === "function"));
  };
}

// containLateFaults keeps what an earlier call has left behind from ending or moving the current one.
function containLateFaults() {
  process.on("uncaughtException", (error) => {
    if (process.listenerCount("uncaughtException") > 1) return; // the script handles them itself
    printError(error);
    if (current && !current.answered && !isLate()) exit(1);
    spoiled = "left an error that nothing handled";
  });
  for (const name of ["exit", "chdir"]) {
    const original = process[name].bind(process);
    process[name] = (...args) => {
      if (isLate()) throw new Error(`process.${name} is refused, since the call that it belongs to has returned`);
      return original(...args);
    };
  }
}

// noteChildren spoils the interpreter when a handler starts a process or a thread. Whether that has left others behind
// cannot be told from here.
function noteChildren() {
  const children = require("child_process");
  const watch = (owner, name) => {
    const original = owner[name];
    owner[name] = function (...args) {
      if (handler) spoiled = "started a process";
      return original.apply(this, args);
    };
  };
  watch(children.ChildProcess.prototype, "spawn");
  for (const name of ["spawnSync", "execSync", "execFileSync"]) watch(children, name);
  process.on("worker", () => (spoiled = "started a thread"));
}

// watchFiles returns a function that gives the files which have been loaded since it was last called, but for installed
// packages. Only the inspector knows of ES modules, and only require's cache of JSON.
function watchFiles() {
  const known = new Set();
  let added = [];
  const note = (file) => {
    if (known.has(file)) return;
    known.add(file);
    if (!file.split(paths.sep).includes("node_modules")) added.push(file);
  };
  if (process.features.inspector) {
    const session = new (require("inspector").Session)();
    session.connect();
    const noteModule = ({ params }) => {
      if (params.isModule && params.url.startsWith("file:")) note(require("url").fileURLToPath(params.url));
    };
    session.on("Debugger.scriptParsed", noteModule).on("Debugger.scriptFailedToParse", noteModule);
    session.post("Debugger.enable", { maxScriptsCacheSize: 0 });
    session.post("Debugger.setSkipAllPauses", { skip: true });
  }
  return () => {
    Object.keys(require.cache).forEach(note);
    return added.splice(0);
  };
}

// leftovers waits a few turns for what is about to close, and then names what would still keep node running.
async function leftovers() {
  let active;
  for (let turn = 0; turn < 10; turn++) {
    await nextTurn();
    active = process.getActiveResourcesInfo();
    if (active.length === 0) return undefined;
  }
  return `left work behind (${[...new Set(active)].sort().join(", ")})`;
}

const surroundings = () => stringify([process.cwd(), process.env]);

async function serveWarm() {
  if (!process.getActiveResourcesInfo) throw new Error(`node ${process.versions.node} is too old to be kept warm`);
  const requests = takeRequests();
  const newFiles = watchFiles();
  [process.stdout, process.stderr].forEach(labelLateOutput);
  containLateFaults();
  noteChildren();
  let afterLoading;
  const moved = () => (handler && surroundings() !== afterLoading ? "changed its directory or its environment" : undefined);

  for (let line; (line = await readLine(requests)); ) {
    if (spoiled || moved()) break; // the worker gives a request that has not begun to a new interpreter
    const { ctx, ...request } = decodeRequest(line);
    request.instance = ctx.instanceId;
    current = request;
    await stdout(message(request, "begun"));
    const answer = await origin.run(request, () => call({ ...request, ctx }, () => (afterLoading = surroundings())));
    request.answered = true;
    await stdout(answer);
    const left = await leftovers();
    if (!handler || lackedModule) spoiled = "could not be loaded in full";
    const report = { spoiled: spoiled ?? left ?? moved(), memory: process.memoryUsage.rss(), files: newFiles() };
    current = undefined;
    await Promise.all([stderr(message(request, "done")), stdout(message(request, "done", stringify(report)))]);
  }
  exit(0);
}
