"""The compiler's Python binding. Dtypes cross it by NumPy's names, and operations by the IR's."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, final

from typing_extensions import disjoint_base

_Result = TypeVar("_Result")

class Refusal(Exception):
    """The compiler declines; the message is for the user."""

class PathEnded(Exception):
    """A certain failure has been written, so no more code belongs on this path."""

# The IR.

@final
class Expr:
    """An index expression. Arithmetic raises OverflowError if a coefficient passes 64 bits."""

    def __init__(self, constant: int) -> None: ...
    @property
    def constant(self) -> int | None: ...
    @property
    def size(self) -> int: ...
    @property
    def newest_name(self) -> int:
        """The highest id among its symbols, or -1."""
    def __add__(self, other: Index, /) -> Expr: ...
    def __radd__(self, other: Index, /) -> Expr: ...
    def __sub__(self, other: Index, /) -> Expr: ...
    def __rsub__(self, other: Index, /) -> Expr: ...
    def __mul__(self, other: Index, /) -> Expr: ...
    def __rmul__(self, other: Index, /) -> Expr: ...
    def __floordiv__(self, other: Index, /) -> Expr: ...
    def __mod__(self, other: Index, /) -> Expr: ...
    def __neg__(self) -> Expr: ...
    def __eq__(self, other: object, /) -> bool:
        """Whether the forms are the same. An int counts as a constant."""
    def __hash__(self) -> int: ...
    def min(self, other: Index) -> Expr: ...
    def max(self, other: Index) -> Expr: ...

Index = Expr | int

@final
class Value:
    """A typed scalar computation. `==` compares structure."""

    @property
    def dtype(self) -> str: ...
    @property
    def expr(self) -> Expr | None:
        """The index expression, if that is all it is."""
    @property
    def literal(self) -> bool | int | float | complex | None: ...
    @property
    def newest_name(self) -> int:
        """The highest id among its symbols and containers, or -1."""
    def cast(self, dtype: str) -> Value: ...
    def bitcast(self, dtype: str) -> Value: ...
    def __and__(self, other: Value, /) -> Value: ...
    def __or__(self, other: Value, /) -> Value: ...
    def __invert__(self) -> Value: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def literal(number: complex, dtype: str) -> Value:
    """A bool, int (of the int64 or uint64 range), float or complex, converted to `dtype`."""

def index(expr: Index) -> Value: ...
def apply(op: str, *operands: Value) -> Value: ...
def ufunc_formula(name: str, operands: Sequence[Value]) -> Value:
    """What a ufunc computes from operands of one dtype, with no promotion and no check."""

@final
class View:
    """A grid of elements. One of rank 0 also serves as a memlet or a variable."""

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[Expr]: ...
    @property
    def container(self) -> int: ...
    @property
    def newest_name(self) -> int: ...
    def at(self, indices: Sequence[Index]) -> View:
        """Fixes the leading axes, with no check."""
    def sliced(self, axis: int, start: Index, extent: Index, step: Index) -> View:
        """With no check."""
    def with_axes(self, axes: Sequence[int | None]) -> View:
        """None is a new unit axis. Axes that are left out stay at their first element."""
    def load(self) -> Value:
        """The one element of a view of rank 0, read wherever the value is used."""
    def __eq__(self, other: object, /) -> bool: ...

# An `ir::Form`: a kind and then a dtype and a rank, a literal in JSON, or a list of shapes.
Shape = tuple[Any, ...]
# What optimizing decides: remarks by file and line, and each line whose work has moved, with the
# line that it is part of now.
Explained = tuple[list[tuple[str, int, str]], list[tuple[tuple[str, int], tuple[str, int]]]]

@final
class Program:
    def __init__(self) -> None: ...
    @property
    def next_name(self) -> int: ...
    def to_json(self) -> str: ...
    @staticmethod
    def from_json(text: bytes) -> Program: ...
    def optimized(self, reorder: bool = True, target: str = "cpu") -> Program: ...
    def normalized(self, reorder: bool) -> Program: ...
    def specialized(self, reorder: bool, target: str) -> Program:
        """Finishes a normal form for a target."""
    def scheduled_for(self, target: str) -> Program:
        """A stored program as `target` takes it. Refuses one that is for another kind."""
    def played(
        self, recipe: str | None, reorder: bool, target: str, integers: list[int] | None = None
    ) -> tuple[Program, str, list[str], list[tuple[str, str, int, int, int, int, list[int]]]]:
        """The same by a recipe, with the recipe of what was done, objections, and the questions.

        A question is a transformation, a parameter ("" for whether it applies), a loop, its line,
        the usual answer, the one given, and those worth trying. Those suit the call whose int64
        parameters have the values `integers`.
        """
    def describe(self, results: list[Shape], routines: list[int], handles: list[int]) -> None:
        """Gives it the form of each return, and the places of the parameters with these roles."""
    def tuned(
        self, reorder: bool, target: str, integers: list[int], tests_sizes: bool
    ) -> tuple[Program, list[str], str, str]:
        """As `optimized`, with the winners for a call whose int64 parameters have these values.

        Also gives the `regions`, `stamp` and `origin` of `driver::Tuned`.
        """
    def explain(self, reorder: bool, target: str, integers: list[int]) -> Explained: ...
    def fingerprint(self) -> str:
        """Of a normal form. It is the key of a region in the tuning database."""
    def instrumented(
        self,
        function: str,
        by_region: bool,
        target: str,
        reorder: bool,
        first_line: int,
        labels: dict[int, str],
    ) -> tuple[Program, CapturePlan]:
        """From a normal form to one with a last parameter for `CAPTURE_HOOK`."""
    def generated_code(self, target: str = "cpu") -> str:
        """C for this program as it stands."""
    def kernels(self) -> list[tuple[str, bool, bool]]:
        """The text of each kernel in that, and whether it has teams, and scratch memory."""
    def load(self, use_cache: bool, target: str = "cpu") -> Executable:
        """Builds this program as it stands with the host compiler, or finds it in the cache."""
    def load_for_profile(self, use_cache: bool, target: str, description: str) -> Executable:
        """The same with regions. Its records come with the description."""
    def written_parameters(self) -> list[int]:
        """The containers, among the entry's parameters, that a run may write."""

