"""A sentence for each cause and each fix. The placeholders are the fields of the finding's record."""

from __future__ import annotations

from inflight.analysis.findings.base import Cause, Fix
from inflight.trace.model import FindingKind, Kind, Mode, Spelling

VERBS: dict[Kind | Mode, str] = {
    Kind.ALLOC: "makes ready",
    Kind.FREE: "gives back",
    Mode.READ: "reads",
    Mode.WRITE: "writes",
    Mode.UPDATE: "changes",
    Mode.ATOMIC: "atomically changes",
}
# In the library that the learner's wait used. Where that is not known, in words that fit any.
HOW_TO_WAIT: dict[Spelling | None, str] = {
    Spelling.RUNTIME_WAIT: "by calling `cudaSetDevice({gpu})` first",
    Spelling.CUPY_WAIT: "with `cp.cuda.Device({gpu}).synchronize()`",
    None: "by making it the current GPU first, or through the stream that has the work",
}
BETWEEN_THREADS = (
    " (A lock, a queue or a `join` orders the two threads, but not the GPU work that they have only queued.)"
)
FURTHER = " The other lines below race for the same reason, and the one fix covers them."
OWN_SLICES = "if they work on different parts, pass each its own slice. Otherwise, "

# Where PyTorch's work is to be mended, these stand in for CuPy's spellings.
TORCH_FIXES = {
    Fix.ONE_STREAM_OR_EVENT: "put both in one stream, or make {second.stream} wait for "
    "{first.stream}{after}, with `wait_stream`.",
    Fix.PIN_MEMORY: "pin the tensor on the host, with `pin_memory()` or a loader's `pin_memory=True`, and "
    "copy "
    "with `non_blocking=True`.",
    Fix.QUEUE_UPLOAD: "pin the source, copy with `non_blocking=True`, and leave it alone until that is done.",
    Fix.FETCH_LATER: "copy with `non_blocking=True`, and wait only when you need the values.",
    Fix.KEEP_ON_GPU: "keep the value in a tensor, and call `item()` once, after the loop.",
}

_BOTH = "{first.on}, {first.who} {first_verb} {array}. {second.on}, {second.who} {second_verb} the same"
_PAGES = "{kernel.on}, {kernel.who} spends {ms:,.2f} ms ({share:.0%} of its time) waiting for managed pages."
_UNORDERED = "Nothing orders them, so the result depends on timing, whatever came out this time.{threads}"
_NOT_NEEDED = "{earlier.who} ({earlier.line}), whose data it does not need."
_HOLDS_BACK = "So {later.who} ({later.line}) waits for " + _NOT_NEEDED
_WAITS = "{call.on}, the host waits for {call.stream}, as"
_IDLE = "Nothing more is launched meanwhile, so the GPU then runs dry."
_FREES = "{call.on}, memory goes back to the driver, which can wait for {call.device}."
_REUSE = "allocate once and reuse, or free after the work."
_EVENT = "record an event in {first.stream}{after} and make {second.stream} wait for it."
_ROOM = (
    "none is needed if the GPU is doing useful work. To let this kernel in sooner, give the other work "
    "fewer or shorter blocks."
)

# What happened, for the kinds whose causes share it.
OPENINGS = {
    FindingKind.RACE: _BOTH + " memory.",
    FindingKind.POSSIBLE_RACE: _BOTH + " array.",
    FindingKind.FAULT: "A kernel faulted ({error}), and this process cannot use the GPU again.",
    FindingKind.PAGE_FAULTS: _PAGES,
    FindingKind.THRASHING: _PAGES,
    FindingKind.PING_PONG: "{one.on}, {one.who} takes turns with {other.who} ({other.line}) on {size} of "
    "managed pages. Faults move them between {here} and {there} up to {moves:,} times.",
}

