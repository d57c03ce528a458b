"""`levada events`, with the real host library of CUPTI where that is installed."""

import json
import subprocess
import sys

import pytest

from levada import _core
from levada._command import main

DRAM = "cuda:::dram__bytes"
HIT_RATE = "cuda:::lts__t_sector_hit_rate"
THROUGHPUT = "cuda:::sm__throughput"


@pytest.fixture
def cupti():
    try:
        _core.known_chips()
    except _core.Refusal as reason:
        pytest.skip(str(reason))


@pytest.fixture
def shown(capsys):
    def run(*arguments):
        assert main(["events", *arguments]) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return run


@pytest.fixture
def refused(capsys):
    def run(*arguments):
        assert main(["events", *arguments]) == 1
        output, message = capsys.readouterr()
        assert (output, message.count("\n")) == ("", 1)
        return message.strip()

    return run


def test_a_chip_has_one_entry_for_each_name_without_its_stat(cupti, shown):
    entries = shown("--chip", "GH100", "--json")["events"]
    stats = {entry["name"]: entry["stats"] for entry in entries}
    assert len(stats) == len(entries) > 30_000
    assert stats[DRAM] == stats[f"{DRAM}.per_second"] == ["avg", "max", "min", "sum"]
    assert stats[HIT_RATE] == ["max_rate", "pct", "ratio"]
    assert THROUGHPUT not in stats


def test_a_pattern_is_a_part_or_has_wildcards(cupti, shown):
    def names(pattern):
        return [entry["name"] for entry in shown(pattern, "--chip", "gh100", "--json")["events"]]

    assert names("dram__bytes_[rw]????") == [f"{DRAM}_write"]
    assert names(f"{DRAM}_r?ad") == [f"{DRAM}_read"]
    assert f"{DRAM}_read.per_second" in names("BYTES_READ.per")
    lines = shown("lts__t_sector_hit_rat?", "--chip", "GH100").splitlines()
    assert (lines[0], lines[2]) == (HIT_RATE, "    :stat=    max_rate, pct, ratio")
    assert lines[3].startswith("    :device=")


@pytest.mark.parametrize(
    ("name", "native", "passes"),
    [
        (DRAM, "dram__bytes.avg", 1),
        (f"{DRAM}.per_second:stat=sum", "dram__bytes.sum.per_second", 1),
        (f"{DRAM}:stat=min:device=1", "dram__bytes.min", 1),
        (f"{DRAM}:device=1:stat=max", "dram__bytes.max", 1),
        (HIT_RATE, "lts__t_sector_hit_rate.max_rate", None),
        (f"{HIT_RATE}:stat=pct", "lts__t_sector_hit_rate.pct", 2),
        (f"{HIT_RATE}:stat=ratio", "lts__t_sector_hit_rate.ratio", 2),
        ("cuda:::CTC.TriageCompute.ctc__rx_bytes", "CTC.TriageCompute.ctc__rx_bytes.avg", 1),
        (
            f"{THROUGHPUT}.pct_of_peak_sustained_elapsed",
            "sm__throughput.avg.pct_of_peak_sustained_elapsed",
            8,
        ),
    ],
)
def test_a_name_resolves(cupti, shown, name, native, passes):
    facts = shown("--chip", "GH100", "--resolve", name, "--json")
    assert facts["native"] == native
    assert passes in (facts["passes"], None)
    lines = [line.split() for line in shown("--chip", "GH100", "--resolve", name).splitlines()]
    assert ["native", native] in lines
    assert ["passes", str(facts["passes"])] in lines