def describe_recipe(recipe: str) -> list[str]:
    """A line for each tuned step."""

CAPTURE_HOOK: int

@final
class CapturePlan: ...

@final
class CaptureFolder:
    def __init__(self, path: str, most_bytes: int | None) -> None: ...
    def record(
        self,
        plan: CapturePlan,
        call: int,
        patience: float,
        run: Callable[[], Any],
        line_of: Callable[[BaseException], int | None],
        warnings: list[str],
    ) -> Any:
        """`run` calls the plan's program. An exception with a line is its outcome."""
    def close(self) -> None: ...

def set_capturing(is_on: bool) -> None:
    """Whether dispatchers pass each call to `_capture`."""

def to_dot(program: Program, captions: list[tuple[int, str]]) -> str:
    """A picture in Graphviz's language. The nodes with these ids stand out, with their captions."""

@final
class Builder:
    """See `ir::Builder`. Drafts and node ids are ints. A View as an operand means its origin."""

    def __init__(self, program: Program, name: str) -> None: ...
    @property
    def function_index(self) -> int: ...
    def set_location(self, file: str, line: int) -> None: ...
    def finish(self) -> None: ...
    def scalar_parameter(self, name: str, dtype: str, sample: float | None = None) -> Value: ...
    def index_parameter(self, name: str, low: int, high: int, sample: int | None) -> Expr: ...
    def array_parameter(
        self,
        name: str,
        dtype: str,
        shape: Sequence[Index],
        strides: Sequence[Index],
        before_last: int,
    ) -> View: ...
    def may_overlap(self, first: View, second: View) -> None: ...
    def require(self, precondition: Value) -> None: ...
    def set_betting(self, allowed: bool) -> None: ...
    def holds(self, condition: Value) -> bool: ...
    def decide(self, condition: Value) -> bool | None:
        """From the facts alone, with no bet."""
    def pin(self, expr: Expr) -> int | None: ...
    def fits(self, expr: Expr) -> bool: ...
    def simplify(self, expr: Expr) -> Expr: ...
    def interval(self, value: Value) -> tuple[int, int]: ...
    def strides(self, view: View) -> list[Expr]: ...
    def let(self, value: Value) -> Value: ...
    def let_index(self, value: Value) -> Expr: ...
    def name_index(self, expr: Expr) -> Expr:
        """A new symbol for `expr`, however simple that is."""
    def store(self, target: View, value: Value) -> None: ...
    def combine(self, target: View, value: Value, combiner: str) -> None: ...
    def multiply_tiles(self, result: View, left: View, right: View, adds: bool) -> None:
        """A product of matrices by the runtime's own kernels."""
    def allocate_in_order(self, shape: Sequence[Index], dtype: str, order: Sequence[int]) -> View:
        """`order` lists the axes from slowest to fastest."""
    def variable(self, dtype: str) -> View: ...
    def allocate(self, dtype: str, length: Index) -> View:
        """A vector, of any dtype. References start out null."""
    def point(self, reference: View, target: View) -> None: ...
    def open(
        self, dtype: str, shape: Sequence[Index], strides: Sequence[Index], reference: View
    ) -> View: ...
    def call(
        self, function: int, arguments: Sequence[Value | View], results: Sequence[View]
    ) -> None: ...
    def routine(
        self,
        name: str,
        address: Value,
        arguments: Sequence[Value | View],
        written: Sequence[int],
        result: View | None,
        is_observable: bool,
    ) -> None: ...
    def assume(self, condition: Value) -> None: ...
    def check(
        self, condition: Value, kind: str, message: str, values: Sequence[Value] = ()
    ) -> None: ...
    def emit_raise(self, kind: str, message: str, values: Sequence[Value] = ()) -> None: ...
    def emit_return(self, form: int, operands: Sequence[Value | View]) -> None: ...
    def emit_break(self, target: int) -> None: ...
    def current(self) -> int: ...
    def resume(self, draft: int) -> None: ...
    def hole(self) -> int: ...
    def clear(self, draft: int) -> None: ...
    def open_if(self, condition: Value) -> tuple[int, int]: ...
    def open_for(self, begin: Index, end: Index) -> tuple[int, int, Expr]:
        """The body, the loop's id and its index."""
    def open_map(self, begin: Index, end: Index, work: Value | None = None) -> tuple[int, Expr]:
        """The body and the index. With an estimate of its work, the loop is one for threads."""
    def open_reduce(
        self, begin: Index, end: Index, total: View, combiner: str
    ) -> tuple[int, Expr]: ...
    def open_while(self) -> tuple[int, int]: ...
    def open_label(self) -> tuple[int, int]: ...