CAUSES = {
    Cause.NO_WAIT: _UNORDERED,
    Cause.UNKNOWN_ELEMENTS: "Nothing orders them, and the trace cannot tell whether they touch the "
    "same elements.",
    Cause.POOL_REUSE: "The first array was dropped while that work was still queued, and CuPy's pool gave "
    "its memory to a new one.",
    Cause.PINNED_POOL_REUSE: "The first array was dropped while that work was still queued, and CuPy's "
    "pinned pool gave its block to a new one.",
    Cause.TENSOR_REUSE: "The first tensor was dropped while that work was still queued, and PyTorch's "
    "allocator "
    "gave its memory to a new one. The allocator knows only of the stream that a tensor was made in.",
    Cause.SHARED_PLAN: "It is the work area of a plan, which CuPy caches and hands to every stream.",
    Cause.STALE_GRAPH: "{replay.on}, a graph replays `{node.name}` ({node.line}) at the addresses that it "
    "captured. An array there has been dropped since, and CuPy's pool has given its memory to the new array "
    "of {newcomer.line}.",
    Cause.STRAY_CALL: _UNORDERED + " It also races with {third.who} ({third.line}), which comes after it.",
    Cause.NO_HANDOVER: "Nothing that was seen orders the two threads at that point, and a sleep would not. "
    "Some hand-overs are not seen, such as a plain variable, a file or `select`. With one, this may be "
    "no race.",
    Cause.POLLED_FLAG: "The loop on {poll} may order the two threads, but a hand-over by a plain variable "
    "or a file is not seen.",
    Cause.WRONG_EVENT: _UNORDERED + " The wait on {wait.line} is for another event, recorded in "
    "{record.stream} on {record.line}.",
    Cause.WRONG_GPU: _UNORDERED + " The wait on {wait.line} is for the wrong GPU: it covers GPU {wait.gpu}, "
    "and the work of {first.call} is on GPU {first.gpu}.",
    Cause.NEVER_RECORDED: _UNORDERED + " The wait on {wait.line} does nothing, as its event has not been "
    "recorded by then.",
    Cause.RECORDED_TOO_EARLY: _UNORDERED + " The wait on {wait.line} covers only what came before the record "
    "on {record.line}.",
    Cause.RECORDED_AGAIN: _UNORDERED + " The wait on {wait.line} misses it, as the event was recorded again, "
    "in another stream, on {record.line}.",
    Cause.MANAGED_MEMORY: _UNORDERED + " Managed memory brings its pages to the host, but does not wait for "
    "the work that uses them.",
    Cause.TWO_DEFAULT_STREAMS: _UNORDERED + " Each GPU has a default stream of its own, and they do not wait "
    "for each other.",
    Cause.KNOWN_KERNEL: "It was {culprit.who} ({culprit.line}), the only one unfinished.",
    Cause.SEVERAL_KERNELS: "The error came from a later call, and any of these {unfinished:,} "
    "launches may be the cause, as no wait had succeeded after them.",
    Cause.UNKNOWN_KERNEL: "",
    Cause.LATE_FORK: "{on}, the process forks after {passed} ({when}). The child cannot use CUDA.",
    Cause.LATE_VARIABLE: "{on}, {variable} is set after {passed} ({when}). The driver has read it by then, "
    "so only new processes will notice.",
    Cause.STOPS_EARLY: "{reading.on}, the clock is read while {work.who} ({work.line}) may still be running. "
    "The time since {other.call} covers its launch, but not its work.",
    Cause.STARTS_EARLY: "{reading.on}, the clock starts while {work.who} ({work.line}) may still be running. "
    "The time until {other.call} includes whatever is left of it.",
    Cause.WRONG_STREAM: "{reading.on}, the event is recorded in {reading.stream}, which does not wait for "
    "{work.who} ({work.line}). The time since {other.call} leaves that out.",
    Cause.WAITED_ELSEWHERE: "{reading.on}, the clock is read while {work.who} ({work.line}) may still be "
    "running. The wait on {wait.line} is for {wait.stream}, which has none of the timed work.",
    Cause.NOT_REACHED: "{reading.on}, the time between two events is asked for, but nothing has waited for "
    "the one of {other.line}. The call fails unless the GPU happens to have got there.",
    Cause.TIMED_LOAD: "{load.on}, `{load.name}` is used for the first time, so it is compiled or loaded. "
    "That cost falls within the time taken from {start.call} to {stop.call}.",
    Cause.LOAD_WAITS: "{load.on}, `{load.name}` is used for the first time. Loading it can wait for all "
    "running work, here {running.who} ({running.line}), so the two cannot overlap.",
    Cause.NUMBA_IGNORES_WITH: "{barrier.on}, Numba launches `{barrier.name}` in the default stream, although "
    "CuPy's current stream is {earlier.stream}. Numba does not know about `with stream:`.",
    Cause.BARRIER: "{barrier.on}, {barrier.who} is a barrier for blocking streams. " + _HOLDS_BACK,
    Cause.HANDOVER_BARRIER: "{barrier.on}, handing a CuPy array to Numba records an event in CuPy's current "
    "stream. That is the default stream, a barrier for blocking streams. " + _HOLDS_BACK,
    Cause.TAKES_TURNS: "{later.on}, {later.who} waits for "
    + _NOT_NEEDED
    + " The default stream and blocking "
    "streams take turns.",
    Cause.SHARED_BY_THREADS: "{later.on}, {later.who} waits for another thread's `{earlier.name}` "
    "({earlier.line}), whose data it does not need. All threads share one default stream, so their work "
    "takes turns.",
    Cause.NO_DEPENDENCY: "{wait.on}, {waiter} waits for {earlier.who} ({earlier.line}), which holds back "
    "{later.who} ({later.line}). No memory access depends on that wait, and without it the two "
    "could overlap.",
    Cause.PAGEABLE_MEMORY: "{copy.on}, the {copy.name} uses ordinary, pageable host memory. The "
    "driver has to "
    "pass it through a buffer of its own, so the call can block although it looks asynchronous, and the "
    "copy is slower.",
    Cause.PINNED_UNUSED: "{copy.on}, the {copy.name} uses ordinary, pageable host memory. The pinned array "
    "`{pinned}` has the same size, but no copy uses it. Assigning to a name does not fill its array.",
    Cause.HANDOVER: f"{_WAITS} one library hands an array to another. {_IDLE}",
    Cause.MASK: f"{_WAITS} the size of the result depends on how many elements are chosen. {_IDLE}",
    Cause.BLOCKING_UPLOAD: f"{_WAITS} this upload blocks unless told otherwise. {_IDLE}",
    Cause.BLOCKING_FETCH: f"{_WAITS} a download blocks unless told otherwise. {_IDLE}",
    Cause.PYTHON_VALUE: f"{_WAITS} Python needs a value that is on the GPU (`float`, `if` and `print` all "
    f"do). {_IDLE}",
    Cause.NUMPY_ARGUMENT: "{call.on}, data is uploaded, used and downloaded, and the host waits for it. "
    "Numba does that for each NumPy array passed to a kernel. " + _IDLE,
    Cause.SYNCHRONOUS_COPY: "{call.on}, the {call.name} is synchronous, so the host waits for earlier work "
    "too. " + _IDLE,
    Cause.FREE: _FREES,
    Cause.LIBRARY_FREE: _FREES
    + " (The line may be innocent: Numba frees dropped arrays in batches, and CuPy "
    "empties its pool when memory runs out.)",
    Cause.FULL_QUEUE: "{call.on}, about a thousand launches are already queued, so the next blocks until "
    "there is room. The GPU stays busy, but the host can do nothing else.",
    Cause.SHORT_KERNELS: "{launches:,} of the launches give the GPU about {median_us:.1f} µs of work each, "
    "which is less than a launch costs the host. The GPU finishes each and waits for the next.",
    Cause.INDEPENDENT_CHUNKS: "{upload.on}, each of {chunks:,} uploads waits for the chunk before it, which "
    "ends with {earlier.who} ({earlier.line}). The chunks share no data, but they share a stream, so copies "
    "and kernels cannot overlap. They take {ms:,.2f} ms, and their slowest stage {bound_ms:,.2f} ms.",
    Cause.OTHER_STREAM: "{work.on}, {work.who} is queued while another stream is being captured. It runs "
    "now, once, and the graph does not hold it.",
    Cause.NO_ROOM: "{late.on}, {late.who} is free to start, but finds no room: the GPU is full of other "
    "work, such as {filler.who} ({filler.line}). More streams cannot help.",
    Cause.DEMAND_PAGING: "Its faults fetch {size}, a little at a time.",
    Cause.FIRST_TOUCH: "It is the first to touch them, so its faults have them made, a few at a time.",
    Cause.UNORDERED_PREFETCH: "Nothing makes it wait for the prefetch on {prefetch.line}.",
    Cause.EVICTION: "The GPU is full, so its faults push {size} of other pages out to the host, and any of "
    "those that are needed again must fault in again.",
    Cause.FALSE_SHARING: "The two use different bytes, which only happen to lie close together.",
    Cause.BOTH_READ: "Both only read them.",
    Cause.TWO_GPUS: "Each needs what the other has left there, so the data does have to travel.",
    Cause.HOST_READS: "The host only reads, but a page is in one place at a time.",
    Cause.HOST_WRITES: "The host changes the data between kernels, so as written it does have to travel.",
    Cause.NO_PEER_ACCESS: "{copy.on}, a copy of {size} between two GPUs goes down to the host and up again, "
    "as peer access is off.",
}

