"""Tests of the CUDA and HIP adapters, which test_doubles.py runs in a process that has the double
in the place of the vendors' libraries. None of this is a run on a GPU."""

import contextlib
import ctypes
import os
import sys
import types
import warnings
import weakref

import numpy as np
import pytest
import schedules as s
import test_device_products
from devices import TARGET, offload_threshold, on_device, traffic

import levada

IS_CUDA = TARGET == "cuda"
double = ctypes.CDLL("libcuda.so.1")


def named(cuda, hip):
    return cuda if IS_CUDA else hip


ALLOCATE = named("cuMemAlloc_v2", "hipMalloc")
UPLOAD = named("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync")
DOWNLOAD = named("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync")
LAUNCH = named("cuLaunchKernel", "hipModuleLaunchKernel")
FINISH = named("cuStreamSynchronize", "hipStreamSynchronize")
COMPILE = named("nvrtcCompileProgram", "hiprtcCompileProgram")
GEMM = named("cublasDgemmStridedBatched", "rocblas_dgemm_strided_batched")


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives the calls since it was last asked."""
    log = tmp_path / "calls"
    monkeypatch.setenv("DOUBLE_LOG", str(log))

    def take():
        lines = log.read_text().split()
        log.unlink()
        return lines

    return take


# The two dialects share all but how a warp exchanges values and waits.
@pytest.mark.parametrize(
    "name", s.CASES if IS_CUDA else ["moments", "short rows", "softmax", "scan"]
)
def test_a_schedule_agrees_with_numpy(name):
    on_device(*s.CASES[name])


@pytest.mark.parametrize("name", test_device_products.CASES)
def test_products_reach_blas_in_its_own_order(name):
    is_for_blas = name not in ("gaps", "int32", "int64", "batch of small matrices")
    assert on_device(*test_device_products.CASES[name])["library_calls"] == is_for_blas


def test_a_dot_product_reaches_blas():
    counts = on_device(*s.CASES["dot"])
    assert (counts["library_calls"], counts["launches"]) == (1, 0)


def test_numbers_of_every_type_reach_the_kernel():
    def scale(a, small, flag, single, z, large):
        return a * small + (a > 0) * flag, a.astype("f") * single, a * z, a.astype("L") + large

    numbers = np.int8(-3), np.True_, np.float32(0.1), 1.5 - 2j, np.uint64(2**63 + 5)
    on_device(scale, np.arange(50.0), *numbers, exact=True)


def test_the_order_of_calls(calls):
    def mirror(a, steps):
        for _ in range(steps):
            a[:] = a[::-1] + 1

    on_device(mirror, s.numbers(100), 2)
    calls()
    on_device(mirror, s.numbers(100), 2)
    assert calls() == [UPLOAD, FINISH, LAUNCH, LAUNCH, DOWNLOAD, FINISH]
    assert double.is_untouched()


def test_a_profile_records_events_around_blas_and_waits_for_none_between_launches(calls):
    def power(a, steps):
        for _ in range(steps):
            a = a @ a + 1
        return a

    compiled = levada.jit(power, target=TARGET)
    with offload_threshold(0), levada.profile() as p:
        compiled(s.numbers(9, 9), 3)
        calls()
        compiled(s.numbers(9, 9), 3)
    made = calls()
    record = named("cuEventRecord", "hipEventRecord")
    working = made[made.index(GEMM) - 1 : made.index(DOWNLOAD)]
    assert working[:3] == [record, GEMM, named("cuEventCreate", "hipEventCreateWithFlags")]
    assert not any("Synchronize" in call for call in working)
    assert made.count(record) == made.count(named("cuEventDestroy_v2", "hipEventDestroy"))
    kinds = {site[0]: site[1] for _, _, site, _ in p._recording.tallies()}
    assert (kinds["matrix product"], kinds["loop nest"]) == ("device", "host")


def test_each_device_has_its_own_memory_and_stream():
    on_device(*s.CASES["moments"], target=f"{TARGET}:1")
    assert double.is_untouched()
    with pytest.raises(levada.DeviceError, match="no (CUDA|HIP) device 2: the driver finds 2"):
        on_device(*s.CASES["moments"], target=f"{TARGET}:2")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (UPLOAD, "cannot copy to the device: the double refuses"),
        (LAUNCH, "cannot launch a kernel"),
        (GEMM, "BLAS failed with status 719"),
        (DOWNLOAD, "cannot copy from the device"),
    ],
)
def test_a_failed_call_raises_and_the_process_goes_on(call, cause, monkeypatch):
    def both(a):
        return (a @ a) * a

    compiled, a = levada.jit(both, target=TARGET), s.numbers(20, 20)
    buffers = levada._core.live_buffers()
    with offload_threshold(0):
        with monkeypatch.context() as patch, pytest.raises(levada.DeviceError, match=cause):
            patch.setenv("DOUBLE_FAILS", call)
            compiled(a)
        assert levada._core.live_buffers() == buffers
        assert double.hipGetLastError() == 0
        np.testing.assert_allclose(compiled(a), both(a))


def test_a_failed_compilation_raises(monkeypatch):
    def unique(a):
        return a * 12345.678

    monkeypatch.setenv("DOUBLE_FAILS", COMPILE)
    with offload_threshold(0), pytest.raises(levada.DeviceError, match="compiler failed"):
        levada.jit(unique, target=TARGET)(s.numbers(20))


def test_the_pool_gives_way_before_memory_is_exhausted(monkeypatch, calls):
    compiled = levada.jit(s.total, target=TARGET)
    with offload_threshold(0):
        compiled(np.ones(1_000_000))
        monkeypatch.setenv("DOUBLE_BYTES", str(10_000_000))
        assert compiled(np.ones(900_000)) == 900_000
        assert named("cuMemFree_v2", "hipFree") in calls()
        assert double.hipGetLastError() == 0  # or PyTorch would raise it after its next launch
        with pytest.raises(levada.DeviceError, match="out of memory: it cannot supply 16000"):
            compiled(np.ones(2_000_000))
        assert compiled(np.ones(900_000)) == 900_000


def test_a_forked_child_is_told_why_it_cannot_use_the_device():
    compiled = levada.jit(s.total, target=TARGET)
    compiled(np.ones(9))
    if (child := os.fork()) == 0:
        try:
            compiled(np.ones(9))
        except levada.DeviceError as error:
            os._exit(0 if "forked" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


class Interfaced:
    """An array in the double's memory, which the test can also reach as `seen`."""

    def __init__(self, seen, stream=None):
        self.seen, self.stream = seen, stream

    @classmethod
    def of(cls, values, device=0, **keywords):
        address = ctypes.c_void_p()
        double.hipSetDevice(device)
        double.hipMalloc(ctypes.byref(address), ctypes.c_size_t(values.nbytes))
        double.hipSetDevice(0)
        seen = read(address.value, values.shape, values.dtype, None)
        seen[...] = values
        return cls(seen, **keywords)

    @property
    def __cuda_array_interface__(self):
        return self.seen.__array_interface__ | {"version": 3, "stream": self.stream}