# NumPy's semantics. What NumPy would raise is written into the program; where that is certain,
# PathEnded follows. Axes may be negative. No argument is assumed to be apart from any other.

@final
class Weak:
    """A Python int, float or complex (int64, float64, complex128) under NEP 50."""

    def __init__(self, value: Value) -> None: ...

Operand = View | Value | Weak
Order = Literal["C", "F", "A", "K"]

@final
class Slice:
    def __init__(self, start: Index | None, stop: Index | None, step: Index | None) -> None: ...

# An int, a slice, `np.newaxis`, `...`, or an array of integers or bools.
Subscript = Index | Slice | None | Literal["..."] | View

def ufunc_names() -> list[str]:
    """What `Arrays.ufunc` knows: NumPy's ufuncs, "where", "clip", and parts such as "modf[0]"."""

def result_type(operands: Sequence[Operand]) -> str: ...
def ufunc_loop(name: str, operands: Sequence[Operand]) -> tuple[list[str], str] | None:
    """The dtypes that the operands are converted to, and the result's; None if there is no loop."""

@final
class Arrays:
    """A result of rank 0 is a Value wherever NumPy gives a scalar."""

    def __init__(self, builder: Builder) -> None: ...
    def convert(self, scalar: Value | Weak, dtype: str) -> Value:
        """As assigning a scalar to an element does, errors included."""
    def ufunc(
        self,
        name: str,
        operands: Sequence[Operand],
        out: View | None = None,
        dtype: str | None = None,
        where: View | Value | None = None,
        unsafe: bool = False,
    ) -> View | Value:
        """With scalar operands alone it writes nothing but checks and lets.

        The name "**" is the operator, whose shortcuts differ from those of "power".
        """
    def reduce(
        self,
        name: str,
        array: View,
        axes: Sequence[int] | None,
        keepdims: bool = False,
        dtype: str | None = None,
        initial: Value | Weak | None = None,
        where: View | None = None,
    ) -> View | Value:
        """`np.<name>.reduce`."""
    def accumulate(self, name: str, array: View, axis: int, dtype: str | None = None) -> View: ...
    def arg_extreme(
        self, largest: bool, array: View, axis: int | None, keepdims: bool = False
    ) -> View | Value: ...
    def matmul(self, left: View, right: View) -> View | Value: ...
    def dot(self, left: View, right: View) -> View | Value: ...
    def sparse_product(
        self,
        starts: View,
        columns: View,
        blocks: View,
        shape: Sequence[Index],
        transposes: bool,
        conjugates: bool,
        right: View,
    ) -> View: ...
    def empty(self, shape: Sequence[Index], dtype: str, order: Order = "C") -> View: ...
    def empty_like(self, array: View, dtype: str, order: Order = "K") -> View: ...
    def iota(self, count: Index) -> View:
        """The int64 values from zero to `count - 1`."""
    def copy(self, array: View, dtype: str, order: Order = "K") -> View: ...
    def assign(self, target: View, source: Operand) -> None:
        """`target[...] = source`."""
    def concatenate(self, arrays: Sequence[View], axis: int) -> View: ...
    def subscript(self, array: View, subscripts: Sequence[Subscript]) -> View:
        """A view, of rank 0 for one element; with an array among the subscripts, a copy."""
    def assign_subscript(
        self, array: View, subscripts: Sequence[Subscript], source: Operand
    ) -> None: ...
    def update_at(
        self, name: str, array: View, subscripts: Sequence[Subscript], operand: View | None
    ) -> None:
        """`np.<name>.at`."""
    def nonzero(self, array: View) -> list[View]: ...
    def transpose(self, array: View, axes: Sequence[int]) -> View: ...
    def broadcast_to(self, array: View, shape: Sequence[Index]) -> View: ...
    def broadcast_shapes(self, shapes: Sequence[Sequence[Index]]) -> list[Expr]: ...
    def reshape(self, array: View, shape: Sequence[Index], order: Order = "C") -> View:
        """A view exactly where NumPy gives one, else a copy. One extent may be -1."""
    def ravel(self, array: View, order: Order = "C") -> View: ...
    def reshapes_in_place(self, array: View, shape: Sequence[Index], order: Order) -> Value: ...
    def ravels_in_place(self, array: View, order: Order) -> Value: ...
    def reinterpret(self, array: View, dtype: str) -> View:
        """`array.view(dtype)`."""
    def diagonal(self, array: View, offset: Index, first: int, second: int) -> View: ...
    def windows(self, array: View, axis: int, size: Index) -> View:
        """The runs of `size` elements along `axis`, as a new last axis, with no check."""
    def iteration_order(self, operands: Sequence[View], rank: int) -> list[int]:
        """The axes from slowest to fastest, as a ufunc on `operands` lays out its result."""
    def complex_part(self, array: View, imaginary: bool) -> View: ...
    def is_contiguous(self, array: View, order: Literal["C", "F"]) -> Value: ...
    def axis_order(self, array: View) -> list[int]:
        """The axes from slowest to fastest, as order "K" sees them."""

