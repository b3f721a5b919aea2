# This program calls a script for the worker. protocol.go describes what the two say to each other.
import os, sys, types
from json import dumps, loads

# A script may close or redirect the standard streams, so the messages go through copies.
stdout, stderr = (open(os.dup(descriptor), "wb") for descriptor in (1, 2))
own_pid = os.getpid()
handler = None
# This is set once an import has failed, which Python may remember after the module is installed.
lacked_module = False


class Context(dict):
    """Takes ctx.data and ctx["data"] alike."""

    def __getattr__(self, name):
        first, *rest = name.split("_")
        try:
            return self[first + "".join(word.title() for word in rest)]
        except KeyError:
            raise AttributeError(name) from None


def send(stream, request, kind, body=""):
    if os.getpid() != own_pid:  # the script has forked, and this is the copy
        os._exit(0)
    stream.write(f"{request['marker']}{kind} {request['number']} {len(body)} {body}\n".encode())
    stream.flush()


def flush_output():
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):  # the script has closed or replaced it
            pass


def load(path):
    sys.path[0:0] = [os.path.dirname(path)]
    module = sys.modules["script"] = types.ModuleType("script")
    module.__file__ = path
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), module.__dict__)
    if not callable(getattr(module, "handler", None)):
        raise TypeError("the script must define a function: def handler(ctx)")
    return module.handler


def run_handler(ctx):
    if ctx["compensates"]:
        ctx["compensates"] = Context(ctx["compensates"])
    result = handler(Context(ctx))
    if isinstance(result, types.CoroutineType):
        import asyncio

        result = asyncio.run(result)
    return dumps(result, allow_nan=False)


def lack_of(error):
    """Says what to install, if the error is about a module that is not there."""
    # Some packages turn the error into an ImportError of their own.
    while isinstance(error, ImportError) and not (isinstance(error, ModuleNotFoundError) and error.name):
        error = error.__cause__ or error.__context__
    if not isinstance(error, ModuleNotFoundError):
        return None
    if error.name in getattr(sys, "stdlib_module_names", ()):
        return f"{sys.executable} lacks the standard module {error.name}: install a complete Python"
    return f'the module {error.name} is not installed: install the package that has it, with "{sys.executable} -m pip install PACKAGE"'


def call(request, loaded=lambda: None):
    """Returns the kind and the body of the answer. It calls loaded between the loading of the script and its first call."""
    global handler, lacked_module
    try:
        if not handler:
            handler = load(request["path"])
            loaded()
        return "answer", run_handler(request["ctx"])
    except Exception as error:
        lack = lack_of(error)
        if lack and not handler:
            return "unavailable", dumps(lack)
        if lack:
            lacked_module = True
        else:
            import traceback

            traceback.print_exc()
        failure = {"message": f"{type(error).__name__}: {lack or error}", "code": getattr(error, "code", None)}
        return "answer", dumps({"error": failure}, default=str)
    finally:
        flush_output()


def serve_once():
    request = loads(sys.stdin.buffer.read())
    send(stdout, request, "begun")
    send(stdout, request, *call(request))
    os._exit(0)
