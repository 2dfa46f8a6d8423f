"""What is known to hold where code runs."""


class Guard:
    """What is known to hold where code runs. Plain bits: an `IntFlag` is ten times slower."""

    CUDA = 1
    MPS = 2
    SOME_DEVICE = 4  # a test about devices whose exact meaning is unclear
    COUNT = 8  # the number of devices was tested
    FLAG = 16  # inside a branch on a user's flag
    UNDECIDED = 32  # behind a test that the analysis cannot read, which may be a flag
    NO_CUDA = 64
    DEAD = 128  # cannot run with these arguments
    CATCHES_ASSERTION = 256
    CATCHES_RUNTIME = 512
    CATCHES_TRACER = 1024
    EXPECTS_FAILURE = 2048  # inside `pytest.raises` or the like
    SWITCHED = 8192  # behind a global switch that other code flips, such as a debug mode
    GUESSED = 16384  # one of several callees that a variable may hold
    SEED_TEST = 32768  # inside a branch on whether a seed or generator was given
    ACCELERATED_MODE = 65536  # behind a flag such as `distributed`, which implies an accelerator
    CATCHES_IMPORT = 131072
    DEFAULT_DEVICE = 262144  # inside `with torch.device(...)`
    UNTRACED = 4096  # inside `jax.ensure_compile_time_eval`

    DEVICE_TESTS = CUDA | MPS | SOME_DEVICE | COUNT
    CATCHES_ALL = CATCHES_ASSERTION | CATCHES_RUNTIME | CATCHES_TRACER | CATCHES_IMPORT


def join_guards(first: int, second: int) -> int:
    """Return what holds when either set of guards does. When unsure, count it as a guard."""
    if first & Guard.DEAD or second & Guard.DEAD:
        return second if first & Guard.DEAD else first
    either = first | second
    shared = first & second | either & (
        Guard.FLAG | Guard.UNDECIDED | Guard.COUNT | Guard.SEED_TEST | Guard.ACCELERATED_MODE
    )
    if either & Guard.DEVICE_TESTS and not first & second & Guard.DEVICE_TESTS:
        shared |= Guard.SOME_DEVICE
    return shared