def runtime_routine(name: str) -> int:
    """The address of one of the runtime's C functions."""

# Addresses of C functions that sort and select, for the dtype whose `num` is given.

def sort_function(type_number: int, indirect: bool, stable: bool) -> int:
    """NumPy's `int sort(values, count, NULL)` or `int argsort(values, order, count, NULL)`."""

def select_function(type_number: int, indirect: bool) -> int:
    """`void select(sort, values, count, ranks, rank_count)`, which reorders `ranks` too.

    It takes the address of the unstable sort. The indirect one has `order` after `values`.
    """

# Stored programs. See driver/signature.hpp.

MOST_PROGRAM_BYTES: int

# A kind, a dtype, a rank, the items, and a literal in JSON.
StoredForm = tuple[str, str, int, list[Any], str]

def arguments_of(program: Program) -> list[tuple[str, str, int | None, bool]]:
    """Each with its name, dtype and rank, and whether it is a routine."""

def arrays_written(program: Program) -> list[bool]: ...
def arrays_apart(program: Program) -> list[tuple[int, int]]: ...
def forms_of(program: Program) -> list[StoredForm]: ...
def unmet_precondition(program: Program, scalars: Sequence[Value]) -> str | None: ...
def scheduling_of(program: Program) -> Literal["none", "cpu", "device"]: ...

