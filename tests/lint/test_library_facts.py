"""What the rules assume of other libraries. A test skips if its library is not installed."""

import random

import numpy as np
import pytest

from jaxcheck_checkers.library_specs import devices, randomness


def follows_seed(seed_stream, draw):
    results = []
    for seed in (0, 0, 1):
        seed_stream(seed)
        results.append(np.asarray(draw()).tolist())
    return results[0] == results[1] != results[2]


def seed_global_streams(seed):
    random.seed(seed)
    np.random.seed(seed)


def resolve(name):
    library, *attributes = name.split(".")
    value = pytest.importorskip(library)
    for attribute in attributes:
        value = getattr(value, attribute)
    return value


def test_tensorflow_shuffle_follows_its_global_seed_only():
    tf = pytest.importorskip("tensorflow")

    def shuffle():
        return list(tf.data.Dataset.range(50).shuffle(50).as_numpy_iterator())

    assert follows_seed(tf.random.set_seed, shuffle)
    assert all(map(resolve, randomness.TENSORFLOW_DRAWS))
    assert all(hasattr(tf.data.Dataset, name) for name in randomness.TENSORFLOW_DATASET_METHODS)


def test_keras_initializers_follow_pythons_stream(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    keras = pytest.importorskip("keras")
    assert follows_seed(random.seed, lambda: keras.layers.Dense(3)(np.ones((1, 3))))
    assert all(map(resolve, randomness.KERAS_RANDOM_LAYERS))


def test_hugging_face_shuffle_and_split_follow_numpys_stream():
    rows = pytest.importorskip("datasets").Dataset.from_dict({"x": range(50)})
    assert follows_seed(np.random.seed, lambda: list(rows.shuffle()["x"]))
    assert follows_seed(np.random.seed, lambda: list(rows.train_test_split(0.5)["test"]["x"]))
    assert all(hasattr(rows, name) for name in randomness.HUGGING_FACE_DATASET_METHODS)


def test_albumentations_ignores_the_global_seeds(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    library, image = (
        pytest.importorskip("albumentations"),
        np.arange(10**4, dtype="f").reshape(100, 100),
    )

    def crop(**options):
        return library.Compose([library.RandomCrop(2, 2)], **options)(image=image)["image"].tolist()

    assert not follows_seed(seed_global_streams, lambda: [crop(), crop()])
    assert crop(seed=0) == crop(seed=0)


def test_scikit_learn_follows_numpys_stream():
    cluster, points = pytest.importorskip("sklearn.cluster"), np.linspace(0, 1, 100)[:, None]
    assert follows_seed(np.random.seed, lambda: cluster.kmeans_plusplus(points, 5)[1])


def test_stable_baselines_seeds_its_environment_only_from_its_own_seed():
    library = pytest.importorskip("stable_baselines3")

    def reset(**options):
        return library.PPO("MlpPolicy", "CartPole-v1", **options).env.reset().tolist()

    assert not follows_seed(seed_global_streams, reset)
    assert reset(seed=0) == reset(seed=0)
    assert all(map(resolve, randomness.STABLE_BASELINES_ALGORITHMS))


def test_gymnasium_wrapper_forwards_to_its_environment():
    gymnasium = pytest.importorskip("gymnasium")
    environment = gymnasium.make("CartPole-v1")
    wrapper = gymnasium.Wrapper(environment)
    assert wrapper.env is environment and wrapper.action_space is environment.action_space
    assert not follows_seed(seed_global_streams, lambda: wrapper.reset()[0])


@pytest.mark.parametrize("name", sorted(devices.NO_CPU_HALF_CALLS))
def test_operation_has_no_float16_kernel_on_the_cpu(name):
    torch, function = resolve("torch"), resolve(name)
    matrix = torch.eye(4)
    extra = {"torch.quantile": [0.5]}.get(name, [matrix.half()] * name.endswith(("cdist", "solve")))
    function(matrix, *(value.float() if torch.is_tensor(value) else value for value in extra))
    with pytest.raises(RuntimeError):
        function(matrix.half(), *extra)


def test_listed_torch_names_exist():
    names = {
        *devices.TENSOR_FACTORIES,
        *devices.SAME_DEVICE_CALLS,
        *devices.BUILD_TESTS,
        *randomness.TRAINING_STATE,
    }
    assert all(callable(resolve(name)) for name in names if name.startswith("torch."))


def test_a_scalar_mixes_with_another_device_and_a_vector_does_not():
    torch = resolve("torch")
    moved = torch.ones(2, device="meta")
    assert (moved * torch.tensor(2.0)).is_meta
    with pytest.raises(RuntimeError):
        moved * torch.ones(2)


def test_a_new_torch_generator_always_has_the_same_seed():
    torch = resolve("torch")
    torch.manual_seed(1)
    first = torch.rand(3, generator=torch.Generator())
    torch.manual_seed(2)
    assert first.equal(torch.rand(3, generator=torch.Generator()))


def test_listed_tensor_methods_exist():
    names = devices.SAME_DEVICE_METHODS | devices.TENSOR_NEW_METHODS | devices.TENSOR_METHODS
    assert names <= set(dir(resolve("torch.Tensor")))
