"""Datasets, environments and schedulers of other libraries, as objects that rules can follow."""

from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter import attributes
from jaxcheck_checkers.interpreter.model_registry import item_model, method_model, model
from jaxcheck_checkers.library_models.default import call_callbacks, create_external_object
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.aliases import qualify_names


@model(
    "tensorflow_datasets.load",
    *qualify_names("tensorflow.data", "TFRecordDataset TextLineDataset"),
    *(f"{tables.TENSORFLOW_DATASET}.{name}" for name in tables.TENSORFLOW_DATASET_METHODS),
)
@method_model("as_dataset")
def model_tensorflow_dataset(call: ExternalCall) -> v.Value:
    call_callbacks(call)
    return create_external_object(call, tables.TENSORFLOW_DATASET)


@model(
    *qualify_names("datasets", "load_dataset load_from_disk concatenate_datasets"),
    *(f"{tables.HUGGING_FACE_DATASET}.{name}" for name in tables.HUGGING_FACE_DATASET_METHODS),
)
def model_hugging_face_dataset(call: ExternalCall) -> v.Value:
    call_callbacks(call)
    is_streamed = call.get_argument(None, "streaming") not in (None, v.FALSE)
    return v.UNKNOWN if is_streamed else create_external_object(call, tables.HUGGING_FACE_DATASET)


@item_model(tables.HUGGING_FACE_DATASET)
def model_dataset_split(
    frame: Frame, node: ir.Node, owner: v.Value, index: v.Value
) -> v.Value | None:
    return owner if type(owner) is v.ExternalObject else None


@model(*tables.SCHEDULERS)
def model_scheduler(call: ExternalCall) -> v.Value:
    call_callbacks(call)
    return create_external_object(call)


@method_model("__init__")
def model_environment_wrapper(call: ExternalCall) -> v.Value | None:
    wrapper = call.direct_receiver
    if type(wrapper) is not v.Instance or not any(
        base.startswith("gymnasium.") and "Wrapper" in base for base in wrapper.kind.external_bases
    ):
        return None
    call.frame.heap.write(wrapper)
    wrapper.fields["env"] = wrapper.fields[attributes.WRAPPED_FIELD] = (
        call.get_argument(0, "env") or v.UNKNOWN
    )
    return v.NONE
