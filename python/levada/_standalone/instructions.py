"""What a value of `--march` means, as the C compiler sees it."""

import dataclasses
import re

from levada import _core
from levada._planning import Processor, planned_for
from levada._standalone.compiler import Compiler

DEFAULT = "x86-64,x86-64-v3,x86-64-v4"

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x80000001
_YMM, _ZMM, _APX = 0x6, 0xE6, 1 << 19  # bits of XCR0
# All that compilers use unasked, by the names of their macros: the leaf and subleaf of `cpuid`, its
# register, the state that the system must save, and each feature's bit.
_GROUPS = [
    (1, 0, _ECX, 0, {"SSE3": 0, "SSSE3": 9, "SSE4_1": 19, "SSE4_2": 20, "MOVBE": 22, "POPCNT": 23}),
    (1, 0, _ECX, _YMM, {"AVX": 28, "FMA": 12, "F16C": 29}),
    (7, 0, _EBX, _YMM, {"AVX2": 5}),
    (7, 0, _EBX, 0, {"BMI": 3, "BMI2": 8, "ADX": 19}),
    (7, 0, _EBX, _ZMM, {"AVX512F": 16, "AVX512DQ": 17, "AVX512IFMA": 21, "AVX512PF": 26}),
    (7, 0, _EBX, _ZMM, {"AVX512ER": 27, "AVX512CD": 28, "AVX512BW": 30, "AVX512VL": 31}),
    (7, 0, _ECX, _ZMM, {"AVX512VBMI": 1, "AVX512VBMI2": 6, "AVX512VNNI": 11}),
    (7, 0, _ECX, _ZMM, {"AVX512BITALG": 12, "AVX512VPOPCNTDQ": 14}),
    (7, 0, _ECX, 0, {"GFNI": 8}),
    (7, 0, _EDX, _ZMM, {"AVX512FP16": 23}),
    (7, 1, _EAX, _YMM, {"AVXVNNI": 4, "AVXIFMA": 23}),
    (7, 1, _EAX, _ZMM, {"AVX512BF16": 5}),
    (7, 1, _EDX, _YMM, {"AVXVNNIINT8": 4, "AVXNECONVERT": 5, "AVXVNNIINT16": 10}),
    (7, 1, _EDX, _APX, {"APX_F": 21}),
    (_EXTENDED, 0, _ECX, 0, {"LAHF_SAHF": 0, "LZCNT": 5, "SSE4A": 6, "TBM": 21}),
    (_EXTENDED, 0, _ECX, _YMM, {"XOP": 11, "FMA4": 16}),
]
FEATURES = {
    name: (leaf, subleaf, register, bit, state)
    for leaf, subleaf, register, state, bits in _GROUPS
    for name, bit in bits.items()
}


@dataclasses.dataclass(frozen=True)
class InstructionSet:
    name: str
    features: tuple[str, ...]

    @property
    def vector_bytes(self) -> int:
        return 64 if "AVX512F" in self.features else 32 if "AVX2" in self.features else 16

    def generate(
        self, program: _core.Program, reorder: bool
    ) -> "tuple[str, list[_core.Failure], int]":
        has_fma, is_this_machine = "FMA" in self.features, self.name == "native"
        processor = Processor(self.vector_bytes, has_fma, _core.has_vector_math(), is_this_machine)
        with planned_for(processor):
            return _core.standalone_code(program, reorder)


def sets_named(marches: str, compiler: Compiler) -> list[InstructionSet]:
    """From the one that asks least of a processor to the one that asks most."""
    sets = []
    for name in dict.fromkeys(each.strip() for each in marches.split(",")):
        macros = compiler.macros_for(name) if re.fullmatch(r"[\w.+-]+", name, re.ASCII) else None
        if macros is None:
            raise _core.Refusal(
                f"{compiler.path} knows no --march of {name!r}; some are x86-64, x86-64-v3, "
                "x86-64-v4 and native"
            )
        sets.append(InstructionSet(name, tuple(f for f in FEATURES if f"__{f}__" in macros)))
    return sorted(sets, key=lambda each: len(each.features))