@pytest.mark.parametrize(
    ("name", "cause", "nearest"),
    [
        ("cuda:::dram__byts:stat=sum", "GH100 has no metric dram__byts", f"{DRAM}:stat=sum"),
        ("cuda:::DRAM__bytes.per_second", "no metric DRAM__bytes", f"{DRAM}.per_second"),
        (f"{DRAM}.per_sec", 'no sub-metric "per_sec"', f"{DRAM}.per_second"),
        (THROUGHPUT, "needs a sub-metric", f"{THROUGHPUT}.pct_of_peak_sustained_active"),
        (f"{DRAM}:stat=pct", "is a counter, whose stats are avg,", f"{DRAM}:stat=avg"),
        (f"{DRAM}:stat=max_rate", "is a counter", f"{DRAM}:stat=max"),
        (f"{HIT_RATE}:stat=sum", "is a ratio, whose stats are max_rate,", f"{HIT_RATE}:stat=pct"),
        (f"{DRAM}:stat=summ", 'no stat "summ"', f"{DRAM}:stat=sum"),
        (f"{DRAM}:stat=sum:stat=sum", "stat is given twice", f"{DRAM}:stat=sum"),
        (f"{DRAM}:device=0:device=1", "device is given twice", f"{DRAM}:device=0"),
        (f"{DRAM}:devise=1", 'no qualifier "devise"', f"{DRAM}:device=1"),
        (f"{DRAM}:stat", 'needs "="', DRAM),
        (f"{DRAM}:stat=", 'needs "=" and a value', DRAM),
        (f"{DRAM}:sum", "written :stat=sum", f"{DRAM}:stat=sum"),
        (f"{DRAM}:device=one", "not a device's number", DRAM),
        (f"{DRAM}:device=-1", "not a device's number", DRAM),
        (f"{DRAM}:device=99999999999", "not a device's number", DRAM),
        (f"{DRAM}:device=0junk", '"junk" is left over', f"{DRAM}:device=0"),
        (f"{DRAM}:stat=sum\r\n", r'"\r\n" is left over', f"{DRAM}:stat=sum"),
        (f"{DRAM}:", "no qualifier after it", DRAM),
        (f"{DRAM}.sum.per_second", "written :stat=sum", f"{DRAM}.per_second:stat=sum"),
        ("dram__bytes.sum", "starts with cuda:::", f"{DRAM}:stat=sum"),
        ("cuda::dram__byte:stat=min", "starts with cuda:::", f"{DRAM}:stat=min"),
    ],
)
def test_a_bad_gpu_name_gets_its_cause_and_a_valid_one(cupti, shown, refused, name, cause, nearest):
    message = refused("--chip", "GH100", "--resolve", name)
    assert cause in message
    assert message.endswith(f"The nearest valid name is {nearest}")
    shown("--chip", "GH100", "--resolve", nearest)


def test_other_faults_are_named(cupti, refused):
    assert "name is GH100" in refused("--chip", "H100")
    assert refused("--chip", "GH100", "dram__byets").endswith(DRAM)
    assert "--resolve" in refused("--chip", "GH100", f"{DRAM}:stat=sum")
    assert refused("--resolve", "cuda:::dram__byts").endswith(DRAM)
    assert "must follow" in refused("--resolve", "cuda:::")
    assert "at most 255" in refused("--resolve", DRAM + "s" * 100_000)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("cylces", "cycles"),
        ("page_faults", "page-faults"),
        ("page-faults;", "page-faults"),
        ("perf::PAGE-FALTS", "perf::page-faults"),
        ("pref::TASK-CLOCK", "perf::task-clock"),
        ("task-clock\udcff", "task-clock"),
        ("PAPI_TOT_CYC ", "PAPI_TOT_CYC"),
    ],
)
def test_a_bad_cpu_name_gets_a_valid_one(refused, name, nearest):
    assert refused("--resolve", name).endswith(f"The nearest valid name is {nearest}")


def test_a_preset_is_checked_against_papi(refused):
    if not any(name.startswith("PAPI_") for name, _ in _core.cpu_events()):
        pytest.skip("PAPI is not installed")
    assert refused("--resolve", "PAPI_TOT_CYCLES").endswith("is PAPI_TOT_CYC")


@pytest.mark.parametrize("name", ["page-faults", "faults", "perf::PAGE-FAULTS", "page-faults:u"])
def test_a_cpu_event_has_several_spellings(shown, name):
    assert shown("--resolve", name, "--json")["native"] == "page-faults"


def test_the_cpus_events_are_listed_with_their_obstacles(shown):
    entries = {entry["name"]: entry for entry in shown("cycles", "--json")["events"]}
    assert "ref-cycles" in entries
    assert "page-faults" not in entries
    assert (entries["cycles"]["unavailable"] or " ok ") in shown("cycles")


def test_a_reader_may_stop_early(cupti):
    script = "import sys; from levada._command import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "events", "--chip", "GH100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"cuda:::")
        process.stdout.close()
        assert process.stderr.read() == b""
