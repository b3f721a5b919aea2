// Reads a request from standard input, calls the script, and writes its answer to standard output after a marker.
const request = require("fs").readFileSync(0, "utf8");
const { path, marker } = JSON.parse(request);
// An integer that a number would round is a BigInt, and passes through JSON as a string that begins with the marker.
let quoted = false;
const marked = request.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
  if (token === '"') quoted = !quoted;
  return !quoted && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${marker}${token}"` : token;
});
const long = new RegExp(`^${marker}(-?\\d+)$`);
const { ctx } = JSON.parse(marked, (_, value) => (typeof value === "string" && long.test(value) ? BigInt(value.slice(marker.length)) : value));
const write = process.stdout.write.bind(process.stdout);
const call = async () => {
  const exported = await import(require("url").pathToFileURL(path));
  const handler = [exported.default, exported.handler, exported.default?.handler, exported.default?.default].find((f) => typeof f === "function");
  if (!handler) throw new Error("the script must export a function: module.exports = async (ctx) => ({ data })");
  const result = await handler(ctx);
  if (result?.error instanceof Error) return JSON.stringify({ error: { message: result.error.message, code: result.error.code } });
  return JSON.stringify(result ?? null, (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`the result has ${value} under "${key}", which JSON cannot hold`);
    return typeof value === "bigint" ? marker + value : value;
  }).replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
};
call()
  .catch((e) => {
    console.error(e);
    return JSON.stringify({ error: { message: String(e?.message ?? e), code: e?.code } });
  })
  .then((answer) => process.stderr.write("", () => write(`\n${marker}${answer}\n`, () => process.exit(0))));
