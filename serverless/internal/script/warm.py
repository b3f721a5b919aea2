# This follows runner.py in a warm interpreter, which takes one request after another.
import signal

PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile", "_winapi.CreateProcess"}
INSTALLED = os.path.dirname(os.__file__) + os.sep
started_process = False
known_modules = set(sys.modules)


def take_requests():
    """Returns the stream of requests, and leaves the script an empty standard input."""
    requests = open(os.dup(0), "rb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return requests


def note_process(event, _):
    global started_process
    if handler and event in PROCESS_EVENTS:
        started_process = True


def has_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except (AttributeError, ChildProcessError):  # Windows cannot tell
        return False
    return True


def surroundings():
    try:
        directory = os.getcwd()
    except OSError:
        directory = None
    files = [os.fstat(descriptor).st_ino for descriptor in (1, 2)]
    # The decoding of os.environ would take longer than the rest of a quick call.
    return directory, dict(getattr(os.environ, "_data", os.environ)), sys.stdout, sys.stderr, files


def why_spoiled(after_loading):
    """Says why this interpreter must take no further call, if there is a reason."""
    if not handler or lacked_module:
        return "could not be loaded in full"
    if started_process or has_children():  # whether one that has ended has left others behind cannot be told from here
        return "started a process"
    if len(sys._current_frames()) > 1:
        return "left a thread running"
    if hasattr(signal, "getitimer") and signal.getitimer(signal.ITIMER_REAL)[0]:
        return "left an alarm set"
    if any(getattr(stream, "closed", False) for stream in (sys.stdout, sys.stderr)) or surroundings() != after_loading:
        return "changed its directory, its environment or its output"
    return ""


def new_files():
    """Returns the files that have been imported since the last call, but for installed packages."""
    names = sys.modules.keys() - known_modules
    known_modules.update(names)
    files = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names)
    return [os.path.abspath(file) for file in files if isinstance(file, str) and not is_installed(file)]


def is_installed(file):
    return file.startswith(INSTALLED) or not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))


def memory_meter():
    """Returns a function that gives the bytes of memory that this process has."""
    if os.path.exists("/proc/self/statm") and os.name == "posix":
        statm, page = os.open("/proc/self/statm", os.O_RDONLY), os.sysconf("SC_PAGE_SIZE")
        return lambda: int(os.pread(statm, 200, 0).split()[1]) * page
    if os.name == "posix":
        import resource

        return lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    import ctypes

    class Counters(ctypes.Structure):  # PROCESS_MEMORY_COUNTERS
        _fields_ = [("head", ctypes.c_uint32 * 2), ("peak", ctypes.c_size_t), ("working_set", ctypes.c_size_t), ("rest", ctypes.c_size_t * 6)]

    def working_set():
        counters, this_process = Counters(), ctypes.c_void_p(-1)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(this_process, ctypes.byref(counters), ctypes.sizeof(counters))
        return counters.working_set

    return working_set


def serve_warm():
    requests, memory, after_loading = take_requests(), memory_meter(), None
    sys.addaudithook(note_process)

    def loaded():
        nonlocal after_loading
        after_loading = surroundings()

    for line in requests:
        request = loads(line)
        send(stdout, request, "begun")
        send(stdout, request, *call(request, loaded))
        report = {"spoiled": why_spoiled(after_loading), "memory": memory(), "files": new_files()}
        send(stderr, request, "done")
        send(stdout, request, "done", dumps(report))
    os._exit(0)
