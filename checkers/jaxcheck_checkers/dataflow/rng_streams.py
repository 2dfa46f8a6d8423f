"""For each process of a script, the order of seeds and draws on each global stream."""

from collections.abc import Iterator
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from jaxcheck_checkers.dataflow import rng_calls
from jaxcheck_checkers.dataflow.confidence import MAX_DOUBT, measure_doubt
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import Draw
from jaxcheck_checkers.dataflow.syntax_queries import (
    classify_draw_use,
    find_defaulted_parameter,
    is_fallback_seed,
    list_statement_targets,
)
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import (
    CALLBACK,
    SPAWN,
    WORKER,
    ExternalCall,
    InternalCall,
    Load,
)
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.entry_points import EntryPoint
from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names
from jaxcheck_checkers.library_specs.randomness import (
    DATA_LOADER,
    NUMPY,
    PYTHON,
    TORCH,
    TRAINERS,
)
from jaxcheck_checkers.name_heuristics import is_loader_function, is_seed_name

WEIGHTS = "weights"  # not a stream: a step on it marks where a checkpoint is loaded
_TRAINING_CALLS = parse_name_set(
    "backward fit train learn grad value_and_grad filter_value_and_grad apply_gradients"
)
_SAVING_CALLS = parse_name_set(
    "save savez savez_compressed savetxt dump write writerow writelines write_text to_csv to_json"
    " to_parquet imsave imwrite save_image save_pretrained save_to_disk add_scalar"
    " wandb.log shutil.copy shutil.copyfile shutil.move"
)
# They show something to a person, or wait for one.
_INTERACTIVE_CALLS = (
    parse_name_set(
        "input imshow savefig show_image show_images show_video write_video mimsave"
        " flask.Flask fastapi.FastAPI gradio.Interface gradio.Blocks pynput.keyboard.Listener"
    )
    | qualify_names("matplotlib.pyplot", "show plot figure subplots")
    | qualify_names("streamlit", "button title text_input text_area empty")
    | qualify_names("IPython.display", "display HTML")
    | qualify_names("pygame.display", "flip update")
)

# They read a network's structure or speed, for which any weights and inputs will do.
_INSPECTING_CALLS = parse_name_set(
    "torch.onnx.export torch.export.export torch.jit.trace torch.jit.script torch.fx.symbolic_trace"
    " coremltools.convert thop.profile torchinfo.summary torchsummary.summary FlopCountAnalysis"
    " flop_count get_model_complexity_info profile_macs torch.profiler.profile"
    " torch.autograd.profiler.profile torch.cuda.Event timeit.timeit do_bench"
)
_LOADING_CALLS = parse_name_set(
    "load_state_dict from_pretrained load_weights load_checkpoint load_from_checkpoint torch.load"
    " load_file load_state_dict_from_url"
)


class Step(Struct, frozen=True):
    """A seed or a draw, with the calls and imports that lead to it."""

    path: tuple[Event, ...]
    stream: str
    draw: Draw | None = None  # None for a seed
    seed: v.Value | None = None  # None if it is only presumed to be a seed
    is_skipped: bool = False  # a seed behind `if seed:`, which skips 0
    is_in_worker: bool = False

    @property
    def event(self) -> Event:
        return self.path[-1]

    @property
    def entropy(self) -> v.Entropy | None:
        options = ops.get_alternatives(self.seed or v.UNKNOWN)
        return next((option for option in options if type(option) is v.Entropy), None)

    @property
    def is_deferred(self) -> bool:
        """Whether a library decides when it runs."""
        return any(type(event) is InternalCall and event.via == CALLBACK for event in self.path)

    def can_precede(self, later: "Step") -> bool:
        for event, other in zip(self.path, later.path, strict=False):
            if event is not other:
                return event.frame is not other.frame or event.scope.leads_to(other.scope)
        return True


