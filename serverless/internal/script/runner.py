# Reads a request from standard input, calls the script, and writes its answer to standard output after a marker.
import json, os, sys, types


class Context(dict):
    """Takes ctx.data and ctx["data"] alike."""

    def __getattr__(self, name):
        first, *rest = name.split("_")
        try:
            return self[first + "".join(word.title() for word in rest)]
        except KeyError:
            raise AttributeError(name) from None


def call(path, ctx):
    sys.path[0:0] = [os.path.dirname(path)]
    module = sys.modules["script"] = types.ModuleType("script")
    module.__file__ = path
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), module.__dict__)
    if not callable(getattr(module, "handler", None)):
        raise TypeError("the script must define a function: def handler(ctx)")
    if ctx["compensates"]:
        ctx["compensates"] = Context(ctx["compensates"])
    result = module.handler(Context(ctx))
    if isinstance(result, types.CoroutineType):
        import asyncio

        result = asyncio.run(result)
    return json.dumps(result, allow_nan=False)


request = json.loads(sys.stdin.buffer.read())
try:
    answer = call(request["path"], request["ctx"])
except Exception as e:
    import traceback

    traceback.print_exc()
    answer = json.dumps({"error": {"message": f"{type(e).__name__}: {e}", "code": getattr(e, "code", None)}}, default=str)
sys.stdout.flush()
sys.stderr.flush()
with open(1, "w", closefd=False) as out:
    out.write("\n" + request["marker"] + answer + "\n")
os._exit(0)