class Packed(Interfaced):
    """The same through DLPack, from a library that makes its own arrays of our results."""

    def __dlpack_device__(self):
        return named(2, 10), 0

    def __dlpack__(self, *, stream):
        self.stream = stream
        return self.seen.__dlpack__()


def from_dlpack(array):
    assert array.__dlpack_device__() == (named(2, 10), 0)
    address, shape, steps, *_, holder = levada._core.from_dlpack_capsule(array.__dlpack__(stream=1))
    made = Packed(read(address, shape, array.dtype, [n * array.dtype.itemsize for n in steps]))
    made.holder = holder
    return made


def read(address, shape, dtype, strides):
    face = {"data": (address, False), "shape": shape, "typestr": np.dtype(dtype).str, "version": 3}
    face["strides"] = strides and tuple(strides)
    return np.asarray(type("Memory", (), {"__array_interface__": face})())


@pytest.fixture(params=[Interfaced, Packed])
def kind(request):
    return request.param


def test_device_arrays_go_in_and_out_without_a_copy(kind):
    def step(u, parts):
        u[1:] += parts["source"][0][:-1]
        return {"twice": u * 2, "same": u, "tail": u[::-2], "parts": parts}

    u, source = s.numbers(300_000), s.numbers(300_000)
    on_gpu, parts = kind.of(u), {"source": [kind.of(source)]}
    with traffic() as counts:
        got = levada.jit(step, target=TARGET)(on_gpu, parts)
    want = step(u, {"source": [source]})
    assert (counts["bytes_to_device"], counts["bytes_to_host"]) == (0, 0)
    assert got["same"] is on_gpu and got["parts"] is parts
    assert type(got["twice"]) is Packed
    for name in ("twice", "same", "tail"):
        np.testing.assert_array_equal(got[name].seen, want[name])
    assert np.shares_memory(got["tail"].seen, on_gpu.seen)