# Libraries that run without Python. See driver/standalone.hpp.

ABI_TEXT: str

def plan_for(processor: tuple[int, bool, bool, bool] | None) -> None:
    """See `levada._planning`."""

def compiler_flags(is_clang: bool) -> list[str]: ...
def link_libraries() -> list[str]: ...
def standalone_code(program: Program, reorder: bool) -> tuple[str, list[Failure], int]:
    """Its C, the places where that can fail, and the cells that its results need."""

def calls_in(program: Program) -> list[tuple[str, str, int]]:
    """Each routine's name, with the file and the line of the call."""

def first_writes(program: Program) -> list[tuple[str, int] | None]: ...
def preconditions_of(program: Program) -> list[tuple[str, list[tuple[str, int]]]]: ...
def precondition_finder(program: Program) -> Program: ...
def name_of(program: Program) -> str: ...
def file_of(program: Program) -> str: ...

# Reading captures. See docs/capture-format.md.

def program_digest(text: bytes) -> str: ...

@final
class CaptureReader:
    """See `capture::Reader`."""

    def __init__(self, folder: bytes) -> None: ...
    def __len__(self) -> int: ...
    def entry(self, number: int) -> dict[str, Any]:
        """The fields of `levada._replay.entries.Entry`, with tuples for its parts."""

# The machine, and the disk cache.

VERSION: str

def cpu_identity() -> str:
    """The lines of /proc/cpuinfo that give the model and its features."""

def vector_bytes() -> int: ...
def plan_for_miniature(is_wanted: bool) -> None:
    """For tests: plans for a machine so small that a few elements fill its tiles and threads."""

def has_vector_math() -> bool: ...
def openmp_library() -> str:
    """Its path, or an empty string."""

def prefer_openmp_of(path: str) -> None:
    """Takes the one that a loaded shared object uses, unless one is in use already."""

def processor_count() -> int: ...
def panel_shape(bytes: int) -> tuple[int, int, int, int]:
    """See `kernels::PanelShape`."""

def thread_count() -> int: ...
def digest(text: str) -> str: ...

@final
class HostCompiler:
    @staticmethod
    def find() -> HostCompiler: ...
    @property
    def path(self) -> str: ...
    @property
    def identity(self) -> str:
        """Changes with the compiler, its flags, the CPU and the C library."""

@final
class Claim:
    """See `driver::Claim`."""

    def close(self) -> None: ...

@final
class DiskCache:
    """See `driver::DiskCache`. Keys come from `digest`."""

    @staticmethod
    def from_environment() -> DiskCache | None: ...
    @staticmethod
    def configured_folder() -> str | None: ...
    @staticmethod
    def configured_capacity() -> int: ...
    def find(self, key: str) -> bytes | None: ...
    def store(self, key: str, value: bytes) -> None: ...
    def claim(self, key: str) -> Claim: ...
    def entry_sizes(self) -> list[int]: ...
    def clear(self) -> None: ...

# The tuning database. See `driver/tuning/database.hpp`.

def size_class(bytes: float) -> int: ...
def machine_key(target: str) -> str: ...
def tuning_stamp(regions: Sequence[str], target: str) -> str:
    """A digest of the winners for these regions on the target's machine, or else ""."""