class Process(Struct):
    """One run of Python: a script, or a worker that it spawns."""

    script: Frame
    spawn: InternalCall | None = None
    steps: list[Step] = []
    loads: list[Step] = []  # the steps on `WEIGHTS`
    called_names: set[str] = set()  # each external callee's name, and its last part
    frames: dict[Frame, None] = {}

    @property
    def is_training(self) -> bool:
        return not self.called_names.isdisjoint(_TRAINING_CALLS)

    @property
    def keeps_results(self) -> bool:
        return self.is_training or not self.called_names.isdisjoint({*_SAVING_CALLS, "savefig"})

    @property
    def is_demonstration(self) -> bool:
        """Whether it shows figures or answers a person, and neither trains nor saves results."""
        names = self.called_names
        return not (
            self.is_training or names.isdisjoint(_INTERACTIVE_CALLS) or names & _SAVING_CALLS
        )

    @property
    def is_experiment(self) -> bool:
        """Whether it reads a dataset, or updates weights."""
        names = self.called_names
        return not names.isdisjoint({DATA_LOADER, "fit", "learn"}) or (
            self.is_training and not names.isdisjoint({"step", "apply_gradients", "apply_updates"})
        )

    @property
    def is_inference(self) -> bool:
        """Whether it runs a network from a checkpoint, and does not train it."""
        names = self.called_names
        return not self.is_training and "eval" in names and not names.isdisjoint(_LOADING_CALLS)

    @property
    def is_inspection(self) -> bool:
        """Whether it exports or profiles a network, and neither trains nor reads a dataset."""
        names = self.called_names
        return not (self.is_training or names.isdisjoint(_INSPECTING_CALLS) or DATA_LOADER in names)

    def list_seeds(self, stream: str) -> list[Step]:
        return [
            step
            for step in self.steps
            if step.stream == stream and not step.draw and not step.is_skipped
        ]

    def iter_draws(self) -> Iterator[tuple[Step, bool]]:
        """Yield every draw, with whether its stream has been seeded by then."""
        seeded = set()
        for step in self.steps:
            if step.draw:
                yield step, step.stream in seeded
            else:
                seeded.add(step.stream)

    def iter_result_draws(self, stream: str) -> Iterator[Step]:
        """Yield the draws that can change a result."""
        ignored = set()
        if not self.is_training and not self.called_names.isdisjoint(_LOADING_CALLS):
            ignored.add(rng_calls.INITIALIZER)  # the weights are replaced
        # An attack or a saliency map calls `backward`, but never leaves evaluation mode.
        if (
            "eval" in self.called_names
            and self.called_names & _TRAINING_CALLS <= {"backward"}
            and (not self.is_training or "step" not in self.called_names)
        ):
            ignored.add(rng_calls.DROPOUT)
        for step in self.steps:
            if (
                step.stream == stream
                and step.draw
                and step.draw.kind not in ignored
                and not self._is_irrelevant(step)
            ):
                yield step

    def find_first_draw(self, stream: str) -> Step | None:
        """Return the first draw that surely changes a result, or else the first that may."""
        first = None
        for step in self.iter_result_draws(stream):
            if not self.is_doubtful(step):
                return step
            first = first or step
        return first

    def _is_irrelevant(self, step: Step) -> bool:
        event = step.event
        if (
            type(event) is ExternalCall
            and type(event.result) is v.Entropy
            and any(link.scope.guards & Guard.SEED_TEST for link in step.path)
        ):
            return True  # the user gave no seed, so one is drawn
        if (
            type(event) is ExternalCall
            and type(event.result) is v.Entropy
            and rng_calls.becomes_seed(self.frames, event.result)
        ):
            return True  # that is for `entropy-seed` to judge
        if is_fallback_seed(event) or self._is_unused_default(event):
            return True
        is_initializer = step.draw is not None and step.draw.kind == rng_calls.INITIALIZER
        if is_initializer:
            return self._is_replaced_by_checkpoint(step) or (
                not self.is_training
                and any(is_loader_function(link.frame.code.name) for link in step.path)
            )
        return classify_draw_use(event) == "unused"

    def _is_replaced_by_checkpoint(self, step: Step) -> bool:
        """Recognise `model = Net()`, and a strict `model.load_state_dict` in the same block."""
        return any(
            type(load := other.event) is ExternalCall
            and load.scope is link.scope
            and load.get_argument(1, "strict") is None
            and ir.unparse(load.receiver_node) in list_statement_targets(link)
            for other in self.loads
            for link in step.path
        )

    def _is_unused_default(self, event: Event) -> bool:
        """Whether it is a parameter's default, in a function that this process never calls."""
        parameter = None if event.frame.function else find_defaulted_parameter(event)
        return parameter is not None and not any(
            parameter in frame.code.parameters for frame in self.frames
        )

    def is_doubtful(self, step: Step) -> bool:
        in_library = [link for link in step.path if link.frame.module is not self.script.module]
        # An evaluation often switches off the augmentation of shared code by such a condition.
        max_doubt = MAX_DOUBT if self.is_training else 0
        if not self.is_training and any(link.scope.guards & Guard.GUESSED for link in in_library):
            return True
        return (
            measure_doubt(in_library) > max_doubt or classify_draw_use(step.event) == "incidental"
        )

    def get_script_location(self, step: Step) -> SourceLocation:
        """Return the last line of the script itself on the way to a step."""
        return next(
            event.location
            for event in reversed(step.path)
            if event.frame.module is self.script.module
        )


