// This program calls a script for the worker. protocol.go describes what the two say to each other.
const fs = require("fs");
const paths = require("path");

const writerOf = (stream) => {
  const write = stream.write.bind(stream);
  return (text) => new Promise((written) => write(text, written));
};
const [stdout, stderr] = [process.stdout, process.stderr].map(writerOf);
const exit = process.exit.bind(process);
// A script may replace JSON's functions or the console's, so they are taken before it is loaded.
const { parse, stringify } = JSON;
const printError = console.error;

const message = (request, kind, body = "") => `${request.marker}${kind} ${request.number} ${Buffer.byteLength(body)} ${body}\n`;

// An integer that a number would round is a BigInt, and passes through JSON as a string that begins with the marker.
function decodeRequest(text) {
  const request = parse(text);
  if (!/\d{16}/.test(text)) return request;
  const { marker } = request;
  let quoted = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted;
    return !quoted && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${marker}${token}"` : token;
  });
  const long = new RegExp(`^${marker}-?\\d+$`);
  return parse(marked, (_, value) => (typeof value === "string" && long.test(value) ? BigInt(value.slice(marker.length)) : value));
}

function encodeResult(result, marker) {
  if (result?.error instanceof Error) return stringify({ error: { message: result.error.message, code: result.error.code } });
  return stringify(result ?? null, (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`the result has ${value} under "${key}", which JSON cannot hold`);
    return typeof value === "bigint" ? marker + value : value;
  }).replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
}

// projectOf returns the folder in which npm installs packages for a script.
function projectOf(script) {
  for (let dir = paths.dirname(script); dir !== paths.dirname(dir); dir = paths.dirname(dir)) {
    if (fs.existsSync(paths.join(dir, "package.json"))) return dir;
  }
  return paths.dirname(paths.dirname(script));
}

// lackOf says what to install, if the error is about a module that is not there.
function lackOf(error, script) {
  const [firstLine] = String(error?.message).split("\n");
  if (error?.code === "ERR_UNKNOWN_BUILTIN_MODULE") return `node ${process.versions.node} may be too old for it: ${firstLine}`;
  if (error?.code !== "MODULE_NOT_FOUND" && error?.code !== "ERR_MODULE_NOT_FOUND") return undefined;
  const name = /^Cannot find (?:module|package) '(.+?)'(?:$|[. ])/.exec(firstLine)?.[1];
  if (!name) return firstLine;
  if (name.startsWith(".") || paths.isAbsolute(name)) return `the file ${name} is missing`;
  const packageName = name.split("/", name.startsWith("@") ? 2 : 1).join("/");
  return `the package ${name} is not installed: run "npm install ${packageName}" in ${projectOf(script)}`;
}

let handler;
// lackedModule is set once an import has failed, which node may remember after the module is installed.
let lackedModule = false;

async function load(script) {
  const exported = await import(require("url").pathToFileURL(script));
  const found = [exported.default, exported.handler, exported.default?.handler, exported.default?.default].find((f) => typeof f === "function");
  if (!found) throw new Error("the script must export a function: module.exports = async (ctx) => ({ data })");
  return found;
}

// call returns the message that answers a request. It calls loaded between the loading of the script and its first call.
async function call(request, loaded = () => {}) {
  try {
    if (!handler) {
      handler = await load(request.path);
      loaded();
    }
    return message(request, "answer", encodeResult(await handler(request.ctx), request.marker));
  } catch (error) {
    const lack = lackOf(error, request.path);
    if (lack && !handler) return message(request, "unavailable", stringify(lack));
    if (lack) lackedModule = true;
    else printError(error);
    return message(request, "answer", stringify({ error: { message: lack ?? String(error?.message ?? error), code: error?.code } }));
  }
}

async function serveOnce() {
  const request = decodeRequest(fs.readFileSync(0, "utf8"));
  await stdout(message(request, "begun"));
  const answer = await call(request);
  await stderr("");
  await stdout(answer);
  exit(0);
}