FIXES = {
    Fix.JOIN_THREAD: "make the second thread wait for the first, for instance with `join()` or a "
    "`threading.Event`.",
    Fix.HAND_OVER: "once the first thread has waited for {first.stream}, let it set a `threading.Event`, and "
    "wait for that {before}. A queue, a barrier or `join()` does as well.",
    Fix.HOST_WAITS: "wait for {first.stream}, or for an event recorded there, {before}.",
    Fix.WAIT_BEFORE_FETCH: "call `synchronize()` on {first.stream} {before}, or fetch the result while that "
    "stream is current.",
    Fix.WAIT_IN_CAPTURE: "in the capture, record an event after {first.call} and wait for it {before}.",
    Fix.ONE_STREAM_OR_EVENT: "put both in one stream, or " + _EVENT,
    Fix.WAIT_FOR_EVENT: _EVENT,
    Fix.KEEP_ALIVE: "keep a reference to the array of {first.call} until you have waited for that work, or "
    "allocate it in the stream that uses it.",
    Fix.KEEP_STREAM: "keep each stream, in a list for example, until you have waited for its work. A new "
    "stream can get a dropped one's handle, and with it that stream's blocks in the pool.",
    Fix.RECORD_STREAM: "if the tensor of {first.call} was made in another stream, call its `record_stream` "
    "with "
    "{first.stream}. Or keep it until you have waited for that work.",
    Fix.OWN_PLAN: "call `cp.fft.config.clear_plan_cache()`, or you get the cached plan again. Then make "
    "a plan for each stream with `cupyx.scipy.fftpack.get_fft_plan`, and transform inside `with plan:`.",
    Fix.KEEP_FOR_GRAPH: "keep every array that the graph uses alive for as long as the graph, and change it "
    "in place, as with `x += 1` or `x[...] = y`.",
    Fix.MOVE_THE_CALL: "put the work of {second.call} in {first.stream}, where the others are.",
    Fix.WAIT_FOR_RECORD: "wait for the event that is recorded after that work, on {covering.line}, {before}.",
    Fix.WAIT_FOR_GPU: "wait for GPU {first.gpu} there, {how_to_wait}.",
    Fix.RECORD_THEN_WAIT: "record the event in {first.stream} after {first.call}, and only then wait for it.",
    Fix.OWN_EVENT: "use an event of its own for each record.",
    Fix.CHECK_INDICES: "check that kernel's indices against the size of its arrays, and start a new process.",
    Fix.BLOCK_LAUNCHES: "run it in a new process with CUDA_LAUNCH_BLOCKING=1, so that the guilty launch "
    "itself fails.",
    Fix.SPAWN: 'start workers from `multiprocessing.get_context("spawn")`, or fork before CUDA starts.',
    Fix.SET_EARLIER: "set it before the first CUDA call, or in the shell that starts Python.",
    Fix.WAIT_BEFORE_READINGS: "to time the work, synchronize{every_gpu} just before each of the two "
    "readings.",
    Fix.WAIT_BEFORE_START: "synchronize just before this reading too.",
    Fix.RECORD_IN_STREAM: "record both events in {work.stream}{made_there}.",
    Fix.WAIT_FOR_ITS_STREAM: "wait for {work.stream} there.",
    Fix.WAIT_FOR_END: "call `synchronize()` on that event first.",
    Fix.WARM_UP: "warm up: run this once, and wait, before the part that matters.",
    Fix.NAME_THE_STREAM: "name the stream in the launch: "
    "`kernel[blocks, threads, cuda.external_stream(stream.ptr)]`.",
    Fix.CUPY_STREAM: "make it a CuPy stream and launch inside `with stream:`, or use non-blocking streams.",
    Fix.OWN_STREAM: "put the work of {barrier.call} in a stream of yours, or queue it before the "
    "others start.",
    Fix.STREAM_PER_THREAD: "give each thread a stream, as with `with cp.cuda.Stream():` around its work.",
    Fix.DELETE_WAIT: "delete the wait.",
    Fix.WAIT_IN_LAST_ROUND: "wait only in the last round, and then for {everything}.",
    Fix.PIN_MEMORY: "allocate the host array with CuPy's `cupyx.empty_pinned` or Numba's "
    "`cuda.pinned_array`, once, and reuse it.",
    Fix.PASS_OUT: "download into it, with CuPy's `get(out={pinned})` or Numba's `copy_to_host({pinned})`.",
    Fix.FILL_PINNED: "put the data into it with `{pinned}[...] = data`, and upload `{pinned}`.",
    Fix.QUEUE_UPLOAD: "upload from pinned memory in a stream, and leave the source alone until that is done.",
    Fix.CONVERT_ONCE: "convert the array once, before any work on it is queued, and use it in one stream. If "
    "two streams use it, order them with an event: this wait may be all that orders them now.",
    Fix.FIXED_SHAPE: "keep the shape fixed, with `cp.where(mask, a, b)` or by multiplying with the mask.",
    Fix.FETCH_LATER: "fetch later, or into a pinned array with `get(out=pinned, blocking=False)`, and wait "
    "when you need it.",
    Fix.KEEP_ON_GPU: "keep the value in an array on the GPU, and fetch it once at the end, or only every so "
    "many steps.",
    Fix.DEVICE_ARRAY: "move the data once with `cuda.to_device`, and pass the device array.",
    Fix.ASYNCHRONOUS_COPY: "give the copy a stream and pinned memory, and wait when you need the data.",
    Fix.KEEP_POOL: "leave the blocks in CuPy's pool, which reuses them, or empty it after the work.",
    Fix.FREE_LATER: _REUSE,
    Fix.DEFER_FREES: _REUSE
    + " If the arrays are Numba's, `with cuda.defer_cleanup():` holds their frees back.",
    Fix.LARGER_KERNELS: "do more in each launch: use whole arrays, join steps in one kernel, or "
    "replay a graph.",
    Fix.STREAMS_IN_TURN: "give the chunks to three or four streams in turn, and wait for all at the end.",
    Fix.CAPTURING_STREAM: "if the graph should hold it, queue it in the stream that is being captured.",
    Fix.FEWER_BLOCKS: _ROOM + " This stream's higher priority wins the next free place, but stops no block "
    "that is running.",
    Fix.HIGHER_PRIORITY: _ROOM
    + " If that runs in several waves, a higher priority for this stream helps too.",
    Fix.PREFETCH: "prefetch what it uses, with `cudaMemPrefetchAsync` in {kernel.stream} just "
    "before the launch.",
    Fix.ORDER_PREFETCH: "put that prefetch in {kernel.stream}, or record an event after it and wait for that "
    "there.",
    Fix.TILES: "work on one tile that fits at a time, and prefetch it. Or keep what does not fit on "
    "the host, where the GPU can read it, with the advice `SetPreferredLocation` and `SetAccessedBy`.",
    Fix.OWN_ALLOCATION: "give each side's data an allocation of its own.",
    Fix.READ_MOSTLY: "advise `cudaMemAdviseSetReadMostly`, so that each side keeps a copy.",
    Fix.ONE_GPU: "keep all the work on this data on one GPU, or prefetch it before each turn.",
    Fix.READ_ONCE: "read once, after the last kernel. If each round needs a value, compute it on the GPU and "
    "download just that.",
    Fix.STEP_IN_KERNEL: "do the host's step in a kernel, so that the pages stay. Otherwise prefetch "
    "them each way.",
    Fix.ENABLE_PEER_ACCESS: "if `deviceCanAccessPeer` says yes, call `deviceEnablePeerAccess` once "
    "on each GPU. Otherwise this is the only way, so copy less, or hide the copy behind kernels.",
}
