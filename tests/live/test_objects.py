"""What the built BPF objects must satisfy on kernels that no guest boots."""
import struct
from pathlib import Path

from harness import BINARY, at_least, at_most

SYMBOL_TABLE, RELOCATIONS, FUNCTION = 2, 9, 2
CALL, FRAME_POINTER = 0x85, 10


def functions_of(path):
    """For each function's section and offset: its stack in bytes, and the functions it calls."""
    data = path.read_bytes()
    start, count = struct.unpack_from("<Q", data, 40)[0], struct.unpack_from("<H", data, 60)[0]
    sections = [(kind, info, data[offset:offset + size]) for _, kind, offset, size, info
                in struct.iter_unpack("<II16xQQ4xI16x", data[start:start + 64 * count])]
    targets = {(info, place): symbol for kind, info, body in sections if kind == RELOCATIONS
               for place, _, symbol in struct.iter_unpack("<QII", body)}
    [table] = [body for kind, _, body in sections if kind == SYMBOL_TABLE]
    symbols = list(struct.iter_unpack("<4xBxHQQ", table))

    def callee(section, place, distance):
        """A call counts from its symbol, or without one from itself."""
        if (section, place) in targets:
            _, section, place, _ = symbols[targets[section, place]]
        return section, place + 8 * (distance + 1)

    found = {}
    for kind, section, first, size in symbols:
        if kind & 0xf == FUNCTION:
            code = list(struct.iter_unpack("<BBhi", sections[section][2][first:first + size]))
            found[section, first] = (
                max([0] + [-offset for _, registers, offset, _ in code
                           if FRAME_POINTER in divmod(registers, 16)]),
                {callee(section, first + 8 * index, distance)
                 for index, (operation, registers, _, distance) in enumerate(code)
                 if operation == CALL and registers})
    return found


def test_stack_fits_older_verifiers():
    """Before 6.9 each frame counts as a multiple of 32 bytes, and the self clock came with 6.6."""
    def depth(number):
        own, callees = functions[number]
        return (max(own, 1) + 31) // 32 * 32 + max(map(depth, callees & set(functions)), default=0)

    for source in ("self_clock", "any_clock"):
        functions = functions_of(Path(BINARY).parent / f"bpf/{source}.bpf.o")
        deepest = max(map(depth, functions))
        at_least(f"the stack of {source}, if calls were followed", deepest, 256)
        at_most(f"the stack of {source}", deepest, 512)