def test_what_the_host_computes_ends_up_on_the_device(kind):
    def sequential(a, b):
        a.sort()
        return np.sort(-a), b, (a * 2).tolist(), a[3]

    a, b = s.numbers(50), s.numbers(5)
    on_gpu = kind.of(a)
    ordered, same, items, fourth = levada.jit(sequential, target=TARGET)(on_gpu, b)
    want = sequential(a, b)
    np.testing.assert_array_equal(on_gpu.seen, a)
    np.testing.assert_array_equal(ordered.seen, want[0])
    assert same is b and (items, fourth) == want[2:]


def test_device_arrays_that_overlap_keep_numpys_meaning(kind):
    def add(a, b):
        a += b

    whole = s.numbers(101)
    on_gpu = kind.of(whole).seen
    levada.jit(add, target=TARGET)(kind(on_gpu[1:]), kind(on_gpu[:-1]))
    add(whole[1:], whole[:-1])
    np.testing.assert_array_equal(on_gpu, whole)


def test_a_result_keeps_alive_only_the_argument_that_it_views():
    def step(u, v):
        return u + v, v[1:]

    u, v = Interfaced.of(s.numbers(99)), Interfaced.of(s.numbers(99))
    watched = [weakref.ref(u), weakref.ref(v)]
    results = levada.jit(step, target=TARGET)(u, v)
    del u, v
    assert [one() is not None for one in watched] == [False, True]
    del results
    assert watched[1]() is None


def test_views_of_a_result_that_the_host_computed_share_its_memory(kind):
    def views(a):
        b = np.zeros(len(a))
        for i in range(1, len(a)):
            b[i] = np.sin(b[i - 1]) + a[i]
        return b[:2], b[1:], b[::2]

    a = s.numbers(500)
    got = [array.seen for array in levada.jit(views, target=TARGET)(kind.of(a))]
    for mine, numpys in zip(got, views(a)):
        np.testing.assert_allclose(mine, numpys)
    assert np.shares_memory(got[0], got[1]) and np.shares_memory(got[1], got[2])


@pytest.fixture
def array_of(monkeypatch):
    """Gives a type of PyTorch or CuPy, which lends only while its own device is the current one."""
    current = []

    @contextlib.contextmanager
    def entered(device):
        current.append(device)
        yield
        current.pop()

    class Tensor(Packed):
        device = "its own"

        def __dlpack__(self, *, stream):
            assert current == ["its own"]
            return super().__dlpack__(stream=stream)

    class Array(Tensor):
        device = property(lambda self: entered("its own"))

    Tensor.__module__, Array.__module__ = "torch", "cupy"
    cuda = types.SimpleNamespace(device=entered)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=cuda))
    return {"torch": Tensor, "cupy": Array}


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_array_is_borrowed_with_its_own_device_current(library, array_of):
    assert levada.jit(s.total, target=TARGET)(array_of[library].of(np.ones(9))) == 9


def test_a_tensor_with_a_pending_negation_is_refused(array_of):
    negated = array_of["torch"].of(np.ones(9))
    negated.is_neg = lambda: True
    with pytest.raises(levada.DeviceError, match="resolve_neg"):
        levada.jit(s.total, target=TARGET)(negated)


def test_another_driver_is_not_handed_our_stream():
    foreign = type("Foreign", (Packed,), {"__dlpack_device__": lambda self: (named(10, 2), 0)})
    array = foreign.of(np.ones(9))
    with pytest.raises(levada.DeviceError, match="on no (CUDA|HIP) device"):
        levada.jit(s.total, target=TARGET)(array)
    assert array.stream is None


def test_a_reversed_view_is_refused_to_a_library_that_has_none(array_of):
    def reverse(a):
        return (2 * a)[::-1]

    tensor = array_of["torch"]
    with pytest.raises(levada.DeviceError, match="torch cannot hold a reversed view"):
        levada.jit(reverse, target=TARGET)(tensor.of(s.numbers(9)))