def list_processes(project: Project) -> list[Process]:
    entry_point = project.entry_point
    if not entry_point.is_script:
        return []
    walk = _Walk(entry_point, project.get_cache(_Effects), Process(entry_point.top))
    walk.visit(entry_point.top, ())
    if entry_point.main:
        walk.visit(entry_point.main, ())
    processes = [walk.process]
    # A spawned worker imports the script again, and inherits no seed.
    for path in walk.spawns:
        spawn = cast(InternalCall, path[-1])
        worker = _Walk(entry_point, walk.effects, Process(entry_point.top, spawn))
        worker.visit(entry_point.top, ())
        worker.visit(spawn.callee, path)
        processes.append(worker.process)
    return processes


class _Effects(dict[Frame, tuple[list[Event | Step], set[str]]]):
    """Each frame's seeds, draws and calls, found once for all entry points."""

    def __missing__(self, frame: Frame) -> tuple[list[Event | Step], set[str]]:
        items: list[Event | Step] = []
        called_names: set[str] = set()
        for event in frame.events:
            if event.scope.guards & Guard.DEAD:
                continue
            if type(event) is InternalCall or type(event) is Load:
                items.append(event)
            elif draw := rng_calls.classify_draw(event):
                items.append(Step((event,), draw.stream, draw))
            elif type(event) is ExternalCall:
                called_names.update((event.name, event.method or event.name.rpartition(".")[2]))
                if event.method == "load_state_dict":
                    items.append(Step((event,), WEIGHTS))
                elif streams := rng_calls.get_seeded_streams(event):
                    is_trainer = event.name in TRAINERS
                    seed = (
                        v.UNKNOWN if is_trainer else rng_calls.get_seed_argument(event) or v.UNKNOWN
                    )
                    items += [Step((event,), stream, None, seed) for stream in streams]
                else:
                    items += [
                        Step((event,), stream) for stream in rng_calls.get_presumed_streams(event)
                    ]
        self[frame] = items, called_names
        return items, called_names


class _Walk:
    def __init__(self, entry_point: EntryPoint, effects: _Effects, process: Process) -> None:
        self.effects, self.process = effects, process
        self.spawns: list[tuple[Event, ...]] = []
        self._imports = entry_point.imports
        self._seen: set[tuple[Frame, bool, bool]] = set()

    def visit(
        self,
        frame: Frame,
        path: tuple[Event, ...],
        is_in_worker: bool = False,
        is_skipped: bool = False,
    ) -> None:
        if (frame, is_in_worker, is_skipped) in self._seen:
            return
        self._seen.add((frame, is_in_worker, is_skipped))
        items, called_names = self.effects[frame]
        self.process.called_names |= called_names
        self.process.frames[frame] = None
        for item in items:
            if isinstance(item, Step):
                self._add_step(
                    item,
                    (*path, item.event),
                    is_in_worker,
                    is_skipped or _is_skipped_at_zero(item.event),
                )
            elif type(item) is Load:
                for key in item.keys:
                    if (top := self._imports.get(key)) and top not in self.process.frames:
                        self.visit(top, (*path, item), is_in_worker, is_skipped)
            elif type(item) is InternalCall and item.via == SPAWN:
                self.spawns.append((*path, item))
            elif type(item) is InternalCall:
                self.visit(
                    item.callee,
                    (*path, item),
                    is_in_worker or item.via == WORKER,
                    is_skipped or _is_skipped_at_zero(item),
                )

    def _add_step(
        self, step: Step, path: tuple[Event, ...], is_in_worker: bool, is_skipped: bool
    ) -> None:
        draw, stream = step.draw, step.stream
        if is_in_worker and not draw:
            # What a worker seeds stays in the worker, but its draws are then accounted for.
            self.process.steps += [Step(path, name, is_in_worker=True) for name in (NUMPY, PYTHON)]
            return
        if draw and is_in_worker and stream in (NUMPY, PYTHON):
            # A DataLoader seeds all three streams of a worker from torch's.
            draw, stream = replace(draw, what=f"the DataLoader that runs {draw.what}"), TORCH
        if draw and stream == TORCH and any(map(rng_calls.is_in_module_constructor, path)):
            draw = replace(draw, kind=rng_calls.INITIALIZER)
        self.process.steps.append(Step(path, stream, draw, step.seed, is_skipped, is_in_worker))
        if stream == WEIGHTS:
            self.process.loads.append(step)


def _is_skipped_at_zero(event: Event) -> bool:
    """Whether this runs behind `if seed:`, for an option whose default is no other number."""
    return bool(event.scope.guards & Guard.SEED_TEST) and any(
        scope.kind == "then"
        and type(option := scope.subject) is v.Option
        and is_seed_name(option.name)
        and (
            option.default == v.Constant(0)
            or (option.from_user and option.default in (v.UNKNOWN, v.NONE))
        )
        for scope in event.scope.chain()
    )