@final
class TuningEntry:
    def __init__(
        self,
        *,
        region: str,
        machine: str,
        size_class: int,
        recipe: str,
        speedup: float,
        default_seconds: float,
        features: str,
        function: str,
        file: str,
        first_line: int,
        last_line: int,
        date: int,
    ) -> None: ...
    @property
    def region(self) -> str: ...
    @property
    def machine(self) -> str: ...
    @property
    def size_class(self) -> int: ...
    @property
    def recipe(self) -> str: ...
    @property
    def speedup(self) -> float: ...
    @property
    def default_seconds(self) -> float: ...
    @property
    def features(self) -> str: ...
    @property
    def function(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def first_line(self) -> int: ...
    @property
    def last_line(self) -> int: ...
    @property
    def date(self) -> int: ...
    @property
    def fault(self) -> str: ...

@final
class TuningDatabase:
    def __init__(self, path: str | None = None) -> None:
        """With no path, it is the one that compilations use."""
    @property
    def path(self) -> str: ...
    def entries(self) -> list[TuningEntry]: ...
    def prepare_to_write(self) -> None: ...
    def store(self, entry: TuningEntry, beaten: str | None) -> bool: ...
    def merge(self, incoming: Sequence[TuningEntry]) -> tuple[int, int, int]:
        """How many were added, how many replaced another, and how many were left out."""
    def forget(self, is_chosen: Callable[[TuningEntry], bool]) -> list[TuningEntry]: ...

# Calling compiled code.

# A kind, a message, the dtypes of its values, a file and a line.
Failure = tuple[str, str, list[str], str, int]

@final
class Executable:
    @property
    def key(self) -> str:
        """Of the machine code in the disk cache."""
    @property
    def cells(self) -> tuple[int, int]:
        """How many the arguments take, and the results."""
    @property
    def failures(self) -> list[Failure]: ...
    @staticmethod
    def from_cache(
        key: str, cells: tuple[int, int], failures: Sequence[Failure], target: str
    ) -> Executable | None: ...

def open_device(target: str) -> str:
    """The device's name. Raises `DeviceError` if it is not there."""

def device_traffic() -> dict[str, int]:
    """The kernels built and launched, the library calls and the bytes copied in this process."""

def set_offload_threshold(work: float) -> float:
    """Gives the old one. With zero, every parallel loop goes to the device."""

def cpu_events() -> list[tuple[str, str]]:
    """Each name with its description."""

def probe_cpu_event(name: str) -> tuple[str, str]:
    """The native name, and why it cannot be read or an empty string."""

def gpu_metrics(chip: str) -> list[tuple[str, str, list[str]]]:
    """Each name with its description and its stats."""

def is_gpu_event(name: str) -> bool: ...
def event_combination(name: str) -> str: ...
def known_chips() -> list[str]: ...
def installed_chips() -> list[str]: ...
def resolve_gpu_metric(name: str, chip: str | None) -> dict[str, Any]: ...
def nearest_name(word: str, names: Sequence[str]) -> str: ...
def use_vendor_blas(is_wanted: bool) -> None: ...
def sparse_kernels(
    dialect: str, generation: int, type: int, block: tuple[int, int], count: int
) -> list[str]: ...
def use_tensor_cores(where: str) -> None: ...
def product_kernels() -> list[str]: ...
def kernel_source(dialect: str, kernel: str, team: int, shared_scratch: int) -> str: ...
def kernel_options(dialect: str) -> list[str]: ...
def compile_kernel(dialect: str, source: str, architecture: str) -> bytes:
    """Through NVRTC or hipRTC. It needs no device."""

@final
class DeviceMemory: ...

@final
class Loan:
    """Pairs memory of the host's with device arrays. Addresses are ints, and sizes count bytes."""

    def __init__(self, target: str) -> None: ...
    @property
    def stream(self) -> int: ...
    @property
    def device(self) -> int: ...
    def wait_for(self, stream: int) -> None: ...
    def lend(self, memory: Any, offset: int, size: int, address: int) -> None: ...
    def is_host_argument(self, array: Any) -> bool: ...
    def put_on_device(self, view: Any, whole: Any) -> tuple[int, DeviceMemory | None]: ...
    def allocate(self, size: int) -> tuple[int, DeviceMemory]: ...
    def put_on_host(self, array: Any) -> None: ...
    def settle(self) -> None:
        """Puts on the device what the host wrote to the shadows, and waits for all work."""

def set_loan(loan: Loan | None) -> None:
    """For this thread's runs from now on. The caller keeps it alive."""

def untouched_bytes(count: int) -> Any: ...
def borrowed_array(
    owner: object, address: int, dtype: Any, shape: Sequence[int], strides: Sequence[int]
) -> Any:
    """For compiled code alone, over memory that `owner` keeps alive. Strides count elements."""

def from_dlpack_capsule(
    capsule: object,
) -> tuple[int, tuple[int, ...], tuple[int, ...], tuple[int, int, int], bool, object]:
    """The address, shape, strides in elements, DLPack type, whether it may be written, and what
    keeps the memory alive."""

def to_dlpack_capsule(
    address: int,
    shape: Sequence[int],
    strides: Sequence[int],
    kind: tuple[int, int],
    device: tuple[int, int],
    owner: object,
) -> object: ...
def find_loop(ufunc: object, index: int, calls_lapack: bool) -> int:
    """What `levada_run_loop` takes for the loop of `ufunc.types[index]`; 0 if it cannot run it."""

def live_buffers() -> int:
    """How many of the runtime's buffers are held, by running code or by returned arrays."""

# A variant has a list of steps, each a source and a pattern. Where a step finds its object, given
# `holder`, the number of an earlier step:
#   ("argument", position), ("constant", object)
#   ("index", holder, position)    in a tuple or list
#   ("item", holder, key)          in a dict
#   ("attribute", holder, name), ("cell", holder)
#   ("globals", holder), ("closure", holder, position)    of a function
#   ("through", holder, function)  what that function gives for it
Source = tuple[Any, ...]

# How a step recognizes its object. The first two fill parameters, in the order of the steps.
#   ("array", dtype, rank, writable)  an exact ndarray, aligned and in native byte order: the
#                                     array, its extents, then its strides in elements
#   ("scalar", type)                  exactly that Python or NumPy type: its value
#   ("sized", type, length)           a tuple or list of exactly that type
#   ("keys", keys)                    a dict with the same keys, in that order
#   ("object", type, steps)           of exactly that type, and not what those steps found
#   ("function", code, steps)         with equal code, and not what those steps found
#   ("again", step)                   what that step found
#   ("same", object)                  that object, or an identical number, string, dtype, range,
#                                     slice or tuple
#   ("lock",)                         a lock, which is held during the run
#   ("any",), ("absent",)
Pattern = tuple[Any, ...]

# How a result is made from the operands of a `Return`, taken in order:
#   ("array", dtype, rank, writable, may_be_input)  a reference, extents, strides in elements
#   ("arrays", dtype, rank, writable)               a list: a reference to the references, one to
#                                                   int64 rows of extents and strides, the length
#   ("scalar", type)                                a value
#   ("tuple", forms), ("list", forms)               those of the items
#   ("call", function, forms)                       those of the arguments
#   ("same", object)                                none
#   ("found", step)                                 none
#   ("choice", forms)                               an int64 that picks one, then those of all
Form = tuple[Any, ...]

@final
class Variant:
    """One specialization of a function."""

    def __init__(
        self,
        executable: Executable,
        steps: Sequence[tuple[Source, Pattern]],
        apart: Sequence[tuple[int, int]],
        forms: Sequence[Form],
        make_error: Callable[[str, str, tuple[Any, ...], str, int, list[Any]], BaseException],
        unwritten: Sequence[int] = (),
    ) -> None:
        """`apart` lists the arrays, counted in input order, whose bytes must not overlap. Those in
        `unwritten` may be unaligned, and the code then reads a copy.

        `make_error` gets a failure's kind, message, values (as Python numbers), file and line,
        and what the steps found.
        """
    def accepts(self, arguments: tuple[Any, ...]) -> bool:
        """Whether it would run, which it does not."""
    def run(self, arguments: tuple[Any, ...], declined: object) -> Any:
        """Returns `declined` if it does not accept them."""

@disjoint_base
class Dispatcher:
    """A callable that runs the first variant that accepts the call. Subclasses supply `_bind`,
    `_miss` and `__get__`, and have a `__dict__`."""

    def __init__(self, positional: int, function: Callable[..., Any] = ...) -> None:
        """A call with just `positional` arguments and no keywords skips `_bind`. So do most others,
        if `function` gives the parameters."""
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _capture(self, arguments: tuple[Any, ...], /) -> Any:
        """Gets each call while a capture runs. This one serves it as usual."""
    def _add(self, variant: Variant) -> None: ...
    def _run(self, arguments: tuple[Any, ...], declined: object) -> Any:
        """Tries the variants, and returns `declined` if none accepts."""
    def _bind(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]: ...
    def _miss(self, arguments: tuple[Any, ...]) -> Any:
        """The result of a call that no variant accepts."""
    def _abandoned(self, arguments: tuple[Any, ...], reason: Any) -> Any:
        """The result of a call whose run has raised `Abandoned`."""
    def _trapped(self, arguments: tuple[Any, ...]) -> Any:
        """The result of a call that is made while `numpy_traps_errors()`."""

@final
class Recording:
    """Raises Refusal if an event is misspelled."""

    def __init__(self, events: Sequence[str]) -> None: ...
    def combinations(self) -> list[str]:
        """For each event, "sum", "min", "max" or "mean"."""
    def tallies(self) -> list[tuple[str, int, tuple[Any, ...], tuple[Any, ...]]]:
        """A description, a site's position, the site, and its sums for some of the calls."""

def record_into(recording: Recording | None) -> None:
    """From now on, all threads' calls take the variants that are for a profile, or the others."""

def is_profiling() -> bool: ...

@final
class Overhead:
    def __init__(self, name: str, is_compilation: bool, description: str) -> None: ...
    def run(self, action: Callable[[], _Result]) -> _Result:
        """Records the time of `action`, without that of the compiled code that it calls."""

@final
class SparseOperands:
    """X and Y are each an address, and the strides of the rows and of the columns in elements."""

    def __init__(
        self,
        count: int,
        x: tuple[int, int, int],
        y: tuple[int, int, int],
        alpha: complex,
        beta: complex,
        conjugates: bool,
        is_on_device: bool,
    ) -> None: ...

@final
class SparseSite:
    def __init__(self, is_on_device: bool, description: str) -> None: ...

@final
class SparsePlan:
    """See `sparse::Plan`. The shape is that of the blocks' grid, and then that of a block."""

    def __init__(
        self,
        type: int,
        shape: tuple[int, int, int, int],
        index_bytes: int,
        starts: int,
        columns: int,
        values: int,
        capacity: int,
        target: str,
        allows_tf32: bool,
    ) -> None: ...
    def apply(
        self, operands: SparseOperands, transposes: bool, site: SparseSite | None
    ) -> None: ...
    def explain(self, operands: SparseOperands, transposes: bool) -> str: ...
    def update(self, values: int) -> None: ...
    def addresses(self) -> tuple[int, int, int, int]:
        """The bytes of an index, and where its own starts, columns and values are."""

def cache_shares() -> list[int]:
    """One processor's bytes of each level."""

@final
class Rate:
    @property
    def value(self) -> float: ...
    @property
    def is_undisturbed(self) -> bool: ...

def host_bandwidth(bytes: int, threads: int, is_memory: bool, only_reads: bool) -> Rate: ...
def host_flops(is_single: bool, threads: int) -> Rate: ...
def device_bandwidth(target: str, bytes: int, only_reads: bool) -> Rate: ...
def device_flops(target: str, is_single: bool) -> Rate: ...
def bus_bandwidth(target: str) -> Rate: ...
def numpy_traps_errors() -> bool:
    """Whether `np.errstate` asks for more than a warning on some floating-point error."""
