"""The CPU to compile for."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from llvmlite import binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    for_library: bool = False
    """Whether a linker gets the code, and not this process."""

    @staticmethod
    def host() -> Target:
        """This CPU, or with SECLI_CPU=generic, the baseline of its family."""
        if os.environ.get("SECLI_CPU") == "generic":
            return Target(llvm.get_process_triple(), "generic", "")
        return _this_cpu()

    @property
    def family(self) -> str:
        return self.triple.partition("-")[0].replace("arm64", "aarch64")

    @property
    def lanes(self) -> int:
        features = self.features.split(",")
        return 16 if "+avx512f" in features else 8 if "+avx" in features else 4

    @property
    def registers(self) -> int:
        return 32 if self.lanes == 16 or self.family == "aarch64" else 16

    @property
    def visibility(self) -> str:
        """Two libraries in one process must not find each other's functions."""
        return "hidden" if self.for_library else "default"

    def code_generator(self) -> llvm.TargetMachine:
        if self.triple == llvm.get_process_triple():  # the others would slow every start
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
        else:
            llvm.initialize_all_targets()
            llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        how = {"reloc": "pic", "codemodel": "small"} if self.for_library else {"jit": True}
        return target.create_target_machine(self.cpu, self.features, opt=2, **how)

    def data_object(self, name: str, data: bytes) -> bytes:
        text = "\\" + data.hex("\\")
        return self.object_code(
            [f'@{name} = hidden constant [{len(data)} x i8] c"{text}", align 64']
        )

    def object_code(self, lines: Iterable[str]) -> bytes:
        module = llvm.parse_assembly("\n".join(lines))
        module.triple = self.triple
        return bytes(self.code_generator().emit_object(module))


@cache
def _this_cpu() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