def test_a_negative_stride_that_was_divided_as_unsigned_is_read_right():
    class Unsigned(Packed):
        def __dlpack__(self, *, stream):
            address, steps = self.seen.ctypes.data, [(2**64 - 8) // 8]
            return levada._core.to_dlpack_capsule(address, [9], steps, (2, 64), (2, 0), self)

    reversed_view = Unsigned(Packed.of(np.arange(9.0)).seen[::-1])
    assert levada.jit(lambda a: a[0] - a[8], target=TARGET)(reversed_view) == 8


class FrozenByInterface(Packed):
    @property
    def __cuda_array_interface__(self):
        return {"data": (self.seen.ctypes.data, True)}


class FrozenByFlag(Packed):
    def __dlpack__(self, *, stream, **keywords):
        return np.broadcast_to(self.seen, self.seen.shape).__dlpack__(**keywords)


class FrozenByLibrary(Packed):
    __module__ = "jaxlib"


@pytest.mark.parametrize("frozen_type", [FrozenByInterface, FrozenByFlag, FrozenByLibrary])
def test_an_immutable_array_is_not_written(frozen_type):
    def increment(a):
        a += 1

    frozen = frozen_type.of(np.zeros(9))
    with pytest.raises(ValueError, match="read-only"):
        levada.jit(increment, target=TARGET)(frozen)
    assert not frozen.seen.any()


def test_complex_numbers_that_are_aligned_as_their_parts_stay_clear_of_blas():
    z = s.numbers(801)[1:].view(complex).reshape(20, 20)
    with offload_threshold(0), traffic() as counts:
        np.testing.assert_allclose(levada.jit(lambda a: a @ a, target=TARGET)(z), z @ z)
    assert (counts["library_calls"], counts["launches"]) == (0, 1)


def test_streams_are_honored(calls):
    compiled = levada.jit(s.chain, target=TARGET)
    a, b = Interfaced.of(s.numbers(99), stream=77), Packed.of(s.numbers(99))
    compiled(a, b)
    calls()
    compiled(a, b)
    made = calls()
    assert b.stream not in (None, 0)
    assert made[0] == made[-1] == FINISH
    # The first result has gone back to the pool, perhaps with its library's work still queued.
    assert made.index(named("cuCtxSynchronize", "hipDeviceSynchronize")) < made.index(LAUNCH)


@pytest.mark.parametrize(("version", "waits"), [(2, True), (3, False)])
def test_an_interface_from_before_streams_has_its_work_on_the_default_one(version, waits, calls):
    class Versioned(Interfaced):
        @property
        def __cuda_array_interface__(self):
            return self.seen.__array_interface__ | {"version": version}

    array = Versioned.of(np.ones(9))
    compiled = levada.jit(s.total, target=TARGET)
    compiled(array)
    calls()
    compiled(array)
    assert (calls()[0] == FINISH) == waits


def test_an_array_on_another_device_is_refused():
    with pytest.raises(levada.DeviceError, match="is on device 1, but the function's target is"):
        levada.jit(s.total, target=TARGET)(Interfaced.of(np.ones(9), device=1))


def test_python_code_gets_the_callers_own_arrays():
    seen = []

    def partly(a):
        a *= 2
        for i in range(9):
            a[i] += i
        seen.append(a)

    on_gpu = Packed.of(np.ones(9))
    with warnings.catch_warnings(action="ignore", category=levada.FallbackWarning):
        levada.jit(partly, target=TARGET, fallback="python")(on_gpu)
    assert seen[0] is on_gpu
    np.testing.assert_array_equal(on_gpu.seen, np.arange(2, 11))


def test_a_benchmark_restores_device_arrays_and_flushes_the_device(kind, monkeypatch):
    from levada._measure.bench import devices

    def step(u, tail, frozen):
        events.append(u.seen.tobytes())
        compiled(u, tail)

    def add(u, tail):
        u += 1
        tail *= 2

    flush, events = devices.Device.flush, []
    monkeypatch.setattr(devices, "FLUSH_BYTES", 4096)
    monkeypatch.setattr(devices.Device, "flush", lambda *a: events.append(flush(*a) or "flush"))
    compiled, values = levada.jit(add, target=TARGET), s.numbers(99)
    u = kind.of(values)
    given = u, kind(u.seen[50:]), kind.of(np.full(9, np.nan))
    functions = {"step": step, "reader": levada.jit(lambda u, v, w: u[0], target=TARGET)}
    quick = {"min_samples": 2, "min_time": 0, "max_noise": 1e9, "profile": False}
    writer, reader = levada.bench(functions, lambda: given, **quick).states
    assert events.count("flush") == 5 and set(events) == {"flush", values.tobytes()}
    assert "It changes argument 1" in writer.notes[0] and len(reader.notes) == 1
    assert writer.elements == 99
